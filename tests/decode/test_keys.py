"""What a message states in keys that no setting names."""

import logging

import pytest

from pipeline.core.clock import HOUR, format_time
from tests.support.messages import NOW, decoder, dropped, values_by_sensor

T, H = "temperature", "humidity"
EARLIER = NOW - HOUR


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        ({"Temp": 14, "RH": 59}, {T: 14, H: 59}),
        ({"tempf": 68, "hum": 59}, {T: 20, H: 59}),
        ({T: 68, H: 59, "unit": "°F"}, {T: 20, H: 59}),
        ({T: 68, "units": "imperial"}, {T: 20}),
        ({T: 41, H: 59, "usUnits": 1}, {T: 5, H: 59}),
        ({T: 41, "usUnits": "17.0"}, {T: 41}),
        ({"temp_c": 41, "usUnits": "1.0"}, {T: 41}),
        ({T: 68, H: 59, "units": {T: "F", H: "%"}}, {T: 20, H: 59}),
        ({T: 20, "unit": "10C"}, {T: 20}),
        ({T: 20, "temp_f": 99}, {T: 20}),
        ({"temp_avg": 9, "airTemp": 20}, {T: 20}),
        ({H: 59, "temp_max": 9, "cpu_temp": 55, "temp_in": 20, "dew_point": 3, "unit": 12}, {H: 59}),
    ],
)
@pytest.mark.parametrize("mapped", [{}, {"fields": {"time": "at"}}])
def test_a_variable_and_its_unit(payload, expected, mapped):
    decode = decoder(readings=[{"topic": "{sensor}", **mapped}])
    assert [values_by_sensor(decode("a", payload)) for _ in range(2)] == [{"a": expected}] * 2


def test_a_topic_or_a_mapped_key_may_state_the_unit():
    decode = decoder(
        readings=[{"topic": "h/{sensor}/{variable}"}, {"topic": "{sensor}", "fields": {T: "x.outTemp_F"}}]
    )
    for message in (("h/a/temp_f", 68), ("a", {"x": {"outTemp_F": 68}, "temp": 3})):
        assert values_by_sensor(decode(*message)) == {"a": {T: 20}}


@pytest.mark.parametrize(
    ("keys", "settings", "expected"),
    [
        ({"timestamp": EARLIER // 1000}, {}, EARLIER),
        ({"ts": EARLIER}, {}, EARLIER),
        ({"measured_at": format_time(EARLIER)}, {}, EARLIER),
        ({"dateTime": format_time(EARLIER)}, {}, EARLIER),
        ({"timestamp": "2026-01-15 09:30"}, {"timezone": "Europe/Berlin"}, EARLIER),
        ({"datetime": "2026-01-15 03:30", "epoch": EARLIER}, {"timezone": "Europe/Berlin"}, EARLIER),
        ({"time": EARLIER, "timestamp": NOW}, {}, EARLIER),
        ({"time": "2026-01-15 03:30", "timestamp": EARLIER}, {}, EARLIER),
        ({"timestamp": "2026-01-15 03:30"}, {}, None),
        *(
            ({"timestamp": uptime}, {}, None)
            for uptime in (0, 86_400, 1_200_000_000, 4_000_000_000, "n/a", None)
        ),
    ],
)
def test_a_plausible_stamp(keys, settings, expected):
    assert decoder(**settings)("sensors/a", {T: 1, **keys}).facts[0].time == expected


def test_probes_share_a_unit_and_a_stamp_that_stand_above_them():
    source = {
        "topic": "h",
        "each": "p",
        "sensor": "{key}",
        "time_format": "%d.%m.%Y %H:%M",
        "timezone": "UTC",
    }
    (fact,) = decoder(readings=[source])(
        "h", {"unit": "F", "ts": "15.01.2026 08:30", "p": [{"temp": 68}]}
    ).facts
    assert (fact.time, fact.values) == (EARLIER, {T: 20})


def test_an_empty_list_of_paths_keeps_a_stamp_out():
    sources = {
        "readings": [{"topic": "r/{sensor}", "fields": {"time": []}}],
        "forecasts": [{"topic": "f/{model}/{sensor}", "fields": {"issued": []}}],
    }
    decode = decoder(**sources)
    assert decode("r/a", {T: 1, "timestamp": EARLIER}).facts[0].time is None
    assert decode("f/m/a", {T: [1], "step": 60, "timestamp": EARLIER}).facts[0].issued is None


def test_a_stamp_beside_a_forecasts_lists_is_its_issue_time():
    (fact,) = decoder()("forecasts/m/s", {"timestamp": EARLIER, "step": "1h", "temp": [1, 2]}).facts
    assert (fact.issued, fact.values) == (EARLIER, {T: [1, 2]})


@pytest.mark.parametrize(
    ("payload", "reason", "detail"),
    [
        ({T: 1, "ts": EARLIER, "timestamp": NOW}, "bad_time", f"ts is {EARLIER}, but timestamp is {NOW}"),
        ({"temp_c": 1, "unit": "F"}, "wrong_unit", "temperature is in both celsius and fahrenheit"),
    ],
)
def test_two_statements_that_disagree_are_both_named(payload, reason, detail):
    decoded = decoder()("sensors/a", payload)
    assert (decoded.facts, dropped(decoded), decoded.drops[0].detail) == ([], {reason: 1}, detail)


def test_numbers_that_nothing_reads_are_logged_once(caplog):
    caplog.set_level(logging.INFO)
    decode = decoder()
    for topic in ("sensors/a", "sensors/a", "sensors/b"):
        decoded = decode(topic, {H: 59, "t_room": "14", "dht": {"t": 15}, "ts": EARLIER, "state": "on"})
        assert decoded.passed_over == {"t_room", "dht.t"}
    decode("sensors/a", {H: 59, "t_room": 14, "co2": 600})
    assert [message.partition(";")[0] for message in caplog.messages] == [
        "passed over on 'sensors/a': ['dht.t', 't_room']",
        "passed over on 'sensors/a': ['co2']",
    ]


def test_what_another_source_reads_or_a_preset_knows_is_not_passed_over():
    probes = [{"topic": "pair", "sensor": name, "fields": {T: name}} for name in "ab"]
    decode = decoder(readings=[*probes, {"format": "zigbee2mqtt"}])
    assert decode("pair", {"a": 1, "b": 2, "c": 3}).passed_over == {"c"}
    assert decode("zigbee2mqtt/a", {"local_temperature": 3, "battery": 9}).passed_over == {
        "local_temperature"
    }
