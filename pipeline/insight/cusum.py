"""Turns hours of excess error into an alarm that goes on and off, with a cumulative sum each way.

An excess is the logarithm of an hour's error over the expected one. Going on, each band of horizons
gathers evidence of its own. Going off, the band that shows the fault best decides: the larger the fault
was, the sooner a sound hour tells that it is over. An hour without pairs changes nothing.
"""

import numpy as np

from pipeline.core.arrays import Bools
from pipeline.insight.hourly_history import HourlyValues

_SMALLEST_FAULT = 0.9
"""The excess that the alarm is made to find: about tripled errors. Half of it speaks for neither side."""
_LEAST_EXCESS, _MOST_EXCESS, _MOST_EVIDENCE, _MOST_RECOVERY = -1, 4, 2, 1 / 4
"""Bounds on one hour, so that no single hour decides."""


class Cusum:
    """Arrays are shaped (bands, variables, slots)."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.fired = np.zeros(shape, bool)
        self._evidence, self._total, self._hours = np.zeros((3, *shape))
        self._recovery = np.zeros(shape[1:])

    def step(self, excess: HourlyValues, enough: HourlyValues) -> Bools:
        """Take in an hour, and tell which series are degraded. `enough` is infinite while learning."""
        seen = excess == excess
        excess = np.minimum(np.fmax(excess, _LEAST_EXCESS), _MOST_EXCESS)
        gain = (np.minimum(excess, _MOST_EVIDENCE) - _SMALLEST_FAULT / 2) * seen / enough
        self._evidence = np.minimum(np.maximum(self._evidence + gain, 0), 1) * (enough < np.inf)
        self.fired = (self.fired | (self._evidence >= 1)) & (enough < np.inf)
        suspect = self.fired | (self._evidence > 0)
        self._total = (self._total + excess * seen) * suspect
        self._hours = (self._hours + seen) * suspect
        if self.fired.any():
            self._recover(excess, enough, self.fired & seen)
        degraded = np.asarray(self.fired.any(axis=0))
        self._recovery *= degraded
        return degraded

    def _recover(self, excess: HourlyValues, enough: HourlyValues, witness: Bools) -> None:
        size = np.maximum(self._total / np.maximum(self._hours, 1), _SMALLEST_FAULT)
        weight = witness * size / _SMALLEST_FAULT / enough
        best = (weight * size).argmax(axis=0)[None]
        gain = np.take_along_axis((size / 2 - excess) * weight, best, axis=0)[0]
        self._recovery = np.maximum(self._recovery + np.minimum(gain, _MOST_RECOVERY), 0)
        goes_on = self._recovery < 1
        self.fired &= goes_on
        self._evidence *= goes_on
