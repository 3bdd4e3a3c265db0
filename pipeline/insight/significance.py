"""A Diebold-Mariano test that keeps its level when errors are strongly correlated in time.

The variance of the mean is estimated from the series' slowest few cosine waves, and the statistic is
read against Student's t with as many degrees of freedom (the equal-weighted cosine estimator). The more
persistent the series, the fewer waves are slow enough to be used.
"""

import math

import numpy as np

from pipeline.core.arrays import Floats

_FEWEST_WAVES, _MOST_WAVES = 2, 16
_INDEPENDENT_VALUES_PER_WAVE = 5


def p_value(totals: Floats, cases: Floats) -> float:
    """Two-sided, for a mean difference of 0. Each entry sums the cases of one block of time, in order."""
    mean = totals.sum() / cases.sum()
    residual = totals - mean * cases
    if not (scale := np.abs(residual).max()):
        return float(mean == 0)
    residual, size = residual / scale, len(totals)
    correlation = max(float(residual[1:] @ residual[:-1] / (residual @ residual)), 0)
    independent = size * (1 - correlation) / (1 + correlation)
    waves = min(max(int(independent / _INDEPENDENT_VALUES_PER_WAVE), _FEWEST_WAVES), _MOST_WAVES)
    angles = np.outer(np.arange(1, waves + 1), np.arange(size) + 0.5) * (np.pi / size)
    spread = math.sqrt(2 * np.mean(np.square(np.cos(angles) @ residual))) * scale
    return student_tails(math.atan2(abs(totals.sum()), spread * math.sqrt(waves)), waves)


def student_tails(angle: float, freedom: int) -> float:
    """P(|T| > t), where tan(angle) = t / sqrt(freedom). For whole degrees of freedom it is a finite sum.

    >>> round(student_tails(math.atan(3.182 / math.sqrt(3)), 3), 4)
    0.05
    """
    odd = freedom % 2
    term, total = math.cos(angle) ** odd, 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    inside = math.sin(angle) * total
    return max(1 - ((angle + inside) * 2 / math.pi if odd else inside), 0.0)
