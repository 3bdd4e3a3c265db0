"""Sorts a stretch of a shard's readings by sensor, so that many times can be looked up in it at once."""

from collections.abc import Iterator, Sequence

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints, stable_order
from pipeline.core.facts import NO_VALUE
from pipeline.core.spans import Span
from pipeline.engine.api import PairingRule
from pipeline.engine.probe_resets import Observations
from pipeline.engine.timeline import Timeline
from pipeline.settings import Settings

_BEFORE_ALL, _AFTER_ALL = [-(1 << 62)], [1 << 62]
_CACHED_INDEXES, _MOST_CACHED_ROWS = 8, 100_000


class SortedReadings:
    """Readings in order of their keys. The first and last key are sentinels, whose values are NaN."""

    def __init__(self, keys: Ints, slot: Ints, values: Floats, largest_key: int) -> None:
        """The readings come in order of time."""
        order = stable_order(slot)
        self.keys: Ints = np.concatenate([_BEFORE_ALL, keys.take(order), _AFTER_ALL])
        self.values = np.empty((len(values), len(keys) + 2))
        self.values[:, 0] = self.values[:, -1] = np.nan
        self.values[:, 1:-1] = values.take(order, axis=1)
        # The keys are counted in equal buckets, so that a search begins next to its answer.
        self._shift = (largest_key // (3 * len(keys) + 1)).bit_length()
        counts = np.bincount(keys >> self._shift, minlength=(largest_key >> self._shift) + 1)
        self._before_bucket, self._fullest = counts.cumsum() - counts, int(counts.max())

    def latest(self, keys: Ints) -> Ints:
        """The index of the last reading at or before each key.

        A bisection of all keys at once within their buckets: several times faster than `searchsorted`, whose
        branches the processor cannot predict.
        """
        # A key past the last bucket starts in that one, and so finds the last reading.
        index: Ints = self._before_bucket.take(keys >> self._shift, mode="clip")
        for power in reversed(range(self._fullest.bit_length())):
            is_after = self.keys[1 << power :].take(index, mode="clip") <= keys
            index += is_after << power if power else is_after
        return index

    def mean(self, before: Ints, last: Ints) -> Floats:
        """The mean of the readings after index `before`, up to index `last`; NaN if there are none.

        Each distinct run is summed on its own, because differences of a running sum would lose precision.
        """
        runs, run_of_point = np.unique((before << 32) + last, return_inverse=True)
        before, last = runs >> 32, runs & 0xFFFFFFFF
        # `reduceat` sums from each bound to the next, so every second sum is a run's.
        bounds = np.column_stack([before, last]).ravel() + 1
        sums = np.add.reduceat(self.values, bounds, axis=1)[:, ::2]
        means: Floats = sums / np.where(last > before, last - before, np.nan)
        return means.take(run_of_point, axis=1)


class ReadingIndex:
    """The readings of some ranges of time. It serves a lookup whose whole reach lies within them.

    A key sorts by sensor and then by time. Each sensor has keys for the whole time from `start` to `end`, so
    another sensor's readings are always out of a lookup's reach.
    """

    def __init__(self, observations: Observations, spans: Sequence[Span], keeps_marks: bool) -> None:
        """A mark is a NO_VALUE. Unless they are kept, they count as missing."""
        time, slot, values = observations.within(spans)
        self.start, self.end, self._keeps_marks = spans[0][0], spans[-1][1], keeps_marks
        self.has_marks = bool((values == NO_VALUE).any())
        if self.has_marks and not keeps_marks:
            values = np.where(values == NO_VALUE, np.nan, values)
        keys = self.keys_of(slot, time)
        self.lacks: Bools = np.isnan(values).all(axis=1)
        """The variables that no reading has."""
        self.parts = [
            (variables, SortedReadings(keys[rows], slot[rows], values[variables, rows], int(keys.max())))
            for variables, rows in _complete_rows(values)
        ]
        """The other variables, with the readings that have them."""

    def serves(self, start: int, end: int, keeps_marks: bool) -> bool:
        has_same_marks = self._keeps_marks == keeps_marks or not self.has_marks
        return self.start <= start and end <= self.end and has_same_marks

    def keys_of(self, slot: Ints, time: Ints) -> Ints:
        keys: Ints = np.multiply(slot, self.end - self.start + 1, dtype=np.int64)
        keys += time
        keys -= self.start
        return keys


class ReadingIndexes:
    """Makes a shard's indexes, and caches the last few: a window's next query needs much the same ones."""

    def __init__(self, readings: Timeline, settings: Settings) -> None:
        self._readings, self._observations = readings, Observations(readings, settings)
        self._cached: list[ReadingIndex] = []
        """The most recently used comes first."""

    def for_lookup(self, rule: PairingRule, time: Ints) -> ReadingIndex:
        # NO_VALUE ends a held value, so `previous` must find it. The other methods ignore it.
        keeps_marks, changed = rule.method == "previous", self._readings.changed_from(self)
        start, end = int(time.min()) - rule.back - 1, int(time.max()) + rule.ahead
        self._cached = [index for index in self._cached if index.end < changed]
        for place, index in enumerate(self._cached):
            if index.serves(start, end, keeps_marks):
                self._cached.insert(0, self._cached.pop(place))
                return index
        spans = self._readings.around(time, rule.back, rule.ahead)
        # Queries move forward in time, so an index that reaches a little further serves the next ones too.
        further = end + (end - start) // 4
        if len(spans) > 1 or self._readings.count(start, further) > _MOST_CACHED_ROWS:
            return ReadingIndex(self._observations, spans, keeps_marks)
        index = ReadingIndex(self._observations, [(start, further)], keeps_marks)
        self._cached = [index, *self._cached[: _CACHED_INDEXES - 1]]
        return index

    def release(self) -> None:
        self._cached = []


def _complete_rows(values: Floats) -> Iterator[tuple[slice, Ints | slice]]:
    """Variables, and the rows that have them: all together if no value is missing, else one by one."""
    present = ~np.isnan(values)
    if present.size and present.all():
        yield slice(None), slice(None)
        return
    for variable in np.flatnonzero(present.any(axis=1)).tolist():
        yield slice(variable, variable + 1), np.flatnonzero(present[variable])
