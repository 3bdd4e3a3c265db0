"""The alarms, episodes and sensor faults of a shard: as they stand, or for any past period."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from pipeline.core.clock import BEGINNING, DAY, END, HOUR
from pipeline.core.work import Work
from pipeline.engine import Deployment, Engine, ForecastShard, SensorShard
from pipeline.insight.alarm import ErrorHistory
from pipeline.insight.baseline import REFERENCE_DAYS
from pipeline.insight.explanation import describe_change, describe_size
from pipeline.insight.fault_remedies import with_corrections
from pipeline.insight.faults import SensorHistory
from pipeline.insight.hourly_history import Selection, Switch
from pipeline.insight.results import Alarm, Episode, Fault, Findings

_WARM_UP = (REFERENCE_DAYS + 3) * DAY
_DAYS_AT_ONCE = 7
"""A past period is read this many days at a time, so that its length does not matter for memory."""


class ShardFindings(NamedTuple):
    alarms: list[Alarm]
    episodes: list[Episode]
    faults: list[Fault]


class ShardHistories:
    """Holds a shard's hourly histories: that of its readings, and that of each model's errors."""

    def __init__(self, engine: Engine, shard: SensorShard, sensors: Sequence[str] | None = None) -> None:
        self._engine, self._shard, self._sensors = engine, shard, sensors
        self._readings = SensorHistory(shard, Selection(shard, sensors), engine.settings)
        self._errors: dict[ForecastShard, ErrorHistory] = {}
        self._answers: tuple[list[Alarm], list[Episode]] | None = None

    def current(self, forecasts: Iterable[ForecastShard], origin: int, now: int) -> Work[ShardFindings]:
        """From the midnight `origin` on. Only what has changed since the last call is done again."""
        selection = self._watch(forecasts)
        # All are rewound before the first pause, so that they share one selection.
        self._readings.rewind(self._shard.changed_from(ShardHistories), origin, now, selection)
        for errors in self._errors.values():
            errors.rewind(errors.changed_from(ShardHistories), origin, now, selection)
        faults = yield from self._readings.faults(now)
        for errors in self._errors.values():
            if (yield from errors.catch_up()):
                self._answers = None
        if self._answers is None:
            self._answers = self._alarms(), (yield from self._episodes(BEGINNING))
        return ShardFindings(*self._answers, faults)

    def past(self, forecasts: Iterable[ForecastShard], origin: int, end: int) -> Work[ShardFindings]:
        """Call it once, on a new instance. It ignores facts that arrive for days it has already read."""
        selection = self._watch(forecasts)
        histories: list[SensorHistory | ErrorHistory] = [self._readings, *self._errors.values()]
        episodes: list[Episode] = []
        reached = origin
        while reached < end:
            firsts = [history.first_time(reached, end) for history in histories]
            first = min((time for time in firsts if time is not None), default=end)
            before, reached = reached, min(first + _DAYS_AT_ONCE * DAY, end)
            for history in histories:
                history.keep_last_days(REFERENCE_DAYS + _DAYS_AT_ONCE)
                history.rewind(END, origin, reached, selection)
                yield from history.catch_up()
            # An episode is explained once it has ended, while its hours are still held.
            episodes = [episode for episode in episodes if episode.end is not None]
            episodes += yield from self._episodes(before)
        return ShardFindings(self._alarms(), episodes, (yield from self._readings.faults(end)))

    def _watch(self, forecasts: Iterable[ForecastShard]) -> Selection:
        selection = Selection(self._shard, self._sensors)
        watched = {
            shard: self._errors.get(shard) or ErrorHistory(shard, selection, self._engine.settings)
            for shard in forecasts
            if shard.sensors is self._shard
        }
        if watched.keys() != self._errors.keys():
            self._errors, self._answers = watched, None
        return selection

    def _alarms(self) -> list[Alarm]:
        alarms = []
        for errors in self._errors.values():
            since = {on.place: on.time + errors.delay for on, off in errors.intervals() if off is None}
            for place in errors.known():
                alarms.append(Alarm(*self._series(errors, *place), place in since, since.get(place)))
        return alarms

    def _episodes(self, ending_after: int) -> Work[list[Episode]]:
        episodes = []
        for errors in self._errors.values():
            intervals = [
                (on, off)
                for on, off in errors.intervals()
                if not off or off.time + errors.delay > ending_after
            ]
            deployments = self._engine.deployments(errors.shard.model) if intervals else []
            for on, off in intervals:
                episodes.append(self._episode(errors, on, off, deployments))
                yield
        return episodes

    def _episode(
        self, errors: ErrorHistory, on: Switch[int], off: Switch[int] | None, deployments: list[Deployment]
    ) -> Episode:
        """It is described by the hours from its likely onset to its likely end, or to the present."""
        row, column = on.place
        hours = range(on.note, max(off.note, on.time // HOUR) if off else errors.until // HOUR)
        day = (on.time - 1) // DAY
        by_model = {other: other.errors_in(hours, row, column, day) for other in self._errors.values()}
        own = by_model.pop(errors)
        assert own
        others = [other.pooled().has_worsened_like(own.pooled()) for other in by_model.values() if other]
        first_horizon, last_horizon = own.horizons_hit()
        # A version's errors at a horizon show only when that lead has passed.
        earliest = on.note * HOUR - first_horizon * errors.shard.step - DAY
        versions = [one.version for one in deployments if earliest <= one.first_issued <= on.time]
        version = versions[-1] if versions else None
        size = own.pooled(own.hit())
        change = describe_change(size.kind, first_horizon, last_horizon, version, others)
        return Episode(
            *self._series(errors, row, column),
            start=on.time + errors.delay,
            end=off.time + errors.delay if off else None,
            kind=size.kind,
            mae=size.mae,
            usual_mae=size.usual_mae,
            first_horizon=first_horizon,
            last_horizon=last_horizon,
            version=version,
            others_worsened=any(others) if others else None,
            change=change,
            explanation=f"{change}: {describe_size(size)}.",
        )

    def _series(self, errors: ErrorHistory, row: int, column: int) -> tuple[str, str, str]:
        return errors.shard.model, errors.selection.name(column), self._engine.variables[row]


def watched_shards(engine: Engine, models: Iterable[str]) -> list[ForecastShard]:
    """A retired model has no alarm."""
    kept = [model for model in models if not engine.settings.model(model).retired]
    return [shard for model in kept for shard in engine.forecast_shards(model)]


def findings_of(by_shard: Sequence[ShardFindings], now: int) -> Findings:
    """With no comparisons and no diagnoses."""
    alarms = [alarm for shard in by_shard for alarm in shard.alarms]
    episodes = [episode for shard in by_shard for episode in shard.episodes]
    faults = [fault for shard in by_shard for fault in shard.faults]
    alarms.sort(key=attrgetter("model", "sensor", "variable"))
    episodes.sort(key=attrgetter("model", "sensor", "variable", "start"))
    faults.sort(key=attrgetter("sensor", "variable", "fault", "start"))
    return Findings(now, alarms, episodes, [fault for fault in faults if fault.end is None], faults, [], [])


def add_corrections(engine: Engine, findings: Findings) -> Work[Findings]:
    """Gives each fault its correction. That of a fault which still lasts covers the readings up to `now`."""
    faults = [replace(fault, end=fault.end or findings.now) for fault in findings.fault_episodes]
    faults.sort(key=attrgetter("start"))
    corrected: list[Fault] = []
    for _, together in groupby(faults, lambda fault: fault.start // (_DAYS_AT_ONCE * DAY)):
        corrected += yield from with_corrections(engine, list(together))
    return copy_corrections(findings, corrected)


def copy_corrections(findings: Findings, source: Iterable[Fault]) -> Findings:
    identity = attrgetter("sensor", "variable", "fault", "start")
    known = {identity(fault): fault.corrections for fault in source}
    faults = [replace(fault, corrections=known.get(identity(fault))) for fault in findings.fault_episodes]
    return replace(findings, faults=[fault for fault in faults if fault.end is None], fault_episodes=faults)


def past_findings(
    engine: Engine,
    start: int = BEGINNING,
    end: int = END,
    models: Collection[str] | None = None,
    sensors: Collection[str] | None = None,
) -> Work[Findings]:
    """The episodes and faults that were on at some time of a period, as they were known at its end.

    It learns from the weeks before the period, and leaves nothing behind in the engine.
    """
    origin = max((start - _WARM_UP) // DAY * DAY, BEGINNING)
    # An explanation needs the other models too. With no model, only the sensors' faults are found.
    forecasts = watched_shards(engine, engine.all_models if models is None or models else [])
    names = None if sensors is None else list(sensors)

    def is_wanted(model: str) -> bool:
        return models is None or model in models

    def is_in_period(one: Episode | Fault) -> bool:
        return one.end is None or one.end > start

    by_shard = []
    for shard in engine.sensor_shards(sensors):
        alarms, episodes, faults = yield from ShardHistories(engine, shard, names).past(
            forecasts, origin, end
        )
        alarms = [alarm for alarm in alarms if is_wanted(alarm.model)]
        episodes = [one for one in episodes if is_wanted(one.model) and is_in_period(one)]
        by_shard.append(ShardFindings(alarms, episodes, list(filter(is_in_period, faults))))
    return (yield from add_corrections(engine, findings_of(by_shard, end)))
