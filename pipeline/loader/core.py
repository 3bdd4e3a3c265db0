"""Keeps an engine in step with a store. Only one thread may use it.

The inbox holds messages that were acknowledged but are not in the history yet. A row of it is a delivery:
the messages of one commit, each as an entry. `load` gives new rows to the engine, which appends what it
keeps to the history. `flush` then writes that and deletes the rows from the inbox, in one transaction.

If the engine raises on a message, that message is set aside and the others are loaded into a new engine.
Otherwise one bad message in the inbox would stop every later start.
"""

import logging
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from msgspec.structs import replace

from pipeline.core.arrays import Ints
from pipeline.core.batches import Forecasts, Readings
from pipeline.core.clock import BEGINNING, END, SECOND, wall_time
from pipeline.core.drops import Reason
from pipeline.core.errors import InputError, MonitorError
from pipeline.core.work import finish
from pipeline.decode import Decoder
from pipeline.engine import Engine, Receipt, screen
from pipeline.loader.batching import batches_of, clock_offsets_of
from pipeline.settings import Settings
from pipeline.store import CannotWriteError, Delivery, Entry, Store
from pipeline.store.history import in_units
from pipeline.store.inbox import InboxRow
from pipeline.store.overwrite import blank_conflicts
from pipeline.store.retention import Policy
from pipeline.store.table import times_of

log = logging.getLogger(__name__)

Receipts = list[tuple[Receipt[Any], Ints]]
"""Each receipt, with the index of the entry that each of its rows came from."""
Count = Callable[[list[Entry], Receipts], None]

_TOPICS_PER_SENSOR = 8
_ENTRIES_AT_ONCE = 16_384
_PAST_LIMITS = {
    Reason.NAME_TOO_LONG,
    Reason.TOO_MANY_POINTS,
    Reason.TOO_FAR_AHEAD,
    Reason.TOO_MANY_QUANTILES,
    Reason.TOO_MANY_SENSORS,
    Reason.TOO_MANY_MODELS,
}
"""The reasons for a drop that higher limits would remove."""


@contextmanager
def open_history(settings: Settings, tell: Callable[[str], None] = log.info) -> Iterator["Loader"]:
    """A read-only snapshot of the data folder. A running service's write-ahead log grows while it is open."""
    with Store(settings, writable=False, tell=tell) as store:
        loader = Loader(store)
        loader.restore()
        yield loader


