"""Turns a forecaster's tables, times and steps into the parts of a message. It imports no frame library."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from pipeline.core.clock import Duration

TableLike = Any
"""An array, a pandas or Polars frame or series, or a mapping of columns."""
Time = date | np.datetime64 | str
Step = str | float | timedelta | np.timedelta64


def by_variable(
    table: TableLike, variables: Sequence[str]
) -> tuple[dict[str, list[float]], list[str] | None]:
    """The columns, and the rows' times if the table has any. Without names, columns go by position."""
    if getattr(table, "name", None) in variables:
        labelled = {table.name: table}
    else:
        names = table if isinstance(table, Mapping) else getattr(table, "columns", ())
        labelled = {name: table[name] for name in names if not isinstance(name, int)}
    times = labelled.pop("time", None)
    if times is None:
        # A pandas index that is not of integers holds the times.
        index_type = getattr(getattr(table, "index", None), "dtype", None)
        if getattr(index_type, "kind", "i") not in "iu":
            times = table.index
    if unknown := [name for name in labelled if name not in variables]:
        raise ValueError(
            f"the column {unknown[0]!r} is none of {list(variables)}; rename it, or leave it out"
        )
    if not labelled:
        array = np.asarray(table, np.float64)
        array = array[:, None] if array.ndim == 1 and len(variables) == 1 else array
        array = array[0] if array.ndim == 3 and len(array) == 1 else array
        if array.shape[1:] != (len(variables),):
            raise ValueError(f"expected a column for each of {list(variables)}, got the shape {array.shape}")
        labelled = dict(zip(variables, array.T, strict=True))
    array = np.array([np.asarray(column, np.float64) for column in labelled.values()])
    if array.ndim != 2 or not array.size:
        raise ValueError("expected one or more rows, with a number for each variable")
    columns = dict(zip(labelled, array.tolist(), strict=True))
    return columns, None if times is None else list(map(stamp, times))


def stamp(time: Time | None) -> str:
    """None is now. A time without a zone stays so, and the monitor reads it in its `timezone`.

    >>> stamp(np.datetime64("2027-01-02T10:05")), stamp("2027-01-02 11:05+01:00")
    ('2027-01-02T10:05:00', '2027-01-02T11:05:00+01:00')
    """
    text = str(time.astype("datetime64[us]") if isinstance(time, np.datetime64) else time)
    try:
        return (datetime.now(UTC) if time is None else datetime.fromisoformat(text)).isoformat()
    except ValueError:
        raise ValueError(
            f"{time!r} is not a time; give a datetime, or text such as 2027-01-02T10:05Z"
        ) from None


def duration(step: Step) -> str:
    """A step as text for a message. It also takes the frequencies of pandas.

    >>> [duration(step) for step in ("10min", "h", "1D", timedelta(minutes=1), np.timedelta64(2, "m"))]
    ['10m', '1h', '1d', '60.0', '120.0']
    """
    if isinstance(step, timedelta | np.timedelta64):
        step = float(np.timedelta64(step) / np.timedelta64(1, "s"))
    text = re.sub("min", "m", str(getattr(step, "freqstr", step)))
    # Only these capitals are lowered: M is a month.
    text = re.sub("[HD]", lambda unit: unit[0].lower(), text)
    if Duration(text := f"1{text}" if text.isalpha() else text) <= 0:
        raise ValueError("step must be longer than 0")
    return text
