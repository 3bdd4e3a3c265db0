"""Opens a data folder: takes its lock, checks it, and converts it if it is of an older format."""

import logging
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from filelock import FileLock, Timeout

from pipeline.core.clock import wall_time
from pipeline.core.errors import InputError, MonitorError
from pipeline.settings import Settings
from pipeline.store.cache import Cache
from pipeline.store.database import FILE_NAME, FORMAT, CannotWriteError, Database, create, delete
from pipeline.store.history import History
from pipeline.store.inbox import Inbox
from pipeline.store.migration import copy_format_1
from pipeline.store.retention import Policy, Retention

log = logging.getLogger(__name__)

_CHECKED_WHOLE = 64 << 20
"""A larger file would slow the start. Each of its chunks is still checked whenever it is read."""


class Store:
    def __init__(
        self, settings: Settings, *, writable: bool = True, tell: Callable[[str], None] = log.info
    ) -> None:
        """One that is not `writable` sees a snapshot, even beside a service. `tell` shows progress."""
        self.settings, self.is_writable, self._tell = settings, writable, tell
        with ExitStack() as opening:
            self._exits = opening
            self.cache = opening.enter_context(closing(Cache(settings.data_dir, create=writable)))
            self.database = self._open(settings.data_dir)
            self.inbox = Inbox(self.database)
            self.retention = Retention(self.database, settings, wall_time())
            if writable:
                self.database.start_writing()
            self._exits = opening.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def open_history(self) -> History:
        """As it is on disk."""
        return History(self.database, self.settings.units, self.cache)

    def size(self) -> int:
        total = 0
        for file in (self.database.file, f"{self.database.file}-wal", self.cache.file):
            with suppress(OSError):
                total += Path(file).stat().st_size
        return total

    def _open(self, folder: Path) -> Database:
        file = folder / FILE_NAME
        try:
            if self.is_writable:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._exits.enter_context(
                    FileLock(folder / "monitor.lock", blocking=False, thread_local=False)
                )
                self.cache.delete_if_disk_is_full()
                if not file.exists():
                    # Under another name at first, so that a crash cannot leave half a file.
                    delete(file)
                    create(file.with_suffix(".new")).rename(file)
            elif not file.exists():
                raise InputError(f"there is no data in {folder}; check --data-dir")
        except Timeout:
            raise MonitorError(
                f"another forecast-monitor is using {folder}; stop it, or use --data-dir"
            ) from None
        except (OSError, sqlite3.Error) as error:
            raise MonitorError(f"cannot use the data folder {folder}: {error}") from None
        database = self._exits.enter_context(closing(Database(file)))
        if self.is_writable and file.stat().st_size <= _CHECKED_WHOLE:
            database.check()
        return (
            database
            if database.format == FORMAT
            else self._exits.enter_context(closing(self._convert(database)))
        )

    def _convert(self, old: Database) -> Database:
        """The old file stands until the new one is whole. A reader converts a copy for itself."""
        folder = (
            old.file.parent if self.is_writable else Path(self._exits.enter_context(TemporaryDirectory()))
        )
        draft = folder / "monitor.new"
        self._tell(f"converting {'' if self.is_writable else 'a copy of '}{old.file} to format {FORMAT}")
        try:
            with closing(Database(create(draft))) as new:
                new.start_writing()
                copy_format_1(old, new, self._tell)
                # Format 1 did not say what it was kept under.
                new.save_state(policy=Policy(None, self.settings.clock))
                # A plain close would hide a full disk, and leave a part of the data in the log.
                new.close_without_log()
            if not self.is_writable:
                return Database(draft)
            old.close_without_log()
            draft.replace(old.file)
        except BaseException as error:
            delete(draft)
            if isinstance(error, CannotWriteError | OSError | sqlite3.OperationalError):
                room = old.file.stat().st_size // 4_000_000 + 50
                remedy = f"It is unchanged; free {room:,} MB in {folder}, and start again"
                raise MonitorError(f"cannot convert {old.file} ({error}). {remedy}") from None
            raise
        self._tell("converted")
        return Database(old.file)
