import json
import subprocess
import sys

import pytest
import yaml

from benchmarks import formats
from pipeline.core.clock import HOUR, format_time, wall_time
from pipeline.core.errors import MonitorError
from pipeline.discover.listen import Message, Recording, listen
from pipeline.discover.report import BrokerReport
from pipeline.settings import parse_settings
from tests.support.broker import Mosquitto
from tests.support.machine import free_port, real_data
from tests.support.messages import NOW, at, decoder, encode, values_by_sensor

T = "temperature"


def discover(messages, retained=False):
    recording = Recording()
    for topic, payload in messages:
        recording.add(topic, Message(encode(payload), retained, NOW))
    return BrokerReport(parse_settings({}), recording)


def pasted(found):
    return decoder(**yaml.safe_load(found.suggestion_as_yaml()))


@pytest.mark.parametrize(
    "sample", [*formats.readings()][2:] + [*formats.forecasts(2)][2:], ids=lambda x: x.name
)
def test_each_format_is_recognised(sample):
    topic = sample.topic.replace("forecasts/", "weather/")
    found = discover([(topic, sample.document)])
    ((source,),) = found.suggestion.values()
    assert source["format"] == sample.name
    assert pasted(found)(topic, sample.document).facts


def test_pasted_settings_read_a_broker_full_of_devices():
    cases = map(json.loads, real_data("payloads.jsonl").read_text(encoding="utf-8").splitlines())
    cases = [case for case in cases if "forecast" not in case["topic"] and at(case["received"]) - NOW == 5000]
    decode = pasted(discover([(case["topic"], case["payload"]) for case in cases]))
    for case in cases:
        if case["expect"] == "ignore" or "split" in case["id"]:
            assert not decode(case["topic"], case["payload"]).facts
        elif isinstance(case["expect"], dict):
            assert [x.sensor for x in decode(case["topic"], case["payload"]).facts] == [
                case["expect"]["sensor"]
            ]


def test_unknown_devices_get_a_mapping():
    messages = {
        "home/attic/state": {"ts": NOW, "dht": {"Temp_F": 68, "RH": 40}},
        "home/porch/state": {"ts": NOW, "dht": {"Temp_F": 50, "RH": 50}},
        "yard/pond/temp": 3,
        "one/dht": {T: 1},
        "two/dht": {T: 2},
        "z2m/loft": {T: 4, "linkquality": 9},
        "sensors/native": {T: 5},
        "lights/hall": "ON",
    }
    found = discover(messages.items())
    assert len(found.suggestion["readings"]) == 6
    decode, values = pasted(found), {}
    for message in messages.items():
        values |= {sensor: x[T] for sensor, x in values_by_sensor(decode(*message)).items()}
    assert values == {"attic": 20, "porch": 10, "pond": 3, "one/dht": 1, "two/dht": 2, "loft": 4, "native": 5}


def test_devices_that_share_a_topic_stay_apart():
    messages = [
        ("gw/up", {"mac": "a", T: 1}),
        ("gw/up", {"mac": "b", T: 2}),
        ("home/attic", {"device_id": "Attic", "id": 9001, T: 3}),
    ]
    decode = pasted(discover(messages))
    found = [(fact.sensor, fact.values[T]) for message in messages for fact in decode(*message).facts]
    assert found == [("gw/a", 1), ("gw/b", 2), ("attic", 3)]


@pytest.mark.parametrize(
    "message",
    [
        ("yard/state", {T: 41, "unit": "F"}),
        ("yard/state", {T: {"value": 41, "unit": "°F"}, "humidity": {"value": 9, "unit": "%"}}),
        ("yard/temperature", {"value": 41, "units": "fahrenheit"}),
    ],
)
def test_pasted_settings_heed_a_stated_unit(message):
    assert values_by_sensor(pasted(discover([message]))(*message))["yard"][T] == 5


def test_each_probe_in_a_message_is_a_sensor_with_only_its_own_values():
    message = "gw/station", {"tempf": 41, "humidity": 80, "tempinf": 68, "humidityin": 40, "temp1f": 50}
    assert len((found := discover([message])).suggestion["readings"]) == 3
    assert values_by_sensor(pasted(found)(*message)) == {
        "gw/station": {T: 5, "humidity": 80},
        "gw/station/inside": {T: 20, "humidity": 40},
        "gw/station/1": {T: 10},
    }


def test_devices_that_are_named_for_a_variable_stay_apart():
    messages = [(f"home/temp_sensor_{number}", {T: number}) for number in (1, 2)]
    decode = pasted(discover(messages))
    assert [decode(*message).facts[0].sensor for message in messages] == ["temp_sensor_1", "temp_sensor_2"]


@pytest.mark.parametrize(
    ("template", "expected"), [("{{ value_json.temp }}", 5), ("{{ value_json.temp * 1.8 + 32 }}", 41)]
)
def test_a_discovery_message_gives_the_unit_unless_it_converts(template, expected):
    config = {"~": "yard/a", "stat_t": "~/state", "unit_of_meas": "°F", "val_tpl": template}
    message = "yard/a/state", {"temp": 41}
    decode = pasted(discover([("homeassistant/sensor/a/config", config), message]))
    assert values_by_sensor(decode(*message)) == {"a": {T: expected}}


