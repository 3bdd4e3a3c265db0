"""What the engine needs of a store, and how one of its tables is read through the corrections."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pipeline.core.arrays import Bools, Ints
from pipeline.core.batches import Forecasts, Names, Readings
from pipeline.core.clock import BEGINNING, END
from pipeline.core.shards import SLOTS, SensorIndex, TableKey, TableKind
from pipeline.core.spans import Span
from pipeline.core.work import Work
from pipeline.engine.corrections import Corrections

_MOST_ROWS_SEARCHED = 5_000_000


class History(Protocol):
    """Facts as they came, in pages of time. An engine that has one keeps only recent pages in memory."""

    sensors: SensorIndex

    def tables(self) -> Sequence[TableKey]: ...

    def append(self, kind: TableKind, batch: Readings | Forecasts) -> None: ...

    def pages(self, table: TableKey) -> Ints:
        """Rows for the start, the end and the size of each page. A new array tells of a change."""

    def read(self, table: TableKey, start: int, end: int) -> Iterator[Readings | Forecasts]:
        """The pages that overlap a range, in the settings' units. The sensors' codes are their slots."""

    def longest_lead(self, table: TableKey) -> int: ...

    def fingerprint(self, table: TableKey, start: int, end: int) -> int:
        """A number that changes whenever the facts in a range do."""

    def cached(self, name: str, span: Span, fingerprint: int) -> list[NDArray[Any]] | None: ...

    def cache(
        self, name: str, span: Span, fingerprint: int, arrays: Sequence[NDArray[Any]], rows: int
    ) -> None:
        """Keep what was derived from so many rows. It may be lost at any time."""


@dataclass
class _Route:
    """How stored tables feed one of the engine's."""

    origins: dict[TableKey, set[int]] = field(default_factory=lambda: defaultdict(set))
    """Each stored table that a rename brings facts from, with the slots that they come from."""
    rules: dict[int, int] = field(default_factory=lambda: defaultdict(int))
    """By the engine's slot: a fingerprint of the corrections that may apply."""


class Sources:
    def __init__(self, history: History, corrections: Corrections) -> None:
        self.history, self.corrections = history, corrections
        self._routes: dict[TableKey, _Route] = {}
        self._routed: dict[TableKey, set[int]] = defaultdict(set)
        """The slots of each stored table that have been traced."""
        self._routed_for = 0, 0
        self._tables_of_rule: dict[int, set[TableKey]] = defaultdict(set)
        self._searched: set[int] = set()

    def tables(self) -> list[TableKey]:
        """Those that may hold facts once these are corrected."""
        return sorted({*self.history.tables(), *self.routes()})

    def routes(self) -> dict[TableKey, _Route]:
        """Only of the tables that a correction touches."""
        history = self.history
        if self.corrections.rules and self._routed_for != self._size():
            self._routed_for = self._size()
            for table in history.tables():
                for slot, sensor in enumerate(list(history.sensors.names(table.shard))):
                    if sensor and slot not in self._routed[table]:
                        self._routed[table].add(slot)
                        self._route(table, slot, sensor)
        return self._routes

    def search(self, place: int) -> Work[None]:
        """Read the pages in which a rule may select something, until it does. Once is enough for a rule.

        A rule that would take too long to rule out counts as matched.
        """
        self.routes()
        start, end = self.corrections.rules[place].period
        # Outlines are far smaller than forecasts, but are not filed by valid time.
        kinds = ("readings", "issues" if (start, end) == (BEGINNING, END) else "forecasts")
        tables = [] if place in self._searched else sorted(self._tables_of_rule[place])
        rows = 0
        for table in (table for table in tables if table.kind in kinds):
            pages = self.history.pages(table)
            for low, high, size in pages.T[(pages[1] >= start) & (pages[0] < end)][::-1].tolist():
                if rows > _MOST_ROWS_SEARCHED:
                    self.corrections.matched.add(place)
                if place in self.corrections.matched:
                    return
                batch: Any
                for batch in self.history.read(table, low, high):
                    self.corrections.apply(batch)
                rows += size
                yield
        self._searched.add(place)

    def _size(self) -> tuple[int, int]:
        return len(self.history.tables()), len(self.history.sensors.numbers)

    def _route(self, table: TableKey, slot: int, sensor: str) -> None:
        trace = self.corrections.trace(table.model, sensor)
        for place in trace.rules:
            self._tables_of_rule[place].add(table)
        for names in sorted(trace.names) if trace.rules else ():
            shard, new_slot = divmod(self.history.sensors.number(names[1]), SLOTS)
            route = self._routes.setdefault(TableKey(table.kind, names[0], shard), _Route())
            route.rules[new_slot] += zlib.crc32(repr((table.model, sensor, *trace.rules.values())).encode())
            if names != (table.model, sensor):
                route.origins[table].add(slot)


class Source:
    """One of the engine's tables, as the history holds it and the corrections change it."""

    def __init__(self, sources: Sources, table: TableKey) -> None:
        self.history, self.table = sources.history, table
        self._sources = sources

    @property
    def is_corrected(self) -> bool:
        return self.table in self._sources.routes()

    def pages(self) -> list[Ints]:
        return [self.history.pages(table) for table in self._tables()]

    def longest_lead(self) -> int:
        return max(map(self.history.longest_lead, self._tables()))

    def read(self, start: int, end: int, slots: Bools | None = None) -> Iterator[Readings | Forecasts]:
        """At least the facts of a range, of these slots or all. They may repeat one another."""
        route = self._sources.routes().get(self.table)
        for table in self._tables():
            wanted = np.full(SLOTS, table == self.table) & (True if slots is None else slots)
            wanted[list(route.origins.get(table, ())) if route else []] = True
            for batch in self.history.read(table, start, end):
                if not wanted.all():
                    batch = batch.select(np.flatnonzero(wanted[batch.sensor.codes]))
                if len(batch):
                    yield from self._corrected(batch, slots) if route else [batch]

    def fingerprints(self, start: int, end: int) -> tuple[int, Ints]:
        """One for the table's own facts, and one a slot for its corrections and the facts that they bring."""
        by_slot = np.zeros(SLOTS, np.int64)
        if route := self._sources.routes().get(self.table):
            brought = [self.history.fingerprint(table, start, end) for table in sorted(route.origins)]
            for slot, rules in route.rules.items():
                by_slot[slot] = zlib.crc32(f"{rules}{brought}".encode())
        return self.history.fingerprint(self.table, start, end), by_slot

    def _tables(self) -> list[TableKey]:
        route = self._sources.routes().get(self.table)
        return list(dict.fromkeys([self.table, *sorted(route.origins if route else ())]))

    def _corrected(self, batch: Any, slots: Bools | None) -> Iterator[Readings | Forecasts]:
        sensors, corrections = self.history.sensors, self._sources.corrections
        apply: dict[TableKind, Callable[[Any], Sequence[Readings | Forecasts]]] = {
            "issues": corrections.apply_to_outline,
            "clock_offsets": corrections.apply_to_clock_offsets,
        }
        for part in apply.get(self.table.kind, corrections.apply)(batch):
            if isinstance(part, Forecasts) and part.model.texts[0] != self.table.model:
                continue
            numbers = np.array([sensors.numbers.get(name, -1) for name in part.sensor.texts], np.int64)
            shard, slot = np.divmod(numbers[part.sensor.codes], SLOTS)
            ours = (shard == self.table.shard) & (True if slots is None else slots[slot])
            part = replace(part, sensor=Names(sensors.names(self.table.shard), slot))
            part = part if ours.all() else part.select(np.flatnonzero(ours))
            if len(part := part.with_values(part.values)):
                yield part
