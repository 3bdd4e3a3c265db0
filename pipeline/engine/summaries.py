"""What is known of a shard's series without reading their rows: when they were heard, and what they sent.

A scrape needs each series' newest time and usual gap, and each model's step and deployments. Reading the
whole active period for these would be slow, so they are kept in a `Summary`: a few small tables, each with
the slot as its first column. Readings fill only the table `recent`.

Summaries of neighbouring ranges of time can be merged. A `RunningSummary` uses that twice. It builds its
first summary from a `SpanCache`, so a restart reads a few cached spans instead of a month of rows. After
that it queues new rows, and merges their summary in when it is next read.
"""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.core.arrays import Bools, Floats, Ints, ranges, run_starts, stable_order
from pipeline.core.clock import BEGINNING, DAY, END
from pipeline.core.repeats import identity_of
from pipeline.core.shards import SLOTS
from pipeline.core.spans import floor
from pipeline.core.work import Work, finish
from pipeline.engine.history import TableSource
from pipeline.engine.keys import key_of, split_key
from pipeline.engine.span_cache import FEWEST_ROWS, SHORTEST_STORED, Arrays, SpanCache, forget
from pipeline.engine.timeline import Columns, Timeline, join, take

_RECENT_TIMES = 48
_FEW_GAPS = 12
"""With fewer gaps, the longest is more likely the series' normal interval than an outage."""
_RECENT_DEPLOYMENTS = 100
_NONE: Ints = np.empty(0, np.int64)

Recency = tuple[Ints, Floats, Ints]
"""By slot: the newest time, the usual gap between times, and the number of gaps."""


class Summary(NamedTuple):
    recent: Columns = (_NONE, _NONE)
    """Slot and time: the newest few distinct times of each slot, in order."""
    last_valid: Columns = (_NONE, _NONE, _NONE)
    """Slot, variable and the latest valid time."""
    last_issued: Columns = (_NONE, _NONE, _NONE)
    """Slot, variable and the latest issue time."""
    steps: Columns = (_NONE, _NONE, _NONE)
    """Slot, step and the number of forecasts that have it."""
    deployments: Columns = (_NONE, np.empty(0, "U1"), _NONE, _NONE)
    """Slot, version, and its first and last issue time, in order."""


def merge(parts: Sequence[Summary]) -> Summary:
    """Combine summaries. A part may still have a row for every fact; the result is always reduced."""
    recent, last_valid, last_issued, steps, deployments = map(join, zip(Summary(), *parts, strict=True))
    return Summary(
        _newest_times(*recent),
        _reduced(np.maximum, *last_valid),
        _reduced(np.maximum, *last_issued),
        _reduced(np.add, *steps),
        _joined_deployments(deployments),
    )


def _recency(slot: Ints, time: Ints) -> Recency:
    """The rows must be in order of slot and time."""
    newest, usual_gap = np.full(SLOTS, BEGINNING), np.full(SLOTS, np.nan)
    np.maximum.at(newest, slot, time)
    is_same_slot = slot[1:] == slot[:-1]
    gap_keys = key_of(slot[1:][is_same_slot], np.diff(time)[is_same_slot])
    # From here on there is a row for each gap, sorted by slot and then by length.
    slot, gap = split_key(np.sort(gap_keys))
    first = run_starts(slot)
    count = np.diff(first, append=len(slot))
    longest = first + count - 1
    usual_gap[slot[first]] = gap[np.where(count < _FEW_GAPS, longest, longest - 1)]
    return newest, usual_gap, np.bincount(slot, minlength=SLOTS)


def last_of_each(slot: Ints, most: int) -> Ints:
    """The indexes of the last `most` rows of each slot. The rows must be in order of slot."""
    counts = np.bincount(slot)
    kept = np.minimum(counts, most)
    return ranges(counts.cumsum() - kept, kept)


class _CachedRecency(NamedTuple):
    summary: Summary
    inside: Bools
    """Which of the summary's recent times were used."""
    recency: Recency


