"""The checks that need no history, and the receipt that accounts for every value of a batch."""

from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints, has_value
from pipeline.core.batches import Forecasts, Names, Readings
from pipeline.core.clock import BEGINNING, END, MINUTE, format_time
from pipeline.core.drops import Reason
from pipeline.core.facts import Fact, Forecast
from pipeline.settings import Settings

CLOCK_SLACK = 5 * MINUTE
"""How far a stamp may lie ahead of the wall clock."""
LARGEST_VALUE = 1e100
"""Squares of anything smaller can be summed without overflow."""
PAST_LIMITS = {
    Reason.NAME_TOO_LONG,
    Reason.TOO_MANY_POINTS,
    Reason.TOO_FAR_AHEAD,
    Reason.TOO_MANY_QUANTILES,
    Reason.TOO_MANY_SENSORS,
    Reason.TOO_MANY_MODELS,
}
"""What the engine drops for these reasons, it would take under higher limits."""

Batch = TypeVar("Batch", Readings, Forecasts)


class Receipt(Generic[Batch]):
    """What became of a batch. A row is a reading, or a run of forecast points; counts are of values."""

    def __init__(self, batch: Batch) -> None:
        self.batch: Batch = replace(batch, values=batch.values.copy())
        """A copy in which every dropped value is blank."""
        self._given: Batch = batch
        self.dropped: dict[Reason, Ints] = {}
        self.outliers: Floats | None = None
        """Readings that are out of range. They are never scored, but they show a faulty sensor."""
        self._values: Floats = (
            self.batch.values[0] if isinstance(self.batch, Forecasts) else self.batch.values
        )

    def drop(self, reason: Reason, which: Bools) -> None:
        """Blank the values that a mask, by column or by variable and column, picks."""
        if which.any() and (lost := which & ~np.isnan(self._values)).any():
            self.note(reason, self._by_row(lost))
            np.copyto(self.batch.values, np.nan, where=lost)

    def drop_rows(self, reason: Reason, rows: Bools) -> None:
        if rows.any():
            self.drop(reason, rows.repeat(self.batch.size) if isinstance(self.batch, Forecasts) else rows)

    def note(self, reason: Reason, counts: Ints) -> None:
        self.dropped[reason] = self.dropped.get(reason, 0) + counts

    def accepted(self) -> Ints:
        return self._by_row(~np.isnan(self._values))

    def totals(self) -> dict[Reason, int]:
        return {reason: int(counts.sum()) for reason, counts in self.dropped.items()}

    def describe(self, row: int) -> str:
        """A row as it came, in a few words."""
        batch = self._given
        if isinstance(batch, Forecasts):
            return f"issued {format_time(int(batch.issued[row]))}"
        values = ", ".join(f"{value:g}" for value in batch.values[:, row] if value == value)
        return f"{values} at {format_time(int(batch.time[row]))}"

    def kept(self) -> Batch:
        """All that the engine took from the batch. Storing this much is enough to restore it."""
        if isinstance(self.batch, Forecasts):
            return self.batch.select_points(has_value(self._values))
        values = self._values if self.outliers is None else np.fmin(self._values, self.outliers)
        return replace(self.batch, values=values).select(has_value(values))

    def _by_row(self, flags: Bools) -> Ints:
        counts = np.asarray(flags.sum(axis=0))
        if isinstance(self.batch, Forecasts):
            counts = np.asarray(np.diff(np.append(0, counts.cumsum())[self.batch.size.cumsum()], prepend=0))
        return counts


