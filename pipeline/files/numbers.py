"""Columns of numbers, as locales and spreadsheets write them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from pipeline.core.arrays import Floats, Ints
from pipeline.core.facts import NO_VALUE

_NUMBER_AND_UNIT = (
    r"^(?<number>[+-]?[\d.,' ]*\d\.?(?:[eE][+-]?\d+)?|(?i:[+-]?(?:nan|inf|infinity)))\s*(?<unit>\D*)$"
)
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
"""A thousand and more, or a little over one."""
_CODED = r"^[+-]?0\d{2,},"
"""A field of fixed width with a code after it, as in NOAA's +0150,1."""
_GROUPED = {
    "point": r"^[+-]?[1-9]\d{0,2}([,' ]\d{3})+(\.\d+)?$",
    "comma": r"^[+-]?[1-9]\d{0,2}([.' ]\d{3})+(,\d+)?$",
}


class Numbers(NamedTuple):
    values: Floats
    """NaN where there is none; infinity where the cell says NaN or infinity; NO_VALUE if unavailable."""
    bad: Ints
    """The rows whose cell is neither empty nor a number."""
    units: pl.Series | None = None
    """What follows the number, where any cell has more."""


def decimal_mark(cells: pl.Series) -> str | None:
    """The mark that most of the cells that can tell have.

    >>> [decimal_mark(pl.Series(cells)) for cells in (["1.234", "0,5"], ["1,234.5"], ["1,234", "7"])]
    ['comma', 'point', None]
    """
    cells = cells.str.strip_chars()
    marks = cells.filter(~cells.str.contains(_EITHER)).str.extract(r"([.,])\d+\D*$").drop_nulls()
    return None if marks.is_empty() else "comma" if (marks == ",").sum() * 2 > len(marks) else "point"


def first_unclear(cells: pl.Series, separator: str) -> int | None:
    """The row of a number like 1,234; or like 1.234, between separators that leave the comma free."""
    marks = "[.,]" if separator in (";", "\t") else ","
    rows = (cells.str.strip_chars().str.contains(_EITHER) & cells.str.contains(marks)).arg_true()
    return int(rows[0]) if len(rows) else None


def parse_numbers(cells: pl.Series, mark: str | None) -> Numbers:
    """With no mark, 1.234 and 1,234 are both a little over one.

    >>> found = parse_numbers(pl.Series(["21,5", " 3 °C", None, "nan", "n/a", "1.234,5"]), None)
    >>> found.values.tolist(), found.bad.tolist()
    ([21.5, 3.0, nan, inf, nan, 1234.5], [4])
    """
    if not cells.dtype.is_numeric():
        cells = cells.cast(pl.String)
    if cells.dtype == pl.String and mark == "comma":
        cells = cells.set(cells.str.contains(_GROUPED[mark]), None).fill_null(
            cells.str.replace_all(r"[.' ]", "")
        )
    numbers = cells.cast(pl.Float64, strict=False)
    bad, units = np.empty(0, np.int64), None
    if numbers.null_count() > cells.null_count():
        odd = (numbers.is_null() & cells.is_not_null()).arg_true()
        # Each spelling is worked out once: a sensor repeats a few hundred values.
        distinct = cells.gather(odd).unique().alias("cell")
        found = (
            cells.gather(odd).to_frame("cell").join(_respell(distinct, mark), "cell", maintain_order="left")
        )
        numbers = numbers.scatter(odd, found["number"])
        bad = odd.filter(found["number"].is_null() & ~found["blank"]).to_numpy().astype(np.int64)
        if found["unit"].is_not_null().any():
            units = pl.repeat(None, len(cells), dtype=pl.String, eager=True).scatter(odd, found["unit"])
    return Numbers(numbers.fill_nan(np.inf).fill_null(np.nan).to_numpy(), bad, units)


def _respell(cells: pl.Series, mark: str | None) -> pl.DataFrame:
    text = cells.str.normalize("NFKC").str.strip_chars().str.replace("\u2212", "-", literal=True)
    text, number = text.str.replace("(?i)^(unavailable|unknown)$", str(NO_VALUE)), pl.col("number")
    is_grouped = pl.lit(True) if mark == "point" else ~number.str.contains(_EITHER)
    plain = (
        pl.when(number.str.contains(_CODED))
        .then(None)
        .when(number.str.contains(_GROUPED["point"]) & is_grouped)
        .then(number.str.replace_all("[,' ]", ""))
        .when(number.str.contains(_GROUPED["comma"]) & ~number.str.contains(_EITHER))
        .then(number.str.replace_all("[.' ]", ""))
        .otherwise(number)
        .str.replace(",", ".", literal=True)
        .cast(pl.Float64, strict=False)
    )
    parts = text.str.extract_groups(_NUMBER_AND_UNIT).struct.unnest()
    unit = pl.when(plain.is_not_null()).then(pl.col("unit").replace("", None))
    return parts.select(cell=cells, number=plain, unit=unit, blank=text == "")
