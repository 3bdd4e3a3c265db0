import itertools
import math
import random
import re

import pytest
from paho.mqtt.client import topic_matches_sub

from pipeline.core.clock import HOUR
from pipeline.core.errors import InputError
from pipeline.core.facts import Forecast, Reading
from pipeline.decode import Decoder
from pipeline.settings import describe_settings, parse_settings
from pipeline.settings.topics import Pattern, fewest_filters
from tests.support.messages import NOW, decoder, dropped, values_by_sensor
from tests.support.service import command

T = "temperature"


@pytest.mark.parametrize(
    ("source", "topic", "payload", "expected"),
    [
        ({"topic": "h/{sensor}/{variable}"}, "h/a/temperature", "21.5", {"a": {T: 21.5}}),
        ({"topic": "h/{sensor}/{variable}"}, "h/a/humidity", {"value": 40}, {"a": {"humidity": 40}}),
        ({"topic": "h/{sensor}/{variable}"}, "h/a/battery", "90", {}),
        (
            {"topic": "h/{sensor}_{variable}", "fields": {T: "t"}},
            "h/up_stairs_t",
            "+3",
            {"up_stairs": {T: 3}},
        ),
        ({"topic": "h/{sensor...}/t", "variable": T}, "h/a/b/t", "3", {"a/b": {T: 3}}),
        ({"topic": "h/+/#", "sensor": "attic"}, "h/x", {T: 3, "sensor": "b"}, {"attic": {T: 3}}),
        ({"topic": "{floor}/{room}", "sensor": "{floor}-{room}"}, "1/hall", {T: 3}, {"1-hall": {T: 3}}),
        (
            {"topic": "h/{room}", "sensor": "{room}/{dev.id}"},
            "h/a",
            {T: 3, "dev": {"id": 7}},
            {"a/7": {T: 3}},
        ),
        (
            {"topic": "h/{sensor}", "aliases": {"0x00158d": "garden"}},
            "h/0x00158d",
            {T: 3},
            {"garden": {T: 3}},
        ),
        ({"topic": "h/{sensor}", "fields": {"sensor": "id"}}, "h/a", {T: 3, "id": "b"}, {"b": {T: 3}}),
        (
            {"topic": "{sensor}", "fields": {T: ["x", "a\\.b.1.t"]}},
            "a",
            {"x": None, "a.b": [0, {"t": 3}]},
            {"a": {T: 3}},
        ),
        (
            {"topic": "{sensor}", "fields": {T: "0", "humidity": "1"}},
            "a",
            [3, 40],
            {"a": {T: 3, "humidity": 40}},
        ),
        (
            {"topic": "{sensor}", "units": {T: "°F", "humidity": "ratio"}},
            "a",
            {T: 68, "humidity": 0.57},
            {"a": {T: 20, "humidity": 57}},
        ),
        (
            {"topic": "{sensor}", "fields": {"temperature_unit": "u"}, "units": {T: "F"}},
            "a",
            {T: 276.55, "u": "K"},
            {"a": {T: 3.4}},
        ),
        (
            {"topic": "{hub}", "each": "probes.*", "sensor": "{hub}/{key}", "fields": {T: "t"}},
            "a",
            {"t": 99, "probes": {"in": {"t": 3}, "out": {"t": 4}, "door": {"open": True}}},
            {"a/in": {T: 3}, "a/out": {T: 4}},
        ),
        (
            {"topic": "h", "each": "*", "sensor": "{key}", "variable": T},
            "h",
            {"a": 3, "b": 4},
            {"a": {T: 3}, "b": {T: 4}},
        ),
    ],
)
def test_a_source_maps_a_reading(source, topic, payload, expected):
    decoded = decoder(readings=[source])(topic, payload)
    assert (values_by_sensor(decoded), decoded.drops) == (expected, [])


def test_probes_share_what_lies_outside_them():
    source = {"topic": "h", "each": "probes", "fields": {"sensor": "id", "time": "at"}}
    source |= {"time_format": "%d.%m.%Y %H:%M", "timezone": "Europe/Berlin"}
    decoded = decoder(readings=[source])("h", {"at": "15.01.2026 10:30", "probes": [{"id": 1, T: 3}, {T: 4}]})
    assert (decoded.facts, dropped(decoded)) == ([Reading("1", NOW, {T: 3})], {"no_name": 1})


