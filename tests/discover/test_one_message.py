import json

import pytest
from click.testing import CliRunner

from pipeline.cli import commands
from pipeline.core.errors import InputError
from tests.support.machine import real_data
from tests.support.messages import at, encode

FORMATS = {
    "shelly-gen1": "shelly",
    "shelly-gen2": "shelly",
    "ha-statestream": "home-assistant",
    "ha-get-forecasts": "home-assistant",
}
FORECASTERS = {"open-meteo", "met-norway", "openweathermap", "nws", "ha-get-forecasts", "pandas", "nixtla"}


def inspect(payload, *arguments):
    result = CliRunner().invoke(
        commands, ["inspect", *arguments], input=encode(payload), catch_exceptions=False
    )
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def like(found, wanted):
    """What was found, cut down to the keys that are wanted, with times that are close enough made equal."""
    if isinstance(wanted, list):
        return [like(*pair) for pair in zip(found, wanted, strict=False)] + found[len(wanted) :]
    if isinstance(wanted, dict):
        return {key: like(found[key], value) for key, value in wanted.items()}
    is_time = isinstance(wanted, str) and wanted.endswith("Z") and found
    return wanted if is_time and abs(at(found) - at(wanted)) <= 1 else found


def test_every_sample_payload_reads_as_expected():
    found, wanted = {}, {}
    for case in map(json.loads, real_data("payloads.jsonl").read_text(encoding="utf-8").splitlines()):
        kind = "forecast" if case["source"] in FORECASTERS else "reading"
        flags = {
            "format": FORMATS.get(case["source"], case["source"]),
            "kind": kind,
            **case.get("config", {}),
        }
        flags |= {"topic": case["topic"], "received": case["received"]}
        arguments = [f"--{x.replace('_', '-')}={'fahrenheit' if y == 'F' else y}" for x, y in flags.items()]
        answer = inspect(case["payload"], "--json", *arguments)
        expect = [case["expect"]] if isinstance(case["expect"], dict) else case["expect"]
        wanted[case["id"]] = expect
        if "unavailable" in answer:  # the samples have no outcome for this
            found[case["id"]] = "reject" if case["payload"] == "unavailable" else answer
        elif not (facts := answer[f"{kind}s"]):
            found[case["id"]] = "reject" if answer["dropped"] else "ignore"
        else:
            found[case["id"]] = answer["dropped"] or (
                like(facts, expect) if isinstance(expect, list) else facts
            )
    assert len(wanted) > 80
    assert found == wanted


def test_a_native_forecast_shows_its_times_version_and_quantiles():
    payload = {
        "step": "1h",
        "temperature": [3, float("nan")],
        "version": 2,
        "quantiles": {"temperature": {"0.1": [2, 1]}},
    }
    arguments = "--format native --kind forecast --topic forecasts/m/s --received 2026-01-15T09:00Z --json"
    (forecast,) = inspect(payload, *arguments.split())["forecasts"]
    low = [{"0.1": {"temperature": value, "humidity": None}} for value in (2, 1)]
    assert forecast == {
        "model": "m",
        "sensor": "s",
        "issued": None,
        "version": "2",
        "points": [
            {"time": "2026-01-15T10:00:00Z", "temperature": 3, "humidity": None, "quantiles": low[0]},
            {"time": "2026-01-15T11:00:00Z", "temperature": None, "humidity": None, "quantiles": low[1]},
        ],
    }


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        ({"temperature": 999}, "out_of_range"),
        ({"temperature": 9, "time": "2099-01-01"}, "future"),
        ({"temperature": 9, "time": 0}, "expired"),
        (b"\xff\xfe", "malformed"),
    ],
)
def test_the_engines_checks_apply(payload, reason):
    answer = inspect(payload, "--kind=reading", "--topic=sensors/a", "--received=2026-01-15", "--json")
    assert answer == {"readings": [], "forecasts": [], "dropped": [reason]}


def test_own_sources_are_used_and_names_stay_text(tmp_path):
    (file := tmp_path / "settings.yaml").write_text(
        "readings: [{topic: air, fields: {sensor: id, temperature: t}}]"
    )
    words = inspect(
        {"id": "a\x1b[2J", "t": 20.5, "humidity": "n/a"}, "-c", file, "--kind=reading", "--topic=air"
    )
    assert words.splitlines() == [
        "reading of a\\x1b[2J on arrival: temperature 20.5",
        "dropped as not_a_number (humidity is 'n/a'): send a number, or leave the variable out",
    ]


@pytest.mark.parametrize(
    ("name", "topic", "payload", "sensor"),
    [
        ("zigbee2mqtt", "z2m/up/loft", {"temperature": 3}, "up/loft"),
        ("esphome", "esp/home/loft/sensor/temperature/state", 3, "loft"),
        ("tasmota", "loft/tele/SENSOR", {"AM2301": {"Temperature": 3}}, "loft"),
        ("tasmota", "home/loft/tele/SENSOR", {"AM2301": {"Temperature": 3}}, "loft"),
        ("tasmota", "tele/up/loft/SENSOR", {"AM2301": {"Temperature": 3}}, "up/loft"),
        ("tasmota", "loft/tele/SENSOR/x", {"AM2301": {"Temperature": 3}}, "unnamed"),
    ],
)
def test_a_format_is_read_off_its_usual_topics(name, topic, payload, sensor):
    (reading,) = inspect(payload, "--format", name, "--topic", topic, "--json")["readings"]
    assert (reading["sensor"], reading["temperature"]) == (sensor, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--format tasmota", "--topic is missing"),
        ("--format tasmot --topic t", "is not one of native, tasmota"),
        ("--format nws --kind reading --topic t", "is not one of"),
        ("--format home-assistant --topic t", "--kind is missing"),
        ("--format nws --topic t --received soon", "--received: write a time"),
        ("--format nixtla --topic t --variable co2", "variable: write one of temperature, humidity"),
        ("--format nws --topic t --timezone Berlin", "timezone: 'Berlin' is unknown"),
        ("--kind reading --topic t", "no source in the settings matches t"),
        ("--topic a/#/b", "--topic: # can only be the last level"),
    ],
)
def test_bad_usage_names_the_remedy(arguments, message):
    with pytest.raises(InputError, match=message):
        inspect("", *arguments.split())


def test_the_preview_is_corrected(tmp_path):
    rules = "{sensor: Shed, rename: shed}, {sensor: shed, unit: kelvin}, {model: trial, exclude: true}"
    (tmp_path / "settings.yml").write_text(f"corrections: [{rules}]")

    def said(kind, topic, payload):
        return inspect(
            payload, "-c", tmp_path / "settings.yml", "--kind", kind, "--topic", topic
        ).splitlines()

    assert said("reading", "sensors/Shed", {"temperature": 293.15}) == [
        "reading of shed on arrival: temperature 20",
        "corrections[0] has been applied",
        "corrections[1] has been applied",
    ]
    forecast = {"step": "1h", "temperature": [293.15]}
    assert said("forecast", "forecasts/lstm/Shed", forecast)[0].startswith("forecast by lstm for shed")
    assert said("forecast", "forecasts/trial/attic", forecast) == ["corrections[2] has been applied"]
