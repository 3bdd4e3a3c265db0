"""CSV with any separator: finds the headings, then reads the rest in chunks.

Cells are read as text. A row with too many cells, or too few for the columns in use, is dropped. A long file
is read a quicker way from its second chunk on, for as long as it has only plain numbers and no quotes.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, pairwise, zip_longest
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from pipeline.core.arrays import Ints
from pipeline.core.drops import Reason
from pipeline.core.errors import InputError
from pipeline.core.text import quoted
from pipeline.core.units import unit_named
from pipeline.files.layout import Chunk, LayoutFinder, NoHeaderError, TableLayout
from pipeline.files.log import FileLog
from pipeline.files.roles import SAMPLE_ROWS, Header

CHUNK_BYTES = 12_000_000
_SEPARATORS = ",;\t|"
_TOP_LINES = 200
_LONGEST_ROW = 4_000_000
_WIDEST = 100_000
_HAS_NUMBER = re.compile(r"^\W*\d|\d\d")
_DATE = re.compile(r"\s*\d{1,4}([./-])\d\d?\1\d")

_read_csv = partial(pl.read_csv, has_header=False, missing_columns="insert", truncate_ragged_lines=True)
csv.field_size_limit(CHUNK_BYTES + 3 * _LONGEST_ROW)


class _HeaderRow(NamedTuple):
    layout: TableLayout
    written: Sequence[str]  # the row of headings as the file has it
    separator: str
    end: int  # the line after the headings, counted from 0


def read_delimited(file: IO[bytes], finder: LayoutFinder, log: FileLog) -> Iterator[Chunk]:
    top, ends = list[str](), [file.tell()]
    while len(top) < _TOP_LINES + SAMPLE_ROWS and ends[-1] < _LONGEST_ROW and (line := _next_line(file)):
        top.append(line.decode().replace("\r", " "))
        ends.append(file.tell())
    header = _find_header(top, finder)
    # Each block starts with the line end before it, so that polars never takes it for a compressed file.
    start, line_number = ends[header.end] - 1, header.end + 1
    # Only with commas between the cells, and no quotes, can a number's point mean nothing else.
    is_plain, is_first = header.separator == "," and finder.options.decimal != "comma", True
    while len(block := _whole_rows(file, start)) > 1:
        is_plain = is_plain and b'"' not in block
        if is_plain and not is_first and (cells := _parse_plain(block, header)) is not None:
            lines, line_number = np.arange(line_number, line_number + len(cells)), line_number + len(cells)
        else:
            cells, lines, line_number = _parse(block, header, line_number, log)
            is_plain, is_first = is_plain and is_first, False
        start += len(block) - 1
        yield Chunk(header.layout, cells, lines, header.separator)


def _next_line(file: IO[bytes]) -> bytes:
    if len(line := file.readline(_LONGEST_ROW)) == _LONGEST_ROW:
        raise InputError(f"a line is over {_LONGEST_ROW:,} bytes long; is it a table?")
    return line


def _find_header(top: Sequence[str], finder: LayoutFinder) -> _HeaderRow:
    """The first row that names a time and a value. If none does, raise the likeliest row's error."""
    errors: list[tuple[bool, int, int, InputError]] = []
    for number in range(min(len(top), _TOP_LINES)):
        separator = _separator(top[number : number + 4])
        rows = csv.reader(top[number:], delimiter=separator, skipinitialspace=True)
        written, end = next(rows), number + rows.line_num
        if len(written) > _WIDEST:
            raise InputError(f"it has over {_WIDEST:,} columns")
        cells, below = [cell.lstrip("# ") or cell for cell in written], next(rows, [])
        if cells and below and not cells[0]:
            # pandas leaves an index unnamed, or under two rows of headings names it in a third.
            cells[0] = "index" if _DATE.match(below[0]) else "" if any(below[1:]) else below[0]
        # Rows without a number belong to the headings: they give units, or how values were sampled.
        while below and not any(map(_HAS_NUMBER.search, below)) and rows.line_num < 5:
            if any(map(unit_named, units := [cell.strip("()[] ") for cell in below])):
                cells = [f"{x} ({y})" if y else x for x, y in zip_longest(cells, units, fillvalue="")]
            end, below = number + rows.line_num, next(rows, [])
        if all(not cell or _is_data(cell) for cell in cells) or any(map(_DATE.match, cells)):
            continue
        columns = zip_longest(cells, below, *islice(rows, SAMPLE_ROWS), fillvalue="")
        samples = [list(filter(None, map(str.strip, column[1:]))) for column in columns]
        above = [row for row in csv.reader(top[:number], delimiter=separator) if "".join(row).strip()]
        for headings in filter(None, (cells, _two_row_headings(above[-1] if above else [], cells))):
            try:
                layout = finder.find(Header(headings, samples, _preamble(above)))
                return _HeaderRow(layout, written, separator, end)
            except InputError as error:
                is_header = not isinstance(error, NoHeaderError)
                errors.append((is_header, sum(map(bool, written)), -len(errors), error))
        if sum(map(_is_data, below)) > 1 and any(is_header for is_header, *_ in errors):
            break
    if errors:
        raise max(errors)[-1]
    raise InputError("it has no headings; add a first line such as sensor,time,temperature,humidity")


