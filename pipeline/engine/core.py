"""The engine's public methods: adding batches, following the clock, and answering queries.

Scores depend only on the set of facts and on `now`. An engine is not thread-safe, but the reports that it
returns are.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from pipeline.core.arrays import Floats, Ints
from pipeline.core.batches import Forecasts, Readings
from pipeline.core.clock import BEGINNING, END, Duration
from pipeline.core.drops import Reason
from pipeline.core.facts import Fact, Forecast, Reading
from pipeline.core.shards import SLOTS
from pipeline.core.work import Work, finish
from pipeline.engine.admission import CLOCK_SLACK, Receipt, check_fact
from pipeline.engine.api import Deployment, ForecastShard, Pairs, SensorShard, Slices
from pipeline.engine.context import Context
from pipeline.engine.history import History
from pipeline.engine.ingest import Shards
from pipeline.engine.rollups import DueCells, Report, window_label
from pipeline.engine.summation import SliceLabel, Summation
from pipeline.settings import Pairing, Settings


class Engine:
    """Pairs and scores forecasts. Times are Unix milliseconds; a range holds start < time <= end.

    >>> engine = Engine()
    >>> engine.add([
    ...     Forecast("lstm", "attic", issued=0, step=300_000, values={"temperature": [21.0, 22.0]}),
    ...     Reading("attic", 300_000, {"temperature": 21.5}),
    ... ])
    {}
    >>> day, week = engine.reports(now=400_000)
    >>> day.window, float(day.fleet.scores["mae"][0, 0])
    ('24h', 0.5)
    """

    def __init__(
        self, settings: Settings | None = None, history: History | None = None, wall: int = END
    ) -> None:
        """With a history, the engine scores what that holds and adds to it. Without, all stays in memory."""
        self.settings = settings or Settings()
        self.variables = list(self.settings.variables)
        self.revision = 0
        """Rises whenever facts or pairings may have changed."""
        self._context = Context(self.settings, history)
        self._shards = Shards(self._context, min(wall + CLOCK_SLACK, END))

    # Adding facts. `wall` is the arrival time, of the batch or of each row. Facts before `oldest` expire.

    def add(self, facts: Sequence[Fact]) -> dict[Reason, int]:
        """Add stamped facts, and tell how many values were dropped, by reason.

        A fact that is not well formed raises ValueError, and then nothing is added.
        """
        for fact in facts:
            check_fact(fact, self.settings)
        readings = Readings.of([fact for fact in facts if isinstance(fact, Reading)], self.variables)
        forecasts = Forecasts.of([fact for fact in facts if isinstance(fact, Forecast)], self.variables)
        return dict(
            Counter(self.add_readings(readings).totals()) + Counter(self.add_forecasts(forecasts).totals())
        )

    def add_readings(
        self, batch: Readings, wall: int | Ints = END, oldest: int = BEGINNING
    ) -> Receipt[Readings]:
        self.revision += 1
        return self._shards.add_readings(batch, wall, oldest)

    def add_forecasts(
        self, batch: Forecasts, wall: int | Ints = END, oldest: int = BEGINNING
    ) -> Receipt[Forecasts]:
        self.revision += 1
        return self._shards.add_forecasts(batch, wall, oldest)

    def add_clock_offsets(self, batch: Readings) -> Readings:
        """Record how far live readings' timestamps were from their arrival. Returns the new records."""
        self.revision += 1
        return self._shards.add_clock_offsets(batch)

    def set_pairing(self, sensor: str, pairing: Pairing | None) -> None:
        """Give a sensor the pairing of its source, under each name that the corrections may give it."""
        for _, name in self._context.corrections.trace("", sensor).names:
            number, slot = divmod(self._context.sensors.numbers.get(name, -1), SLOTS)
            shard = self._shards.sensors.get(number)
            if shard and shard.pairings.get(slot) != pairing and (pairing or name == sensor):
                self.revision += 1
                shard.pairings[slot] = pairing
                for pairer in self._shards.pairers_of(number):
                    pairer.pairings_changed()

    # Time passing.

    def set_active_period(self, cutoff: int, wall: int = END) -> None:
        """Series that have been silent since before `cutoff` become inactive. Their facts are kept.

        An inactive series does not count against the limits, and is not listed in `sensors` or `models`.
        """
        self._context.cutoff, self._context.clock_limit = cutoff, min(wall + CLOCK_SLACK, END)
        self._shards.follow_clock()

    def history_changed(self, start: int, end: int) -> None:
        """Call this after stored facts of this range were deleted or replaced."""
        self.revision += 1
        self._shards.forget(start, end)

    def release_memory(self) -> None:
        """Drop the cached pages that were not used since the last call."""
        self._shards.release_memory()

    # The state of the series.

    @property
    def cutoff(self) -> int:
        """Where the active period begins."""
        return self._context.cutoff

    @property
    def newest_reading(self) -> int | None:
        return self._shards.newest_reading

    @property
    def sensors(self) -> list[str]:
        """The active ones."""
        shards = self._shards.sensors.values()
        return [
            name for shard in shards for name in compress(shard.names, self._shards.active(shard).tolist())
        ]

    @property
    def models(self) -> list[str]:
        """The active ones."""
        return sorted(name for name, state in self._shards.models.items() if state.is_active)

    @property
    def all_models(self) -> list[str]:
        """Also those that are only in the history."""
        return sorted(self._shards.models)

    def step(self, model: str) -> int:
        return self._shards.models[model].step()

    def deployments(self, model: str) -> list[Deployment]:
        """The deployments that name a version, oldest first. Only each sensor's last hundred are known."""
        return self._shards.models[model].deployments()

    def unmatched_corrections(self) -> Work[list[int]]:
        """The indexes, in the settings, of the corrections that select no value."""
        corrections, sources = self._context.corrections, self._context.sources
        places = range(len(corrections.rules))
        if sources:
            for place in places:
                yield from sources.search(place)
        return [place for place in places if place not in corrections.matched]

    def sensor_shards(self, sensors: Collection[str] | None = None) -> list[SensorShard]:
        """All, or those that hold any of these sensors."""
        return [self._shards.sensors[number] for number in self._shards.numbers(sensors)]

    def forecast_shards(self, model: str, sensors: Collection[str] | None = None) -> list[ForecastShard]:
        return [pairer for pairer, _ in self._shards.pairers(model, sensors)]

    # Sums, pairs and readings. With `sensors`, the fleet of a report is just those sensors.

    def reports(
        self,
        now: int = END,
        windows: Sequence[Duration | None] | None = None,
        models: Collection[str] | None = None,
        sensors: Collection[str] | None = None,
    ) -> list[Report]:
        """A report for each model and window that has points due. The window None holds all up to `now`.

        The windows in the settings slide along cached sums. Any other is summed like a period, at each call.
        """
        windows = self.settings.windows if windows is None else windows
        rolling = [int(window) for window in windows if window in self.settings.windows]
        reports = []
        for model in self.all_models if models is None else sorted(self._shards.models.keys() & models):
            state = self._shards.models[model]
            shards: dict[int | None, list[DueCells]] = defaultdict(list)
            for pairer, slots in self._shards.pairers(model, sensors) if rolling else ():
                if pairer.points.count(now - max(rolling), now):
                    found = state.windows(pairer).due_cells(now, rolling, slots)
                    for length, cells in zip(rolling, found, strict=True):
                        shards[length] += [cells] if cells else []
            for window in windows:
                if shards[window]:
                    reports.append(
                        Report(model, window_label(window), state.step(), self.variables, shards[window])
                    )
                elif window not in rolling:
                    start = BEGINNING if window is None else now - window
                    once = finish(self.period_reports(start, now, None, [model], sensors))
                    reports += [replace(report, window=window_label(window)) for report in once]
        return reports

    def period_reports(
        self,
        start: int = BEGINNING,
        end: int = END,
        by: Slices | Sequence[Deployment] | None = None,
        models: Collection[str] | None = None,
        sensors: Collection[str] | None = None,
    ) -> Work[list[Report]]:
        """A report for each model and slice that has points due in a range of valid time.

        A deployment's slice holds the points that it issued, and is labelled by its index in the list.
        """
        reports = []
        for model in self.all_models if models is None else sorted(self._shards.models.keys() & models):
            slices: dict[SliceLabel, list[DueCells]] = defaultdict(list)
            # All are made before the first pause, because the model's step may change during one.
            summations = [
                (Summation(pairer), slots) for pairer, slots in self._shards.pairers(model, sensors)
            ]
            for summation, slots in summations:
                for label, sums in (yield from summation.over_period(start, end, by, slots)).items():
                    if cells := summation.due_cells(sums, slots):
                        slices[label].append(cells)
            order = dict.fromkeys(by.labels) if isinstance(by, Slices) else [None, *range(len(by or ()))]
            step = summations[0][0].rules.step if summations else 0
            reports += [
                Report(model, "all", step, self.variables, slices[label], label)
                for label in order
                if label in slices
            ]
        return reports

    def pairs(
        self, model: str, start: int = BEGINNING, end: int = END, sensors: Collection[str] | None = None
    ) -> Iterator[Pairs]:
        """A model's points and their observations, shard by shard and in pieces."""
        for pairer, slots in self._shards.pairers(model, sensors):
            yield from pairer.pairs(start, end, slots)

    def readings(self, sensor: str, start: int = BEGINNING, end: int = END) -> tuple[Ints, Floats]:
        """The times of one sensor's readings, and their values shaped (variables, readings)."""
        times, values = [np.empty(0, np.int64)], [np.empty((len(self.variables), 0))]
        for shard in self.sensor_shards([sensor]):
            for piece in shard.readings.pieces(start, end):
                time, _, value = shard.readings.between(*piece, shard.slots_of([sensor]))
                times.append(time)
                values.append(value)
        return np.concatenate(times), np.concatenate(values, axis=1)
