"""Slides windows over time by merging cached sums, so that a query's cost does not grow with the window.

Sums are never subtracted, so a window cannot drop its old points from a running total. Instead it is cut
into five parts, of which three are cached. The cuts lie on the bounds of aligned spans (`core/spans.py`). A
leaf is the shortest span used here, with about one point for each cell. A block is a few dozen leaves.

    start                                                          settled   end
      |edge|leaf|leaf|6 leaves|  block  |  8 blocks  |  block  |  head  |tail|
           '----- suffix -----'------------ middle ------------'

- The edge is shorter than a leaf, and is summed afresh from its pairs.
- The suffix runs to the first bound of a block. It is cached from each of its spans onwards, so as the
  start passes a span, the next shorter suffix is usually ready.
- The middle is whole blocks from the `SpanCache`. It changes only when an end passes a block's bound.
- The head is the unfinished block. A query extends the cached head by the points settled since.
- The tail holds the points that may still get a nearer reading. It is kept out of the head so that such
  a reading does not invalidate the head. Settled points stay in the tail while they are few.

A new fact deletes every cached sum that it can affect, so the caches never change a result.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pipeline.core.arrays import Bools, Ints
from pipeline.core.clock import BEGINNING, SECOND
from pipeline.core.spans import Span, ceil, cover, floor, longest_within
from pipeline.core.work import finish
from pipeline.engine.forecast_shard import Pairer
from pipeline.engine.rollups import DueCells
from pipeline.engine.span_cache import SHORTEST_STORED, forget
from pipeline.engine.summation import Summation, block_for, nearest_length
from pipeline.engine.sums import Sums, merge

Cache = dict[Span, Sums | None]

_DELIVERY_TIME = 5 * SECOND
"""Allowed for a reading to arrive. One that takes longer only costs a cached head."""
_OLDER_HEADS = 2
_FEW_CELLS = 1000
"""With fewer cells, most queries find no point changed, so a window's whole sums are worth caching."""


@dataclass(slots=True)
class _Window:
    """The cached sums of one window. `middle` and `whole` hold at most one entry each."""

    suffixes: Cache = field(default_factory=dict)
    middle: Cache = field(default_factory=dict)
    whole: Cache = field(default_factory=dict)


