"""What is stored of the broker's session, and how long messages may have waited in it."""

import time

from msgspec import Struct

from pipeline.core.clock import BEGINNING, SECOND


def uptime() -> int:
    """Milliseconds on a clock that nobody can set. On Linux it runs on while the computer sleeps."""
    if hasattr(time, "CLOCK_BOOTTIME"):
        return time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 1_000_000
    return time.monotonic_ns() // 1_000_000


class Session(Struct):
    """What is saved between runs."""

    client_id: str
    home: list[str] = []
    """What identifies the data folder that owns the session."""
    established: str = ""
    """The client id and the broker's address with which the session was last established."""
    filters: list[str] = []
    """All the subscriptions that the broker may still hold for us."""
    current_at: int = BEGINNING
    """The wall time at which the broker's queue was last known to be empty."""
    current_uptime: int | None = None
    """The same moment by `uptime`."""

    @property
    def stage(self) -> tuple[str, int]:
        """Changes whenever the session should be saved: at a new broker, or as `current_at` advances.

        If it were saved only on a timer, a stale `current_at` would make several short outages look like
        one long one.
        """
        return self.established, self.current_at // (5 * SECOND)

    def outage(self, wall: int) -> int:
        """How long ago the queue was last empty. Either clock can hide an outage, so the longer counts.

        A computer with no battery for its clock boots with the wall time at which it was shut down.
        """
        by_uptime = 0 if self.current_uptime is None else uptime() - self.current_uptime
        return max(abs(wall - self.current_at), abs(by_uptime))
