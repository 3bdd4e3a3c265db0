"""What is normal for a series of hourly errors, and how far an hour exceeds it.

Errors are taken as logarithms, so that only ratios count and one wild hour weighs little. An hour's
expected error follows from the series' usual level, the time of day, and how restless the readings
were: a room that is being aired is hard to forecast, and that is no fault of the model.
"""

from typing import NamedTuple, Self

import numpy as np

from pipeline.insight.hourly_history import HOURS, HourlyValues

REFERENCE_DAYS = 21
_FEWEST_DAYS, _FEWEST_HOURS = 3, 10
_EXCUSE = -0.3, 1
"""The least and the most that calm or volatility can add to the expected error."""
_WILDEST = 2
"""No hour of the past counts as further than this from the expected one."""
_LEAST_EVIDENCE, _EVIDENCE_A_VARIANCE = 1.5, 6.5
_PROFILE_PRIOR, _SLOPE_PRIOR = 6, 2
"""These pull the daily cycle and the effect of volatility towards none while there is little past."""
_CAUTION = 12
"""A few days understate the variance, which is therefore raised by this share over their square."""


class _Logarithm(NamedTuple):
    """The logarithm relative to its mean. An offset keeps values near 0 from looking extreme."""

    offset: HourlyValues
    mean: HourlyValues

    @classmethod
    def fit(cls, past: HourlyValues, floor: HourlyValues) -> tuple[Self, HourlyValues, HourlyValues]:
        """Also gives the past's logarithms, and its weights: both are 0 where there is no value."""
        weight, past = (past == past).astype(np.float32), np.fmax(past, 0)
        count, work = np.maximum(weight.sum(axis=(0, 1)), 1), past + floor
        offset = np.exp(_dot(np.log(work, out=work), weight) / count) / 4 + floor
        np.log(np.add(past, offset, out=work), out=work)
        mean = _dot(work, weight) / count
        work -= mean
        work *= weight
        return cls(offset, mean), work, weight

    def of(self, values: HourlyValues) -> HourlyValues:
        return np.asarray(np.log(values + self.offset) - self.mean, np.float32)


class Baseline:
    """Learnt from arrays shaped (days, hours, bands, variables, slots), with NaN for no value."""

    def __init__(self, errors: HourlyValues, volatility: HourlyValues, thresholds: HourlyValues) -> None:
        floor = np.asarray(thresholds[:, None] / 200, np.float32)
        self._errors, excess, weight = _Logarithm.fit(errors, floor)
        self._volatility, restless, _ = _Logarithm.fit(volatility, floor)
        by_hour = weight.sum(axis=0)
        hours, days = by_hour.sum(axis=0), np.count_nonzero(weight.sum(axis=1), axis=0)

        self._slope = (_dot(excess, restless) / (_dot(restless * restless, weight) + _SLOPE_PRIOR)).clip(0, 1)
        excess -= self._slope * restless
        excess *= weight
        self._profile = _smooth(excess.sum(axis=0)) / (_smooth(by_hour) + _PROFILE_PRIOR)
        excess -= self._profile
        excess.clip(-_WILDEST, _WILDEST, out=excess)
        excess *= weight

        # Hours err together, so the variance that counts is that of their sums: by quarter or by whole day.
        quarters = excess.reshape(len(excess), 4, HOURS // 4, *hours.shape).sum(axis=2)
        squares = np.maximum(_dot(quarters, quarters), np.square(quarters.sum(axis=1)).sum(axis=0))
        variance = squares / np.maximum(hours, 1) * (1 + _CAUTION / np.maximum(days - 1, 1) ** 2)
        self.known = (days >= _FEWEST_DAYS) & (hours >= _FEWEST_HOURS)
        self.enough = np.where(self.known, _LEAST_EVIDENCE + _EVIDENCE_A_VARIANCE * variance, np.inf)
        """The evidence that sounds the alarm."""

    def excess(self, errors: HourlyValues, volatility: HourlyValues) -> HourlyValues:
        """For the hours of a day: the logarithm of each one's error over the expected one."""
        excuse = (self._slope * np.nan_to_num(self._volatility.of(volatility))).clip(*_EXCUSE)
        excess: HourlyValues = self._errors.of(errors) - self._profile[: len(errors)] - excuse
        return excess


def _dot(first: HourlyValues, second: HourlyValues) -> HourlyValues:
    total: HourlyValues = np.einsum("dh...,dh...->...", first, second)
    return total


def _smooth(by_hour: HourlyValues) -> HourlyValues:
    return by_hour + (np.roll(by_hour, 1, axis=0) + np.roll(by_hour, -1, axis=0)) / 2
