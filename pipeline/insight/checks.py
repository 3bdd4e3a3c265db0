"""The checks of one model that need no more than its windows' sums and its series' state.

Each gives a figure where its condition holds, and NaN elsewhere. Figures are shaped (variables, sensors),
or (variables,) where the model is judged as a whole.
"""

from functools import cached_property
from statistics import NormalDist

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints
from pipeline.core.clock import SECOND
from pipeline.engine import Report, Table
from pipeline.insight.presence import ForecastPresence, max_forecast_silence

_FEWEST_BAD_POINTS, _FEWEST_POINTS, _FEWEST_FOR_WIDTH, _FEWEST_FOR_ADVICE = 3, 20, 50, 500
_NONFINITE_SHARE, _PAIRED_SHARE = 0.01, 0.05
_TOO_WIDE = 3
"""A multiple of the width that normal errors need. By Chebyshev's inequality, errors of any other
distribution need less than that, for a nominal coverage of up to 97%."""
_TOO_NARROW = 0.15
_SHRUNK = 0.75
_FEWEST_FORECASTS, _COMMON_SHARE, _STEADY_SHARE = 3, 0.25, 0.99


class WindowScores:
    """A report's figures, with a column for each sensor of a presence. Without a report, nothing is due."""

    def __init__(self, report: Report | None, presence: ForecastPresence) -> None:
        self.report, self.shape = report, presence.last_valid.shape
        place = {name: column for column, name in enumerate(presence.sensors)}
        self._columns = [_columns_of(table, place) for table in report.by_sensor] if report else []

    def __getitem__(self, score: str) -> Floats:
        # The extra column takes the sensors that are no longer active.
        values = np.full((self.shape[0], self.shape[1] + 1), np.nan)
        for table, columns in zip(self.report.by_sensor if self.report else (), self._columns, strict=True):
            values[:, columns] = table.scores.get(score, np.nan)
        return values[:, :-1]

    @cached_property
    def cells(self) -> tuple[Ints, Ints, Floats]:
        """The column, the horizon and the points due of each sensor and horizon."""
        parts = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((self.shape[0], 0)))]
        for table, columns in zip(
            self.report.by_sensor_and_horizon if self.report else (), self._columns, strict=True
        ):
            assert table.sensor and table.horizon is not None
            is_new_sensor = np.diff(table.sensor.codes, prepend=-1) != 0
            parts.append((columns[is_new_sensor.cumsum() - 1], table.horizon, table.scores["due"]))
        column, horizon, due = (np.concatenate(own, axis=-1) for own in zip(*parts, strict=True))
        return column, horizon, due

    def largest(self, by_cell: Floats) -> Floats:
        """The maximum over each sensor's cells, or 0."""
        largest = np.zeros((self.shape[0], self.shape[1] + 1))
        for row, values in zip(largest, by_cell, strict=True):
            np.maximum.at(row, self.cells[0], values)
        return largest[:, :-1]

    @cached_property
    def forecasts(self) -> Floats:
        """About how many forecasts each sensor has in the window: each adds one point to a horizon."""
        return self.largest(self.cells[2])


def _columns_of(table: Table, place: dict[str, int]) -> Ints:
    assert table.sensor
    return np.array([place.get(name, -1) for name in table.sensor.tolist()], np.int64)


def where(holds: Bools, figure: Floats) -> Floats:
    return np.where(holds, figure, np.nan)


def nonfinite(recent: WindowScores) -> Floats:
    share = recent["nonfinite"] / recent["due"]
    return where((recent["nonfinite"] >= _FEWEST_BAD_POINTS) & (share > _NONFINITE_SHARE), share)


def late(recent: WindowScores) -> Floats:
    return where(recent["late"] >= _FEWEST_BAD_POINTS, recent["late"] / recent["due"])


def not_pairing(recent: WindowScores) -> Floats:
    usable = recent["due"] - recent["nonfinite"] - recent["late"]
    share = recent["pairs"] / usable
    return where((usable >= _FEWEST_POINTS) & (share < _PAIRED_SHARE), share)


