"""Unstamped messages around an outage. A long outage is a short one during which the clock moves on."""

import signal

import pytest

from pipeline.core.clock import MINUTE, SECOND, wall_time
from tests.support.faults import (
    DROPPED,
    MESSAGES,
    Link,
    ShiftedClock,
    flood,
    stored_temperatures,
    system_mosquitto,
)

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
        assert sent < 50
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


def test_short_outages_do_not_add_up(broker, service, tmp_path):
    clock = ShiftedClock(tmp_path, wall_time())
    for number in range(3):
        clock.shift(number * 17 * SECOND)
        service.start(program=clock.program)
        # The broker answers in order, so the ping of the start was answered before the second of these.
        for count in (1, 2):
            flood(broker, unstamped([0]))
            service.wait_for_messages(count + bool(number))
        assert service.metric(DROPPED, reason="unknown_time") == 0
        service.stop(signal.SIGKILL if number else signal.SIGTERM)
        flood(broker, unstamped([0]))


def test_what_waited_in_a_session_that_the_folder_never_had_is_not_live(broker, new_service):
    first, second = (
        new_service(broker.url, name, mqtt={"client_id": "ours"}) for name in ("first", "second")
    )
    first.start().stop()
    flood(broker, unstamped(range(10)))
    second.start()
    wait_for_untimed(second, 10)
