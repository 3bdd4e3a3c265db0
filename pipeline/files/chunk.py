"""A stretch of a table: what every file format is turned into."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from pipeline.core.arrays import Ints
from pipeline.files.layout import TableLayout

LayOut = Callable[[Sequence[str]], TableLayout]

CHUNK_ROWS = 200_000
CHUNK_BYTES = 16_000_000


class Guide(NamedTuple):
    """What a format needs to know of the meaning of headings."""

    lay_out: LayOut
    is_value: Callable[[str], bool]


@dataclass(frozen=True)
class Chunk:
    layout: TableLayout
    cells: pl.DataFrame
    """The columns that the layout keeps, each named by its number. An empty cell is null."""
    lines: Ints
    """Where each row begins in the file."""
    preamble: Sequence[str] = ()
    """The lines above the headings."""
    separator: str = ""
    """Of CSV, where a name may be padded with spaces or guarded from spreadsheets."""

    def __getitem__(self, column: int) -> pl.Series:
        return self.cells[str(column)]