class RunningSummary:
    """The summary of one table over a range of time, kept current as rows come."""

    def __init__(
        self,
        name: str,
        rows: Timeline,
        source: TableSource | None,
        summarise: Callable[[Columns], Summary],
        settings: int,
        *,
        needs_order: bool = False,
    ) -> None:
        """`summarise` turns rows into a summary. `settings` is a fingerprint of the settings it uses.

        Set `needs_order` if merging is right only for rows that are newer than all others of their slot.
        Any other row then causes a rebuild.
        """
        self._rows, self._source, self._summarise, self._settings = rows, source, summarise, settings
        self._needs_order = needs_order
        self._spans = SpanCache[Summary](name, rows, self, source.history if source else None)
        self._range = BEGINNING, END
        self._summary: Summary | None = None
        self._newest: Ints | None = None
        self._pending: list[Columns] = []
        """Rows that were added but are not merged into `_summary` yet."""
        self._last_recency: _CachedRecency | None = None

    def set_range(self, start: int, end: int) -> bool:
        """Returns whether the range changed."""
        if is_new := (start, end) != self._range:
            self._range = start, end
            self.reset()
        return is_new

    @property
    def start(self) -> int:
        return self._range[0]

    def reset(self) -> None:
        self._summary, self._newest, self._pending = None, None, []

    @property
    def newest(self) -> Ints:
        """Each slot's newest time within the range. Unlike `get`, it need not merge the pending rows."""
        if self._newest is None:
            self._newest = np.full(SLOTS, BEGINNING)
            np.maximum.at(self._newest, *self.get().recent)
        return self._newest

    def may_hold(self, slot: Ints, time: Ints) -> Bools:
        """False where the table surely has no row of that slot and time."""
        start, end = self._range
        return (time <= self.newest[slot]) | (time <= start) | (time > end)

    def add(self, columns: Columns) -> None:
        """Call this before adding the rows to the table, or a rebuild would count them twice."""
        if self._spans.in_memory:
            forget(self._spans.in_memory, np.sort(columns[0]), 0, 0)
        start, end = self._range
        if not (inside := (columns[0] > start) & (columns[0] <= end)).all():
            columns = take(columns, np.flatnonzero(inside))
        time, slot, *_ = columns
        newest = self.newest
        if self._needs_order and (time <= newest[slot]).any():
            self._summary, self._pending = None, []
        np.maximum.at(newest, slot, time)
        if self._summary is not None and len(time):
            self._pending.append(columns)
            # Merge now and then, so that the queue stays small even if nobody reads.
            if len(self._pending) > 100 or sum(len(part[0]) for part in self._pending) > 2 * FEWEST_ROWS:
                self.get()

    def get(self) -> Summary:
        if self._summary is None:
            self._summary = self.between(*self._range)
        elif self._pending:
            self._summary, self._pending = merge([self._summary, self._summarise(join(self._pending))]), []
        return self._summary

    def recency(self, start: int, end: int) -> Recency:
        """Of the recent times within a range. The last answer is cached, since a scrape asks repeatedly."""
        summary, last = self.get(), self._last_recency
        slot, time = summary.recent
        inside = (time > start) & (time <= end)
        if not (last and last.summary is summary and np.array_equal(last.inside, inside)):
            last = self._last_recency = _CachedRecency(summary, inside, _recency(slot[inside], time[inside]))
        newest, usual_gap, gaps = last.recency
        return newest.copy(), usual_gap.copy(), gaps.copy()

    def between(self, start: int, end: int) -> Summary:
        """The summary of any range, merged from the cached spans."""
        first, end = self._rows.bounds(start, end)
        start = max(start, floor(first, DAY))
        last = self._rows.last(end - DAY, end)
        return finish(self._spans.total(start, end if last is None else last, SHORTEST_STORED))

    # The methods of an `Aggregate`, which the span cache calls.

    def compute(self, start: int, end: int, slots: Bools | None) -> Work[Summary]:
        total = Summary()
        for piece in self._rows.pieces(start, end):
            if len((columns := self._rows.between(*piece, slots, ordered=False))[0]):
                total = merge([total, self._summarise(columns)])
            yield
        return total

    def merge(self, parts: Sequence[Summary]) -> Summary:
        filled = [part for part in parts if len(part.recent[0])]
        return merge(filled) if len(filled) > 1 else next(iter(filled), Summary())

    def fingerprints(self, start: int, end: int) -> tuple[int, Ints]:
        assert self._source
        fingerprint, by_slot = self._source.fingerprints(start, end)
        return fingerprint + self._settings, by_slot

    def pack(self, total: Summary) -> Arrays:
        return [column for table in total for column in table]

    def unpack(self, arrays: Arrays, slots: Bools) -> Summary:
        columns = iter(arrays)
        tables = [tuple(islice(columns, len(empty))) for empty in Summary()]
        return Summary(*(take(table, np.flatnonzero(slots[table[0]])) for table in tables))


def _newest_times(slot: Ints, time: Ints) -> Columns:
    keys = np.sort(key_of(slot, time))
    slot, time = split_key(keys[run_starts(keys)])
    return take((slot, time), last_of_each(slot, _RECENT_TIMES))


def _reduced(reducer: np.ufunc, slot: Ints, key: Ints, value: Ints) -> Columns:
    """One row for each slot and key, with its values combined by the reducer."""
    if not len(slot):
        return slot, key, value

    def neighbours_combined(slot: Ints, key: Ints, value: Ints) -> Columns:
        first = run_starts(slot, key)
        return slot[first], key[first], reducer.reduceat(value, first)

    # Most rows that belong together are already neighbours, which leaves few to sort.
    columns = neighbours_combined(slot, key, value)
    return neighbours_combined(*take(columns, stable_order(identity_of(*columns[:2]))))


def _joined_deployments(columns: Columns) -> Columns:
    """Join each slot's consecutive deployments of the same version, and keep only the newest."""
    if not len(columns[0]):
        return columns
    slot, version, first, last = take(columns, stable_order(identity_of(columns[0], columns[2])))
    begins = run_starts(slot, version)
    joined: tuple[NDArray[Any], ...] = (
        slot[begins],
        version[begins],
        first[begins],
        np.maximum.reduceat(last, begins),
    )
    return take(joined, last_of_each(joined[0], _RECENT_DEPLOYMENTS))
