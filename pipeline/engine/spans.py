"""Slides windows over time by merging cached sums, so that a query's cost does not grow with the window.

    start                                                        settled   end
      |edge|leaf|leaf|8 leaves|  block  |  8 blocks  |  block  |  head  |tail|
           '----- suffix -----'------------ middle ------------'

Only the edge and the tail are folded for every query. The suffix is a chain of cached sums that the
start uses up, and the head grows at the other end. Points after `settled` may still get a nearer
reading. Any new fact forgets just the spans that it can reach, so the cache never changes a result.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from pipeline.core.arrays import Ints
from pipeline.engine.sums import Sums, merge

Span = tuple[int, int]
"""Open at its start, closed at its end."""
Cache = dict[Span, Sums | None]

_BRANCHES = 8
_BLOCK_LEAVES = 64


@dataclass(slots=True)
class _Window:
    aligned: Cache = field(default_factory=dict)
    middle: Cache = field(default_factory=dict)
    heads: Cache = field(default_factory=dict)


class Spans:
    def __init__(self, fold: Callable[..., Sums | None]) -> None:
        """`fold(start, end, *sums)` gives the sums of a span's points, merged with those given."""
        self._fold = fold
        self._windows: dict[int, _Window] = {}
        self._shared: Cache = {}
        """What the windows of the current query have worked out so far."""

    def clear(self) -> None:
        self._windows.clear()

    def forget(self, times: Ints, before: int, after: int) -> None:
        """Forget each span that comes within `before` and `after` of one of these times."""
        times = np.sort(times)
        reached = int(times[0]) - before
        for window in self._windows.values():
            for cache in (window.aligned, window.middle, window.heads):
                for start, end in [span for span in cache if span[1] >= reached]:
                    low, high = times.searchsorted((start - after, end + before), "right")
                    if low < high:
                        del cache[start, end]

    def slide(self, starts: dict[int, int], settled: int, end: int, leaf: int) -> list[Sums | None]:
        """The sums of windows that end together, given as {length: start}. A leaf is a power of two."""
        try:
            return [
                self._slide(self._windows.setdefault(length, _Window()), start, settled, end, leaf)
                for length, start in starts.items()
            ]
        finally:
            self._shared.clear()

    def _slide(self, window: _Window, start: int, settled: int, end: int, leaf: int) -> Sums | None:
        block = leaf * _BLOCK_LEAVES
        while block >= leaf and 2 * block > settled - start:
            block //= _BRANCHES
        if block < max(leaf, 1):
            return self._fold(start, end)
        edge, left, right = -(-start // leaf) * leaf, -(-start // block) * block, settled // block * block

        for span in [span for span in window.aligned if span[0] < edge]:
            del window.aligned[span]
        if (left, right) not in window.middle:
            window.middle = {(left, right): self._blocks(window, left, right, block)}
        head = self._head(window, right, settled, leaf)
        if (right, end) not in self._shared:
            self._shared[right, end] = self._fold(settled, end, head)
        suffix = self._suffix(window, edge, left, leaf)
        return self._fold(start, edge, suffix, window.middle[left, right], self._shared[right, end])

    def _suffix(self, window: _Window, start: int, end: int, leaf: int) -> Sums | None:
        if start == end:
            return None
        if (start, end) not in window.aligned:
            cut = start + _largest_aligned(start, end, leaf)
            window.aligned[start, end] = self._fold(start, cut, self._suffix(window, cut, end, leaf))
        return window.aligned[start, end]

    def _blocks(self, window: _Window, start: int, end: int, block: int, whole: bool = True) -> Sums | None:
        """Merge aligned spans, each as long as it can be; one that is not cached is built from its parts."""
        total, longest = None, end - start if whole else (end - start) // _BRANCHES
        while start < end:
            span = start, start + _largest_aligned(start, min(start + longest, end), block)
            if span not in window.aligned:
                window.aligned[span] = (
                    self._extended(window, *span)
                    if span[1] - start == block
                    else self._blocks(window, *span, block, False)
                )
            total, start = merge(total, window.aligned[span]), span[1]
        return total

    def _head(self, window: _Window, start: int, end: int, leaf: int) -> Sums | None:
        """Ever sparser older heads stay, to fall back on when a reading comes late."""
        head = self._extended(window, start, end)
        older = sorted((span for span in window.heads if span[0] == start and span[1] < end), reverse=True)
        oldest_by_age = {((end - span[1]) // leaf).bit_length(): span for span in older}
        window.heads = {span: window.heads[span] for span in oldest_by_age.values()} | {(start, end): head}
        return head

    def _extended(self, window: _Window, start: int, end: int) -> Sums | None:
        """The sums of a span, from the longest head that begins it."""
        if (start, end) not in self._shared:
            span = max(
                (span for span in window.heads if span[0] == start and span[1] <= end), default=(start, start)
            )
            self._shared[start, end] = self._fold(span[1], end, window.heads.get(span))
        return self._shared[start, end]


def _largest_aligned(start: int, end: int, size: int) -> int:
    while start % (size * _BRANCHES) == 0 and start + size * _BRANCHES <= end:
        size *= _BRANCHES
    return size
