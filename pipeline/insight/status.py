"""Which conditions hold and where, and each model's state. The page and the alerts both read this.

Bad scores at a silent or faulty sensor are blamed on the sensor, and do not count against the model.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints
from pipeline.core.clock import DAY, END, SECOND
from pipeline.engine import Engine, Report
from pipeline.insight import checks
from pipeline.insight.checks import WindowScores, where
from pipeline.insight.conditions import CONDITIONS
from pipeline.insight.presence import ForecastPresence, Presence, forecast_presence, reading_presence
from pipeline.insight.results import Alarm, Episode, Fault, Findings

_RECENT = 2 * DAY
"""An episode counts for this long after its end: long enough to span the day between two bad nights."""

_Finding = TypeVar("_Finding", Alarm, Episode)


@dataclass(frozen=True)
class Trouble:
    """A condition that holds."""

    condition: str
    variable: str | None
    """None if it concerns all."""
    sensors: list[str]
    """Empty if it holds for the model, or the readings, as a whole."""
    figures: Floats
    """One for each sensor, or just one. What it measures depends on the condition; a time is in seconds."""
    window: str | None = None
    """That of the figures, if they have one."""
    since: int | None = None
    """When it began at the first of the sensors, if that is known."""


@dataclass(frozen=True)
class ModelStatus:
    state: str
    """Its most serious condition, or else one of STATES."""
    presence: ForecastPresence
    troubles: list[Trouble] = field(default_factory=list)
    judged: dict[tuple[str, str], int] = field(default_factory=dict)
    """By condition and variable, the sensors that could have it; for those that page when most sensors do."""


@dataclass(frozen=True)
class Status:
    readings: Presence
    troubles: list[Trouble]
    """Those of the readings. A sensor that no model forecasts has none."""
    models: dict[str, ModelStatus]


@np.errstate(all="ignore")
def assess(
    engine: Engine,
    now: int,
    findings: Findings | None,
    reports: Iterable[Report] | None = None,
    *,
    delays: Mapping[str, int] | None = None,
    sensors: Collection[str] | None = None,
    period_start: int | None = None,
) -> Status:
    """The status at `now`, from the reports of the settings' windows and the models' delivery delays.

    With `period_start`, it is the status of a past period, and `reports` has one for each model. Then
    nothing is overdue, and every episode of the period counts.
    """
    is_live, windows = period_start is None, engine.settings.windows
    reports = list(engine.reports(now, sensors=sensors) if reports is None else reports)
    recent = {one.model: one for one in reports if not is_live or one.window == min(windows).text}
    usual = {one.model: one for one in reports if not is_live or one.window == max(windows).text}
    findings = findings or Findings(now, [], [], [], [], [], [])
    # The findings may be newer than the end of a past period.
    alarms = _by_model(one for one in findings.alarms if is_live or (one.since or now) <= now)
    episodes = _by_model(one for one in findings.episodes if is_live or one.start <= now)
    faults = [one for one in findings.faults if is_live or one.start <= now]

    readings = reading_presence(engine, now if is_live else END, sensors)
    silence = readings.overdue(now) if is_live else np.full(len(readings.sensors), np.nan)
    faulty_or_silent: dict[str, set[str]] = {name: set() for name in engine.variables}
    for fault in faults:
        faulty_or_silent[fault.variable].add(fault.sensor)
    for own in faulty_or_silent.values():
        own.update(readings.sensors[column] for column in np.flatnonzero(silence > 0).tolist())

    models, watched = {}, set()
    for model in engine.models:
        presence = forecast_presence(engine, model, now if is_live else END, sensors)
        if engine.settings.model(model).retired:
            models[model] = ModelStatus("retired", presence)
        elif presence.sensors:
            watched.update(presence.sensors)
            checker = _ModelChecker(
                engine, model, presence, recent.get(model), usual.get(model), faulty_or_silent
            )
            checker.check_scores(min(windows) / max(windows) if is_live else 1)
            if period_start is None:
                checker.check_delivery(now, (delays or {}).get(model, 0))
                checker.check_alarm(alarms[model], episodes[model], now - max(windows), now - _RECENT)
            else:
                checker.check_alarm(alarms[model], episodes[model], period_start, period_start)
            models[model] = checker.status()

    silence[[name not in watched for name in readings.sensors]] = np.nan
    troubles = [
        *_at_sensors("sensor_silent", None, readings.sensors, silence / SECOND, since=readings.newest)
    ]
    if is_live:
        troubles = [*_all_silent("readings_stopped", readings, now), *troubles]
    return Status(readings, [*troubles, *_faults(faults, watched)], models)


class _ModelChecker:
    def __init__(
        self,
        engine: Engine,
        model: str,
        presence: ForecastPresence,
        recent: Report | None,
        usual: Report | None,
        faulty_or_silent: Mapping[str, set[str]],
    ) -> None:
        self._settings, self._model, self._variables = engine.settings, model, engine.variables
        self._presence = presence
        self._recent = WindowScores(recent, presence)
        self._usual = self._recent if usual is recent else WindowScores(usual, presence)
        self._is_working: Bools = np.array(
            [[name not in own for name in presence.sensors] for own in faulty_or_silent.values()]
        )
        """Where the sensor is neither silent nor faulty."""
        self._troubles: list[Trouble] = []
        self._judged: dict[tuple[str, str], int] = {}
        self._state_without_condition = "healthy"

    def status(self) -> ModelStatus:
        troubles = sorted(self._troubles, key=lambda one: list(CONDITIONS).index(one.condition))
        has_evidence = (self._is_working & (self._recent["pairs"] > 0)).any()
        state = (
            troubles[0].condition
            if troubles
            else self._state_without_condition
            if has_evidence
            else "no_evidence"
        )
        return ModelStatus(state, self._presence, troubles, self._judged)

    def check_scores(self, share_of_time: float) -> None:
        recent, usual, is_working = self._recent, self._usual, self._is_working
        floors = [self._settings.accuracy_floor(self._model, name) for name in self._variables]
        floor = np.array(floors, float)[:, None]
        is_judged = checks.has_enough_pairs(recent, usual, share_of_time) & ~np.isnan(floor)
        self._count_judged("below_floor", is_judged)
        is_low = is_judged & is_working & (recent["accuracy"] < floor)
        for condition, figures in {
            "nonfinite": checks.nonfinite(recent),
            "late": checks.late(recent),
            "not_pairing": where(is_working, checks.not_pairing(recent)),
            "below_floor": where(is_low, recent["accuracy"]),
            "intervals_too_wide": where(is_working, checks.intervals_too_wide(recent, usual)),
        }.items():
            self._add(condition, figures, recent.report.window if recent.report else None)
        if report := usual.report:
            advice = {
                "intervals_too_narrow": checks.intervals_too_narrow(report),
                "no_skill": checks.no_skill(report),
            }
            self._troubles += [
                Trouble(condition, variable, [], np.array([figure]), report.window)
                for condition, figures in advice.items()
                for variable, figure in zip(self._variables, figures, strict=True)
                if not np.isnan(figure)
            ]

    def check_delivery(self, now: int, delay: int) -> None:
        presence, recent, usual = self._presence, self._recent, self._usual
        # A model that is steadily behind is not silent. A longer delay without late points was a backfill's.
        is_behind = self._settings.model(self._model).score_late or (recent["late"] > 0).any()
        if is_behind or (usual.report and delay < usual.report.step):
            presence = replace(presence, max_silence=presence.max_silence + max(delay, 0))
        silence = presence.overdue(now) / SECOND
        self._troubles += _all_silent("model_silent", presence, now)
        self._troubles += _at_sensors(
            "forecaster_silent", None, presence.sensors, silence, since=presence.newest
        )
        stopped = checks.variable_stopped(presence, usual)
        self._add("variable_stopped", stopped, since=presence.last_issued)
        still_comes = np.isnan(silence) & np.isnan(stopped)
        self._add("horizon_shrank", where(still_comes, checks.horizon_shrank(presence, recent, usual)))

    def check_alarm(
        self, alarms: Sequence[Alarm], episodes: Sequence[Episode], counted_after: int, recent_after: int
    ) -> None:
        """The episodes that ended after `counted_after` are counted, if one ended after `recent_after`."""
        columns = {name: column for column, name in enumerate(self._presence.sensors)}
        rows = {name: row for row, name in enumerate(self._variables)}
        is_watched, is_on, is_recent = np.zeros((3, *self._is_working.shape), bool)
        count, on_since, first_start = (
            np.zeros(is_on.shape),
            np.full(is_on.shape, END),
            np.full(is_on.shape, END),
        )
        for alarm in alarms:
            if alarm.sensor in columns:
                at = rows[alarm.variable], columns[alarm.sensor]
                is_watched[at], is_on[at], on_since[at] = True, alarm.degraded, alarm.since or END
        for episode in episodes:
            if episode.sensor in columns and (end := episode.end or END) > counted_after:
                at = rows[episode.variable], columns[episode.sensor]
                count[at] += 1
                is_recent[at] |= end > recent_after
                first_start[at] = min(first_start[at], episode.start)

        self._count_judged("degraded", is_watched)
        self._add("degraded", where(is_on & self._is_working, np.ones(is_on.shape)), since=on_since)
        has_recovered = is_recent & ~is_on & self._is_working
        self._add("keeps_degrading", where(has_recovered & (count > 1), count), since=first_start)
        if has_recovered.any():
            self._state_without_condition = "recovered"
        elif not (is_watched & self._is_working).any():
            self._state_without_condition = "learning"

    def _add(
        self, condition: str, figures: Floats, window: str | None = None, since: Ints | None = None
    ) -> None:
        for row, variable in enumerate(self._variables):
            own_since = None if since is None else since[row]
            self._troubles += _at_sensors(
                condition, variable, self._presence.sensors, figures[row], window, own_since
            )

    def _count_judged(self, condition: str, is_judged: Bools) -> None:
        counts = zip(self._variables, is_judged.sum(axis=1).tolist(), strict=True)
        self._judged |= {(condition, variable): count for variable, count in counts if count}


def _at_sensors(
    condition: str,
    variable: str | None,
    sensors: Sequence[str],
    figures: Floats,
    window: str | None = None,
    since: Ints | None = None,
) -> Iterator[Trouble]:
    """A trouble at the sensors whose figure is not NaN, if there are any."""
    if len(columns := np.flatnonzero(~np.isnan(figures))):
        names = [sensors[column] for column in columns.tolist()]
        first = None if since is None else int(since[columns].min())
        yield Trouble(condition, variable, names, figures[columns], window, first)


def _all_silent(condition: str, presence: Presence, now: int) -> Iterator[Trouble]:
    if (age := presence.all_overdue(now)) > 0:
        yield Trouble(condition, None, [], np.array([age / SECOND]), since=int(now - age))


def _faults(faults: Iterable[Fault], sensors: Collection[str]) -> Iterator[Trouble]:
    starts: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for fault in faults:
        if fault.sensor in sensors:
            starts[fault.fault, fault.variable][fault.sensor] = fault.start
    for (condition, variable), own in starts.items():
        yield Trouble(condition, variable, list(own), np.ones(len(own)), since=min(own.values()))


def _by_model(findings: Iterable[_Finding]) -> dict[str, list[_Finding]]:
    by_model = defaultdict(list)
    for one in findings:
        by_model[one.model].append(one)
    return by_model
