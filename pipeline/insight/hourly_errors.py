"""What a model's errors and revisions were in each hour: the evidence for the alarm.

A month of them is held for every series, so each figure is a bfloat16: the upper two bytes of a float32,
with the same range and two to three digits.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from pipeline.core.arrays import Floats, Ints, stable_order
from pipeline.core.clock import DAY, HOUR
from pipeline.core.work import Work
from pipeline.engine import ForecastShard, Pairs
from pipeline.insight.hourly_history import LARGEST, Hourly, Selection, Values, hour_of

FIRST_HORIZONS = (1, 2, 10)
"""Of each band. Bands are judged apart, or the large errors of the last horizons would hide the first."""
BANDS = len(FIRST_HORIZONS)
_BAND_OF_HORIZON = np.searchsorted(FIRST_HORIZONS[1:], np.arange(FIRST_HORIZONS[-1] + 1), "right")
_REVISED_LEAD = 3 * DAY
"""Revisions count up to this lead."""
MISSING = np.uint16(0x7FC0)
"""NaN as a bfloat16."""


class ErrorField(IntEnum):
    """Each has a row for each band, and is NaN for an hour without pairs."""

    PAIRS = 0
    MAE = 1
    BIAS = 2
    PERSISTENCE_MAE = 3


def errors_of(hourly: Hourly, field: ErrorField) -> Values:
    """Shaped (..., hours, bands, variables, sensors)."""
    return _unpack(hourly[..., field * BANDS : (field + 1) * BANDS, :, :])


class Revisions(NamedTuple):
    """By hour of issue: the mean absolute and the mean signed change from the forecast before."""

    size: Values
    shift: Values


def revisions_of(hourly: Hourly) -> Revisions:
    """Each shaped (..., hours, variables, sensors)."""
    return Revisions(_unpack(hourly[..., -2, :, :]), _unpack(hourly[..., -1, :, :]))


def _pack(values: Floats) -> Hourly:
    bits = np.ascontiguousarray(values.clip(-LARGEST, LARGEST), np.float32).view(np.uint32)
    return ((bits + (1 << 15)) >> 16).astype(np.uint16)


def _unpack(packed: Hourly) -> Values:
    return np.left_shift(packed, 16, dtype=np.uint32).view(np.float32)


def aggregate_errors(
    shard: ForecastShard, selection: Selection, variables: int, start: int, end: int
) -> Work[Hourly]:
    """The hours of valid time from `start` to `end`."""
    hours, columns = (end - start) // HOUR, selection.width + 1
    sums = np.zeros((variables, 5, hours * BANDS * columns))
    for piece in shard.points.pieces(start, end):
        for pairs in shard.pairs(*piece, selection.mask, baselines=1):
            band = _BAND_OF_HORIZON.take(pairs.horizon, mode="clip")
            cell = (hour_of(pairs.valid - start) * BANDS + band) * columns
            cell += selection.columns(pairs.sensor.codes)
            errors, persistence_errors = pairs.forecast - pairs.observed, pairs.baselines[0] - pairs.observed
            for row in range(variables):
                _add_errors(sums[row], cell, errors[row], persistence_errors[row])
        yield
    count, absolute, signed, persistence, without_persistence = sums.swapaxes(0, 1)
    with np.errstate(invalid="ignore"):
        mae = absolute / count
        fields = [
            np.where(count, count, np.nan),
            mae,
            signed / count,
            persistence / (count - without_persistence),
        ]
    by_band = np.reshape(fields, (len(ErrorField), variables, hours, BANDS, columns))[..., :-1]
    return _pack(by_band.transpose(2, 0, 3, 1, 4)).reshape(hours, -1, variables, selection.width)


def _add_errors(sums: Floats, cell: Ints, error: Floats, persistence_error: Floats) -> None:
    count, absolute, signed, persistence, without_persistence = sums
    if not (is_pair := np.isfinite(error)).all():
        cell, error, persistence_error = cell[is_pair], error[is_pair], persistence_error[is_pair]
    if len(missing := np.flatnonzero(np.isnan(persistence_error))):
        np.add.at(without_persistence, cell[missing], 1.0)
        persistence_error[missing] = 0
    np.add.at(count, cell, 1.0)
    np.add.at(absolute, cell, np.abs(error))
    np.add.at(signed, cell, error)
    np.add.at(persistence, cell, np.abs(persistence_error))


def aggregate_revisions(
    shard: ForecastShard, selection: Selection, variables: int, start: int, end: int
) -> Work[Hourly]:
    """The hours of issue time from `start` to `end`."""
    hours, columns = (end - start) // HOUR, selection.width + 1
    sums = np.zeros((variables, 3, hours * columns))
    if shard.issues.extent(start, end):
        for piece in shard.points.pieces(start, end + min(shard.longest_lead, _REVISED_LEAD)):
            if parts := list(shard.pairs(*piece, selection.mask)):
                _add_revisions(sums, parts, selection, start, end)
            yield
    count, absolute, signed = sums.swapaxes(0, 1)
    with np.errstate(invalid="ignore"):
        means = np.reshape([absolute / count, signed / count], (2, variables, hours, columns))[..., :-1]
    return _pack(means.transpose(2, 0, 1, 3))


def _add_revisions(sums: Floats, parts: list[Pairs], selection: Selection, start: int, end: int) -> None:
    """The parts hold every point of their valid times."""
    columns = selection.width + 1
    wanted = [(one.valid, one.issued, selection.columns(one.sensor.codes), one.forecast) for one in parts]
    valid, issued, column, forecasts = (np.concatenate(same, axis=-1) for same in zip(*wanted, strict=True))
    # In order of valid time, sensor and issue, each point comes after the one that it revises.
    target = (valid - start) * columns + column
    order = np.flatnonzero(issued <= end)
    order = order[stable_order(issued[order])]
    order = order[stable_order(target[order])]
    counts = (issued > start) & (valid - issued <= _REVISED_LEAD)
    for (count, absolute, signed), forecast in zip(sums, forecasts, strict=True):
        rows = order[np.isfinite(forecast[order])]
        is_revision = (target[rows[1:]] == target[rows[:-1]]) & counts[rows[1:]]
        old, new = rows[:-1][is_revision], rows[1:][is_revision]
        cell = hour_of(issued[new] - start) * columns + column[new]
        revision = forecast[new] - forecast[old]
        np.add.at(count, cell, 1.0)
        np.add.at(absolute, cell, np.abs(revision))
        np.add.at(signed, cell, revision)