class Windows:
    """The rolling windows of one model in one shard."""

    def __init__(self, pairer: Pairer) -> None:
        self.summation = Summation(pairer)
        self._leaf = 0
        """The length of a leaf. It follows the density of the points."""
        self._windows: dict[int, _Window] = {}
        self._heads: Cache = {}
        """Shared by the windows, since they all end at the same time."""

    def points_changed(self, times: Ints) -> None:
        self._forget(times, 0, 0)

    def readings_changed(self, slots: Ints, times: Ints) -> None:
        """A reading is the observation of the points around it, and a baseline of those issued after it."""
        rules, times = self.summation.rules, times[self.summation.cells.slot_has_cells[slots]]
        self._forget(times, rules.ahead, rules.look_back(self.summation.pairer.longest_lead))

    def due_cells(self, end: int, lengths: Sequence[int], slots: Bools | None) -> list[DueCells | None]:
        """The totals of the windows of these lengths that end at `end`, for these slots (None: all)."""
        summation = self.summation
        extent = summation.pairer.points.extent(max(end - max(lengths), BEGINNING), end)
        if extent is None:
            return [None] * len(lengths)
        # A new leaf length discards the windows' caches, so it is changed only when it is far from ideal.
        ideal = summation.ideal_leaf(*extent)
        if not ideal / 4 < self._leaf < ideal * 4 and nearest_length(ideal) != self._leaf:
            self._leaf, self._windows = nearest_length(ideal), {}
        settled = min(end - summation.rules.ahead - _DELIVERY_TIME, extent.last)
        found = []
        for length in lengths:
            window = self._windows.setdefault(length, _Window())
            # The window is narrowed to its first and last point, so it moves only when they change.
            occupied = extent if length == max(lengths) else summation.pairer.points.extent(end - length, end)
            if occupied is None:
                sums = None
            elif (span := (occupied.first - 1, occupied.last)) in window.whole:
                sums = window.whole[span]
            else:
                sums = self._slide(window, occupied.first - 1, settled, occupied.last)
                window.whole = {span: sums} if len(summation.cells) < _FEW_CELLS else {}
            found.append(summation.due_cells(sums, slots))
        self._drop_old(end - max(self._windows))
        return found

    def _slide(self, window: _Window, start: int, settled: int, end: int) -> Sums | None:
        """The sums of a range, merged from the five parts that the module's docstring describes."""
        summation, leaf = self.summation, self._leaf
        block = min(block_for(leaf), longest_within((settled - start) // 3))
        if block < leaf or settled - start < 3:
            return summation.sum(start, end)
        # The edge is (start, edge], the suffix (edge, left], the middle (left, right].
        edge, left, right = ceil(start, leaf), ceil(start, block), floor(settled, block)
        if (left, right) not in window.middle:
            window.middle = {(left, right): self._middle(window, left, right, block)}
        if (right, end) not in self._heads and self._is_head_behind(right, settled):
            self._head(right, settled)
        # Head and tail are also cached together, for the other windows and for repeated queries.
        head_and_tail = self._head(right, end)
        window.suffixes = {span: sums for span, sums in window.suffixes.items() if span[0] >= edge}
        suffix = self._suffix(window, edge, left)
        return summation.sum(start, edge, suffix, window.middle[left, right], head_and_tail)

    def _middle(self, window: _Window, start: int, end: int, block: int) -> Sums | None:
        spans, newest = self.summation.spans, (end - block, end)
        # A block that has just been completed was the head until now, so most of it is already summed.
        if newest not in spans.in_memory and any(head[0] == end - block for head in self._heads):
            spans.in_memory[newest] = self._head(*newest)
        # If only the end has moved, add the new blocks to the previous middle.
        known = next((span for span in window.middle if span[0] == start and span[1] < end), (start, start))
        return merge(window.middle.get(known), finish(spans.total(known[1], end, block)))

    def _suffix(self, window: _Window, start: int, end: int) -> Sums | None:
        """The sums of a range: its first aligned span plus the suffix after that. Each is cached."""
        if start == end:
            return None
        if (start, end) not in window.suffixes:
            _, cut = next(cover(start, end))
            window.suffixes[start, end] = self.summation.sum(start, cut, self._suffix(window, cut, end))
        return window.suffixes[start, end]

    def _is_head_behind(self, start: int, settled: int) -> bool:
        """A few settled points are cheaper to sum with each tail than to cache a new head for."""
        reached = max((end for first, end in self._heads if first == start and end <= settled), default=start)
        behind = self.summation.pairer.points.extent(reached, settled)
        return behind is not None and 4 * behind.rows > len(self.summation.cells)

    def _head(self, start: int, end: int) -> Sums | None:
        """The sums of a range, found by extending the longest cached head that has the same start."""
        older = sorted((span for span in self._heads if span[0] == start and span[1] <= end), reverse=True)
        if older and older[0][1] == end:
            return self._heads[start, end]
        head = (
            self.summation.sum(older[0][1], end, self._heads[older[0]])
            if older
            else self.summation.sum(start, end)
        )
        # A late reading invalidates the newest heads, so a few older ones are kept to extend instead. They
        # are spaced exponentially: the oldest of each age class, where the class is the age's logarithm.
        by_age = {_octal_digits((end - span[1]) // self._leaf): span for span in older[1:]}
        kept = [*older[:1], *list(by_age.values())[:_OLDER_HEADS]]
        self._heads = {span: sums for span, sums in self._heads.items() if span[0] != start or span in kept}
        self._heads[start, end] = head
        return head

    def _drop_old(self, before: int) -> None:
        """Free the heads that no window uses, and the blocks that are too old or are cached on disk."""
        starts = {right for window in self._windows.values() for _, right in window.middle}
        self._heads = {span: sums for span, sums in self._heads.items() if span[0] in starts}
        blocks, has_history = self.summation.spans.in_memory, bool(self.summation.pairer.context.history)
        for start, end in list(blocks):
            # The newest blocks stay in memory, because the next facts will invalidate their copies on disk.
            is_stored = (
                has_history
                and end - start >= SHORTEST_STORED
                and end < max(starts, default=end) - (end - start)
            )
            if start < before or is_stored:
                del blocks[start, end]

    def _forget(self, times: Ints, before: int, after: int) -> None:
        if len(times) and self._windows:
            times = np.sort(times)
            caches = [self._heads, self.summation.spans.in_memory]
            for window in self._windows.values():
                caches += [window.suffixes, window.middle, window.whole]
            for cache in caches:
                forget(cache, times, before, after)


def _octal_digits(number: int) -> int:
    return (number.bit_length() + 2) // 3
