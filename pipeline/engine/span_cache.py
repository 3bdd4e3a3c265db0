"""Totals over any range of time, merged from the cached totals of aligned spans.

A total is anything that is computed from the rows of a range and can be merged with its neighbours': the
sums of the scores, or a summary of the series. An `Aggregate` says how.

A range is covered with the fewest aligned spans (`core/spans.py`), and what is left at its two ends is
computed from the rows. A span that is not cached yet is merged from the next shorter spans, and so on down.
So a late fact costs only the few spans that contain it. There are two caches:

- Spans of SHORTEST_STORED or longer are cached in the history, with fingerprints (hashes) of the facts
  and settings that they came from. An entry is used only while these match, so nothing has to delete it.
  Each slot also has a fingerprint, so a setting for one sensor recomputes only that sensor.
- Shorter spans, and all spans if there is no history, are cached in `in_memory`. The cache's owner must
  call `forget` on that when rows change.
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
"""A span with fewer rows is computed directly, which is quicker than merging it from shorter spans."""
_UNKNOWN = -1
"""The fingerprint of a slot that a stored total leaves out. It matches no real one."""


class Aggregate(Protocol[Total]):
    """How to compute, merge and store one kind of total."""

    def compute(self, start: int, end: int, slots: Bools | None) -> Work[Total]:
        """The total of a range from its rows, for these slots (None: all)."""

    def merge(self, parts: Sequence[Total]) -> Total:
        """Combine totals that are in order of time, or are of different slots. The list may be empty."""

    def fingerprints(self, start: int, end: int) -> tuple[int, Ints]:
        """Hashes of all that the total of a range depends on: one for the shard, and one for each slot."""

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
        """The total of a range, for these slots (None: all). Spans under `shortest` are not cached."""
        left, right = ceil(start, shortest), floor(end, shortest)
        if left >= right:
            return (yield from self._aggregate.compute(start, end, slots))
        total = yield from self._aggregate.compute(start, left, slots)
        total = yield from self._merged(total, list(cover(left, right)), shortest, slots)
        return self._aggregate.merge([total, (yield from self._aggregate.compute(right, end, slots))])

    def _merged(self, total: Total, spans: list[Span], shortest: int, slots: Bools | None) -> Work[Total]:
        """`total` with the totals of these spans merged into it."""
        for span in spans:
            if self._rows.count(*span):
                total = self._aggregate.merge([total, (yield from self._of_span(span, shortest, slots))])
                yield
        return total

    def _of_span(self, span: Span, shortest: int, slots: Bools | None) -> Work[Total]:
        if self._history and span[1] - span[0] >= SHORTEST_STORED:
            return (yield from self._stored(self._history, span, shortest, slots))
        # The cache in memory holds only totals of all slots.
        if slots is not None:
            return (yield from self._compute(span, shortest, slots))
        if span not in self.in_memory:
            self.in_memory[span] = yield from self._compute(span, shortest, None)
        return self.in_memory[span]

    def _stored(self, history: History, span: Span, shortest: int, slots: Bools | None) -> Work[Total]:
        """A span's total from the history. Slots that are missing or stale are computed and stored."""
        aggregate = self._aggregate
        wanted = np.ones(SLOTS, bool) if slots is None else slots
        fingerprint, by_slot = aggregate.fingerprints(*span)
        # An entry is the slots' fingerprints, followed by the packed total.
        entry = history.cached(self._name, span, fingerprint)
        cached_by_slot, *cached = entry or [np.full(SLOTS, _UNKNOWN)]
        is_current = cached_by_slot == by_slot
        missing = wanted & ~is_current
        if not missing.any():
            return aggregate.unpack(cached, wanted)
        total = yield from self._compute(span, shortest, None if missing.all() else missing)
        if is_current.any():
            total = aggregate.merge([aggregate.unpack(cached, is_current), total])
        arrays = aggregate.pack(total)
        # If facts arrived during a pause, the total may lack them, so it is not stored.
        if aggregate.fingerprints(*span)[0] == fingerprint:
            known = np.where(is_current | missing, by_slot, _UNKNOWN)
            history.cache(self._name, span, fingerprint, [known, *arrays], self._rows.count(*span))
        return total if slots is None else aggregate.unpack(arrays, wanted)

    def _compute(self, span: Span, shortest: int, slots: Bools | None) -> Work[Total]:
        """A span's total from the next shorter spans, or from its rows if it is short or has few."""
        start, end = span
        if slots is None and span in self.in_memory:
            return self.in_memory[span]
        if end - start <= shortest or self._rows.count(start, end) < FEWEST_ROWS:
            return (yield from self._aggregate.compute(start, end, slots))
        parts = list(cover(start, end, longest_within(end - start - 1)))
        return (yield from self._merged(self._aggregate.merge([]), parts, shortest, slots))


def forget(cache: dict[Span, Any], times: Ints, before: int, after: int) -> None:
    """Delete the spans that facts at these sorted times can affect.

    A fact at time t affects the times from t - before to t + after.
    """
    earliest = int(times[0]) - before
    for start, end in [span for span in cache if span[1] >= earliest]:
        low, high = times.searchsorted((start - after, end + before), "right")
        if low < high:
            del cache[start, end]
