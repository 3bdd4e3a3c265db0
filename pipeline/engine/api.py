"""What callers may read of the engine. Everything comes in columns, a shard of sensors at a time.

Times are Unix milliseconds, and every range is open at its start and closed at its end.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from pipeline.core.arrays import Bools, Floats, Ints
from pipeline.core.batches import Names
from pipeline.core.clock import HOUR, MINUTE
from pipeline.core.quantiles import Quantiles
from pipeline.core.spans import Span
from pipeline.settings import Pairing


class Extent(NamedTuple):
    """The first and last time of the rows in a range, and their number."""

    first: int
    last: int
    rows: int
    """Only an estimate where corrections apply."""


class Deployment(NamedTuple):
    """A time during which a version issued forecasts. A rollback begins a new one."""

    version: str
    first_issued: int
    last_issued: int


class Slices(NamedTuple):
    """Divides time: `labels[i]` is the slice of the valid times above `bounds[i]`, up to the next bound."""

    bounds: Ints
    labels: Sequence[str | int]


@dataclass(frozen=True, slots=True)
class PairingRule:
    """A pairing method, with how many milliseconds before and after a time it may look for a reading."""

    method: str
    back: int
    ahead: int = 0

    @classmethod
    def of(cls, pairing: Pairing, step: int) -> "PairingRule":
        if pairing.method == "mean":
            return cls("mean", step)
        default = HOUR if pairing.method == "previous" else min(step // 2, 30 * MINUTE)
        tolerance = default if pairing.tolerance is None else int(pairing.tolerance)
        return cls(pairing.method, tolerance, tolerance if pairing.method == "nearest" else 0)

    @classmethod
    def persistence(cls, step: int) -> "PairingRule":
        """The rule that finds the persistence baseline: the last reading before a forecast was issued."""
        return cls("previous", max(step, HOUR))


@dataclass(frozen=True, slots=True)
class Pairs:
    """Points, each with its observation. Values are shaped (variables, points)."""

    sensor: Names
    """The codes are the shard's slots."""
    version: Names
    horizon: Ints
    issued: Ints
    valid: Ints
    forecast: Floats
    """NaN means no value. Infinity marks a value that is not finite: it is due, but never paired."""
    quantiles: Quantiles
    late: Bools
    """The points whose valid time had already passed when they arrived. They are not scored."""
    observed: Floats
    """NaN where there is no observation, and for late points."""
    baselines: Sequence[Floats] = ()
    """If asked for: the last reading before the issue, then the same time of day on the latest known day."""


@dataclass(frozen=True, slots=True)
class Series:
    """The state of a shard's readings, or of one model's forecasts there. Arrays are indexed by slot."""

    names: Sequence[str]
    active: Bools
    """Not silent for longer than the active period."""
    newest: Ints
    """The time of the newest reading or issue; BEGINNING if there is none."""
    usual_gap: Floats
    """The second longest recent gap between times, so that nightly pauses count but one outage does not.

    While there are only a few gaps it is the longest. It is NaN until the series has two times.
    """
    gaps: Ints
    """How many recent gaps there are."""


@dataclass(frozen=True, slots=True)
class ReadingSeries(Series):
    heard: Bools
    """The sensor has sent something within the active period, even if it was not usable."""


@dataclass(frozen=True, slots=True)
class ForecastSeries(Series):
    last_issued: Ints
    """Shaped (variables, slots), like the next two."""
    last_valid: Ints
    variable_active: Bools


class TimeTable(Protocol):
    """Rows in order of time."""

    def extent(self, start: int, end: int) -> Extent | None: ...

    def last(self, start: int, end: int) -> int | None:
        """The time of the last row in a range."""

    def count(self, start: int = ..., end: int = ...) -> int:
        """An upper bound on the rows of a range, found without reading them."""

    def pieces(self, start: int, end: int) -> Iterator[Span]:
        """Split a range into smaller ones that are each quick to read."""


class ReadingTable(TimeTable, Protocol):
    def between(self, start: int, end: int, slots: Bools | None = None) -> tuple[Ints, Ints, Floats]:
        """Times in order, slots, and values shaped (variables, rows) with NaN for none."""


class IssueTable(TimeTable, Protocol):
    """The forecasts by time of issue."""

    def changed_from(self, watcher: Hashable) -> int:
        """The earliest issue time of the forecasts that changed since this watcher last asked.

        A watcher is any key that identifies the caller. Its first call gives BEGINNING. END means no
        change.
        """


class SensorShard(Protocol):
    """Up to SLOTS sensors and their readings."""

    @property
    def names(self) -> Sequence[str]:
        """The sensors' names by slot. A free slot has an empty name."""

    @property
    def readings(self) -> ReadingTable: ...

    @property
    def outliers(self) -> ReadingTable:
        """Readings that were out of range."""

    @property
    def clock_offsets(self) -> ReadingTable:
        """Rows at the arrival of live readings whose timestamp was far off: timestamp minus arrival."""

    def slots_of(self, sensors: Sequence[str]) -> Bools:
        """A mask of the slots that hold these sensors."""

    def series(self, now: int = ...) -> ReadingSeries:
        """Times well after `now` are ignored: they came from a clock that was wrong."""

    def latest(self, now: int) -> Floats:
        """Each slot's latest values, shaped (variables, slots). NaN if its last few readings lack one."""

    def changed_from(self, watcher: Hashable) -> int:
        """The earliest time at which a row may have changed since this watcher last asked."""


class ForecastShard(Protocol):
    """One model's forecasts for the sensors of one shard."""

    @property
    def model(self) -> str: ...

    @property
    def sensors(self) -> SensorShard: ...

    @property
    def points(self) -> TimeTable: ...

    @property
    def issues(self) -> IssueTable: ...

    @property
    def step(self) -> int: ...

    @property
    def longest_lead(self) -> int: ...

    def series(self, now: int = ...) -> ForecastSeries: ...

    def spacing(self, slot: int, issued: int) -> int:
        """The step that a forecast's valid times suggest, whatever it declares; 0 if it has no point."""

    def rule_of(self, slot: int) -> PairingRule: ...

    def reach(self) -> tuple[int, int]:
        """How far before and after its valid time a point's observation may lie."""

    def pairs(self, start: int, end: int, slots: Bools | None = None, baselines: int = 0) -> Iterator[Pairs]:
        """The paired points of these slots (None: all) in order of valid time, in pieces.

        `baselines` is how many to find.
        """

    def changed_from(self, watcher: Hashable) -> int:
        """The earliest valid time at which a pair may have changed since this watcher last asked."""
