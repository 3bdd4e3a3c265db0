"""One table of the history: a kind of fact, of one model and one shard, divided into pages of time.

A page is an aligned span, as long as it can be while it holds few enough rows to read at once. Its rows
lie in a few chunks, oldest first, followed by those that are not yet written. The table keeps only the
bounds of its pages in memory.
"""

import sqlite3
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from pipeline.core.arrays import Ints, groups
from pipeline.core.batches import Forecasts, Readings
from pipeline.core.clock import MINUTE, SECOND
from pipeline.core.shards import TableKey
from pipeline.core.spans import LENGTHS, Span, ceil
from pipeline.store import chunks
from pipeline.store.chunks import Chunk
from pipeline.store.database import Database

PAGE_ROWS = 1 << 17
FULL_CHUNK_ROWS = 1 << 15
"""A smaller chunk is merged with the rows that follow it, so a row is written only a few times."""
BUCKET = 30 * MINUTE
"""Each such stretch of a table has a fingerprint: the sum of the hashes of the rows that were added to it."""
_FINGERPRINTS = 1 << 40
"""They are kept modulo this, so that their sums cannot overflow in SQLite."""
_SHORTEST_PAGE = 30 * SECOND
_NEIGHBOURS = 64
"""A new page's length follows the density of so many pages before it."""


class Changes(NamedTuple):
    """Rows for the database."""

    deleted: list[int]
    chunks: list[tuple[Any, ...]]


