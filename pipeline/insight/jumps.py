"""Notices that a forecaster has changed, from its forecasts alone.

A revision is the change from one forecast of a valid time to the next. A weather service's errors wander
so much that a new bias takes days to show in them, but its revisions are small, and the first biased
forecast stands out at once. Such a jump is no alarm: for a day, the errors need less evidence.
"""

from typing import NamedTuple, Self

import numpy as np

from pipeline.core.arrays import Bools
from pipeline.insight.baseline import REFERENCE_DAYS, Usual
from pipeline.insight.cusum import LEAST_SLACK
from pipeline.insight.hourly_history import HOURS, Values

_TIMES_THE_MEAN, _TIMES_THE_LARGE, _TIMES_THE_MAE = 4.5, 1.7, 0.6
"""A jump is over all of these: the mean revision, a large one, and the usual MAE."""
_LARGE_RANK = 3
"""The third largest counts as large, so that an earlier fault and its repair hide no later one."""
_JUMPY = 1.2
"""A forecaster whose large revisions are over so many MAEs follows the readings: its jumps say nothing."""
_LEAST_NEW_BIAS = 0.25
"""In MAEs. A shift that leaves less bias than this on its own side is a repair."""
_NEVER = np.iinfo(np.int32).min // 2


class JumpLimits(NamedTuple):
    """Shaped (bands, variables, sensors), and NaN where no revision is a jump."""

    size: Values
    shift: Values

    @classmethod
    def fit(cls, size: Values, shift: Values, usual: Usual) -> Self:
        """From the mean absolute and mean signed revisions, shaped (hours, variables, sensors)."""
        size_limit, large_size = _limit(size, usual)
        shift_limit, _ = _limit(np.abs(shift), usual)
        is_steady = large_size < _JUMPY * usual.mae
        return cls(np.where(is_steady, size_limit, np.nan), np.where(is_steady, shift_limit, np.nan))


def _limit(past: Values, usual: Usual) -> tuple[Values, Values]:
    """The limit, and a large revision."""
    count = np.isfinite(past).sum(axis=0)
    past = np.fmax(past, 0)
    mean = past.sum(axis=0) / np.where(count >= _LARGE_RANK, count, np.nan)
    large = np.partition(past, -_LARGE_RANK, axis=0)[-_LARGE_RANK]
    limit = np.maximum(_TIMES_THE_MEAN * mean, _TIMES_THE_LARGE * large)
    return np.maximum(limit, _TIMES_THE_MAE * usual.mae), large


class Jumps:
    """The last jump of each series. Arrays are shaped (bands, variables, sensors)."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._hour = np.full(shape, _NEVER, np.int32)
        self._direction = np.zeros(shape, np.int8)
        """1 if the forecasts shifted up, -1 if down, and 0 if they moved both ways."""

    def note(
        self, hour: int, size: Values, shift: Values, limits: JumpLimits, usual: Usual, degraded: Bools
    ) -> None:
        """Take in the revisions of the forecasts that were issued in an hour."""
        has_shifted = np.abs(shift) > limits.shift
        has_jumped = has_shifted | (size > limits.size)
        if not has_jumped.any():
            return
        direction = np.where(has_shifted, np.sign(shift), 0).astype(np.int8)
        is_repair = has_shifted & ((usual.bias + shift) * direction < _LEAST_NEW_BIAS * usual.mae)
        is_rollback = (direction * self._direction < 0) & (hour - self._hour < REFERENCE_DAYS * HOURS)
        is_suspect = has_jumped & ~is_repair & ~is_rollback & ~degraded
        self._hour[is_suspect] = hour
        self._direction = np.where(is_suspect, direction, self._direction * ~is_rollback)
        self._hour[is_rollback] = _NEVER

    def excess(self, hour: int, bias: Values, usual: Usual) -> Values | None:
        """For a day after a jump, how far the hour's bias bears it out; NaN at other times.

        A bias on the jump's side of both 0 and the usual bias is evidence, so the slack is added back.
        """
        is_recent = hour - self._hour <= HOURS
        if not is_recent.any():
            return None
        beyond_usual = self._direction * bias - np.maximum(self._direction * usual.bias, 0)
        excess = np.where(self._direction == 0, -np.inf, beyond_usual / usual.mae + LEAST_SLACK)
        return np.where(is_recent, excess, np.nan).astype(np.float32)
