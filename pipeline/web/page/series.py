"""Values over time, in a bounded number of points.

A long series is cut into equal stretches, each with its mean, lowest and highest value, so no spike is lost.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.core.arrays import Floats, Ints, run_starts
from pipeline.engine import Engine, Pairs
from pipeline.web.page.numbers import short

MOST_POINTS = 2100
"""A week at five minutes fits."""
_STRETCHES = 700


@dataclass(frozen=True)
class Series:
    start: int = 0
    end: int = 0
    pieces: Iterable[tuple[Ints, Floats]] = ()
    """Times, with rows for the value and the two ends of its interval."""

    @classmethod
    def of_readings(cls, engine: Engine, sensor: str, row: int, start: int, end: int) -> "Series":
        for shard in engine.sensor_shards([sensor]):
            if extent := shard.readings.extent(start, end):
                slots = shard.slots_of([sensor])
                rows = (shard.readings.between(*piece, slots) for piece in shard.readings.pieces(start, end))
                return cls(*extent[:2], (_with_interval(time, values[row]) for time, _, values in rows))
        return cls()

    @classmethod
    def of_forecasts(
        cls, engine: Engine, model: str, sensor: str, horizon: int, row: int, start: int, end: int
    ) -> "Series":
        def piece(pairs: Pairs) -> tuple[Ints, Floats]:
            chosen = np.flatnonzero(pairs.horizon == horizon)
            _, layers = pairs.quantiles.of_points(chosen).layers()
            return _with_interval(pairs.valid[chosen], pairs.forecast[row, chosen], layers[:, row])

        for shard in engine.forecast_shards(model, [sensor]):
            if extent := shard.points.extent(start, end):
                return cls(*extent[:2], map(piece, engine.pairs(model, start, end, [sensor])))
        return cls()

    def view(self) -> dict[str, Any]:
        """`low` and `high` span the quantiles, `min` and `max` a stretch; absent if they have no value."""
        thinned = _Stretches(self.start, self.end)
        exact, count = [(np.empty(0, np.int64), np.empty((3, 0)))], 0
        for time, values in (piece for piece in self.pieces if len(piece[0])):
            thinned.add(time, values)
            count += len(time)
            exact += [(time, values)] if count <= MOST_POINTS else []
        if count <= MOST_POINTS:
            time, values = (np.concatenate(column, axis=-1) for column in zip(*exact, strict=True))
        else:
            time, values = thinned.result()
        columns = zip(("value", "low", "high", "min", "max"), values, strict=False)
        given = {name: short(column) for name, column in columns if not np.isnan(column).all()}
        return {"count": count, "time": time.tolist(), "value": []} | given


def _with_interval(time: Ints, value: Floats, quantiles: Floats | None = None) -> tuple[Ints, Floats]:
    """Only where the value is finite."""
    layers = (
        np.empty((0, len(time))) if quantiles is None else np.where(np.isfinite(quantiles), quantiles, np.nan)
    )
    ends: Iterable[Floats] = (pick.reduce(layers, initial=np.nan) for pick in (np.fmin, np.fmax))
    kept = np.isfinite(value)
    return time[kept], np.stack([value, *ends])[:, kept]


class _Stretches:
    def __init__(self, start: int, end: int) -> None:
        self._start, self._length = start, (end - start) // _STRETCHES + 1
        self._totals, self._counts = np.zeros((2, 4, _STRETCHES))
        self._lowest, self._highest = np.full((2, _STRETCHES), np.nan)

    def add(self, time: Ints, values: Floats) -> None:
        """The times are in order."""
        stretch = (time - self._start) // self._length
        firsts = run_starts(stretch)
        at, terms = stretch[firsts], np.vstack([time - self._start, values])
        self._totals[:, at] += np.add.reduceat(np.nan_to_num(terms), firsts, axis=1)
        self._counts[:, at] += np.add.reduceat(terms == terms, firsts, axis=1)
        for pick, extreme in ((np.fmin, self._lowest), (np.fmax, self._highest)):
            extreme[at] = pick(extreme[at], pick.reduceat(values[0], firsts))

    def result(self) -> tuple[Ints, Floats]:
        means = self._totals / np.where(self._counts, self._counts, np.nan)
        table = np.vstack([means, self._lowest, self._highest])[:, self._counts[0] > 0]
        return table[0].round().astype(np.int64) + self._start, table[1:]
