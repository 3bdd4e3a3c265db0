"""What is wrong with each model, and at which sensors.

A faulty or silent sensor is blamed on the sensor, so it does not count against the model.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from pipeline.core.arrays import Floats
from pipeline.core.clock import END, MINUTE
from pipeline.core.facts import Kind
from pipeline.core.shards import SLOTS
from pipeline.engine import Engine, Report, Series
from pipeline.insight import Findings
from pipeline.settings import Settings

PATIENCE: dict[Kind, Callable[[Floats], Floats]] = {
    "reading": lambda gap: np.maximum(3 * gap, 15 * MINUTE),
    "forecast": lambda gap: 2 * gap + 10 * MINUTE,
}
"""The longest silence that is no trouble, given the usual gap. A test holds the alert rules to it."""
_FEWEST_POINTS = 3
"""Due at one horizon: with fewer, their readings may just be on their way."""
_NAMED = 6

Troubles = dict[str, dict[str, set[str]]]
"""By kind, then by sensor: the variables concerned, if it is not all of them."""


@dataclass(frozen=True)
class Presence:
    """Who is known and who is overdue, copied out of the engine."""

    sensors: list[str]
    silent: set[str]

    @classmethod
    def of_readings(cls, engine: Engine, now: int | None) -> "Presence":
        """Without `now`, nobody is overdue."""
        found = cls([], set())
        for shard in engine.sensor_shards():
            found._add("reading", shard.series(END if now is None else now), now)
        return found

    @classmethod
    def of_model(cls, engine: Engine, model: str, now: int | None) -> "Presence":
        found = cls([], set())
        for shard in engine.forecast_shards(model):
            found._add("forecast", shard.series(END if now is None else now), now)
        return found

    def _add(self, kind: Kind, series: Series, now: int | None) -> None:
        self.sensors.extend(compress(series.names, series.active.tolist()))
        if now is not None:
            is_late = now - series.newest > PATIENCE[kind](series.usual_gap)
            self.silent.update(compress(series.names, (series.active & is_late).tolist()))


class Health:
    def __init__(self, settings: Settings, findings: Findings | None, readings: Presence) -> None:
        self._settings = settings
        self.of_sensors: Troubles = defaultdict(lambda: defaultdict(set))
        for fault in findings.faults if findings else ():
            self.of_sensors[fault.fault][fault.sensor].add(fault.variable)
        self._faulty = {(fault.sensor, fault.variable) for fault in (findings.faults if findings else ())}
        self._silent = readings.silent
        if readings.silent:
            self.of_sensors["sensor_silent"] = {sensor: set() for sensor in readings.silent}
        alarms = findings.alarms if findings else []
        self.watched = {alarm.model for alarm in alarms}
        """The models that have enough past for the alarm."""
        self._degraded = [alarm for alarm in alarms if alarm.degraded]

    def of_model(self, model: str, report: Report | None, forecasts: Presence) -> Troubles:
        troubles: Troubles = defaultdict(lambda: defaultdict(set))
        if self._settings.model(model).retired:
            return troubles
        blamed = [
            ("degraded", alarm.sensor, alarm.variable) for alarm in self._degraded if alarm.model == model
        ]
        if report:
            blamed += [*self._in_counts(report), *self._below_floor(report)]
        for kind, sensor, variable in blamed:
            if kind == "nonfinite" or not (sensor in self._silent or (sensor, variable) in self._faulty):
                troubles[kind][sensor].add(variable)
        if forecasts.silent:
            troubles["forecaster_silent"] = {sensor: set() for sensor in forecasts.silent}
        return troubles

    def _in_counts(self, report: Report) -> Iterator[tuple[str, str, str]]:
        for table in report.by_sensor_and_horizon:
            assert table.sensor
            for row, variable in enumerate(self._settings.variables):
                due, pairs, nonfinite = (
                    np.bincount(table.sensor.codes, counts[row], SLOTS)
                    for counts in (
                        table.scores["due"] >= _FEWEST_POINTS,
                        table.scores["pairs"],
                        table.scores["nonfinite"],
                    )
                )
                kinds = {"nonfinite": nonfinite > 0, "not_pairing": (due > 0) & (pairs + nonfinite == 0)}
                for kind, marked in kinds.items():
                    yield from (
                        (kind, name, variable) for name in compress(table.sensor.texts, marked.tolist())
                    )

    def _below_floor(self, report: Report) -> Iterator[tuple[str, str, str]]:
        own = self._settings.model(report.model).accuracy_floor
        for row, (name, variable) in enumerate(self._settings.variables.items()):
            if floor := variable.accuracy_floor if own is None else own:
                for table in report.by_sensor:
                    assert table.sensor
                    low = table.sensor[table.scores["accuracy"][row] < floor]
                    yield from (("below_floor", sensor, name) for sensor in low.tolist())


def describe(troubles: Troubles) -> list[dict[str, Any]]:
    """Each kind with its count and the first few of its sensors."""
    return [
        {
            "kind": kind,
            "count": len(sensors),
            "variables": sorted(set().union(*sensors.values())),
            "sensors": [[name, sorted(sensors[name])] for name in sorted(sensors)[:_NAMED]],
        }
        for kind, sensors in troubles.items()
    ]
