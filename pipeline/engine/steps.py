"""A forecast's step, a model's step, and the horizon that follows from them."""

from collections import Counter

import numpy as np

from pipeline.core.arrays import Ints, groups, narrow
from pipeline.core.clock import BEGINNING, MINUTE
from pipeline.engine.timeline import Timeline

UNDECLARED = 1 << 62
"""In place of a step, so that the smallest of several declarations is found with `minimum`."""


def horizon_of(lead: Ints, step: int) -> Ints:
    """ceil(lead / step - 0.01), at least 1. The hundredth forgives a forecaster that runs a little early.

    >>> horizon_of(np.array([1, 300, 303, 304, 600]), 300).tolist()
    [1, 1, 1, 2, 2]
    """
    return np.maximum((lead + (step - 1 - step // 100)) // step, 1)


def infer_steps(firsts: Ints, lead: Ints, declared: Ints) -> Ints:
    """Each forecast's step: as declared, else its smallest gap, else its lead.

    `lead` holds the forecasts' leads one forecast after another, each in rising order; `firsts` says
    where each begins.
    """
    gaps = np.diff(lead, prepend=0)
    gaps[firsts] = 0
    gaps[gaps == 0] = UNDECLARED
    smallest = np.minimum.reduceat(gaps, firsts)
    found = np.where(smallest < UNDECLARED, smallest, lead[firsts])
    whole = (found + MINUTE // 2) // MINUTE * MINUTE
    return np.where(declared < UNDECLARED, declared, np.where(abs(found - whole) * 50 <= whole, whole, found))


class StepVotes:
    """How many of a model's retained forecasts have each step."""

    def __init__(self) -> None:
        self._counts: Counter[int] = Counter()
        self.votes = Timeline(np.empty(0, np.uint8), np.empty(0, np.int8))
        """Last valid time, step, and 1 or -1: a forecast that grows takes back its earlier vote."""

    def vote(self, last_valid: Ints, steps: Ints, weight: int) -> None:
        weights = np.full(len(steps), weight)
        self.votes.add(last_valid, narrow(steps), weights.astype(np.int8))
        self._count(steps, weights)

    def expire(self, cutoff: int) -> None:
        _, steps, weights = self.votes.between(BEGINNING, cutoff - 1)
        self._count(steps, -weights)
        self.votes.drop_before(cutoff)

    def commonest(self) -> int:
        """Ties go to the smaller step."""
        return min(self._counts, key=lambda step: (-self._counts[step], step))

    def _count(self, steps: Ints, weights: Ints) -> None:
        for step, rows in groups(steps):
            self._counts[step] += int(weights[rows].sum())
            if not self._counts[step]:
                del self._counts[step]
