"""The SQLite file: its lock, its format check and its tables. Nothing is written before the checks pass."""

import secrets
import sqlite3
import threading
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from filelock import FileLock, Timeout

from pipeline.core.errors import InputError, MonitorError
from pipeline.core.threads import in_background

FORMAT = 1
FILE_NAME = "monitor.db"
_APPLICATION_ID = int.from_bytes(b"FMON")
_USES_LOG = b"\2\2"
_SCHEMA = f"""
BEGIN;
CREATE TABLE inbox (id INTEGER PRIMARY KEY AUTOINCREMENT, checksum INTEGER NOT NULL, body BLOB NOT NULL);
CREATE TABLE segments (
  id INTEGER PRIMARY KEY, newest INTEGER NOT NULL, checksum INTEGER NOT NULL, body BLOB NOT NULL
);
CREATE INDEX segments_by_age ON segments (newest);
CREATE TABLE topics (sensor TEXT NOT NULL, topic TEXT NOT NULL, PRIMARY KEY (sensor, topic)) WITHOUT ROWID;
CREATE TABLE stamped (packet_id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, arrived INTEGER NOT NULL);
CREATE TABLE state (key TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""

Value = TypeVar("Value")


class CannotWriteError(MonitorError):
    """The disk is full or failing. Nothing of the transaction was stored."""


class Database:
    def __init__(self, folder: Path, *, writable: bool) -> None:
        """A reader sees one snapshot, even beside a writer. A writer is a reader until `start_writing`."""
        self.file = folder / FILE_NAME
        self._writing = threading.Lock()
        self._log = folder / f"{FILE_NAME}-wal"
        self._lock = FileLock(folder / "monitor.lock", blocking=False, thread_local=False)
        try:
            if writable:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._lock.acquire()
                if not self.file.exists():
                    self._create()
                self._check_log()
            elif not self.file.exists():
                raise InputError(f"there is no data in {folder}; check --data-dir")
        except Timeout:
            raise MonitorError(
                f"another forecast-monitor is using {folder}; stop it, or use --data-dir"
            ) from None
        except (OSError, sqlite3.Error) as error:
            raise MonitorError(f"cannot use the data folder {folder}: {error}") from None
        try:
            with self.reading():
                self._connection = self._connect("ro")
                self._connection.execute("BEGIN")
                self._check_format()
        except MonitorError:
            self._lock.release()
            raise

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
        """In the background, since no signal is handled while SQLite reads gigabytes."""

        def examine() -> str:
            with closing(self._connect("ro")) as connection:
                return str(connection.execute("PRAGMA integrity_check(1)").fetchone()[0])

        if (verdict := in_background(examine).result()) != "ok":
            raise sqlite3.DatabaseError(verdict.splitlines()[-1])

    def start_writing(self) -> None:
        self._connection.close()
        with self.reading():
            self._connection = self._connect("rw")
            self._connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16000000;"
            )

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._writing, self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                yield self._connection
        except sqlite3.OperationalError as error:
            raise CannotWriteError(f"cannot write to {self.file}: {error}") from None

    def rows(self, query: str, *parameters: object) -> sqlite3.Cursor:
        return self._connection.execute(query, parameters)

    def bodies(self, query: str, *parameters: object) -> Iterator[tuple[int, bytes]]:
        """Rows of (id, checksum, body), checked: SQLite itself does not notice a changed byte in a blob."""
        for number, checksum, body in self.rows(query, *parameters):
            if not isinstance(body, bytes) or zlib.crc32(body) != checksum:
                raise sqlite3.DatabaseError(f"row {number} does not match its checksum")
            yield number, body

    def state(self, key: str, kind: type[Value]) -> Value | None:
        with self.reading():
            row = self.rows("SELECT json FROM state WHERE key = ?", key).fetchone()
            return msgspec.json.decode(str(row[0]), type=kind) if row else None

    def save_state(self, **values: object) -> None:
        with self.transaction() as connection:
            rows = [(key, msgspec.json.encode(value).decode()) for key, value in values.items()]
            connection.executemany("REPLACE INTO state VALUES (?, ?)", rows)

    def back_up(self, target: Path) -> None:
        """Copy the snapshot, if it is sound. The target appears whole or not at all."""
        if target.exists():
            raise InputError(f"{target} exists; choose another name, or delete it first")
        with self.reading():
            self.check()
            for table in ("segments", "inbox"):
                deque(self.bodies(f"SELECT id, checksum, body FROM {table}"), maxlen=0)
        partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
        try:
            partial.touch(mode=0o600)
            with closing(sqlite3.connect(partial)) as copy:
                self._connection.backup(copy)
                copy.execute("PRAGMA journal_mode = DELETE")
            partial.rename(target)
        except (OSError, sqlite3.Error) as error:
            raise MonitorError(f"cannot write {target}: {getattr(error, 'strerror', error)}") from None
        finally:
            partial.unlink(missing_ok=True)

    def size(self) -> int:
        total = 0
        for file in (self.file, self._log):
            with suppress(OSError):
                total += file.stat().st_size
        return total

    def close(self) -> None:
        self._connection.close()
        self._lock.release()

    def _create(self) -> None:
        """Under another name at first, so that a crash cannot leave half a file."""
        draft = self.file.with_suffix(".new")
        for leftover in (draft, f"{draft}-journal", self._log, f"{self.file}-shm"):
            Path(leftover).unlink(missing_ok=True)
        draft.touch(mode=0o600)
        with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
            connection.executescript(f"{_SCHEMA} PRAGMA journal_mode = WAL;")
        draft.rename(self.file)

    def _connect(self, mode: str) -> sqlite3.Connection:
        uri = f"{self.file.resolve().as_uri()}?mode={mode}"
        return sqlite3.connect(uri, uri=True, isolation_level=None, timeout=2, check_same_thread=False)

    def _check_log(self) -> None:
        """SQLite would apply another database's log to a restored backup, and delete an empty file's."""
        if self._log.exists() and self._log.stat().st_size:
            with self.file.open("rb") as file:
                if file.read(20)[18:] != _USES_LOG:
                    self._lock.release()
                    raise MonitorError(
                        f"{self.file} is damaged, or {self._log.name} belongs to another database. "
                        "Both were left untouched; restore a backup into an empty folder"
                    )

    def _check_format(self) -> None:
        application, version = (
            self.rows(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
        )
        if application != _APPLICATION_ID:
            raise sqlite3.DatabaseError("it is not a forecast-monitor database")
        if version > FORMAT:
            raise MonitorError(
                f"{self.file} has format {version}, and this version reads up to {FORMAT}. "
                "It was left untouched; upgrade forecast-monitor"
            )