class Loader:
    def __init__(self, store: Store, wall: Callable[[], int] = wall_time, count: Count | None = None) -> None:
        """Call `restore` next. `count` is told the outcome of each message that arrives after that."""
        self.store, self.settings = store, store.settings
        self._wall, self._count = wall, count
        self._pairing_for = Decoder(store.settings).pairing_for
        self._trimmed_to = BEGINNING
        self._oldest_added = END
        self._has_blanked = False
        """Whether stored values have been blanked for the next batch."""
        self._has_failed = False
        self._loaded: list[int] = []
        """The rows of the inbox that the next flush deletes."""
        self._topics: dict[str, set[str]] = {}
        self._new_topics: list[tuple[str, str]] = []

    @property
    def now(self) -> int | None:
        """None under the event clock until there is a reading."""
        return self.engine.newest_reading if self.settings.clock == "event" else self._wall()

    def restore(self) -> None:
        """Open the history, and load what an earlier process left in the inbox."""
        store = self.store
        if store.is_writable:
            with suppress(CannotWriteError):
                store.inbox.retry_set_aside()
        self._open()
        inherited, store.inbox.inherited = store.inbox.inherited, []
        self._load_or_set_aside(inherited, None)
        foreign = [delivery for _, delivery in inherited if delivery.units != self.settings.units]
        self.misfits = self.history.misfits(item for one in foreign for item in _given_variables(one))
        """The stored variables that the settings have no place for."""
        for misfit in self.misfits if store.is_writable else ():
            log.warning("the stored %s is not scored: the settings have no such variable", misfit)

    def load(self) -> None:
        """Bring the engine up to date with what was recorded. After a failure, `engine` is a new one."""
        self._load_or_set_aside(self.store.inbox.take(), self._count or (lambda *_: None))

    def add(self, batch: Readings | Forecasts) -> Receipt[Any]:
        """Add a batch from a file, and store what is new in it. A snapshot takes it only in memory."""
        receipt = self._add(batch, self._wall(), self._oldest_to_import)
        if self._has_blanked and {Reason.TOO_MANY_SENSORS, Reason.TOO_MANY_MODELS} & receipt.dropped.keys():
            # Without a flush, the blanked values stay on disk.
            raise InputError("cannot replace values past a limit; raise limits.sensors or limits.models")
        self._has_blanked = False
        self._protect_if_past_retention(receipt)
        self._follow_clock()
        if self.store.is_writable:
            self.flush()
        return receipt

    def make_room_for(self, batch: Readings | Forecasts) -> int:
        """Blank the stored values that differ from the batch to be added next, and count them."""
        batch = screen(batch, self.settings, self._wall(), self._oldest_to_import).kept()  # type: ignore[type-var]
        if blanked := blank_conflicts(self.history, batch, self.settings.units):
            self._has_blanked, time = True, times_of(batch)
            self.engine.history_changed(int(time.min()) - 1, int(time.max()))
        return blanked

    def flush(self) -> None:
        """Write the new history. If this raises CannotWriteError, the next call writes it instead."""

        def also(connection: sqlite3.Connection) -> None:
            connection.executemany("REPLACE INTO topics VALUES (?, ?)", self._new_topics)
            self.store.inbox.delete(connection, self._loaded)

        # Saved twice. A suspension of trimming must be on disk before the old facts that it protects, and a
        # longer retention only after them.
        now = BEGINNING if self.now is None else self.now
        self.store.retention.save(now)
        self.history.flush(also)
        self._loaded, self._new_topics = [], []
        self.store.retention.save(now)

    def trim(self) -> bool:
        """Delete a little of what has aged out. Returns whether there is more."""
        cutoff = BEGINNING if self.now is None else self.store.retention.cutoff(self.now)
        if cutoff == self._trimmed_to or self.store.retention.oldest() >= cutoff:
            return False
        if not (has_more := self.delete_before(cutoff)):
            self._trimmed_to = cutoff
        return has_more

    def delete_before(self, cutoff: int) -> bool:
        """Delete a little of what is older than the cutoff. Returns whether there is more."""
        self.flush()
        try:
            return self.history.delete_before(cutoff)
        finally:
            self.engine.history_changed(BEGINNING, cutoff)

    @property
    def has_many_unused_numbers(self) -> bool:
        """A sensor that has aged out still takes room in the engine, until `free_sensor_numbers`."""
        return self.history.deleted_sensors > len(self.history.sensors.numbers) // 4

    def free_sensor_numbers(self) -> None:
        """Afterwards, `engine` is a new one."""
        self.flush()
        self._open()

    def fill_caches(self, *, whole: bool = False) -> None:
        """Cache what the next start needs, or with `whole` what any report does, and drop what is stale."""
        self._follow_clock()
        for shard in self.engine.sensor_shards():
            shard.series()
        for model in self.engine.models:
            self.engine.deployments(model)
        if self.now is not None:
            self.engine.reports(self.now)
            if whole:
                finish(self.engine.period_reports(BEGINNING, self.now))
        self.store.cache.trim(self.history.deleted_before)
        self.engine.release_memory()

    def _open(self) -> None:
        """Start from what is on disk."""
        self.history = self.store.open_history()
        self.engine = Engine(self.settings, self.history, self._wall())
        self._loaded, self._topics = [], {}
        self._clock = BEGINNING, BEGINNING
        self._follow_clock()
        self._note_topics(self.store.database.rows("SELECT sensor, topic FROM topics"))
        self._new_topics = []

    def _load_or_set_aside(self, rows: list[InboxRow], count: Count | None) -> None:
        """`count` is None for rows that an earlier process left in the inbox."""
        for portion in _in_portions(rows):
            earlier = set(self._loaded)
            try:
                self._load(portion, count)
            except MonitorError:
                raise
            except Exception:
                if not self.store.is_writable:
                    raise
                # The engine may be half changed, so a new one takes what had not been flushed.
                self._open()
                for again in _in_portions([row for row in self.store.inbox.stored() if row[0] in earlier]):
                    self._load(again, lambda *_: None)
                self.flush()
                self._set_culprits_aside(_by_message(portion), count)
                self._loaded = [number for number, _ in portion]
                self.flush()
        self._follow_clock()

    def _set_culprits_aside(self, messages: list[InboxRow], count: Count | None) -> None:
        """Load these messages. On a failure, bisect them to find and set aside each one that fails."""
        try:
            self._load(messages, count)
            self._loaded = []  # keep their inbox rows, which may hold messages that are not loaded yet
            self.flush()
        except MonitorError:
            raise
        except Exception as error:
            self._open()
            if len(messages) > 1:
                self._set_culprits_aside(messages[: len(messages) // 2], count)
                self._set_culprits_aside(messages[len(messages) // 2 :], count)
                return
            delivery = messages[0][1]
            self.store.inbox.set_aside(delivery, repr(error))
            if self._count:
                self._count(delivery.entries, [])
            if not self._has_failed:
                log.exception("the engine failed on a message, which is set aside")
            self._has_failed = True

    def _load(self, rows: Sequence[InboxRow], count: Count | None) -> None:
        """The rows share their units and their policy."""
        deliveries = [delivery for _, delivery in rows]
        entries = [entry for delivery in deliveries for entry in delivery.entries]
        # Use each message's own arrival time, or a restart would admit stamps that were in the future then.
        arrived = np.repeat([one.arrived for one in deliveries], [len(one.entries) for one in deliveries])
        units, wanted = deliveries[0].units, self.settings.units
        policy = deliveries[0].policy or self.store.retention.wanted
        has_other_policy = policy != self.store.retention.wanted
        receipts: Receipts = []
        for batch, origins in batches_of(entries, units):
            oldest = self._oldest_wanted(first_arrival := int(arrived[origins].min()))
            if has_other_policy:
                # The new settings may be a slip, so what the earlier ones wanted does not expire.
                oldest = min(oldest, self._oldest_under(policy, first_arrival))
            receipt = self._add(in_units(batch, units, wanted), arrived[origins], oldest)  # type: ignore[type-var]
            receipts.append((receipt, origins))
            if has_other_policy or self.store.retention.has_other_clock:
                self._protect_if_past_retention(receipt)
        if len(offsets := clock_offsets_of(deliveries)):
            self.engine.add_clock_offsets(offsets)
        self._note_topics(
            [(fact.sensor, one.topic) for one in entries if one.kind == "reading" for fact in one.facts]
        )
        # If the settings refuse part of what an earlier process acknowledged, the settings may be a mistake.
        # So such messages stay in the inbox for the active period, and each start tries them again.
        is_partial = units != wanted or any(_PAST_LIMITS & receipt.dropped.keys() for receipt, _ in receipts)
        kept_from = self._wall() - self.settings.active_period if is_partial and not count else END
        self._loaded += [number for number, delivery in rows if delivery.arrived < kept_from]
        if count:
            count(entries, receipts)

    def _add(self, batch: Readings | Forecasts, wall: int | Ints, oldest: int) -> Receipt[Any]:
        if isinstance(batch, Readings):
            return self.engine.add_readings(batch, wall, oldest)
        return self.engine.add_forecasts(batch, wall, oldest)

    def _protect_if_past_retention(self, receipt: Receipt[Any]) -> None:
        retention = self.store.retention
        self._oldest_added = int(times_of(receipt.kept()).min(initial=self._oldest_added))
        now = self.engine.newest_reading if retention.policy.clock == "event" else self._wall()
        if now is not None:
            retention.note_added(self._oldest_added, now)

    @cached_property
    def _oldest_to_import(self) -> int:
        """One limit for all the files, or their order would decide which forecasts keep their readings."""
        return self._oldest_wanted(self._wall())

    def _oldest_wanted(self, arrived: int) -> int:
        now = self.now if self.settings.clock == "event" else arrived
        return BEGINNING if now is None else self.store.retention.oldest_wanted(now)

    def _oldest_under(self, policy: Policy, arrived: int) -> int:
        # The time of an earlier event clock is lost once the settings have another.
        now = arrived if policy.clock == "wall" else self.now if policy.clock == self.settings.clock else None
        return BEGINNING if now is None or policy.retention is None else now - policy.retention

    def _follow_clock(self) -> None:
        settings, now, wall = self.settings, self.now, self._wall()
        cutoff = BEGINNING if now is None else now - settings.active_period
        clock = cutoff, wall
        moved = max(abs(new - old) for new, old in zip(clock, self._clock, strict=True))
        # Moving the active period visits every shard, so small moves are skipped.
        if moved >= min(10 * SECOND, settings.active_period // 50):
            self._clock = clock
            self.engine.set_active_period(*clock)
            if now is not None:
                self.store.cache.follow_clock(now - max(settings.windows), now - settings.active_period)

    def _note_topics(self, heard: Sequence[tuple[str, str]]) -> None:
        """A sensor's topics decide which source's pairing it gets."""
        for sensor, topic in heard:
            if topic not in self._topics.get(sensor, ()) and sensor in self.history.sensors.numbers:
                topics = self._topics.setdefault(sensor, set())
                if len(topics) < _TOPICS_PER_SENSOR:
                    topics.add(topic)
                    self.engine.set_pairing(sensor, self._pairing_for(topics))
                    self._new_topics.append((sensor, topic))


def _in_portions(rows: Sequence[InboxRow]) -> Iterator[list[InboxRow]]:
    """Consecutive rows that share their units and policy, about _ENTRIES_AT_ONCE messages at a time."""
    for _, alike in groupby(rows, key=lambda row: (row[1].units, row[1].policy)):
        portion, size = [], 0
        for row in alike:
            portion.append(row)
            size += len(row[1].entries)
            if size >= _ENTRIES_AT_ONCE:
                yield portion
                portion, size = [], 0
        if portion:
            yield portion


def _given_variables(delivery: Delivery) -> set[tuple[str, str]]:
    return {
        (name, delivery.units[name])
        for entry in delivery.entries
        for fact in entry.facts
        for name in fact.values
    }


def _by_message(rows: Sequence[InboxRow]) -> list[InboxRow]:
    """The same messages with a row for each. They keep the number of the inbox row that holds them."""
    return [
        (number, replace(delivery, entries=[entry], clock_offsets=[]))
        for number, delivery in rows
        for entry in delivery.entries
    ]
