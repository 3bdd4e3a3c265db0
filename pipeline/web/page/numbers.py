"""Arrays on their way to the page. The JSON encoder writes NaN as null."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pipeline.core.arrays import Floats, Ints
from pipeline.engine import Table

MOST_HORIZONS = 400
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


def scores_view(
    tables: tuple[Table, Table] | None, row: int, most: int, names: Iterable[str] | None = None
) -> dict[str, Any]:
    """One variable of a summary and of a table by horizon, at up to `most` horizons with points due."""
    if tables is None:
        return {"summary": {}, "events": {}, "by_horizon": {"total": 0, "horizon": [], "scores": {}}}
    summary, table = tables
    assert table.horizon is not None
    due = np.flatnonzero(table.scores["due"][row])
    shown = due[spread(len(due), most)]
    scores = {name: table.scores[name][row, shown] for name in names or table.scores if name in table.scores}
    return {
        "summary": {name: short(values[row])[0] for name, values in summary.scores.items()},
        "events": {
            name: {key: short(values)[0] for key, values in event.scores.items()}
            for name, event in summary.events.items()
            if event.variable == row
        },
        "by_horizon": {
            "total": len(due),
            "horizon": table.horizon[shown].tolist(),
            "scores": {name: short(values) for name, values in scores.items()},
        },
    }
