"""Chooses which gauges go into a scrape, so that it stays within a limit on series.

Gauges are offered in parts, one for each model and view. A part is built only if it may fit, since building
is the costly step.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from pipeline.report.exposition import Gauge, View

_OUTSIZED = 2
"""A model is cut from a view on its own only if its part is this many times as large as any that stays."""
_VITAL = View.FLEET, View.CONDITIONS
"""The views that are exported in part if they do not fit whole."""


@dataclass(frozen=True)
class Part:
    """What one model has in one view."""

    view: View
    model: str | None
    """None for what the models share."""
    fewest: int
    """A lower bound on its series, known without building them."""
    build: Callable[[], Iterable[Gauge]]
    goes_last: bool = False
    """It gets only the room that all other parts leave."""


@dataclass
class Omissions:
    views: set[View] = field(default_factory=set)
    """The views that were left out, wholly or in part."""
    models: set[str] = field(default_factory=set)
    """The models that were cut from a view because of their own size."""


def fit(parts: Iterable[Part], room: int) -> tuple[list[Gauge], Omissions]:
    """Take the views in order. One that does not fit loses its outsized models, or else is left out."""
    taken: list[Gauge] = []
    omissions = Omissions()
    ordered = sorted(parts, key=lambda part: (part.goes_last, part.view, part.model is not None, part.fewest))
    for (goes_last, view), group in groupby(ordered, lambda part: (part.goes_last, part.view)):
        own = list(group)
        gauges, left_out = _any_that_fit(own, room) if view in _VITAL else _smallest_that_fit(own, room)
        taken += gauges
        room -= size_of(gauges)
        if left_out:
            omissions.views.add(view)
        if goes_last or (gauges and view not in _VITAL):
            omissions.models.update(part.model for part in left_out if part.model)
    return taken, omissions


def size_of(gauges: Iterable[Gauge]) -> int:
    return sum(gauge.size for gauge in gauges)


def _any_that_fit(parts: Sequence[Part], room: int) -> tuple[list[Gauge], Sequence[Part]]:
    """Every gauge that still fits, and the parts that lost a gauge."""
    taken, incomplete = [], []
    for part in parts:
        for gauge in part.build():
            if gauge.size > room:
                incomplete.append(part)
            elif gauge.size:
                taken.append(gauge)
                room -= gauge.size
    return taken, incomplete


def _smallest_that_fit(parts: Sequence[Part], room: int) -> tuple[list[Gauge], Sequence[Part]]:
    """The gauges of the smallest parts that fit, and the parts that are left out.

    The parts come in order of size. The list is cut only just before an outsized part, so that models of
    similar size are kept or left out together.
    """
    ends = [
        end
        for end in range(1, len(parts))
        if parts[end - 1].model and parts[end].fewest >= _OUTSIZED * parts[end - 1].fewest > 0
    ]
    taken: list[Gauge] = []
    start = 0
    for end in [*ends, len(parts)]:
        gauges = _built_within(parts[start:end], room)
        if gauges is None:
            break
        taken += gauges
        room, start = room - size_of(gauges), end
    return taken, parts[start:]


def _built_within(parts: Sequence[Part], room: int) -> list[Gauge] | None:
    """The parts' gauges, or None as soon as it is clear that they do not all fit."""
    room -= sum(part.fewest for part in parts)
    built = []
    for part in parts:
        if room < 0:
            return None
        gauges = [gauge for gauge in part.build() if gauge.size]
        room -= size_of(gauges) - part.fewest
        built += gauges
    return built if room >= 0 else None
