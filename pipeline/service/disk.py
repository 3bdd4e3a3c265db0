"""Lets a thread outlast a full disk."""

import logging
import time
from collections.abc import Callable

from pipeline.store import CannotWriteError

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1


class DiskWriter:
    """Makes one thread's writes. After a failure it lets a second pass before it tries again."""

    def __init__(self, consequence: str) -> None:
        """`consequence` tells in the log what a failure means."""
        self.is_failing = False
        self._consequence = consequence
        self._retry_at = 0.0

    def attempt(self, write: Callable[[], None]) -> None:
        if self.is_failing and time.monotonic() < self._retry_at:
            return
        try:
            write()
        except CannotWriteError as error:
            if not self.is_failing:
                log.error("%s; %s until there is room", error, self._consequence)
            self.is_failing, self._retry_at = True, time.monotonic() + _RETRY_SECONDS
        else:
            if self.is_failing:
                log.info("the data folder can be written again")
            self.is_failing = False
