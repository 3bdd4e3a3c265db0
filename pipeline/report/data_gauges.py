"""Gauges about the data itself: its age, its intervals, its latest values, and zeros for idle series."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from pipeline.core.arrays import Floats, last_values
from pipeline.core.batches import Names
from pipeline.core.clock import BEGINNING, HOUR, SECOND
from pipeline.core.shards import SLOTS
from pipeline.engine import SCORES, Engine, Report
from pipeline.insight import ForecastPresence, Presence
from pipeline.report.exposition import Gauge, View, label_text
from pipeline.report.score_gauges import horizon_labels, unit_suffix

_COUNT_HELP = {one.name: one.help for one in SCORES if one.name in ("due", "pairs", "nonfinite", "late")}
_VERSIONS_SHOWN = 10


def monitor_gauges(engine: Engine, now: int, readings: Presence) -> Iterator[Gauge]:
    text = "Where the windows end: the wall clock, or the newest reading in a replay."
    yield Gauge.single("forecast_now_timestamp_seconds", text, np.nan if now == BEGINNING else now / SECOND)
    for window in engine.settings.windows:
        yield Gauge.single(
            "forecast_window_seconds", "Length of a window.", window / SECOND, window=window.text
        )
    for name, variable in engine.settings.variables.items():
        yield Gauge.single("forecast_variable_info", "Always 1.", 1, variable=name, unit=variable.unit)
    yield from _over_fleet(_timing_gauges(readings, "last_reading", "reading"))


def model_gauges(engine: Engine, model: str, presence: Presence, delay: int | None) -> Iterator[Gauge]:
    step = engine.step(model) / SECOND
    yield Gauge.single("forecast_step_seconds", "Length of a model's horizon step.", step, model=model)
    yield from _over_fleet(issue_gauges(model, presence), model=model)
    if delay is not None:
        text = "From the issue time of the model's latest live forecast to its arrival."
        yield Gauge.single("forecast_delivery_delay_seconds", text, delay / SECOND, model=model)
    for name in engine.variables:
        if (floor := engine.settings.accuracy_floor(model, name)) is not None:
            text = "The accuracy below which to alert."
            yield Gauge.single("forecast_accuracy_floor", text, floor, model=model, variable=name)
    deployments = sorted(engine.deployments(model), key=lambda one: (one.last_issued, one.version))
    # A version that was deployed twice has one series, with the time of the later deployment.
    since = {one.version: one.first_issued for one in deployments}
    newest_first = list(dict.fromkeys(one.version for one in reversed(deployments)))
    for version in reversed(newest_first[:_VERSIONS_SHOWN]):
        name, text = "forecast_version_since_timestamp_seconds", "Issue time of a version's first forecast."
        yield Gauge.single(name, text, since[version] / SECOND, model=model, version=version)
    for version, _, _ in deployments[-1:]:
        text = "Always 1; the version of the newest forecast."
        yield Gauge.single("forecast_model_info", text, 1, model=model, version=version)


def reading_gauges(engine: Engine, now: int, readings: Presence) -> Iterator[Gauge]:
    yield from _timing_gauges(readings, "last_reading", "reading")
    column_of = {name: column for column, name in enumerate(readings.sensors)}
    latest = np.full((len(engine.variables), len(column_of)), np.nan)
    for shard in engine.sensor_shards(readings.sensors):
        slots = [slot for slot, name in enumerate(shard.names) if name in column_of]
        latest[:, [column_of[shard.names[slot]] for slot in slots]] = shard.latest(now)[:, slots]
    # Leave out overdue readings, or a silent sensor would be charted as a steady value.
    latest[:, now - readings.newest > np.fmax(2 * readings.usual_gap, HOUR)] = np.nan
    for (name, variable), values in zip(engine.settings.variables.items(), latest, strict=True):
        metric = f"forecast_observed{unit_suffix(variable.unit)}"
        text = "The latest reading, unless it is overdue."
        yield _by_sensor(metric, text, readings, values, None, variable=name)


def issue_gauges(model: str, presence: Presence) -> list[Gauge]:
    return _timing_gauges(presence, "last_issued", "issue", model)


def sensor_zeros(
    engine: Engine, model: str, presence: ForecastPresence, reports: Sequence[Report]
) -> Iterator[Gauge]:
    """Zero counts where a series is active but no point is due, so that silence shows."""
    for window, report in _by_window(engine, reports).items():
        for row, variable in enumerate(engine.variables):
            due = report.sensors_due(row) if report else set()
            is_idle = presence.variable_active[row] & [name not in due for name in presence.sensors]
            zeros, labels = np.where(is_idle, 0, np.nan), {"variable": variable, "window": window}
            for count, text in _COUNT_HELP.items() if is_idle.any() else ():
                yield _by_sensor(f"forecast_{count}", text, presence, zeros, model, **labels)


def fleet_zeros(
    engine: Engine, model: str, presence: ForecastPresence, reports: Sequence[Report]
) -> Iterator[Gauge]:
    for window, report in _by_window(engine, reports).items():
        for row, variable in enumerate(engine.variables):
            if presence.variable_active[row].any() and not (report and report.fleet.scores["due"][row, 0]):
                labels = {"model": model, "variable": variable, "window": window}
                for count, text in _COUNT_HELP.items():
                    yield Gauge.single(f"forecast_fleet_{count}", text, 0, **labels)


def predictions(engine: Engine, now: int, model: str, presence: Presence) -> Iterator[Gauge]:
    """For each sensor and horizon, the latest forecast value that is valid within a step before `now`."""
    step = engine.step(model)
    for shard in engine.forecast_shards(model, presence.sensors):
        if not (pieces := list(shard.pairs(now - step, now, shard.sensors.slots_of(presence.sensors)))):
            continue
        keys = np.concatenate([pairs.horizon * SLOTS + pairs.sensor.codes for pairs in pieces])
        cells, cell = np.unique(keys, return_inverse=True)
        forecast = np.concatenate([pairs.forecast for pairs in pieces], axis=1)
        latest = last_values(cell, np.where(np.isinf(forecast), np.nan, forecast), len(cells))
        horizon, slot = np.divmod(cells, SLOTS)
        order = np.lexsort((horizon, slot))
        sensor = Names(shard.sensors.names, slot[order])
        ends = [horizon_labels(number, step) for number in horizon[order].tolist()]
        for (name, variable), values in zip(engine.settings.variables.items(), latest[:, order], strict=True):
            metric = f"forecast_horizon_predicted{unit_suffix(variable.unit)}"
            text = "What was forecast for now."
            labels = partial(_with_horizons, sensor, ends, model, name)
            yield Gauge(metric, text, View.SENSOR_HORIZONS, values, labels, sensor)


def _with_horizons(sensor: Names, ends: Sequence[str], model: str, variable: str) -> list[str]:
    starts = _labels(sensor.tolist(), model, variable=variable)
    return [f"{start},{end}" for start, end in zip(starts, ends, strict=True)]


def _by_window(engine: Engine, reports: Sequence[Report]) -> dict[str, Report | None]:
    found = {report.window: report for report in reports}
    return {window.text: found.get(window.text) for window in engine.settings.windows}


def _timing_gauges(presence: Presence, last: str, event: str, model: str | None = None) -> list[Gauge]:
    """Two gauges by sensor: the time of the newest reading or issue, and the usual gap."""
    newest = np.where(presence.newest > BEGINNING, presence.newest / SECOND, np.nan)
    text = f"The usual longest gap between {event} times, leaving out one outage."
    return [
        _by_sensor(
            f"forecast_{last}_timestamp_seconds", f"The newest {event} time.", presence, newest, model
        ),
        _by_sensor(f"forecast_{event}_interval_seconds", text, presence, presence.usual_gap / SECOND, model),
    ]


def _over_fleet(timing: Sequence[Gauge], **labels: str) -> Iterator[Gauge]:
    """Reduce the two `_timing_gauges` over the sensors."""
    for gauge, over in zip(timing, ("max", "median"), strict=True):
        if len(values := gauge.values[~np.isnan(gauge.values)]):
            name = gauge.name.replace("forecast_", "forecast_fleet_")
            yield Gauge.single(
                name, f"{gauge.help} The {over} over sensors.", getattr(np, over)(values), **labels
            )


def _by_sensor(
    name: str, help: str, presence: Presence, values: Floats, model: str | None, **last: str
) -> Gauge:
    return Gauge(name, help, View.SENSORS, values, partial(_labels, presence.sensors, model, **last))


def _labels(sensors: Sequence[str], model: str | None, **last: str) -> list[str]:
    before = "" if model is None else f"{label_text(model=model)},"
    after = f",{label_text(**last)}" if last else ""
    return [before + label_text(sensor=name) + after for name in sensors]
