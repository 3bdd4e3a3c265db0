"""What is normal for a series of hourly errors, and how far an hour exceeds it.

Errors are taken as logarithms, so that only ratios count and one extreme hour weighs little. An hour's
expected error follows from the series' usual level, the time of day, and the error of persistence on the
same pairs: a room that is being aired is hard to forecast, and that is no fault of the model.
"""

from typing import NamedTuple, Self

import numpy as np

from pipeline.insight.hourly_history import HOURS, Values

REFERENCE_DAYS = 21
_FEWEST_DAYS, _FEWEST_HOURS = 3, 10
_LARGEST_EXCESS = 2
"""A past hour's excess is clipped to this, so that an outlier does not inflate the variance."""
_LARGEST_ERROR = 100
"""For the usual MAE and bias, an hour is clipped to this many times `_LogScale.offset`."""
_PROFILE_PRIOR, _SLOPE_PRIOR = 6, 2
"""These pull the daily cycle and the effect of persistence towards none while there is little past."""
_SHORT_HISTORY_PENALTY = 12
"""A short history understates the variance, so that is multiplied by 1 + this / (days - 1)**2."""


class Usual(NamedTuple):
    """A series' errors in the reference days. Shaped (bands, variables, sensors); NaN while unknown."""

    mae: Values
    bias: Values


class _LogScale(NamedTuple):
    """Takes a value to log(value + offset) - mean, which averages 0 over the past."""

    offset: Values
    """Half the geometric mean. It is added first, so that values near 0 do not look extreme."""
    mean: Values

    @classmethod
    def fit(cls, past: Values, weight: Values, floor: Values) -> tuple[Self, Values]:
        """Returns the scale, and `past` on it. `weight` is 1 where an hour has a value, and else 0."""
        count = np.maximum(weight.sum(axis=(0, 1)), 1)
        logs = past + floor
        geometric_mean = np.exp(_dot(np.log(logs, out=logs), weight) / count)
        offset = geometric_mean / 2 + floor
        np.log(np.add(past, offset, out=logs), out=logs)
        mean = _dot(logs, weight) / count
        logs -= mean
        logs *= weight
        return cls(offset, mean), logs

    def of(self, values: Values) -> Values:
        logs: Values = np.log(values + self.offset) - self.mean
        return logs


class Baseline:
    """Learnt from arrays shaped (days, hours, bands, variables, sensors), with NaN for no value.

    The large arrays are changed in place, since most of the time would otherwise go on allocating them.
    """

    def __init__(self, mae: Values, bias: Values, persistence_mae: Values, thresholds: Values) -> None:
        floor = thresholds[:, None] / np.float32(1000)
        weight = np.isfinite(mae).astype(np.float32)
        persistence_weight = weight * np.isfinite(persistence_mae)
        mae = np.fmax(mae, 0)
        self._scale, excess = _LogScale.fit(mae, weight, floor)
        self._persistence_scale, difficulty = _LogScale.fit(
            np.fmax(persistence_mae, 0), persistence_weight, floor
        )
        hours_by_time_of_day = weight.sum(axis=0)
        hours = hours_by_time_of_day.sum(axis=0)
        days = np.count_nonzero(weight.sum(axis=1), axis=0)
        is_known = (days >= _FEWEST_DAYS) & (hours >= _FEWEST_HOURS)

        # Least squares: first on how hard the hour was for persistence, then on the time of day.
        slope = _dot(excess, difficulty) / (_dot(difficulty, difficulty) + _SLOPE_PRIOR)
        self._slope = slope.clip(0, 1)
        difficulty *= self._slope
        excess -= difficulty
        self._profile = _smooth(excess.sum(axis=0)) / (_smooth(hours_by_time_of_day) + _PROFILE_PRIOR)
        excess -= self._profile
        excess.clip(-_LARGEST_EXCESS, _LARGEST_EXCESS, out=excess)
        excess *= weight

        inflation = 1 + _SHORT_HISTORY_PENALTY / np.maximum(days - 1, 1).astype(np.float32) ** 2
        self.variance = np.where(is_known, inflation * _squared_sums(excess) / np.maximum(hours, 1), np.inf)
        """The long-run variance of the hourly excess. It is infinite while there is too little history."""

        # fmin and fmax turn NaN into the bound, which the weight then cancels.
        bound = _LARGEST_ERROR * self._scale.offset
        known_hours = np.where(is_known, hours, np.nan).astype(np.float32)
        usual_mae = _dot(np.fmin(mae, bound), weight) / known_hours
        usual_bias = _dot(np.fmax(np.fmin(bias, bound), -bound), weight) / known_hours
        self.usual = Usual(np.maximum(usual_mae, floor), usual_bias)

    def excess(self, mae: Values, persistence_mae: Values) -> Values:
        """For the hours of a day: the logarithm of each one's error over the expected one."""
        difficulty = np.nan_to_num(self._persistence_scale.of(persistence_mae))
        expected = self._profile[: len(mae)] + self._slope * difficulty
        excess: Values = self._scale.of(mae) - expected
        return excess


def _squared_sums(excess: Values) -> Values:
    """Hours are correlated, so square their sums: over six hours or a day, whichever gives more."""
    quarters = excess.reshape(len(excess), 4, HOURS // 4, *excess.shape[2:]).sum(axis=2)
    days = quarters.sum(axis=1, keepdims=True)
    return np.maximum(_dot(quarters, quarters), _dot(days, days))


def _dot(first: Values, second: Values) -> Values:
    """The sum of their products over days and hours."""
    total: Values = np.einsum("dh...,dh...->...", first, second)
    return total


def _smooth(by_hour: Values) -> Values:
    return by_hour + (np.roll(by_hour, 1, axis=0) + np.roll(by_hour, -1, axis=0)) / 2
