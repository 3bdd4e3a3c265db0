"""The SQLite file: its tables, its checks and its backup. Nothing is written before `start_writing`."""

import secrets
import sqlite3
import threading
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from pipeline.core.errors import InputError, MonitorError
from pipeline.core.threads import in_background

FORMAT = 2
FILE_NAME = "monitor.db"
_APPLICATION_ID = int.from_bytes(b"FMON")
_USES_LOG = b"\2\2"
"""Bytes 18 and 19 of a SQLite file that has a write-ahead log."""
_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN;
CREATE TABLE inbox (id INTEGER PRIMARY KEY AUTOINCREMENT, checksum INTEGER NOT NULL, body BLOB NOT NULL);
CREATE TABLE stamped (packet_id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, arrived INTEGER NOT NULL);
CREATE TABLE set_aside (
  id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, body BLOB NOT NULL,
  arrived INTEGER NOT NULL, release INTEGER NOT NULL, error TEXT NOT NULL, UNIQUE (checksum, arrived)
);
CREATE TABLE sensors (number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, kept_until INTEGER NOT NULL);
CREATE TABLE topics (sensor TEXT NOT NULL, topic TEXT NOT NULL, PRIMARY KEY (sensor, topic)) WITHOUT ROWID;
CREATE TABLE tables (
  id INTEGER PRIMARY KEY, kind TEXT NOT NULL, model TEXT NOT NULL, shard INTEGER NOT NULL,
  longest_lead INTEGER NOT NULL
);
CREATE TABLE chunks (
  id INTEGER PRIMARY KEY AUTOINCREMENT, table_id INTEGER NOT NULL,
  start INTEGER NOT NULL, end INTEGER NOT NULL, rows INTEGER NOT NULL,
  oldest INTEGER NOT NULL, newest INTEGER NOT NULL, checksum INTEGER NOT NULL, body BLOB NOT NULL
);
CREATE INDEX chunks_by_page ON chunks (table_id, start, end, rows, oldest, newest);
CREATE TABLE fingerprints (
  table_id INTEGER NOT NULL, bucket INTEGER NOT NULL, value INTEGER NOT NULL, PRIMARY KEY (table_id, bucket)
) WITHOUT ROWID;
CREATE TABLE heard (bucket INTEGER PRIMARY KEY);
CREATE TABLE state (key TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
PRAGMA journal_mode = WAL;
"""

Value = TypeVar("Value")


class CannotWriteError(MonitorError):
    """The disk is full or failing. Nothing of the transaction was stored."""


def create(file: Path) -> Path:
    delete(file)
    file.touch(mode=0o600)
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        connection.executescript(_SCHEMA)
    return file


def delete(file: Path) -> None:
    for suffix in ("", "-journal", "-wal", "-shm"):
        Path(f"{file}{suffix}").unlink(missing_ok=True)


class Database:
    """Any thread may write. Reads go through a connection of their own, so they never wait for a write."""

    def __init__(self, file: Path) -> None:
        """Until `start_writing`, it sees one snapshot, even beside a writer."""
        self.file = file
        self._writer: sqlite3.Connection | None = None
        self._write_lock = threading.Lock()
        self._check_log()
        with self.reading():
            self._reader = self._connect("ro")
            self._reader.execute("BEGIN")
            self.format = self._check_format()

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            hint = "; is the disk full?" * ("I/O" in str(error))
            raise MonitorError(f"cannot read {self.file}: {error}{hint}") from None
        except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
            remedy = "It was left untouched; move its folder away, then restore a backup or start afresh"
            raise MonitorError(f"{self.file} is damaged ({error}). {remedy}") from None

    def check(self) -> None:
        """Reads the whole file."""

        def examine() -> str:
            with closing(self._connect("ro")) as connection:
                return str(connection.execute("PRAGMA integrity_check(1)").fetchone()[0])

        with self.reading():
            # In the background, since no signal is handled while SQLite reads gigabytes.
            if (verdict := in_background(examine).result()) != "ok":
                raise sqlite3.DatabaseError(verdict.splitlines()[-1])
            for table in ("inbox", "chunks" if self.format == FORMAT else "segments"):
                deque(self.bodies(f"SELECT id, checksum, body FROM {table}"), maxlen=0)

    def start_writing(self) -> None:
        with self.reading():
            self._reader.close()
            self._writer = self._connect("rw")
            self._writer.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16000000;"
                # Some builds zero each freed page, and so would write every message to the disk twice over.
                "PRAGMA secure_delete = FAST;"
            )
            self._reader = self._connect("ro")

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        assert self._writer is not None
        with self._writing(), self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield self._writer

    def rows(self, query: str, *parameters: object) -> list[Any]:
        with self.reading():
            return self._reader.execute(query, parameters).fetchall()

    def bodies(self, query: str, *parameters: object) -> Iterator[tuple[int, bytes]]:
        """Rows of (id, checksum, body), checked: SQLite itself does not notice a changed byte in a blob."""
        for number, checksum, body in self._reader.execute(query, parameters):
            if not isinstance(body, bytes) or zlib.crc32(body) != checksum:
                raise sqlite3.DatabaseError(f"row {number} does not match its checksum")
            yield number, body

    def state(self, key: str, kind: type[Value]) -> Value | None:
        with self.reading():
            rows = self.rows("SELECT json FROM state WHERE key = ?", key)
            return msgspec.json.decode(str(rows[0][0]), type=kind) if rows else None

    def save_state(self, **values: object) -> None:
        with self.transaction() as connection:
            self.write_state(connection, **values)

    def write_state(self, connection: sqlite3.Connection, **values: object) -> None:
        rows = [(key, msgspec.json.encode(value).decode()) for key, value in values.items()]
        connection.executemany("REPLACE INTO state VALUES (?, ?)", rows)

    def shrink(self) -> None:
        """Give the room of deleted rows back to the disk, a little at a time so that the log stays short."""
        assert self._writer is not None
        with self._writing():
            while self.rows("PRAGMA freelist_count")[0][0]:
                self._writer.executescript("PRAGMA incremental_vacuum(4000)")

    def back_up(self, target: Path) -> None:
        """Copy the snapshot, if it is sound. The target appears whole or not at all."""
        if target.exists():
            raise InputError(f"{target} exists; choose another name, or delete it first")
        self.check()
        partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
        try:
            partial.touch(mode=0o600)
            with closing(sqlite3.connect(partial)) as copy:
                self._reader.backup(copy)
                copy.execute("PRAGMA journal_mode = DELETE")
            partial.rename(target)
        except (OSError, sqlite3.Error) as error:
            raise MonitorError(f"cannot write {target}: {getattr(error, 'strerror', error)}") from None
        finally:
            partial.unlink(missing_ok=True)

    def close(self) -> None:
        self._reader.close()
        if self._writer:
            self._writer.close()

    def close_without_log(self) -> None:
        """Empty the log into the file and delete it, so that the file can be renamed or replaced."""
        self.close()
        with closing(self._connect("rw")) as connection:
            is_busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_busy:
            raise MonitorError(f"an export or backup is reading {self.file}; start again when it has ended")
        for suffix in ("-wal", "-shm"):
            Path(f"{self.file}{suffix}").unlink(missing_ok=True)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self._write_lock:
                yield
        except sqlite3.OperationalError as error:
            raise CannotWriteError(f"cannot write to {self.file}: {error}") from None

    def _connect(self, mode: str) -> sqlite3.Connection:
        uri = f"{self.file.resolve().as_uri()}?mode={mode}"
        return sqlite3.connect(uri, uri=True, isolation_level=None, timeout=2, check_same_thread=False)

    def _check_log(self) -> None:
        """SQLite would apply another database's log to a restored backup, and delete an empty file's."""
        log = Path(f"{self.file}-wal")
        try:
            if not (log.exists() and log.stat().st_size):
                return
            with self.file.open("rb") as file:
                uses_log = file.read(20)[18:] == _USES_LOG
        except OSError as error:
            raise MonitorError(f"cannot read {self.file}: {error.strerror}") from None
        if not uses_log:
            raise MonitorError(
                f"{self.file} is damaged, or {log.name} belongs to another database. "
                "Both were left untouched; restore a backup into an empty folder"
            )

    def _check_format(self) -> int:
        application, version = (
            self.rows(f"PRAGMA {name}")[0][0] for name in ("application_id", "user_version")
        )
        if application != _APPLICATION_ID:
            raise sqlite3.DatabaseError("it is not a forecast-monitor database")
        if version > FORMAT:
            raise MonitorError(
                f"{self.file} has format {version}, and this version reads up to {FORMAT}. "
                "It was left untouched; upgrade forecast-monitor"
            )
        return int(version)
