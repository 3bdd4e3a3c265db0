"""The episodes and sensor faults of the whole history.

The service's findings reach back over the active period only. Older history is judged by a slow query.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import TypeVar

from pipeline.core.work import Work
from pipeline.insight import Episode, Fault, Findings, past_findings
from pipeline.web.page.slow_queries import UnfinishedError
from pipeline.web.page.source import Period, Source, View

Timed = TypeVar("Timed", Episode, Fault)

_PAST = "past findings"
_MOST_EPISODES = 200
_SHOWN = ("model", "sensor", "variable", "start", "end", "explanation")


def episodes(source: Source, period: Period) -> Work[View]:
    """Those of every model that overlap a period, newest first. The recent ones do not wait for the rest."""
    has_older = source.is_live and source.extent(Period(source.whole.start, source.engine.cutoff)) is not None
    if has_older:
        with suppress(UnfinishedError):
            yield from source.queries.answer(_PAST, lambda: past_findings(source.engine, end=source.now))
    found = sorted(overlapping(known(source)[0], period), key=lambda one: -one.start)
    return {
        "total": len(found),
        "episodes": [{key: getattr(one, key) for key in _SHOWN} for one in found[:_MOST_EPISODES]],
        "is_partial": has_older and source.queries.latest(_PAST) is None,
    }


def known(source: Source) -> tuple[list[Episode], list[Fault]]:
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


def overlapping(found: Iterable[Episode], period: Period) -> list[Episode]:
    return [one for one in found if one.start <= period.end and (one.end is None or one.end > period.start)]


def _merged(past: list[Timed], recent: list[Timed], judged_at: int) -> list[Timed]:
    """The past has those that were over when it was judged, and the recent findings have the others."""
    over = [one for one in past if one.end is not None and one.end <= judged_at]
    return over + [one for one in recent if one.end is None or one.end > judged_at]
