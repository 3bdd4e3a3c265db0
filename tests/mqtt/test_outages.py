"""Unstamped messages around an outage. A long outage is a short one during which the clock moves on."""

import signal
import time

import pytest

from pipeline import Publisher
from pipeline.core.clock import DAY, HOUR, MINUTE, SECOND, wall_time
from pipeline.mqtt import backlog
from pipeline.mqtt.session import Session
from pipeline.mqtt.subscriber import Subscriber
from pipeline.settings import parse_settings
from tests.support.faults import (
    DROPPED,
    MESSAGES,
    Link,
    ShiftedClock,
    SlowLink,
    flood,
    stored_temperatures,
    system_mosquitto,
)

pytestmark = pytest.mark.mosquitto
every_protocol = pytest.mark.parametrize("protocol", ["5", "3.1.1"])


def unstamped(values, sensor="attic"):
    return [(f"sensors/{sensor}", {"temperature": value / 10}) for value in values]


def wait_for_untimed(service, count):
    """Not a count of messages: some that were stored just before the outage may come again."""
    service.wait(lambda: service.metric(DROPPED, reason="unknown_time") >= count, f"{count} drops")
    assert service.metric(DROPPED, reason="unknown_time") == count


def wait_until_live(broker, service):
    """Returns the number of messages that it took."""
    accepted, counted, sent = service.metric(MESSAGES, outcome="accepted"), service.metric(MESSAGES), 0
    while service.metric(MESSAGES, outcome="accepted") == accepted:
        assert sent < 200
        flood(broker, unstamped([0], "probe"))
        service.wait_for_messages(counted + (sent := sent + 1))
    return sent


@every_protocol
@pytest.mark.parametrize("build", ["pinned", "system"])
def test_they_count_after_a_short_outage_and_not_after_a_long_one(
    new_broker, new_service, cleanup, tmp_path, protocol, build
):
    broker = new_broker(program=system_mosquitto() if build == "system" else None)
    link, clock = cleanup.enter_context(Link(broker)), ShiftedClock(tmp_path, wall_time())
    service = new_service(link.url, mqtt={"protocol": protocol}).start(program=clock.program)

    service.stop(signal.SIGKILL)
    flood(broker, unstamped(range(100)))
    service.start(program=clock.program)
    service.wait_for_messages(100)
    assert service.metric(MESSAGES, outcome="accepted") == 100

    link.is_down = True
    link.cut()
    service.wait(lambda: service.get("/readyz")[0] == 503)
    flood(broker, unstamped(range(100, 1000)))
    clock.shift(MINUTE)
    link.is_down = False
    wait_for_untimed(service, 900)
    wait_until_live(broker, service)

    service.stop()
    flood(broker, unstamped(range(1000, 1333)))
    clock.shift(2 * MINUTE)
    service.start(program=clock.program)
    wait_for_untimed(service, 333)
    wait_until_live(broker, service)
    assert stored_temperatures(service, "attic") == [value / 10 for value in range(100)]


@every_protocol
def test_a_second_delivery_is_not_a_second_reading(new_broker, new_service, cleanup, protocol):
    broker = new_broker("persistence true", "log_type all")
    link = cleanup.enter_context(Link(broker))
    service = new_service(link.url, mqtt={"protocol": protocol}).start()

    def deliver_without_acknowledgement():
        link.loses_acknowledgements, counted = True, service.metric(MESSAGES)
        flood(broker, unstamped([200] * 15))
        service.wait_for_messages(counted + 15)

    deliver_without_acknowledgement()
    link.cut()
    service.wait(lambda: service.metric(MESSAGES, outcome="duplicate") == 15)
    # Or these would keep their places in the broker's window, which holds 20 on 3.1.1.
    service.wait(lambda: broker.log.read_text().count("Received PUBACK") >= 15, "the acknowledgements")
    service.wait_until_ready()
    deliver_without_acknowledgement()
    service.stop(signal.SIGKILL)
    broker.stop()
    broker.start()
    service.start()
    service.wait(lambda: service.metric(MESSAGES, outcome="duplicate") >= 15)
    assert stored_temperatures(service, "attic") == [20] * 30


