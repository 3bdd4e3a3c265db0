"""Alarms, sensor faults and comparisons as gauges."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

import numpy as np

from pipeline.core.batches import Names
from pipeline.insight import Comparison, Findings
from pipeline.report.exposition import Gauge, View, label_text
from pipeline.report.score_gauges import horizon_labels, unit_suffix
from pipeline.settings import Settings

_VERDICTS = {"better": 1, "worse": -1, "too_early": 0}


def insight_gauges(
    findings: Findings | None, settings: Settings, sensors: Collection[str] | None = None
) -> Iterator[Gauge]:
    """With `sensors`, only the gauges of those sensors, and none of the fleet."""
    if findings is None:
        return
    alarms = [alarm for alarm in findings.alarms if sensors is None or alarm.sensor in sensors]
    yield Gauge(
        "forecast_degraded",
        "1 while errors are well above the series' own past; absent while that is being learnt.",
        View.SENSORS,
        np.array([alarm.degraded for alarm in alarms], float),
        lambda: [label_text(model=one.model, sensor=one.sensor, variable=one.variable) for one in alarms],
        Names.of([alarm.sensor for alarm in alarms]),
    )
    episodes = [
        one for one in findings.episodes if one.end is None and (sensors is None or one.sensor in sensors)
    ]
    yield Gauge(
        "forecast_degraded_mae_ratio",
        "While degraded: the MAE over the usual one. The label `change` says what has changed.",
        View.CONDITIONS,
        np.array([one.mae / one.usual_mae for one in episodes]),
        lambda: [
            label_text(model=one.model, sensor=one.sensor, variable=one.variable, change=one.change)
            for one in episodes
        ],
        Names.of([one.sensor for one in episodes]),
    )
    faults = [fault for fault in findings.faults if sensors is None or fault.sensor in sensors]
    yield Gauge(
        "forecast_sensor_fault",
        "1 while a sensor is stuck, out of range or spiking, or its clock is skewed; else absent.",
        View.SENSORS,
        np.ones(len(faults)),
        lambda: [label_text(sensor=one.sensor, variable=one.variable, fault=one.fault) for one in faults],
        Names.of([fault.sensor for fault in faults]),
    )
    if sensors is None:
        for (variable, _), group in groupby(
            findings.comparisons, lambda one: (one.variable, one.horizon is None)
        ):
            yield from _challenger_gauges(list(group), unit_suffix(settings.variables[variable].unit))


def _challenger_gauges(comparisons: Sequence[Comparison], unit: str) -> Iterator[Gauge]:
    """The comparisons share their variable, and are all by horizon or all overall."""

    def labels() -> list[str]:
        return [
            label_text(model=one.model, champion=one.champion, variable=one.variable, window=one.window)
            + (f",{horizon_labels(one.horizon, one.lead // one.horizon)}" if one.horizon and one.lead else "")
            for one in comparisons
        ]

    text = "The model's MAE minus the champion's, on the cases that they share; below 0, the model is ahead."
    differences = np.array([one.mae_difference for one in comparisons])
    if comparisons[0].horizon:
        yield Gauge(
            f"forecast_challenger_horizon_mae_difference{unit}",
            text,
            View.FLEET_HORIZONS,
            differences,
            labels,
        )
        return
    yield Gauge(f"forecast_challenger_mae_difference{unit}", text, View.FLEET, differences, labels)
    text = "1 if the model is better than the champion, -1 if it is worse, 0 if it is too early to say."
    verdicts = np.array([_VERDICTS[one.verdict] for one in comparisons], float)
    yield Gauge("forecast_challenger_verdict", text, View.FLEET, verdicts, labels)
