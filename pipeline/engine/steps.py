"""A forecast's step, and the horizon that follows from a step."""

import numpy as np

from pipeline.core.arrays import Ints
from pipeline.core.clock import MINUTE

UNDECLARED = 1 << 62
"""Stands for no step. It is larger than any real one, so `minimum` passes over it."""


def horizon_of(lead: Ints, step: int | Ints) -> Ints:
    """ceil(lead / step - 0.01), at least 1. The hundredth forgives a forecaster that runs a little early.

    >>> horizon_of(np.array([1, 300, 303, 304, 600]), 300).tolist()
    [1, 1, 1, 2, 2]
    """
    horizon: Ints = np.add(lead, step - 1 - step // 100, dtype=np.int64)
    horizon //= step
    return np.maximum(horizon, 1, out=horizon)


def infer_steps(firsts: Ints, lead: Ints, declared: Ints) -> Ints:
    """Each forecast's step: as declared, else its smallest gap, else its lead.

    `lead` holds the leads of one forecast after another, each in rising order. `firsts` holds the index at
    which each forecast begins. An inferred step within 2% of a whole number of minutes is rounded to it.
    """
    gaps = np.diff(lead, prepend=0)
    gaps[firsts] = 0
    gaps[gaps == 0] = UNDECLARED
    smallest = np.minimum.reduceat(gaps, firsts)
    found = np.where(smallest < UNDECLARED, smallest, lead[firsts])
    whole_minutes = (found + MINUTE // 2) // MINUTE * MINUTE
    is_within_2_percent = abs(found - whole_minutes) * 50 <= whole_minutes
    return np.where(declared < UNDECLARED, declared, np.where(is_within_2_percent, whole_minutes, found))
