"""One model's forecasts for one shard: pairs its points with the shard's readings."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints, distinct, groups
from pipeline.core.batches import Names
from pipeline.core.clock import BEGINNING, DAY, END
from pipeline.core.shards import SLOTS
from pipeline.core.spans import Span
from pipeline.engine.admission import CLOCK_SLACK
from pipeline.engine.api import ForecastSeries, PairingRule, Pairs
from pipeline.engine.context import Context, fingerprint_of
from pipeline.engine.pairing import gather, look_up, look_up_at_issue, look_up_days_before
from pipeline.engine.points import Points
from pipeline.engine.probe_resets import RESET_LOOK_BACK
from pipeline.engine.sensor_shard import Sensors
from pipeline.engine.steps import UNDECLARED, horizon_of, infer_steps
from pipeline.engine.timeline import Columns, Timeline, take

# Work goes in pieces of about this many rows. Smaller ones would cost more in overhead, and larger in memory.
_POINTS_AT_ONCE = 100_000
_READINGS_AT_ONCE = 65_000

Find = Callable[[PairingRule, Ints, Ints, Ints], Floats]
"""Given a rule, and the slots, issue times and valid times of points: a value for each."""


class PairingRules:
    """Each slot's pairing rule, for one step. It is immutable, so a change shows as a new object."""

    def __init__(self, step: int, by_slot: list[PairingRule]) -> None:
        self.step = step
        self.distinct = list(dict.fromkeys(by_slot))
        self.of_slot: Ints = np.array([self.distinct.index(rule) for rule in by_slot])
        self.back = max(rule.back for rule in self.distinct)
        self.ahead = max(rule.ahead for rule in self.distinct)

    def look_back(self, longest_lead: int) -> int:
        """How far before its valid time a reading may bear on a point's observation or baselines."""
        whole_days = -(-longest_lead // DAY)
        return max(self.back, PairingRule.persistence(self.step).back) + whole_days * DAY + RESET_LOOK_BACK

    def apply(self, find: Find, slot: Ints, issued: Ints, valid: Ints) -> Floats:
        """Call `find` once for each distinct rule, and return the values in the points' order."""
        if len(self.distinct) == 1:
            return find(self.distinct[0], slot, issued, valid)
        parts = [
            (rows, find(self.distinct[rule], slot[rows], issued[rows], valid[rows]))
            for rule, rows in groups(self.of_slot[slot])
        ]
        return gather(parts, len(slot))


class Pairer:
    """The engine's `ForecastShard`; see `api` for its methods. `held` stores the points."""

    def __init__(self, context: Context, model: str, sensors: Sensors, step: Callable[[], int]) -> None:
        self.context, self.model, self.sensors = context, model, sensors
        self.held = Points(context, model, sensors.number)
        self._step = step
        self._rules: PairingRules | None = None
        self._rules_seen: dict[Hashable, PairingRules] = {}

    @property
    def points(self) -> Timeline:
        return self.held.rows

    @property
    def issues(self) -> Timeline:
        return self.held.issues

    @property
    def step(self) -> int:
        return self._step()

    @property
    def longest_lead(self) -> int:
        return self.held.longest_lead

    @property
    def rules(self) -> PairingRules:
        step = self.step
        if self._rules is None or self._rules.step != step:
            settings = self.context.settings
            own = settings.model(self.model).pairing
            # Slots that are still free get the default, so that a new sensor changes nothing.
            by_slot = [PairingRule.of(own or settings.pairing, step)] * SLOTS
            for slot, pairing in self.sensors.pairings.items():
                by_slot[slot] = PairingRule.of(own or pairing or settings.pairing, step)
            self._rules = PairingRules(step, by_slot)
        return self._rules

    def pairings_changed(self) -> None:
        self._rules = None

    def spacing(self, slot: int, issued: int) -> int:
        valid, _, lead, *_ = self.points.between(issued, END, np.arange(SLOTS) == slot)
        leads = distinct(lead[valid - lead == issued].astype(np.int64))
        return int(infer_steps(np.array([0]), leads, np.array([UNDECLARED]))[0]) if len(leads) else 0

    def rule_of(self, slot: int) -> PairingRule:
        return self.rules.distinct[int(self.rules.of_slot[slot])]

    def reach(self) -> tuple[int, int]:
        return self.rules.back, self.rules.ahead

    def active(self) -> Bools:
        return self.context.is_active(self.held.last_valid.max(axis=0))

    def series(self, now: int = END) -> ForecastSeries:
        summary, last_valid = self.held.summary.get(), self.held.last_valid.copy()
        last_issued = np.full_like(last_valid, BEGINNING)
        slot, variable, issued = summary.last_issued
        last_issued[variable, slot] = issued
        return ForecastSeries(
            list(self.sensors.names),
            self.active(),
            *self.held.summary.recency(BEGINNING, now + CLOCK_SLACK),
            last_issued,
            last_valid,
            self.context.is_active(last_valid),
        )

    def changed_from(self, watcher: Hashable) -> int:
        rules = self.rules
        points = self.points.changed_from(watcher)
        readings = self.sensors.readings.rows.changed_from((self.model, watcher))
        seen, self._rules_seen[watcher] = self._rules_seen.get(watcher), rules
        if seen is not rules:
            return BEGINNING
        # A reading can be the observation of a point that is up to `rules.ahead` earlier.
        return min(points, END if readings == END else readings - rules.ahead)

    def pairs(
        self,
        start: int,
        end: int,
        slots: Bools | None = None,
        baselines: int = 0,
        rules: PairingRules | None = None,
        *,
        ordered: bool = True,
    ) -> Iterator[Pairs]:
        """Unless `ordered`, the points may come in any order, which saves sorting them."""
        rules = rules or self.rules
        for columns in self._stretches(start, end, slots, ordered):
            # Divide it evenly if it is over 1.5 times the wanted size.
            size = len(columns[0])
            pieces = -(-size * 2 // (3 * _POINTS_AT_ONCE))
            for piece in range(pieces):
                rows = slice(piece * size // pieces, (piece + 1) * size // pieces)
                if pairs := self._pair(take(columns, rows), rules, baselines):
                    yield pairs

    def fingerprints(self, start: int, end: int, rules: PairingRules) -> tuple[int, Ints]:
        """Hashes of all that the pairs of a range depend on: one for the shard, and one for each slot."""
        assert self.held.source and self.sensors.readings.source
        points, points_by_slot = self.held.source.fingerprints(start, end)
        readings, readings_by_slot = self.sensors.readings.source.fingerprints(
            start - rules.look_back(self.longest_lead) - 1, end + rules.ahead
        )
        rule_by_slot = np.array([fingerprint_of(rule) for rule in rules.distinct])[rules.of_slot]
        score_late = self.context.settings.model(self.model).score_late
        settings = fingerprint_of(self.context.fingerprint, rules.step, score_late)
        return points + readings + settings, points_by_slot + 3 * readings_by_slot + rule_by_slot

    def _stretches(self, start: int, end: int, slots: Bools | None, ordered: bool) -> Iterator[Columns]:
        """The points of a range, in stretches of time that hold few enough readings to pair at once."""
        points, readings = self.points, self.sensors.readings.rows

        def has_few_readings(span: Span) -> bool:
            return not (extent := readings.extent(*span)) or extent.rows <= _READINGS_AT_ONCE

        if not ordered and slots is None:
            batches, points = points.split(start, end, has_few_readings)
            yield from batches
        start, end = points.bounds(start, end)
        cuts = points.cuts(start, end, _POINTS_AT_ONCE) + readings.cuts(start, end, _READINGS_AT_ONCE)
        for span in pairwise(sorted({start, *cuts, end})) if start < end else ():
            yield points.between(*span, slots, ordered=ordered)

    def _pair(self, columns: Columns, rules: PairingRules, baselines: int) -> Pairs | None:
        settings, readings = self.context.settings, self.sensors.indexes
        horizon = horizon_of(columns[2], rules.step)
        if horizon.max() > settings.limits.horizons:
            within = np.flatnonzero(horizon <= settings.limits.horizons)
            columns, horizon = take(columns, within), horizon[within]
        if not len(horizon):
            return None
        # The label's lowest bit says that the point came late. The rest is its version's code.
        valid, slot, lead, label, forecast, quantiles = columns
        slot, issued = slot.astype(np.int64), valid - lead

        def observation(rule: PairingRule, slot: Ints, issued: Ints, valid: Ints) -> Floats:
            # The nearest reading must follow the issue, or a copy of the last reading would score as perfect.
            return look_up(readings, rule, slot, valid, after=issued)

        # Persistence goes first: its readings reach furthest back, so their index mostly serves both.
        found = []
        if baselines > 0:
            found.append(look_up_at_issue(readings, PairingRule.persistence(rules.step), slot, issued))
        observed = rules.apply(observation, slot, issued, valid)
        late = (label & 1).astype(bool) & (not settings.model(self.model).score_late)
        if late.any():
            observed[:, late] = np.nan
        if baselines > 1:
            found.append(rules.apply(partial(look_up_days_before, readings), slot, issued, valid))
        sensor, version = Names(self.sensors.names, slot), Names(self.held.versions, label >> 1)
        return Pairs(sensor, version, horizon, issued, valid, forecast, quantiles, late, observed, found)