def test_the_first_source_wins_but_one_topic_may_be_read_twice():
    probes = [{"topic": "h/pair", "sensor": name, "fields": {T: name}} for name in "ab"]
    decode = decoder(readings=[*probes, {"topic": "h/{sensor}"}])
    assert values_by_sensor(decode("h/pair", {"a": 1, "b": 2, T: 3})) == {"a": {T: 1}, "b": {T: 2}}


def test_default_topics_give_way_to_a_fixed_prefix():
    sources = [{"format": "esphome"}, {"topic": "{sensor...}"}, {"format": "home-assistant", "topic": "ha/#"}]
    decode = decoder(readings=sources)
    heard = [decode(f"{node}/sensor/study_temperature/state", 3).facts[0].sensor for node in ("ha", "esp")]
    assert heard == ["study", "esp/study"]


def test_the_more_exact_pattern_decides_the_kind():
    decode = decoder(readings=[{"topic": "{sensor...}"}])
    assert [decode(topic, "{}").kind for topic in ("forecasts/m/s", "a/m/s")] == ["forecast", "reading"]
    assert decode("$SYS/load", "1").drops == []


@pytest.mark.parametrize(
    ("source", "payload"),
    [
        (
            {"fields": {"issued": "run", "time": "x.at", T: "x.t"}},
            {"run": NOW, "x": {"at": [NOW + 1, NOW + 2], "t": [1, 2]}},
        ),
        (
            {"each": "points", "fields": {"issued": "run", "time": "at", T: "t"}},
            {"run": NOW, "points": [{"at": NOW + 1, "t": 1}, {"at": NOW + 2, "t": 2}]},
        ),
    ],
)
def test_a_source_maps_a_forecast_in_columns_or_rows(source, payload):
    decoded = decoder(forecasts=[{"topic": "f", "model": "m", "sensor": "s", **source}])("f", payload)
    assert decoded.facts == [Forecast("m", "s", NOW, {T: [1, 2]}, 0, [NOW + 1, NOW + 2])]


def test_a_bare_list_and_a_row_without_a_value_keep_their_steps():
    source = {"topic": "{model}/{sensor}", "variable": T, "step": "1h"}
    for payload, gap in (([1, None, 3], math.nan), ([{T: 1}, {}, {T: 3}], None)):
        assert decoder(forecasts=[source])("m/s", payload).facts == [
            Forecast("m", "s", None, {T: [1, gap, 3]}, HOUR)
        ]


def test_values_arrive_in_the_variables_own_unit_or_not_at_all():
    variables = {T: {"unit": "fahrenheit", "threshold": 2}, "humidity": {"unit": "pascals", "threshold": 99}}
    variables["co2"] = {"unit": "ppm", "threshold": 50}
    decode = decoder(variables=variables, readings=[{"format": "zigbee2mqtt"}])
    decoded = decode("zigbee2mqtt/a", {T: 20, "humidity": 50, "co2": 600})
    assert (values_by_sensor(decoded), dropped(decoded)) == ({"a": {T: 68, "co2": 600}}, {"wrong_unit": 1})


def test_pairing_is_that_of_the_first_source_that_heard_the_sensor():
    sources = [
        {"topic": "a/{sensor}"},
        {"topic": "b/{sensor}", "pairing": {"method": "mean"}},
        {"format": "shelly"},
    ]
    pairing_for = Decoder(parse_settings({"readings": sources})).pairing_for
    assert pairing_for(["x/events/rpc"]).method == "previous"
    assert pairing_for(["x/events/rpc", "b/x"]).method == "mean"
    assert pairing_for(["b/x", "a/x"]) is None
    assert pairing_for(["c"]) is None


