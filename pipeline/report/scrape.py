"""Puts a scrape together: which gauges there are, and which of them fit."""

import sys
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache

import numpy as np

from pipeline.core.arrays import Bools
from pipeline.core.clock import BEGINNING, SECOND
from pipeline.engine import Engine, Report
from pipeline.report.data_gauges import forecast_gauges, reading_gauges, setting_gauges
from pipeline.report.exposition import Gauge, View, fit, render
from pipeline.report.score_gauges import score_gauges
from pipeline.settings import Settings

_OWN_SERIES = len(View) + 1


@dataclass
class Scrape:
    """Taken under the engine's lock; rendered without it."""

    settings: Settings
    sensors: Collection[str] | None
    reports: list[Report]
    gauges: list[Gauge]

    @classmethod
    def take(cls, engine: Engine, now: int, sensors: Collection[str] | None = None) -> "Scrape":
        """With `sensors`, all about those and nothing about the fleet."""
        models = [model for model in engine.models if not engine.settings.model(model).retired]
        reports = engine.reports(now, models=models, sensors=sensors)
        gauges = list(reading_gauges(engine, now, sensors))
        for model in models:
            gauges += forecast_gauges(engine, now, model, reports, sensors)
        if sensors is None:
            gauges += setting_gauges(engine, models)
            text = "Where the windows end: the wall clock, or the newest reading in a replay."
            moment = np.nan if now == BEGINNING else now / SECOND
            gauges.append(Gauge.single("forecast_now_timestamp_seconds", text, moment))
        return cls(engine.settings, sensors, reports, gauges)

    def text(self, other_series: int = 0) -> tuple[str, list[View]]:
        """The exposition, and the views that were left out to stay within `export.max_series`."""
        is_whole, export = self.sensors is None, self.settings.export
        scores = (
            gauge for report in self.reports for gauge in score_gauges(report, self.settings, fleet=is_whole)
        )
        gauges: Iterable[Gauge] = [*self.gauges, *scores]
        if is_whole and export.detail != "auto":
            gauges = _with_detail_for(export.detail, gauges)
        taken, omitted = fit(
            gauges, export.max_series - other_series - _OWN_SERIES if is_whole else sys.maxsize
        )
        if is_whole:
            text = "1 if this view was left out of the scrape to stay within export.max_series."
            name, size = "forecast_monitor_export_omitted", sum(map(len, taken)) + other_series + _OWN_SERIES
            taken += [Gauge.single(name, text, view in omitted, view=view.name.lower()) for view in View]
            taken.append(Gauge.single("forecast_monitor_export_series", "Series in this scrape.", size))
        return render(taken), omitted


def _with_detail_for(globs: list[str], gauges: Iterable[Gauge]) -> Iterator[Gauge]:
    """Only the sensors that match get their horizons, and their detail comes before the others' scores."""
    is_chosen = cache(lambda name: any(fnmatchcase(name, glob) for glob in globs))
    masks: dict[int, Bools] = {}
    for gauge in gauges:
        if gauge.sensor is None or gauge.view < View.SENSOR_SCORES:
            yield gauge
            continue
        if id(gauge.sensor) not in masks:
            masks[id(gauge.sensor)] = np.array(list(map(is_chosen, gauge.sensor.texts)))[gauge.sensor.codes]
        chosen = masks[id(gauge.sensor)]
        yield replace(gauge, view=View.CHOSEN_SENSORS, values=np.where(chosen, gauge.values, np.nan))
        if gauge.view is View.SENSOR_SCORES:
            yield replace(gauge, values=np.where(chosen, np.nan, gauge.values))
