"""The first screen's view: each model's figures for one variable, and its health across all of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from pipeline.core.clock import BEGINNING, DAY, END
from pipeline.core.text import counted
from pipeline.core.work import Work
from pipeline.engine import Report
from pipeline.insight import Comparison, Diagnosis, Insights
from pipeline.web.page.health import describe
from pipeline.web.page.numbers import MOST_HORIZONS, scores_view, spread
from pipeline.web.page.source import PageSource, Period, View

_CHARTED = ("mae", "bias", "accuracy", "rmse", "skill", "coverage", "nominal_coverage")
_FEWEST_HORIZONS, _HORIZONS_IN_ALL = 24, 4800
_MOST_DIAGNOSES = 20
_ALWAYS = Period(BEGINNING, END)
_LONG_ENOUGH = 7 * DAY
"""After this long side by side, a comparison without a winner is no longer early."""


def overview(source: PageSource, variable: str, period: Period) -> Work[View]:
    reports = yield from source.reports(period)
    engine, findings, row = source.engine, source.findings, source.row(variable)
    status = yield from source.status()
    readings = status.readings
    names = sorted({*engine.models, *reports}.intersection(source.scope.model_names(engine)))
    most = min(max(_HORIZONS_IN_ALL // max(len(names), 1), _FEWEST_HORIZONS), MOST_HORIZONS)
    comparisons = defaultdict(list)
    for one in (yield from _comparisons(source, period)):
        if one.variable == variable:
            comparisons[one.model].append(one)

    models = []
    for name in names:
        report, own = reports.get(name), status.models.get(name)
        tables = (report.fleet, report.fleet_by_horizon) if report else None
        model = {
            "name": name,
            "step": engine.step(name),
            "retired": engine.settings.model(name).retired or name not in engine.models,
            "versions": list(_deployments(source, name)),
            "state": own.state if own else "retired",
            "paired": bool(report and report.fleet.scores["pairs"].any()),
            "troubles": describe(own.troubles if own else ()),
            "comparison": _comparison(source, comparisons[name], period, most),
            "unpaired": report and _why_unpaired(source, report, row, period),
        }
        models.append(model | scores_view(tables, row, most, _CHARTED))
    extent = source.extent(source.whole)
    return {
        "now": None if source.now == BEGINNING else source.now,
        "first": extent and extent[0],
        "models": models,
        "variables_due": [
            name
            for number, name in enumerate(engine.variables)
            if any(report.fleet.scores["due"][number, 0] for report in reports.values())
        ],
        "sensors": len(source.scope.sensors or readings.sensors),
        "first_sensors": sorted(readings.sensors)[:3],
        "sensor_troubles": describe(status.troubles),
        "diagnoses": [_diagnosis(one) for one in findings.diagnoses[:_MOST_DIAGNOSES]] if findings else None,
    }


def _diagnosis(found: Diagnosis) -> View:
    advice = found.message.removeprefix(f"{found.seen}; ")
    extent = f" This concerns {counted(found.sensors, 'sensor')}." if found.sensors > 1 else ""
    return {"seen": f"{found.seen}.{extent}", "advice": advice, "corrections": found.corrections}


def _deployments(source: PageSource, model: str) -> Iterator[View]:
    """A rollback goes to a version that first ran before the one it replaces."""
    order: dict[str, int] = {}
    before = 0
    for one in source.engine.deployments(model):
        place = order.setdefault(one.version, len(order))
        if source.is_live or one.first_issued <= source.whole.end:
            yield {"name": one.version, "since": one.first_issued, "is_rollback": place < before}
        before = place


def _comparisons(source: PageSource, period: Period) -> Work[list[Comparison]]:
    """The findings have those of the settings' windows, or of a saved report's period."""
    if not source.is_live or period.name in [window.text for window in source.engine.settings.windows]:
        found = source.findings.comparisons if source.findings else []
        return [one for one in found if one.window == period.name or not source.is_live]
    query = source.query(period)
    return (
        yield from source.queries.answer(
            ("comparisons", period.key), lambda: Insights(source.engine).compare(query.start, query.end)
        )
    )


def _comparison(
    source: PageSource, comparisons: Sequence[Comparison], period: Period, most: int
) -> View | None:
    overall = next((one for one in comparisons if one.horizon is None), None)
    if overall is None:
        return None
    extents = [source.extent(_ALWAYS, name) or (END, END) for name in (overall.model, overall.champion)]
    together = min(period.end, source.now) - max(first for first, _ in extents)
    is_early = together + source.engine.step(overall.model) < _LONG_ENOUGH

    def verdict(one: Comparison) -> View:
        is_even = one.verdict == "too_early" and not is_early
        figures = {"lead": one.lead, "mae": one.mae, "champion_mae": one.champion_mae}
        return figures | {"verdict": "no_difference" if is_even else one.verdict}

    steps = [one for one in comparisons if one.horizon is not None]
    return verdict(overall) | {
        "by_horizon": [verdict(steps[at]) for at in spread(len(steps), most)],
        "is_period_short": min(period.end, source.now) - period.start < _LONG_ENOUGH,
    }


def _why_unpaired(source: PageSource, report: Report, row: int, period: Period) -> View | None:
    """If no sound point has paired: the newest, how far off its nearest reading is, and how far it may be."""
    due, pairs, nonfinite, late = (
        report.fleet.scores[name][row, 0] for name in ("due", "pairs", "nonfinite", "late")
    )
    if pairs or due <= nonfinite + late:
        return None
    for shard in source.engine.forecast_shards(report.model):
        valid = shard.points.last(period.start, source.query(period).end)
        for points in shard.pairs(valid - 1, valid) if valid is not None else ():
            for slot in points.sensor.codes[np.isfinite(points.forecast[row])][:1].tolist():
                sensor, rule, valid = shard.sensors.names[slot], shard.rule_of(slot), int(points.valid[0])
                times, values = source.engine.readings(sensor, valid - DAY, valid + DAY)
                offsets = (times[np.isfinite(values[row])] - valid).tolist()
                nearest = min(offsets, key=abs, default=None)
                return {
                    "sensor": sensor,
                    "time": valid,
                    "offset": nearest,
                    "back": rule.back,
                    "ahead": rule.ahead,
                }
    return None
