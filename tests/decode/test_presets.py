import json
import math

import pytest

from benchmarks import formats
from pipeline.core.clock import HOUR
from pipeline.core.facts import NO_VALUE
from pipeline.decode.presets import PRESETS
from tests.support.machine import real_data
from tests.support.messages import NOW, at, decoder, dropped, values_by_sensor

T, H = "temperature", "humidity"


def readings(name, **source):
    return decoder(readings=[{"format": name, **source}])


def forecasts(name, payload, received=NOW, **source):
    return decoder(forecasts=[{"format": name, "topic": "f", "sensor": "s", **source}])(
        "f", payload, received
    )


def test_every_format_has_a_sample():
    assert {sample.name for sample in formats.readings()} >= set(PRESETS["reading"])
    assert {sample.name for sample in formats.forecasts(1)} >= set(PRESETS["forecast"])


@pytest.mark.parametrize(
    "sample", [*formats.readings(), *formats.forecasts(2)], ids=lambda sample: sample.name
)
def test_each_format_reads_on_its_default_topics(sample):
    decoded = decoder(**sample.settings)(sample.topic, sample.document)
    (fact,) = decoded.facts
    assert fact.sensor in ("shed", "Nexus-TH/2/7")
    assert fact.values[T] == (20.5 if decoded.kind == "reading" else [20.5, 20.75])
    assert getattr(fact, "times", None) in (None, [NOW + HOUR, NOW + 2 * HOUR])
    assert not decoded.drops


@pytest.mark.parametrize(
    ("name", "source", "topic", "payload", "expected"),
    [
        ("zigbee2mqtt", {"topic": "home/z2m/#"}, "home/z2m/a/b", {T: 3}, {"a/b": {T: 3}}),
        ("zigbee2mqtt", {"topic": "z2m/#"}, "z2m/a/set", {T: 3}, {}),
        ("zigbee2mqtt", {"topic": "z2m/{sensor...}"}, "z2m/bridge/x", {T: 3}, {}),
        (
            "zigbee2mqtt",
            {"topic": "zigbee2mqtt/0x1", "sensor": "garden"},
            "zigbee2mqtt/0x1",
            {T: 3},
            {"garden": {T: 3}},
        ),
        (
            "zigbee2mqtt",
            {"fields": {T: "local_temperature"}},
            "zigbee2mqtt/a",
            {"local_temperature": 3},
            {"a": {T: 3}},
        ),
        ("zigbee2mqtt", {}, "zigbee2mqtt/a/temperature", {T: 3}, {"a/temperature": {T: 3}}),
        (
            "tasmota",
            {"topic": "{sensor}/tele/SENSOR"},
            "a/tele/SENSOR",
            {"SHT3X": {"Temperature": 3}},
            {"a": {T: 3}},
        ),
        ("tasmota", {}, "tele/a/SENSOR", {"ENERGY": {"Power": 3}, "ESP32": {"Temperature": 50}}, {}),
        ("tasmota", {}, "tele/a/SENSOR", {"ANALOG": {"Temperature1": 3}}, {"a/ANALOG-1": {T: 3}}),
        (
            "tasmota",
            {},
            "tele/a/SENSOR",
            {"X": {"Temperature": 3}, "Y": {"Humidity": 9}},
            {"a": {T: 3, H: 9}},
        ),
        ("tasmota", {"fields": {T: "DewPoint"}}, "tele/a/SENSOR", {"X": {"DewPoint": 3}}, {"a": {T: 3}}),
        ("esphome", {}, "my-node/sensor/my_node_relative_humidity/state", 9, {"my-node": {H: 9}}),
        ("esphome", {}, "a/sensor/outside_temp/state", 3, {"a/outside": {T: 3}}),
        (
            "esphome",
            {"topic": "a/sensor/t1/state", "variable": T, "sensor": "b"},
            "a/sensor/t1/state",
            3,
            {"b": {T: 3}},
        ),
        ("home-assistant", {}, "ha/sensor/temp_hum_1_humidity/state", 9, {"temp_hum_1": {H: 9}}),
        ("home-assistant", {}, "ha/sensor/temp_hum_1_battery/state", 9, {}),
        ("home-assistant", {"units": {T: "C"}}, "ha/sensor/sauna_temperature/state", 80, {"sauna": {T: 80}}),
        ("shelly", {"units": {T: "F"}}, "shellies/a/sensor/temperature", 68, {"a": {T: 20}}),
        ("shelly", {"units": {T: "F"}}, "shellies/a/ext_temperature/1", 20, {"a/1": {T: 20}}),
        ("shelly", {}, "shellies/a/ext_temperature_f/1", 68, {}),
        ("shelly", {}, "a/status/temperature:100", {"id": 100, "tC": 3}, {"a/100": {T: 3}}),
        ("rtl_433", {}, "rtl_433/pi/devices/TPMS/Ford/1/temperature_C", 30, {}),
        (
            "rtl_433",
            {},
            "rtl_433/pi/events",
            {"model": "A b", "id": 0, "temperature_F": 68},
            {"A_b/0": {T: 20}},
        ),
        (
            "chirpstack",
            {},
            "application/1/device/a/event/up",
            {"object": {"temperatureSensor": {"2": 9, "1": 3}}},
            {"a/1": {T: 3}, "a/2": {T: 9}},
        ),
        ("telegraf", {}, "telegraf/a/cpu", {"fields": {"usage_idle": 99}}, {}),
    ],
)
def test_variants_of_each_device(name, source, topic, payload, expected):
    decoded = readings(name, **source)(topic, payload)
    merged = {}
    for fact in decoded.facts:
        merged.setdefault(fact.sensor, {}).update(fact.values)
    assert (merged, decoded.drops) == (expected, [])


