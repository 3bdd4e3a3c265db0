"""All stored facts, by table. One thread uses it.

What is appended can be read at once, and reaches the disk with the next `flush`.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.core.arrays import Floats, Ints, distinct, groups
from pipeline.core.batches import Batch, Forecasts, Names, Readings
from pipeline.core.clock import BEGINNING, DAY
from pipeline.core.shards import SLOTS, SensorIndex, TableKey, TableKind
from pipeline.core.spans import Span
from pipeline.core.units import Units, convert, is_convertible
from pipeline.store.cache import Cache
from pipeline.store.chunks import Chunk
from pipeline.store.database import Database
from pipeline.store.table import BUCKET, StoredTable, joined

_NO_PAGES: Ints = np.empty((3, 0), np.int64)
_PAGES_DELETED_AT_ONCE = 16
_MOST_UNFILED = 100


class History:
    def __init__(self, database: Database, units: Units, cache: Cache | None = None) -> None:
        """It is read and appended to in these `units`."""
        self.sensors = SensorIndex(database.rows("SELECT name, number FROM sensors"))
        self.variables = set(database.state("variables", list[tuple[str, str]]) or ())
        """Each name and unit that has had a value."""
        self.deleted_before = BEGINNING if (time := database.state("deleted_before", int)) is None else time
        self._database, self._units, self._cache = database, units, cache
        self._tables: dict[TableKey, StoredTable] = {}
        for number, kind, model, shard, longest_lead in database.rows("SELECT * FROM tables"):
            key = TableKey(kind, model, shard)
            self._tables[key] = StoredTable(database, number, key, self.sensors.names(shard), longest_lead)
        self._unfiled: dict[TableKind, list[Chunk]] = defaultdict(list)
        """Not yet sorted into tables and pages, which costs far less for many batches at once."""
        self._kept_until = dict(database.rows("SELECT number, kept_until FROM sensors"))
        """By sensor: a time after which it has no fact. It moves a day at a time."""
        self.deleted_sensors = 0
        """How many have no fact left. Their numbers are free once the history is opened again."""
        self._changed_sensors: set[int] = set()
        self._heard_buckets: set[int] = set()
        """The half hours in which the unflushed facts were read or issued. Retention counts age in these."""

    # Reading.

    def tables(self) -> list[TableKey]:
        self._file()
        return list(self._tables)

    def pages(self, table: TableKey) -> Ints:
        self._file()
        return self._tables[table].pages if table in self._tables else _NO_PAGES

    def longest_lead(self, table: TableKey) -> int:
        self._file()
        return self._tables[table].longest_lead if table in self._tables else 0

    def read(self, table: TableKey, start: int, end: int) -> Iterator[Readings | Forecasts]:
        self._file()
        for batch, units in self._tables[table].read(start, end) if table in self._tables else ():
            yield batch if table.kind == "clock_offsets" else in_units(batch, units, self._units)  # type: ignore[type-var]

    def fingerprint(self, table: TableKey, start: int, end: int) -> int:
        self._file()
        if table not in self._tables:
            return 0
        return self._tables[table].fingerprint(start, end) + self.deleted_before * (
            start < self.deleted_before
        )

    def cached(self, name: str, span: Span, fingerprint: int) -> list[NDArray[Any]] | None:
        return self._cache.get(name, span, fingerprint) if self._cache else None

    def cache(
        self, name: str, span: Span, fingerprint: int, arrays: Sequence[NDArray[Any]], rows: int
    ) -> None:
        if self._cache:
            self._cache.put(name, span, fingerprint, arrays, rows)

    def misfits(self, others: Iterable[tuple[str, str]] = ()) -> list[str]:
        """The stored variables that the units lack, or have in a unit of another quantity."""
        return sorted(
            f"{name} in {unit}"
            for name, unit in {*self.variables, *others}
            if not fits(name, unit, self._units)
        )

    # Changing.

    def append(self, kind: TableKind, batch: Readings | Forecasts, units: Units | None = None) -> None:
        if not len(batch):
            return
        units = units or self._units
        if not all(map(self.sensors.numbers.__contains__, batch.sensor.texts)):
            for code in batch.sensor.used():
                self.sensors.number(batch.sensor.texts[code])
        if kind == "clock_offsets":
            units = {"offset": "milliseconds"}
        elif not self.variables.issuperset(units.items()):
            has_value = (~np.isnan(batch.values)).any(axis=1)
            self.variables.update(item for item, has in zip(units.items(), has_value, strict=True) if has)  # type: ignore[arg-type]
        self._unfiled[kind].append(Chunk(batch, units))
        if len(self._unfiled[kind]) > _MOST_UNFILED:
            self._file()

    def rewrite(self, table: TableKey, start: int, end: int, change: Callable[[Chunk], Chunk]) -> None:
        self._file()
        if table in self._tables:
            self._tables[table].rewrite(start, end, change)

    def flush(self, also: Callable[[sqlite3.Connection], None] = lambda _: None) -> None:
        """Write all changes in one transaction, with what `also` adds to it.

        Raises CannotWriteError, and then the changes wait for the next call.
        """
        self._file()
        changes = {table: table.changes() for table in self._tables.values() if table.has_changes}
        sensors = [
            (one, self.sensors.names(one // SLOTS)[one % SLOTS], self._kept_until[one])
            for one in self._changed_sensors
        ]
        with self._database.transaction() as connection:
            for table, own in changes.items():
                table.write(connection, own)
            connection.executemany("REPLACE INTO sensors VALUES (?, ?, ?)", sensors)
            connection.executemany(
                "INSERT OR IGNORE INTO heard VALUES (?)", ((one,) for one in self._heard_buckets)
            )
            self._database.write_state(
                connection, variables=sorted(self.variables), deleted_before=self.deleted_before
            )
            also(connection)
        for table in changes:
            table.mark_written()
        self._changed_sensors, self._heard_buckets = set(), set()

    def delete_before(self, cutoff: int) -> bool:
        """Delete some of what is older than the cutoff, and tell whether there is more. Flush first."""
        # It is part of the fingerprints, so it must change with every deletion, even at an earlier cutoff.
        self.deleted_before = max(cutoff, self.deleted_before + 1)
        has_more = [table.delete_before(cutoff, _PAGES_DELETED_AT_ONCE) for table in self._tables.values()]

        def delete_what_describes_it(connection: sqlite3.Connection) -> None:
            buckets = [(table.number, cutoff // BUCKET) for table in self._tables.values()]
            connection.executemany("DELETE FROM fingerprints WHERE table_id = ? AND bucket < ?", buckets)
            connection.execute("DELETE FROM heard WHERE bucket < ?", (cutoff // BUCKET,))
            connection.execute("DELETE FROM set_aside WHERE arrived < ?", (cutoff,))
            connection.execute("DELETE FROM sensors WHERE kept_until < ?", (cutoff,))
            connection.execute("DELETE FROM topics WHERE sensor NOT IN (SELECT name FROM sensors)")
            empty = "SELECT id FROM tables WHERE NOT EXISTS (SELECT 1 FROM chunks WHERE table_id = tables.id)"
            connection.execute(f"DELETE FROM fingerprints WHERE table_id IN ({empty})")
            connection.execute(f"DELETE FROM tables WHERE id IN ({empty})")
            kept = {number: time for number, time in self._kept_until.items() if time >= cutoff}
            self.deleted_sensors += len(self._kept_until) - len(kept)
            self._kept_until = kept

        self.flush() if any(has_more) else self.flush(delete_what_describes_it)
        return any(has_more)

    def _file(self) -> None:
        while self._unfiled:
            kind, unfiled = self._unfiled.popitem()
            for chunk in joined(unfiled):
                self._file_by_table(kind, chunk)

    def _file_by_table(self, kind: TableKind, chunk: Chunk) -> None:
        batch, units = chunk
        numbers = self.sensors.numbers_of(batch.sensor.texts)[batch.sensor.codes]
        self._note_times(numbers, batch)
        shard, slot = np.divmod(numbers, SLOTS)
        shards = int(shard.max()) + 1
        model = batch.model if isinstance(batch, Forecasts) else Names([""], np.zeros_like(shard))
        for label, rows in groups(model.codes * shards + shard):
            key = TableKey(kind, model.texts[label // shards], label % shards)
            part = batch if len(rows) == len(batch) else batch.select(rows)
            part = replace(part, sensor=Names(self.sensors.names(key.shard), slot[rows]))
            if isinstance(part, Forecasts):
                part = replace(part, model=Names([key.model], np.zeros_like(rows)))
                self._table(key._replace(kind="issues")).add(Chunk(part.outline(), units))
            self._table(key).add(Chunk(part, units))

    def _note_times(self, numbers: Ints, batch: Readings | Forecasts) -> None:
        if isinstance(batch, Readings):
            heard = last = batch.time
        else:
            heard, last = batch.issued, np.maximum.reduceat(batch.valid, batch.first_points())
        self._heard_buckets.update(distinct(heard // BUCKET).tolist())
        newest = np.full(int(numbers.max()) + 1, BEGINNING)
        np.maximum.at(newest, numbers, last)
        given = np.flatnonzero(newest > BEGINNING)
        kept_until = np.fromiter(map(self._kept_until.get, given.tolist(), repeat(BEGINNING)), np.int64)
        for number in given[newest[given] > kept_until].tolist():
            self._kept_until[number] = int(newest[number]) // DAY * DAY + DAY
            self._changed_sensors.add(number)

    def _table(self, key: TableKey) -> StoredTable:
        if key not in self._tables:
            number = max((table.number for table in self._tables.values()), default=0) + 1
            self._tables[key] = StoredTable(self._database, number, key, self.sensors.names(key.shard))
        return self._tables[key]


def fits(variable: str, unit: str, units: Units) -> bool:
    return variable in units and is_convertible(unit, units[variable])


def in_units(batch: Batch, stored: Units, wanted: Units) -> Batch:
    """Lay a batch out for other variables. Values that fit none are left out."""
    if list(stored.items()) == list(wanted.items()):
        return batch

    def laid_out(given: Floats) -> Floats:
        values = np.full((len(wanted), given.shape[1]), np.nan)
        for row, (variable, unit) in zip(given, stored.items(), strict=True):
            if fits(variable, unit, wanted):
                values[list(wanted).index(variable)] = convert(row, unit, wanted[variable])
        return values

    if isinstance(batch, Forecasts):
        batch = replace(batch, quantiles=replace(batch.quantiles, values=laid_out(batch.quantiles.values)))
    return replace(batch, values=laid_out(batch.values))
