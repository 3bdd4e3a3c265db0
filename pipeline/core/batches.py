"""Readings and forecasts as columns: what the engine takes in and the store keeps.

Values have a row for each variable, in the order of the settings. NaN is no value. A forecast value
that is there but is not a finite number is infinity: it is due, and never paired.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints, ranges, run_starts
from pipeline.core.clock import END
from pipeline.core.facts import Forecast, Reading


@dataclass(frozen=True, slots=True)
class Names:
    """A column of text: row i is `texts[codes[i]]`. The texts are distinct."""

    texts: Sequence[str]
    codes: Ints

    @classmethod
    def of(cls, column: Iterable[str]) -> Self:
        index: dict[str, int] = {}
        codes = [index.setdefault(text, len(index)) for text in column]
        return cls(list(index), np.array(codes, np.int64))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        used = [np.unique(part.codes, return_inverse=True) for part in parts]
        index: dict[str, int] = {}
        columns = [
            np.array([index.setdefault(part.texts[code], len(index)) for code in codes.tolist()], int)[rows]
            for part, (codes, rows) in zip(parts, used, strict=True)
        ]
        return cls(list(index), np.concatenate(columns))

    def used(self) -> list[int]:
        """The codes that occur, in order of first appearance."""
        return list(dict.fromkeys(self.codes[run_starts(self.codes)].tolist()))

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        return replace(self, codes=self.codes[rows])

    def tolist(self) -> list[str]:
        return [self.texts[code] for code in self.codes.tolist()]


@dataclass(frozen=True, slots=True)
class Readings:
    sensor: Names
    time: Ints
    values: Floats
    """Shaped (variables, readings)."""

    @classmethod
    def of(cls, facts: Sequence[Reading], variables: Iterable[str]) -> Self:
        """Columns from stamped readings."""
        values = [[fact.values.get(variable, np.nan) for fact in facts] for variable in variables]
        times = np.array([fact.time for fact in facts], np.int64)
        return cls(Names.of([fact.sensor for fact in facts]), times, np.array(values, np.float64))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            Names.join([part.sensor for part in parts]),
            np.concatenate([part.time for part in parts]),
            np.concatenate([part.values for part in parts], axis=1),
        )

    def __len__(self) -> int:
        return len(self.time)

    def select(self, rows: Ints | Bools | slice) -> Self:
        return replace(self, sensor=self.sensor[rows], time=self.time[rows], values=self.values[:, rows])


@dataclass(frozen=True, slots=True)
class Forecasts:
    """Runs of points. A forecast may be spread over several runs, in one batch or many."""

    # A row for each run.
    model: Names
    sensor: Names
    version: Names
    issued: Ints
    step: Ints
    """As declared; 0 if not."""
    size: Ints
    # A column for each point, run after run.
    valid: Ints
    values: Floats
    """Shaped (1 + levels, variables, points): the forecast itself, then its quantiles."""
    levels: tuple[float, ...] = ()

    @classmethod
    def of(cls, facts: Sequence[Forecast], variables: Iterable[str]) -> Self:
        """Columns from stamped forecasts."""
        size = np.array([len(next(iter(fact.values.values()), ())) for fact in facts], np.int64)
        issued = np.array([fact.issued for fact in facts], np.int64)
        step = np.array([fact.step for fact in facts], np.int64)
        number = ranges(np.ones_like(size), size)
        lead = np.minimum(number * np.repeat(step, size).astype(float), END).astype(np.int64)
        valid = np.repeat(issued, size) + lead
        _fill(valid, size, [fact.times for fact in facts])

        bands = [fact.quantiles or {} for fact in facts] if any(fact.quantiles for fact in facts) else []
        levels = sorted({level for band in bands for by_level in band.values() for level in by_level})
        variables = list(variables)
        values = np.full((1 + len(levels), len(variables), len(valid)), np.nan)
        for row, variable in enumerate(variables):
            _fill(values[0, row], size, [fact.values.get(variable) for fact in facts])
            for layer, level in enumerate(levels, 1):
                _fill(values[layer, row], size, [band.get(variable, {}).get(level) for band in bands])
        model = Names.of([fact.model for fact in facts])
        sensor = Names.of([fact.sensor for fact in facts])
        version = Names.of([fact.version for fact in facts])
        return cls(model, sensor, version, issued, step, size, valid, values, tuple(levels))

    @classmethod
    def of_points(
        cls,
        model: Names,
        sensor: Names,
        issued: Ints,
        valid: Ints,
        values: Floats,
        levels: tuple[float, ...] = (),
        step: Ints | None = None,
        version: Names | None = None,
    ) -> Self:
        """Columns from a table with a point a row. Neighbouring rows of one forecast become a run."""
        step = np.zeros_like(issued) if step is None else step
        version = version or Names([""], np.zeros_like(issued))
        first = run_starts(model.codes, sensor.codes, version.codes, issued, step)
        size = np.diff(first, append=len(valid))
        runs = model[first], sensor[first], version[first], issued[first], step[first], size
        return cls(*runs, valid, values, levels)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        levels = tuple(sorted({level for part in parts for level in part.levels}))
        return cls(
            Names.join([part.model for part in parts]),
            Names.join([part.sensor for part in parts]),
            Names.join([part.version for part in parts]),
            np.concatenate([part.issued for part in parts]),
            np.concatenate([part.step for part in parts]),
            np.concatenate([part.size for part in parts]),
            np.concatenate([part.valid for part in parts]),
            np.concatenate([part.values_at(levels) for part in parts], axis=2),
            levels,
        )

    def __len__(self) -> int:
        return len(self.issued)

    def run_of_point(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.size)

    def last_valid(self) -> Ints:
        """Of each run; none may be empty."""
        return np.maximum.reduceat(self.valid, self.size.cumsum() - self.size)

    def points_of(self, runs: Ints) -> Ints:
        return ranges((self.size.cumsum() - self.size)[runs], self.size[runs])

    def select(self, runs: Ints) -> Self:
        return self._subset(runs, self.size[runs], self.points_of(runs))

    def select_points(self, keep: Bools) -> Self:
        """Only these points, and only the runs that still have one."""
        if keep.all():
            return self
        size = np.bincount(self.run_of_point()[keep], minlength=len(self))
        runs = np.flatnonzero(size)
        return self._subset(runs, size[runs], np.flatnonzero(keep))

    def levels_given(self) -> list[float]:
        return [level for layer, level in enumerate(self.levels, 1) if not np.isnan(self.values[layer]).all()]

    def values_at(self, levels: Sequence[float]) -> Floats:
        """The values laid out for another list of quantile levels."""
        if tuple(levels) == self.levels:
            return self.values
        values = np.full((1 + len(levels), *self.values.shape[1:]), np.nan)
        values[0] = self.values[0]
        for layer, level in enumerate(levels, 1):
            if level in self.levels:
                values[layer] = self.values[1 + self.levels.index(level)]
        return values

    def _subset(self, runs: Ints, size: Ints, points: Ints) -> Self:
        return replace(
            self,
            model=self.model[runs],
            sensor=self.sensor[runs],
            version=self.version[runs],
            issued=self.issued[runs],
            step=self.step[runs],
            size=size,
            valid=self.valid[points],
            values=self.values.take(points, axis=2),
        )


def _fill(column: Ints | Floats, size: Ints, lists: Sequence[Sequence[Any] | None]) -> None:
    """Write each run's list, where it has one, into that run's part of a column."""
    flat = list(chain.from_iterable(filter(None, lists)))
    if not flat:
        return
    numbers = np.fromiter(flat, column.dtype, len(flat))
    # numpy reads None as NaN, which hides the difference between no value and a broken one.
    for index in np.flatnonzero(numbers != numbers).tolist():
        if flat[index] is not None:
            numbers[index] = np.inf
    column[slice(None) if len(flat) == len(column) else np.repeat(list(map(bool, lists)), size)] = numbers
