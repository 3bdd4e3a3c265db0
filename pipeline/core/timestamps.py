"""Time stamps and steps as people write them. A time is cut, not rounded, to the millisecond."""

from datetime import datetime, timedelta, tzinfo
from functools import lru_cache

from pipeline.core.clock import BEGINNING, EPOCH, Duration

UNIX_UNITS = ((10**11, 10**9), (10**14, 10**6), (10**17, 10**3), (10**21, 1))
"""(bound, nanoseconds in the unit): a Unix time is in the first unit whose bound is over its magnitude.

So seconds reach the year 5138, and the finer units start in March 1973.
"""

EARLIEST = -62_135_596_800_000
LATEST = 253_402_300_799_999
"""The years 1 to 9999."""

_MILLISECOND = timedelta(milliseconds=1)
_LONGEST_TEXT = 64


def parse_time(value: object, zone: tzinfo, near: int, time_format: str | None = None) -> int | None:
    """Unix milliseconds, or None if this is not a time.

    A local time that happens twice, when the clocks go back, is taken as the one nearer to `near`.

    >>> from datetime import UTC
    >>> {parse_time(value, UTC, 0) for value in ("2026-01-15 09:30", 1768469400, "1768469400000")}
    {1768469400000}
    """
    if type(value) is str:
        if len(value) > _LONGEST_TEXT:
            return None
        try:
            if time_format:
                moment = datetime.strptime(value, time_format)
            elif value[4:5] == "-" or "T" in value:
                moment = datetime.fromisoformat(value.removesuffix(" UTC") + "Z" if "U" in value else value)
            else:
                return _from_unix(int(value) if value.isdecimal() else float(value))
        except ValueError:
            tidy = value.strip().upper()
            return None if tidy == value else parse_time(tidy, zone, near, time_format)
        time = (moment - EPOCH) // _MILLISECOND if moment.tzinfo else _from_local(moment, zone, near)
        return time if EARLIEST <= time <= LATEST else None
    return _from_unix(value) if type(value) is int or type(value) is float else None


def parse_times(values: list[object], zone: tzinfo, time_format: str | None = None) -> list[int | None]:
    """Parse a forecast's valid times. A local time that happens twice is read so that the list rises."""
    times: list[int | None] = []
    previous = BEGINNING
    for value in values:
        time = parse_time(value, zone, BEGINNING, time_format)
        if time is not None:
            if time <= previous:
                time = parse_time(value, zone, LATEST, time_format) or time
            previous = time
        times.append(time)
    return times


def parse_step(value: object) -> int:
    """Milliseconds, or 0 if this is not a step."""
    if (type(value) is str and len(value) < _LONGEST_TEXT) or type(value) is int or type(value) is float:
        return _duration(value)
    return 0


@lru_cache(maxsize=256)
def _duration(written: str | float) -> int:
    try:
        return int(Duration(written))
    except ValueError:
        return 0


def _from_local(moment: datetime, zone: tzinfo, near: int) -> int:
    first = (datetime.combine(moment, moment.time(), zone) - EPOCH) // _MILLISECOND
    if near == BEGINNING:
        return first
    second = (moment.replace(tzinfo=zone, fold=1) - EPOCH) // _MILLISECOND
    # In the hour that a clock skips, `second` is the earlier of the two, and no clock showed it.
    return second if second > first and abs(second - near) < abs(first - near) else first


def _from_unix(number: float) -> int | None:
    for bound, nanoseconds in UNIX_UNITS:
        if -bound < number < bound:
            # By way of whole microseconds, because the float nearest to x.001 may lie just below it.
            whole = number * nanoseconds if type(number) is int else round(number * nanoseconds / 1000) * 1000
            time = int(whole) // 1_000_000
            return time if EARLIEST <= time <= LATEST else None
    return None
