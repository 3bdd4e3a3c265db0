"""Derived arrays for spans of time, in a SQLite file of their own. Any fault in it is a cache miss."""

import logging
import shutil
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import msgpack
from numpy.typing import NDArray

from pipeline.core.clock import BEGINNING, DAY
from pipeline.core.spans import Span
from pipeline.store.release import release

log = logging.getLogger(__name__)

FILE_NAME = "cache.db"
_SCHEMA = """
PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = OFF;
PRAGMA secure_delete = OFF;
CREATE TABLE IF NOT EXISTS entries (
  name TEXT, start INTEGER, end INTEGER, is_compact INTEGER, fingerprint INTEGER,
  layout BLOB, checksum INTEGER, body BLOB
);
CREATE UNIQUE INDEX IF NOT EXISTS entries_by_span ON entries (name, start, end);
CREATE INDEX IF NOT EXISTS entries_by_age ON entries (end, is_compact, start);
"""
_SPARE_BYTES = 256 << 20
"""The last of the disk is left to the database."""
_COMPACT_BYTES_A_ROW, _COMPACT_BYTES_A_DAY = 2, 8 << 10
"""An entry that takes no more than either is kept for as long as its rows are."""


class Cache:
    def __init__(self, folder: Path, *, create: bool) -> None:
        self.file = folder / FILE_NAME
        self._connection: sqlite3.Connection | None = None
        self._create = create
        # Another release may work its figures out differently.
        self._release = release()
        self._windows_start = self._active_start = BEGINNING

    def get(self, name: str, span: Span, fingerprint: int) -> list[NDArray[Any]] | None:
        query = """SELECT layout, checksum, body FROM entries
                   WHERE name = ? AND start = ? AND end = ? AND fingerprint = ?"""
        with self._forgiving():
            for layout, checksum, body in (
                self._connect().execute(query, (name, *span, fingerprint + self._release)).fetchall()
            ):
                if zlib.crc32(body, zlib.crc32(layout)) == checksum:
                    return [
                        np.ndarray(shape, kind, body, offset)
                        for kind, shape, offset in msgpack.decode(layout)
                    ]
        return None

    def put(self, name: str, span: Span, fingerprint: int, arrays: Sequence[NDArray[Any]], rows: int) -> None:
        # Each array starts at a multiple of 8 bytes.
        offsets = np.cumsum([0, *(-(-array.nbytes // 8) * 8 for array in arrays)]).tolist()
        is_compact = offsets[-1] <= max(
            _COMPACT_BYTES_A_ROW * rows, _COMPACT_BYTES_A_DAY * (span[1] - span[0]) // DAY
        )
        if not is_compact and span[1] < (
            self._active_start if span[1] - span[0] >= DAY else self._windows_start
        ):
            return
        body = bytearray(offsets[-1])
        for array, offset in zip(arrays, offsets, strict=False):
            np.ndarray(array.shape, array.dtype, body, offset)[...] = array
        layout = msgpack.encode(
            [(one.dtype.str, one.shape, at) for one, at in zip(arrays, offsets, strict=False)]
        )
        row = (
            name,
            *span,
            is_compact,
            fingerprint + self._release,
            layout,
            zlib.crc32(body, zlib.crc32(layout)),
            body,
        )
        with self._forgiving():
            if self._has_room():
                self._connect().execute("REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)

    def follow_clock(self, windows_start: int, active_start: int) -> None:
        """Large entries are kept only where a window or the active period can still begin."""
        self._windows_start, self._active_start = windows_start - DAY // 4, active_start - 2 * DAY

    def trim(self, deleted_before: int) -> None:
        query = f"""DELETE FROM entries WHERE rowid IN (
            SELECT rowid FROM entries WHERE end < :windows
            AND (end < :deleted OR NOT is_compact AND (end < :active OR end - start < {DAY})))"""
        times = {"windows": self._windows_start, "active": self._active_start, "deleted": deleted_before}
        with self._forgiving():
            self._connect().execute(query, times)

    def delete_if_disk_is_full(self) -> None:
        """Call it before the first use. Even `prune` needs some room before it can free any."""
        if not self._has_room():
            self.file.unlink(missing_ok=True)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _has_room(self) -> bool:
        return shutil.disk_usage(self.file.parent).free > _SPARE_BYTES

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            if self._create:
                self.file.touch(mode=0o600)
            uri = f"{self.file.resolve().as_uri()}?mode=rw"
            self._connection = sqlite3.connect(
                uri, uri=True, isolation_level=None, timeout=1, check_same_thread=False
            )
            self._connection.executescript(_SCHEMA)
        return self._connection

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError):  # busy, full, missing or not ours to write
            self.close()
        except (sqlite3.DatabaseError, TypeError) as error:
            self.close()
            if self._create:
                log.warning("%s is damaged (%s), and is made anew", self.file, error)
                with suppress(OSError):
                    self.file.unlink()
