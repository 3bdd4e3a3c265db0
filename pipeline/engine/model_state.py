"""What is known of one model across shards: its step, quantile levels, deployments and rolling windows."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints
from pipeline.core.batches import Forecasts
from pipeline.core.clock import BEGINNING, END, HOUR
from pipeline.engine.api import Deployment
from pipeline.engine.context import Context
from pipeline.engine.forecast_shard import Pairer
from pipeline.engine.sensor_shard import Sensors
from pipeline.engine.summaries import Summary, merge
from pipeline.engine.windows import Windows


class ModelState:
    def __init__(self, context: Context, name: str) -> None:
        self.shards: dict[int, Pairer] = {}
        self._context, self._name = context, name
        self._windows: dict[int, Windows] = {}
        self._levels: list[float] = []
        self._step = 0
        self._step_margin = 0
        """The commonest step's lead over the next, in forecasts. The steps are recounted only at 0.

        A changed forecast can move from the one to the other, so each takes 2 off the lead.
        """
        self._earlier: dict[int, Summary] = {}
        """By shard: the summary of the forecasts that were issued before the running summary's range."""

    @property
    def is_active(self) -> bool:
        return any(pairer.active().any() for pairer in self.shards.values())

    def shard(self, sensors: Sensors) -> Pairer:
        if sensors.number not in self.shards:
            self.shards[sensors.number] = Pairer(self._context, self._name, sensors, self.step)
            self.shards[sensors.number].held.follow_clock()
        return self.shards[sensors.number]

    def windows(self, pairer: Pairer) -> Windows:
        """A shard's windows. A new step or pairing replaces them, so all their pairs are scored again."""
        number = pairer.sensors.number
        if number not in self._windows or self._windows[number].summation.rules is not pairer.rules:
            self._windows[number] = Windows(pairer)
        return self._windows[number]

    def add(self, pairer: Pairer, batch: Forecasts) -> None:
        self._step_margin -= 2 * pairer.held.add(batch)
        if batch.issued.min() <= pairer.held.summary.start:
            self._earlier.pop(pairer.sensors.number, None)
        if windows := self._windows.get(pairer.sensors.number):
            windows.points_changed(batch.valid)

    def readings_changed(self, shard: int, slots: Ints, times: Ints) -> None:
        if windows := self._windows.get(shard):
            windows.readings_changed(slots, times)

    def follow_clock(self) -> None:
        for number, pairer in self.shards.items():
            if pairer.held.follow_clock():
                self._step_margin = 0
                self._earlier.pop(number, None)
                if not pairer.active().any():
                    self._windows.pop(number, None)

    def forget(self, start: int, end: int, now: int) -> None:
        """Call this after stored facts of this range were deleted or replaced."""
        self._step_margin, self._earlier = 0, {}
        for number, pairer in self.shards.items():
            pairer.held.forget(start, end)
            if windows := self._windows.get(number):
                reach = windows.summation.rules.look_back(pairer.longest_lead)
                if end + reach > now - max(self._context.settings.windows):
                    del self._windows[number]

    def step(self) -> int:
        """The step in the settings, else the commonest in the active period. A tie goes to the smaller."""
        if step := self._context.settings.model(self._name).step:
            return int(step)
        if self._step_margin <= 0:
            counts = _step_counts(pairer.held.summary.get() for pairer in self.shards.values())
            counts = counts or _step_counts(map(self._last_active_period, self.shards.values()))
            ranked = sorted(counts, key=lambda step: (-counts[step], step))
            # If corrections exclude every forecast, there is nothing to score, and any step will do.
            self._step = ranked[0] if ranked else HOUR
            self._step_margin = counts[self._step] - (counts[ranked[1]] if ranked[1:] else 0)
        return self._step

    def deployments(self) -> list[Deployment]:
        """In order of their first issue. While sensors move to a new version one by one, two overlap."""
        found: list[Deployment] = []
        latest: dict[str, int] = {}
        for first, last, version in sorted(
            row for pairer in self.shards.values() for row in self._deployed(pairer)
        ):
            place = latest.get(version)
            # Extend the version's latest deployment if no other began since, or if the two overlap.
            if place is not None and (place == len(found) - 1 or first <= found[place].last_issued):
                found[place] = found[place]._replace(last_issued=max(last, found[place].last_issued))
            else:
                latest[version] = len(found)
                found.append(Deployment(version, first, last))
        return found

    def admit_levels(self, level: Floats) -> Bools:
        """Which of these quantile levels are within the limit."""
        distinct, first = np.unique(level, return_index=True)
        new = [one for one in distinct[first.argsort()].tolist() if one not in self._levels]
        self._levels += new[: max(self._context.settings.limits.quantiles - len(self._levels), 0)]
        return np.isin(level, self._levels)

    def _last_active_period(self, pairer: Pairer) -> Summary:
        last = pairer.held.issues.last(BEGINNING, END)
        if last is None:
            return Summary()
        return pairer.held.summary.between(last - self._context.settings.active_period, last)

    def _deployed(self, pairer: Pairer) -> Iterable[tuple[int, int, str]]:
        """A shard's deployments, sensor by sensor, as (first issue, last issue, version)."""
        summary, number = pairer.held.summary, pairer.sensors.number
        if number not in self._earlier:
            self._earlier[number] = Summary(deployments=summary.between(BEGINNING, summary.start).deployments)
        both = [self._earlier[number], Summary(deployments=summary.get().deployments)]
        parts = [one for one in both if len(one.deployments[0])]
        _, version, first, last = (parts[0] if len(parts) == 1 else merge(parts)).deployments
        named = version != ""
        return zip(first[named].tolist(), last[named].tolist(), version[named].tolist(), strict=True)


def _step_counts(summaries: Iterable[Summary]) -> Counter[int]:
    counts = Counter[int]()
    for summary in summaries:
        _, step, count = summary.steps
        distinct, which = np.unique(step, return_inverse=True)
        counts.update(
            dict(zip(distinct.tolist(), np.bincount(which, count).astype(int).tolist(), strict=True))
        )
    return counts
