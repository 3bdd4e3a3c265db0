"""Scores as gauges: forecast_[fleet_][horizon_]SCORE[_UNIT]."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from pipeline.core.clock import format_duration
from pipeline.engine import DERIVED_HELP, EVENT_HELP, SCORES, Report, Table
from pipeline.report.exposition import Gauge, View, label_text
from pipeline.settings import Settings

ESSENTIAL = {"due", "pairs", "nonfinite", "late", "mae", "bias", "accuracy", "skill"}
"""The scores by sensor that are the last to be left out of a scrape that is too large."""

_HELP = {score.name: score.help for score in SCORES} | DERIVED_HELP
_UNIT_POWER = {score.name: score.unit_power for score in SCORES}


def score_gauges(report: Report, table: Table, settings: Settings) -> Iterator[Gauge]:
    """The gauges of one of a report's tables."""
    prefix = "forecast_" + "fleet_" * (table.sensor is None) + "horizon_" * (table.horizon is not None)
    labels = cache(partial(_labels, report, table))
    for row, (variable, own) in enumerate(settings.variables.items()):
        is_due = table.scores["due"][row] > 0
        for score, values in table.scores.items():
            name = prefix + score + unit_suffix(own.unit, _UNIT_POWER.get(score, 0))
            shown = values[row] if is_due.all() else np.where(is_due, values[row], np.nan)
            yield Gauge(
                name, _HELP[score], _view(table, score), shown, partial(labels, variable), table.sensor
            )
    for event, counts in table.events.items():
        variable, is_due = settings.events[event].variable, table.scores["due"][counts.variable] > 0
        for score, values in counts.scores.items():
            name, shown = f"{prefix}event_{score}", np.where(is_due, values, np.nan)
            own_labels = partial(labels, variable, event)
            yield Gauge(name, EVENT_HELP[score], _view(table, name), shown, own_labels, table.sensor)
    for score, values in table.averages.items():
        name, text = f"{prefix}{score}_average", f"{_HELP[score]} Averaged over variables."
        if score in DERIVED_HELP:
            name, text = prefix + score, _HELP[score]
        yield Gauge(name, text, _view(table, name), values, partial(labels, None), table.sensor)


def fewest_series(table: Table) -> int:
    """A lower bound on a table's series: four counts where points are due, and eight scores given a pair."""
    return int(4 * np.count_nonzero(table.scores["due"]) + 8 * np.count_nonzero(table.scores["pairs"]))


def unit_suffix(unit: str, power: int = 1) -> str:
    return ("", f"_{unit}", f"_{unit}_squared")[power]


def horizon_labels(horizon: int, step: int) -> str:
    return f'horizon="{horizon}",lead="{format_duration(horizon * step)}"'


def _view(table: Table, score: str) -> View:
    if table.sensor is None:
        return View.FLEET if table.horizon is None else View.FLEET_HORIZONS
    if table.horizon is not None:
        return View.SENSOR_HORIZONS
    return View.SENSORS if score in ESSENTIAL else View.SENSOR_SCORES


def _labels(report: Report, table: Table, variable: str | None, event: str | None = None) -> list[str]:
    model = label_text(model=report.model)
    named = {"variable": variable, "window": report.window, "event": event}
    rest = label_text(**{name: text for name, text in named.items() if text})
    if table.sensor is None:
        labels = [f"{model},{rest}"] * len(table)
    else:
        codes = table.sensor.codes.tolist()
        own = {code: f"{model},{label_text(sensor=table.sensor.texts[code])},{rest}" for code in set(codes)}
        labels = [own[code] for code in codes]
    if table.horizon is None:
        return labels
    horizons = table.horizon.tolist()
    ends = {horizon: horizon_labels(horizon, report.step) for horizon in set(horizons)}
    return [f"{start},{ends[horizon]}" for start, horizon in zip(labels, horizons, strict=True)]
