"""The database and the engine, kept in step: whatever was recorded is in the engine after a restart.

One thread writes (`record`, `compact`, `trim`). Any thread may `digest` and then read the engine,
provided that it is the only one doing so.
"""

import logging
import zlib
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple, Self

import numpy as np

from pipeline.core.arrays import Ints
from pipeline.core.batches import Forecasts, Readings
from pipeline.core.clock import BEGINNING, END, wall_time
from pipeline.core.drops import Reason
from pipeline.decode import Decoder
from pipeline.engine import Engine, Receipt
from pipeline.settings import Settings
from pipeline.store.database import Database
from pipeline.store.digest import batches_of, clock_offsets_of
from pipeline.store.records import Delivery, Entry, decode_delivery, encode_delivery, in_units
from pipeline.store.retention import TrustedClock
from pipeline.store.segments import Part, pack, unpack

log = logging.getLogger(__name__)

_TOPICS_PER_SENSOR = 8
_SEGMENTS_PER_TRIM = 8
_ENTRIES_PER_DIGEST = 16_384

Receipts = list[tuple[Receipt[Any], Ints]]
"""Each with the number of the entry behind each of its rows."""
Stamped = tuple[int, int, int]
"""Packet id, checksum and arrival of a message that had no stamp of its own."""


class _Digested(NamedTuple):
    inbox_rows: list[int]
    """Those that the parts replace."""
    parts: list[Part]
    topics: list[tuple[str, str]]


