"""Makes room for new values by blanking the stored ones that differ from them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pipeline.core.arrays import Bools, Floats, groups
from pipeline.core.batches import Forecasts, Names, Readings
from pipeline.core.repeats import identities
from pipeline.core.shards import SLOTS, TableKey
from pipeline.core.units import Units
from pipeline.store.chunks import Chunk
from pipeline.store.history import History, in_units
from pipeline.store.table import times_of


def blank_conflicts(history: History, batch: Readings | Forecasts, units: Units) -> int:
    """Returns how many stored values were blanked. The batch's own must be appended before the next flush."""
    numbers = np.array([history.sensors.numbers.get(name, -1) for name in batch.sensor.texts], np.int64)
    shard, slot = np.divmod(numbers[batch.sensor.codes], SLOTS)
    model = batch.model if isinstance(batch, Forecasts) else Names([""], np.zeros_like(shard))
    blanked = 0

    def blank(new: Readings | Forecasts, chunk: Chunk) -> Chunk:
        nonlocal blanked
        differs = _differs(in_units(chunk.batch, chunk.units, units), new)  # type: ignore[type-var]
        if not differs.any():
            return chunk
        blanked += int(differs.sum())
        values = chunk.batch.values.copy()
        for row, variable in zip(values, chunk.units, strict=True):
            if variable in units:
                row[differs[list(units).index(variable)]] = np.nan
        return Chunk(chunk.batch.with_values(values), chunk.units)

    for code, of_model in groups(model.codes):
        for number, rows in groups(shard[of_model]):
            new = batch.select(of_model[rows])
            new = replace(new, sensor=Names(history.sensors.names(max(number, 0)), slot[of_model[rows]]))
            time = times_of(new)
            table = TableKey(
                "readings" if isinstance(new, Readings) else "forecasts", model.texts[code], number
            )
            history.rewrite(table, int(time.min()) - 1, int(time.max()), partial(blank, new))
    return blanked


def _differs(stored: Any, new: Any) -> Bools:
    """The stored values for which the new batch has another, or has other quantiles."""
    both = type(stored).join([stored, new])
    identity, held = identities(both), stored.values.shape[1]
    differs = np.zeros(stored.values.shape, bool)
    for marks, values, quantiles in zip(differs, both.values, _quantile_sums(both), strict=True):
        given = held + np.flatnonzero(~np.isnan(values[held:]))
        known, first = np.unique(identity[given], return_index=True)
        if len(known):
            match = given[first].take(known.searchsorted(identity[:held]), mode="clip")
            is_same = (values[match] == values[:held]) & (quantiles[match] == quantiles[:held])
            marks[:] = (identity[match] == identity[:held]) & ~np.isnan(values[:held]) & ~is_same
    return differs


def _quantile_sums(batch: Readings | Forecasts) -> Floats:
    """For each value, a weighted sum that tells one set of quantiles from another."""
    sums = np.zeros(batch.values.shape)
    if isinstance(batch, Forecasts):
        quantiles = batch.quantiles
        terms = np.nan_to_num((quantiles.values + np.pi) * np.exp(np.pi * quantiles.level), posinf=np.e)
        for row, own in zip(sums, terms, strict=True):
            np.add.at(row, quantiles.point, own)
    return sums