def test_a_dead_zigbee_sensor_is_not_revived_by_the_hubs_cache():
    decode = readings("zigbee2mqtt")
    reports = [(0, 90), (1, 90), (30, 90), (31, 90), (32, 84)]
    heard = [
        decode("zigbee2mqtt/a", {T: 3, "linkquality": link}, NOW + hours * HOUR) for hours, link in reports
    ]
    assert [len(decoded.facts) for decoded in heard] == [1, 1, 0, 0, 1]


@pytest.mark.parametrize("cached", [{T: 3}, {T: 3.5}, {T: 3, "linkquality": None}])
@pytest.mark.parametrize("sensor", ["a", "never heard"])
def test_the_hubs_cache_is_known_by_its_missing_link_quality(cached, sensor):
    decode, topic = readings("zigbee2mqtt"), f"zigbee2mqtt/{sensor}"
    assert decode("zigbee2mqtt/a", {T: 3, "linkquality": 90}).facts
    assert [decode(topic, cached, NOW + hours * HOUR).facts for hours in (720, 721, 1500)] == [[]] * 3
    assert decode(topic, {T: 3, "linkquality": 90}, NOW + 1501 * HOUR).facts


def test_a_sensor_whose_link_quality_is_filtered_out_loses_only_one_report():
    decode = readings("zigbee2mqtt")
    decode("zigbee2mqtt/a", {T: 3, "linkquality": 90})
    assert [len(decode("zigbee2mqtt/a", {T: value}).facts) for value in (4, 5, 5)] == [0, 1, 1]


@pytest.mark.parametrize(
    ("name", "topic", "payload"),
    [
        ("zigbee2mqtt", "zigbee2mqtt/a", {T: 3, "sensor": "internal"}),
        ("tasmota", "tele/a/SENSOR", {"X": {"Temperature": 3, "Sensor": "internal"}}),
        ("rtl_433", "rtl_433/pi/events", {"model": "a", "temperature_C": 3, "sensor": 1}),
        ("telegraf", "telegraf/a/x", {"fields": {T: 3}, "sensor": "internal"}),
        ("home-assistant", "ha/sensor/a/state", {T: 3, "sensor": "dht22"}),
    ],
)
def test_a_devices_own_sensor_key_does_not_name_it(name, topic, payload):
    assert values_by_sensor(readings(name)(topic, payload)) == {"a": {T: 3}}


def test_a_sensor_key_names_it_where_the_source_says_so():
    decode = readings("zigbee2mqtt", fields={"sensor": "sensor"})
    assert values_by_sensor(decode("zigbee2mqtt/a", {T: 3, "sensor": "b"})) == {"b": {T: 3}}


@pytest.mark.parametrize("state", ["unavailable", "unknown"])
def test_a_sensor_may_say_that_it_has_no_value(state):
    decode, topic = readings("home-assistant"), "ha/sensor/study_temperature/state"
    decode(topic, 68)  # too hot to be trusted with a number
    assert (values_by_sensor(decoded := decode(topic, state)), decoded.drops) == (
        {"study": {T: NO_VALUE}},
        [],
    )


def test_a_weather_services_padding_is_no_point_but_a_hole_is():
    values = [None, 1, None, 3, None]
    times = [NOW + hours * HOUR for hours in range(1, 6)]
    documents = {
        "open-meteo": {"hourly": {"time": times, "temperature_2m": values}},
        "home-assistant": [{"datetime": x, T: y, H: None} for x, y in zip(times, values, strict=True)],
    }
    for name, document in documents.items():
        decoded = forecasts(name, document)
        assert (decoded.facts[0].values, decoded.drops) == ({T: [None, 1, math.nan, 3, None]}, [])
    (fact,) = forecasts("pandas", {"time": times, T: values}, model="m").facts
    assert fact.values == {T: [math.nan, 1, math.nan, 3, math.nan]}


