"""pandas frames into Polars, and scores into either. Neither direction needs pyarrow."""

from importlib import import_module
from typing import Any

import polars as pl


def is_pandas(value: object) -> bool:
    return any(kind.__module__.partition(".")[0] == "pandas" for kind in type(value).__mro__)


def from_pandas(frame: Any) -> pl.DataFrame:
    """An index that has a name or holds times becomes a column. NaN is an empty cell, as in `to_csv`."""
    frame = frame.to_frame() if frame.ndim == 1 else frame
    columns = {}
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level).to_series()
        heading = "time" if name is None and values.dtype.kind == "M" else name
        if heading is not None and heading not in frame.columns:
            columns[str(heading)] = _from_series(values)
    for name, values in frame.items():
        heading = " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)
        if heading in columns:
            raise ValueError(f"the frame has two columns called {heading!r}")
        columns[heading] = _from_series(values)
    return pl.DataFrame(columns)


def _from_series(values: Any) -> pl.Series:
    kind = values.dtype.kind
    if kind == "M" and values.dt.tz:
        return _from_series(values.dt.tz_convert(None)).dt.replace_time_zone("UTC")
    if kind in "Mm":
        return pl.Series(values.dt.as_unit("us").to_numpy())
    if kind == "f":
        return pl.Series(
            values.to_numpy(f"f{max(values.dtype.itemsize, 4)}", na_value=float("nan")), nan_to_null=True
        )
    if kind in "iub" and not values.hasnans:
        return pl.Series(values.to_numpy())
    # Text is far quicker to convert once for each distinct value. A missing one has the code -1.
    codes, distinct = values.factorize()
    return pl.Series([*map(str, distinct), None], dtype=pl.String).gather(codes)


def to_pandas(frame: pl.DataFrame) -> Any:
    """As `read_csv` would give it: a missing number is NaN, and makes its column one of floats."""
    return import_module("pandas").DataFrame({column.name: column.to_numpy() for column in frame})
