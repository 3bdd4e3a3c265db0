"""The views of sensors: the table of all of them, and the detail of one."""

import numpy as np

from pipeline.core.work import Work
from pipeline.engine import Engine, Report, Table
from pipeline.insight.fault_remedies import fault_advice
from pipeline.insight.remedies import APPLY_TO_COMMAND, APPLY_TO_SERVICE
from pipeline.web.page.health import by_sensor
from pipeline.web.page.marks import marks
from pipeline.web.page.numbers import MOST_HORIZONS, scores_view, short, spread
from pipeline.web.page.source import PageSource, Period, View

_LISTED = ("mae", "bias", "accuracy", "rmse", "r2", "skill", "coverage", "pairs", "due")


def sensors(
    source: PageSource, model: str, variable: str, period: Period, most: int | None = None
) -> Work[View]:
    """A model's sensors in columns: those in trouble first, then by falling MAE.

    A trouble names its variables only if this one is not among them. `others` has the remaining sensors,
    for the search: each with a model that does forecast it, and its troubles.
    """
    report = (yield from source.reports(period)).get(model)
    status = yield from source.status()
    engine, row, own = source.engine, source.row(variable), status.models.get(model)
    troubles = by_sensor([*(own.troubles if own else ()), *status.troubles], variable)

    tables = [
        (table.sensor.tolist(), table.scores)
        for table in (report.by_sensor if report else ())
        if table.sensor
    ]
    chosen = set(source.scope.sensors or engine.sensors)
    names = sorted(
        chosen.intersection(own.presence.sensors if own else ()).union(*(listed for listed, _ in tables))
    )
    place = {name: number for number, name in enumerate(names)}
    columns = np.full((len(_LISTED), len(names)), np.nan)
    for listed, scores in tables:
        at = [place[name] for name in listed]
        for column, score in zip(columns, _LISTED, strict=True):
            column[at] = scores[score][row] if score in scores else np.nan
    order = np.lexsort((-columns[0], [name not in troubles for name in names]))[:most].tolist()

    forecaster = dict.fromkeys(status.readings.sensors, "")
    for other in reversed(status.models):
        forecaster |= dict.fromkeys(status.models[other].presence.sensors, other)
    others = sorted((forecaster.keys() & chosen) - place.keys())[:most]
    return {
        "total": len(names),
        "name": [names[number] for number in order],
        "troubles": [troubles[names[number]] for number in order],
        "scores": {score: short(column[order]) for score, column in zip(_LISTED, columns, strict=True)},
        "others": [(name, forecaster[name], troubles[name]) for name in others],
    }


def detail(source: PageSource, model: str, sensor: str, variable: str, period: Period) -> Work[View]:
    """Every score by horizon at one sensor, with the spans to mark there. No sensor stands for all."""
    reports = yield from source.reports(period)
    engine, report = source.engine, reports.get(model)
    tables = _tables_of(report, sensor) if report else None
    due = tables[1].horizon.tolist() if tables and tables[1].horizon is not None else []
    horizons = sorted({*due, *_latest_horizons(engine, model, sensor)}) if sensor else []
    return {
        "known": bool(engine.sensor_shards([sensor])),
        "models": [name for name in engine.models if _latest_horizons(engine, name, sensor)],
        "horizons": [horizons[number] for number in spread(len(horizons), MOST_HORIZONS)],
        "horizon_count": len(horizons),
        "spans": marks(source, model, sensor, variable) if sensor else [],
        "remedy": _remedy(source, sensor, variable),
    } | scores_view(tables, source.row(variable), MOST_HORIZONS)


def _remedy(source: PageSource, sensor: str, variable: str) -> View | None:
    """For the newest fault that a correction can mend."""
    faults = source.findings.fault_episodes if source.findings else []
    own = [one for one in faults if (one.sensor, one.variable) == (sensor, variable) and one.corrections]
    if not own:
        return None
    fault = max(own, key=lambda one: one.start)
    advice = fault_advice(fault, APPLY_TO_SERVICE if source.is_live else APPLY_TO_COMMAND)
    return {"advice": advice, "corrections": fault.corrections}


def _tables_of(report: Report, sensor: str) -> tuple[Table, Table] | None:
    """The summary and the scores by horizon, of one sensor or of all."""
    if not sensor:
        return report.fleet, report.fleet_by_horizon

    def own(table: Table) -> Table:
        assert table.sensor
        columns = np.flatnonzero(table.sensor.codes == table.sensor.texts.index(sensor))
        scores = {name: values[:, columns] for name, values in table.scores.items()}
        return Table(None, None if table.horizon is None else table.horizon[columns], scores, table.variables)

    for summary, by_horizon in zip(report.by_sensor, report.by_sensor_and_horizon, strict=True):
        if summary.sensor and sensor in summary.sensor.tolist():
            return own(summary), own(by_horizon)
    return None


def _latest_horizons(engine: Engine, model: str, sensor: str) -> set[int]:
    """Those of its last forecast, which may not be due yet."""
    for shard in engine.forecast_shards(model, [sensor]):
        slots = shard.sensors.slots_of([sensor])
        last = int(shard.series().last_valid[:, slots].max())
        pieces = shard.pairs(last - shard.longest_lead - 1, last, slots)
        return {horizon for pairs in pieces for horizon in np.unique(pairs.horizon).tolist()}
    return set()
