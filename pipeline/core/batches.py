"""Readings and forecasts as columns: what the engine takes in and the store keeps.

Values have a row for each variable, in the order of the settings. NaN means no value. A forecast value that
was sent but is not a finite number is held as infinity: it counts as due, and is never paired.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Any, Self, TypeVar

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints, any_from, has_value, ranges, run_starts
from pipeline.core.clock import BEGINNING, END
from pipeline.core.facts import Forecast, Reading, unpacked
from pipeline.core.quantiles import Quantiles


@dataclass(frozen=True, slots=True)
class Names:
    """A column of text: row i is `texts[codes[i]]`. The texts are distinct."""

    texts: Sequence[str]
    codes: Ints

    @classmethod
    def of(cls, column: Sequence[str]) -> Self:
        index = dict(zip(dict.fromkeys(column), count()))
        return cls(list(index), np.fromiter(map(index.__getitem__, column), np.int64, len(column)))

    @classmethod
    def repeat(cls, text: str, size: int) -> Self:
        return cls([text], np.zeros(size, np.int64))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if all(part.texts is parts[0].texts or part.texts == parts[0].texts for part in parts):
            return cls(parts[0].texts, np.concatenate([part.codes for part in parts]))
        used = [np.unique(part.codes, return_inverse=True) for part in parts]
        index: dict[str, int] = {}
        columns = [
            np.array([index.setdefault(part.texts[code], len(index)) for code in codes.tolist()], int)[rows]
            for part, (codes, rows) in zip(parts, used, strict=True)
        ]
        return cls(list(index), np.concatenate(columns))

    def used(self) -> list[int]:
        """The codes that occur, in order of first appearance."""
        first = np.full(len(self.texts), len(self.codes))
        np.minimum.at(first, self.codes, np.arange(len(self.codes)))
        used = np.flatnonzero(first < len(self.codes))
        return list(used[first[used].argsort()].tolist())

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        return type(self)(self.texts, self.codes[rows])

    def widened(self) -> Self:
        """With codes of 64 bits, as a batch needs for arithmetic. A file's columns use fewer."""
        return type(self)(self.texts, self.codes.astype(np.int64, copy=False))

    def renamed(self, texts: Sequence[str]) -> Self:
        """With a new text for each old one; those that become equal are merged."""
        if len(set(texts)) == len(texts):
            return type(self)(texts, self.codes)
        return self.of(texts)[self.codes]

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

    def with_values(self, values: Floats) -> Self:
        """These values in place of its own, without the readings that are left with none."""
        changed, kept = replace(self, values=values), has_value(values)
        return changed if kept.all() else changed.select(kept)


