"""Keeps the findings current, and logs the diagnoses and faults. All of it runs on the engine thread.

In a small installation, a request brings the findings up to date, so they are as new as the data.
In a large one they are refreshed in the background, and a request takes the latest.
"""

import logging
import math
import time
from typing import NamedTuple

from pipeline.core.clock import HOUR, MINUTE, SECOND
from pipeline.core.work import Work
from pipeline.engine import Engine
from pipeline.insight import Findings, Insights
from pipeline.insight.fault_remedies import fault_advice
from pipeline.insight.remedies import APPLY_TO_SERVICE

log = logging.getLogger(__name__)

_SMALL_SERIES = 200
"""Sensors times models."""
_SHORTEST_REST_SECONDS, _LONGEST_REST_SECONDS, _REST_RATIO = 5, 60, 2000
"""In a small installation, the background rests this many times as long as the last refresh took."""
_REUSE_RATIO = 100
"""While no fact comes, findings serve for this many times as long as they took, up to a minute."""
_UPDATE_EVERY, _COMPUTE_ALL_EVERY = 5 * MINUTE, HOUR
"""In a large installation: how often the alarms and faults are refreshed, and how often everything is."""
_REPEAT_SECONDS, _MOST_LINES = 3600, 20
"""A diagnosis is logged again after this long, and no more than so many are logged in that time."""


class _Moment(NamedTuple):
    engine_time: int = 0
    real_seconds: float = -math.inf

    def age(self, now: int) -> float:
        """By the engine's time or by real time, whichever has moved more."""
        return max(abs(now - self.engine_time), (time.monotonic() - self.real_seconds) * SECOND)


class Analyst:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._insights: Insights | None = None
        self._findings: Findings | None = None
        self._refresh: Work[None] | None = None
        """The one under way. Whichever job needs it steps it, so a cancelled job leaves nothing half done."""
        self._updated_at = self._computed_at = _Moment()
        self._revision = -1
        """The engine's revision when the last full refresh began."""
        self._cost_seconds = 0.0
        """The processor time of the last refresh."""
        self._logged: dict[tuple[str, str | None], float] = {}

    def findings(self, now: int, patience: float = math.inf) -> Work[Findings | None]:
        """None until the first refresh is done. After `patience` seconds of work, the latest are returned."""
        if self._is_small():
            deadline = time.thread_time() + patience
            for _ in self._bring_up_to_date(now):
                if time.thread_time() > deadline:
                    break
                yield
        return self._findings

    def is_due(self, now: int) -> bool:
        """Whether `keep_current` has anything to do."""
        if self._refresh:
            return True
        if not self._is_small():
            return self._updated_at.age(now) >= _UPDATE_EVERY
        rest = min(max(self._cost_seconds * _REST_RATIO, _SHORTEST_REST_SECONDS), _LONGEST_REST_SECONDS)
        return time.monotonic() >= self._updated_at.real_seconds + rest

    def keep_current(self, now: int) -> Work[None]:
        if not self._refresh:
            self._begin(now, whole=self._is_small() or self._computed_at.age(now) >= _COMPUTE_ALL_EVERY)
        yield from self._finish()

    def _is_small(self) -> bool:
        return len(self._engine.sensors) * max(len(self._engine.models), 1) <= _SMALL_SERIES

    def _bring_up_to_date(self, now: int) -> Work[None]:
        yield from self._finish()
        good_for = min(self._cost_seconds * SECOND * _REUSE_RATIO, MINUTE)
        is_current = self._revision == self._engine.revision and self._updated_at.age(now) < good_for
        # If another job has begun a refresh since this one asked, that refresh is new enough.
        if not (self._refresh or (self._findings and is_current)):
            self._begin(now, whole=True)
        yield from self._finish()

    def _begin(self, now: int, *, whole: bool) -> None:
        self._refresh, self._cost_seconds = self._work_out(now, whole), 0

    def _finish(self) -> Work[None]:
        """Step the refresh that is under way, if there is one, until this job or another has ended it."""
        refresh = self._refresh
        while refresh and refresh is self._refresh:
            began = time.thread_time()
            try:
                next(refresh)
            except StopIteration:
                self._refresh = None
            self._cost_seconds += time.thread_time() - began
            if self._refresh:
                yield

    def _work_out(self, now: int, whole: bool) -> Work[None]:
        """A failure costs the findings, which would otherwise be served frozen, but not the scores."""
        self._updated_at = _Moment(now, time.monotonic())
        try:
            self._insights = self._insights or Insights(self._engine)
            if self._findings and not whole:
                self._findings = yield from self._insights.update(self._findings, now)
            else:
                self._computed_at, self._revision = self._updated_at, self._engine.revision
                self._findings = yield from self._insights.compute(now)
        except Exception:
            if self._may_log("failure", None):
                log.exception("the alarms, faults and comparisons could not be worked out")
            self._insights = self._findings = None
        for diagnosis in self._findings.diagnoses if self._findings else ():
            if self._may_log(diagnosis.cause, diagnosis.model):
                log.warning("%s", diagnosis.message)
        for fault in self._findings.faults if self._findings else ():
            if fault.corrections and self._may_log(fault.fault, fault.sensor):
                advice = fault_advice(fault, APPLY_TO_SERVICE)
                log.warning("%r, %s: %s. %s", fault.sensor, fault.variable, fault.detail, advice)

    def _may_log(self, cause: str, name: str | None) -> bool:
        now = time.monotonic()
        self._logged = {key: then for key, then in self._logged.items() if now < then + _REPEAT_SECONDS}
        if (cause, name) in self._logged or len(self._logged) >= _MOST_LINES:
            return False
        self._logged[cause, name] = now
        return True
