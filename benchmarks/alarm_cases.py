"""The data and the forecaster on which the alarm is judged, and the faults that are put into it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from sklearn.linear_model import Ridge

from pipeline.core.clock import DAY, MINUTE
from tests.support.machine import DATA

STEP, STEPS, LAGS = 10 * MINUTE, 12, 12
WEEK = 7 * DAY


@dataclass(frozen=True)
class Series:
    """One sensor's readings, and a model's points in order of valid time."""

    time: np.ndarray
    value: np.ndarray
    issued: np.ndarray
    valid: np.ndarray
    horizon: np.ndarray
    forecast: np.ndarray
    observed: np.ndarray

    @property
    def error(self):
        return self.forecast - self.observed

    def spoilt(self, fault: Callable, start: int, end: int) -> "Series":
        """The forecasts that are issued from start to end get the fault."""
        inside = (self.issued >= start) & (self.issued < end)
        return replace(self, forecast=np.where(inside, self.observed + fault(self.error), self.forecast))


def biased(error):
    return error + 1


def tripled(error):
    return 3 * error


def house(variable="temperature", folder=DATA / "house") -> dict[str, Series]:
    """A ridge autoregression for each room, trained on week 1, forecasts weeks 2 to 4."""
    table = pl.read_csv(folder / "readings.csv", try_parse_dates=True, infer_schema_length=None)
    time = table["time"].dt.epoch("ms").to_numpy()
    rooms = {name.removesuffix(f"_{variable}"): name for name in table.columns if name.endswith(variable)}
    return {room: _autoregression(time, table[name].to_numpy()) for room, name in rooms.items()}


def _autoregression(time, value):
    past = np.lib.stride_tricks.sliding_window_view(value, LAGS)
    trained = WEEK // STEP
    examples = np.lib.stride_tricks.sliding_window_view(value[:trained], LAGS + STEPS)
    model = Ridge(alpha=1).fit(examples[:, :LAGS], examples[:, LAGS:])
    forecast = model.predict(past[trained - LAGS + 1 :]).ravel()
    origin, horizon = np.divmod(np.arange(len(forecast)), STEPS)
    origin, horizon = origin + trained, horizon + 1
    rows = np.flatnonzero(origin + horizon < len(time))
    rows = rows[(origin + horizon)[rows].argsort(kind="stable")]
    target = (origin + horizon)[rows]
    return Series(time, value, time[origin[rows]], time[target], horizon[rows], forecast[rows], value[target])


def central_park(variable="temperature", folder=DATA / "central_park") -> dict[str, Series]:
    """Real forecasts of a weather service. Readings are stamped at minute 51 of the hour before."""
    readings = pl.read_csv(folder / "readings.csv", try_parse_dates=True).drop_nulls(variable)
    points = pl.read_csv(folder / "forecasts.csv", try_parse_dates=True, infer_schema_length=None)
    truth = readings.select("time", observed=variable)
    points = points.sort("time").join_asof(truth, on="time", strategy="nearest", tolerance="30m")
    points = points.drop_nulls("observed").filter(pl.col("time") > pl.col("issued"))
    issued, valid = (points[name].dt.epoch("ms").to_numpy() for name in ("issued", "time"))
    horizon = np.ceil((valid - issued) / (60 * MINUTE) - 0.01).clip(1).astype(int)
    held = readings["time"].dt.epoch("ms").to_numpy(), readings[variable].to_numpy()
    forecast, observed = points[variable].to_numpy().astype(float), points["observed"].to_numpy()
    return {"central-park": Series(*held, issued, valid, horizon, forecast, observed)}
