"""Puts a scrape together: which gauges there are, view by view and model by model."""

import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache, partial

import numpy as np

from pipeline.core.arrays import Bools
from pipeline.core.batches import Names
from pipeline.engine import Engine, Report, Table
from pipeline.insight import Findings, ForecastPresence, assess
from pipeline.report import data_gauges
from pipeline.report.budget import Omissions, Part, fit, size_of
from pipeline.report.exposition import Gauge, View, render
from pipeline.report.insight_gauges import insight_gauges
from pipeline.report.score_gauges import fewest_series, score_gauges
from pipeline.report.status_gauges import status_gauges

_MANY_HORIZONS = 200
"""A model with more horizons exports them only in the room that all other gauges leave."""
_MOST_NAMED = 10
"""At most this many of the models that were cut get a gauge that says so."""

Chooser = Callable[[Names], Bools]


@dataclass
class Scrape:
    """Its parts read the engine only in `text`, so the engine must not change between `take` and that."""

    parts: list[Part]
    limit: int | None
    """None for the scrape of some sensors, which is always whole."""
    models: int

    @classmethod
    def take(
        cls,
        engine: Engine,
        now: int,
        sensors: Collection[str] | None = None,
        findings: Findings | None = None,
        delays: Mapping[str, int] | None = None,
    ) -> "Scrape":
        """With `sensors`, it has every gauge of those sensors and none of the fleet."""
        settings, is_whole = engine.settings, sensors is None
        models = [model for model in engine.models if not settings.model(model).retired]
        reports = engine.reports(now, models=models, sensors=sensors)
        status = assess(engine, now, findings, reports, delays=delays, sensors=sensors)

        shared = [*status_gauges(status, fleet=is_whole), *insight_gauges(findings, settings, sensors)]
        shared += data_gauges.reading_gauges(engine, now, status.readings)
        if is_whole:
            shared += data_gauges.monitor_gauges(engine, now, status.readings)
        parts = [Part(view, None, 0, [one for one in shared if one.view is view].copy) for view in View]

        by_model = defaultdict(list)
        for report in reports:
            by_model[report.model].append(report)
        choose = _chooser(settings.export.detail) if is_whole and settings.export.detail != "auto" else None
        for model in models:
            if own := status.models.get(model):
                gauges = _ModelGauges(engine, now, model, by_model[model], own.presence)
                parts += gauges.sensor_parts(choose)
                parts += gauges.fleet_parts((delays or {}).get(model)) if is_whole else ()
        return cls(parts, settings.export.max_series if is_whole else None, len(models))

    def text(self, other_series: int = 0) -> tuple[str, Omissions]:
        """The exposition, and what was left out of it to stay within `export.max_series`."""
        if self.limit is None:
            taken, omissions = fit(self.parts, sys.maxsize)
            return render(taken), omissions
        own_series = len(View) + min(self.models, _MOST_NAMED) + 1
        taken, omissions = fit(self.parts, self.limit - other_series - own_series)
        for view in View:
            text = "1 if this view, or a model's part of it, was left out to stay within export.max_series."
            is_omitted = view in omissions.views
            taken.append(
                Gauge.single("forecast_monitor_export_omitted", text, is_omitted, view=view.name.lower())
            )
        for model in sorted(omissions.models)[:_MOST_NAMED]:
            text = "1 for a model that was cut from a view ahead of the others, for its size."
            taken.append(Gauge.single("forecast_monitor_export_cut", text, 1, model=model))
        size = size_of(taken) + other_series + 1
        taken.append(Gauge.single("forecast_monitor_export_series", "Series in this scrape.", size))
        return render(taken), omissions