def test_filters_cover_the_wanted_topics_and_no_others():
    chance = random.Random(1)
    topics = [
        "/".join(levels)
        for size in range(1, 5)
        for levels in itertools.product(["a", "b", "$c"], repeat=size)
    ]
    for _ in range(60):
        levels = [
            chance.choices(["a", "b", "$c", "+"], k=chance.randint(0, 3)) for _ in range(chance.randint(1, 4))
        ]
        given = ["/".join(x + ["#"] * (not x or chance.random() < 0.3)) for x in levels]
        filters, patterns = fewest_filters(given), list(map(Pattern, given))
        for topic in topics:
            wanted = [topic_matches_sub(text, topic) for text in given]
            assert [pattern.match(topic) is not None for pattern in patterns] == wanted
            assert any(wanted) == any(topic_matches_sub(text, topic) for text in filters)


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        (
            [{"format": "zigbee2mqtt"}, {"format": "esphome"}],
            ["zigbee2mqtt/#", "+/sensor/+/state", "homeassistant/sensor/+/+/config"],
        ),
        ([{"format": "home-assistant", "topic": "ha/#"}], ["ha/sensor/+/+"]),
        ([{"format": "zigbee2mqtt", "topic": "#"}, {"topic": "zigbee2mqtt/{sensor}"}], ["zigbee2mqtt/#"]),
    ],
)
def test_only_what_the_sources_read_is_subscribed_to(sources, expected):
    assert Decoder(parse_settings({"readings": sources, "forecasts": []})).filters == expected


@pytest.mark.parametrize(
    ("key", "source", "message"),
    [
        ("readings", {}, "topic: is missing"),
        ("readings", {"topic": "a/b+"}, "topic: + and # stand for whole levels"),
        ("readings", {"topic": "a/{sensor"}, "topic: write a capture"),
        ("readings", {"topic": "{a}/{a}"}, "topic: give each capture"),
        ("readings", {"topic": "{a...}/#"}, "topic: use only one"),
        ("readings", {"topic": "$share/g/a"}, "topic: $share parts"),
        ("readings", {"format": "nws"}, "format: 'nws' is not one of"),
        ("readings", {"format": "tasmota", "each": "a"}, "each: tasmota finds its own"),
        ("readings", {"topic": "a", "fields": {"temp": "t"}}, "fields.temp: write one of temperature"),
        ("readings", {"topic": "a", "units": {T: "percent"}}, "units.temperature: 'percent' cannot be"),
        ("readings", {"topic": "a", "timezone": "CEST"}, "timezone: 'CEST' is unknown"),
        ("readings", {"topic": "a", "time_format": "dd.mm.yyyy"}, "time_format: write a whole date"),
        ("readings", {"topic": "a", "time_format": "%Y %Y"}, "time_format: write a whole date"),
        ("forecasts", {"topic": "a", "every": "1h"}, "every: has no effect"),
        ("forecasts", {"url": "file:///KEY"}, "url: write https"),
        ("forecasts", {"url": "http://127.0.0.1/KEY", "topic": "a"}, "url: set either"),
        ("forecasts", {"url": "http://127.0.0.1/KEY", "format": "nws"}, "sensor: is missing"),
        ("forecasts", {"url": "http://127.0.0.1/", "headers": {"A": "KEY\nB: c"}}, "headers: write each"),
    ],
)
def test_a_bad_source_names_its_key(key, source, message):
    with pytest.raises(InputError, match=re.escape(f"{key}[0].{message}")) as error:
        Decoder(parse_settings({key: [source]}))
    assert "KEY" not in str(error.value)


@pytest.mark.parametrize("name", ["check-config", "run"])
def test_an_unknown_format_is_refused_before_anything_is_done(name, tmp_path):
    (file := tmp_path / "settings.yml").write_text(
        f"data_dir: {tmp_path / 'data'}\nreadings: [{{format: tasmot}}]"
    )
    result = command(name, "-c", file)
    assert (result.returncode, (tmp_path / "data").exists()) == (2, False)
    assert "readings[0].format: 'tasmot' is not one of native, tasmota" in result.stderr


def test_printed_settings_hold_no_keys():
    settings = parse_settings(
        {"forecasts": [{"url": "https://u:KEY@127.0.0.1/KEY?k=KEY", "headers": {"X": "KEY"}}]}
    )
    assert "KEY" not in describe_settings(settings) + repr(settings)
