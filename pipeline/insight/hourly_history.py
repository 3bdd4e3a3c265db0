"""A shard's history as a hourly of each hour, judged day by day, and kept in step with the engine.

The judgement of an hour depends on that hour and those before it, never on a later one. When a fact comes
late, everything from its hour on is done again; when old days expire, all days are judged again. So the
result is the same as from scratch. Hour h holds the times h * HOUR < t <= (h + 1) * HOUR.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from pipeline.core.arrays import Bools, Ints
from pipeline.core.clock import BEGINNING, DAY, HOUR
from pipeline.core.work import Work
from pipeline.engine import TimeTable

HOURS = DAY // HOUR
State = TypeVar("State")
HourlyValues = NDArray[np.float32]
"""Shaped (hours, fields, variables, slots); NaN where there was nothing."""


@dataclass(slots=True)
class Day(Generic[State]):
    hourly: HourlyValues
    flags: Bools
    """Shaped (hours, ...): what is on at the end of each hour."""
    state: State
    """After the last hour that was judged."""


@dataclass(frozen=True, slots=True)
class Interval:
    """A run of hours in which a flag was on: from the end of the first to the end of the hour after it."""

    place: tuple[int, ...]
    start: int
    end: int | None


def hour_of(time: Ints) -> Ints:
    return (time - 1) // HOUR


class HourlyHistory(ABC, Generic[State]):
    def __init__(self) -> None:
        self.days: dict[int, Day[State]] = {}
        """By number, in order. Days without data are left out."""
        self.width = 0
        self.until = BEGINNING
        """The end of the last hour that was taken in."""
        self._hourly: dict[int, HourlyValues] = {}
        self._origin = BEGINNING
        self._aggregated = self._judged = BEGINNING
        self._is_behind = True

    @abstractmethod
    def _sources(self) -> Sequence[TimeTable]: ...

    @abstractmethod
    def _aggregate(self, start: int, end: int) -> Work[HourlyValues]:
        """Sum up some whole hours of one day."""

    @abstractmethod
    def _judge(self, number: int, hourly: HourlyValues) -> Day[State]:
        """Judge a day's hours so far. `days` holds the days before it."""

    def rewind(self, changed: int, origin: int, until: int, slots: int) -> None:
        """Set the span to cover, which starts at a midnight, and say from when facts have changed."""
        until = until // HOUR * HOUR
        # Rounded up, so that a growing shard seldom starts afresh.
        width = 1 << (slots - 1).bit_length()
        if width != self.width or origin < self._origin:
            changed = BEGINNING
        self._aggregated = max(min(self._aggregated, (changed - 1) // HOUR * HOUR, until), origin)
        self._judged = min(self._judged, self._aggregated) if origin == self._origin else BEGINNING
        self._is_behind |= self._judged != self.until or until != self.until
        self._origin, self.until, self.width = origin, until, width

    def catch_up(self) -> Work[bool]:
        """Tells whether there was anything to do."""
        if not self._is_behind:
            return False
        yield from self._aggregate_the_rest()
        self.days = {number: day for number, day in self.days.items() if number < self._judged // DAY}
        for number, hourly in self._hourly.items():
            if number not in self.days:
                self.days[number] = self._judge(number, hourly[: self.until // HOUR - number * HOURS])
                yield
        self._judged, self._is_behind = self.until, False
        return True

    def _aggregate_the_rest(self) -> Work[None]:
        day, hour = divmod(self._aggregated // HOUR, HOURS)
        kept = range(self._origin // DAY, day + (hour > 0))
        self._hourly = {number: hourly for number, hourly in self._hourly.items() if number in kept}
        if day in self._hourly:
            self._hourly[day][hour:] = np.nan
            if np.isnan(self._hourly[day]).all():
                del self._hourly[day]
        while firsts := [
            extent[0] for rows in self._sources() if (extent := rows.extent(self._aggregated, self.until))
        ]:
            start = (min(firsts) - 1) // HOUR * HOUR
            day, hour = divmod(start // HOUR, HOURS)
            end = min((day + 1) * DAY, self.until)
            part = yield from self._aggregate(start, end)
            if not np.isnan(part).all():
                blank = np.full((HOURS, *part.shape[1:]), np.nan, np.float32)
                self._hourly.setdefault(day, blank)[hour : hour + len(part)] = part
            self._aggregated = end
        self._aggregated = self.until

    def intervals(self) -> Iterator[Interval]:
        began: dict[tuple[int, ...], int] = {}
        for number, day in self.days.items():
            flags = day.flags
            if not began and not flags.any():
                continue
            before = np.zeros_like(flags[:1])
            for place in began:
                before[0][place] = True
            changes = np.diff(flags, axis=0, prepend=before)
            for hour, *index in np.transpose(np.unravel_index(np.flatnonzero(changes), flags.shape)).tolist():
                place, time = tuple(index), number * DAY + (hour + 1) * HOUR
                if place in began:
                    yield Interval(place, began.pop(place), time)
                else:
                    began[place] = time
        yield from (Interval(place, start, None) for place, start in began.items())
