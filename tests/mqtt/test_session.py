"""The subscription, on real brokers."""

import json
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from pipeline import Publisher
from tests.support.faults import DROPPED, MESSAGES, Link, flood
from tests.support.machine import free_port, is_listening, program, wait_for
from tests.support.service import message
from tests.support.weather import history

LOST = "forecast_monitor_mqtt_sessions_lost_total"
AMQTT = """
import asyncio, json, sys
from amqtt.broker import Broker

async def main():
    await Broker(json.loads(sys.argv[1])).start()
    await asyncio.Event().wait()

asyncio.run(main())
"""


def protocols_used(service):
    return re.findall(r"connected to \S+ with MQTT (\S+)", service.log.read_text())


@pytest.fixture
def amqtt(cleanup):
    """A broker that knows only 3.1.1, and refuses a subscription to `prohibited`."""
    pytest.importorskip("amqtt")
    port = free_port()
    plugins = {
        "amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True},
        "amqtt.plugins.topic_checking.TopicTabooPlugin": {},
    }
    config = {"listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}}, "plugins": plugins}
    process = subprocess.Popen([sys.executable, "-c", AMQTT, json.dumps(config)], stderr=subprocess.DEVNULL)
    cleanup.enter_context(process)
    cleanup.callback(process.kill)
    wait_for(lambda: is_listening(port), "amqtt")
    return port


def test_an_old_broker_gets_3_1_1_and_its_refusal_is_reported(amqtt, new_service):
    url = f"mqtt://127.0.0.1:{amqtt}"
    service = new_service(
        url, readings=[{"topic": "sensors/{sensor}"}, {"topic": "prohibited", "sensor": "x"}]
    )
    service.start(ready=False)
    refusal = (503, "the broker refused the subscription to prohibited\n")
    service.wait(lambda: service.get("/readyz") == refusal)
    assert service.metric("forecast_monitor_mqtt_refused_subscriptions") == 1
    assert protocols_used(service) == ["3.1.1"]
    with Publisher(url) as publisher:
        publisher.reading("attic", [20, 50])
    service.wait(lambda: service.metric(MESSAGES, outcome="accepted") == 1)


@pytest.mark.mosquitto
def test_a_proxy_that_hangs_up_does_not_cost_mqtt_5(broker, new_service, cleanup):
    link = cleanup.enter_context(Link(broker))
    service = new_service(link.url).start()
    link.is_down = True
    link.cut()
    service.wait(lambda: link.connections >= 2)
    link.is_down = False
    service.wait(lambda: len(protocols_used(service)) == 2)
    assert protocols_used(service) == ["5", "5"]
    assert service.metric(LOST) == 0


@pytest.mark.mosquitto
def test_a_broker_that_forgot_the_session_is_reported_and_subscribed_to_again(broker, service):
    service.start()
    broker.stop()
    service.wait(lambda: service.get("/readyz")[0] == 503)
    assert service.metric("forecast_monitor_mqtt_connected") == 0
    broker.start()
    service.wait_until_ready()
    assert service.metric(LOST) == 1
    assert "the broker lost our session" in service.log.read_text()
    broker.publish(map(message, facts := history(ticks=4)))
    service.wait_for_messages(len(facts))
    service.assert_scores(facts)


@pytest.mark.mosquitto
def test_a_filter_that_left_the_settings_leaves_the_session(broker, service):
    service.start()
    service.stop()
    service.configure(readings=[{"topic": "rooms/{sensor}"}, {"topic": "rooms/attic", "sensor": "attic"}])
    service.start()
    broker.publish([("sensors/old", {"temperature": 1}), ("rooms/attic", {"temperature": 2})])
    service.wait(lambda: service.metric(MESSAGES, outcome="accepted") == 1)
    assert service.metric(MESSAGES) == 1


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
@pytest.mark.mosquitto
def test_other_traffic_stays_out_of_the_queue_and_a_double_delivery_counts_once(broker, service, protocol):
    sources = [
        {"topic": "shed/{sensor...}", "variable": "humidity"},
        {"format": "zigbee2mqtt"},
        {"format": "esphome"},
    ]
    service.configure(readings=sources, mqtt={"protocol": protocol, "client_id": "away"})
    service.start().stop()
    broker.wait_until_gone("away")
    flood(broker, [("camera/front/motion", b"on")] * 1500)
    flood(broker, [("zigbee2mqtt/loft", {"temperature": value}) for value in range(10)])
    flood(broker, [("shed/sensor/a/state", b"%d" % value) for value in range(10)])
    flood(broker, [("zigbee2mqtt/last", {"temperature": 1})])
    service.start()
    service.wait(lambda: service.metric("forecast_last_reading_timestamp_seconds", sensor="last"))
    service.wait_for_messages(21)
    assert service.metric(MESSAGES) == service.metric(MESSAGES, outcome="accepted") == 21


def test_what_a_full_queue_drops_shows_in_the_brokers_counter(new_broker, new_service):
    broker = new_broker("sys_interval 1", "max_queued_messages 100")
    service = new_service(broker.url, mqtt={"client_id": "away"}).start()
    service.stop()
    broker.wait_until_gone("away")
    flood(broker, map(message, history(ticks=100)))
    service.start()
    service.wait(lambda: service.metric("forecast_monitor_broker_dropped_messages_total") == 300)
    service.wait_for_messages(100)
    assert service.metric(MESSAGES) == 100


@pytest.mark.mosquitto
def test_messages_that_paho_cannot_take_do_not_block_the_session(broker, service):
    service.configure(readings=[{"topic": "sensors/{sensor}"}, {"format": "zigbee2mqtt"}])
    service.start()
    send = [program("mosquitto_pub"), "-h", "127.0.0.1", "-p", str(broker.port), "-q", "1", "-V", "5"]
    odd = ["-D", "publish", "user-property", "origin", "\ufeffgateway"]
    subprocess.run([*send, *odd, "-t", "sensors/attic", "-m", '{"temperature": 20}'], check=True)
    service.wait_for_messages(1)
    before = psutil.Process(service.process.pid).memory_info().rss
    flood(broker, [("sensors/attic", bytes(100_000_000)), ("zigbee2mqtt/bridge/devices", bytes(3_000_000))])
    flood(broker, [("sensors/attic", {"temperature": 21})])
    service.wait_for_messages(4)

    outcomes = {"accepted": 2, "rejected": 1, "ignored": 1}
    assert {outcome: service.metric(MESSAGES, outcome=outcome) for outcome in outcomes} == outcomes
    assert service.metric(DROPPED, reason="too_large") == 1
    assert protocols_used(service) == ["5"]
    if (status := Path(f"/proc/{service.process.pid}/status")).exists():
        assert int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024 < before + 50_000_000
