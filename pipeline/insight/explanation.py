"""Says what changed in an episode, by setting its hours beside the usual ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Bools, Floats
from pipeline.insight.hourly_errors import FIRST_HORIZONS
from pipeline.insight.results import ChangeKind

_LARGE_SHIFT, _ONE_SIDED = 0.6, 0.8
"""Errors run high or low if the bias has moved by the first share of their MAE, or makes up the second."""
_WORSE, _MUCH_WORSE = 1.3, 2
"""Ratios of the MAE to the usual one."""
_KIND_TEXT = {"high": "Running high", "low": "Running low", "scatter": "More scatter"}


@dataclass(frozen=True, slots=True)
class Errors:
    """A series' errors in some hours, beside its usual ones."""

    mae: float
    usual_mae: float
    bias: float
    usual_bias: float

    @property
    def ratio(self) -> float:
        return self.mae / self.usual_mae

    @property
    def rise(self) -> float:
        return self.mae - self.usual_mae

    @property
    def kind(self) -> ChangeKind:
        shift = self.bias - self.usual_bias
        is_biased = abs(shift) >= _LARGE_SHIFT * self.mae or abs(self.bias) >= _ONE_SIDED * self.mae
        if not is_biased or shift * self.bias <= 0:
            return "scatter"
        return "high" if shift > 0 else "low"

    def has_worsened_like(self, other: "Errors") -> bool:
        """Weather or a sensor's fault adds about as much to each model's errors, or multiplies them all."""
        return self.ratio >= _MUCH_WORSE or (self.ratio >= _WORSE and self.rise >= other.rise / 2)


@dataclass(frozen=True, slots=True)
class BandErrors:
    """`Errors` for each band of horizons."""

    pairs: Floats
    """0 for a band that has no pairs, or no usual errors."""
    figures: Floats
    """Shaped (the fields of `Errors`, bands)."""

    def pooled(self, bands: Bools | None = None) -> Errors:
        bands = self.pairs > 0 if bands is None else bands
        return Errors(*(self.figures[:, bands] @ self.pairs[bands] / self.pairs[bands].sum()).tolist())

    def hit(self) -> Bools:
        """The bands whose MAE or bias has moved clearly, and at least the one that has moved most."""
        mae, usual_mae, bias, usual_bias = self.figures
        moved = np.maximum(mae - usual_mae, np.abs(bias - usual_bias) / 2) / usual_mae
        moved = np.where(self.pairs > 0, moved, -np.inf)
        return np.asarray(moved >= min(_WORSE - 1, moved.max()))

    def horizons_hit(self) -> tuple[int, int | None]:
        """The first and the last. None stands for the last that has pairs."""
        hit, present = np.flatnonzero(self.hit()), np.flatnonzero(self.pairs)
        first = 1 if hit[0] == present[0] else FIRST_HORIZONS[hit[0]]
        return first, None if hit[-1] == present[-1] else FIRST_HORIZONS[hit[-1] + 1] - 1


def describe_change(
    kind: ChangeKind,
    first_horizon: int,
    last_horizon: int | None,
    version: str | None,
    others: Sequence[bool],
) -> str:
    """The part of the explanation that has no figures. `others` says of each other model if it worsened.

    >>> describe_change("high", 1, None, "1.1", [False])
    'Running high at all horizons after version 1.1 was deployed, while no other model there worsened'
    >>> describe_change("scatter", 2, 9, None, [])
    'More scatter at horizons 2 to 9'
    """
    text = f"{_KIND_TEXT[kind]} {_describe_horizons(first_horizon, last_horizon)}"
    if version is not None:
        text += f" after version {version} was deployed"
    if not others:
        return text
    if all(others):
        return f"{text}; every other model there worsened too, which points to the weather or the sensor"
    if any(others):
        return f"{text}; some other models there worsened too, which may point to the weather or the sensor"
    return f"{text}, while no other model there worsened"


def _describe_horizons(first: int, last: int | None) -> str:
    if last is None:
        return "at all horizons" if first == 1 else f"from horizon {first} on"
    return f"at horizon {first}" if first == last else f"at horizons {first} to {last}"


def describe_size(errors: Errors) -> str:
    """
    >>> describe_size(Errors(0.931, 0.3, 0.9, -0.012))
    'MAE 3.1 times the usual (0.931 against 0.3; bias +0.9 against -0.012)'
    """
    bias = "" if errors.kind == "scatter" else f"; bias {errors.bias:+.2g} against {errors.usual_bias:+.2g}"
    return f"MAE {errors.ratio:.3g} times the usual ({errors.mae:.3g} against {errors.usual_mae:.3g}{bias})"
