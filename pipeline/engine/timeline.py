"""A table kept in order of time, in pages of about equal size.

Rows may arrive in any order, at a cost that does not depend on how many are held: a page collects new
rows unsorted until it is read or grows too large. Rows with the same time share a page and keep the
order in which they came. Every range is open at its start and closed at its end.

Old pages can be put on a shelf outside memory, which changes no answer.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.core.arrays import Ints, ranges, stable_order
from pipeline.core.clock import BEGINNING, END

Columns = tuple[NDArray[Any], ...]
"""The first column is the time. Rows run along each column's last axis.

A column with three axes has layers, and a page holds only as many as its own rows need.
"""
Page = Columns | Callable[[], Columns]
"""In memory, or on a shelf from which it is read anew for each use."""
Put = Callable[[Columns], Page]

PAGE_ROWS = 4096
_LOOSE_PARTS = 24


class Timeline:
    def __init__(self, *empty: NDArray[Any]) -> None:
        """`empty` gives the columns that follow the time, with no rows."""
        self._empty: Columns = (np.empty(0, np.int64), *empty)
        self._starts: Ints = np.array([BEGINNING])
        self._sizes: Ints = np.array([0])
        self._limits: Ints = np.array([2 * PAGE_ROWS])
        """The size at which each page is split."""
        self._pages: list[list[Page]] = [[]]
        """Each is a sorted part, and the loose parts that came after it."""
        self._added_from: dict[Hashable, int] = {}
        self._put: Put = tuple
        self._shelved_before = BEGINNING
        """No page that starts earlier needs to be looked at by `shelve`."""

    def __len__(self) -> int:
        return int(self._sizes.sum())

    def add(self, *columns: NDArray[Any]) -> None:
        order = stable_order(columns[0])
        for watcher, time in self._added_from.items():
            self._added_from[watcher] = int(columns[0].min(initial=time))
        cuts = np.append(columns[0][order].searchsorted(self._starts), len(order))
        added = np.diff(cuts)
        self._sizes += added
        # Backwards, because a split renumbers the pages after it.
        for page in np.flatnonzero(added)[::-1].tolist():
            self._pages[page].append(_take(columns, order[cuts[page] : cuts[page + 1]]))
            if self._sizes[page] > self._limits[page]:
                self._split(page)
            elif len(self._pages[page]) > _LOOSE_PARTS:
                self._sorted(page)

    def added_from(self, watcher: Hashable) -> int:
        """The earliest time of the rows that were added since this watcher last asked."""
        earliest = self._added_from.get(watcher, BEGINNING)
        self._added_from[watcher] = END
        return earliest

    def between(self, start: int, end: int) -> Columns:
        first, last = self._starts.searchsorted((start, end), "right").tolist()
        parts = []
        for page in range(max(first - 1, 0), last):
            columns = self._sorted(page)
            low, high = columns[0].searchsorted((start, end), "right").tolist()
            if low < high:
                parts.append(tuple(column[..., low:high] for column in columns))
        return self._join(parts)

    def around(self, times: Ints, before: int, after: int) -> Columns:
        """At least the rows within `before` and `after` of these times, without the long gaps."""
        start, end = int(times.min()) - before - 1, int(times.max()) + after
        first, last = self._starts.searchsorted((start, end)).tolist()
        if (last - first) * PAGE_ROWS <= 2 * len(times):
            return self.between(start, end)
        times = np.sort(times)
        gaps = np.flatnonzero(np.diff(times) > before + after + (end - start) // (last - first))
        starts = [start, *(times[gaps + 1] - before - 1).tolist()]
        ends = [*(times[gaps] + after).tolist(), end]
        return self._join([self.between(*span) for span in zip(starts, ends, strict=True)])

    def at(self, times: Ints) -> Columns:
        """The rows that have exactly one of these times."""
        times = np.unique(times)
        cuts = np.append(times.searchsorted(self._starts), len(times))
        parts = []
        for page in np.flatnonzero(np.diff(cuts)).tolist():
            columns, wanted = self._sorted(page), times[cuts[page] : cuts[page + 1]]
            low, high = columns[0].searchsorted(wanted), columns[0].searchsorted(wanted, "right")
            parts.append(_take(columns, ranges(low, high - low)))
        return self._join(parts)

    def pages_over(self, starts: Ints, ends: Ints) -> Iterator[Columns]:
        """Each page that overlaps any of these ranges, once."""
        opened = np.bincount(self._starts.searchsorted(starts, "right") - 1, minlength=len(self._pages) + 1)
        closed = np.bincount(self._starts.searchsorted(ends, "right"), minlength=len(self._pages) + 1)
        return (self._sorted(page) for page in np.flatnonzero((opened - closed).cumsum()).tolist())

    def cuts(self, start: int, end: int, pages: int) -> list[int]:
        """Times inside a range that divide it into pieces of at most about this many pages."""
        first, last = self._starts.searchsorted((start + 1, end), "right").tolist()
        return [time - 1 for time in self._starts[first + pages : last : pages].tolist()]

    def extent(self, start: int, end: int) -> tuple[int, int, int] | None:
        """The times of the first and last row in a range, and the number of rows in it."""
        first, last = (self._starts.searchsorted((start, end), "right") - 1).clip(0).tolist()
        skipped = int(self._sorted(first)[0].searchsorted(start, "right"))
        reached = int(self._sorted(last)[0].searchsorted(end, "right"))
        count = int(self._sizes[first:last].sum()) - skipped + reached
        if count <= 0 or start >= end:
            return None
        # Only the very first page can be empty, so the neighbouring page has the row.
        if skipped == self._sizes[first]:
            first, skipped = first + 1, 0
        earliest = self._sorted(first)[0][skipped]
        latest = self._sorted(last if reached else last - 1)[0][reached - 1]
        return int(earliest), int(latest), count

    def drop_before(self, cutoff: int) -> None:
        page = max(int(self._starts.searchsorted(cutoff, "right")) - 1, 0)
        columns = self._sorted(page)
        old = int(columns[0].searchsorted(cutoff))
        if page or old:
            self._pages[: page + 1] = [[tuple(column[..., old:] for column in columns)]]
            self._starts = np.append(BEGINNING, self._starts[page + 1 :])
            self._sizes = np.append(len(columns[0]) - old, self._sizes[page + 1 :])
            self._limits = self._limits[page:]

    def rewrite(self, change: Callable[[Columns], Columns]) -> None:
        """Replace every page by a changed copy with the same times."""
        self._empty = change(self._empty)
        for page, parts in enumerate(self._pages):
            if parts:
                keep = self._put if callable(parts[0]) else tuple
                parts[:] = [keep(change(self._sorted(page)))]

    def shelve(self, before: int, put: Put) -> None:
        """Hand over the pages that end before this time, but for the first, where rows keep expiring.

        A late row waits beside its shelved page until that is sorted, and so costs no write of its own.
        """
        first = max(int(self._starts.searchsorted(self._shelved_before)), 1)
        last = int(self._starts.searchsorted(before, "right")) - 1
        for page in range(first, last):
            if not callable(self._pages[page][0]):
                self._pages[page] = [put(self._sorted(page))]
        if first < last:
            self._put, self._shelved_before = put, int(self._starts[last])

    def _sorted(self, page: int) -> Columns:
        parts = self._pages[page]
        if len(parts) > 1:
            columns = self._join([_loaded(part) for part in parts])
            parts[:] = [_take(columns, stable_order(columns[0]))]
            self._shelved_before = min(self._shelved_before, int(self._starts[page]))
        return _loaded(parts[0]) if parts else self._empty

    def _split(self, page: int) -> None:
        columns = self._sorted(page)
        time = columns[0]
        even = np.linspace(0, len(time), len(time) // PAGE_ROWS, endpoint=False).astype(int)
        cuts = [*np.unique(time.searchsorted(time[even])).tolist(), len(time)]
        pieces = [tuple(column[..., low:high].copy() for column in columns) for low, high in pairwise(cuts)]
        self._pages[page : page + 1] = [[piece] for piece in pieces]
        self._starts = np.insert(self._starts, page + 1, time[cuts[1:-1]])
        sizes = np.diff(cuts)
        self._sizes = np.concatenate([self._sizes[:page], sizes, self._sizes[page + 1 :]])
        # Rows of one time cannot be parted, so a page full of them must grow before it is tried again.
        limits = np.maximum(2 * PAGE_ROWS, sizes + sizes // 4)
        self._limits = np.concatenate([self._limits[:page], limits, self._limits[page + 1 :]])

    def _join(self, parts: Sequence[Columns]) -> Columns:
        if len(parts) < 2:
            return parts[0] if parts else self._empty
        return tuple(map(_concatenate, zip(*parts, strict=True)))


def _loaded(part: Page) -> Columns:
    return part() if callable(part) else part


def _concatenate(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    if parts[0].ndim == 3 and len(depths := set(map(len, parts))) > 1:
        missing = [((0, max(depths) - len(part)), (0, 0), (0, 0)) for part in parts]
        parts = [np.pad(*padding, constant_values=np.nan) for padding in zip(parts, missing, strict=True)]
    return np.concatenate(parts, axis=-1)


def _take(columns: Columns, rows: Ints) -> Columns:
    return tuple(column.take(rows, axis=-1) for column in columns)
