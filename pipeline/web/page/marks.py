"""The spans of time that the charts shade: episodes, sensor faults and excluded data."""

from collections.abc import Iterator

from pipeline.engine import Corrections
from pipeline.insight import Episode
from pipeline.web.page.episodes import known
from pipeline.web.page.source import PageSource, View

_MOST_SPANS = 100


def marks(source: PageSource, model: str, sensor: str, variable: str) -> list[View]:
    """In order of time. No sensor stands for all, and then overlapping episodes are joined."""
    episodes, all_faults = known(source)
    own = [
        one
        for one in episodes
        if (one.model, one.variable) == (model, variable) and sensor in ("", one.sensor)
    ]
    faults = [
        _span(one.fault, one.start, one.end, one.detail)
        for one in all_faults
        if (one.sensor, one.variable) == (sensor, variable)
    ]
    troubles = sorted([*_joined(own), *faults], key=lambda span: span["start"])
    return [*_excluded(source, model, sensor, variable), *troubles[-_MOST_SPANS:]]


def _span(kind: str, start: int | None, end: int | None, detail: str) -> View:
    return {"kind": kind, "start": start, "end": end, "detail": detail}


def _joined(episodes: list[Episode]) -> list[View]:
    spans: list[View] = []
    for one in sorted(episodes, key=lambda one: one.start):
        if not spans or (spans[-1]["end"] is not None and spans[-1]["end"] < one.start):
            spans.append(_span("degraded", one.start, one.end, one.explanation))
        else:
            ends = spans[-1]["end"], one.end
            spans[-1] |= {"end": None if None in ends else max(filter(None, ends)), "detail": ""}
    return spans


def _excluded(source: PageSource, model: str, sensor: str, variable: str) -> Iterator[View]:
    corrections = Corrections(source.engine.settings.corrections, {})
    for rule in corrections.rules:
        start, end = (None if time is None else int(time) for time in (rule.start, rule.end))
        # A rule without times shades the whole chart, which is right only if it leaves nothing of the line.
        has_span = (start, end) != (None, None) or (sensor and not rule.version)
        if rule.exclude and has_span and corrections.may_affect(rule, model, sensor or None, variable):
            yield _span("excluded", start, end, rule.note or "") | {"sensor": None if sensor else rule.sensor}
