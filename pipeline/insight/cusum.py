"""Turns hours of excess error into an alarm that goes on and off, with a cumulative sum (CUSUM) each way.

An excess is the logarithm of an hour's error over the expected one. Each band of horizons adds up its
excess beyond a slack, and the alarm goes on when one of those sums (the evidence) reaches the limit. A second
sum (the recovery) then adds up how far the excess stays under half the fault's, in the band that shows the
fault best, and turns the alarm off. An hour without pairs changes nothing.

Both sums are in units of their limit, so that they decide at 1.
"""

import numpy as np

from pipeline.core.arrays import Bools
from pipeline.insight.hourly_history import Values

LEAST_SLACK = 0.31
"""An excess up to the slack is no evidence. Doubled errors have an excess of about 0.5."""
_SLACK_PER_VARIANCE, _MOST_SLACK = 0.35, 0.65
_LEAST_LIMIT, _LIMIT_PER_VARIANCE = 1.6, 4
"""Errors that wander, as they do with the weather, get more slack and a higher limit."""
_LIMIT_AFTER_A_JUMP = 2.5
_SMALLEST_FAULT = 2 * LEAST_SLACK
_LEAST_EXCESS, _MOST_EXCESS, _MOST_EVIDENCE, _MOST_RECOVERY = -1, 2, 0.45, 0.25
"""Bounds on one hour, so that no single hour decides."""


class Cusum:
    """Arrays are shaped (bands, variables, sensors), or (variables, sensors) for a whole series."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.degraded = np.zeros(shape[1:], bool)
        self.change_began = np.zeros(shape[1:], np.int32)
        """Where `degraded` has just changed: the hour in which the sum that changed it last left 0."""
        self._fired = np.zeros(shape, bool)
        self._evidence = np.zeros(shape, np.float32)
        self._evidence_since = np.zeros(shape, np.int32)
        self._recovery = np.zeros(shape[1:], np.float32)
        # Over the hours since the evidence left 0. Their quotient is the size of the fault.
        self._total_excess, self._hours = np.zeros((2, *shape), np.float32)

    def step(self, hour: int, excess: Values, variance: Values, after_jump: Values | None = None) -> None:
        """Take in an hour. `variance` is infinite while learning.

        `after_jump` is the excess as `Jumps` sees it, and NaN where the forecasts have not just jumped.
        """
        is_known = variance < np.inf
        has_pairs = np.isfinite(excess)
        excess = _bounded(excess)
        slack = np.minimum(LEAST_SLACK + _SLACK_PER_VARIANCE * variance, _MOST_SLACK)
        limit = _LEAST_LIMIT + _LIMIT_PER_VARIANCE * variance
        worst_excess, gain = excess, (excess - slack) / limit
        if after_jump is not None:
            after_jump = np.minimum(after_jump, _MOST_EXCESS)
            gain = np.fmax(gain, (after_jump - LEAST_SLACK) / np.minimum(limit, _LIMIT_AFTER_A_JUMP))
            worst_excess = np.fmax(excess, after_jump)

        np.copyto(self._evidence_since, hour, where=self._evidence == 0)
        evidence = self._evidence + np.minimum(gain, _MOST_EVIDENCE) * has_pairs
        self._evidence = np.minimum(np.maximum(evidence, 0), 1) * is_known
        self._fired = (self._fired | (self._evidence >= 1)) & is_known
        is_suspect = self._fired | (self._evidence > 0)
        self._total_excess = (self._total_excess + excess * has_pairs) * is_suspect
        self._hours = (self._hours + has_pairs) * is_suspect

        if self._fired.any() or self.degraded.any():
            self._switch(hour, worst_excess, limit, has_pairs)

    def _switch(self, hour: int, excess: Values, limit: Values, has_pairs: Bools) -> None:
        """Turn `degraded` on where a band has fired, and off where the series has recovered."""
        np.copyto(self.change_began, hour, where=self._recovery == 0)
        onset = np.where(self._fired, self._evidence_since, hour).min(axis=0)
        np.copyto(self.change_began, onset, where=~self.degraded)

        size = np.maximum(self._total_excess / np.maximum(self._hours, 1), _SMALLEST_FAULT)
        weight = (self._fired & has_pairs) * size / _SMALLEST_FAULT / limit
        clearest_band = (weight * size).argmax(axis=0)[None]
        gain = np.take_along_axis((size / 2 - excess) * weight, clearest_band, axis=0)[0]
        self._recovery = np.maximum(self._recovery + np.minimum(gain, _MOST_RECOVERY), 0)

        goes_on = self._recovery < 1
        self._fired &= goes_on
        self._evidence *= goes_on
        self.degraded = np.asarray(self._fired.any(axis=0))
        self._recovery *= self.degraded


def _bounded(excess: Values) -> Values:
    """NaN becomes the lower bound."""
    return np.minimum(np.fmax(excess, _LEAST_EXCESS), _MOST_EXCESS)
