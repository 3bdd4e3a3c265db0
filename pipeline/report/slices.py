"""Divides time by the calendar and the clock of a time zone.

Between two clock changes the zone's offset is constant, so local hours and days begin at even intervals.
Each such stretch is divided on its own. A day is then as long as the clocks made it: 23, 24 or 25 hours.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from datetime import date, timedelta, tzinfo
from itertools import pairwise

import numpy as np

from pipeline.core.clock import DAY, EPOCH, HOUR
from pipeline.core.errors import InputError
from pipeline.engine import Slices

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_LABEL_OF_DAY: dict[str, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: "{:04}-W{:02}".format(*day.isocalendar()),
    "month": lambda day: day.isoformat()[:7],
    "weekday": lambda day: WEEKDAYS[day.weekday()],
}
_MOST_YEARS = 100
_MILLISECOND = timedelta(milliseconds=1)
# Python's dates end with the years 1 and 9999, and an offset must not lead beyond them.
_EARLIEST, _LATEST = ((day - EPOCH.date()) // _MILLISECOND for day in (date(2, 1, 1), date(9999, 1, 1)))


def time_slices(by: str, zone: tzinfo, start: int, end: int) -> Slices:
    """The times above `start` up to `end`, by `day`, `week`, `month`, `hour` or `weekday`.

    >>> from zoneinfo import ZoneInfo
    >>> from pipeline.core.clock import Moment
    >>> start, end = Moment("2026-03-27T23:00Z") - 1, Moment("2026-03-30T22:00Z") - 1
    >>> bounds, labels = time_slices("day", ZoneInfo("Europe/Berlin"), start, end)
    >>> labels, (np.diff(bounds) // HOUR).tolist()
    (['2026-03-28', '2026-03-29', '2026-03-30'], [24, 23, 24])
    """
    if end - start > _MOST_YEARS * 366 * DAY or start < _EARLIEST or end > _LATEST:
        raise InputError(
            f"the forecasts span too many years to slice; choose a period of up to {_MOST_YEARS}"
        )
    length = HOUR if by == "hour" else DAY
    bounds: list[int] = []
    labels: list[str | int] = []
    for first, stop in pairwise([start + 1, *_clock_changes(zone, start + 1, end), end + 1]):
        offset = _offset(zone, first)
        # The local hours or days since 1970.
        for number in range((first + offset) // length, (stop - 1 + offset) // length + 1):
            label = number % 24 if by == "hour" else _LABEL_OF_DAY[by](EPOCH.date() + timedelta(number))
            if not labels or label != labels[-1]:
                bounds.append(max(number * length - offset, first) - 1)
                labels.append(label)
    return Slices(np.array([*bounds, end], np.int64), labels)


def _offset(zone: tzinfo, time: int) -> int:
    return ((EPOCH + time * _MILLISECOND).astimezone(zone).utcoffset() or timedelta()) // _MILLISECOND


def _clock_changes(zone: tzinfo, start: int, end: int) -> Iterator[int]:
    """The first millisecond of each new offset. No zone changes twice in a day."""
    for before, after in pairwise([*range(start, end, DAY), end]):
        if (old := _offset(zone, before)) != _offset(zone, after):
            yield before + bisect_left(range(before, after), True, key=lambda t: _offset(zone, t) != old)
