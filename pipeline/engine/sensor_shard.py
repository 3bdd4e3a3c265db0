"""A shard's sensors and their readings."""

from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints, has_value, last_values, narrow
from pipeline.core.batches import Readings
from pipeline.core.clock import BEGINNING, END
from pipeline.core.facts import NO_VALUE
from pipeline.core.repeats import find_repeats, without_repeats
from pipeline.core.shards import SLOTS, TableKey, TableKind
from pipeline.core.spans import Span
from pipeline.engine.admission import CLOCK_SLACK, out_of_range
from pipeline.engine.api import Extent, ReadingSeries
from pipeline.engine.context import Context
from pipeline.engine.keys import key_of
from pipeline.engine.reading_index import ReadingIndexes
from pipeline.engine.summaries import RunningSummary, Summary, last_of_each
from pipeline.engine.timeline import Columns, open_timeline, take
from pipeline.settings import Pairing


class ReadingLog:
    """Rows of time, slot and values. Variables that arrived separately stay in separate rows."""

    def __init__(
        self, context: Context, name: str, table: TableKey, variables: int, choose: Callable[[Floats], Floats]
    ) -> None:
        """`choose` blanks the stored values that do not belong here."""

        def load(batches: list[Readings]) -> Columns:
            batch = Readings.join(batches)
            batch = without_repeats(batch.with_values(choose(batch.values)))
            return batch.time, narrow(batch.sensor.codes), batch.values

        self.source = context.source(table)
        empty = np.empty(0, np.int64), np.empty(0, np.uint8), np.empty((variables, 0))
        self.rows = open_timeline(empty, self.source, load)
        self.summary = RunningSummary(
            f"{name} {table.shard}", self.rows, self.source, _summarise, context.fingerprint
        )

    def add(self, slot: Ints, time: Ints, values: Floats) -> tuple[Bools, Bools]:
        """Add the values that are new. Returns masks of the duplicates and of the conflicts."""
        held_time, held_slot, held_values = self.rows.at(time[self.summary.may_hold(slot, time)])
        marks = find_repeats(
            np.concatenate([key_of(held_slot, held_time), key_of(slot, time)]),
            np.concatenate([held_values, values], axis=1),
        )
        duplicate, conflict = (mark[:, len(held_time) :] for mark in marks)
        values = np.where(duplicate | conflict, np.nan, values)
        if (new := has_value(values)).any():
            columns = take((time, narrow(slot), values), np.flatnonzero(new))
            self.summary.add(columns)
            self.rows.add(columns)
        return duplicate, conflict

    # The methods of a `ReadingTable`.

    def between(self, start: int, end: int, slots: Bools | None = None) -> tuple[Ints, Ints, Floats]:
        time, slot, values = self.rows.between(start, end, slots)
        return time, slot.astype(np.int64), np.where(values == NO_VALUE, np.nan, values)

    def extent(self, start: int, end: int) -> Extent | None:
        return self.rows.extent(start, end)

    def last(self, start: int, end: int) -> int | None:
        return self.rows.last(start, end)

    def count(self, start: int = BEGINNING, end: int = END) -> int:
        return self.rows.count(start, end)

    def pieces(self, start: int, end: int) -> Iterator[Span]:
        return self.rows.pieces(start, end)


class Sensors:
    """The engine's `SensorShard`; see `api` for its methods."""

    def __init__(self, context: Context, number: int) -> None:
        def log(name: str, kind: TableKind, variables: int, choose: Callable[[Floats], Floats]) -> ReadingLog:
            return ReadingLog(context, name, TableKey(kind, "", number), variables, choose)

        def in_range(values: Floats) -> Floats:
            return np.where(out_of_range(values, context.settings), np.nan, values)

        def outside(values: Floats) -> Floats:
            return np.where(out_of_range(values, context.settings), values, np.nan)

        self.number = number
        self.names = context.sensors.names(number)
        self.pairings: dict[int, Pairing | None] = {}
        """By slot, where a sensor's source sets its own."""
        self.readings = log("readings", "readings", len(context.settings.variables), in_range)
        self.outliers = log("outliers", "readings", len(context.settings.variables), outside)
        self.clock_offsets = log("clock_offsets", "clock_offsets", 1, np.asarray)
        self.logs = self.readings, self.outliers, self.clock_offsets
        self.indexes = ReadingIndexes(self.readings.rows, context.settings)
        self._context = context

    def slots_of(self, sensors: Sequence[str]) -> Bools:
        numbers = self._context.sensors.numbers_of(sensors)
        return np.bincount(numbers[numbers // SLOTS == self.number] % SLOTS, minlength=SLOTS) > 0

    def heard(self) -> Bools:
        return self._context.is_active(np.max([log.summary.newest for log in self.logs], axis=0))

    def series(self, now: int = END) -> ReadingSeries:
        newest, usual_gap, gaps = self.readings.summary.recency(self._context.cutoff - 1, now + CLOCK_SLACK)
        return ReadingSeries(
            list(self.names), self._context.is_active(newest), newest, usual_gap, gaps, self.heard()
        )

    def latest(self, now: int) -> Floats:
        slot, time = self.readings.summary.get().recent
        is_past = time <= now + CLOCK_SLACK
        _, slot, values = self.readings.rows.at(time[is_past][last_of_each(slot[is_past], 8)])
        latest = last_values(slot, values, SLOTS)
        return np.where(latest == NO_VALUE, np.nan, latest)

    def changed_from(self, watcher: Hashable) -> int:
        return min(log.rows.changed_from(watcher) for log in self.logs)


def _summarise(columns: Columns) -> Summary:
    time, slot, values = columns
    has_number = (values > NO_VALUE).any(axis=0)
    return Summary(recent=(slot[has_number].astype(np.int64), time[has_number]))
