"""Tells live messages from those that waited in the broker, which MQTT itself does not.

A ping that is answered shows that all which the broker had sent before it has been read. After a long
silence the broker's queue is drained in rounds: acknowledge everything, ping, and count the messages
that come before the answer. A round that brings none, or fewer than an earlier one, did not fill the
broker's window, so the queue is empty. No message is published, so a read-only account is enough.
"""

from pipeline.core.clock import SECOND

PING_EVERY = 2 * SECOND
LONGEST_WAIT = 30 * SECOND


class Backlog:
    def __init__(self, current_at: int) -> None:
        self.current_at = current_at
        """When nothing was last known to wait in the broker."""
        self.is_draining = False
        self.restart()

    def restart(self) -> None:
        self._pinged_at = 0
        self._awaits_pong = False
        self._counts = False
        """Whether the ping in flight followed the acknowledgement of everything."""
        self._received = self._fullest_round = 0

    @property
    def holds_acknowledgements(self) -> bool:
        return self.is_draining and self._awaits_pong and self._counts

    def check(self, now: int) -> None:
        if not self.is_draining and abs(now - self.current_at) > LONGEST_WAIT + PING_EVERY:
            self.mark_waiting(self.current_at)

    def mark_waiting(self, since: int) -> None:
        self.current_at, self.is_draining, self._counts, self._fullest_round = since, True, False, 0

    def mark_empty(self, now: int) -> None:
        self.current_at, self.is_draining = now, False

    def wants_ping(self, now: int, all_acknowledged: bool) -> bool:
        """If so, the caller must send one."""
        in_a_hurry = self.is_draining and all_acknowledged
        if self._awaits_pong or not (in_a_hurry or abs(now - self._pinged_at) >= PING_EVERY):
            return False
        self._pinged_at, self._awaits_pong, self._counts, self._received = now, True, all_acknowledged, 0
        return True

    def heard(self, messages: int, pong: bool) -> None:
        self._received += messages
        if pong and self._awaits_pong:
            self._awaits_pong = False
            if self._counts and (not self.is_draining or self._received < max(self._fullest_round, 1)):
                self.mark_empty(self._pinged_at)
            elif self._counts:
                self._fullest_round = self._received
