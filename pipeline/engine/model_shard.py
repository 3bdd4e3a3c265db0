"""One model's account with one shard: pairs its points with the shard's readings and keeps their sums."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints, groups, has_value
from pipeline.core.batches import Forecasts, Names
from pipeline.core.clock import BEGINNING, DAY, END, SECOND
from pipeline.engine.keys import SLOTS
from pipeline.engine.pairing import Rule, gather, look_up, look_up_days_before
from pipeline.engine.points import Points
from pipeline.engine.rollups import DueCells
from pipeline.engine.scores import Totals
from pipeline.engine.shard import Shard
from pipeline.engine.spans import Spans
from pipeline.engine.steps import StepVotes
from pipeline.engine.sums import Accumulator, Field, Sums, merge
from pipeline.settings import Pairing, Settings

# Work goes in pieces of about this many pages, which keeps numpy's temporaries in the processor's cache.
_POINT_PAGES = 6
_READING_PAGES = 16
# Below this many points a fold costs its overhead, so smaller spans are not worth caching.
_SMALLEST_LEAF = 1024
_DELIVERY_TIME = 5 * SECOND


@dataclass(frozen=True, slots=True)
class Pairs:
    """Points in order of valid time, each with its truth."""

    sensor: Names
    """The codes are the shard's slots."""
    horizon: Ints
    issued: Ints
    valid: Ints
    forecast: Floats
    """Shaped (1 + levels, variables, points). NaN is no value; infinity is due but never paired."""
    observed: Floats
    """Shaped (variables, points); NaN where there is no truth."""
    levels: tuple[float, ...]


