"""Opens a file and reads it in chunks. Its content tells the format; its name does not matter."""

import codecs
import gzip
import io
import tempfile
import threading
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from pipeline.core.errors import InputError
from pipeline.files.delimited import read_delimited
from pipeline.files.json_rows import JSON_START, read_json
from pipeline.files.layout import Chunk, LayoutFinder
from pipeline.files.log import FileLog
from pipeline.files.roles import SAMPLE_ROWS, Header
from pipeline.report.progress import tell


@dataclass(frozen=True)
class FrameFile:
    """Stands in for a path. A frame is read by way of Parquet, just as a file with its columns is."""

    name: str = field(compare=False)
    frame: pl.DataFrame = field(compare=False)
    origin: int
    """The id of the user's frame. One that serves as both readings and forecasts is then one file."""

    @property
    def stem(self) -> str:
        return self.name

    def exists(self) -> bool:
        return True

    def open(self, _mode: str) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
        self.frame.write_parquet(file, compression="lz4", statistics=False)
        file.seek(0)
        return file

    def __str__(self) -> str:
        return self.name


Input = Path | FrameFile

_PARQUET_CELLS = 2_400_000
_HEAD_BYTES = 1_000_000
# Too little of a table is words to tell one code page from another, so the others need --encoding.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
_NOT_UTF_8 = {"UTF-16": "utf-16", "Windows-1252": "cp1252"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class TableFile:
    def __init__(self, file: IO[bytes], form: str) -> None:
        """Text is UTF-8 by now."""
        self._file, self._form, self._lock = file, form, threading.Lock()
        self._start, self._size = file.tell(), file.seek(0, io.SEEK_END)
        self._rows = 0  # known only for Parquet, whose position in the file tells nothing
        self.done = 0.0
        """The share of the file that has been read."""

    def chunks(self, finder: LayoutFinder, log: FileLog) -> Generator[Chunk, None, None]:
        """From the start. Several passes may run at once: they take turns, and each keeps its position."""
        read = {"parquet": self._parquet, "json": read_json, "csv": read_delimited}[self._form]
        chunks, position = read(self._file, finder, log), self._start
        while True:
            with self._lock:
                self._file.seek(position)
                if (chunk := next(chunks, None)) is None:
                    return
                position = self._file.tell()
            self.done = chunk.lines[-1] / self._rows if self._rows else position / self._size
            yield chunk

    def _parquet(self, file: IO[bytes], finder: LayoutFinder, log: FileLog) -> Iterator[Chunk]:
        log.place = "row"
        table = pl.scan_parquet(file)
        top = table.head(SAMPLE_ROWS).collect()
        samples = [[str(cell) for cell in column if cell is not None] for column in top]
        layout = finder.find(Header(top.columns, samples))
        for column in layout.used:
            if top.dtypes[column].is_nested():
                raise InputError(f"the column {top.columns[column]!r} is nested; write a value a row")
        self._rows, size = table.select(pl.len()).collect().item(), _PARQUET_CELLS // max(len(layout.used), 6)
        used = table.select(pl.nth(column).alias(str(column)) for column in layout.kept)
        for row in range(0, self._rows, size):  # streaming is no faster, and takes far more memory
            cells = used[row : row + size].collect(engine="in-memory")
            yield Chunk(layout, cells, np.arange(row + 1, row + len(cells) + 1))


@contextmanager
def open_table(path: Input, encoding: str | None) -> Iterator[TableFile]:
    """A pipe, a gzip file and text that is not plain UTF-8 are read by way of a temporary copy."""
    with ExitStack() as stack:

        def copied(read: Callable[[int], bytes]) -> IO[bytes]:
            copy = stack.enter_context(tempfile.TemporaryFile())
            copy.writelines(iter(lambda: read(1 << 20), b""))
            return copy

        try:
            file: IO[bytes] = stack.enter_context(path.open("rb"))
            if not file.seekable():
                file = copied(file.read)
            if _head(file, 2) == b"\x1f\x8b":
                file = copied(gzip.GzipFile(fileobj=file, mode="rb").read)
            head = _head(file, _HEAD_BYTES)
            if head.startswith(_WORKBOOKS):
                raise InputError("it is a workbook or a zip archive; save the table as CSV")
            if head.startswith(b"PAR1"):
                yield TableFile(file, "parquet")
                return
            if not encoding:
                import chardet  # slow to import

                found = chardet.detect(head, include_encodings=_ENCODINGS, max_bytes=_HEAD_BYTES)
                encoding = _NOT_UTF_8.get(found["encoding"] or "", "utf-8")
                if encoding == "cp1252":
                    tell(f"{path}: read the text as Windows-1252; if it looks garbled, give --encoding")
            start = head.decode(encoding, "replace").lstrip("\ufeff").lstrip()
            if not start:
                raise InputError("it is empty")
            is_old_mac = "\r" in start and "\n" not in start
            if is_old_mac or not codecs.lookup(encoding).name.startswith("utf-8"):
                text = io.TextIOWrapper(file, encoding, newline=None if is_old_mac else "")
                file = copied(lambda size: text.read(size).encode())
            file.seek(3 * (_head(file, 3) == codecs.BOM_UTF8))
            yield TableFile(file, "json" if JSON_START.match(start) else "csv")
        except UnicodeError:
            raise InputError(f"it is not {encoding} text; give --encoding, such as cp1252") from None
        except (EOFError, zlib.error, gzip.BadGzipFile, pl.exceptions.PolarsError) as error:
            raise InputError(f"it is damaged or cut off: {str(error).splitlines()[0]}") from None


def _head(file: IO[bytes], size: int) -> bytes:
    file.seek(0)
    head = file.read(size)
    file.seek(0)
    return head
