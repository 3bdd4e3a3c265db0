"""Writes columns of gauges in Prometheus's text format.

prometheus-client builds objects for each series, which takes ten times as long as this.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from pipeline.core.arrays import Floats
from pipeline.core.batches import Names


class View(IntEnum):
    """Groups of gauges, in order of priority for the room in a scrape."""

    FLEET = 0
    CONDITIONS = 1
    """The conditions that hold at single sensors."""
    FLEET_HORIZONS = 2
    SENSORS = 3
    CHOSEN_SENSORS = 4
    """All else about the sensors that `export.detail` lists."""
    SENSOR_SCORES = 5
    SENSOR_HORIZONS = 6


@dataclass(slots=True)
class Gauge:
    """Some series of one metric. Several may share a name."""

    name: str
    help: str
    view: View
    values: Floats
    """NaN leaves a series out."""
    labels: Callable[[], Sequence[str]]
    """For each value, its labels as `label_text` writes them. Called only if the gauge is exported."""
    sensor: Names | None = None
    """For each value, its sensor, which `export.detail` selects by."""
    size: int = field(init=False)
    """The number of its series."""

    def __post_init__(self) -> None:
        self.size = int(np.count_nonzero(self.values == self.values))

    @classmethod
    def single(cls, name: str, help: str, value: float, /, **labels: str) -> "Gauge":
        return cls(name, help, View.FLEET, np.array([value], float), lambda: [label_text(**labels)])


def label_text(**labels: str) -> str:
    r"""Labels, ready to stand between braces.

    >>> print(label_text(model="a", sensor='say "hi"\n'))
    model="a",sensor="say \"hi\"\n"
    """
    escaped = (text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n") for text in labels.values())
    return ",".join(f'{name}="{text}"' for name, text in zip(labels, escaped, strict=True))


def render(gauges: Iterable[Gauge]) -> str:
    families: dict[str, list[str]] = {}
    for gauge in gauges:
        name = gauge.name
        lines = families.setdefault(name, [f"# HELP {name} {gauge.help}\n# TYPE {name} gauge\n"])
        series = zip(gauge.labels(), gauge.values.tolist(), strict=True)
        text = "".join([f"{name}{{{labels}}} {value!r}\n" for labels, value in series if value == value])
        # A series without labels is written without its braces.
        lines.append(name + text.removeprefix(f"{name}{{}}") if text.startswith(f"{name}{{}}") else text)
    return "".join(text for _, lines in sorted(families.items()) for text in lines)
