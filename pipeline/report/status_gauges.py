"""The status as gauges, which the alert rules read."""

from collections.abc import Iterator
from functools import partial

from pipeline.insight import Status, Trouble
from pipeline.report.exposition import Gauge, View, label_text

_CONDITION_HELP = "Present while a condition holds; the value is the figure that its alert quotes."


def status_gauges(status: Status, *, fleet: bool = True) -> Iterator[Gauge]:
    """Without `fleet`, only the conditions at sensors."""
    for trouble in status.troubles:
        yield from _trouble_gauges(trouble, fleet)
    for model, own in status.models.items():
        for trouble in own.troubles:
            yield from _trouble_gauges(trouble, fleet, model=model)
        if fleet and own.state != "retired":
            text = "Always 1; what the built-in page calls the model."
            yield Gauge.single("forecast_model_state", text, 1, model=model, state=own.state)
            for (condition, variable), count in own.judged.items():
                labels = {"condition": condition, "model": model, "variable": variable}
                text = "Sensors with enough data to be judged for a condition."
                yield Gauge.single("forecast_fleet_judged_sensors", text, count, **labels)


def _trouble_gauges(trouble: Trouble, fleet: bool, **model: str) -> Iterator[Gauge]:
    labels = {"condition": trouble.condition, **model}
    if trouble.variable:
        labels["variable"] = trouble.variable
    window = {"window": trouble.window} if trouble.window else {}
    if trouble.sensors:
        own_labels = partial(_at_sensors, label_text(**labels, **window), trouble.sensors)
        yield Gauge("forecast_condition", _CONDITION_HELP, View.CONDITIONS, trouble.figures, own_labels)
    if fleet and trouble.sensors:
        text = "Sensors at which a condition holds."
        yield Gauge.single("forecast_fleet_condition_sensors", text, len(trouble.sensors), **labels)
    elif fleet:
        yield Gauge.single("forecast_condition", _CONDITION_HELP, trouble.figures[0], **labels, **window)


def _at_sensors(shared: str, sensors: list[str]) -> list[str]:
    return [f"{shared},{label_text(sensor=name)}" for name in sensors]
