"""Each gap that docs/guarantees.md names is real, and the setting that it names closes it."""

import time

import pytest

from pipeline.core.clock import wall_time
from pipeline.mqtt.session import Session
from pipeline.mqtt.subscriber import Subscriber
from pipeline.settings import parse_settings
from tests.support.faults import flood

MESSAGES = [("sensors/attic", b"%d" % number) for number in range(1500)]


def restart(broker):
    flood(broker, MESSAGES[:100])
    broker.stop()
    broker.start()


def kill(broker):
    flood(broker, MESSAGES[:100])
    # It saves between rounds of its loop, so it has saved once it has served another client.
    flood(broker, [])
    broker.process.kill()
    broker.process.wait()
    broker.start()


def qos_0(broker):
    broker.publish(MESSAGES[:100], qos=0)


def many(broker):
    flood(broker, MESSAGES)


def listen(broker, session, *, until_the_end=False):
    subscriber = Subscriber(parse_settings({"mqtt": {"url": broker.url}}), ["sensors/+"], session, wall_time)
    payloads, deadline, is_ending = [], time.monotonic() + 60, False
    while b"end" not in payloads if until_the_end else not subscriber.is_subscribed:
        assert time.monotonic() < deadline
        payloads += [message[1] for message in subscriber.poll(0.05)]
        subscriber.confirm()
        if until_the_end and subscriber.is_subscribed and not is_ending:
            flood(broker, [("sensors/attic", b"end")])
            is_ending = True
    subscriber.close()
    return payloads


@pytest.mark.parametrize(
    ("fault", "lines", "received"),
    [
        (restart, [], 0),
        (restart, ["persistence true"], 100),
        (kill, ["persistence true"], 0),
        (kill, ["persistence true", "autosave_on_changes true", "autosave_interval 1"], 100),
        (qos_0, [], 0),
        (qos_0, ["upgrade_outgoing_qos true"], 100),
        (many, [], 1000),
        (many, ["max_queued_messages 1000000"], 1500),
    ],
)
def test_what_reaches_a_subscriber_that_was_away(new_broker, fault, lines, received):
    broker, session = new_broker(*lines), Session("away")
    listen(broker, session)
    broker.wait_until_gone("away")
    fault(broker)
    assert listen(broker, session, until_the_end=True) == [body for _, body in MESSAGES[:received]] + [b"end"]