def _separator(lines: Sequence[str]) -> str:
    """The one that splits the first line and those below alike. Commas lose ties, as numbers use them."""
    unquoted = [re.sub('"[^"]*"', "", line) for line in lines]

    def rank(separator: str) -> tuple[bool, int, bool, int]:
        count, *below = (line.count(separator) for line in unquoted)
        shared = min(count, max(below, default=count))
        return count > 0 and count in below, shared, shared > 0 and separator != ",", count

    return max(_SEPARATORS, key=rank)


def _is_data(cell: str) -> bool:
    return bool(re.match(r"\s*-?\d[\d.,:/TZ +-]*$", cell))


def _two_row_headings(above: Sequence[str], cells: Sequence[str]) -> list[str]:
    """Join two rows of headings. The upper may have merged cells, such as a room over its variables."""
    if len(above) != len(cells) or sum(map(bool, above)) < 2:
        return []
    groups = pl.Series(above).replace("", None).forward_fill().fill_null("")
    counts = Counter(cells)
    shared = {group for group, cell in zip(groups, cells, strict=True) if counts[cell] > 1}
    is_merged = any(group in shared and not own for group, own in zip(groups, above, strict=True) if group)
    tops = [group * (group in shared) for group in groups] if is_merged else above
    return [f"{top} {cell}" if cell else own for top, own, cell in zip(tops, above, cells, strict=True)]


def _preamble(rows: Sequence[Sequence[str]]) -> list[str]:
    """The rows above the headings as lines. A row of keys over a row of values is a line for each key."""
    lines = [", ".join(row).strip(", ") for row in rows]
    for at, (keys, values) in enumerate(pairwise(rows)):
        if 2 < len(keys) == len(values) and all(key.strip().isidentifier() for key in keys[:3]):
            lines[at] = lines[at + 1] = ""
            lines += [f"{key.strip()}: {value.strip()}" for key, value in zip(keys, values, strict=True)]
    return lines


def _whole_rows(file: IO[bytes], start: int) -> bytes:
    """About CHUNK_BYTES, up to the end of a row. A quoted cell may make a row span several lines."""
    file.seek(start + CHUNK_BYTES)
    size = CHUNK_BYTES + len(_next_line(file))
    file.seek(start)
    parts = [file.read(size)]
    in_quotes = b'"' in parts[0] and parts[0].count(b'"') % 2
    while in_quotes and file.tell() < start + size + _LONGEST_ROW and (line := _next_line(file)):
        parts.append(line)
        in_quotes ^= line.count(b'"') % 2
    return b"".join(parts)


def _parse_plain(block: bytes, header: _HeaderRow) -> pl.DataFrame | None:
    """The cells, with the values as numbers. None if a row may be odd in any way that `_parse` looks for."""
    layout = header.layout
    schema = {str(column): pl.String() for column in range(len(layout.header.headings))}
    numbers = {str(one.column): pl.Float64() for one in layout.values}
    try:
        cells = pl.read_csv(block, has_header=False, skip_lines=1, schema=schema | numbers, quote_char=None)
    except pl.exceptions.PolarsError:
        return None
    is_odd = cells[str(layout.used[-1])].has_nulls() or _rows_of_headings(cells, header)
    return None if is_odd else cells[:, layout.kept]


