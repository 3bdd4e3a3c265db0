"""Values over time, in a bounded number of points.

A long series is cut into equal stretches, each with its mean, lowest and highest value, so no spike is lost.
The engine replaces its pages and never changes one, so they are listed under its lock and read outside it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.core.arrays import Floats, Ints, run_starts
from pipeline.engine import Engine
from pipeline.engine.timeline import Columns, Timeline
from pipeline.web.page.numbers import short

MOST_POINTS = 2100
"""A week at five minutes fits."""
_STRETCHES = 700


@dataclass(frozen=True)
class Series:
    start: int = 0
    end: int = 0
    pages: tuple[Columns, ...] = ()
    """Each ends with a column that tells whose a row is, and one of values."""
    owner: int = 0
    row: int = 0

    @classmethod
    def of_readings(cls, engine: Engine, sensor: str, row: int, start: int, end: int) -> "Series":
        if sensor not in engine.sensors:
            return cls()
        shard, slot = engine.sensors.locate(sensor)
        return cls._within(shard.readings.rows, start, end, slot, row)

    @classmethod
    def of_forecasts(
        cls, engine: Engine, model: str, sensor: str, horizon: int, row: int, start: int, end: int
    ) -> "Series":
        for model_shard, slots in engine.model_shards(model, [sensor]):
            cells = model_shard.points.cells
            for cell in np.flatnonzero(
                np.isin(cells.slot, slots or ()) & (cells.horizon == horizon)
            ).tolist():
                return cls._within(model_shard.points.rows, start, end, cell, row)
        return cls()

    @classmethod
    def _within(cls, rows: Timeline, start: int, end: int, owner: int, row: int) -> "Series":
        if start >= end or not (extent := rows.extent(start, end)):
            return cls()
        first, last, _ = extent
        return cls(first, last, tuple(rows.pages_over(np.array([first]), np.array([last]))), owner, row)

    def view(self) -> dict[str, Any]:
        """`low` and `high` span the quantiles, `min` and `max` a stretch; absent if they have no value."""
        thinned = _Stretches(self.start, self.end)
        exact, count = [(np.empty(0, np.int64), np.empty((3, 0)))], 0
        for time, values in self._pieces():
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

    def _pieces(self) -> Iterator[tuple[Ints, Floats]]:
        """Times, with rows for the value and the two ends of its interval."""
        for time, *_, owner, values in self.pages:
            mine = np.flatnonzero(owner == self.owner)
            time, layers = time[mine], np.atleast_2d(values[..., self.row, mine])
            kept = np.isfinite(layers[0]) & (time >= self.start) & (time <= self.end)
            if kept.any():
                yield time[kept], _with_interval(layers[:, kept])


def _with_interval(layers: Floats) -> Floats:
    quantiles = np.where(np.isfinite(layers[1:]), layers[1:], np.nan)
    ends: Iterable[Floats] = (pick.reduce(quantiles, initial=np.nan) for pick in (np.fmin, np.fmax))
    return np.stack([layers[0], *ends])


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
