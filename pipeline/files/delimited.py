"""CSV with any separator: finds the headings, then reads the rest in chunks.

Every cell is read as text. A row with too many cells, or too few for the columns in use, is dropped.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from pipeline.core.arrays import Ints
from pipeline.core.drops import Reason
from pipeline.core.errors import InputError
from pipeline.core.units import unit_named
from pipeline.files.chunk import CHUNK_BYTES, Chunk, Guide, LayOut
from pipeline.files.layout import NoHeaderError, TableLayout
from pipeline.files.log import FileLog, quoted

_SEPARATORS = ",;\t|"
_TOP_LINES = 200
_LONGEST_ROW = 4_000_000
_WIDEST = 100_000
_DATE = re.compile(r"\s*\d{1,4}([./-])\d\d?\1\d")

csv.field_size_limit(CHUNK_BYTES + 3 * _LONGEST_ROW)


class _Header(NamedTuple):
    layout: TableLayout
    written: Sequence[str]
    """The row of headings as the file has it."""
    separator: str
    first: int
    end: int
    """The headings fill the lines from `first` up to `end`, counted from 0."""


def read_delimited(file: IO[bytes], guide: Guide, log: FileLog) -> Iterator[Chunk]:
    top: list[str] = []
    ends = [file.tell()]
    while len(top) < _TOP_LINES and ends[-1] < _LONGEST_ROW and (line := _next_line(file)):
        top.append(line.decode().replace("\r", " "))
        ends.append(file.tell())
    header = _find_header(top, guide.lay_out)
    # Each block starts with the line end before it, so that polars never takes it for a compressed file.
    start, line_number = ends[header.end] - 1, header.end + 1
    while len(block := _whole_rows(file, start)) > 1:
        cells, lines, line_number = _parse(block, header, line_number, log)
        start += len(block) - 1
        yield Chunk(header.layout, cells, lines, top[: header.first], header.separator)


def _next_line(file: IO[bytes]) -> bytes:
    if len(line := file.readline(_LONGEST_ROW)) == _LONGEST_ROW:
        raise InputError(f"a line is over {_LONGEST_ROW:,} bytes long; is it a table?")
    return line


def _find_header(top: Sequence[str], lay_out: LayOut) -> _Header:
    """The first row that names a time and a value. Failing that, the complaint about the likeliest row."""
    complaints: list[tuple[bool, int, int, InputError]] = []
    for number in range(len(top)):
        separator = _separator(top[number : number + 4])
        rows = csv.reader(top[number:], delimiter=separator, skipinitialspace=True)
        cells, end = next(rows), number + rows.line_num
        if len(cells) > _WIDEST:
            raise InputError(f"it has over {_WIDEST:,} columns")
        written, below = cells, next(rows, [])
        if cells and below and not cells[0]:
            # pandas leaves an index unnamed, or under two rows of headings names it in a third.
            cells = ["index" if _DATE.match(below[0]) else "" if any(below[1:]) else below[0], *cells[1:]]
        if any(unit_named(cell.strip("()[] ")) for cell in below) and not any(map(_is_data, below)):
            cells = [
                f"{cell} ({unit.strip('()[] ')})" for cell, unit in zip_longest(cells, below, fillvalue="")
            ]
            cells, end = [cell.removesuffix(" ()") for cell in cells], number + rows.line_num
        above = next(csv.reader(top[number - 1 : number], delimiter=separator), [])
        for headings in (cells, _under_groups(above, cells)):
            if any(headings) and not any(_DATE.match(cell) for cell in cells):
                try:
                    return _Header(lay_out(headings), written, separator, number, end)
                except InputError as error:
                    is_header = not isinstance(error, NoHeaderError)
                    complaints.append((is_header, sum(map(bool, cells)), -len(complaints), error))
        if sum(map(_is_data, cells)) > 1 and any(is_header for is_header, *_ in complaints):
            break
    if complaints:
        raise max(complaints)[-1]
    raise InputError("it has no headings; add a first line such as sensor,time,temperature,humidity")


def _separator(lines: Sequence[str]) -> str:
    """The one that parts the first line as it does those below. Commas also occur in headings and numbers."""
    bare = [re.sub('"[^"]*"', "", line) for line in lines]

    def merit(separator: str) -> tuple[bool, int, bool, int]:
        count, *below = (line.count(separator) for line in bare)
        shared = min(count, max(below, default=count))
        return count > 0 and count in below, shared, shared > 0 and separator != ",", count

    return max(_SEPARATORS, key=merit)


def _is_data(cell: str) -> bool:
    return bool(re.match(r"\s*-?\d[\d.,:/TZ +-]*$", cell))


def _under_groups(above: Sequence[str], cells: Sequence[str]) -> list[str]:
    """Headings that repeat under a row of merged cells, such as a room's name over its two variables."""
    if len(above) != len(cells) or sum(map(bool, above)) < 2:
        return []
    groups = pl.Series(above).replace("", None).forward_fill().fill_null("")
    counts = Counter(cells)
    shared = {group for group, cell in zip(groups, cells, strict=True) if cell and counts[cell] > 1}
    return [
        f"{group} {cell}" if cell and group in shared else cell or own
        for group, own, cell in zip(groups, above, cells, strict=True)
    ]


