"""Values over time, in a bounded number of points.

A long series is cut into equal stretches, each with its mean, lowest and highest value, so no spike is lost.
"""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from pipeline.core.arrays import Floats, Ints, groups, run_starts
from pipeline.core.clock import END
from pipeline.core.shards import SLOTS
from pipeline.core.work import Work
from pipeline.engine import Engine
from pipeline.web.page.numbers import short
from pipeline.web.page.source import PageSource, Period, View

MOST_POINTS = 2100
"""A week at five minutes fits."""
_STRETCHES = 700


def drawn_length(count: int) -> int:
    return count if count <= MOST_POINTS else _STRETCHES


def readings(source: PageSource, sensor: str, variable: str, period: Period) -> Work[View]:
    found = yield from source.queries.answer(
        ("readings", sensor, period.key), lambda: of_readings(source.engine, [sensor], period)
    )
    return found[sensor, variable]


def forecasts(
    source: PageSource, model: str, sensor: str, variable: str, horizon: int, period: Period
) -> Work[View]:
    """Under a preset, also those that are not due yet."""
    shown = Period(period.start, END) if period.name else period
    found = yield from source.queries.answer(
        ("forecasts", model, sensor, horizon, period.key),
        lambda: of_forecasts(source.engine, model, {sensor: [horizon]}, shown),
    )
    return found[sensor, variable, horizon]


def of_readings(engine: Engine, sensors: Sequence[str], period: Period) -> Work[dict[tuple[str, str], View]]:
    """By sensor and variable. The history is read once, however many sensors there are."""
    found = {key: _Series() for key in product(sensors, engine.variables)}
    for shard in engine.sensor_shards(sensors):
        if not (extent := shard.readings.extent(period.start, period.end)):
            continue
        for piece in shard.readings.pieces(extent.first - 1, extent.last):
            time, slots, values = shard.readings.between(*piece, shard.slots_of(sensors))
            for slot, rows in groups(slots.astype(np.int64)):
                for variable, value in zip(engine.variables, values[:, rows], strict=True):
                    series = found[shard.names[slot], variable]
                    series.add((extent.first, extent.last), time[rows], value, np.empty((0, len(rows))))
            yield
    return {key: series.view() for key, series in found.items()}


def of_forecasts(
    engine: Engine, model: str, horizons: Mapping[str, Sequence[int]], period: Period
) -> Work[dict[tuple[str, str, int], View]]:
    """By sensor, variable and horizon, for the horizons that are given for each sensor."""
    found = {
        key: _Series() for sensor, own in horizons.items() for key in product([sensor], engine.variables, own)
    }
    for shard in engine.forecast_shards(model, list(horizons)):
        if not (extent := shard.points.extent(period.start, period.end)):
            continue
        for pairs in shard.pairs(extent.first - 1, extent.last, shard.sensors.slots_of(list(horizons))):
            for cell, rows in groups(pairs.horizon * SLOTS + pairs.sensor.codes):
                horizon, slot = divmod(cell, SLOTS)
                if horizon in horizons[sensor := shard.sensors.names[slot]]:
                    _, quantiles = pairs.quantiles.of_points(rows).layers()
                    for row, variable in enumerate(engine.variables):
                        series = found[sensor, variable, horizon]
                        series.add(
                            (extent.first, extent.last),
                            pairs.valid[rows],
                            pairs.forecast[row, rows],
                            quantiles[:, row],
                        )
            yield
    return {key: series.view() for key, series in found.items()}


class _Series:
    """Takes values piece by piece and in order. Once there are too many to draw, it thins them."""

    def __init__(self) -> None:
        self._count = 0
        self._pieces: list[tuple[Ints, Floats]] = []
        self._thinned: _Stretches | None = None

    def add(self, extent: tuple[int, int], time: Ints, value: Floats, quantiles: Floats) -> None:
        """`extent` holds the times of all pieces."""
        if not (kept := np.isfinite(value)).any():
            return
        finite_quantiles = np.where(np.isfinite(quantiles), quantiles, np.nan)
        low, high = (pick.reduce(finite_quantiles, initial=np.nan) for pick in (np.fmin, np.fmax))
        self._pieces.append((time[kept], np.stack([value, low, high])[:, kept]))
        self._count += int(kept.sum())
        if sum(len(times) for times, _ in self._pieces) > MOST_POINTS:
            self._thinned = self._thinned or _Stretches(*extent)
            self._thinned.add(*self._take_pieces())

    def view(self) -> View:
        """`low` and `high` span the quantiles, `min` and `max` a stretch; absent if they have no value."""
        time, values = self._take_pieces()
        if self._thinned:
            if len(time):
                self._thinned.add(time, values)
            time, values = self._thinned.result()
        columns = zip(("value", "low", "high", "min", "max"), values, strict=False)
        given = {name: short(column) for name, column in columns if not np.isnan(column).all()}
        return {"count": self._count, "time": time.tolist(), "value": []} | given

    def _take_pieces(self) -> tuple[Ints, Floats]:
        pieces, self._pieces = [(np.empty(0, np.int64), np.empty((3, 0))), *self._pieces], []
        return np.concatenate([time for time, _ in pieces]), np.hstack([values for _, values in pieces])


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
