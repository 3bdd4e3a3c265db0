"""Long queries, shared by all open pages and spread over their requests.

A request works on a query for a moment at most. The work then waits here for the next request, so it
stops when the last page that wants it is closed. A result serves for much longer than it took to make.
"""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from pipeline.core.work import Work

Result = TypeVar("Result")

_REUSE_PER_WORK_TIME = 50
"""So one query takes at most a fiftieth of the engine's time."""
_SECONDS_FOR_FIRST, _SECONDS_FOR_NEWER = 1.0, 0.2
"""How long a request works: if there is no result yet, and if there is an older one to fall back on."""
_MOST_QUERIES = 32
_ABANDONED_SECONDS = 120


class UnfinishedError(Exception):
    """The query needs more time. Ask again."""


@dataclass
class _Query:
    work: Work[Any] | None = None
    work_seconds: float = 0
    result: Any = None
    expires_at: float | None = None
    """None until there is a result."""
    asked_at: float = 0
    keep: bool = False


class SlowQueries:
    """For the thread that owns the engine."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._queries: dict[Hashable, _Query] = {}

    def answer(self, key: Hashable, start: Callable[[], Work[Result]], *, keep: bool = False) -> Work[Result]:
        """The result of the work that `start` begins. Equal keys must mean equal questions.

        `keep` is for a small result that stays useful: however old, it serves while a newer one is made.
        """
        query = self._find(key)
        query.keep = keep
        if query.work is None and (query.expires_at is None or query.expires_at <= query.asked_at):
            query.work, query.work_seconds = start(), 0
        deadline = query.asked_at + (_SECONDS_FOR_FIRST if query.expires_at is None else _SECONDS_FOR_NEWER)
        # During a pause, another request may take steps of the same work, or end it.
        while query.work is not None and self._clock() < deadline:
            self._step(query, query.work)
            yield
        if query.expires_at is None:
            raise UnfinishedError
        result: Result = query.result
        return result

    def latest(self, key: Hashable) -> Any:
        """The result that is at hand, or None."""
        return self._queries.get(key, _Query()).result

    def kept(self) -> "SlowQueries":
        """A copy with only the results to keep, and no work under way."""
        copy = SlowQueries(self._clock)
        copy._queries = {key: replace(query, work=None) for key, query in self._queries.items() if query.keep}
        return copy

    def _step(self, query: _Query, work: Work[Any]) -> None:
        began, query.work = self._clock(), None  # so that work which fails is begun afresh
        try:
            next(work)
        except StopIteration as finished:
            now = self._clock()
            query.result = finished.value
            query.expires_at = now + _REUSE_PER_WORK_TIME * (query.work_seconds + now - began)
        else:
            query.work = work
            query.work_seconds += self._clock() - began

    def _find(self, key: Hashable) -> _Query:
        """Also forgets the queries that nobody has asked for lately."""
        now = self._clock()
        wanted = {
            other: query
            for other, query in self._queries.items()
            if query.keep or now < max(query.asked_at, query.expires_at or 0) + _ABANDONED_SECONDS
        }
        found = wanted.pop(key, _Query())
        found.asked_at = now
        self._queries = dict([*wanted.items(), (key, found)][-_MOST_QUERIES:])
        return found
