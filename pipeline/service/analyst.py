"""Keeps the findings current, and logs the diagnoses.

A small installation is surveyed when someone asks, so its findings are as new as its data. A large one
is surveyed in the background, a piece for each turn at the engine's lock, and answers never wait for it.
"""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from itertools import chain, islice

from pipeline.core.clock import HOUR, MINUTE, SECOND
from pipeline.engine import Engine
from pipeline.insight import Findings, Insights

log = logging.getLogger(__name__)

_SMALL_ROWS = 3_000_000
_SMALL_TABLES = 24
_TURN_SECONDS = 0.01
_REST_SECONDS, _REST_A_WORK = 5, 2000
"""In a small installation the background rests this long, or this many times as long as it worked."""
_REUSE_A_WORK = 100
"""While no fact comes, its findings serve for this many times as long as they took, up to a minute."""
_UPDATE_EVERY, _SURVEY_EVERY = 5 * MINUTE, HOUR
"""In a large one, by the engine's time or by real time, whichever passes sooner."""
_REPEAT_SECONDS = 3600
_MOST_LINES = 20
"""Of diagnoses, in each stretch of `_REPEAT_SECONDS`."""


class Analyst:
    def __init__(self, door: Callable[[], AbstractContextManager[tuple[Engine, int]]]) -> None:
        """`door` gives the engine, locked, and the time."""
        self._door = door
        self._insights: Insights | None = None
        self._findings: Findings | None = None
        self._updated_at = self._surveyed_at = 0, -math.inf
        self._revision, self._good_for = -1, 0.0
        """The engine's revision when the last whole survey began, and how long its findings may serve."""
        self._surveying = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="analyst", daemon=True)
        self._logged: dict[tuple[str, str | None], float] = {}

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join(1)  # it may be waiting for the engine behind a slow query

    def findings(self) -> Findings | None:
        """None until a large installation's first survey is done. The caller must not hold the engine."""
        with self._door() as (engine, _):
            is_small = _is_small(engine)
        if is_small:
            self._refresh(thorough=True)
        return self._findings

    def _run(self) -> None:
        rest = 0.0
        while not self._stopping.wait(rest):
            began, rest = time.thread_time(), _REST_SECONDS
            with self._door() as (engine, now):
                is_small = _is_small(engine)
            if is_small:
                self._refresh(thorough=True)
                rest = min(max(rest, (time.thread_time() - began) * _REST_A_WORK), 60)
            elif _age(self._updated_at, now) >= _UPDATE_EVERY:
                self._refresh(thorough=_age(self._surveyed_at, now) >= _SURVEY_EVERY)

    def _refresh(self, *, thorough: bool) -> None:
        """A failure costs the findings, which would otherwise be served frozen, but not the scores."""
        with self._surveying:
            try:
                self._work(thorough)
            except Exception:
                if self._may_log("failure", None):
                    log.exception("the alarms, faults and comparisons could not be worked out")
                self._insights = self._findings = None
            for diagnosis in self._findings.diagnoses if self._findings else ():
                if self._may_log(diagnosis.cause, diagnosis.model):
                    log.warning("%s", diagnosis.message)

    def _work(self, thorough: bool) -> None:
        began = time.thread_time()
        with self._door() as (engine, now):
            self._insights = self._insights or Insights(engine)
            revision = engine.revision
        if self._findings and revision == self._revision and _age(self._updated_at, now) < self._good_for:
            return
        self._updated_at = now, time.monotonic()
        if self._findings and not thorough:
            work = self._insights.update(self._findings, now)
        else:
            work, self._surveyed_at = self._insights.survey(now), self._updated_at
        while not self._stopping.is_set():
            with self._door():
                deadline = time.monotonic() + _TURN_SECONDS
                try:
                    while time.monotonic() < deadline:
                        next(work)
                except StopIteration as done:
                    self._findings, self._revision = done.value, revision if thorough else -1
                    self._good_for = min((time.thread_time() - began) * SECOND * _REUSE_A_WORK, MINUTE)
                    return
            # Locks are not fair: without a pause, this thread would get the next turn as well.
            time.sleep(_TURN_SECONDS / 5)

    def _may_log(self, cause: str, model: str | None) -> bool:
        now = time.monotonic()
        self._logged = {key: then for key, then in self._logged.items() if now < then + _REPEAT_SECONDS}
        if (cause, model) in self._logged or len(self._logged) >= _MOST_LINES:
            return False
        self._logged[cause, model] = now
        return True


def _age(moment: tuple[int, float], now: int) -> float:
    return max(abs(now - moment[0]), (time.monotonic() - moment[1]) * SECOND)


def _is_small(engine: Engine) -> bool:
    readings = (shard.readings.rows for shard in engine.sensors.shards)
    points = (
        model_shard.points.rows for model in engine.models for model_shard, _ in engine.model_shards(model)
    )
    tables = list(islice(chain(readings, points), _SMALL_TABLES + 1))
    return len(tables) <= _SMALL_TABLES and sum(map(len, tables)) <= _SMALL_ROWS
