"""pandas frames into Polars, and scores into either. Neither direction needs pyarrow."""

from collections.abc import Collection, Iterable
from importlib import import_module
from typing import Any

import polars as pl

from pipeline.engine import SCORE_NAMES
from pipeline.report.rows import Columns, event_columns, is_whole, label_keys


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


def scores_frame(parts: Iterable[Columns], by: str | None, events: Collection[str]) -> pl.DataFrame:
    """The columns of the CSV output, with null for undefined."""
    numbers = {"horizon": pl.Int64, "hour": pl.Int64, "lead_seconds": pl.Float64}
    scores = {name: name for name in SCORE_NAMES} | {
        key: score for key, (_, score) in event_columns(events).items()
    }
    schema = {key: numbers.get(key, pl.String) for key in label_keys(by)}
    schema |= {key: pl.Int64 if is_whole(score) else pl.Float64 for key, score in scores.items()}
    frames = [
        pl.DataFrame(
            [pl.Series(key, values, schema[key], strict=False) for key, values in part.labels.items()]
            + [
                pl.Series(key, values, nan_to_null=True).cast(schema[key])
                for key, values in part.scores.items()
            ]
        )
        for part in parts
    ]
    return pl.concat([pl.DataFrame(schema=schema), *frames])


def to_pandas(frame: pl.DataFrame) -> Any:
    """As `read_csv` would give it: a missing number is NaN, and makes its column one of floats."""
    return import_module("pandas").DataFrame({column.name: column.to_numpy() for column in frame})
