"""The end of a backlog, in simulated time, on a broker that answers pings ahead of its queue."""

from collections import deque

import pytest

from pipeline.core.clock import DAY, HOUR, MINUTE, SECOND
from pipeline.mqtt.backlog import Backlog, State
from pipeline.mqtt.session import Session, uptime

TICK = 20


class Tap:
    def __init__(self, has_failed):
        self.has_failed, self.messages = has_failed, []

    def read(self, _seconds):
        messages, self.messages = self.messages, []
        return [] if self.has_failed else messages

    def close(self):
        pass


def replay(queued, replayed_a_second, live_every, *, outage=MINUTE, has_tap=True, equal=False, delay=0):
    """The longest wait of a message that was taken as live, and how long catching up took."""
    tap = Tap(not has_tap)
    backlog = Backlog(lambda: tap, 0)
    backlog.connected(0, outage)
    queue = deque((-outage, b"21" if equal else b"old %d" % number) for number in range(queued))
    longest_wait, credit = 0, 0.0
    for now in range(0, 10 * MINUTE, TICK):
        if live_every and now % live_every == 0:
            queue.append((now, payload := b"21" if equal else b"new %d" % now))
            tap.messages.append(("t", payload, 0, 0))
        credit = credit % 1 + replayed_a_second * TICK / SECOND * (now >= delay)
        batch = [queue.popleft() for _ in range(min(int(credit), len(queue)))]
        pong = backlog.wants_ping(now, True)
        if not backlog.received([("t", payload, 1, 0) for _, payload in batch], pong, now):
            longest_wait = max([longest_wait, *(now - sent for sent, _ in batch)])
        if backlog.state is State.CURRENT:
            return max([longest_wait, *(now - sent for sent, _ in queue)]), now
    raise AssertionError("it never caught up")


@pytest.mark.parametrize(
    ("rate", "live_every", "seconds"),
    [(10, 0, 30), (10, 200, 60), (2, 0, 150), (500, 0, 1), (500, 100, 1), (500, TICK, 1)],
)
def test_a_backlog_ends_when_the_queue_does(rate, live_every, seconds):
    longest_wait, took = replay(300, rate, live_every)
    assert longest_wait <= 30 * SECOND
    assert took <= (seconds + 4) * SECOND


def test_a_queue_that_is_slow_to_start_is_awaited():
    assert replay(300, 500, 0, delay=1400)[0] == 0


def test_a_queue_of_values_that_equal_the_live_ones_is_not_live():
    assert replay(300, 10, SECOND, equal=True)[1] > 30 * SECOND


def test_a_slow_replay_makes_a_short_outage_long():
    longest_wait, _ = replay(900, 10, 0, outage=20 * SECOND)
    assert 20 * SECOND < longest_wait <= 32 * SECOND


@pytest.mark.parametrize(("live_every", "seconds"), [(0, 34), (SECOND, 61)])
def test_without_a_second_connection_it_waits_for_quiet_or_as_long_as_the_outage(live_every, seconds):
    longest_wait, took = replay(300, 10, live_every, has_tap=False)
    assert longest_wait < SECOND
    assert took <= seconds * SECOND


def test_silence_shows_nothing_while_acknowledgements_are_held():
    backlog = Backlog(lambda: Tap(False), 0)
    backlog.connected(0, MINUTE)
    for now in range(0, MINUTE, TICK):
        backlog.received([], backlog.wants_ping(now, False), now)
    assert backlog.state is State.CATCHING_UP


@pytest.mark.parametrize(("wall", "booted"), [(HOUR, 0), (-HOUR, 0), (SECOND, HOUR), (SECOND, -DAY)])
def test_either_clock_shows_an_outage(wall, booted):
    assert Session("id", current_at=0, current_uptime=uptime() - booted).outage(wall) > 59 * MINUTE
