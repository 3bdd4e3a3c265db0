"""What a shard's readings did in each hour: the evidence for faults, and the alarm's measure of volatility."""

from enum import IntEnum
from math import prod
from typing import Any

import numpy as np

from pipeline.core.arrays import Floats, Ints, stable_order
from pipeline.core.clock import HOUR, MINUTE
from pipeline.core.work import Work
from pipeline.engine import SensorShard
from pipeline.insight.hourly_history import HourlyValues, hour_of

_NEIGHBOURLY = 90 * MINUTE
"""Readings further apart than this say nothing about each other."""
LOOK_BACK = 2 * _NEIGHBOURLY
SPIKE = 3
"""The least height of a spike, in thresholds of its variable."""
_SLOW_CLOCK = 9 * MINUTE
"""A stamp that is less far behind may just have been long on its way."""


class Hourly(IntEnum):
    READINGS = 0
    MINUTES = 1
    """Those that have a reading."""
    LOWEST = 2
    HIGHEST = 3
    STEPS = 4
    """Readings that have a neighbour before them."""
    CHANGES = 5
    TRAVEL = 6
    """The sum of the steps' sizes."""
    SPIKES = 7
    SPIKE_TRAVEL = 8
    OUTLIERS = 9
    OUTLIER = 10
    """The highest."""
    OFFSETS = 11
    LEAST_OFFSET = 12
    GREATEST_OFFSET = 13


_EXTREMES = {
    Hourly.LOWEST: np.fmin,
    Hourly.HIGHEST: np.fmax,
    Hourly.OUTLIER: np.fmax,
    Hourly.LEAST_OFFSET: np.fmin,
    Hourly.GREATEST_OFFSET: np.fmax,
}


class _HourlyTotals:
    def __init__(self, start: int, end: int, variables: int, width: int) -> None:
        self.start, self._width = start, width
        self._shape = -(-(end - start) // HOUR), width
        self._values = np.zeros((len(Hourly), variables, prod(self._shape) + 1))
        self._values[list(_EXTREMES)] = np.nan

    def cells(self, time: Ints, slot: Ints) -> Ints:
        """Earlier rows, and sensors that came during a pause, go to a spare cell at the end."""
        cell = hour_of(time - self.start) * self._width + slot
        return np.where((time > self.start) & (slot < self._width), cell, prod(self._shape))

    def add(self, field: Hourly, variable: int, cell: Ints, terms: Floats | float = 1.0) -> None:
        _EXTREMES.get(field, np.add).at(self._values[field, variable], cell, terms)

    def values(self) -> HourlyValues:
        values = self._values[:, :, :-1].reshape(*self._values.shape[:2], *self._shape)
        heard = values[[Hourly.READINGS, Hourly.OUTLIERS, Hourly.OFFSETS]].any(axis=0)
        with np.errstate(over="ignore"):
            return np.moveaxis(np.where(heard, values, np.nan), 2, 0).astype(np.float32)


def aggregate_readings(
    shard: SensorShard, thresholds: Floats, width: int, start: int, end: int, look_back: int = LOOK_BACK
) -> Work[HourlyValues]:
    """The hours from `start`, which is a whole hour, to `end`."""
    totals = _HourlyTotals(start, end, len(thresholds), width)
    tails: list[tuple[Any, ...]] = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))] * len(
        thresholds
    )
    for low, high in shard.readings.pieces(start - look_back, end):
        times, slots, values = shard.readings.between(low, high)
        for variable, row in enumerate(values):
            given = row == row
            new = times[given], slots[given], row[given]
            time, slot, value = (np.concatenate(both) for both in zip(tails[variable], new, strict=True))
            order = stable_order(slot)
            time, slot, value = time[order], slot[order], value[order]
            cell = totals.cells(np.where(time > low, time, start), slot)
            _add_readings(totals, variable, cell, time, slot, value, thresholds[variable])
            last_two = np.append(slot[2:] != slot[:-2], [True, True])[: len(slot)]
            tails[variable] = time[last_two], slot[last_two], value[last_two]
        yield
    for low, high in shard.outliers.pieces(start, end):
        times, slots, values = shard.outliers.between(low, high)
        for variable, row in enumerate(values):
            cell = totals.cells(times, slots)[row == row]
            totals.add(Hourly.OUTLIERS, variable, cell)
            totals.add(Hourly.OUTLIER, variable, cell, row[row == row])
        yield
    for low, high in shard.clock_offsets.pieces(start, end):
        times, slots, (offset,) = shard.clock_offsets.between(low, high)
        off = (offset > 0) | (offset < -_SLOW_CLOCK)
        cell = totals.cells(times, slots)[off]
        for variable in range(len(thresholds)):
            totals.add(Hourly.OFFSETS, variable, cell)
            totals.add(Hourly.LEAST_OFFSET, variable, cell, offset[off])
            totals.add(Hourly.GREATEST_OFFSET, variable, cell, offset[off])
        yield
    return totals.values()


def _add_readings(
    totals: _HourlyTotals, variable: int, cell: Ints, time: Ints, slot: Ints, value: Floats, threshold: float
) -> None:
    """The rows are in order of sensor and time. A spike counts in the hour of the reading that ends it."""
    follows = (slot[1:] == slot[:-1]) & (np.diff(time) <= _NEIGHBOURLY)
    step = np.where(follows, np.diff(value), 0)
    size = np.abs(step)
    new_minute = np.ones(len(time))
    new_minute[1:] -= follows & (np.diff((time - 1) // MINUTE) == 0)
    totals.add(Hourly.READINGS, variable, cell)
    totals.add(Hourly.MINUTES, variable, cell, new_minute)
    totals.add(Hourly.LOWEST, variable, cell, value)
    totals.add(Hourly.HIGHEST, variable, cell, value)
    totals.add(Hourly.STEPS, variable, cell[1:], follows.astype(float))
    totals.add(Hourly.CHANGES, variable, cell[1:], np.sign(size))
    totals.add(Hourly.TRAVEL, variable, cell[1:], size)
    height = np.minimum(size[1:], size[:-1])
    spikes = np.flatnonzero((height > SPIKE * threshold) & (np.abs(step[1:] + step[:-1]) < height / 2))
    totals.add(Hourly.SPIKES, variable, cell[spikes + 2])
    totals.add(Hourly.SPIKE_TRAVEL, variable, cell[spikes + 2], size[spikes] + size[spikes + 1])