class ModelShard:
    def __init__(self, model: str, shard: Shard, census: StepVotes, settings: Settings) -> None:
        self.model = model
        self.shard = shard
        self.points = Points(len(settings.variables), census)
        self._settings = settings
        self._thresholds = np.array([variable.threshold for variable in settings.variables.values()])
        self._spans = Spans(self._fold)
        self._leaf = 0
        self._rules: list[Rule] = []
        self._rule_of_slot: Ints = np.zeros(SLOTS, np.int64)
        self._changed_from: dict[Hashable, int] = {}

    def add(self, slot: Ints, batch: Forecasts) -> tuple[Bools, Bools]:
        had_levels = bool(self.points.levels)
        duplicate, conflict = self.points.add(slot, batch)
        if self.points.levels and not had_levels:
            self.reset()  # the sums gain their quantile fields
        self._touch(batch.valid[has_value(batch.values[0])], 0, 0)
        return duplicate, conflict

    def readings_changed(self, times: Ints) -> None:
        """A reading is the truth of the points around it, and a baseline of those issued soon after it."""
        if self._rules:
            days = -(-self.points.longest_lead // DAY)
            self._touch(times, max(rule.ahead for rule in self._rules), self._looks_back() + days * DAY)

    def expire(self, cutoff: int) -> None:
        """Must come before the shard drops its readings."""
        self.points.expire(cutoff)
        if self._rules:
            back = self._looks_back()
            reach = cutoff + back
            # Forecasts issued soon after the readings that go lose their baselines.
            if going := self.shard.readings.rows.extent(BEGINNING, cutoff - 1):
                reach = max(reach, self.points.reach_of_issues(going[0] - 1, going[1] + DAY + back))
            self._spans.forget(np.array([reach]), END, 0)
        if len(self.points.cells) > 2 * len(self.points.rows) + SLOTS:
            self.points.count_horizons_by(self.points.step)
            self.reset()

    def reset(self) -> None:
        """Forget all that was derived."""
        self._spans.clear()
        self._rules = []
        self._changed_from.clear()

    def use_step(self, step: int) -> None:
        """Must come before each query. A new step re-scores the history."""
        if step != self.points.step:
            self.points.count_horizons_by(step)
            self.reset()
        if not self._rules:
            # Slots that are still free get the default, so that a new sensor needs no reset.
            rules = [Rule.of(self.pairing_of(slot), step) for slot in range(SLOTS)]
            self._rules = list(dict.fromkeys(rules))
            self._rule_of_slot[:] = [self._rules.index(rule) for rule in rules]

    def pairing_of(self, slot: int) -> Pairing:
        own = self._settings.models.get(self.model)
        return (own and own.pairing) or self.shard.pairings.get(slot) or self._settings.pairing

    def changed_from(self, watcher: Hashable) -> int:
        """The earliest valid time at which a pair may have changed since this watcher last asked."""
        earliest = self._changed_from.get(watcher, BEGINNING)
        self._changed_from[watcher] = END
        return earliest

    def due_cells(
        self, end: int, lengths: Sequence[int], slots: Sequence[int] | None
    ) -> list[DueCells | None]:
        """The totals of the windows of these lengths, for these slots or all."""
        extent = self.points.rows.extent(max(end - max(lengths), BEGINNING), end)
        if extent is None:
            return [None] * len(lengths)
        first, last, count = extent
        self._choose_leaf(first, last, count)
        settled = min(end - max(rule.ahead for rule in self._rules) - _DELIVERY_TIME, last)
        starts = {length: max(end - length, first - 1) for length in lengths}
        return [self._select(sums, slots) for sums in self._spans.slide(starts, settled, last, self._leaf)]

    def pairs(self, start: int, end: int, slots: Sequence[int] | None = None) -> Iterator[Pairs]:
        """The points with start < valid <= end, piece by piece."""
        cells = self.points.cells
        for valid, lead, cell, forecast in self._pieces(start, end):
            if slots is not None:
                rows = np.flatnonzero(np.isin(cells.slot, slots)[cell])
                valid, lead, cell, forecast = valid[rows], lead[rows], cell[rows], forecast.take(rows, axis=2)
            if len(valid):
                slot, issued = cells.slot[cell], valid - lead
                sensor, observed = Names(self.shard.names, slot), self._truth(slot, issued, valid)
                levels = self.points.levels[: len(forecast) - 1]
                yield Pairs(sensor, cells.horizon[cell], issued, valid, forecast, observed, levels)

    def _select(self, sums: Sums | None, slots: Sequence[int] | None) -> DueCells | None:
        if sums is None:
            return None
        cells = self.points.cells
        wanted = np.zeros(len(cells), bool)
        wanted[: sums.shape[2]] = sums[Field.DUE].any(axis=0)
        if slots is not None:
            wanted &= np.isin(cells.slot, slots)
        if not len(order := cells.order[wanted[cells.order]]):
            return None
        in_order = np.array_equal(order, np.arange(sums.shape[2]))
        totals = Totals.of(sums if in_order else sums.take(order, axis=2), self._settings.model(self.model))
        return DueCells(Names(list(self.shard.names), cells.slot[order]), cells.horizon[order], totals)

    def _looks_back(self) -> int:
        return max(rule.back for rule in [*self._rules, Rule.persistence(self.points.step)])

    def _touch(self, times: Ints, before: int, after: int) -> None:
        if len(times):
            self._spans.forget(times, before, after)
            earliest = int(times.min()) - before
            self._changed_from = {key: min(time, earliest) for key, time in self._changed_from.items()}

    def _choose_leaf(self, first: int, last: int, points: int) -> None:
        """A leaf holds about a point for each cell. It changes reluctantly, since that wastes the cache."""
        readings = self.shard.readings.rows.extent(first, last)
        rows = points + (readings[2] // 4 if readings else 0)
        ideal = max((last - first) * max(len(self.points.cells), _SMALLEST_LEAF) / rows, 1)
        if not ideal / 2 < self._leaf < ideal * 2:
            self._leaf = 1 << round(float(np.log2(ideal)))
            self._spans.clear()

    def _pieces(self, start: int, end: int) -> Iterator[tuple[Ints, Ints, Ints, Floats]]:
        if start >= end:
            return
        cuts = self.points.rows.cuts(start, end, _POINT_PAGES)
        cuts += self.shard.readings.rows.cuts(start, end, _READING_PAGES)
        for low, high in pairwise([start, *sorted(cuts), end]):
            valid, lead, cell, forecast = self.points.rows.between(low, high)
            if len(valid):
                yield valid, lead, cell.astype(np.int64), forecast

    def _fold(self, start: int, end: int, *bases: Sums | None) -> Sums | None:
        points, readings, folder = self.points, self.shard.readings.rows, None
        for valid, lead, cell, forecast in self._pieces(start, end):
            slot, issued = points.cells.slot.take(cell), valid - lead
            baselines = (
                look_up(readings, Rule.persistence(points.step), slot, issued),
                self._by_rule(partial(look_up_days_before, readings), slot, issued, valid),
            )
            folder = folder or Accumulator(bases, len(points.cells), self._thresholds, points.levels)
            folder.add(cell, forecast, self._truth(slot, issued, valid), baselines)
        return folder.sums if folder else merge(*bases)

    def _truth(self, slot: Ints, issued: Ints, valid: Ints) -> Floats:
        def find(rule: Rule, slot: Ints, issued: Ints, valid: Ints) -> Floats:
            # Otherwise a copy of the last reading would score as perfect.
            return look_up(self.shard.readings.rows, rule, slot, valid, after=issued)

        return self._by_rule(find, slot, issued, valid)

    def _by_rule(
        self, find: Callable[[Rule, Ints, Ints, Ints], Floats], slot: Ints, issued: Ints, valid: Ints
    ) -> Floats:
        if len(self._rules) == 1:
            return find(self._rules[0], slot, issued, valid)
        parts = [
            (rows, find(self._rules[rule], slot[rows], issued[rows], valid[rows]))
            for rule, rows in groups(self._rule_of_slot[slot])
        ]
        return gather(parts, len(slot))
