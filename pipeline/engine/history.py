"""What the engine needs of a store, and how one of its tables is read through the corrections.

The `History` holds facts as they arrived, in a table for each kind, model and shard. Corrections are
applied at each read, so they can be changed or removed later.

A correction may rename a sensor or a model. So one of the engine's tables, which go by the corrected names,
can draw on several stored tables. `TableSources` works out which, and records it as a route. A `TableSource`
follows one table's route: it reads the stored tables, corrects the facts, and keeps those that now belong to
its table. A table that no correction touches has no route, and is read as stored.
"""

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
    """Facts as they arrived, in pages of time. An engine that has one keeps only a few pages in memory."""

    sensors: SensorIndex

    def tables(self) -> Sequence[TableKey]: ...

    def append(self, kind: TableKind, batch: Readings | Forecasts) -> None: ...

    def pages(self, table: TableKey) -> Ints:
        """Shaped (3, pages): their starts, ends and sizes. It is the same object until a page changes."""

    def read(self, table: TableKey, start: int, end: int) -> Iterator[Readings | Forecasts]:
        """The pages that overlap a range, in the settings' units. The sensors' codes are their slots."""

    def longest_lead(self, table: TableKey) -> int: ...

    def fingerprint(self, table: TableKey, start: int, end: int) -> int:
        """A number that changes whenever the facts in a range do."""

    def cached(self, name: str, span: Span, fingerprint: int) -> list[NDArray[Any]] | None:
        """The arrays that were given to `cache`, if they are still held and the fingerprint matches."""

    def cache(
        self, name: str, span: Span, fingerprint: int, arrays: Sequence[NDArray[Any]], rows: int
    ) -> None:
        """Store arrays that were derived from `rows` rows. The store may discard them at any time."""


@dataclass
class _Route:
    """Which stored tables, besides its own, hold the facts of one of the engine's tables."""

    origins: dict[TableKey, set[int]] = field(default_factory=lambda: defaultdict(set))
    """Each stored table that a rename brings facts from, with the slots that they come from."""
    rules: dict[int, int] = field(default_factory=lambda: defaultdict(int))
    """By the engine's slot: a fingerprint of the corrections that may apply."""


class TableSources:
    """The routes of all tables. They are extended as new sensors and tables appear."""

    def __init__(self, history: History, corrections: Corrections) -> None:
        self.history, self.corrections = history, corrections
        self._routes: dict[TableKey, _Route] = {}
        self._routed: dict[TableKey, set[int]] = defaultdict(set)
        """The slots of each stored table that have been traced."""
        self._routed_for = 0, 0
        """The numbers of tables and sensors when the routes were last extended."""
        self._tables_of_rule: dict[int, set[TableKey]] = defaultdict(set)
        self._searched: set[int] = set()

    def tables(self) -> list[TableKey]:
        """The tables that may hold facts once the corrections are applied."""
        return sorted({*self.history.tables(), *self.routes()})

    def routes(self) -> dict[TableKey, _Route]:
        """The route of each table that a correction touches."""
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
        """Find out whether the rule at this index selects any stored value. See `Corrections.matched`.

        It reads the pages that the rule may apply to, each table's newest first, and stops at the first
        match. Each rule is searched for only once. One that would take too long to rule out counts as
        matched.
        """
        self.routes()
        start, end = self.corrections.rules[place].period
        # Outlines are far smaller than forecasts, but are indexed by issue time. So they serve only for a
        # rule that has no period.
        kinds = ("readings", "issues" if (start, end) == (BEGINNING, END) else "forecasts")
        tables = [] if place in self._searched else sorted(self._tables_of_rule[place])
        rows = 0
        for table in (table for table in tables if table.kind in kinds):
            pages = self.history.pages(table)
            page_starts, page_ends, _ = pages
            in_period = (page_ends >= start) & (page_starts < end)
            for low, high, size in pages.T[in_period][::-1].tolist():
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
        """Add a stored series to the route of each table that the corrections may put it in."""
        trace = self.corrections.trace(table.model, sensor)
        for place in trace.rules:
            self._tables_of_rule[place].add(table)
        for new_model, new_sensor in sorted(trace.names) if trace.rules else ():
            shard, new_slot = divmod(self.history.sensors.number(new_sensor), SLOTS)
            route = self._routes.setdefault(TableKey(table.kind, new_model, shard), _Route())
            route.rules[new_slot] += zlib.crc32(repr((table.model, sensor, *trace.rules.values())).encode())
            if (new_model, new_sensor) != (table.model, sensor):
                route.origins[table].add(slot)


class TableSource:
    """One of the engine's tables, as the history holds it and the corrections change it."""

    def __init__(self, sources: TableSources, table: TableKey) -> None:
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
        """The corrected facts of a range, of these slots (None: all).

        Whole pages are read, so facts outside the range may come too. Facts may repeat one another.
        """
        route = self._sources.routes().get(self.table)
        for table in self._tables():
            # The slots asked for, if this is the table itself, and every slot that a rename may bring.
            wanted = np.full(SLOTS, table == self.table) & (True if slots is None else slots)
            wanted[list(route.origins.get(table, ())) if route else []] = True
            for batch in self.history.read(table, start, end):
                if not wanted.all():
                    batch = batch.select(np.flatnonzero(wanted[batch.sensor.codes]))
                if len(batch):
                    yield from self._corrected(batch, slots) if route else [batch]

    def fingerprints(self, start: int, end: int) -> tuple[int, Ints]:
        """A hash of the table's own facts, and for each slot one of its corrections and renamed facts."""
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
        """The facts of a stored batch that belong to this table once corrected, with their new slots."""
        sensors, corrections = self.history.sensors, self._sources.corrections
        apply: dict[TableKind, Callable[[Any], Sequence[Readings | Forecasts]]] = {
            "issues": corrections.apply_to_outline,
            "clock_offsets": corrections.apply_to_clock_offsets,
        }
        for part in apply.get(self.table.kind, corrections.apply)(batch):
            if isinstance(part, Forecasts) and part.model.texts[0] != self.table.model:
                continue
            numbers = sensors.numbers_of(part.sensor.texts)
            shard, slot = np.divmod(numbers[part.sensor.codes], SLOTS)
            ours = (shard == self.table.shard) & (True if slots is None else slots[slot])
            part = replace(part, sensor=Names(sensors.names(self.table.shard), slot))
            part = part if ours.all() else part.select(np.flatnonzero(ours))
            if len(part := part.with_values(part.values)):
                yield part
