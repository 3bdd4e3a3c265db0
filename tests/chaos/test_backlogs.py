"""Unstamped readings after a real stop of 40 s, on brokers that hide where their queue ends."""

import itertools
import threading
import time

import pytest

from tests.chaos.form import LONG, report
from tests.support.broker import Mosquitto
from tests.support.faults import DROPPED, SlowLink, flood, stored_temperatures
from tests.support.rabbitmq import RabbitMq

QUEUED, STOP_SECONDS, LIVE_A_SECOND = 300, 40, 5

if LONG:  # Each takes over a minute. tests/mqtt has the same cases in simulated time.

    @pytest.mark.timeout(600)
    @pytest.mark.parametrize("protocol", ["5", "3.1.1"])
    @pytest.mark.parametrize("kind", ["RabbitMQ", "10 a second"])
    def test_no_queued_reading_is_stored_as_live(kind, protocol, tmp_path, cleanup, new_service):
        broker = cleanup.enter_context((RabbitMq if kind == "RabbitMQ" else Mosquitto)(tmp_path / "broker"))
        url = broker.url if kind == "RabbitMQ" else cleanup.enter_context(SlowLink(broker, 10)).url
        service = new_service(url, mqtt={"protocol": protocol}).start()
        service.stop()
        flood(broker, [("sensors/queued", {"temperature": number / 10}) for number in range(QUEUED)])
        time.sleep(STOP_SECONDS)

        service.start()
        began, stopped = time.monotonic(), threading.Event()

        def publish_live():
            for number in itertools.count():
                flood(broker, [("sensors/live", {"temperature": number / 100})])
                if stopped.wait(1 / LIVE_A_SECOND):
                    return

        (publisher := threading.Thread(target=publish_live)).start()
        cleanup.callback(publisher.join)
        cleanup.callback(stopped.set)
        service.wait(lambda: "caught up" in service.log.read_text(), "the end of the backlog", 200)
        seconds = time.monotonic() - began
        service.wait(lambda: service.metric("forecast_last_reading_timestamp_seconds", sensor="live"))
        dropped = service.metric(DROPPED, reason="unknown_time")
        assert dropped >= QUEUED
        assert stored_temperatures(service, "queued") == []
        if (kind, protocol) == ("RabbitMQ", "5"):
            assert service.metric("forecast_monitor_mqtt_session_expiry_seconds") == 86_400
            assert "keeps our session for only 1d" in service.log.read_text()
        report(
            f"Backlog, {kind}, MQTT {protocol}", seconds_to_catch_up=seconds, live_dropped=dropped - QUEUED
        )