def test_an_rtl_433_packet_counts_once():
    decode = readings("rtl_433")
    assert decode("rtl_433/pi/events", {"model": "X", "id": 1, "temperature_C": 3}).facts
    assert not decode("rtl_433/pi/devices/X/1/temperature_C", 3).facts
    assert values_by_sensor(decode("rtl_433/eventless/devices/X/1/temperature_C", 3)) == {"X/1": {T: 3}}


def test_home_assistant_attributes_settle_the_unit_and_the_variable():
    decode = readings("home-assistant")
    assert dropped(decode("ha/sensor/study_temperature/state", 68)) == {"wrong_unit": 1}
    decode("ha/sensor/study_temperature/unit_of_measurement", '"\\u00b0F"')
    assert values_by_sensor(decode("ha/sensor/study_temperature/state", 41)) == {"study": {T: 5}}
    assert not decode("ha/sensor/keller/state", 9).facts
    decode("ha/sensor/keller/device_class", '"humidity"')
    assert values_by_sensor(decode("ha/sensor/keller/state", 9)) == {"keller": {H: 9}}


def test_real_open_meteo_documents_across_a_clock_change():
    for hour, utc in (("0100", "2025-03-09T06:10Z"), ("0300", "2025-03-09T07:10Z")):
        document = json.loads(real_data(f"central_park/openmeteo_2025-03-09_{hour}.json").read_bytes())
        decoded = forecasts("open-meteo", document, at(utc))
        (fact,) = decoded.facts
        first = at(utc) + 50 * 60_000
        assert fact.times == list(range(first, first + len(fact.times) * HOUR, HOUR))
        start = at(document["hourly"]["time"][0] + "Z") - document["utc_offset_seconds"] * 1000
        fahrenheit = document["hourly"]["temperature_2m"][(first - start) // HOUR :]
        assert fact.values[T] == pytest.approx([(value - 32) / 1.8 for value in fahrenheit])
        assert not decoded.drops


def test_a_fixed_model_name_does_not_merge_several_models():
    hourly = {"time": [NOW // 1000 + 60], "temperature_2m_gfs": [1], "temperature_2m_icon": [2]}
    decoded = forecasts("open-meteo", {"hourly": hourly}, model="om")
    assert {fact.model: fact.values[T] for fact in decoded.facts} == {"om/gfs": [1], "om/icon": [2]}


@pytest.mark.parametrize(
    ("name", "payload"),
    [
        ("open-meteo", {"daily": {"time": ["2026-01-16"], "temperature_2m_max": [9]}}),
        ("openweathermap", {"list": [{"dt": NOW, "temp": {"max": 280}, H: 50}]}),
        ("nws", {"periods": [{"startTime": "2026-01-16T06:00Z", "endTime": "2026-01-16T18:00Z", T: 50}]}),
        (
            "home-assistant",
            [{"datetime": NOW + n * 12 * HOUR, "is_daytime": n % 2 == 0, T: 5} for n in range(4)],
        ),
    ],
)
def test_highs_and_lows_are_never_scored_as_points(name, payload):
    decoded = forecasts(name, payload)
    assert (decoded.facts, dropped(decoded)) == ([], {"daily_extremes": 1})


@pytest.mark.parametrize("orient", ["records", "split", "columns", "index", "table"])
@pytest.mark.parametrize("dates", ["iso", "epoch"])
@pytest.mark.parametrize("indexed", [True, False])
@pytest.mark.filterwarnings("ignore:.*epoch")
def test_frames_as_pandas_writes_them(orient, dates, indexed):
    pandas = pytest.importorskip("pandas")
    times = pandas.date_range("2026-01-15T10:30Z", periods=12, freq="h", name="time")
    frame = pandas.DataFrame({T: [x / 2 for x in range(12)], H: 50}, times)
    frame = frame if indexed and orient != "records" else frame.reset_index()
    payload = frame.to_json(orient=orient, date_format="iso" if orient == "table" else dates)
    (fact,) = forecasts("pandas", payload, model="m").facts
    assert fact.times == [NOW + hours * HOUR for hours in range(1, 13)]
    assert fact.values == {T: [x / 2 for x in range(12)], H: [50] * 12}


def test_row_numbers_are_not_times():
    payload = {T: {"0": 1, "1": 2}}
    assert dropped(forecasts("pandas", payload, model="m")) == {"bad_time": 2}
    (fact,) = forecasts("pandas", payload, model="m", step="1h").facts
    assert (fact.times, fact.step, fact.values) == (None, HOUR, {T: [1, 2]})


def test_nixtla_intervals_become_quantiles():
    columns = {"A": 68, "A-lo-80": 50, "A-hi-80": 86, "B-median": 41, "B-q-10": 32, "y": 0}
    rows = [{"unique_id": name, "ds": NOW + HOUR, "cutoff": NOW, **columns} for name in "ab"]
    decode = decoder(forecasts=[{"format": "nixtla", "units": {T: "F"}}])
    decoded = decode("forecasts/nixtla/temperature", rows)
    each = {"A": ([20], {0.1: [10], 0.9: [30]}), "B": ([5], {0.5: [5], 0.1: [0]})}
    found = {(x.sensor, x.model): (x.values[T], x.quantiles[T]) for x in decoded.facts}
    assert found == {(sensor, model): each[model] for sensor in "ab" for model in each}
    assert dropped(decode("forecasts/nixtla", rows)) == {"no_value": 1}


def hourly(**columns):
    return {"utc_offset_seconds": 3600, "hourly": {"time": [NOW // 1000 + 60, NOW // 1000 + 120], **columns}}


def rows(hours, **keys):
    return [{"datetime": NOW + n * HOUR, T: 5, **keys} for n in hours]


def frame(**columns):
    return [{"ds": NOW + HOUR, **columns}]


@pytest.mark.parametrize(
    ("name", "payload", "expected"),
    [
        ("open-meteo", hourly(temperature_2m=[1, None], relative_humidity_2m=[None] * 2), {"m": [1, None]}),
        ("open-meteo", hourly(temperature_2m=[1, 2], temperature_2m_member01=[8, 9]), {"m": [1, 2]}),
        *(
            (
                "open-meteo",
                hourly(temperature_2m_gfs=[1, 2], **{f"temperature_2m_{x}_gfs": [8, 9]}),
                {"m": [1, 2]},
            )
            for x in ("member01", "previous_day1", "max", "spread")
        ),
        ("open-meteo", [hourly(temperature_2m=[1, 2])], {"m": [1, 2]}),
        ("openweathermap", {"data": [{"dt": NOW // 1000 + 60, "temp": 278.15}], "next": "…"}, {"m": [5]}),
        ("home-assistant", rows([1, 2], templow=5), {"m": [5, 5]}),
        ("home-assistant", rows([1, 2, 3, 15]), {"m": [5] * 4}),
        ("nixtla", frame(A=1, **{"A-loc": 1, "A-scale": 9, "A-df": 3, "A-mu-1": 2}), {"m": [1]}),
        ("nixtla", frame(**{"A_ql0.5": 1, "A_ql0.9": 2}), {"m": [1]}),
        ("nixtla", [{"timestamp": NOW + HOUR, T: 9, "TimeGPT": 1, "index": 0}], {"m": [1]}),
        ("nixtla", frame(A=1, **{"big-scale": 2}), {"m/A": [1], "m/big-scale": [2]}),
    ],
)
def test_variants_of_each_forecast(name, payload, expected):
    decoded = forecasts(name, payload, model="m", **{"variable": T} if name == "nixtla" else {})
    assert ({fact.model: fact.values[T] for fact in decoded.facts}, decoded.drops) == (expected, [])


@pytest.mark.parametrize(
    ("name", "payload", "reason"),
    [
        ("open-meteo", hourly(temperature_2m_previous_day1=[1, 2]), "no_value"),
        ("openweathermap", {"data": [{"dt": NOW, "temp": {"max": 280}}]}, "daily_extremes"),
        ("openweathermap", {"list": [{"dt": NOW, "main": {"temp": x}} for x in (41, 68)]}, "wrong_unit"),
        ("home-assistant", rows([24, 48]), "daily_extremes"),
        ("home-assistant", rows([1, 3, 15, 27]), "daily_extremes"),
        ("home-assistant", rows([1, 2], temperature=68), "wrong_unit"),
    ],
)
def test_what_would_be_misread_is_refused(name, payload, reason):
    decoded = forecasts(name, payload)
    assert (decoded.facts, dropped(decoded)) == ([], {reason: 1})


def test_each_open_meteo_location_is_a_sensor():
    places = [hourly(temperature_2m=[1, 2]), hourly(temperature_2m=[3, 4]) | {"location_id": 1}]
    decoded = forecasts("open-meteo", places, aliases={"s/1": "roof"})
    assert values_by_sensor(decoded) == {"s/0": {T: [1, 2]}, "roof": {T: [3, 4]}}
    assert decoded.facts[0].times == [NOW + 60_000, NOW + 120_000]


def test_nixtla_series_may_be_named_by_the_index():
    payload = {"columns": ["ds", "A"], "index": ["a", "b"], "data": [[NOW + HOUR, 1], [NOW + HOUR, 2]]}
    decoded = decoder(forecasts=[{"format": "nixtla"}])("forecasts/nixtla/temperature", payload)
    assert values_by_sensor(decoded) == {"a": {T: [1]}, "b": {T: [2]}}
