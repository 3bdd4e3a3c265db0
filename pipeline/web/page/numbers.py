"""Arrays on their way to the page. The JSON encoder writes NaN as null."""

import numpy as np

from pipeline.core.arrays import Floats, Ints

_DIGITS = 6


@np.errstate(all="ignore")
def short(values: Floats) -> list[float]:
    """Without the digits that nobody reads. Whole numbers stay exact.

    >>> short(np.array([1 / 3, 123456789, 0, 1e38]))
    [0.333333, 123456789.0, 0.0, 1e+38]
    """
    scale = 10 ** np.clip(_DIGITS - 1 - np.floor(np.log10(np.abs(values))), 0, 22)
    rounded: list[float] = (np.round(values * scale) / scale).tolist()
    return rounded


def spread(count: int, most: int) -> Ints:
    """At most so many places, evenly apart, with the first and the last among them.

    >>> spread(240, 4).tolist(), spread(2, 4).tolist()
    ([0, 80, 159, 239], [0, 1])
    """
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)
