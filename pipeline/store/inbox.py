"""Messages that are stored and acknowledged, but not yet in the history. Rows are MessagePack.

The ingest loop records them, and the engine's thread takes them.
"""

import sqlite3
import zlib
from collections import deque
from collections.abc import Iterable, Sequence

from msgspec import Struct, msgpack

from pipeline.core.facts import Fact, Kind
from pipeline.core.units import Units
from pipeline.store.database import Database
from pipeline.store.release import release
from pipeline.store.retention import Policy

Stamped = tuple[int, int, int]
"""Packet id, checksum and arrival of a message that had no stamp of its own."""


class Entry(Struct, array_like=True, gc=False):
    """The stamped facts of one message."""

    topic: str
    kind: Kind
    facts: list[Fact]


class Delivery(Struct, array_like=True, gc=False):
    """Messages that arrived together. It names its units, since the settings may change."""

    arrived: int
    units: Units
    entries: list[Entry]
    clock_offsets: list[tuple[str, int]]
    """Sensors whose live readings were stamped far from their arrival, and by how much."""
    policy: Policy | None = None
    """The retention and the clock that were set when the messages arrived."""


InboxRow = tuple[int, Delivery]

_encode, _decode = msgpack.Encoder().encode, msgpack.Decoder(Delivery).decode


class Inbox:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._recorded: deque[InboxRow] = deque()
        self.stamped: dict[int, Stamped] = {row[0]: row for row in database.rows("SELECT * FROM stamped")}
        """By packet id. A second delivery would get a second stamp, so only this can show it as a repeat."""
        self.inherited = self.stored()
        """What an earlier process left, perhaps under other settings."""

    def record(self, deliveries: Sequence[Delivery], stamped: Sequence[Stamped] = ()) -> None:
        """Make deliveries durable. Raises CannotWriteError, and then nothing has changed."""
        with self._database.transaction() as connection:
            numbers = []
            for body in map(_encode, deliveries):
                row = connection.execute("INSERT INTO inbox VALUES (NULL, ?, ?)", (zlib.crc32(body), body))
                numbers.append(row.lastrowid or 0)
            if stamped:
                connection.executemany("REPLACE INTO stamped VALUES (?, ?, ?)", stamped)
        self._recorded.extend(zip(numbers, deliveries, strict=True))

    def take(self) -> list[InboxRow]:
        """What was recorded since the last call."""
        return [self._recorded.popleft() for _ in range(len(self._recorded))]

    def stored(self) -> list[InboxRow]:
        with self._database.reading():
            bodies = self._database.bodies("SELECT id, checksum, body FROM inbox ORDER BY id")
            return [(number, _decode(body)) for number, body in bodies]

    def delete(self, connection: sqlite3.Connection, numbers: Iterable[int]) -> None:
        connection.executemany("DELETE FROM inbox WHERE id = ?", ((number,) for number in numbers))

    def set_aside(self, delivery: Delivery, error: str) -> None:
        """Keep a message that the engine failed on, until another release can try it."""
        body = _encode(delivery)
        with self._database.transaction() as connection:
            row = zlib.crc32(body), body, delivery.arrived, release(), error
            connection.execute("INSERT OR IGNORE INTO set_aside VALUES (NULL, ?, ?, ?, ?, ?)", row)

    def retry_set_aside(self) -> None:
        """Put back what another release set aside."""
        if self._database.rows("SELECT 1 FROM set_aside LIMIT 1"):
            with self._database.transaction() as connection:
                others = f"FROM set_aside WHERE release != {release()}"
                connection.execute(f"INSERT INTO inbox SELECT NULL, checksum, body {others}")
                connection.execute(f"DELETE {others}")
            self.inherited = self.stored()
