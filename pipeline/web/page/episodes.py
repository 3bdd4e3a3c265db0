"""The episodes and sensor faults of the whole history.

The service's findings reach back over the active period only. Older history is judged by a slow query.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import TypeVar

from pipeline.core.clock import END
from pipeline.core.work import Work
from pipeline.insight import Episode, Fault, Findings, past_findings
from pipeline.web.page.slow_queries import UnfinishedError
from pipeline.web.page.source import PageSource, Period, View

Timed = TypeVar("Timed", Episode, Fault)

_PAST = "past findings"
_MOST_LIVE, _MOST_SAVED = 200, 2000
"""A saved file needs more, since it cannot ask for those of a sensor or a period."""
_SHOWN = ("model", "sensor", "variable", "start", "end", "explanation")


def episodes(source: PageSource, period: Period, sensor: str = "") -> Work[View]:
    """Those of every model that overlap a period, newest first. The recent ones do not wait for the rest."""
    engine = source.engine
    has_older = source.is_live and source.has_older_history
    if has_older:
        with suppress(UnfinishedError):
            yield from source.queries.answer(_PAST, lambda: past_findings(engine, end=source.now), keep=True)
    every, faults = known(source)
    found = [one for one in overlapping(every, period) if sensor in ("", one.sensor)]
    found.sort(key=lambda one: -one.start)
    faults_at = defaultdict(list)
    for fault in faults:
        faults_at[fault.sensor, fault.variable].append(fault)

    def view(one: Episode) -> View:
        during = overlapping(faults_at[one.sensor, one.variable], Period(one.start, one.end or END))
        return {key: getattr(one, key) for key in _SHOWN} | {"fault": during[0].fault if during else None}

    past = source.queries.latest(_PAST)
    return {
        "total": len(found),
        "episodes": [view(one) for one in found[: _MOST_LIVE if source.is_live else _MOST_SAVED]],
        "is_partial": has_older and (past is None or past.now < engine.cutoff),
    }


def known(source: PageSource) -> tuple[list[Episode], list[Fault]]:
    """Those that have been worked out so far."""
    recent = source.findings
    past: Findings | None = source.queries.latest(_PAST)
    if recent and past:
        return (
            _merged(past.episodes, recent.episodes, past.now),
            _merged(past.fault_episodes, recent.fault_episodes, past.now),
        )
    either = recent or past
    return (either.episodes, either.fault_episodes) if either else ([], [])


def overlapping(found: Iterable[Timed], period: Period) -> list[Timed]:
    return [one for one in found if one.start <= period.end and (one.end is None or one.end > period.start)]


def _merged(past: list[Timed], recent: list[Timed], judged_at: int) -> list[Timed]:
    """The past has those that were over when it was judged, and the recent findings have the others."""
    over = [one for one in past if one.end is not None and one.end <= judged_at]
    return over + [one for one in recent if one.end is None or one.end > judged_at]
