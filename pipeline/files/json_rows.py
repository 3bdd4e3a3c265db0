"""JSON Lines, and JSON lists of objects, as tables.

An object is a row, and a nested key is a column called `outer.inner`. An object with lists of values, such
as a forecast message, is a row for each position in them.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import IO, Any

import msgspec
import numpy as np
import polars as pl

from pipeline.core.drops import Reason
from pipeline.core.errors import InputError
from pipeline.core.facts import NO_VALUE
from pipeline.files.layout import Chunk, LayoutFinder
from pipeline.files.log import FileLog
from pipeline.files.roles import SAMPLE_ROWS, Header

Row = dict[str, Any]
Items = Iterator[tuple[int, Any]]

CHUNK_ROWS = 1 << 16
_COMMENT = r"(?://|#|```).*"  # a comment, or the fence of Markdown
JSON_START = re.compile(rf"(?:\s|{_COMMENT})*+(?:\{{|\[(?:\s|{_COMMENT})*+[{{\[\]])")
_BETWEEN_ITEMS = re.compile(rf"(?:[\s,\[\]]|{_COMMENT})*+")
_TYPES = {float: pl.Float64, str: pl.String}
_NESTED = frozenset((dict, list))
_DEEPEST = 6
_MOST_KEYS = 5000
_MOST_CELLS = 2_000_000


def read_json(file: IO[bytes], finder: LayoutFinder, log: FileLog) -> Iterator[Chunk]:
    start = file.tell()
    first = next((line.strip() for line in file if line.lstrip()[:1] in (b"{", b"[")), b"")
    file.seek(start)
    is_lines = first.startswith(b"{") and first.endswith(b"}")
    items = _lines(map(bytes.decode, file), log) if is_lines else _items(file.read().decode())
    keys: dict[str, None] = {}
    for lines, rows in _in_chunks(items, finder, log):
        keys |= dict.fromkeys(chain.from_iterable(rows))
        if len(keys) > _MOST_KEYS:
            raise InputError(f"it has over {_MOST_KEYS:,} different keys; write an object for each row")
        names = list(keys)
        samples = [[str(row[key]) for row in rows[:SAMPLE_ROWS] if row.get(key) is not None] for key in names]
        layout = finder.find(Header(names, samples))
        points = [x.column for x in layout.values if layout.blanks_are_due and not x.suffix.level]
        layout = replace(layout, blanks_are_due=False)  # a null is due, and a missing key is not
        size = _MOST_CELLS // len(layout.used)
        for start in range(0, len(rows), size):
            part = rows[start : start + size]
            cells = {str(at): _column(part, names[at], null_is_due=at in points) for at in layout.kept}
            yield Chunk(layout, pl.DataFrame(cells), np.array(lines[start : start + size]))


def _in_chunks(items: Items, finder: LayoutFinder, log: FileLog) -> Iterator[tuple[list[int], list[Row]]]:
    """Lines and rows in two lists. A list of tuples would keep the garbage collector busy."""
    lines, rows = list[int](), list[Row]()
    for line, item in items:
        if type(item) is dict and "step" not in item and _NESTED.isdisjoint(map(type, item.values())):
            lines.append(line)
            rows.append(item)
        else:
            rows += _rows_of(item, finder, partial(log.drop, lines=np.array([line])))
            lines += [line] * (len(rows) - len(lines))
        if len(rows) >= CHUNK_ROWS:
            yield lines, rows
            lines, rows = [], []
    if rows:
        yield lines, rows


def _lines(text: Iterator[str], log: FileLog) -> Items:
    decode = msgspec.json.Decoder().decode
    for number, line in enumerate(text, 1):
        try:
            yield number, decode(line)
        except (ValueError, RecursionError):
            try:
                # Python writes NaN and Infinity, which are not JSON.
                yield number, json.loads(line.strip().removesuffix(","))
            except (ValueError, RecursionError):
                if not _BETWEEN_ITEMS.fullmatch(line):
                    log.drop(Reason.MALFORMED, np.array([number]), "not JSON")


def _items(text: str) -> Items:
    """Decode items one by one, to know each one's line and to keep a long list out of memory."""
    decode, line, start, end = json.JSONDecoder().raw_decode, 1, 0, 0
    while (gap := _BETWEEN_ITEMS.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            item, end = decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno} is not valid JSON: {error.msg}") from None
        except (ValueError, RecursionError):
            raise InputError(f"line {line} is nested too deeply, or has too long a number") from None
        yield line, item
    if text.lstrip().startswith("[") and "]" not in text[end:]:
        raise InputError(f"it is cut off after line {line}: the list is never closed")


