"""Two small forecasters. Each is handed the past, shaped (hours, variables), and nothing else."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pipeline.core.arrays import Floats, Ints

STEPS = 12
LEVELS = (0.1, 0.9)
MEMORY = 25
"""The hours that a forecast needs."""
TRAINING = 21 * 24

SIZES = {"seasonal": {"parameters": 1, "features": 3}, "ridge": {"parameters": 15, "features": 14}}
"""Of the formula for one variable at one step."""

_FADE = 0.85
_LAGS = np.array([0, 1, 2, 23])
_PENALTY = 3.0


def seasonal(past: Floats) -> Floats:
    """Yesterday at the same hour, plus a fading share of how today differs from yesterday."""
    fade = _FADE ** np.arange(1, STEPS + 1)[:, None]
    forecast: Floats = past[-24 : STEPS - 24] + fade * (past[-1] - past[-25])
    return forecast


class Ridge:
    """A ridge regression for each variable and step. Its intervals are quantiles of its training errors."""

    def __init__(self, past: Floats, hour: int) -> None:
        """`hour` is that of the last row, counted from any midnight."""
        windows = sliding_window_view(past, MEMORY + STEPS, axis=0).swapaxes(1, 2)
        inputs = _features(windows[:, :MEMORY], hour - STEPS - np.arange(len(windows))[::-1])
        changes = (windows[:, MEMORY:] - windows[:, MEMORY - 1, None]).reshape(len(windows), -1)
        self._centre, self._scale, self._drift = inputs.mean(axis=0), inputs.std(axis=0), changes.mean(axis=0)
        inputs, changes = (inputs - self._centre) / self._scale, changes - self._drift
        penalty = _PENALTY * np.eye(inputs.shape[1])
        self._weights = np.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ changes)
        self.margins = np.quantile(changes - inputs @ self._weights, LEVELS, axis=0).reshape(2, STEPS, -1)
        """What to add to a forecast for each of LEVELS."""

    def forecast(self, past: Floats, hour: int) -> Floats:
        inputs = (_features(past[None, -MEMORY:], np.array([hour])) - self._centre) / self._scale
        forecast: Floats = past[-1] + (inputs @ self._weights + self._drift).reshape(STEPS, -1)
        return forecast


def _features(windows: Floats, hours: Ints) -> Floats:
    """Some recent readings, the last day's mean and the time of day."""
    angles = 2 * np.pi * (hours % 24)[:, None] * np.array([1, 2]) / 24
    recent = windows[:, -1 - _LAGS].reshape(len(windows), -1)
    return np.hstack([recent, windows[:, -24:].mean(axis=1), np.sin(angles), np.cos(angles)])
