"""Readings, forecasts and pairs as tables. The first two are read back by `reader` without loss."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from pipeline.core.arrays import Floats, Ints
from pipeline.core.batches import Forecasts, Names, Readings
from pipeline.core.clock import format_duration
from pipeline.engine import Pairs
from pipeline.settings import Settings

_TIME = pl.Datetime("ms", "UTC")
_NUMBER = pl.Float64

EMPTY_PAIRS = pl.DataFrame(
    schema=dict.fromkeys(("model", "sensor"), pl.String())
    | dict.fromkeys(("issued", "time"), _TIME)
    | {"horizon": pl.Int64(), "variable": pl.String()}
    | dict.fromkeys(("forecast", "observed", "error"), _NUMBER())
    | {"version": pl.String()}
)


def readings_frame(batch: Readings, settings: Settings) -> pl.DataFrame:
    values = dict(zip(_headings(settings), map(_numbers, batch.values), strict=True))
    frame = pl.DataFrame({"sensor": _texts(batch.sensor), "time": _times(batch.time), **values})
    return frame.sort("time", "sensor", maintain_order=True)


def forecasts_frame(batch: Forecasts, settings: Settings) -> pl.DataFrame:
    run = batch.run_of_point()
    steps, step_of_run = np.unique(batch.step, return_inverse=True)
    step = Names([format_duration(length) if length else "" for length in steps.tolist()], step_of_run)
    headings = _headings(settings)
    columns = {
        "model": _texts(batch.model[run]),
        "sensor": _texts(batch.sensor[run]),
        "issued": _times(batch.issued[run]),
        "time": _times(batch.valid),
        **dict(zip(headings, map(_numbers, batch.values), strict=True)),
        "step": _texts(step[run]),
        "version": _texts(batch.version[run]),
    }
    if (late := batch.late()).any():
        columns["late"] = pl.Series(late)
    levels, layers = batch.quantiles.layers()
    for row, heading in enumerate(headings):
        columns |= _quantiles(f"{heading}_", levels, layers[:, row])
    return pl.DataFrame(columns).sort("issued", "model", "sensor", "time", maintain_order=True)


def pairs_frame(model: str, pairs: Pairs, settings: Settings) -> pl.DataFrame:
    """A row for each value that was scored."""
    point, variable = np.nonzero((np.isfinite(pairs.forecast) & ~np.isnan(pairs.observed)).T)
    forecast, observed = pairs.forecast[variable, point], pairs.observed[variable, point]
    columns = [
        _texts(Names([model], np.zeros_like(point))),
        _texts(pairs.sensor[point]),
        _times(pairs.issued[point]),
        _times(pairs.valid[point]),
        pairs.horizon[point].astype(np.int64),
        _texts(Names(list(settings.variables), variable)),
        forecast,
        observed,
        forecast - observed,
        _texts(pairs.version[point]),
    ]
    named: dict[str, Any] = dict(zip(EMPTY_PAIRS.columns, columns, strict=True))
    levels, layers = pairs.quantiles.layers()
    return pl.DataFrame(named | dict(_quantiles("", levels, layers[:, variable, point])))


def _headings(settings: Settings) -> list[str]:
    """A built-in variable in another unit says so, or other settings would misread it."""
    built_in = Settings().variables
    return [
        name if built_in.get(name, variable).unit == variable.unit else f"{name} ({variable.unit})"
        for name, variable in settings.variables.items()
    ]


def _quantiles(prefix: str, levels: tuple[float, ...], layers: Floats) -> Iterator[tuple[str, pl.Series]]:
    for level, values in zip(levels, layers, strict=True):
        if not np.isnan(values).all():
            yield f"{prefix}q{np.format_float_positional(level)}", _numbers(values)


def _texts(names: Names) -> pl.Series:
    return pl.Series([text or None for text in names.texts], dtype=pl.String).gather(names.codes)


def _times(times: Ints) -> pl.Series:
    return pl.Series(times, dtype=pl.Int64).cast(_TIME)


def _numbers(values: Floats) -> pl.Series:
    """A missing value is null, a forecast that was not finite is NaN, and `unavailable` is -inf."""
    return pl.Series(values, nan_to_null=True).replace(np.inf, np.nan)