def test_a_fleet_gets_one_source():
    found = discover([(f"room{number}/state", {T: 1}) for number in range(9)])
    assert found.suggestion == {"readings": [{"topic": "{sensor}/state"}]}


def test_a_forecast_is_not_tied_to_a_sensor_by_chance():
    document = {"utc_offset_seconds": 0, "hourly": {"time": [NOW + HOUR], "temperature_2m": [1]}}
    messages = [("om/b", document), ("om/c", document), ("sensors/a", {T: 1}), ("sensors/b", {T: 1})]
    assert [source["sensor"] for source in discover(messages).suggestion["forecasts"]] == ["b", "YOUR-SENSOR"]


def test_a_device_on_local_time_gets_a_zone():
    message = "tele/a/SENSOR", {"Time": format_time(NOW - 6 * HOUR)[:-1], "X": {"Temperature": 1}}
    assert pasted(discover([message]))(*message).facts[0].time == NOW
    assert "timezone" not in discover([message], retained=True).suggestion_as_yaml()


def test_pasted_settings_put_every_clock_right():
    def report(hours):
        return {"Time": format_time(NOW + int(hours * HOUR))[:-1], "X": {"Temperature": 1}, "TempUnit": "C"}

    hours = {
        "tele/a/SENSOR": 1,
        "tele/b/SENSOR": 1,
        "tele/c/SENSOR": 0,
        "d/tele/SENSOR": 5.5,
        "tele/e/f/SENSOR": 0,
    }
    messages = [(topic, report(offset)) for topic, offset in hours.items()]
    decode = pasted(discover(messages))
    facts = [fact for message in messages for fact in decode(*message).facts]
    assert [(fact.sensor, fact.time) for fact in facts] == [(x, NOW) for x in ("a", "b", "c", "d", "e/f")]


def test_pasted_settings_read_the_air_and_nothing_else():
    messages = {
        "shellies/ht-1/sensor/temperature": 68,
        "shellies/ht-2/sensor/temperature": 21,
        "shellies/plus/events/rpc": {"params": {"temperature:0": {"tC": 22}}},
        "shellies/relay/temperature": 59,
        "tasmota/discovery/AABB/sensors": {"sn": {"AM2301": {"Temperature": 6}, "TempUnit": "C"}},
        "cellar/sensor/luft/state": 23,
        "homeassistant/sensor/cellar/luft/config": {"dev_cla": T, "stat_t": "cellar/sensor/luft/state"},
        "ha/climate/hall/temperature": 21,
        "pi/cpu/temperature": 61,
        "boiler/state": {"target": {T: 60}, "room": {T: 24}},
        "lights/state": "ON",
    }
    decode = pasted(discover(messages.items()))
    results = [decode(*message) for message in [*messages.items()] * 2][len(messages) :]
    assert not any(decoded.drops for decoded in results)
    values = {fact.sensor: fact.values[T] for decoded in results for fact in decoded.facts}
    assert values == {"ht-1": 20, "ht-2": 21, "plus": 22, "cellar/luft": 23, "boiler": 24}


def test_inspect_on_a_real_broker(broker):
    messages = {
        "sensors/attic": {"time": wall_time(), T: 21.5},
        "sensors/broken": {T: "?"},
        "zigbee2mqtt/loft": {T: 18, "linkquality": 9},
        "zigbee2mqtt/bridge/state": "online",
        "lights/hall": "\x1b[2J",
    }
    broker.publish(messages.items(), retain=True)
    command = [sys.executable, "-m", "pipeline", "inspect", "--broker", broker.url, "--seconds", "1"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    report, _, settings = output.partition("# Add this")
    assert [line.split()[:2] for line in report.splitlines()[:-2] if line[:1].strip()] == [
        ["unknown", "lights/hall"],
        ["ignored", "zigbee2mqtt/bridge/state"],
        ["rejected", "sensors/broken"],
        ["readable", "zigbee2mqtt/loft"],
        ["read", "sensors/attic"],
    ]
    assert "retained copy has no time" in report
    assert "default topic" not in settings
    assert "\x1b" not in output
    assert yaml.safe_load("#" + settings) == {
        "mqtt": {"url": broker.url},
        "readings": [{"topic": "sensors/{sensor}"}, {"format": "zigbee2mqtt"}],
    }


def test_the_command_tells_when_its_settings_would_replace_a_default_topic(broker):
    broker.publish([("zigbee2mqtt/loft", {T: 18, "linkquality": 9})], retain=True)
    command = [sys.executable, "-m", "pipeline", "inspect", "--broker", broker.url, "--seconds", "0.5"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "add to `readings`: - topic: sensors/{sensor}\n" in output
    assert "`forecasts`" not in output


def test_a_broker_that_is_down_or_refuses(tmp_path):
    with pytest.raises(MonitorError, match="Connection refused"):
        listen(parse_settings({"mqtt": {"url": f"127.0.0.1:{free_port()}"}}), "#", 1)
    with Mosquitto(tmp_path, anonymous=False) as closed, pytest.raises(MonitorError, match="Not authorized"):
        listen(parse_settings({"mqtt": {"url": closed.url}}), "#", 1)
