"""Scores as CSV, and names that a spreadsheet will not run.

`unguard(guard(name))` is the name, whatever it holds.
"""

import re
from collections.abc import Collection, Iterable
from functools import cache, lru_cache
from typing import BinaryIO

import msgspec

from pipeline.engine import SCORE_NAMES
from pipeline.report.rows import Row, event_columns, label_keys

# A formula's first sign, or space at either end, which a reader of CSV trims.
_NEEDS_GUARD = re.compile(r"\A'*[=+\-@\s]|\s\Z")


def guard(name: str) -> str:
    """
    >>> [guard(name) for name in ("attic", "=cmd", "'=cmd", "'t Hoekje")]
    ['attic', "'=cmd", "''=cmd", "'t Hoekje"]
    """
    return f"'{name}" if _NEEDS_GUARD.search(name) else name


@lru_cache(maxsize=1 << 16)
def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NEEDS_GUARD.search(cell[1:]) else cell.strip()


class ScoreWriter:
    """Writes the headings, and then rows as they come. Undefined scores are empty cells."""

    def __init__(self, stream: BinaryIO, by: str | None, events: Collection[str]) -> None:
        self._stream, self._events, self._cell = stream, event_columns(events), cache(_cell)
        self._labels = len(label_keys(by))
        stream.write(",".join([*label_keys(by), *SCORE_NAMES, *self._events]).encode() + b"\n")

    def write(self, rows: Iterable[Row]) -> None:
        for row in rows:
            values = list(row.values())
            if self._events:
                own = values.pop()
                values += [own.get(event, {}).get(score) for event, score in self._events.values()]
            labels = b",".join(map(self._cell, values[: self._labels]))
            # Most of the work is writing floats, which msgspec does far faster than `repr`.
            scores = msgspec.json.encode(values[self._labels :])[1:-1].replace(b"null", b"")
            self._stream.write(b"%b,%b\n" % (labels, scores))


def _cell(label: object) -> bytes:
    text = "" if label is None else guard(str(label))
    return ('"{}"'.format(text.replace('"', '""')) if re.search('[",;\t\r\n]', text) else text).encode()
