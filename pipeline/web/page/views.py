"""The data behind each part of the page. Times and leads are milliseconds.

Apart from the sensor table, no view grows with the number of sensors. A view that may take long returns
`Work`, so that the live service can answer a scrape meanwhile.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.core.clock import BEGINNING, END, Duration
from pipeline.engine import SCORES, Engine, Report, Table, window_label
from pipeline.insight import Comparison, Findings
from pipeline.settings import Settings
from pipeline.web.page.health import Health, Presence, describe
from pipeline.web.page.numbers import short, spread
from pipeline.web.page.series import Series

View = dict[str, Any]

_CHARTED = ("mae", "bias", "accuracy", "rmse", "skill", "coverage", "nominal_coverage")
_LISTED = ("mae", "bias", "accuracy", "rmse", "r2", "skill", "coverage", "pairs", "due")
_MOST_HORIZONS, _FEWEST_HORIZONS, _HORIZONS_IN_ALL = 400, 24, 4800
_MOST_MARKS = 20
"""Of versions, alarms, faults and diagnoses."""


@dataclass(frozen=True)
class Views:
    settings: Settings
    engine: Engine
    now: int
    findings: Findings | None
    windows: Sequence[Duration | None]
    is_live: bool = True
    """In a file that was written afterwards, nobody is overdue."""

    @staticmethod
    def about(settings: Settings, windows: Sequence[Duration | None]) -> View:
        """What never changes."""
        variables = settings.variables.items()
        return {
            "variables": [{"name": name, "unit": v.unit, "threshold": v.threshold} for name, v in variables],
            "windows": [{"name": window_label(w), "length": w and int(w)} for w in windows],
            "scores": {score.name: score.help for score in SCORES},
            "champion": settings.champion,
            "clock": settings.clock,
        }

    def overview(self, window: str, variable: str) -> View:
        """Every model's figures for one variable, and its health across all of them."""
        findings, row = self.findings, self._row(variable)
        engine, now = self.engine, self.now
        reports = {report.model: report for report in self._reports(engine, now, window)}
        readings = Presence.of_readings(engine, now if self.is_live else None)
        forecasts = {m: Presence.of_model(engine, m, now if self.is_live else None) for m in engine.models}
        models = [_identity(engine, model) for model in engine.models]
        health = Health(self.settings, findings, readings)
        most = min(max(_HORIZONS_IN_ALL // max(len(models), 1), _FEWEST_HORIZONS), _MOST_HORIZONS)
        contests = defaultdict(list)
        for one in findings.comparisons if findings else ():
            if (one.window, one.variable) == (window, variable):
                contests[one.model].append(one)
        for model in models:
            name = model["name"]
            report = reports.get(name)
            model |= {
                "sensors": len(forecasts[name].sensors),
                "watched": name in health.watched,
                "paired": bool(report and report.fleet.scores["pairs"].any()),
                "troubles": describe(health.of_model(name, report, forecasts[name])),
                "contest": _contest(contests[name], most),
            } | _scores(report, row, most, _CHARTED)
        return {
            "now": None if now == BEGINNING else now,
            "models": models,
            "variables_due": [
                name
                for number, name in enumerate(self.settings.variables)
                if any(report.fleet.scores["due"][number, 0] for report in reports.values())
            ],
            "sensors": len(readings.sensors),
            "first_sensors": sorted(readings.sensors)[:3],
            "sensor_troubles": describe(health.of_sensors),
            "diagnoses": [one.message for one in findings.diagnoses[:_MOST_MARKS]] if findings else None,
        }

    def sensors(self, model: str, window: str, variable: str, most: int | None = None) -> View:
        """A model's sensors in columns: those in trouble first, then by falling MAE.

        A trouble names its variables only if this one is not among them.
        """
        findings, row = self.findings, self._row(variable)
        engine, now = self.engine, self.now
        report = next(iter(self._reports(engine, now, window, [model])), None)
        readings = Presence.of_readings(engine, now if self.is_live else None)
        forecasts = Presence.of_model(engine, model, now if self.is_live else None)
        health = Health(self.settings, findings, readings)
        place = {name: number for number, name in enumerate(sorted(forecasts.sensors))}
        columns = np.full((len(_LISTED), len(place)), np.nan)
        for table in report.by_sensor if report else ():
            assert table.sensor
            at = [place[name] for name in table.sensor.tolist()]
            for column, score in zip(columns, _LISTED, strict=True):
                column[at] = table.scores[score][row] if score in table.scores else np.nan
        kinds: list[list[tuple[str, list[str]]]] = [[] for _ in place]
        for kind, sensors in (health.of_model(model, report, forecasts) | health.of_sensors).items():
            for name, variables in sensors.items():
                if name in place:
                    kinds[place[name]].append((kind, [] if variable in variables else sorted(variables)))
        order, names = np.lexsort((-columns[0], [not own for own in kinds]))[:most].tolist(), list(place)
        return {
            "total": len(place),
            "name": [names[number] for number in order],
            "troubles": [kinds[number] for number in order],
            "scores": {score: short(column[order]) for score, column in zip(_LISTED, columns, strict=True)},
        }

    def detail(self, model: str, sensor: str, window: str, variable: str) -> View:
        """Every score by horizon at one sensor, with its alarms and faults. No sensor stands for all."""
        findings = self.findings if sensor else None
        engine, now = self.engine, self.now
        reports = self._reports(engine, now, window, [model], [sensor] if sensor else None)
        holders = [name for name in engine.models if _horizons(engine, name, sensor)]
        horizons, is_known = _horizons(engine, model, sensor), sensor in engine.sensors
        return {
            "known": is_known,
            "models": holders,
            "horizons": [horizons[number] for number in spread(len(horizons), _MOST_HORIZONS)],
            "spells": _spells(findings, model, sensor, variable) if findings else [],
        } | _scores(next(iter(reports), None), self._row(variable), _MOST_HORIZONS, None)

    def readings(self, sensor: str, variable: str, start: int = BEGINNING, end: int = END) -> View:
        engine = self.engine
        series = Series.of_readings(engine, sensor, self._row(variable), start, end)
        return series.view()

    def forecasts(
        self, model: str, sensor: str, variable: str, horizon: int, start: int = BEGINNING, end: int = END
    ) -> View:
        engine = self.engine
        series = Series.of_forecasts(engine, model, sensor, horizon, self._row(variable), start, end)
        return series.view()

    def _row(self, variable: str) -> int:
        return list(self.settings.variables).index(variable)

    def _reports(
        self,
        engine: Engine,
        now: int,
        window: str,
        models: list[str] | None = None,
        sensors: list[str] | None = None,
    ) -> list[Report]:
        length = next(length for length in self.windows if window_label(length) == window)
        return engine.reports(END if length is None else now, [length], models, sensors)


def _identity(engine: Engine, model: str) -> View:
    deployments = engine.deployments(model)[-_MOST_MARKS:]
    return {
        "name": model,
        "step": engine.step(model),
        "retired": engine.settings.model(model).retired,
        "versions": [{"name": one.version, "since": one.first_issued} for one in deployments],
    }


def _horizons(engine: Engine, model: str, sensor: str) -> list[int]:
    """Those of its last points."""
    for shard in engine.forecast_shards(model, [sensor]):
        slots = shard.sensors.slots_of([sensor])
        last = int(shard.series().last_valid[:, slots].max())
        pieces = shard.pairs(last - max(shard.longest_lead, *engine.settings.windows[:1]), last, slots)
        return sorted({horizon for pairs in pieces for horizon in np.unique(pairs.horizon).tolist()})
    return []


def _spells(findings: Findings, model: str, sensor: str, variable: str) -> list[View]:
    """The latest alarms and faults of one series."""
    alarms = [
        (one.start, "degraded", one.end, "")
        for one in findings.episodes
        if (one.model, one.sensor, one.variable) == (model, sensor, variable)
    ]
    faults = [
        (one.start, one.fault, one.end, one.detail)
        for one in findings.fault_episodes
        if (one.sensor, one.variable) == (sensor, variable)
    ]
    latest = sorted([*alarms, *faults], key=lambda spell: spell[0])[-_MOST_MARKS:]
    return [dict(zip(("start", "kind", "end", "detail"), spell, strict=True)) for spell in latest]


def _scores(report: Report | None, row: int, most: int, names: Iterable[str] | None) -> View:
    """The summary, and the named scores at up to `most` of the horizons that have points due."""
    if report is None:
        return {"summary": {}, "by_horizon": {"total": 0, "horizon": [], "scores": {}}}
    table: Table = report.fleet_by_horizon
    assert table.horizon is not None
    due = np.flatnonzero(table.scores["due"][row])
    shown = due[spread(len(due), most)]
    scores = {name: table.scores[name][row, shown] for name in names or table.scores if name in table.scores}
    return {
        "summary": {name: short(values[row])[0] for name, values in report.fleet.scores.items()},
        "by_horizon": {
            "total": len(due),
            "horizon": table.horizon[shown].tolist(),
            "scores": {name: short(values) for name, values in scores.items()},
        },
    }


def _contest(comparisons: Sequence[Comparison], most: int) -> View | None:
    def verdict(one: Comparison) -> View:
        keys = ("lead", "verdict", "mae", "champion_mae", "cases", "p_value")
        return {key: getattr(one, key) for key in keys}

    whole = next((one for one in comparisons if one.horizon is None), None)
    steps = [one for one in comparisons if one.horizon is not None]
    by_horizon = [verdict(steps[at]) for at in spread(len(steps), most)]
    return verdict(whole) | {"by_horizon": by_horizon} if whole else None