@dataclass(frozen=True, slots=True)
class Forecasts:
    """Forecast points, grouped in runs. A run is some consecutive points of one forecast.

    A forecast may be spread over several runs, in one batch or many.
    """

    # A row for each run.
    model: Names
    sensor: Names
    version: Names
    issued: Ints
    step: Ints
    """As declared; 0 if not."""
    size: Ints
    """The number of points in the run."""
    late_before: Ints
    """The run's points up to this valid time had already passed when they arrived."""
    # A column for each point, run after run.
    valid: Ints
    values: Floats
    """Shaped (variables, points)."""
    quantiles: Quantiles

    @classmethod
    def of(cls, facts: Sequence[Forecast], variables: Iterable[str]) -> Self:
        """Columns from stamped forecasts."""
        variables = list(variables)
        lists = [[fact.values.get(variable, b"") for fact in facts] for variable in variables]
        numbers, sizes = zip(*map(_flattened, lists), strict=True)
        size = np.max(sizes, axis=0)
        issued = np.array([fact.issued for fact in facts], np.int64)
        step = np.array([fact.step for fact in facts], np.int64)
        late_before = np.array([fact.late_before for fact in facts], np.int64)
        number = ranges(np.ones_like(size), size)
        lead = np.minimum(number * np.repeat(step, size).astype(float), END).astype(np.int64)
        valid = np.repeat(issued, size) + lead
        if any(times := [fact.times if fact.times and fact.values else () for fact in facts]):
            valid[np.repeat(list(map(bool, times)), size)] = list(chain.from_iterable(times))
        values = np.full((len(variables), len(valid)), np.nan)
        for row, flat, own_size in zip(values, numbers, sizes, strict=True):
            row[(own_size > 0).repeat(size)] = flat
        model = Names.of([fact.model for fact in facts])
        sensor = Names.of([fact.sensor for fact in facts])
        version = Names.of([fact.version for fact in facts])
        quantiles = _quantiles_of(facts, size, variables)
        return cls(model, sensor, version, issued, step, size, late_before, valid, values, quantiles)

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
        late: Bools | None = None,
    ) -> Self:
        """Columns from a table with a point a row. Neighbouring rows of one forecast become a run.

        `values` is shaped (1 + levels, variables, points): the forecast itself, then its quantiles.
        """
        zeros = np.broadcast_to(np.int64(0), issued.shape)
        given = [step, version.codes if version else None, late]
        first = run_starts(model.codes, sensor.codes, issued, *(one for one in given if one is not None))
        return cls(
            model[first].widened(),
            sensor[first].widened(),
            (version or Names([""], zeros))[first].widened(),
            issued[first],
            (zeros if step is None else step)[first],
            np.diff(first, append=len(valid)),
            np.where((zeros if late is None else late)[first], END, BEGINNING),
            valid,
            values[0].copy() if levels else values[0],  # a view would keep the layers in memory
            Quantiles.of_layers(levels, values[1:]) if levels else Quantiles.none(*values[0].shape),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(
            Names.join([part.model for part in parts]),
            Names.join([part.sensor for part in parts]),
            Names.join([part.version for part in parts]),
            np.concatenate([part.issued for part in parts]),
            np.concatenate([part.step for part in parts]),
            np.concatenate([part.size for part in parts]),
            np.concatenate([part.late_before for part in parts]),
            np.concatenate([part.valid for part in parts]),
            np.concatenate([part.values for part in parts], axis=1),
            Quantiles.join([part.quantiles for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.issued)

    def first_points(self) -> Ints:
        """The index of each run's first point."""
        return np.asarray(self.size.cumsum() - self.size)

    def run_of_point(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.size)

    def lead(self) -> Ints:
        issued = self.issued.repeat(self.size)
        return np.subtract(self.valid, issued, out=issued)

    def late(self) -> Bools:
        if self.late_before.max(initial=BEGINNING) == BEGINNING:
            return np.zeros(len(self.valid), bool)
        return self.valid <= self.late_before.repeat(self.size)

    def points_of(self, runs: Ints) -> Ints:
        return ranges(self.first_points()[runs], self.size[runs])

    def select(self, runs: Ints) -> Self:
        return self._subset(runs, self.size[runs], self.points_of(runs))

    def select_points(self, keep: Bools) -> Self:
        """Only these points, and only the runs that still have one."""
        return self if keep.all() and self.size.all() else self.take_points(np.flatnonzero(keep))

    def take_points(self, points: Ints) -> Self:
        """As `select_points`, for points given by their indexes in rising order."""
        size = np.diff(points.searchsorted(self.size.cumsum()), prepend=0)
        runs = np.flatnonzero(size)
        return self._subset(runs, size[runs], points)

    def with_values(self, values: Floats) -> Self:
        """These values in place of its own, without the points and quantiles that are left with none."""
        changed = replace(self, values=values, quantiles=self.quantiles.beside(values))
        return changed.select_points(has_value(values))

    def outline(self) -> Self:
        """A much smaller batch that says only when forecasts were issued and how their points were spaced.

        Each stretch of evenly spaced points becomes a run of just its first and last. Its values are 0 for
        the variables that it has. Where no step was declared, `step` is minus the spacing.
        """
        if not len(self.valid):
            return self
        is_first = np.zeros(len(self.valid), bool)
        is_first[self.first_points()] = True
        gap = np.diff(self.valid, prepend=0)
        # A stretch begins with each run, where time fails to advance, and where the spacing changes.
        begins = is_first | (gap <= 0)
        begins[1:] |= (gap[1:] != gap[:-1]) & ~is_first[:-1]
        first = np.flatnonzero(begins)
        last = np.append(first[1:], len(begins)) - 1
        runs = self.size.cumsum().searchsorted(first, "right")
        spacing = np.where(last > first, gap[last], 0)
        has_variable = any_from(self.values == self.values, first)
        return replace(
            self._subset(runs, np.full(len(runs), 2), np.column_stack([first, last]).ravel()),
            step=np.where(self.step[runs] > 0, self.step[runs], -spacing),
            values=np.where(has_variable, 0.0, np.nan).repeat(2, axis=1),
            quantiles=Quantiles.none(len(self.values), 2 * len(runs)),
        )

    def _subset(self, runs: Ints, size: Ints, points: Ints) -> Self:
        return type(self)(
            self.model[runs],
            self.sensor[runs],
            self.version[runs],
            self.issued[runs],
            self.step[runs],
            size,
            self.late_before[runs],
            self.valid.take(points),
            self.values.take(points, axis=1),
            self.quantiles.of_points(points),
        )


Batch = TypeVar("Batch", Readings, Forecasts)


def _quantiles_of(facts: Sequence[Forecast], size: Ints, variables: Sequence[str]) -> Quantiles:
    banded = [(run, fact.quantiles) for run, fact in enumerate(facts) if fact.quantiles]
    if not banded:
        return Quantiles.none(len(variables), int(size.sum()))
    # A list for each run and level, holding a value for each of the run's points.
    lists = [(run, level, band) for run, band in banded for level in sorted(set().union(*band.values()))]
    runs = np.array([run for run, _, _ in lists], np.int64)
    point = ranges((size.cumsum() - size)[runs], size[runs])
    level = np.array([level for _, level, _ in lists], float).repeat(size[runs])
    values = np.full((len(variables), len(point)), np.nan)
    for row, variable in zip(values, variables, strict=True):
        flat, own_size = _flattened([band.get(variable, {}).get(level, ()) for _, level, band in lists])
        row[(own_size > 0).repeat(size[runs])] = flat
    order = point.argsort(kind="stable")
    quantiles = Quantiles(int(size.sum()), point[order], level[order], values[:, order])
    return quantiles.keep(has_value(quantiles.values))


def _flattened(lists: Sequence[Any]) -> tuple[Floats, Ints]:
    """The values of some lists, packed or not, and each list's length. NaN becomes infinity, and None NaN."""
    if set(map(type, lists)) == {bytes}:
        numbers = np.frombuffer(b"".join(lists), "<f8")
        return np.where(numbers == numbers, numbers, np.inf), np.fromiter(map(len, lists), np.int64) // 8
    lists, flat = list(map(unpacked, lists)), list[Any]()
    for values in lists:
        flat += values
    numbers = np.fromiter(flat, np.float64, len(flat))
    # numpy reads None as NaN, which hides the difference between no value and a broken one.
    for index in np.flatnonzero(numbers != numbers).tolist():
        if flat[index] is not None:
            numbers[index] = np.inf
    return numbers, np.fromiter(map(len, lists), np.int64)
