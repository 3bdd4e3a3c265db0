"""A queue of jobs that any thread may add to and one thread runs.

A job is a generator, and runs up to its next pause in each turn. Urgent jobs go first. The others
take turns, so a long one does not hold up a short one. A job whose future is cancelled is dropped.
"""

import threading
import time
from collections import deque
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from inspect import GEN_SUSPENDED, getgeneratorstate
from typing import Any, TypeVar

from pipeline.core.work import Work

Result = TypeVar("Result")

_TURN_SECONDS = 0.005


class JobQueue:
    def __init__(self) -> None:
        self._urgent: deque[tuple[Work[Any], Future[Any]]] = deque()
        self._others: deque[tuple[Work[Any], Future[Any]]] = deque()
        self._woken = threading.Event()
        self._closed_with: Exception | None = None

    def submit(self, work: Work[Result], *, urgent: bool = False) -> Future[Result]:
        """The future stays pending until the job ends, so it can be cancelled at any time."""
        future: Future[Result] = Future()
        (self._urgent if urgent else self._others).append((work, future))
        self.wake()
        if self._closed_with:
            self.close(self._closed_with)
        return future

    def close(self, error: Exception) -> None:
        """Fail every job that waits, and every later one, so that nobody waits for ever."""
        self._closed_with = error
        for queue in (self._urgent, self._others):
            for _, future in queue.copy():
                with suppress(InvalidStateError):
                    future.set_exception(error)

    @property
    def has_paused_job(self) -> bool:
        jobs = self._urgent.copy() + self._others.copy()
        return any(getgeneratorstate(work) == GEN_SUSPENDED for work, _ in jobs)

    def wake(self) -> None:
        """Ends the wait in `run_next`."""
        self._woken.set()

    def run_next(self, timeout: float) -> None:
        """Give one job a turn. If there is none, wait up to `timeout` seconds for one to be submitted."""
        queue = self._urgent or self._others
        if not queue:
            self._woken.wait(timeout)
            self._woken.clear()
            return
        work, future = queue.popleft()
        if future.cancelled():
            work.close()
        elif _take_turn(work, future):
            queue.append((work, future))


def _take_turn(work: Work[Result], future: Future[Result]) -> bool:
    """Returns whether the job has more to do."""
    deadline = time.monotonic() + _TURN_SECONDS
    with suppress(InvalidStateError):  # cancelled during its last turn
        try:
            next(work)
            while time.monotonic() < deadline:
                next(work)
            return True
        except StopIteration as finished:
            future.set_result(finished.value)
        except Exception as error:
            future.set_exception(error)
    return False