class _ModelGauges:
    """Offers a model's gauges as parts, without building any."""

    def __init__(
        self, engine: Engine, now: int, model: str, reports: Sequence[Report], presence: ForecastPresence
    ) -> None:
        self._engine, self._now, self._model = engine, now, model
        self._reports, self._presence = reports, presence
        self._is_long = any(len(report.fleet_by_horizon) > _MANY_HORIZONS for report in reports)

    def fleet_parts(self, delay: int | None) -> Iterator[Part]:
        def summary() -> Iterator[Gauge]:
            yield from data_gauges.model_gauges(self._engine, self._model, self._presence, delay)
            yield from data_gauges.fleet_zeros(self._engine, self._model, self._presence, self._reports)
            for report in self._reports:
                yield from score_gauges(report, report.fleet, self._engine.settings)

        def by_horizon() -> Iterator[Gauge]:
            for report in self._reports:
                yield from score_gauges(report, report.fleet_by_horizon, self._engine.settings)

        yield Part(View.FLEET, self._model, 0, summary)
        fewest = sum(fewest_series(report.fleet_by_horizon) for report in self._reports)
        yield Part(View.FLEET_HORIZONS, self._model, fewest, by_horizon, self._is_long)

    def sensor_parts(self, choose: Chooser | None) -> Iterator[Part]:
        """With `choose`, only some sensors get their horizons, and they come before the others' scores."""
        model = self._model
        summaries = [table for report in self._reports for table in report.by_sensor]
        by_horizon = [table for report in self._reports for table in report.by_sensor_and_horizon]
        # A sensor has four counts for each variable and window, and given a pair, three scores.
        counts = 4 * int(self._presence.variable_active.sum()) * len(self._engine.settings.windows)
        yield Part(View.SENSORS, model, counts + 3 * _paired(summaries), self._essentials)
        other_scores = partial(self._summaries, View.SENSOR_SCORES)
        if choose is None:
            # The other five of the eight scores that `fewest_series` counts.
            yield Part(View.SENSOR_SCORES, model, 5 * _paired(summaries), other_scores)
            fewest = sum(map(fewest_series, by_horizon))
            yield Part(View.SENSOR_HORIZONS, model, fewest, self._horizons, self._is_long)
            return

        def chosen() -> Iterator[Gauge]:
            return _only(choose, [*other_scores(), *self._horizons()])

        def is_other(names: Names) -> Bools:
            return ~choose(names)

        yield Part(View.CHOSEN_SENSORS, model, _paired(by_horizon, choose), chosen, self._is_long)
        yield Part(
            View.SENSOR_SCORES, model, _paired(summaries, is_other), lambda: _only(is_other, other_scores())
        )

    def _essentials(self) -> Iterator[Gauge]:
        yield from data_gauges.issue_gauges(self._model, self._presence)
        yield from data_gauges.sensor_zeros(self._engine, self._model, self._presence, self._reports)
        yield from self._summaries(View.SENSORS)

    def _summaries(self, view: View) -> Iterator[Gauge]:
        for report in self._reports:
            for table in report.by_sensor:
                yield from (
                    one for one in score_gauges(report, table, self._engine.settings) if one.view is view
                )

    def _horizons(self) -> Iterator[Gauge]:
        yield from data_gauges.predictions(self._engine, self._now, self._model, self._presence)
        for report in self._reports:
            for table in report.by_sensor_and_horizon:
                yield from score_gauges(report, table, self._engine.settings)


def _chooser(globs: Sequence[str]) -> Chooser:
    is_chosen = cache(lambda name: any(fnmatchcase(name, glob) for glob in globs))
    return lambda names: np.array(list(map(is_chosen, names.texts)), bool)[names.codes]


def _paired(tables: Iterable[Table], choose: Chooser | None = None) -> int:
    """The number of rows by sensor that have a pair, and so have scores."""
    return sum(
        int(np.count_nonzero(table.scores["pairs"][:, choose(table.sensor) if choose else slice(None)]))
        for table in tables
        if table.sensor
    )


def _only(choose: Chooser, gauges: Iterable[Gauge]) -> Iterator[Gauge]:
    sensor, is_kept = None, np.empty(0, bool)
    for gauge in gauges:
        assert gauge.sensor
        if gauge.sensor is not sensor:
            sensor, is_kept = gauge.sensor, choose(gauge.sensor)
        yield replace(gauge, values=np.where(is_kept, gauge.values, np.nan))
