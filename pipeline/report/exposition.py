"""Writes columns of gauges in Prometheus's text format, within a budget of series.

prometheus-client builds objects for each series, which takes ten times as long as this.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from pipeline.core.arrays import Floats
from pipeline.core.batches import Names


class View(IntEnum):
    """From first in to first out, when a scrape would be too large."""

    FLEET = 0
    FLEET_HORIZONS = 1
    SENSORS = 2
    CHOSEN_SENSORS = 3
    """All else about the sensors that `export.detail` lists."""
    SENSOR_SCORES = 4
    SENSOR_HORIZONS = 5


@dataclass(frozen=True, slots=True)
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
    """For each value, its sensor; `export.detail` goes by it."""

    @classmethod
    def single(cls, name: str, help: str, value: float, /, **labels: str) -> "Gauge":
        return cls(name, help, View.FLEET, np.array([value], float), lambda: [label_text(**labels)])

    def __len__(self) -> int:
        return int(np.count_nonzero(self.values == self.values))


def label_text(**labels: str) -> str:
    r"""Labels, ready to stand between braces.

    >>> print(label_text(model="a", sensor='say "hi"\n'))
    model="a",sensor="say \"hi\"\n"
    """
    escaped = (text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n") for text in labels.values())
    return ",".join(f'{name}="{text}"' for name, text in zip(labels, escaped, strict=True))


def fit(gauges: Iterable[Gauge], budget: int) -> tuple[list[Gauge], list[View]]:
    """Take views in order while they fit whole. Returns the gauges taken and the views left out."""
    by_view = defaultdict(list)
    for gauge in gauges:
        if size := len(gauge):
            by_view[gauge.view].append((gauge, size))
    taken: list[Gauge] = []
    omitted: list[View] = []
    for view, sized in sorted(by_view.items()):
        if omitted or sum(size for _, size in sized) > budget:
            omitted.append(view)
        # Of the very first view, a part is better than nothing.
        for gauge, size in sized if not omitted or view is View.FLEET else ():
            if size <= budget:
                taken.append(gauge)
                budget -= size
    return taken, omitted


def render(gauges: Iterable[Gauge]) -> str:
    families: dict[str, list[str]] = {}
    for gauge in gauges:
        name = gauge.name
        lines = families.setdefault(name, [f"# HELP {name} {gauge.help}\n# TYPE {name} gauge\n"])
        series = zip(gauge.labels(), gauge.values.tolist(), strict=True)
        text = "".join([f"{name}{{{labels}}} {value!r}\n" for labels, value in series if value == value])
        lines.append(name + text.removeprefix(f"{name}{{}}") if text.startswith(f"{name}{{}}") else text)
    return "".join(text for _, lines in sorted(families.items()) for text in lines)
