"""A table of rows in order of time, divided into pages. Readings, points and outlines are all kept in one.

Rows may arrive in any order, at a cost that does not depend on how many are held. A page is a list of
parts, and adding rows only appends a part. Reading the page in order merges its parts into one sorted part,
in which a range is found by binary search. Rows with the same time share a page and keep their order of
arrival. Every range is open at its start and closed at its end.

`Timeline` answers queries from the pages' bounds and sizes. Two subclasses supply the pages:

- A `MemoryTimeline`, for an engine without a history, holds all rows and splits pages as they grow.
  Points use its subclass `LazyTimeline`.
- A `StoredTimeline` reads the history's pages on demand, and caches the most recently used ones.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import pairwise
from operator import is_
from typing import Any

import numpy as np

from pipeline.core.arrays import Bools, Ints, distinct, ranges, stable_order
from pipeline.core.clock import BEGINNING, END
from pipeline.core.quantiles import Quantiles
from pipeline.core.spans import Span
from pipeline.engine.api import Extent
from pipeline.engine.history import TableSource

Columns = tuple[Any, ...]
"""The time, the slot, and further arrays or `Quantiles`. Rows run along an array's last axis."""
Load = Callable[[list[Any]], Columns]
"""Turns stored batches into rows, in any order."""

PAGE_ROWS = 4096
PIECE_ROWS = 50_000
"""Long work pauses after reading about this many rows (see `core/work.py`)."""
CACHED_BYTES = 12 << 20
"""The page cache of each stored table: enough for the newest pages and those at the windows' starts."""
_UNSORTED_PARTS = 24
"""A page with more parts joins them, even if nobody has read it."""
_SAMPLES_A_PAGE = 64
"""The bounds of new pages are chosen from a sample of this many times for each."""


