"""The data and the forecaster on which the alarm is judged, and the faults that are put into it."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime

import numpy as np
import polars as pl
from sklearn.linear_model import Ridge

from pipeline.core.clock import BEGINNING, DAY, HOUR, MINUTE, SECOND
from tests.support.machine import DATA

WEEK = 7 * DAY
STEP, STEPS, LAGS, ISSUED_EVERY = 10 * MINUTE, 12, 12, 30 * MINUTE

UNSEEN_ROOMS = ("living_room", "office", "outside_north", "teen_room")
UNSEEN_FROM = int(datetime(2025, 3, 18, tzinfo=UTC).timestamp()) * SECOND
"""These rooms, and Central Park from this day on, are held out: do not tune the alarm on them."""


@dataclass(frozen=True)
class Points:
    """A model's points for one sensor and variable, in order of valid time. `observed` may be NaN."""

    issued: np.ndarray
    valid: np.ndarray
    horizon: np.ndarray
    forecast: np.ndarray
    observed: np.ndarray

    @property
    def error(self):
        return self.forecast - self.observed

    def where(self, kept) -> "Points":
        return Points(*(getattr(self, field.name)[kept] for field in fields(self)))


Fault = Callable[[np.ndarray, "Series"], np.ndarray]
"""From sound errors to faulty ones."""


@dataclass(frozen=True)
class Series:
    """One variable of one sensor: its readings, and a model's points."""

    sensor: str
    variable: str
    time: np.ndarray
    value: np.ndarray
    points: Points
    unseen_from: float
    mae: float
    """Of all its sound forecasts."""

    def with_fault(self, fault: Fault, start: int, end: float = np.inf, ramp: int = 0) -> "Series":
        """The forecasts that are issued from start to end get the fault, which may grow over a ramp."""
        points = self.points
        # A point without a reading counts as having had no error.
        error = np.nan_to_num(points.error)
        inside = (points.issued >= start) & (points.issued < end)
        share = inside * np.minimum((points.issued - start + 1) / (ramp + 1), 1)
        forecast = points.forecast + share * (fault(error, self) - error)
        return replace(self, points=replace(points, forecast=forecast))

    def between(self, start: int, end: int) -> "Series":
        """What was read and issued in that time."""
        read = (self.time >= start) & (self.time <= end)
        points = self.points.where((self.points.issued >= start) & (self.points.issued <= end))
        return replace(self, time=self.time[read], value=self.value[read], points=points)


def scaled(factor: float) -> Fault:
    return lambda error, _: factor * error


def biased(maes: float) -> Fault:
    return lambda error, series: error + maes * series.mae


def debiased(error, series):
    """No fault, but a repair."""
    return error - np.nanmean(series.points.error)


def house(folder=DATA / "long") -> list[Series]:
    """For each room and variable, a ridge regression that is fitted to week 1 forecasts the other nine."""
    table = pl.read_parquet(folder / "house.parquet")
    time, found = table["time"].dt.epoch("ms").to_numpy(), []
    for column in table.drop("time"):
        room, _, variable = column.name.rpartition("_")
        points = _regression(time, column.to_numpy())
        unseen_from = BEGINNING if room in UNSEEN_ROOMS else np.inf
        found.append(Series(room, variable, time, column.to_numpy(), points, unseen_from, _mae(points)))
    return found


def _regression(time, value) -> Points:
    """From the last changes to the change at each step ahead."""
    origin, ahead = np.arange(LAGS, len(value) - STEPS), np.arange(1, STEPS + 1)
    last_changes = np.diff(value)[origin[:, None] + np.arange(-LAGS, 0)]
    coming = value[origin[:, None] + ahead] - value[origin, None]
    is_example = time[origin + STEPS] < time[0] + WEEK
    model = Ridge(alpha=1).fit(last_changes[is_example], coming[is_example])

    is_issued = (time[origin] >= time[0] + WEEK) & (time[origin] % ISSUED_EVERY == 0)
    origin = origin[is_issued]
    forecast = value[origin, None] + model.predict(last_changes[is_issued])
    target = (origin[:, None] + ahead).ravel()
    horizon = np.tile(ahead, len(origin))
    points = Points(time[origin].repeat(STEPS), time[target], horizon, forecast.ravel(), value[target])
    return points.where(target.argsort(kind="stable"))


def central_park(folder=DATA / "long") -> list[Series]:
    """Real forecasts of a weather service. Readings are stamped at minute 51 of the hour before."""
    readings = pl.read_parquet(folder / "central_park_readings.parquet")
    table = pl.read_parquet(folder / "central_park_forecasts.parquet").sort("time", "issued")
    table = table.join_asof(readings, on="time", strategy="nearest", tolerance="30m", suffix="_observed")
    issued, valid = (table[name].dt.epoch("ms").to_numpy() for name in ("issued", "time"))
    horizon = np.ceil((valid - issued) / HOUR - 0.01).clip(1).astype(int)
    time, found = readings["time"].dt.epoch("ms").to_numpy(), []
    for variable in ("temperature", "humidity"):
        forecast, observed = (
            table[variable].to_numpy().astype(float),
            table[f"{variable}_observed"].to_numpy(),
        )
        points = Points(issued, valid, horizon, forecast, observed)
        value = readings[variable].to_numpy()
        found.append(Series("central-park", variable, time, value, points, UNSEEN_FROM, _mae(points)))
    return found


def central_park_daily(folder=DATA / "long") -> list[Series]:
    """Only the first forecast of each day, for days that begin at 0, 6, 12 and 18 UTC."""
    found = []
    for series in central_park(folder):
        issues = np.unique(series.points.issued)
        for begin in range(0, DAY, 6 * HOUR):
            _, firsts = np.unique((issues - begin) // DAY, return_index=True)
            points = series.points.where(np.isin(series.points.issued, issues[firsts]))
            found.append(replace(series, points=points))
    return found


def _mae(points: Points) -> float:
    return float(np.nanmean(np.abs(points.error)))
