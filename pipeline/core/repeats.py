"""Finds the values that repeat an earlier one. For each sensor, variable and time, the first value stands."""

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints, run_starts
from pipeline.core.batches import Batch, Forecasts, Readings


def find_repeats(identity: Ints, values: Floats) -> tuple[Bools, Bools]:
    """Mark the duplicates and the conflicts among values shaped (variables, rows), oldest row first.

    >>> duplicate, conflict = find_repeats(np.array([4, 4, 4, 4]), np.array([[np.nan, 1, 1, 2]]))
    >>> duplicate.tolist(), conflict.tolist()
    ([[False, False, True, False]], [[False, False, False, True]])
    """
    duplicate, conflict = np.zeros((2, *values.shape), bool)
    if not has_repeats(identity):
        return duplicate, conflict
    for variable, row in enumerate(values):
        present = np.flatnonzero(~np.isnan(row))
        _, first, group = np.unique(identity[present], return_index=True, return_inverse=True)
        original = present[first][group]
        repeated, same = present != original, row[present] == row[original]
        duplicate[variable, present] = repeated & same
        conflict[variable, present] = repeated & ~same
    return duplicate, conflict


def has_repeats(keys: Ints) -> bool:
    return len(run_starts(np.sort(keys))) < len(keys)


def identity_of(*columns: Ints) -> Ints:
    """One integer for each row. They compare and sort as the rows do, column by column."""
    identity, size = np.zeros(len(columns[0]), np.int64), 1
    for column in columns if len(identity) else ():
        offsets = column.astype(np.int64) - int(column.min())
        if size * (int(offsets.max()) + 1) >> 62:
            # The product would overflow, so replace the numbers by their ranks, which keep their order.
            identity, offsets = (
                np.unique(numbers, return_inverse=True)[1] for numbers in (identity, offsets)
            )
            size = len(identity)
        width = int(offsets.max()) + 1
        identity, size = identity * width + offsets, size * width
    return identity


def identities(batch: Readings | Forecasts) -> Ints:
    """What makes a fact a repeat: a reading's sensor and time, or a point's sensor, issue and lead.

    Forecasts must all be of one model.
    """
    if isinstance(batch, Readings):
        return identity_of(batch.sensor.codes, batch.time)
    return identity_of(identity_of(batch.sensor.codes, batch.issued).repeat(batch.size), batch.lead())


def may_repeat(batch: Forecasts) -> bool:
    """A quick test before `find_repeats`: False if each forecast is a single run with rising times."""
    rises = np.diff(batch.valid) > 0
    rises[batch.first_points()[1:] - 1] = True
    return not rises.all() or has_repeats(identity_of(batch.sensor.codes, batch.issued))


def without_repeats(batch: Batch) -> Batch:
    if isinstance(batch, Forecasts) and not may_repeat(batch):
        return batch
    repeated = np.logical_or(*find_repeats(identities(batch), batch.values))
    return batch.with_values(np.where(repeated, np.nan, batch.values)) if repeated.any() else batch