class StoredTable:
    def __init__(
        self, database: Database, number: int, key: TableKey, sensors: list[str], longest_lead: int = 0
    ) -> None:
        self.number, self.key, self.longest_lead = number, key, longest_lead
        self._database, self._sensors = database, sensors
        query = "SELECT start, end, sum(rows) FROM chunks WHERE table_id = ? GROUP BY start ORDER BY start"
        self.pages: Ints = np.array(database.rows(query, number), np.int64).reshape(-1, 3).T.copy()
        """Rows for the start, end and size of each page, in order. A change makes a new array."""
        self._unwritten: dict[Span, list[Chunk]] = defaultdict(list)
        self._deleted: set[int] = set()
        """Chunks whose rows are among the unwritten now, or are gone."""
        self._fingerprints = Counter[int]()
        """By bucket: what is to be added to the stored ones."""

    @property
    def has_changes(self) -> bool:
        return bool(self._unwritten or self._deleted)

    def add(self, chunk: Chunk) -> None:
        batch = chunk.batch
        if isinstance(batch, Forecasts):
            self.longest_lead = max(self.longest_lead, int(batch.lead().max()))
        self._add_fingerprints(batch)
        self._file(chunk, LENGTHS[-1])

    def read(self, start: int, end: int) -> Iterator[Chunk]:
        """The pages that overlap a range."""
        for span in self._spans(start, end):
            yield from [self._decode(number) for number, _ in self._stored(span)]
            yield from joined(self._unwritten.get(span, []))

    def fingerprint(self, start: int, end: int) -> int:
        first, last = (start + 1) // BUCKET, end // BUCKET
        query = "SELECT sum(value) FROM fingerprints WHERE table_id = ? AND bucket BETWEEN ? AND ?"
        stored = self._database.rows(query, self.number, first, last)[0][0] or 0
        unwritten = sum(value for bucket, value in self._fingerprints.items() if first <= bucket <= last)
        return int(stored + unwritten) % _FINGERPRINTS

    def rewrite(self, start: int, end: int, change: Callable[[Chunk], Chunk]) -> None:
        """Pass each chunk of a range through a function, which returns it, or a copy with less in it."""
        for span in self._spans(start, end):
            old = list(self.read(*span))
            new = list(map(change, old))
            if any(before is not after for before, after in zip(old, new, strict=True)):
                self._remove(span)
                for before, after in zip(old, new, strict=True):
                    if before is not after:
                        # Adding its hashes again changes the fingerprints, which outdates cached sums.
                        self._add_fingerprints(before.batch)
                    if len(after.batch):
                        self._file(after, span[1] - span[0])

    def delete_before(self, cutoff: int, most_pages: int) -> bool:
        """Tells whether there is more to delete. The outline of a forecast goes with its last point."""
        query = """SELECT start, end, max(newest) FROM chunks WHERE table_id = ? AND start < ? GROUP BY start
                   HAVING min(oldest) < ? ORDER BY start LIMIT ?"""
        found = self._database.rows(query, self.number, cutoff, cutoff, most_pages)
        for start, end, newest in found:
            kept = [] if newest < cutoff else [self._since(chunk, cutoff) for chunk in self.read(start, end)]
            self._remove((start, end))
            for chunk in kept:
                if len(chunk.batch):
                    self._file(chunk, end - start)
        return len(found) == most_pages

    def changes(self) -> Changes:
        """What `write` needs. Compressing it takes time, so it is done before the transaction."""
        changes = Changes(list(self._deleted), [])
        for span, unwritten in self._unwritten.items():
            parts, stored = joined(unwritten), self._stored(span)
            rows = sum(part.batch.values.shape[1] for part in parts)
            while stored and stored[-1][1] < min(FULL_CHUNK_ROWS, 2 * rows):
                number, size = stored.pop()
                parts.insert(0, self._decode(number))
                changes.deleted.append(number)
                rows += size
            for chunk in joined(parts):
                body, ages = chunks.encode(chunk), self._ages(chunk.batch)
                described = chunk.batch.values.shape[1], int(ages.min()), int(ages.max())
                changes.chunks.append((self.number, *span, *described, zlib.crc32(body), body))
        return changes

    def write(self, connection: sqlite3.Connection, changes: Changes) -> None:
        connection.execute(
            "REPLACE INTO tables VALUES (?, ?, ?, ?, ?)", (self.number, *self.key, self.longest_lead)
        )
        connection.executemany("DELETE FROM chunks WHERE id = ?", ((number,) for number in changes.deleted))
        connection.executemany("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", changes.chunks)
        connection.executemany(
            f"""INSERT INTO fingerprints VALUES (?, ?, ?)
                ON CONFLICT DO UPDATE SET value = (value + excluded.value) % {_FINGERPRINTS}""",
            ((self.number, bucket, value % _FINGERPRINTS) for bucket, value in self._fingerprints.items()),
        )

    def mark_written(self) -> None:
        self._unwritten.clear()
        self._deleted.clear()
        self._fingerprints.clear()

    def _file(self, chunk: Chunk, longest: int) -> None:
        """Put rows into their pages. A page that is missing is made, no longer than `longest`."""
        time = self._times(chunk.batch)
        page = self._make_pages(time, longest)
        self.pages = self.pages.copy()
        filled = []
        for number, rows in groups(page):
            filled.append(number)
            start, end, _ = self.pages[:, number].tolist()
            part = chunk.batch if len(rows) == len(time) else _take(chunk.batch, rows)
            self._unwritten[start, end].append(Chunk(part, chunk.units))
            self.pages[2, number] += len(rows)
        # Only the pages that gained rows are split here. The caller may be about to split others.
        starts, ends, sizes = self.pages[:, filled]
        too_full = (sizes > PAGE_ROWS) & (ends - starts > _SHORTEST_PAGE)
        for start, end in zip(starts[too_full].tolist(), ends[too_full].tolist(), strict=True):
            held = joined(list(self.read(start, end)))
            self._remove((start, end))
            for older in held:
                self._file(older, end - start - 1)

    def _make_pages(self, time: Ints, longest: int) -> Ints:
        """Returns the page of each time."""
        page: Ints = self.pages[1].searchsorted(time)
        starts = np.append(self.pages[0], time.max())
        if not len(missing := np.sort(time[starts[page] >= time])):
            return page
        while len(missing):
            start, end = self._new_page(missing, longest)
            self.pages = np.insert(self.pages, self.pages[1].searchsorted(end), (start, end, 0), axis=1)
            missing = missing[missing.searchsorted(end, "right") :]
        return np.asarray(self.pages[1].searchsorted(time))

    def _new_page(self, times: Ints, longest: int) -> Span:
        """For the first of these sorted times: the longest span that is free and not likely to overflow."""
        time = int(times[0])
        after = int(self.pages[1].searchsorted(time))
        starts, ends, sizes = self.pages[:, max(after - _NEIGHBOURS, 0) : after]
        density = float((sizes / (ends - starts)).max(initial=0))
        for length in reversed([length for length in LENGTHS if _SHORTEST_PAGE < length <= longest]):
            end = ceil(time, length)
            likely_rows = max(density * length, int(times.searchsorted(end, "right")))
            if likely_rows <= PAGE_ROWS and not self._spans(end - length, end):
                return end - length, end
        return ceil(time, _SHORTEST_PAGE) - _SHORTEST_PAGE, ceil(time, _SHORTEST_PAGE)

    def _remove(self, span: Span) -> None:
        self._deleted.update(number for number, _ in self._stored(span))
        self._unwritten.pop(span, None)
        self.pages = np.delete(self.pages, self.pages[1].searchsorted(span[1]), axis=1)

    def _spans(self, start: int, end: int) -> list[Span]:
        starts, ends, _ = self.pages
        pages = slice(ends.searchsorted(start, "right"), starts.searchsorted(end))
        return list(zip(starts[pages].tolist(), ends[pages].tolist(), strict=True))

    def _stored(self, span: Span) -> list[tuple[int, int]]:
        """The id and size of each chunk of a page, oldest first."""
        query = "SELECT id, rows FROM chunks WHERE table_id = ? AND start = ? ORDER BY id"
        return [
            row for row in self._database.rows(query, self.number, span[0]) if row[0] not in self._deleted
        ]

    def _decode(self, number: int) -> Chunk:
        with self._database.reading():
            ((_, body),) = self._database.bodies("SELECT id, checksum, body FROM chunks WHERE id = ?", number)
            return chunks.decode(body, self.key.model, self._sensors)

    def _times(self, batch: Readings | Forecasts) -> Ints:
        """The time that decides the page of each reading or point."""
        if isinstance(batch, Forecasts) and self.key.kind == "issues":
            return batch.issued.repeat(batch.size)
        return times_of(batch)

    def _ages(self, batch: Readings | Forecasts) -> Ints:
        """The time that decides when each reading or point is deleted."""
        if isinstance(batch, Forecasts) and self.key.kind == "issues":
            return np.maximum.reduceat(batch.valid, batch.first_points()).repeat(batch.size)
        return self._times(batch)

    def _since(self, chunk: Chunk, cutoff: int) -> Chunk:
        return Chunk(_take(chunk.batch, np.flatnonzero(self._ages(chunk.batch) >= cutoff)), chunk.units)

    def _add_fingerprints(self, batch: Readings | Forecasts) -> None:
        bucket = self._times(batch) // BUCKET
        first = int(bucket.min())
        sums = np.zeros(int(bucket.max()) - first + 1, np.int64)
        np.add.at(sums, bucket - first, chunks.row_hashes(batch))
        filled = np.flatnonzero(sums)
        self._fingerprints.update(dict(zip((filled + first).tolist(), sums[filled].tolist(), strict=True)))


def times_of(batch: Readings | Forecasts) -> Ints:
    """The time of each reading, or the valid time of each point."""
    return batch.time if isinstance(batch, Readings) else batch.valid


def _take(batch: Readings | Forecasts, rows: Ints) -> Readings | Forecasts:
    return batch.select(rows) if isinstance(batch, Readings) else batch.take_points(rows)


def joined(parts: list[Chunk]) -> list[Chunk]:
    """Neighbours that share their units become one."""
    found = []
    for units, alike in groupby(parts, key=lambda chunk: list(chunk.units.items())):
        batches: list[Any] = [chunk.batch for chunk in alike]
        found.append(Chunk(type(batches[0]).join(batches), dict(units)))
    return found
