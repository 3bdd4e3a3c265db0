"""Messages in the shapes of real devices, with made-up values, that are easy to misread."""

import json
from pathlib import Path

import pytest

from pipeline.core.clock import wall_time
from tests.support.messages import decoder
from tests.support.service import command

CASES = Path(__file__).parent / "cases"
T, H = "temperature", "humidity"
SHED = "--kind reading --topic sensors/shed"


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("temp-key", SHED, "reading of shed on arrival: temperature 14, humidity 59\n"),
        ("timestamp-key", SHED, "reading of shed at 2026-03-14T11:00:00Z: temperature 10, humidity 80\n"),
        (
            "tasmota-bare-nan",
            "--format tasmota --topic tele/shed/SENSOR",
            "reading of shed/DS18B20 at 2026-03-14T12:00:00Z: temperature 20.5\n"
            "dropped as not_a_number (temperature is nan): send a number, or leave the variable out\n",
        ),
        (
            "zigbee2mqtt-sensor-key",
            "--format zigbee2mqtt --topic zigbee2mqtt/bedroom",
            "reading of bedroom on arrival: temperature 21.4, humidity 45.2\n",
        ),
    ],
)
def test_one_message(name, arguments, expected):
    payload = (CASES / f"{name}.json").read_text(encoding="utf-8")
    result = command("inspect", *arguments.split(), "--received=2026-03-14T12:00:01Z", input=payload)
    assert (result.stdout, result.stderr) == (expected, "")


def test_the_settings_that_inspect_prints_read_weather_stations(broker):
    now = wall_time() // 1000
    text = "".join(file.read_text(encoding="utf-8") for file in sorted(CASES.glob("*.jsonl")))
    messages = [
        tuple(json.loads(line).values()) for line in text.replace("1798913352", str(now)).splitlines()
    ]
    broker.publish(messages, retain=True)
    answer = json.loads(command("inspect", "--broker", broker.url, "--seconds=1", "--json").stdout)
    assert [x["outcome"] for x in answer["topics"]] == ["ignored"] + ["readable"] * 6

    decode, found = decoder(**answer["settings"]), {}
    for fact in [fact for message in messages for fact in decode(*message, wall_time()).facts]:
        found.setdefault((fact.sensor, fact.time), {}).update(fact.values)
    assert found == {
        ("weather/pywws/outside", None): {T: 5, H: 80},
        ("weather/pywws/inside", None): {T: 20},
        ("weather/loop/outside", now * 1000): {T: 5, H: 80},
        ("weather/loop/inside", now * 1000): {T: 20, H: 40},
        ("zwave/7/49/0", now * 1000): {T: 5, H: 60},
    }
