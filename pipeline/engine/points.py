"""One model's points for one shard's sensors. For each point and variable, the first value stands."""

import numpy as np

from pipeline.core.arrays import (
    Bools,
    Floats,
    Ints,
    has_value,
    is_in,
    last_values,
    narrow,
    run_starts,
    stable_order,
)
from pipeline.core.batches import Forecasts
from pipeline.core.clock import BEGINNING
from pipeline.engine.admission import first_values
from pipeline.engine.cells import Cells
from pipeline.engine.keys import SLOTS, key_of, split_key
from pipeline.engine.recency import Recency
from pipeline.engine.steps import UNDECLARED, StepVotes, horizon_of, infer_steps
from pipeline.engine.timeline import Columns, Put, Timeline


class Points:
    def __init__(self, variables: int, census: StepVotes) -> None:
        self.rows = Timeline(np.empty(0, np.uint8), np.empty(0, np.uint8), np.empty((1, variables, 0)))
        """Valid time, lead, cell, values."""
        self.cells = Cells()
        self.step = 0
        """The step by which the cells' horizons were counted."""
        self.levels: tuple[float, ...] = ()
        """Only ever extended, so a page's layers of values are the forecast and the first of these."""
        self.longest_lead = 0
        self.last_valid: Ints = np.full((variables, SLOTS), BEGINNING)
        self.recency = Recency()
        """Of issue times."""
        self._issues = Timeline(*np.empty((3, 0), np.uint8))
        """Issue time, slot, declared step and longest lead of each run: the way to a known forecast."""
        self._census = census

    def add(self, slot: Ints, batch: Forecasts) -> tuple[Bools, Bools]:
        """File what is new; mark the duplicates and the conflicts, and blank them in the batch."""
        keys = key_of(slot, batch.issued)
        distinct, forecast_of_run = np.unique(keys, return_inverse=True)
        declared = np.full(len(distinct), UNDECLARED)
        held_forecast, held_lead, held_values = self._held(slot, batch, distinct, declared)

        # One number for each point that orders points by forecast, then by lead.
        lead = batch.valid - batch.issued.repeat(batch.size)
        forecast = forecast_of_run.repeat(batch.size)
        self.longest_lead = max(self.longest_lead, int(lead.max()))
        stride = self.longest_lead + 1
        identity = np.concatenate([held_forecast * stride + held_lead, forecast * stride + lead])
        ordered = np.sort(identity)
        duplicate, conflict = np.zeros((2, *batch.values.shape[1:]), bool)
        if (ordered[1:] == ordered[:-1]).any():
            marks = first_values(identity, np.concatenate([held_values, batch.values[0]], axis=1))
            duplicate, conflict = (mark[:, len(held_lead) :] for mark in marks)
            np.copyto(batch.values, np.nan, where=duplicate | conflict)
        new = has_value(batch.values[0])
        runs = np.flatnonzero(np.logical_or.reduceat(new, batch.size.cumsum() - batch.size))
        if len(runs):
            grown = np.bincount(forecast_of_run[runs], minlength=len(distinct)) > 0
            self._vote(distinct, grown, held_forecast, held_lead, declared, -1)
            steps = batch.step[runs]
            np.minimum.at(declared, forecast_of_run[runs], np.where(steps > 0, steps, UNDECLARED))
            forecast = ordered // stride
            self._vote(distinct, grown, forecast, ordered - forecast * stride, declared, 1)
            self._file(slot[runs], batch.select_points(new))
        return duplicate, conflict

    def count_horizons_by(self, step: int) -> None:
        old, self.cells, self.step = self.cells, Cells(), step

        def recount(columns: Columns) -> Columns:
            valid, lead, cell, values = columns
            horizon = horizon_of(lead.astype(np.int64), step)
            return valid, lead, self.cells.number(old.slot[cell], horizon), values

        self.rows.rewrite(recount)

    def current(self, now: int) -> Floats:
        """Each cell's value for the step that holds `now`, shaped (variables, cells); else NaN."""
        _, _, cell, values = self.rows.between(now - self.step, now)
        return last_values(cell, np.where(np.isinf(values[0]), np.nan, values[0]), len(self.cells))

    def reach_of_issues(self, start: int, end: int) -> int:
        """The last valid time among the forecasts with start < issued <= end."""
        issued, _, _, longest = self._issues.between(start, end)
        return int((issued + longest).max(initial=BEGINNING))

    def expire(self, cutoff: int) -> None:
        self.rows.drop_before(cutoff)
        self.recency.forget(self.last_valid.max(axis=0) < cutoff)
        # An old issue stays while it has a point, but must not keep all those that came after it.
        old = self._issues.between(BEGINNING, cutoff - 1)
        alive = old[0] + old[3] >= cutoff
        if 2 * alive.sum() < len(alive):
            self._issues.drop_before(cutoff)
            self._issues.add(*(column[alive] for column in old))

    def shelve(self, before: int, put: Put) -> None:
        self.rows.shelve(before, put)
        self._issues.shelve(before, put)

    def _file(self, slot: Ints, batch: Forecasts) -> None:
        self.step = self.step or self._census.commonest()
        given = batch.levels_given()
        self.levels += tuple(level for level in given if level not in self.levels)
        needed = self.levels[: max(map(self.levels.index, given), default=-1) + 1]
        lead = batch.valid - batch.issued.repeat(batch.size)
        cell = self.cells.number(slot.repeat(batch.size), horizon_of(lead, self.step))
        self.rows.add(batch.valid, narrow(lead), cell, batch.values_at(needed))
        leads = np.where(np.isnan(batch.values[0]), BEGINNING, lead)
        longest = np.maximum.reduceat(leads, batch.size.cumsum() - batch.size, axis=1)
        self._issues.add(batch.issued, narrow(slot), narrow(batch.step), narrow(longest.max(axis=0)))
        self.recency.add(slot, batch.issued)
        for last_valid, own in zip(self.last_valid, longest, strict=True):
            np.maximum.at(last_valid, slot[own > 0], (batch.issued + own)[own > 0])

    def _held(
        self, slot: Ints, batch: Forecasts, distinct: Ints, declared: Ints
    ) -> tuple[Ints, Ints, Floats]:
        """The points already held of these forecasts, in order: index in `distinct`, lead, values.

        Their declared steps are written into `declared`.
        """
        issued, held_slot, steps, longest = self._issues.at(
            batch.issued[batch.issued <= self.recency.newest[slot]]
        )
        keys = key_of(held_slot, issued)
        known = is_in(keys, distinct)
        parts = [(np.empty(0, np.int64), np.empty(0, np.int64), batch.values[0, :, :0])]
        if not known.any():
            return parts[0]
        issued, keys, steps = issued[known], keys[known], steps[known].astype(np.int64)
        np.minimum.at(declared, distinct.searchsorted(keys), np.where(steps > 0, steps, UNDECLARED))
        for valid, lead, cell, values in self.rows.pages_over(issued, issued + longest[known]):
            point_issued = valid - lead
            rows = np.flatnonzero((point_issued >= issued[0]) & (point_issued <= issued[-1]))
            keys = key_of(self.cells.slot[cell[rows]], point_issued[rows])
            wanted = is_in(keys, distinct)
            parts.append(
                (distinct.searchsorted(keys[wanted]), lead[rows[wanted]], values[0][:, rows[wanted]])
            )
        forecast, lead, values = (np.concatenate(column, axis=-1) for column in zip(*parts, strict=True))
        order = stable_order(forecast)
        return forecast[order], lead[order], values[:, order]

    def _vote(
        self, distinct: Ints, voting: Bools, forecast: Ints, lead: Ints, declared: Ints, weight: int
    ) -> None:
        if not voting.all():
            forecast, lead = forecast[voting[forecast]], lead[voting[forecast]]
        if len(forecast):
            firsts = run_starts(forecast)
            last_valid = split_key(distinct[forecast[firsts]])[1] + np.maximum.reduceat(lead, firsts)
            self._census.vote(last_valid, infer_steps(firsts, lead, declared[forecast[firsts]]), weight)
