"""Columns of numbers, as locales and spreadsheets write them."""

import numpy as np
import polars as pl

from pipeline.core.arrays import Bools, Floats
from pipeline.core.facts import NO_VALUE

_NUMBER_AND_UNIT = (
    r"^(?<number>[+-]?(?:[\d.,' ]*\d\.?(?:[eE][+-]?\d+)?|(?i:nan|infinity|inf)))\s*(?<unit>\D*)$"
)
EITHER = r"^\s*[+-]?[1-9]\d{0,2}[.,]\d{3}\s*$"
"""A number such as 1,234 or 1.234, whose mark may be decimal or may separate thousands."""
_CODED = r"^[+-]?0\d{2,},"
"""A field of fixed width with a code after it, as in NOAA's +0150,1."""
_GROUPED_POINT = r"^[+-]?[1-9]\d{0,2}([,' ]\d{3})+(\.\d+)?$"
_GROUPED_COMMA = r"^[+-]?[1-9]\d{0,2}([.' ]\d{3})+(,\d+)?$"


def decimal_mark(cells: pl.Series) -> str | None:
    """The decimal mark of most cells, not counting the ambiguous ones.

    >>> [decimal_mark(pl.Series(cells)) for cells in (["1.234", "0,5"], ["1,234.5"], ["1,234", "7"])]
    ['comma', 'point', None]
    """
    marks = cells.filter(~cells.str.contains(EITHER)).str.extract(r"([.,])\d+\D*$").drop_nulls()
    return None if marks.is_empty() else "comma" if (marks == ",").sum() * 2 > len(marks) else "point"


def parse_numbers(cells: pl.Series, mark: str | None) -> tuple[Floats, Bools, pl.Series | None]:
    """The values, which cells are neither empty nor a number, and what follows each number if anything does.

    An empty cell is NaN, and one that says NaN is infinity. Without a `mark`, 1,234 is read as 1.234.

    >>> parse_numbers(pl.Series(["21,5", " 3 °C", None, "nan", "unavailable", "1.234,5"]), None)[0].tolist()
    [21.5, 3.0, nan, inf, -inf, 1234.5]
    """
    if not cells.dtype.is_numeric():
        cells = cells.cast(pl.String)
    if cells.dtype == pl.String and mark == "comma":
        cells = cells.str.replace_all(r"[.' ]", "").zip_with(cells.str.contains(_GROUPED_COMMA), cells)
    numbers, is_bad, units = cells.cast(pl.Float64, strict=False), np.zeros(len(cells), bool), None
    if numbers.null_count() > cells.null_count():
        rows = (numbers.is_null() & cells.is_not_null()).arg_true()
        # Each spelling is worked out once: a sensor repeats a few hundred values.
        odd = cells.gather(rows)
        found = odd.to_frame("cell").join(_respell(odd.unique(), mark), "cell", maintain_order="left")
        numbers, is_bad[rows.to_numpy()] = numbers.scatter(rows, found["number"]), found["is_bad"].to_numpy()
        if found["unit"].is_not_null().any():
            units = pl.repeat(None, len(cells), dtype=pl.String, eager=True).scatter(rows, found["unit"])
    has_nan = np.count_nonzero(np.isnan(values := numbers.to_numpy())) > numbers.null_count()
    return numbers.fill_nan(np.inf).to_numpy() if has_nan else values, is_bad, units


def _respell(cells: pl.Series, mark: str | None) -> pl.DataFrame:
    text = cells.str.normalize("NFKC").str.strip_chars().str.replace("\u2212", "-", literal=True)
    text, number = text.str.replace("(?i)^(unavailable|unknown)$", str(NO_VALUE)), pl.col("number")
    is_clear = ~number.str.contains(EITHER)
    ungrouped = (
        pl.when(number.str.contains(_GROUPED_POINT) & (is_clear | (mark == "point")))
        .then(number.str.replace_all("[,' ]", ""))
        .when(number.str.contains(_GROUPED_COMMA) & is_clear)
        .then(number.str.replace_all("[.' ]", ""))
        .when(~number.str.contains(_CODED))
        .then(number)
    )
    plain = ungrouped.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    parts = text.str.extract_groups(_NUMBER_AND_UNIT).struct.unnest()
    unit = pl.when(plain.is_not_null()).then(pl.col("unit").replace("", None))
    return parts.select(cell=cells, number=plain, unit=unit, is_bad=plain.is_null() & (text != ""))
