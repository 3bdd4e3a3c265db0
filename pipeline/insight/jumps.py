"""Notices that a forecaster has changed, from its forecasts alone.

A revision is the change from one forecast of a valid time to the next. A weather service's errors wander
so much that a new bias takes days to show in them, but its revisions are small, and the first biased
forecast stands out at once. Such a jump is no alarm: for a day, the errors need less evidence.
"""

from typing import NamedTuple, Self

import numpy as np

from pipeline.core.arrays import Bools
from pipeline.insight.baseline import Usual
from pipeline.insight.cusum import LEAST_SLACK
from pipeline.insight.hourly_errors import Revisions
from pipeline.insight.hourly_history import HOURS, Values

_TIMES_THE_MEAN, _TIMES_THE_LARGE, _TIMES_THE_MAE = 4.5, 1.7, 0.6
"""A jump exceeds all of these multiples: of the mean revision, of a large one, and of the usual MAE."""
_LARGE_RANK = 3
"""The third largest counts as large, so that an earlier fault and its repair hide no later one."""
_LARGEST_STEADY_REVISION = 1.2
"""In MAEs. A forecaster with larger revisions follows the readings, so its jumps are ignored."""
_LEAST_NEW_BIAS = 0.25
"""In MAEs. A shift up is a repair if the bias is then below this, and likewise a shift down."""
_NEVER = np.iinfo(np.int32).min // 2


class JumpLimits(NamedTuple):
    """A revision's size or shift is a jump above these; never where NaN. Shaped (variables, sensors)."""

    size: Values
    shift: Values
    usual: Usual
    """Averaged over the bands, since revisions are not kept by band."""

    @classmethod
    def fit(cls, past: Revisions, by_band: Usual) -> Self:
        usual = Usual(*map(_mean, by_band))
        size, large_size = _limit(past.size, usual.mae)
        shift, _ = _limit(np.abs(past.shift), usual.mae)
        is_steady = large_size < _LARGEST_STEADY_REVISION * usual.mae
        return cls(np.where(is_steady, size, np.nan), np.where(is_steady, shift, np.nan), usual)


def _limit(past: Values, mae: Values) -> tuple[Values, Values]:
    """The limit, and a large revision."""
    large = np.partition(np.fmax(past, 0), -_LARGE_RANK, axis=0)[-_LARGE_RANK]
    limit = np.maximum(_TIMES_THE_MEAN * _mean(past), _TIMES_THE_LARGE * large)
    return np.maximum(limit, _TIMES_THE_MAE * mae), large


@np.errstate(invalid="ignore")
def _mean(values: Values) -> Values:
    """Along the first axis, of those that are not NaN."""
    mean: Values = np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0, dtype=np.float32)
    return mean


class Jumps:
    """The last jump of each series. Arrays are shaped (variables, sensors)."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._hour = np.full(shape, _NEVER, np.int32)
        self._direction = np.zeros(shape, np.int8)
        """1 if the forecasts shifted up, -1 if down, and 0 if they moved both ways."""
        # Over all hours and bands since a shift. Their quotient is the bias that it has left.
        self._total_bias, self._biases = np.zeros((2, *shape), np.float32)

    def excess(self, hour: int, excess: Values, bias: Values, usual: Usual) -> Values | None:
        """Take in an hour's errors by band. Returns their excess for a day after a jump, and else NaN.

        After a shift, the excess is the bias in that direction, beyond both 0 and the usual bias. All of
        that is evidence, so the slack that the CUSUM will subtract is added here.
        """
        if self._direction.any():
            self._total_bias += np.nansum(bias, axis=0)
            self._biases += np.isfinite(bias).sum(axis=0)
        is_recent = hour - self._hour <= HOURS
        if not is_recent.any():
            return None
        beyond_usual = self._direction * bias - np.maximum(self._direction * usual.bias, 0)
        # Errors that are smaller than expected speak against a fault, on whichever side they lie.
        one_sided = beyond_usual / usual.mae + LEAST_SLACK + np.minimum(excess, 0)
        return np.where(is_recent, np.where(self._direction == 0, excess, one_sided), np.nan)

    def add_revisions(
        self, hour: int, size: Values, shift: Values, limits: JumpLimits, degraded: Bools
    ) -> None:
        """Take in the revisions of the forecasts that were issued in an hour."""
        has_shifted = np.abs(shift) > limits.shift
        has_jumped = has_shifted | (size > limits.size)
        if not has_jumped.any():
            return
        usual = limits.usual
        direction = np.where(has_shifted, np.sign(shift), 0).astype(np.int8)
        # A shift is no fault if it cancels the usual bias, or the bias that an earlier shift has left.
        is_repair = has_shifted & ((usual.bias + shift) * direction < _LEAST_NEW_BIAS * usual.mae)
        left = self._total_bias / np.where(self._biases > 0, self._biases, np.nan) - usual.bias
        is_rollback = (direction * self._direction < 0) & (np.abs(left + shift) < np.abs(left))
        is_suspect = ~is_repair & ~is_rollback & ~degraded

        np.copyto(self._hour, np.where(is_suspect, hour, _NEVER), "unsafe", has_jumped)
        np.copyto(self._direction, direction * is_suspect, where=has_jumped)
        self._total_bias[has_jumped] = self._biases[has_jumped] = 0