def _whole_rows(file: IO[bytes], start: int) -> bytes:
    """A chunk up to the end of a row, which a quoted cell may put some lines further."""
    file.seek(start + CHUNK_BYTES)
    size = CHUNK_BYTES + len(_next_line(file))
    file.seek(start)
    parts = [file.read(size)]
    is_open = b'"' in parts[0] and parts[0].count(b'"') % 2
    while is_open and file.tell() < start + size + _LONGEST_ROW and (line := _next_line(file)):
        parts.append(line)
        is_open ^= line.count(b'"') % 2
    return b"".join(parts)


def _parse(block: bytes, header: _Header, first: int, log: FileLog) -> tuple[pl.DataFrame, Ints, int]:
    """The cells, the line of each row, and the line that follows."""
    width, last = len(header.layout.headings), header.layout.used[-1]
    try:
        cells = pl.read_csv(
            block,
            has_header=False,
            # One column more, to catch the rows that overflow.
            schema={str(column): pl.String for column in range(width + 1)},
            separator=header.separator,
            missing_columns="insert",
            truncate_ragged_lines=True,
        )[1:]
    except pl.exceptions.PolarsError:
        raise _stray_quote(block, first) from None
    count = _count(block, "\n") - block.endswith(b"\n")
    lines = np.arange(first, first + len(cells))
    # polars pads a short row and tells no line numbers, so where either matters the rows are measured.
    is_padded = cells[str(last)].has_nulls() and _count(block, header.separator) != count * (width - 1)
    if is_padded or count != len(cells) or cells[str(width)].str.len_bytes().sum():
        lines, sizes = _measure(block, header, first)
        if len(lines) != len(cells):
            raise _stray_quote(block, first)
        bad = (sizes > width) | ((sizes > 0) & (sizes <= last))
        size = sizes[bad]
        log.drop(Reason.MALFORMED, lines[bad], lambda at: f"{size[at]} cells under {width} headings")
        cells, lines = cells.filter(~bad), lines[~bad]
    _refuse_other_headings(cells, lines, header)
    kept = pl.col(map(str, header.layout.kept))
    return cells.select(kept.replace("", None) if b'"' in block else kept), lines, first + count


def _refuse_other_headings(cells: pl.DataFrame, lines: Ints, header: _Header) -> None:
    """Of exports joined end to end, a later one may have its columns in another order or unit."""
    written, time = dict(enumerate(header.written)), header.layout.roles.get("time")
    heading = None if time is None else written.get(time)
    if not heading or not len(rows := (cells[str(time)] == heading).arg_true()):
        return
    for column in header.layout.used:
        found = cells[str(column)].gather(rows).str.strip_chars()
        if len(odd := ((found != written.get(column, "").strip()) & (found != "")).arg_true()):
            raise InputError(
                f"line {lines[rows[odd[0]]]} starts another table, with {quoted(found[odd[0]])} in place of "
                f"{quoted(written.get(column))}; save each table as a file of its own"
            )


def _count(block: bytes, letter: str) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(letter)))


def _stray_quote(block: bytes, first: int) -> InputError:
    """Decoding raises first, if the encoding is what polars objected to."""
    lines = enumerate(block.decode().split("\n"), first - 1)
    odd = next((number for number, line in lines if line.count('"') % 2), None)
    place = f"in line {odd}" if odd else f"after line {first - 1}"
    return InputError(f'there is a stray " {place}; remove it, or put its cell in quotes')


def _measure(block: bytes, header: _Header, first: int) -> tuple[Ints, Ints]:
    """Each row's line and number of cells; 0 for a blank row. Empty cells past the headings do not count."""
    width, lines, sizes = len(header.layout.headings), [first], []
    rows = csv.reader(io.StringIO(block[1:].decode().replace("\r", " ")), delimiter=header.separator)
    for row in rows:
        lines.append(first + rows.line_num)
        if len(row) == width:
            sizes.append(width)
        elif "".join(row[width:]).strip():
            sizes.append(len(row))
        else:
            sizes.append(min(len(row), width) if "".join(row).strip() else 0)
    return np.array(lines[:-1]), np.array(sizes)