def _parse(block: bytes, header: _HeaderRow, first: int, log: FileLog) -> tuple[pl.DataFrame, Ints, int]:
    """The cells, the line number of each row, and the number of the line after the block."""
    width, last = len(header.layout.header.headings), header.layout.used[-1]
    # One column more, to catch the rows that overflow.
    schema = {str(column): pl.String for column in range(width + 1)}
    try:
        cells = _read_csv(block, schema=schema, separator=header.separator)[1:]
    except pl.exceptions.PolarsError:
        raise _stray_quote(block, first) from None
    count = _count(block, "\n") - block.endswith(b"\n")
    lines = np.arange(first, first + len(cells))
    # polars pads short rows and gives no line numbers, so if either matters, `csv` reads the block too.
    is_padded = cells[str(last)].has_nulls() and _count(block, header.separator) != count * (width - 1)
    if is_padded or count != len(cells) or any(cells[str(width)].drop_nulls()):
        lines, sizes = _measure(block, header, first)
        if len(lines) != len(cells):
            raise _stray_quote(block, first)
        bad = (sizes > width) | ((sizes > 0) & (sizes <= last))
        log.drop(Reason.MALFORMED, lines[bad], lambda at: f"{sizes[bad][at]} cells under {width} headings")
        cells, lines = cells.filter(~bad), lines[~bad]
    _refuse_other_headings(cells, lines, header)
    cells = cells[:, header.layout.kept]
    return cells.select(pl.all().replace("", None)) if b'"' in block else cells, lines, first + count


def _rows_of_headings(cells: pl.DataFrame, header: _HeaderRow) -> list[int]:
    time = header.layout.roles.get("time", [-1])[-1]
    heading = dict(enumerate(header.written)).get(time)
    return (cells[str(time)] == heading).arg_true().to_list() if heading else []


def _refuse_other_headings(cells: pl.DataFrame, lines: Ints, header: _HeaderRow) -> None:
    """In exports that were concatenated, a later one may have its columns in another order or unit."""
    written, rows = dict(enumerate(header.written)), _rows_of_headings(cells, header)
    for column in header.layout.used if rows else ():
        found = cells[str(column)].gather(rows).str.strip_chars()
        if len(odd := ((found != written.get(column, "").strip()) & (found != "")).arg_true()):
            change = f"with {quoted(found[odd[0]])} in place of {quoted(written.get(column))}"
            raise InputError(f"line {lines[rows[odd[0]]]} starts another table, {change}; save each apart")


def _count(block: bytes, letter: str) -> int:
    parts = np.array_split(np.frombuffer(block, np.uint8), 16)  # each fits the processor's cache
    return sum(int(np.count_nonzero(part == ord(letter))) for part in parts)


def _stray_quote(block: bytes, first: int) -> InputError:
    """The error for a stray quote. If the real fault is the encoding, `decode` raises that instead."""
    lines = enumerate(block.decode().split("\n"), first - 1)
    odd = next((number for number, line in lines if line.count('"') % 2), None)
    place = f"in line {odd}" if odd else f"after line {first - 1}"
    return InputError(f'there is a stray " {place}; remove it, or put its cell in quotes')


def _measure(block: bytes, header: _HeaderRow, first: int) -> tuple[Ints, Ints]:
    """Each row's line and number of cells; 0 for a blank row. Empty cells past the headings do not count."""
    width, lines, sizes = len(header.layout.header.headings), [first], []
    rows = csv.reader(io.StringIO(block[1:].decode().replace("\r", " ")), delimiter=header.separator)
    for row in rows:
        lines.append(first + rows.line_num)
        size = len(row) if "".join(row[width:]).strip() else min(len(row), width)
        sizes.append(size if size == width or "".join(row).strip() else 0)
    return np.array(lines[:-1]), np.array(sizes)
