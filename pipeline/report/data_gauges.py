"""Gauges about the data itself: its age, cadence and latest values, and the counts of what is silent.

All is copied out of the engine at once, so that another thread can render it.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

import numpy as np

from pipeline.core.arrays import Bools, Floats, last_values
from pipeline.core.batches import Names
from pipeline.core.clock import BEGINNING, HOUR, SECOND
from pipeline.core.shards import SLOTS
from pipeline.engine import SCORES, Engine, ForecastSeries, ForecastShard, Report, Series
from pipeline.report.exposition import Gauge, View, label_text
from pipeline.report.score_gauges import horizon_labels, unit_suffix

_COUNT_HELP = {
    score.name: score.help for score in SCORES if score.name in ("due", "pairs", "nonfinite", "late")
}
_VERSIONS_SHOWN = 10


def setting_gauges(engine: Engine, models: Sequence[str]) -> Iterator[Gauge]:
    settings = engine.settings
    for window in settings.windows:
        yield Gauge.single(
            "forecast_window_seconds", "Length of a window.", window / SECOND, window=window.text
        )
    for name, variable in settings.variables.items():
        yield Gauge.single("forecast_variable_info", "Always 1.", 1, variable=name, unit=variable.unit)
    for model in models:
        step = engine.step(model) / SECOND
        yield Gauge.single("forecast_step_seconds", "Length of a model's horizon step.", step, model=model)
        for name, variable in settings.variables.items():
            floors = settings.model(model).accuracy_floor, variable.accuracy_floor
            if (floor := next((floor for floor in floors if floor is not None), None)) is not None:
                text = "The accuracy below which to alert."
                yield Gauge.single("forecast_accuracy_floor", text, floor, model=model, variable=name)
        deployments = sorted(engine.deployments(model), key=lambda one: (one.last_issued, one.version))
        # A version that was deployed twice has one series, which tells of the later time.
        versions = list({one.version: one.first_issued for one in deployments}.items())
        for version, first in versions[-_VERSIONS_SHOWN:]:
            name, text = (
                "forecast_version_since_timestamp_seconds",
                "Issue time of a version's first forecast.",
            )
            yield Gauge.single(name, text, first / SECOND, model=model, version=version)
        for version, _, _ in deployments[-1:]:
            text = "Always 1; the version of the newest forecast."
            yield Gauge.single("forecast_model_info", text, 1, model=model, version=version)


def reading_gauges(engine: Engine, now: int, sensors: Collection[str] | None) -> Iterator[Gauge]:
    cadences = []
    for shard in engine.sensor_shards(sensors):
        state = shard.series(now)
        series = _Series(state, sensors)
        cadences.append([*series.cadence("last_reading", "reading")])
        yield from cadences[-1]
        # A line that went on after its sensor fell silent would look like a steady value.
        is_fresh = now - state.newest <= np.fmax(2 * state.usual_gap, HOUR)
        latest = np.where(is_fresh, shard.latest(now), np.nan)
        for (name, variable), values in zip(engine.settings.variables.items(), latest, strict=True):
            text = "The latest reading, unless it is overdue."
            yield series.gauge(f"forecast_observed{unit_suffix(variable.unit)}", text, values, variable=name)
    if sensors is None:
        yield from _fleet_cadence(cadences)


def forecast_gauges(
    engine: Engine, now: int, model: str, reports: Sequence[Report], sensors: Collection[str] | None
) -> Iterator[Gauge]:
    states, cadences = [], []
    for shard in engine.forecast_shards(model, sensors):
        states.append(shard.series(now))
        series = _Series(states[-1], sensors, model=model)
        cadences.append([*series.cadence("last_issued", "issue")])
        yield from cadences[-1]
        yield from _predictions(engine, shard, series, now)
    if sensors is None:
        yield from _fleet_cadence(cadences, model=model)
    for window in engine.settings.windows:
        report = next(
            (report for report in reports if (report.model, report.window) == (model, window.text)), None
        )
        yield from _silent_counts(engine, model, states, window.text, report, sensors)


def _fleet_cadence(cadences: Sequence[Sequence[Gauge]], **labels: str) -> Iterator[Gauge]:
    """The newest time and the median gap, so that an outage shows when a scrape has no room for sensors."""
    for gauges, over in zip(zip(*cadences, strict=True), ("max", "median"), strict=False):
        values = np.concatenate([gauge.values for gauge in gauges])
        if len(values := values[values == values]):
            name = gauges[0].name.replace("forecast_", "forecast_fleet_")
            text = f"{gauges[0].help} The {over} over sensors."
            yield Gauge.single(name, text, getattr(np, over)(values), **labels)


def _silent_counts(
    engine: Engine,
    model: str,
    states: Sequence[ForecastSeries],
    window: str,
    report: Report | None,
    sensors: Collection[str] | None,
) -> Iterator[Gauge]:
    """Zero counts where a series is active but no point is due, so that silence shows."""
    for row, variable in enumerate(engine.variables):
        due = report.sensors_due(row) if report else set()
        retained = [state.variable_active[row] for state in states]
        for state, held in zip(states, retained, strict=True):
            series = _Series(state, sensors, model=model)
            series.shown &= [name not in due for name in series.names.texts]
            for count, text in _COUNT_HELP.items():
                zeros = np.where(held, 0, np.nan)
                yield series.gauge(f"forecast_{count}", text, zeros, variable=variable, window=window)
        if sensors is None and not due and np.any(retained):
            for count, text in _COUNT_HELP.items():
                yield Gauge.single(
                    f"forecast_fleet_{count}", text, 0, model=model, variable=variable, window=window
                )


def _predictions(engine: Engine, shard: ForecastShard, series: "_Series", now: int) -> Iterator[Gauge]:
    """For each sensor and horizon, the last point of the step that holds `now`."""
    step = shard.step
    if not (pieces := list(shard.pairs(now - step, now))):
        return
    cells, cell = np.unique(
        np.concatenate([pairs.horizon * SLOTS + pairs.sensor.codes for pairs in pieces]), return_inverse=True
    )
    forecast = np.concatenate([pairs.forecast for pairs in pieces], axis=1)
    order = np.lexsort((cells // SLOTS, cells % SLOTS))
    current = last_values(cell, np.where(np.isinf(forecast), np.nan, forecast), len(cells))[:, order]
    horizon, slots = np.divmod(cells[order], SLOTS)
    sensor = Names(series.names.texts, slots)

    def labels(variable: str) -> list[str]:
        starts = series.labels(variable=variable)
        return [
            f"{starts[slot]},{horizon_labels(number, step)}"
            for slot, number in zip(sensor.codes.tolist(), horizon.tolist(), strict=True)
        ]

    for (name, variable), values in zip(engine.settings.variables.items(), current, strict=True):
        shown = np.where(series.shown[slots], values, np.nan)
        metric, text = f"forecast_horizon_predicted{unit_suffix(variable.unit)}", "What was forecast for now."
        yield Gauge(metric, text, View.SENSOR_HORIZONS, shown, partial(labels, name), sensor)


class _Series:
    """Makes gauges with a series for each wanted sensor of a shard."""

    def __init__(self, state: Series, sensors: Collection[str] | None, **first_labels: str) -> None:
        self.names = Names(state.names, np.arange(len(state.names)))
        self.shown: Bools = state.active[: len(state.names)].copy()
        if sensors is not None:
            self.shown &= [name in sensors for name in state.names]
        self._state = state
        self._first_labels = first_labels

    def labels(self, **last_labels: str) -> list[str]:
        before, after = label_text(**self._first_labels), label_text(**last_labels)
        before, after = before and f"{before},", after and f",{after}"
        return [before + label_text(sensor=name) + after for name in self.names.texts]

    def gauge(self, name: str, help: str, by_slot: Floats, **labels: str) -> Gauge:
        values = np.where(self.shown, by_slot[: len(self.shown)], np.nan)
        return Gauge(name, help, View.SENSORS, values, partial(self.labels, **labels), self.names)

    def cadence(self, last: str, event: str) -> Iterator[Gauge]:
        newest = np.where(self._state.newest > BEGINNING, self._state.newest / SECOND, np.nan)
        yield self.gauge(f"forecast_{last}_timestamp_seconds", f"The newest {event} time.", newest)
        text = f"The usual longest gap between {event} times: the second longest of the last 47."
        yield self.gauge(f"forecast_{event}_interval_seconds", text, self._state.usual_gap / SECOND)