def poll_until(subscriber, condition):
    """Returns each payload, with whether it may have waited too long."""
    received, deadline = [], time.monotonic() + 60
    while not condition(received):
        assert time.monotonic() < deadline
        received += [(message[1], subscriber.messages_waited) for message in subscriber.poll(0.05)]
        subscriber.confirm()
    return received


@pytest.fixture
def subscribe(cleanup, monkeypatch):
    """Subscribes in this process, with short rounds and a wall clock that the test gives."""
    monkeypatch.setattr(backlog, "ROUND", 200)

    def start(session, wall, **mqtt):
        subscriber = Subscriber(parse_settings({"mqtt": mqtt}), ["sensors/+"], session, wall)
        cleanup.callback(subscriber.close)
        return subscriber

    return start


def stop(subscriber, broker, wall, queued):
    """Once it has caught up."""
    poll_until(subscriber, lambda _: subscriber.is_subscribed and subscriber.session.current_at > wall - 9000)
    subscriber.close()
    flood(broker, [("sensors/attic", payload) for payload in queued])


def test_short_outages_do_not_add_up(broker, subscribe):
    session = Session("away")
    for number in range(3):
        subscriber = subscribe(session, lambda wall=number * 17 * SECOND: wall, url=broker.url)
        if number:
            assert poll_until(subscriber, len) == [(b"queued", False)]
        stop(subscriber, broker, number * 17 * SECOND, [b"queued"])


def test_a_jump_of_the_wall_clock_is_no_outage(broker, subscribe):
    wall = [0]
    subscriber = subscribe(Session("here"), lambda: wall[0], url=broker.url)
    poll_until(subscriber, lambda _: subscriber.is_subscribed)
    for wall[0] in (DAY, -DAY):
        flood(broker, [("sensors/attic", b"live")])
        assert poll_until(subscriber, len) == [(b"live", False)]


@every_protocol
def test_a_slow_replay_ends_although_live_messages_never_pause(broker, subscribe, cleanup, protocol):
    session, mqtt = (
        Session("away"),
        {"url": cleanup.enter_context(SlowLink(broker, 50)).url, "protocol": protocol},
    )
    stop(subscribe(session, lambda: 0, **mqtt), broker, 0, [b"queued"] * 40)
    subscriber, received = subscribe(session, lambda: DAY, **mqtt), []
    while session.current_at < HOUR:
        assert len(received) < 1000
        flood(broker, [("sensors/attic", b"live %d" % len(received))])
        until = time.monotonic() + 0.08
        received += poll_until(subscriber, lambda _, until=until: time.monotonic() > until)
    assert received[:40] == [(b"queued", True)] * 40


def test_a_broker_with_one_session_for_each_user_loses_nothing(new_broker, subscribe, caplog):
    broker, session = new_broker("use_username_as_clientid true"), Session("away")
    first = subscribe(session, lambda: 0, url=broker.url, username="monitor")
    poll_until(first, lambda _: first.is_subscribed)
    first.close()
    with Publisher(broker.url.replace("//", "//device@")) as publisher:
        for _ in range(50):
            publisher.reading("attic", [20, 50])
    second = subscribe(session, lambda: DAY, url=broker.url, username="monitor")
    while "only one session" not in caplog.text:
        second.poll(0.05)  # nothing is confirmed, so the queue stays in the broker
    second.close()
    third = subscribe(session, lambda: 0, url=broker.url, username="monitor")
    assert len(poll_until(third, lambda received: len(received) >= 50)) == 50
    assert second.sessions_lost == third.sessions_lost == 0


def test_what_waited_in_a_session_that_the_folder_never_had_is_not_live(broker, new_service):
    first, second = (
        new_service(broker.url, name, mqtt={"client_id": "ours"}) for name in ("first", "second")
    )
    first.start().stop()
    flood(broker, unstamped(range(10)))
    second.start()
    wait_for_untimed(second, 10)
