"""A scratch file for the engine's old pages, so that memory follows the windows and not `retention`.

It holds only copies of what the database has. It has no name, so it goes with the process, however that ends.
"""

import pickle
import shutil
import tempfile
import zlib
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import IO

from pipeline.core.errors import MonitorError
from pipeline.engine.timeline import Columns, Page

_BLOCK_BYTES = 16 << 10
_SPARE_BYTES = 1 << 30
"""The last of the disk is left to the database."""


class Shelf:
    def __init__(self, folder: Path) -> None:
        self.size = 0
        self.free_blocks: deque[int] = deque()
        """Their offsets. The file grows only when there are none."""
        self._folder = folder
        self._file: IO[bytes] | None = None

    def put(self, columns: Columns) -> Page:
        """Gives the columns back if the disk cannot take them."""
        body = pickle.dumps(columns, protocol=5)
        page = _Shelved(self, len(body), zlib.crc32(body))
        with suppress(OSError):
            self._file = self._file or tempfile.TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
            for start in range(0, len(body), _BLOCK_BYTES):
                if not self.free_blocks and not self._grow():
                    return columns
                page.blocks.append(self.free_blocks.popleft())
                self._file.seek(page.blocks[-1])
                piece = body[start : start + _BLOCK_BYTES]
                if self._file.write(piece) < len(piece):
                    return columns
            return page
        return columns

    def read(self, block: int) -> bytes:
        assert self._file is not None
        self._file.seek(block)
        return self._file.read(_BLOCK_BYTES)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _grow(self) -> bool:
        if has_room := shutil.disk_usage(self._folder).free > _SPARE_BYTES:
            self.free_blocks.append(self.size)
            self.size += _BLOCK_BYTES
        return has_room


class _Shelved:
    """Its blocks are free again once the engine lets go of it."""

    __slots__ = "_checksum", "_length", "_shelf", "blocks"

    def __init__(self, shelf: Shelf, length: int, checksum: int) -> None:
        self.blocks: list[int] = []
        self._shelf, self._length, self._checksum = shelf, length, checksum

    def __call__(self) -> Columns:
        body = memoryview(b"".join(map(self._shelf.read, self.blocks)))[: self._length]
        if zlib.crc32(body) != self._checksum:
            raise MonitorError("the disk of the data folder gave back other bytes than were written to it")
        columns: Columns = pickle.loads(body)
        return columns

    def __del__(self) -> None:
        self._shelf.free_blocks.extend(self.blocks)