class Archive:
    def __init__(
        self, settings: Settings, *, writable: bool = True, wall: Callable[[], int] = wall_time
    ) -> None:
        """Opens the data folder; call `restore` next. A read-only archive works beside a running service."""
        self.settings = settings
        self.engine = Engine(settings)
        self.database = Database(settings.data_dir, writable=writable)
        self.units = settings.units
        self.misfits: set[str] = set()
        """Stored variables that the settings lack, or have in a unit of another quantity."""
        self.decoder = Decoder(settings)
        self.clock = TrustedClock(wall(), settings.retention)
        self.stamped: dict[int, Stamped] = {}
        """By packet id. A second delivery would get a second stamp, so only this can show it as a repeat."""
        self._wall, self._writable = wall, writable
        self._recorded: deque[tuple[int, Delivery]] = deque()
        self._digested: deque[_Digested] = deque()
        self._forgotten: deque[str] = deque()
        self._topics: dict[str, set[str]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    @property
    def now(self) -> int | None:
        """None under the event clock until there is a reading."""
        return self.engine.newest_reading if self.settings.clock == "event" else self._wall()

    def size(self) -> int:
        return self.database.size()

    def restore(self, *, everything: bool = False) -> None:
        """Feed the engine all that is stored and not past retention, or `everything`."""
        database, dropped = self.database, Counter[Reason]()
        with database.reading():
            database.check()
            trusted = database.state("trusted_time", int) or self._wall()
            self.clock = TrustedClock(trusted, self.settings.retention)
            oldest = BEGINNING if everything else self._cutoff()
            query = "SELECT id, checksum, body FROM segments WHERE newest >= ? ORDER BY id"
            bodies = (body for _, body in database.bodies(query, oldest))
            for kind, batch in unpack(bodies, self.units, self.misfits):
                if isinstance(batch, Forecasts):
                    # Whole, or a forecast that has begun to expire would take the step of what is left.
                    alive = np.maximum.reduceat(batch.valid, batch.first_points()) >= oldest
                    whole = batch if alive.all() else batch.select(np.flatnonzero(alive))
                    dropped.update(self.engine.add_forecasts(whole).totals())
                elif kind == "clock_offsets":
                    self.engine.add_clock_offsets(batch)
                else:
                    dropped.update(self.engine.add_readings(batch, END, oldest).totals())
            topics = list(database.rows("SELECT sensor, topic FROM topics"))
            self._note_topics(topics)
            self._forgotten.extend({sensor for sensor, _ in topics} - self._topics.keys())
            self.stamped.update({row[0]: row for row in database.rows("SELECT * FROM stamped")})
            inbox = database.bodies("SELECT id, checksum, body FROM inbox ORDER BY id")
            self._recorded.extend((number, decode_delivery(body)) for number, body in inbox)
        self.digest(everything=everything, inherited=True)
        for misfit in sorted(self.misfits):
            log.warning("the stored %s is not scored: the settings have no such variable", misfit)
        for reason in dropped.keys() - {Reason.OUT_OF_RANGE, Reason.EXPIRED}:
            log.warning("%d stored values are not scored (%s): %s", dropped[reason], reason, reason.remedy)
        if self._writable:
            database.start_writing()

    def add(self, batch: Readings | Forecasts) -> Receipt[Any]:
        """Add a batch from a file, and store what is new in it."""
        receipt = self._add(batch, self._wall(), self._cutoff())
        self._digested.append(_Digested([], [_kept(receipt)], []))
        self.compact()
        return receipt

    def record(self, deliveries: Sequence[Delivery], stamped: Sequence[Stamped]) -> None:
        """Make deliveries durable. Raises CannotWriteError, and then nothing has changed."""
        with self.database.transaction() as connection:
            numbers = []
            for body in map(encode_delivery, deliveries):
                row = connection.execute("INSERT INTO inbox VALUES (NULL, ?, ?)", (zlib.crc32(body), body))
                numbers.append(row.lastrowid or 0)
            if stamped:
                connection.executemany("REPLACE INTO stamped VALUES (?, ?, ?)", stamped)
        self._recorded.extend(zip(numbers, deliveries, strict=True))

    def digest(
        self,
        count: Callable[[list[Entry], Receipts], None] | None = None,
        *,
        everything: bool = False,
        inherited: bool = False,
    ) -> None:
        """Bring the engine up to date with what was recorded, and tell `count` how each message fared.

        `inherited` rows were left by a crash, perhaps under other settings. If today's cannot take all
        that is in them, they stay in the inbox for tomorrow's.
        """
        waiting = [self._recorded.popleft() for _ in range(len(self._recorded))]
        for rows in _in_portions(waiting):
            deliveries = [delivery for _, delivery in rows]
            entries = [entry for delivery in deliveries for entry in delivery.entries]
            # Each is judged by its own arrival, or a restart would admit what was too far ahead back then.
            arrived = np.repeat([one.arrived for one in deliveries], [len(one.entries) for one in deliveries])
            units, oldest = deliveries[0].units, BEGINNING if everything else self._cutoff()
            receipts: Receipts = []
            for batch, origins in batches_of(entries, units):
                fitted = in_units(batch, units, self.units, self.misfits)  # type: ignore[type-var]
                receipts.append((self._add(fitted, arrived[origins], oldest), origins))
            parts = [_kept(receipt) for receipt, _ in receipts]
            if len(offsets := clock_offsets_of(deliveries)):
                parts.append(("clock_offsets", self.engine.add_clock_offsets(offsets)))
            heard = [
                (fact.sensor, entry.topic)
                for entry in entries
                if entry.kind == "reading"
                for fact in entry.facts
            ]
            is_partial = units != self.units or any(
                {Reason.TOO_MANY_SENSORS, Reason.TOO_MANY_POINTS} & receipt.dropped.keys()
                for receipt, _ in receipts
            )
            kept_from = self._wall() - self.settings.retention if inherited and is_partial else END
            replaced = [number for number, delivery in rows if delivery.arrived < kept_from]
            self._digested.append(_Digested(replaced, parts, self._note_topics(heard)))
            if count:
                count(entries, receipts)
        if not everything:
            self._expire()

    def compact(self) -> None:
        """Replace the inbox rows that are digested by segments."""
        digested = self._digested.copy()
        if not digested:
            return
        parts = (part for item in digested for part in item.parts)
        with self.database.transaction() as connection:
            for newest, body in pack(parts, self.units, self.settings.retention):
                connection.execute(
                    "INSERT INTO segments VALUES (NULL, ?, ?, ?)", (newest, zlib.crc32(body), body)
                )
            connection.executemany(
                "REPLACE INTO topics VALUES (?, ?)", (row for item in digested for row in item.topics)
            )
            connection.executemany(
                "DELETE FROM inbox WHERE id = ?", ((row,) for item in digested for row in item.inbox_rows)
            )
        for _ in digested:
            self._digested.popleft()

    def trim(self) -> bool:
        """Delete a little of what is past retention, and tell whether there was any."""
        oldest = self.database.rows("SELECT min(newest) FROM segments").fetchone()[0]
        if oldest is not None:
            # This ends the catching up after a long stop, or after a first start in 1970.
            self.clock.skip_to(min(oldest, self._wall()))
        gone = [(self._forgotten.popleft(),) for _ in range(len(self._forgotten))]
        is_due = bool(gone) or (oldest is not None and oldest < self.engine.cutoff)
        if is_due:
            with self.database.transaction() as connection:
                expired = "SELECT id FROM segments WHERE newest < ? ORDER BY newest LIMIT ?"
                connection.execute(
                    f"DELETE FROM segments WHERE id IN ({expired})", (self.engine.cutoff, _SEGMENTS_PER_TRIM)
                )
                connection.executemany(
                    "DELETE FROM topics WHERE sensor = ?", (row for row in gone if row[0] not in self._topics)
                )
        return is_due

    def _expire(self) -> None:
        self.engine.set_active_period(self._cutoff(), self._wall())

    def _cutoff(self) -> int:
        now, trusted = self.now, self.clock.read(self._wall())
        return BEGINNING if now is None else min(now, trusted) - self.settings.retention

    def _add(self, batch: Readings | Forecasts, wall: int | Ints, oldest: int) -> Receipt[Any]:
        if isinstance(batch, Readings):
            return self.engine.add_readings(batch, wall, oldest)
        return self.engine.add_forecasts(batch, wall, oldest)

    def _note_topics(self, heard: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
        """A sensor's topics decide which source's pairing it gets. Returns those that are new."""
        new = []
        for sensor, topic in heard:
            if topic not in self._topics.get(sensor, ()) and len(self._topics) < 100_000:
                topics = self._topics.setdefault(sensor, set())
                if len(topics) < _TOPICS_PER_SENSOR:
                    topics.add(topic)
                    self.engine.set_pairing(sensor, self.decoder.pairing_for(topics))
                    new.append((sensor, topic))
        return new


def _kept(receipt: Receipt[Any]) -> Part:
    return "readings" if isinstance(receipt.batch, Readings) else "forecasts", receipt.kept()


def _earliest(batch: Readings | Forecasts) -> int:
    return int((batch.time if isinstance(batch, Readings) else batch.issued).min(initial=END))


def _in_portions(rows: Sequence[tuple[int, Delivery]]) -> Iterator[list[tuple[int, Delivery]]]:
    for _, alike in groupby(rows, key=lambda row: row[1].units):
        portion, size = [], 0
        for row in alike:
            portion.append(row)
            size += len(row[1].entries)
            if size >= _ENTRIES_PER_DIGEST:
                yield portion
                portion, size = [], 0
        if portion:
            yield portion
