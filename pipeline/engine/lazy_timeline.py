"""A timeline in memory that sorts a large batch into its pages only once a query needs that.

Summing a whole period needs no order, so most of a large file is never sorted. Rows of the same time may lose
their order of arrival, which does not matter for points.
"""

from collections.abc import Callable
from copy import copy

from pipeline.core.spans import Span
from pipeline.engine.api import Extent
from pipeline.engine.timeline import Columns, MemoryTimeline, Timeline

LARGE_BATCH = 50_000


class LazyTimeline(MemoryTimeline):
    def __init__(self, empty: Columns) -> None:
        super().__init__(empty)
        self._unsorted: list[tuple[Span, Columns]] = []
        """Each batch with the range that it covers."""

    def extent(self, start: int, end: int) -> Extent | None:
        _, rest = self.split(start, end, lambda _: True)
        parts = [
            Extent(span[0] + 1, span[1], len(columns[0]))
            for span, columns in self._unsorted
            if _overlap(span, start, end)
        ]
        if of_pages := Timeline.extent(rest, start, end):
            parts.append(of_pages)
        if not parts:
            return None
        firsts, lasts, rows = zip(*parts, strict=True)
        return Extent(min(firsts), max(lasts), sum(rows))

    def last(self, start: int, end: int) -> int | None:
        return extent.last if (extent := self.extent(start, end)) else None

    def split(
        self, start: int, end: int, is_wanted: Callable[[Span], bool]
    ) -> tuple[list[Columns], Timeline]:
        def is_apart(span: Span) -> bool:
            return start <= span[0] and span[1] <= end and is_wanted(span)

        self._sort(lambda span: _overlap(span, start, end) and not is_apart(span))
        rest = copy(self)
        rest._unsorted = []
        return [columns for span, columns in self._unsorted if _overlap(span, start, end)], rest

    def _add(self, columns: Columns) -> None:
        if len(time := columns[0]) < LARGE_BATCH:
            super()._add(columns)
        else:
            self._unsorted.append(((int(time.min()) - 1, int(time.max())), columns))

    def _update(self, start: int, end: int) -> None:
        self._sort(lambda span: _overlap(span, start, end))

    def _sort(self, is_needed: Callable[[Span], bool]) -> None:
        """Move these batches into the pages, one by one, so that each is freed before the next is copied."""
        place = 0
        while place < len(self._unsorted):
            if is_needed(self._unsorted[place][0]):
                super()._add(self._unsorted.pop(place)[1])
            else:
                place += 1


def _overlap(span: Span, start: int, end: int) -> bool:
    return span[0] < end and start < span[1]
