"""Values over time, in a bounded number of points.

A long series is cut into equal stretches, each with its mean, lowest and highest value, so no spike is lost.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from pipeline.core.arrays import Floats, Ints, groups, run_starts
from pipeline.core.clock import END
from pipeline.core.work import Work
from pipeline.engine import Engine
from pipeline.web.page.numbers import short
from pipeline.web.page.source import Period, Source, View

MOST_POINTS = 2100
"""A week at five minutes fits."""
_STRETCHES = 700


def readings(source: Source, sensor: str, variable: str, period: Period) -> Work[View]:
    key = "readings", sensor, period.key
    return (yield from source.queries.answer(key, lambda: of_readings(source.engine, sensor, period)))[
        variable
    ]


def forecasts(
    source: Source, model: str, sensor: str, variable: str, horizon: int, period: Period
) -> Work[View]:
    """Under a preset, also those that are not due yet."""
    shown = Period(period.start, END) if period.name else period
    found = yield from source.queries.answer(
        ("forecasts", model, sensor, horizon, period.key),
        lambda: of_forecasts(source.engine, model, sensor, [horizon], shown),
    )
    return found[variable, horizon]


def of_readings(engine: Engine, sensor: str, period: Period) -> Work[dict[str, View]]:
    """By variable."""
    found = [_Series() for _ in engine.variables]
    for shard in engine.sensor_shards([sensor]):
        if extent := shard.readings.extent(period.start, period.end):
            found = [_Series(extent.first, extent.last) for _ in found]
            for piece in shard.readings.pieces(extent.first - 1, extent.last):
                time, _, values = shard.readings.between(*piece, shard.slots_of([sensor]))
                for series, row in zip(found, values, strict=True):
                    series.add(time, row, np.empty((0, len(time))))
                yield
    return {variable: series.view() for variable, series in zip(engine.variables, found, strict=True)}


def of_forecasts(
    engine: Engine, model: str, sensor: str, horizons: Sequence[int], period: Period
) -> Work[dict[tuple[str, int], View]]:
    """By variable and horizon."""
    found = {key: _Series() for key in product(engine.variables, horizons)}
    for shard in engine.forecast_shards(model, [sensor]):
        if extent := shard.points.extent(period.start, period.end):
            found = {key: _Series(extent.first, extent.last) for key in found}
            for pairs in engine.pairs(model, extent.first - 1, extent.last, [sensor]):
                for horizon, rows in groups(pairs.horizon):
                    if horizon in horizons:
                        _, layers = pairs.quantiles.of_points(rows).layers()
                        for row, variable in enumerate(engine.variables):
                            found[variable, horizon].add(
                                pairs.valid[rows], pairs.forecast[row, rows], layers[:, row]
                            )
                yield
    return {key: series.view() for key, series in found.items()}


class _Series:
    """Takes the values from `start` to `end`, piece by piece and in order."""

    def __init__(self, start: int = 0, end: int = 0) -> None:
        self._count = 0
        self._exact: list[tuple[Ints, Floats]] = [(np.empty(0, np.int64), np.empty((3, 0)))]
        self._thinned = _Stretches(start, end)

    def add(self, time: Ints, value: Floats, quantiles: Floats) -> None:
        finite_quantiles = np.where(np.isfinite(quantiles), quantiles, np.nan)
        low, high = (pick.reduce(finite_quantiles, initial=np.nan) for pick in (np.fmin, np.fmax))
        if (kept := np.isfinite(value)).any():
            piece = time[kept], np.stack([value, low, high])[:, kept]
            self._count += len(piece[0])
            self._thinned.add(*piece)
            if self._count <= MOST_POINTS:
                self._exact.append(piece)

    def view(self) -> View:
        """`low` and `high` span the quantiles, `min` and `max` a stretch; absent if they have no value."""
        if self._count <= MOST_POINTS:
            time, values = (np.concatenate(column, axis=-1) for column in zip(*self._exact, strict=True))
        else:
            time, values = self._thinned.result()
        columns = zip(("value", "low", "high", "min", "max"), values, strict=False)
        given = {name: short(column) for name, column in columns if not np.isnan(column).all()}
        return {"count": self._count, "time": time.tolist(), "value": []} | given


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