def check_fact(fact: Fact, settings: Settings) -> None:
    """For facts that were made by hand. The decoder's are sound already."""
    if isinstance(fact, Forecast):
        names, times = [fact.model, fact.sensor], [fact.issued, *(fact.times or ())]
        bands = fact.quantiles or {}
        quantiles = [column for band in bands.values() for column in band.values()]
        lengths = {len(column) for column in [*fact.values.values(), *quantiles]}
        lengths |= {len(fact.times)} if fact.times else set()
    else:
        names, times, bands, lengths = [fact.sensor], [fact.time], {}, set()
    if not all(names):
        problem = "has an empty name"
    elif not all(time is not None and abs(time) < END // 2 for time in times):
        problem = "needs its times, in Unix milliseconds"
    elif unknown := (fact.values.keys() | bands.keys()) - settings.variables.keys():
        problem = f"has {min(unknown)!r}, which is not among the variables: {', '.join(settings.variables)}"
    elif len(lengths) > 1:
        problem = "has lists of different lengths"
    elif not all(0 < level < 1 for band in bands.values() for level in band):
        problem = "has a quantile level that is not between 0 and 1"
    else:
        return
    raise ValueError(f"a {type(fact).__name__.lower()} of sensor {fact.sensor!r} {problem}")


def screen_readings(
    batch: Readings, settings: Settings, wall: int | Ints = END, oldest: int = BEGINNING
) -> Receipt[Readings]:
    receipt = Receipt(batch)
    receipt.drop(Reason.NAME_TOO_LONG, _too_long(batch.sensor, settings))
    receipt.drop(Reason.FUTURE, batch.time > wall + CLOCK_SLACK)
    receipt.drop(Reason.EXPIRED, batch.time < oldest)
    bounds = [variable.range or (-LARGEST_VALUE, LARGEST_VALUE) for variable in settings.variables.values()]
    low, high = np.clip(bounds, -LARGEST_VALUE, LARGEST_VALUE).T[:, :, None]
    values = receipt.batch.values
    if (outside := (values < low) | (values > high)).any():
        receipt.outliers = np.where(outside, values, np.nan)
        receipt.drop(Reason.OUT_OF_RANGE, outside)
    return receipt


def screen_forecasts(
    batch: Forecasts, settings: Settings, wall: int | Ints = END, oldest: int = BEGINNING
) -> Receipt[Forecasts]:
    receipt = Receipt(batch)
    for names in (batch.model, batch.sensor, batch.version):
        receipt.drop_rows(Reason.NAME_TOO_LONG, _too_long(names, settings))
    receipt.drop_rows(Reason.TOO_MANY_POINTS, batch.size > settings.limits.points)
    receipt.drop_rows(Reason.FUTURE, batch.issued > wall + CLOCK_SLACK)
    lead = batch.valid - batch.issued.repeat(batch.size)
    receipt.drop(Reason.NOT_A_FORECAST, lead <= 0)
    receipt.drop(Reason.TOO_FAR_AHEAD, lead > int(settings.limits.horizon))
    receipt.drop(Reason.EXPIRED, batch.valid < oldest)
    values = receipt.batch.values
    values[np.abs(values) > LARGEST_VALUE] = np.inf
    return receipt


def first_values(identity: Ints, values: Floats) -> tuple[Bools, Bools]:
    """Mark the duplicates and the conflicts among values shaped (variables, rows), oldest row first.

    >>> duplicate, conflict = first_values(np.array([4, 4, 4, 4]), np.array([[np.nan, 1, 1, 2]]))
    >>> duplicate.tolist(), conflict.tolist()
    ([[False, False, True, False]], [[False, False, False, True]])
    """
    duplicate, conflict = np.zeros((2, *values.shape), bool)
    for variable, row in enumerate(values):
        present = np.flatnonzero(~np.isnan(row))
        _, first, group = np.unique(identity[present], return_index=True, return_inverse=True)
        original = present[first][group]
        repeated, same = present != original, row[present] == row[original]
        duplicate[variable, present] = repeated & same
        conflict[variable, present] = repeated & ~same
    return duplicate, conflict


def _too_long(names: Names, settings: Settings) -> Bools:
    longest = settings.limits.name_length
    return np.array([len(text) > longest for text in names.texts], bool)[names.codes]