def has_enough_pairs(recent: WindowScores, usual: WindowScores, share_of_time: float) -> Bools:
    """The last few pairs of a window that is running empty are not a fair sample."""
    return recent["pairs"] >= np.maximum(_FEWEST_POINTS, 0.5 * share_of_time * usual["pairs"])


def variable_stopped(presence: ForecastPresence, usual: WindowScores) -> Floats:
    """The seconds for which forecasts have come without it. A variable may have a slower pace of its own."""
    slower_by = usual.forecasts.max(axis=0) / usual.forecasts
    missing_for = presence.newest - presence.last_issued
    return where(missing_for > max_forecast_silence(presence.usual_gap * slower_by), missing_for / SECOND)


def horizon_shrank(presence: ForecastPresence, recent: WindowScores, usual: WindowScores) -> Floats:
    """How far the forecasts reach now, as a share of the furthest horizon that is expected of them.

    A horizon is expected if a quarter of the longest window's forecasts have it. But some forecasts vary
    in length by design, as when they end at midnight. So one of two more things must hold. Nearly all
    forecasts before the shortest window had the horizon: this notices a change at once. Or none in the
    shortest window has it: this keeps the condition on for the days after.
    """
    if not usual.report:
        return np.full(usual.shape, np.nan)
    column, horizon, due = usual.cells
    lead = horizon * usual.report.step
    is_common = due >= np.maximum(_COMMON_SHARE * usual.forecasts[:, column], _FEWEST_FORECASTS)

    due_recently = _due_in_cells_of(usual, recent)
    due_before = due - due_recently
    # In a young series, the forecasts issued within a horizon's lead have not yet reached it.
    under_way = np.ceil(lead / presence.usual_gap[column])
    was_steady = due_before + under_way >= _STEADY_SHARE * usual.largest(due_before)[:, column]

    expected = usual.largest(np.where(is_common & (was_steady | (due_recently == 0)), lead, 0.0))
    share = (presence.last_valid - presence.last_issued) / expected
    return where(share < _SHRUNK, share)


def _due_in_cells_of(longer: WindowScores, shorter: WindowScores) -> Floats:
    """A shorter window's cells are among the longer's."""
    (column, horizon, due), (own_column, own_horizon, own_due) = longer.cells, shorter.cells
    width = horizon.max() + 1
    keys = column * width + horizon
    order = keys.argsort(kind="stable")
    placed = np.zeros_like(due)
    placed[:, order[keys.searchsorted(own_column * width + own_horizon, sorter=order)]] = own_due
    return placed


def intervals_too_wide(recent: WindowScores, usual: WindowScores) -> Floats:
    """How many times too wide. The larger RMSE of the two windows counts, so a calm day does not warn."""
    claimed = recent["nominal_coverage"]
    is_covered = (recent["coverage"] > claimed) & (usual["pairs"] >= _FEWEST_FOR_WIDTH)
    deviations = np.full(recent.shape, np.nan)
    deviations[is_covered] = [2 * NormalDist().inv_cdf((1 + own) / 2) for own in claimed[is_covered].tolist()]
    ratio = recent["width"] / (deviations * np.fmax(recent["rmse"], usual["rmse"]))
    return where((ratio > _TOO_WIDE) & np.isfinite(ratio), ratio)


def intervals_too_narrow(report: Report) -> Floats:
    scores = {name: values[:, 0] for name, values in report.fleet.scores.items()}
    shortfall = scores.get("nominal_coverage", np.nan) - scores.get("coverage", np.nan)
    return where((scores["pairs"] >= _FEWEST_FOR_ADVICE) & (shortfall > _TOO_NARROW), np.asarray(shortfall))


def no_skill(report: Report) -> Floats:
    best = np.fmax.reduce(report.fleet_by_horizon.scores["skill"], axis=1)
    return where((report.fleet.scores["pairs"][:, 0] >= _FEWEST_FOR_ADVICE) & (best <= 0), best)
