"""Totals over any range of time, merged from the cached totals of aligned spans.

A total is anything that follows from the rows of a range and can be merged with its neighbours': the sums
of the scores, or a summary of the series. Long spans are cached in the history, beside fingerprints of
the facts and settings that they came from. Each sensor has a fingerprint of its own, so a setting for one
sensor costs only that sensor's share. The rest is cached in memory, until `forget`.
"""

from collections.abc import Sequence
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from pipeline.core.arrays import Bools, Ints
from pipeline.core.clock import HOUR
from pipeline.core.shards import SLOTS
from pipeline.core.spans import Span, ceil, cover, floor, longest_within
from pipeline.core.work import Work
from pipeline.engine.history import History
from pipeline.engine.timeline import Timeline

Total = TypeVar("Total")
Arrays = list[NDArray[Any]]

SHORTEST_STORED = 3 * HOUR
FEWEST_ROWS = 20_000
"""A span with fewer is read whole, which is quicker than fetching its parts."""
_UNKNOWN = -1
"""In place of the fingerprint of a slot that was not worked out."""


class Aggregate(Protocol[Total]):
    """One kind of total."""

    def compute(self, start: int, end: int, slots: Bools | None) -> Work[Total]: ...

    def merge(self, parts: Sequence[Total]) -> Total:
        """The parts are in order of time, or are of different slots. There may be none."""

    def fingerprints(self, start: int, end: int) -> tuple[int, Ints]:
        """Of all that the total of a range depends on: one for the shard, and one for each slot."""

    def pack(self, total: Total) -> Arrays: ...

    def unpack(self, arrays: Arrays, slots: Bools) -> Total:
        """The part of a packed total that belongs to these slots."""


class SpanCache(Generic[Total]):
    def __init__(
        self, name: str, rows: Timeline, aggregate: Aggregate[Total], history: History | None
    ) -> None:
        self.in_memory: dict[Span, Total] = {}
        self._name, self._rows, self._aggregate, self._history = name, rows, aggregate, history

    def total(self, start: int, end: int, shortest: int, slots: Bools | None = None) -> Work[Total]:
        """Of these slots or all. What is left at the ends, less than `shortest`, is computed afresh."""
        left, right = ceil(start, shortest), floor(end, shortest)
        if left >= right:
            return (yield from self._aggregate.compute(start, end, slots))
        total = yield from self._aggregate.compute(start, left, slots)
        total = yield from self._merged(total, list(cover(left, right)), shortest, slots)
        return self._aggregate.merge([total, (yield from self._aggregate.compute(right, end, slots))])

    def _merged(self, total: Total, spans: list[Span], shortest: int, slots: Bools | None) -> Work[Total]:
        for span in spans:
            if self._rows.count(*span):
                total = self._aggregate.merge([total, (yield from self._of_span(span, shortest, slots))])
                yield
        return total

    def _of_span(self, span: Span, shortest: int, slots: Bools | None) -> Work[Total]:
        if self._history and span[1] - span[0] >= SHORTEST_STORED:
            return (yield from self._stored(self._history, span, shortest, slots))
        if slots is not None:
            return (yield from self._compute(span, shortest, slots))
        if span not in self.in_memory:
            self.in_memory[span] = yield from self._compute(span, shortest, None)
        return self.in_memory[span]

    def _stored(self, history: History, span: Span, shortest: int, slots: Bools | None) -> Work[Total]:
        aggregate = self._aggregate
        wanted = np.ones(SLOTS, bool) if slots is None else slots
        fingerprint, by_slot = aggregate.fingerprints(*span)
        cached_by_slot, *cached = history.cached(self._name, span, fingerprint) or [np.full(SLOTS, _UNKNOWN)]
        is_current = cached_by_slot == by_slot
        missing = wanted & ~is_current
        if not missing.any():
            return aggregate.unpack(cached, wanted)
        total = yield from self._compute(span, shortest, None if missing.all() else missing)
        if is_current.any():
            total = aggregate.merge([aggregate.unpack(cached, is_current), total])
        arrays = aggregate.pack(total)
        # Facts may have come during a pause.
        if aggregate.fingerprints(*span)[0] == fingerprint:
            known = np.where(is_current | missing, by_slot, _UNKNOWN)
            history.cache(self._name, span, fingerprint, [known, *arrays], self._rows.count(*span))
        return total if slots is None else aggregate.unpack(arrays, wanted)

    def _compute(self, span: Span, shortest: int, slots: Bools | None) -> Work[Total]:
        start, end = span
        if slots is None and span in self.in_memory:
            return self.in_memory[span]
        if end - start <= shortest or self._rows.count(start, end) < FEWEST_ROWS:
            return (yield from self._aggregate.compute(start, end, slots))
        parts = list(cover(start, end, longest_within(end - start - 1)))
        return (yield from self._merged(self._aggregate.merge([]), parts, shortest, slots))


def forget(cache: dict[Span, Any], times: Ints, before: int, after: int) -> None:
    """Delete each span that comes within `before` and `after` of one of these sorted times."""
    reached = int(times[0]) - before
    for start, end in [span for span in cache if span[1] >= reached]:
        low, high = times.searchsorted((start - after, end + before), "right")
        if low < high:
            del cache[start, end]
