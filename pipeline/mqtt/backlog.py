"""Tells live messages from those that waited in the broker, which MQTT itself does not.

This matters because a message without a timestamp is stamped on arrival, which is wrong if it waited.

A broker may answer a ping ahead of its queue, and may replay the queue as slowly as live messages come.
So neither a ping nor a rate shows where a backlog ends. Instead a second connection is opened, the tap,
which has no queue: a message is live if the tap received it too. Nothing is published, so a read-only
account will do.

    CURRENT      The queue is empty. Each answered ping confirms that.
    CATCHING_UP  After a reconnection or a stall. Pings divide the time into rounds, and several rounds in
                 a row that bring only live messages, or none, end it. Until then a message that the tap
                 did not receive may be as old as the outage.

All times are by `uptime`, so setting the wall clock changes nothing here.
"""

import logging
from collections import Counter
from collections.abc import Callable
from enum import Enum, auto

from pipeline.core.clock import HOUR, MINUTE, SECOND
from pipeline.mqtt.tap import LiveTap
from pipeline.mqtt.wire import RETAINED, Message

log = logging.getLogger(__name__)

LONGEST_WAIT = 30 * SECOND
"""A message that waited no longer than this may be stamped on arrival."""
PING_EVERY = 2 * SECOND
ROUND = SECOND // 2
_LIVE_ROUNDS = 5
_STALL = 10 * SECOND
"""After so long without confirmation, the queue is no longer taken to be empty."""
_TAP_RETRY = MINUTE
_TAP_LAG = 20
"""How many milliseconds to wait for the tap's copy of a message."""


class State(Enum):
    CURRENT = auto()
    CATCHING_UP = auto()


class Backlog:
    def __init__(self, open_tap: Callable[[], LiveTap], now: int) -> None:
        self._open_tap = open_tap
        self._tap: LiveTap | None = None
        self._pinged_at = self._read_at = self._message_at = self._tapped_at = self._cleared_at = now
        self._awaits_pong = self._ping_is_conclusive = False
        self.mark_empty(now)

    @property
    def is_catching_up(self) -> bool:
        return self.state is State.CATCHING_UP

    def mark_empty(self, now: int) -> None:
        self.close()
        self.state = State.CURRENT
        self.current_at = now
        """When the broker's queue was last known to be empty."""

    def connected(self, now: int, outage: int | None) -> None:
        """`outage` is None if the broker has kept no session, and so no queue."""
        self._awaits_pong = False
        if outage is None:
            self.mark_empty(now)
        else:
            self.current_at = now - outage
            self._catch_up(now)

    def check_for_stall(self, now: int) -> None:
        if self.state is State.CURRENT and now - self.current_at > _STALL:
            self._catch_up(now)

    def wants_ping(self, now: int, all_acknowledged: bool) -> bool:
        """If so, the caller must send one."""
        interval = PING_EVERY if self.state is State.CURRENT else ROUND
        if self._awaits_pong or now - self._pinged_at < interval:
            return False
        # A broker may hold back its queue until it gets acknowledgements. Silence then proves nothing.
        self._pinged_at, self._awaits_pong, self._ping_is_conclusive = now, True, all_acknowledged
        return True

    def received(self, messages: list[Message], pong: bool, now: int) -> bool:
        """Note what one read brought, and return whether any of it may have waited too long."""
        idle, self._read_at = now - self._read_at, now
        waited = self.state is State.CATCHING_UP and self._match_with_tap(messages, now, idle)
        if pong and self._awaits_pong:
            self._awaits_pong = False
            if self.state is State.CATCHING_UP:
                self._end_round(now)
            elif self._ping_is_conclusive:
                self.current_at = self._pinged_at
        return waited

    def close(self) -> None:
        if self._tap:
            self._tap.close()
        self._tap = None
        self._live: Counter[int] = Counter()
        """Hashes of the messages that the tap has received and the main connection has not yet."""

    def _catch_up(self, now: int) -> None:
        if self.state is State.CURRENT:
            self.state, self._catch_up_began_at = State.CATCHING_UP, now
            self._tap_has_received = False
        self._live_rounds = 0
        self._unmatched: list[int] = []
        self._unmatched_before: list[int] = []

    def _match_with_tap(self, messages: list[Message], now: int, idle: int) -> bool:
        age = now - self.current_at
        if idle > _STALL:
            self.close()  # we were stalled, so what the tap has buffered is no longer live
        # After a short outage, catching up usually ends before a tap is needed, so it is opened late.
        if age > _STALL and (not self._tap or (self._tap.has_failed and now > self._tapped_at + _TAP_RETRY)):
            self._tap, self._tapped_at, self._cleared_at = self._open_tap(), now, now
        is_too_old = age > LONGEST_WAIT + PING_EVERY
        self._read_tap(now)
        unmatched = self._not_live(_keys(messages))
        # The tap's copy may be a moment behind. Wait for it only after a pause, to keep a fast replay fast.
        if unmatched and is_too_old and now - self._message_at > 4 * _TAP_LAG:
            self._read_tap(now, _TAP_LAG)
            unmatched = self._not_live(unmatched)
        self._message_at = now if messages else self._message_at
        self._unmatched += unmatched
        return is_too_old and bool(unmatched)

    def _read_tap(self, now: int, wait: int = 0) -> None:
        if not self._tap:
            return
        if now - self._cleared_at > LONGEST_WAIT - _STALL:
            self._live, self._cleared_at = Counter(), now
        if keys := _keys(self._tap.read(wait / SECOND)):
            self._live.update(keys)
            self._tap_has_received = True

    def _not_live(self, keys: list[int]) -> list[int]:
        """The keys that the tap has not received. Each copy matches once, since payloads may repeat."""
        unmatched = []
        for key in keys:
            if self._live[key]:
                self._live[key] -= 1
            else:
                unmatched.append(key)
        return unmatched

    def _end_round(self, now: int) -> None:
        # The round before this one is judged, since the tap has had time to receive all of that.
        was_live = not self._not_live(self._unmatched_before) and self._ping_is_conclusive
        self._unmatched_before, self._unmatched = self._unmatched, []
        self._live_rounds = self._live_rounds + 1 if was_live else 0
        if self._live_rounds >= _LIVE_ROUNDS or now - self._catch_up_began_at > self._time_limit():
            if now - self.current_at > LONGEST_WAIT:
                log.info("caught up with the broker's queue")
            self.mark_empty(self._pinged_at)

    def _time_limit(self) -> float:
        """How long catching up may last. Without a working tap, it would never end on a busy broker."""
        if self._tap and self._tap.has_failed:
            return min(self._catch_up_began_at - self.current_at, HOUR)  # a replay is faster than real time
        return float("inf") if self._tap_has_received else HOUR


def _keys(messages: list[Message]) -> list[int]:
    """Retained messages are left out: they come with a subscription, not from a queue."""
    return [hash((topic, payload)) for topic, payload, _, flags in messages if not flags & RETAINED]
