"""What a shard's readings did in each hour: the evidence for its faults."""

from enum import IntEnum
from math import prod
from typing import NamedTuple

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints, stable_order
from pipeline.core.clock import HOUR, MINUTE
from pipeline.core.work import Work
from pipeline.engine import SensorShard
from pipeline.insight.hourly_history import LARGEST, Selection, Values, hour_of

_LONGEST_STEP = 90 * MINUTE
"""Readings further apart than this say nothing about each other."""
_LOOK_BACK = 2 * _LONGEST_STEP
"""A spike takes three readings."""
_SPIKE = 3
"""The least height of a spike, in thresholds of its variable."""
_SLOW_CLOCK = 9 * MINUTE
"""A stamp that is less far behind may just have been long on its way."""


class Field(IntEnum):
    READINGS = 0
    MINUTES = 1
    """Those that have a reading."""
    LOWEST = 2
    HIGHEST = 3
    STEPS = 4
    """Readings that closely follow another."""
    CHANGES = 5
    """Steps that are not 0."""
    STEP_SIZES = 6
    """The sum of the steps' sizes."""
    SPIKES = 7
    SPIKE_SIZES = 8
    """The part of that sum that was in spikes."""
    OUTLIERS = 9
    """Readings out of range."""
    OUTLIER = 10
    """The highest."""
    OFFSETS = 11
    """Stamps that were far from their time of arrival."""
    LEAST_OFFSET = 12
    GREATEST_OFFSET = 13


_EXTREMES = {
    Field.LOWEST: np.fmin,
    Field.HIGHEST: np.fmax,
    Field.OUTLIER: np.fmax,
    Field.LEAST_OFFSET: np.fmin,
    Field.GREATEST_OFFSET: np.fmax,
}


class _Rows(NamedTuple):
    """Readings of one variable."""

    time: Ints
    slot: Ints
    value: Floats

    def take(self, rows: Ints | Bools) -> "_Rows":
        return _Rows(self.time[rows], self.slot[rows], self.value[rows])

    def join(self, later: "_Rows") -> "_Rows":
        return _Rows(
            np.append(self.time, later.time),
            np.append(self.slot, later.slot),
            np.append(self.value, later.value),
        )


class _HourlyTotals:
    """Each field and variable has a cell for each hour and sensor, and a spare one for rows to ignore."""

    def __init__(self, start: int, end: int, variables: int, selection: Selection) -> None:
        self._start, self._selection = start, selection
        self._shape = -(-(end - start) // HOUR), selection.width
        self._values = np.zeros((len(Field), variables, prod(self._shape) + 1))
        self._values[list(_EXTREMES)] = np.nan

    def cells(self, time: Ints, slot: Ints, after: int) -> Ints:
        """Rows up to the time `after` are ignored."""
        column, width = self._selection.columns(slot), self._selection.width
        counts = (time > max(after, self._start)) & (column < width)
        return np.where(counts, hour_of(time - self._start) * width + column, prod(self._shape))

    def add(self, field: Field, variable: int, cell: Ints, terms: Floats | float = 1.0) -> None:
        _EXTREMES.get(field, np.add).at(self._values[field, variable], cell, terms)

    def values(self) -> Values:
        """Shaped (hours, fields, variables, sensors). The extremes of nothing are NaN."""
        values = self._values[:, :, :-1].reshape(*self._values.shape[:2], *self._shape)
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(np.moveaxis(values, 2, 0), np.float32)


def aggregate_readings(
    shard: SensorShard, selection: Selection, thresholds: Floats, start: int, end: int
) -> Work[Values]:
    """The hours from `start`, which is a whole hour, to `end`."""
    totals = _HourlyTotals(start, end, len(thresholds), selection)
    # Each sensor's last two readings are carried into the next piece, for its first steps and spikes.
    carried = [_Rows(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))] * len(thresholds)
    for low, high in shard.readings.pieces(start - _LOOK_BACK, end):
        time, slot, values = shard.readings.between(low, high, selection.mask)
        for variable, value in enumerate(values):
            rows = carried[variable].join(_Rows(time, slot, value).take(~np.isnan(value)))
            rows = rows.take(stable_order(rows.slot))
            _add_readings(
                totals, variable, totals.cells(rows.time, rows.slot, low), rows, thresholds[variable]
            )
            is_among_last_two = np.ones(len(rows.slot), bool)
            is_among_last_two[:-2] = rows.slot[2:] != rows.slot[:-2]
            carried[variable] = rows.take(is_among_last_two)
        yield
    for low, high in shard.outliers.pieces(start, end):
        time, slot, values = shard.outliers.between(low, high, selection.mask)
        for variable, value in enumerate(values):
            is_outlier = ~np.isnan(value)
            cell = totals.cells(time, slot, low)[is_outlier]
            totals.add(Field.OUTLIERS, variable, cell)
            totals.add(Field.OUTLIER, variable, cell, value[is_outlier])
        yield
    for low, high in shard.clock_offsets.pieces(start, end):
        time, slot, (offset,) = shard.clock_offsets.between(low, high, selection.mask)
        is_wrong = (offset > 0) | (offset < -_SLOW_CLOCK)
        cell = totals.cells(time, slot, low)[is_wrong]
        for variable in range(len(thresholds)):
            totals.add(Field.OFFSETS, variable, cell)
            totals.add(Field.LEAST_OFFSET, variable, cell, offset[is_wrong])
            totals.add(Field.GREATEST_OFFSET, variable, cell, offset[is_wrong])
        yield
    return totals.values()


def _add_readings(totals: _HourlyTotals, variable: int, cell: Ints, rows: _Rows, threshold: float) -> None:
    """The rows are in order of sensor and time. A step or a spike counts in the hour in which it ends."""
    time, slot, value = rows
    follows = (slot[1:] == slot[:-1]) & (np.diff(time) <= _LONGEST_STEP)
    opens_a_minute = np.ones(len(time))
    opens_a_minute[1:] -= follows & (np.diff((time - 1) // MINUTE) == 0)
    totals.add(Field.READINGS, variable, cell)
    totals.add(Field.MINUTES, variable, cell, opens_a_minute)
    totals.add(Field.LOWEST, variable, cell, value)
    totals.add(Field.HIGHEST, variable, cell, value)

    step = np.where(follows, np.diff(value), 0)
    size = np.minimum(np.abs(step), LARGEST)
    totals.add(Field.STEPS, variable, cell[1:], follows.astype(float))
    totals.add(Field.CHANGES, variable, cell[1:], np.sign(size))
    totals.add(Field.STEP_SIZES, variable, cell[1:], size)

    spikes = find_spikes(step, threshold)
    totals.add(Field.SPIKES, variable, cell[spikes + 2])
    totals.add(Field.SPIKE_SIZES, variable, cell[spikes + 2], size[spikes] + size[spikes + 1])


def find_spikes(step: Floats, threshold: float) -> Ints:
    """The numbers of the steps that jump far, and that the next step takes back."""
    height = np.minimum(np.abs(step[1:]), np.abs(step[:-1]))
    comes_back = np.abs(step[1:] + step[:-1]) < height / 2
    return np.flatnonzero((height > _SPIKE * threshold) & comes_back)
