"""A shard's history as figures for each hour, judged day by day, and kept in step with the engine.

The judgement of an hour depends on that hour and those before it, never on a later one. When a fact comes
late, everything from its hour on is done again; when old days leave, all days are judged again. So the
result is the same as from scratch. Hour h holds the times h * HOUR < t <= (h + 1) * HOUR.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pipeline.core.arrays import Ints
from pipeline.core.clock import BEGINNING, DAY, HOUR
from pipeline.core.shards import SLOTS
from pipeline.core.work import Work
from pipeline.engine import SensorShard, TimeTable

HOURS = DAY // HOUR
LARGEST = 1e30
"""Figures are clipped to this, which leaves room for their sums in a float32."""
State = TypeVar("State")
Note = TypeVar("Note")
Values = NDArray[np.float32]
Hourly = NDArray[Any]
"""Shaped (hours, fields, variables, sensors)."""


def hour_of(time: Ints) -> Ints:
    return (time - 1) // HOUR


class Selection:
    """The sensors of a shard that are judged: all, or the named ones. Each has a column in the arrays."""

    def __init__(self, shard: SensorShard, sensors: Sequence[str] | None = None) -> None:
        self._names = shard.names
        self.mask = None if sensors is None else shard.slots_of(sensors)
        # Rounded up to a power of two, so that a growing shard seldom starts afresh.
        all_slots = np.arange(1 << (len(shard.names) - 1).bit_length())
        self._slots = all_slots if self.mask is None else np.flatnonzero(self.mask)
        self.width = len(self._slots)
        self._columns = np.full(SLOTS, self.width)
        self._columns[self._slots] = np.arange(self.width)

    def columns(self, slots: Ints) -> Ints:
        """A sensor that came during a pause gets the spare column `width`."""
        return self._columns.take(slots)

    def name(self, column: int) -> str:
        return self._names[int(self._slots[column])]


class Switch(NamedTuple, Generic[Note]):
    """A flag went on or off at the end of an hour."""

    place: tuple[int, ...]
    """The flag's index, which ends with the variable's row and the sensor's column."""
    time: int
    note: Note
    """Whatever the subclass wants to remember about it."""


class HourlyHistory(ABC, Generic[State, Note]):
    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self.hourly: dict[int, Hourly] = {}
        """By the day's number: its hours from midnight on. Days without data are left out."""
        self.states: dict[int, State] = {}
        """By the day's number, in order: the state after its last hour that was judged."""
        self.until = BEGINNING
        """The end of the last hour that is covered."""
        self._switches: list[Switch[Note]] = []
        self._origin = BEGINNING
        self._judged = BEGINNING
        """The states and switches are right up to this time."""
        self._is_behind = True

    @abstractmethod
    def _sources(self) -> Sequence[TimeTable]: ...

    @abstractmethod
    def _aggregate(self, start: int, end: int) -> Work[Hourly]:
        """Sum up some whole hours of one day."""

    @abstractmethod
    def _judge(self, day: int, first_hour: int) -> tuple[State, list[Switch[Note]]]:
        """Judge a day's hours from this one on, starting from `last_state`."""

    def rewind(self, changed: int, origin: int, until: int, selection: Selection) -> None:
        """Set the span to cover, which starts at a midnight, and say from when facts have changed."""
        until = until // HOUR * HOUR
        if selection.width != self.selection.width:
            changed = BEGINNING
        unchanged = min((changed - 1) // HOUR * HOUR, until)
        self.hourly = {
            day: hourly[: unchanged // HOUR - day * HOURS]
            for day, hourly in self.hourly.items()
            if origin <= day * DAY < unchanged
        }
        if origin != self._origin or unchanged < self._judged:
            self._judge_again_from(unchanged // DAY if origin == self._origin else BEGINNING // DAY)
        self._judged = max(self._judged, origin)
        self._is_behind |= until != self.until
        self._origin, self.until, self.selection = origin, until, selection

    def catch_up(self) -> Work[bool]:
        """Tells whether there was anything to do."""
        if not self._is_behind:
            return False
        while (first := self._next_time()) is not None:
            day = (first - 1) // DAY
            end = min((day + 1) * DAY, self.until)
            yield from self._aggregate_to(day, end)
            first_hour = self._judged % DAY // HOUR if day in self.states else 0
            self.states[day], switches = self._judge(day, first_hour)
            self._switches += switches
            self._judged = end
            yield
        self._judged, self._is_behind = max(self.until, self._origin), False
        return True

    def _judge_again_from(self, first_day: int) -> None:
        self.states = {day: state for day, state in self.states.items() if day < first_day}
        self._switches = [switch for switch in self._switches if switch.time <= first_day * DAY]
        self._judged, self._is_behind = first_day * DAY, True

    def _next_time(self) -> int | None:
        """A time in the next day to judge. One that has begun is judged to its end, with or without data."""
        if self._judged < self.until and self._judged // DAY in self.states:
            return self._judged + 1
        return self.first_time(self._judged, self.until)

    def _aggregate_to(self, day: int, end: int) -> Work[None]:
        held = [self.hourly[day]] if day in self.hourly else []
        start = day * DAY + sum(map(len, held)) * HOUR
        if start < end:
            self.hourly[day] = np.concatenate([*held, (yield from self._aggregate(start, end))])

    def first_time(self, start: int, end: int) -> int | None:
        """The first time in a range that has data."""
        # A day at first, since an extent reads the data at both of its ends.
        for stop in (min(start + DAY, end), end):
            if firsts := [extent.first for rows in self._sources() if (extent := rows.extent(start, stop))]:
                return min(firsts)
        return None

    def last_state(self) -> State | None:
        return next(reversed(self.states.values()), None)

    def keep_last_days(self, count: int) -> None:
        """Frees memory, for a caller that never rewinds to the days before those."""
        self.states = dict(list(self.states.items())[-count:])
        self.hourly = {day: hourly for day, hourly in self.hourly.items() if day in self.states}

    def intervals(self) -> Iterator[tuple[Switch[Note], Switch[Note] | None]]:
        """Each time that a flag went on, with the time that it went off again."""
        on: dict[tuple[int, ...], Switch[Note]] = {}
        for switch in self._switches:
            if switch.place in on:
                yield on.pop(switch.place), switch
            else:
                on[switch.place] = switch
        yield from ((switch, None) for switch in on.values())
