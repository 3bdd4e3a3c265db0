"""The checks that need no history, and the receipt that accounts for every value of a batch."""

from dataclasses import replace
from typing import Generic

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints
from pipeline.core.batches import Batch, Forecasts, Names, Readings
from pipeline.core.clock import BEGINNING, END, MINUTE, format_time
from pipeline.core.drops import Reason
from pipeline.core.facts import NO_VALUE, Fact, Forecast
from pipeline.settings import Settings

CLOCK_SLACK = 5 * MINUTE
"""How far a stamp may lie ahead of the wall clock."""
LARGEST_VALUE = 1e100
"""Squares of anything smaller can be summed without overflow."""


class Receipt(Generic[Batch]):
    """Which values of a batch were dropped, and why.

    A row is a reading, or a run of forecast points. `dropped` holds, for each reason, the number of values
    that each row lost.
    """

    def __init__(self, batch: Batch) -> None:
        self.batch: Batch = batch
        """Every dropped value is blank in it. A drop makes a copy, so the given batch never changes."""
        self.dropped: dict[Reason, Ints] = {}
        self._given: Batch = batch
        self._stored = batch.values
        """The values for the history, which include some that were dropped from scoring."""

    def drop(self, reason: Reason, which: Bools, *, stored: Bools | bool = False) -> None:
        """Blank the values in a mask, which is shaped (columns,) or (variables, columns).

        Those that are `stored` still go to the history, so that they can be scored under other settings.
        """
        if not which.any():
            return
        if (lost := which & ~np.isnan(self.batch.values)).any():
            self.note(reason, count_by_row(self.batch, lost))
            self.batch = replace(self.batch, values=np.where(lost, np.nan, self.batch.values))
        self._stored = np.where(which & np.logical_not(stored), np.nan, self._stored)

    def drop_rows(self, reason: Reason, rows: Bools) -> None:
        if rows.any():
            self.drop(reason, by_column(self.batch, rows))

    def note(self, reason: Reason, counts: Ints) -> None:
        self.dropped[reason] = self.dropped.get(reason, 0) + counts

    def accepted(self) -> Ints:
        """The number of values that each row has left."""
        return count_by_row(self.batch, ~np.isnan(self.batch.values))

    def totals(self) -> dict[Reason, int]:
        return {reason: int(counts.sum()) for reason, counts in self.dropped.items()}

    def describe(self, row: int) -> str:
        """A row as it came, in a few words."""
        batch = self._given
        if isinstance(batch, Forecasts):
            return f"issued {format_time(int(batch.issued[row]))}"
        values = ", ".join(f"{value:g}" for value in batch.values[:, row] if value == value)
        return f"{values} at {format_time(int(batch.time[row]))}"

    def kept(self, which: Bools | None = None) -> Batch:
        """The uncorrected batch to store in the history, limited to the values in `which` if given."""
        return self.batch.with_values(
            self._stored if which is None else np.where(which, self._stored, np.nan)
        )


def count_by_row(batch: Readings | Forecasts, flags: Bools) -> Ints:
    """How many of each row's values are flagged. `flags` is shaped like the values."""
    if isinstance(batch, Readings):
        return np.asarray(flags.sum(axis=0))
    if flags.all():
        return batch.size * len(flags)
    running_count = np.append(0, flags.sum(axis=0).cumsum())
    return np.asarray(np.diff(running_count[batch.size.cumsum()], prepend=0))


def by_column(batch: Readings | Forecasts, rows: Bools) -> Bools:
    """A mask of rows as a mask of the columns of their values."""
    return rows.repeat(batch.size) if isinstance(batch, Forecasts) else rows


def check_fact(fact: Fact, settings: Settings) -> None:
    """Raise ValueError if a caller's fact is malformed. Facts from the decoder need no such check."""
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


def screen(
    batch: Batch, settings: Settings, wall: int | Ints = END, oldest: int = BEGINNING
) -> Receipt[Batch]:
    """Drop what no correction could mend. `wall` is when the rows arrived, or when each did."""
    if isinstance(batch, Readings):
        readings = Receipt(batch)
        readings.drop(Reason.NAME_TOO_LONG, too_long(batch.sensor, settings))
        readings.drop(Reason.FUTURE, batch.time > wall + CLOCK_SLACK)
        readings.drop(Reason.EXPIRED, batch.time < oldest)
        return readings
    if (too_large := (batch.values > LARGEST_VALUE) | (batch.values < -LARGEST_VALUE)).any():
        batch = replace(batch, values=np.where(too_large, np.inf, batch.values))
    values = np.where(np.abs(batch.quantiles.values) > LARGEST_VALUE, np.inf, batch.quantiles.values)
    batch = replace(batch, quantiles=replace(batch.quantiles, values=values))
    receipt = Receipt(batch)
    for names in (batch.model, batch.sensor, batch.version):
        receipt.drop_rows(Reason.NAME_TOO_LONG, too_long(names, settings))
    receipt.drop_rows(Reason.TOO_MANY_POINTS, batch.size > settings.limits.points)
    receipt.drop_rows(Reason.FUTURE, batch.issued > wall + CLOCK_SLACK)
    lead = batch.lead()
    receipt.drop(Reason.NOT_A_FORECAST, lead <= 0)
    receipt.drop(Reason.TOO_FAR_AHEAD, lead > int(settings.limits.horizon))
    receipt.drop(Reason.EXPIRED, batch.valid < oldest)
    return receipt


def out_of_range(values: Floats, settings: Settings) -> Bools:
    """A mask of the readings' values, shaped (variables, readings), that are outside their range."""
    bounds = [variable.range or (-LARGEST_VALUE, LARGEST_VALUE) for variable in settings.variables.values()]
    low, high = np.clip(bounds, -LARGEST_VALUE, LARGEST_VALUE).T[:, :, None]
    outside: Bools = ((values < low) | (values > high)) & (values != NO_VALUE)
    return outside


def too_long(names: Names, settings: Settings) -> Bools:
    longest = settings.limits.name_length
    return (np.fromiter(map(len, names.texts), np.int64, len(names.texts)) > longest)[names.codes]
