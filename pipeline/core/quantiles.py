"""The quantiles of a column of points, held sparsely: a point that has none costs nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints, has_value, ranges


@dataclass(frozen=True, slots=True)
class Quantiles:
    """An entry for each level of each point, in order of point and then level."""

    points: int
    """The number of points, with quantiles or without."""
    point: Ints
    level: Floats
    values: Floats
    """Shaped (variables, entries); NaN where a variable lacks that level."""

    @classmethod
    def none(cls, variables: int, points: int) -> Self:
        return cls(points, np.empty(0, np.int64), np.empty(0), np.empty((variables, 0)))

    @classmethod
    def of_layers(cls, levels: Sequence[float], layers: Floats) -> Self:
        """From an array shaped (levels, variables, points)."""
        order = np.argsort(levels).astype(np.int64)
        is_given = np.asarray((~np.isnan(layers)).any(axis=1))[order]
        point, rank = np.nonzero(is_given.T)
        layer = order[rank]
        return cls(layers.shape[2], point, np.array(levels, float)[layer], layers[layer, :, point].T.copy())

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        offsets = [0, *accumulate(part.points for part in parts)]
        if not any(map(len, parts)):
            return replace(parts[0], points=offsets[-1])
        return cls(
            offsets[-1],
            np.concatenate([part.point + offset for part, offset in zip(parts, offsets, strict=False)]),
            np.concatenate([part.level for part in parts]),
            np.concatenate([part.values for part in parts], axis=1),
        )

    def __len__(self) -> int:
        return len(self.point)

    @property
    def nbytes(self) -> int:
        return self.point.nbytes + self.level.nbytes + self.values.nbytes

    def layers(self) -> tuple[tuple[float, ...], Floats]:
        """The levels that occur, and the values shaped (levels, variables, points)."""
        levels, layer = np.unique(self.level, return_inverse=True)
        layers = np.full((len(levels), len(self.values), self.points), np.nan)
        layers[layer, :, self.point] = self.values.T
        return tuple(levels.tolist()), layers

    def out_of_order(self) -> Bools:
        """The values that lie below that of their point's next lower level, shaped like `values`."""
        marked = np.zeros(self.values.shape, bool)
        for row, values in zip(marked, self.values, strict=True):
            given = np.flatnonzero(np.isfinite(values))
            lower, higher = given[:-1], given[1:]
            row[higher] = (self.point[lower] == self.point[higher]) & (values[higher] < values[lower])
        return marked

    def of_points(self, points: Ints | slice) -> Self:
        """The quantiles of a selection of the points."""
        if not len(self.point):
            size = len(range(self.points)[points] if isinstance(points, slice) else points)
            return type(self)(size, self.point, self.level, self.values)
        if isinstance(points, slice):
            start, stop, _ = points.indices(self.points)
            entries = slice(*self.point.searchsorted((start, stop)))
            return type(self)(
                stop - start, self.point[entries] - start, self.level[entries], self.values[:, entries]
            )
        first = self.point.searchsorted(points)
        count = self.point.searchsorted(points, "right") - first
        taken = ranges(first, count)
        point = np.arange(len(points)).repeat(count)
        return type(self)(len(points), point, self.level[taken], self.values.take(taken, axis=1))

    def keep(self, entries: Bools) -> Self:
        return replace(
            self, point=self.point[entries], level=self.level[entries], values=self.values[:, entries]
        )

    def beside(self, forecast: Floats) -> Self:
        """Without the quantiles whose forecast value is NaN. `forecast` is shaped (variables, points)."""
        if not len(self):
            return self
        values = np.where(np.isnan(forecast.take(self.point, axis=1)), np.nan, self.values)
        return replace(self, values=values).keep(has_value(values))