class Timeline(ABC):
    def __init__(self, empty: Columns) -> None:
        self._empty = empty
        self._starts: Ints = np.array([BEGINNING])
        """Page i holds the times above `_starts[i]`, up to the next start."""
        self._sizes: Ints = np.array([0])
        """The number of rows in each page."""
        self._changed_from: dict[Hashable, int] = {}

    def add(self, columns: Columns) -> None:
        if len(columns[0]):
            self._note_change(int(columns[0].min()))
            self._add(columns)

    def changed_from(self, watcher: Hashable) -> int:
        """The earliest time of the rows that changed since this watcher last asked."""
        earliest = self._changed_from.get(watcher, BEGINNING)
        self._changed_from[watcher] = END
        return earliest

    def between(self, start: int, end: int, slots: Bools | None = None, *, ordered: bool = True) -> Columns:
        """The rows of a range, of these slots or all. Unless `ordered`, whole pages are not sorted first."""
        found: list[Columns] = []
        for page in self._pages_over(start, end):
            parts = self._parts(page, slots)
            low, high = [*self._starts[page : page + 2].tolist(), END][:2]
            if ordered or low < start or high > end:
                columns = self._merged(parts)
                parts = [take(columns, slice(*columns[0].searchsorted((start, end), "right").tolist()))]
            for part in parts:
                if len(part[0]):
                    found.append(part if slots is None else take(part, np.flatnonzero(slots[part[1]])))
        return self._join(found)

    def around(self, times: Ints, before: int, after: int) -> list[Span]:
        """Ranges that cover t - before to t + after, for each of these times t.

        Long gaps between the times are skipped, so that a few scattered times do not read all between them.
        """
        start, end = int(times.min()) - before - 1, int(times.max()) + after
        rows = self.count(start, end)
        if rows <= 2 * len(times) + 2 * PAGE_ROWS or end - start <= 2 * (before + after):
            return [(start, end)]
        times = np.sort(times)
        page_duration = (end - start) * PAGE_ROWS // rows
        gaps = np.flatnonzero(np.diff(times) > before + after + page_duration)
        starts = [start, *(times[gaps + 1] - before - 1).tolist()]
        ends = [*(times[gaps] + after).tolist(), end]
        return list(zip(starts, ends, strict=True))

    def within(self, spans: Sequence[Span]) -> Columns:
        return self._join([self.between(*span) for span in spans])

    def at(self, times: Ints) -> Columns:
        """The rows that have exactly one of these times."""
        if not len(times):
            return self._empty
        times = distinct(times)
        self._update(int(times[0]) - 1, int(times[-1]))
        cuts = np.append(times.searchsorted(self._starts, "right"), len(times))
        parts = []
        # Page i is asked for times[cuts[i] : cuts[i + 1]]. Skip it if that is none, or if it is empty.
        for page in np.flatnonzero(np.diff(cuts) * self._sizes).tolist():
            columns, wanted = self._sorted(page), times[cuts[page] : cuts[page + 1]]
            low, high = columns[0].searchsorted(wanted), columns[0].searchsorted(wanted, "right")
            parts.append(take(columns, ranges(low, high - low)))
        return self._join(parts)

    def cuts(self, start: int, end: int, rows: int) -> list[int]:
        """Page bounds that divide a range into pieces of about `rows` rows. A page is never divided."""
        if self.count(start, end) <= rows:
            return []
        pages = np.array(self._pages_over(start, end), np.int64)
        sizes = self._sizes[pages]
        rows_before = sizes.cumsum() - sizes
        begins_piece = np.diff(rows_before // rows) > 0
        return list(self._starts[pages[1:][begins_piece]].tolist())

    def pieces(self, start: int, end: int) -> Iterator[Span]:
        """Split a range into smaller ones that are each quick to read."""
        if self._pages_over(start, end):
            yield from pairwise([start, *self.cuts(start, end, PIECE_ROWS), end])

    def count(self, start: int = BEGINNING, end: int = END) -> int:
        """The number of rows in the pages that a range touches, found without reading them."""
        self._update(start, end)
        first, last = self._starts.searchsorted((start + 1, end)).tolist()
        return int(self._sizes[max(first - 1, 0) : last].sum())

    def bounds(self, start: int, end: int) -> Span:
        """The range, narrowed to its first and last page with rows. It is empty if there is none."""
        pages = self._pages_over(start, end)
        if not pages:
            return end, end
        return max(start, self._page_bounds(pages[0])[0]), min(end, self._page_bounds(pages[-1])[1])

    def extent(self, start: int, end: int) -> Extent | None:
        """The first and last time in a range, and its number of rows. It reads only the outer pages."""
        pages = self._pages_over(start, end)
        filled = ((page, times) for page in pages if len(times := self._times(page, start, end)))
        if (first := next(filled, None)) is None:
            return None
        filled = ((page, times) for page in pages[::-1] if len(times := self._times(page, start, end)))
        (first_page, first_times), (last_page, last_times) = first, next(filled)
        rows = len(first_times)
        if last_page > first_page:
            rows += int(self._sizes[first_page + 1 : last_page].sum()) + len(last_times)
        return Extent(int(first_times[0]), int(last_times[-1]), rows)

    def last(self, start: int, end: int) -> int | None:
        """The time of the last row in a range."""
        filled = (self._times(page, start, end) for page in self._pages_over(start, end)[::-1])
        return next((int(times[-1]) for times in filled if len(times)), None)

    def split(
        self, start: int, end: int, is_wanted: Callable[[Span], bool]
    ) -> tuple[list[Columns], "Timeline"]:
        """A range's rows in two parts: batches that were never sorted, and a timeline that holds the rest.

        A batch is left unsorted only if the range of its times `is_wanted`. Add no row while using the parts.
        """
        return [], self

    def forget(self, start: int, end: int) -> None:
        """Call this after stored rows of this range were deleted or replaced."""
        self._note_change(start + 1)

    def release(self) -> None:  # noqa: B027 (a MemoryTimeline has no cache)
        """Drop the cached pages that were not used since the last call."""

    @abstractmethod
    def _add(self, columns: Columns) -> None: ...

    @abstractmethod
    def _parts(self, page: int, slots: Bools | None = None) -> list[Columns]:
        """A page's own list of parts. With `slots`, the rows of other slots may be left out."""

    @abstractmethod
    def _page_bounds(self, page: int) -> Span: ...

    def _update(self, start: int, end: int) -> None:  # noqa: B027
        """Bring the bounds and sizes of the pages up to date, at least for this range."""

    def _note_change(self, earliest: int) -> None:
        self._changed_from = {watcher: min(time, earliest) for watcher, time in self._changed_from.items()}

    def _pages_over(self, start: int, end: int) -> list[int]:
        """The indexes of the pages that overlap a range and are not empty."""
        self._update(start, end)
        after, last = self._starts.searchsorted((start + 1, end)).tolist()
        first = max(after - 1, 0)
        return (np.flatnonzero(self._sizes[first:last]) + first).tolist() if start < end else []

    def _times(self, page: int, start: int, end: int) -> Ints:
        times: Ints = self._sorted(page)[0]
        return times[slice(*times.searchsorted((start, end), "right"))]

    def _sorted(self, page: int) -> Columns:
        return self._merged(self._parts(page))

    def _join(self, parts: Sequence[Columns]) -> Columns:
        return join(parts) if parts else self._empty

    def _merged(self, parts: list[Columns]) -> Columns:
        """Replace a page's parts by one sorted part, and return that. A lone part is already sorted."""
        if len(parts) > 1:
            parts[:] = [in_order(self._join([part for part in parts if len(part[0])]))]
        return parts[0] if parts else self._empty


class MemoryTimeline(Timeline):
    def __init__(self, empty: Columns) -> None:
        super().__init__(empty)
        self._pages: list[list[Columns]] = [[]]
        self._limits: Ints = np.array([2 * PAGE_ROWS])
        """The size at which each page is split."""

    def _add(self, columns: Columns) -> None:
        columns = take(columns, stable_order(columns[0]))
        cuts = np.append(columns[0].searchsorted(self._starts, "right"), len(columns[0]))
        added = np.diff(cuts)
        self._sizes += added
        # Small pages are quick to sort again after each small addition. Large ones are quicker to read.
        page_rows = min(max(len(columns[0]) // 2, PAGE_ROWS), 8 * PAGE_ROWS)
        # Backwards, because a split renumbers the pages after it.
        for page in np.flatnonzero(added)[::-1].tolist():
            self._pages[page].append(take(columns, slice(cuts[page], cuts[page + 1])))
            if self._sizes[page] > self._limits[page]:
                self._split(page, page_rows)
            elif len(self._pages[page]) > _UNSORTED_PARTS:
                self._sorted(page)

    def _parts(self, page: int, slots: Bools | None = None) -> list[Columns]:
        return self._pages[page]

    def _page_bounds(self, page: int) -> Span:
        time = self._sorted(page)[0]
        return int(time[0]) - 1, int(time[-1])

    def _split(self, page: int, rows: int) -> None:
        """Split a page into pages of about `rows` rows. Each part is sorted, so slicing it copies no row."""
        stride = max(rows // _SAMPLES_A_PAGE, 1)
        sample = np.sort(np.concatenate([part[0][::stride] for part in self._pages[page]]))
        even_cuts = np.linspace(0, len(sample), max(self._sizes[page] // rows, 1), endpoint=False).astype(int)
        # A page begins with the first row of its time, so that rows of one time stay together.
        first_times = distinct(sample[even_cuts])[1:]
        pages: list[list[Columns]] = [[] for _ in range(len(first_times) + 1)]
        for part in self._pages[page]:
            bounds = [0, *part[0].searchsorted(first_times).tolist(), len(part[0])]
            for parts, (low, high) in zip(pages, pairwise(bounds), strict=True):
                if low < high:
                    parts.append(take(part, slice(low, high)))
        self._pages[page : page + 1] = pages
        self._starts = np.insert(self._starts, page + 1, first_times - 1)
        sizes = np.array([sum(len(part[0]) for part in parts) for parts in pages])
        self._sizes = np.concatenate([self._sizes[:page], sizes, self._sizes[page + 1 :]])
        # A page whose rows all have one time cannot be split, so it must grow before the next attempt.
        limits = np.maximum(2 * rows, sizes + sizes // 4)
        self._limits = np.concatenate([self._limits[:page], limits, self._limits[page + 1 :]])


class StoredTimeline(Timeline):
    """A cache of the history's pages. The caller must also add every new row to the history."""

    def __init__(self, empty: Columns, source: TableSource, load: Load) -> None:
        super().__init__(empty)
        self._source, self._load = source, load
        self._stored_pages: list[Ints] = []
        self._stored_bounds = self._bound_indexes = np.empty((2, 0), np.int64)
        """The stored pages' starts and ends, and the index of each in `_starts`."""
        self._cache: dict[Span, list[Columns]] = {}
        """The least recently used page comes first."""
        self._used: set[Span] = set()

    def forget(self, start: int, end: int) -> None:
        super().forget(start, end)
        self._cache = {span: page for span, page in self._cache.items() if span[1] <= start or span[0] >= end}

    def release(self) -> None:
        # Empty pages stay: they take no memory, and would otherwise be read again.
        self._cache = {
            span: page for span, page in self._cache.items() if span in self._used or not _bytes(page)
        }
        self._used = set()

    def _add(self, columns: Columns) -> None:
        """Only cached pages take the rows. Any other page gets them from the history when it is read."""
        time = columns[0]
        first, last = int(time.min()), int(time.max())
        for (start, end), parts in self._cache.items():
            if start < last and first <= end and len(rows := np.flatnonzero((time > start) & (time <= end))):
                parts.append(take(columns, rows))
                if len(parts) > _UNSORTED_PARTS:
                    parts[1:] = [join(parts[1:])]
        self._shrink()

    def _update(self, start: int, end: int) -> None:
        stored = self._source.pages()
        if len(stored) == len(self._stored_pages) and all(map(is_, stored, self._stored_pages)):
            return
        self._stored_pages = stored
        pages = np.concatenate(stored, axis=1)
        if not np.array_equal(pages[:2], self._stored_bounds):
            self._stored_bounds = pages[:2]
            self._starts = np.unique(np.append(BEGINNING, pages[:2]))
            self._bound_indexes = self._starts.searchsorted(pages[:2])
        # After a rename, stored pages of several tables may overlap, and `_starts` cuts them at every bound.
        # Each piece counts all rows of the stored pages that cover it, so the sizes are upper bounds.
        changes = np.zeros(len(self._starts), np.int64)
        np.add.at(changes, self._bound_indexes[0], pages[2])
        np.subtract.at(changes, self._bound_indexes[1], pages[2])
        self._sizes = changes.cumsum()

    def _page_bounds(self, page: int) -> Span:
        return int(self._starts[page]), int(self._starts[page + 1])

    def _parts(self, page: int, slots: Bools | None = None) -> list[Columns]:
        span = self._page_bounds(page)
        if span not in self._cache and slots is not None:
            # A page that is read for only some slots is incomplete, so it is not cached.
            return self._read(span, slots)
        self._used.add(span)
        is_new = span not in self._cache
        self._cache[span] = self._read(span, None) if is_new else self._cache.pop(span)
        if is_new:
            self._shrink()
        return self._cache[span]

    def _read(self, span: Span, slots: Bools | None) -> list[Columns]:
        if not (batches := list(self._source.read(*span, slots))):
            return [self._empty]
        columns = self._load(batches)
        if not (inside := (columns[0] > span[0]) & (columns[0] <= span[1])).all():
            columns = take(columns, np.flatnonzero(inside))
        # The empty part shows that the rows have yet to be sorted.
        return [self._empty, columns]

    def _shrink(self) -> None:
        """Drop the least recently used pages until the cache fits, but always keep the last two."""
        sizes = {span: size for span, parts in self._cache.items() if (size := _bytes(parts))}
        excess = sum(sizes.values()) - CACHED_BYTES
        for span in list(sizes)[:-2]:
            if excess <= 0:
                break
            excess -= sizes[span]
            del self._cache[span]


def open_timeline(
    empty: Columns, source: TableSource | None, load: Load, in_memory: type[MemoryTimeline] = MemoryTimeline
) -> Timeline:
    return StoredTimeline(empty, source, load) if source else in_memory(empty)


def take(columns: Columns, rows: Ints | slice) -> Columns:
    """Select the same rows of every column."""
    if isinstance(rows, slice):
        return tuple([x.of_points(rows) if type(x) is Quantiles else x[..., rows] for x in columns])
    return tuple([x.of_points(rows) if type(x) is Quantiles else x.take(rows, axis=-1) for x in columns])


def join(parts: Sequence[Columns]) -> Columns:
    if len(parts) == 1:
        return parts[0]
    return tuple(
        Quantiles.join(column) if isinstance(column[0], Quantiles) else np.concatenate(column, axis=-1)
        for column in zip(*parts, strict=True)
    )


def in_order(columns: Columns) -> Columns:
    time = columns[0]
    return columns if (time[1:] >= time[:-1]).all() else take(columns, stable_order(time))


def _bytes(parts: list[Columns]) -> int:
    return sum([column.nbytes for part in parts for column in part])
