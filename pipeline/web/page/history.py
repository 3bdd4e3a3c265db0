"""The views below the first screen: days, hours of the day and versions.

Each has all variables, which come from one reading of the history.
"""

import math
from datetime import date, datetime, time, timedelta, tzinfo

import numpy as np

from pipeline.core.arrays import Floats, Ints
from pipeline.core.clock import SECOND, Moment
from pipeline.core.work import Work
from pipeline.engine import Report
from pipeline.report.versions import deployment_rows, score_deployments
from pipeline.web.page.marks import marks
from pipeline.web.page.numbers import short
from pipeline.web.page.source import PageSource, Period, View

_MOST_BANDS = 12
_MOST_DEPLOYMENTS = 20
_POOLED = ("pairs", "due", "mae", "bias", "mse", "accuracy")


def days(source: PageSource, model: str, sensor: str, *, by_horizon: bool = False) -> Work[View]:
    """No sensor stands for all. With `by_horizon`, a saved file can pool any days into a period's scores."""
    engine, query = source.engine, source.query(source.whole, model, sensor, "day")
    found: list[list[View]] = [[] for _ in engine.variables]

    def take(report: Report) -> None:
        day, table = date.fromisoformat(str(report.slice)), report.fleet_by_horizon
        assert table.horizon is not None
        for row in np.flatnonzero(report.fleet.scores["due"][:, 0]).tolist():
            view: View = {
                "start": _midnight(day, query.zone),
                "end": _midnight(day + timedelta(1), query.zone),
            }
            view |= {name: short(report.fleet.scores[name][row])[0] for name in ("mae", "skill")}
            if by_horizon:
                columns = {name: short(table.scores[name][row]) for name in _POOLED}
                view["by_horizon"] = {"horizon": table.horizon.tolist(), **columns}
            found[row].append(view)

    def work() -> Work[list[list[View]]]:
        yield from query.stream(engine, take)
        return found

    by_variable = yield from source.queries.answer(("days", model, sensor, query.zone), work)
    return {
        variable: {"days": own, "spans": marks(source, model, sensor, variable)}
        for variable, own in zip(engine.variables, by_variable, strict=True)
    }


def hours(source: PageSource, model: str, sensor: str, period: Period) -> Work[View]:
    """The bias in a row for each band of horizons and a column for each hour of the day; `overall` by hour.

    A model that issues every few hours meets each hour at only some horizons. Bands fill those holes.
    """
    engine, query = source.engine, source.query(period, model, sensor, "hour")
    columns: dict[int, tuple[Ints, Floats, Floats]] = {}

    def take(report: Report) -> None:
        hour, table = report.slice, report.fleet_by_horizon
        assert isinstance(hour, int) and table.horizon is not None
        columns[hour] = table.horizon, table.scores["bias"], table.scores["pairs"]

    def work() -> Work[View]:
        yield from query.stream(engine, take)
        horizons = np.unique(np.concatenate([np.empty(0, np.int64), *(own[0] for own in columns.values())]))
        errors, counts = np.zeros((2, len(engine.variables), len(horizons), 24))
        for hour, (own, means, pairs) in columns.items():
            at = horizons.searchsorted(own)
            errors[:, at, hour], counts[:, at, hour] = np.where(pairs > 0, means * pairs, 0), pairs
        width = max(math.ceil(len(horizons) / _MOST_BANDS), 1)
        firsts = np.arange(0, len(horizons), width)
        with np.errstate(invalid="ignore"):
            bias = np.add.reduceat(errors, firsts, axis=1) / np.add.reduceat(counts, firsts, axis=1)
            overall = errors.sum(axis=1) / counts.sum(axis=1)
        return {
            name: {
                "bands": [horizons[first : first + width][[0, -1]].tolist() for first in firsts],
                "bias": short(bias[row]),
                "overall": short(overall[row]),
            }
            for row, name in enumerate(engine.variables)
        }

    return (yield from source.queries.answer(("hours", model, sensor, period.key, query.zone), work))


def versions(source: PageSource, model: str) -> Work[View]:
    """The latest deployments, oldest first."""
    engine, query = source.engine, source.query(source.whole, model)
    scored = yield from source.queries.answer(
        ("versions", model), lambda: score_deployments(engine, query, _MOST_DEPLOYMENTS)
    )
    found: View = {
        name: {"deployments": [], "is_cut": len(scored) == _MOST_DEPLOYMENTS} for name in engine.variables
    }
    for row in deployment_rows(scored, engine.variables):
        times = {key: int(Moment(row[key])) for key in ("first_issued", "last_issued")}
        found[row["variable"]]["deployments"].append(row | times)
    return found


def _midnight(day: date, zone: tzinfo) -> int:
    return round(datetime.combine(day, time(), zone).timestamp()) * SECOND