def _rows_of(item: Any, finder: LayoutFinder, drop: Callable[..., None], depth: int = 0) -> list[Row]:
    if type(item) is list and depth < _DEEPEST:
        return [row for inner in item for row in _rows_of(inner, finder, drop, depth + 1)]
    if type(item) is not dict:
        drop(Reason.MALFORMED, detail="not an object")
        return []
    cells: Row = {}
    for key, value in item.items():
        if type(value) is not dict:
            cells[key] = value
        elif type(value.get("time")) is list:  # a table of columns, perhaps with its units beside it
            units = item[f"{key}_units"] if type(item.get(f"{key}_units")) is dict else {}
            cells[key] = [value | {f"{name}_unit": unit for name, unit in units.items()}]
        elif key == "quantiles":
            bands = {name: levels for name, levels in value.items() if type(levels) is dict}
            cells |= {f"{name}_q{level}": band for name in bands for level, band in bands[name].items()}
        else:
            cells |= _flattened(key, value)
    fixed = {key: cell for key, cell in cells.items() if type(cell) is not list}
    lists = {key: cell for key, cell in cells.items() if type(cell) is list}
    values = [key for key in cells if finder.is_value(key) and cells[key] is not None]
    tables = [cell for cell in lists.values() if cell and type(cell[0]) is dict]
    if tables and not values:
        found = [_rows_of(table, finder, drop, depth + 1) for table in tables]
        # Beside the table of values there may be others, such as one of stations.
        wanted = [rows for rows in found if rows and any(map(finder.is_value, rows[0]))] or found
        return [fixed | row for rows in wanted for row in rows]
    sizes = {len(lists[key]) if key in lists else 1 for key in [*values, *cells.keys() & {"time"}]} or {1}
    if len(sizes) > 1:
        drop(Reason.UNEQUAL_LISTS, detail=f"lists of {min(sizes)} and {max(sizes)}")
        return []
    (size,) = sizes
    lists = {key: cell for key, cell in lists.items() if len(cell) == size}
    if {"issued", "step"} <= fixed.keys() and cells.keys().isdisjoint(("time", "horizon")):
        lists["horizon"] = list(range(1, size + 1))
    rows = [fixed.copy() for _ in range(size)]
    for key, column in lists.items():
        for row, cell in zip(rows, column, strict=True):
            row[key] = cell
    return rows


def _flattened(key: str, node: Any, depth: int = 0) -> Row:
    if type(node) is not dict or depth == _DEEPEST:
        return {} if type(node) in _NESTED else {key: node}
    parts = (_flattened(f"{key}.{inner}", child, depth + 1) for inner, child in node.items())
    return {path: cell for part in parts for path, cell in part.items()}


def _column(rows: list[Row], key: str, null_is_due: bool) -> pl.Series:
    cells = [row.get(key) for row in rows]
    if null_is_due and None in cells:
        cells = [NO_VALUE if row.get(key, 0) is None else row.get(key) for row in rows]
    kinds = set(map(type, cells)) - {type(None)}
    if len(kinds) != 1 or (kind := kinds.pop()) not in _TYPES:
        cells, kind = [None if cell is None else str(cell) for cell in cells], str
    try:
        column = pl.Series(cells, dtype=_TYPES[kind])
    except (UnicodeError, TypeError):
        raise InputError(f"a value of {key!r} has half of a \\u escape pair") from None
    return column.replace("", None) if kind is str else column
