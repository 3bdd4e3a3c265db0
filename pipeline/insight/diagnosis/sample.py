"""The newest rows of a table: few enough to be read at once."""

from typing import NamedTuple, Self

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints
from pipeline.core.clock import DAY, SECOND
from pipeline.core.spans import Span
from pipeline.engine import Engine, ForecastShard, TimeTable

_MOST_ROWS = 50_000


class Sample(NamedTuple):
    """Points and their observations, as in `Pairs`."""

    slot: Ints
    issued: Ints
    valid: Ints
    late: Bools
    forecast: Floats
    observed: Floats

    @classmethod
    def of(cls, engine: Engine, forecasts: ForecastShard, now: int) -> Self | None:
        """Up to the last point that a reading could have scored."""
        newest = min(now, int(forecasts.sensors.series(now).newest.max())) + forecasts.reach()[1]
        length = max(DAY, 4 * forecasts.step, *engine.settings.windows)
        pieces = [
            (pairs.sensor.codes, pairs.issued, pairs.valid, pairs.late, pairs.forecast, pairs.observed)
            for pairs in forecasts.pairs(*recent(forecasts.points, newest, length, engine.cutoff - 1))
        ]
        return (
            cls(*(np.concatenate(parts, axis=-1) for parts in zip(*pieces, strict=True))) if pieces else None
        )


def recent(rows: TimeTable, now: int, length: int, earliest: int) -> Span:
    """A range of at most this length that ends at the last row up to now."""
    end = last if (last := rows.last(earliest, now)) is not None else now
    halvings = [length]
    while halvings[-1] > SECOND:
        halvings.append(halvings[-1] // 2)
    # From the shortest up, since an extent reads the stored page at each of its ends.
    length = halvings.pop()
    while halvings and not ((extent := rows.extent(end - halvings[-1], end)) and extent.rows > _MOST_ROWS):
        length = halvings.pop()
    return end - length, end
