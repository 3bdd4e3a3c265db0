"""Shapes that devices and hubs send, beyond each format's usual one."""

import json

import pytest

from pipeline.core.clock import DAY, HOUR
from pipeline.decode import Decoder
from pipeline.settings import parse_settings
from tests.support.messages import NOW, at, decoder, dropped, encode, values_by_sensor

T, H = "temperature", "humidity"
TELE = "tele/a/SENSOR"
ZIGBEE = {"Device": "0x1A2B", "Name": "pantry", "Temperature": 3, "LinkQuality": 9}
UPLINK = {"things-stack": "v3/x/devices/a/up", "chirpstack": "application/1/device/a/event/up"}


def readings(name, **source):
    return decoder(readings=[{"format": name, **source}])


def merged(decoded):
    assert decoded.drops == []
    sensors = {}
    for fact in decoded.facts:
        sensors.setdefault(fact.sensor, {}).update(fact.values)
    return sensors


def bus(*probes):
    return {name: {"Id": str(value), "Temperature": value} for name, value in probes}


def discovery(entity, **keys):
    return f"homeassistant/sensor/a/{entity}/config", {"stat_t": f"a/sensor/{entity}/state", **keys}


@pytest.mark.parametrize(
    ("name", "topic", "payload", "expected"),
    [
        ("tasmota", TELE, bus(("DS18B20", 3)), {"a": {T: 3}}),
        ("tasmota", TELE, bus(("DS18B20-2", 3)), {"a/DS18B20-2": {T: 3}}),
        ("tasmota", TELE, {"BME280_76": {"Temperature": 3}}, {"a/BME280_76": {T: 3}}),
        ("tasmota", TELE, {"SHT3X-0x44": {"Temperature": 3}}, {"a": {T: 3}}),
        ("tasmota", TELE, {"ATC04b555": {"mac": "a4c13804b555", "Temperature": 3}}, {"a/ATC04b555": {T: 3}}),
        ("tasmota", TELE, {"ANALOG": {"Temperature": 58}, "ENERGY": {"Power": 1}}, {}),
        (
            "tasmota",
            TELE,
            {"ANALOG": {"Temperature1": 40}, "AM2301": {"Temperature": 3}},
            {"a": {T: 3}, "a/ANALOG-1": {T: 40}},
        ),
        ("tasmota", TELE, {"TuyaSNS": {"Temperature": 3, "TempSet": 21}}, {"a": {T: 3}}),
        ("tasmota", TELE, {"0x1A2B": ZIGBEE}, {"pantry": {T: 3}}),
        ("tasmota", TELE, {"ZbReceived": ZIGBEE}, {"pantry": {T: 3}}),
        ("tasmota", TELE, ZIGBEE, {"pantry": {T: 3}}),
        ("tasmota", TELE, {"ZbReceived": {"0x1": {"Temperature": 3}}}, {"0x1": {T: 3}}),
        (
            "zigbee2mqtt",
            "zigbee2mqtt/a",
            {"temperature_l1": 3, "temperature_l2": 4, "humidity_l2": 9, "temperature_calibration": 1},
            {"a/l1": {T: 3}, "a/l2": {T: 4, H: 9}},
        ),
        ("zigbee2mqtt", "zigbee2mqtt/a/temperature_1", 3, {"a/1": {T: 3}}),
        ("zigbee2mqtt", "zigbee2mqtt/a", {"local_temperature": 30, "occupied_heating_setpoint": 21}, {}),
        *(
            (name, f"a/sensor/{entity}/state", 40, {})
            for name in ("esphome", "home-assistant")
            for entity in (
                "internal_temperature",
                "plug_device_temperature",
                "hall_target_temperature",
                "temperature_setpoint",
                "absolute_humidity",
                "dew_point_temperature",
                "lamp_color_temp",
            )
        ),
        ("home-assistant", "ha/sensor/attic_air_temperature/state", 3, {"attic": {T: 3}}),
        ("home-assistant", "ha/sensor/keller_luftfeuchtigkeit/state", 9, {"keller": {H: 9}}),
        ("esphome", "a/sensor/temperature_f/state", 68, {"a": {T: 20}}),
        ("esphome", "a/sensor/temperature_probe_f/state", 3, {"a/probe_f": {T: 3}}),
        ("esphome", "a/sensor/device_1_temperature/state", 3, {"a/device_1": {T: 3}}),
        ("esphome", "a/sensor/battery_room_temperature/state", 3, {"a/battery_room": {T: 3}}),
        ("home-assistant", "ha/sensor/a/state", {T: 3, H: 9}, {"a": {T: 3, H: 9}}),
        ("shelly", "shellypro3em-1/status/temperature:0", {"id": 0, "tC": 45}, {}),
        ("shelly", "a/status/bthomesensor:202", {"id": 202, "value": 17.2, "last_updated_ts": 1}, {}),
        (
            "shelly",
            "a/events/rpc",
            {"params": {"events": [{"event": "x"}, {"data": {"address": "7c:c6", T: 3, H: 9, "pid": 1}}]}},
            {"7c:c6": {T: 3, H: 9}},
        ),
        ("telegraf", "telegraf/a/x", {"name": "hddtemp", "fields": {T: 38}, "tags": {"device": "sda"}}, {}),
        ("telegraf", "telegraf/a/x", {"name": "weather", "fields": {T: 3}, "tags": {"forecast": "3h"}}, {}),
        (
            "telegraf",
            "telegraf/a/x",
            {"metrics": [{"fields": {T: n}, "tags": {"address": str(n), "host": "pi"}} for n in (1, 2)]},
            {"pi/1": {T: 1}, "pi/2": {T: 2}},
        ),
        ("telegraf", "telegraf/a/cpu", "cpu,host=a usage_idle=99 1", {}),
        ("things-stack", UPLINK["things-stack"], {"uplink_message": {"f_cnt": 3}}, {}),
        (
            "things-stack",
            UPLINK["things-stack"],
            {"uplink_message": {"normalized_payload": [{"soil": {T: 8}}, {"air": {T: 3}}]}},
            {"a": {T: 3}},
        ),
    ],
)
def test_a_message_on_its_own(name, topic, payload, expected):
    assert merged(readings(name)(topic, payload)) == expected


@pytest.mark.parametrize("name", UPLINK)
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"Temperature": 3, "RelativeHumidity": 9}, {"a": {T: 3, H: 9}}),
        ({"air_temperature": {"value": 68, "unit": "°F"}, T: 40}, {"a": {T: 20}}),
        ({"temperature_1": 3, "relative_humidity_12": 9}, {"a": {T: 3, H: 9}}),
        ({"temperature_1": 3, "temperature_2": 4}, {"a/1": {T: 3}, "a/2": {T: 4}}),
        ({"door": "open", "battery": 3}, {}),
    ],
)
def test_what_codecs_write(name, values, expected):
    uplink = {"uplink_message": {"frm_payload": "AA==", "decoded_payload": values}}
    payload = uplink if name == "things-stack" else {"data": "AA==", "object": values}
    assert merged(readings(name)(UPLINK[name], payload)) == expected


@pytest.mark.parametrize("name", UPLINK)
def test_an_uplink_that_makes_up_for_missed_ones(name):
    earlier = at("2026-01-15T09:00:00Z")
    values = {"history": [{"timestamp": earlier // 1000, T: 2, H: 40}, {T: 9}]}
    uplink = {"received_at": NOW, "uplink_message": {"decoded_payload": values}}
    decoded = readings(name)(
        UPLINK[name], uplink if name == "things-stack" else {"time": NOW, "object": values}
    )
    assert ([(fact.time, fact.values) for fact in decoded.facts], decoded.drops) == (
        [(earlier, {T: 2, H: 40})],
        [],
    )


def test_an_uplink_may_hold_earlier_measurements():
    earlier = "2026-01-15T09:00:00Z"
    uplink = {"normalized_payload": [{"air": {T: 3}}, {"time": earlier, "air": {T: 2}}]}
    facts = readings("things-stack")(
        UPLINK["things-stack"], {"received_at": NOW, "uplink_message": uplink}
    ).facts
    assert [(fact.time, fact.values[T]) for fact in facts] == [(NOW, 3), (at(earlier), 2)]


def test_own_fields_pick_from_an_uplink():
    decode = readings("chirpstack", fields={T: "object.TempC_DS"})
    payload = {"object": {"TempC_DS": 3, "TempC_SHT": 20, "Hum_SHT": 9}}
    assert merged(decode(UPLINK["chirpstack"], payload)) == {"a": {T: 3, H: 9}}


@pytest.mark.parametrize(
    ("name", "topic", "payload", "reason"),
    [
        ("chirpstack", UPLINK["chirpstack"], {"data": "AA=="}, "no_value"),
        ("telegraf", "telegraf/a/air", "air,host=a temperature=3 1", "malformed"),
        ("esphome", "a/sensor/temperature/state", 68, "wrong_unit"),
    ],
)
def test_a_sender_that_needs_setting_up_is_not_passed_over(name, topic, payload, reason):
    assert dropped(readings(name)(topic, payload)) == {reason: 1}


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    ("name", "earlier", "later", "expected"),
    [
        (
            "tasmota",
            (TELE, {"AM2301": {"Temperature": 20}} | bus(("DS18B20", 3))),
            ("stat/a/STATUS8", {"StatusSNS": bus(("DS18B20", 3))}),
            {"a/DS18B20": {T: 3}},
        ),
        (
            "tasmota",
            (TELE, bus(("DS18B20-1", 1), ("DS18B20-2", 2), ("DS18B20-3", 3))),
            (TELE, bus(("DS18B20-1", 2), ("DS18B20-2", 3))),
            {"a/DS18B20-2": {T: 2}, "a/DS18B20-3": {T: 3}},
        ),
        (
            "tasmota",
            (TELE, bus(("DS18B20-1", 1), ("DS18B20-2", 2))),
            (TELE, bus(("DS18B20", 2))),
            {"a/DS18B20-2": {T: 2}},
        ),
        (
            "tasmota",
            (TELE, bus(("DS18B20-1", 1), ("DS18B20-2", 2))),
            (TELE, bus(("DS18B20-1", 2), ("DS18B20-2", 7))),
            {"a/DS18B20-2": {T: 2}, "a/DS18B20-2-7": {T: 7}},
        ),
        (
            "chirpstack",
            (UPLINK["chirpstack"], {"object": {"temperatureSensor": {"1": 1, "2": 2}}}),
            (UPLINK["chirpstack"], {"object": {"temperatureSensor": {"2": 2}}}),
            {"a/2": {T: 2}},
        ),
        (
            "home-assistant",
            ("ha/sensor/a_temperature/unit_of_measurement", '"°F"'),
            ("ha/sensor/a_temperature/state", 41),
            {"a": {T: 5}},
        ),
        (
            "esphome",
            discovery("garten", dev_cla=T, unit_of_meas="°F"),
            ("a/sensor/garten/state", 41),
            {"a/garten": {T: 5}},
        ),
        ("esphome", discovery("esp", dev_cla=T, ent_cat="diagnostic"), ("a/sensor/esp/state", 41), {}),
        ("zigbee2mqtt", ("zigbee2mqtt/a", {T: 3}), ("zigbee2mqtt/a", {T: 3}), {}),
    ],
)
def test_what_a_device_said_earlier_holds(name, earlier, later, expected, restart):
    settings = parse_settings({"readings": [{"format": name}]})
    reader = Decoder(settings)
    reader.decode(earlier[0], encode(earlier[1]), NOW)
    if restart:
        reader = Decoder(settings, json.loads(json.dumps(reader.memory)))
    assert merged(reader.decode(later[0], encode(later[1]), NOW + DAY)) == expected


def test_a_fahrenheit_sensor_is_not_taken_for_celsius_on_a_cold_night():
    decode, topic = readings("shelly"), "shellies/a/sensor/temperature"
    assert dropped(decode(topic, 60)) == {"wrong_unit": 1}
    assert dropped(decode(topic, 41, NOW + 12 * HOUR)) == {"wrong_unit": 1}
    assert values_by_sensor(decode(topic, 41, NOW + 8 * DAY)) == {"a": {T: 41}}


@pytest.mark.parametrize("glitch", [85, 999])
def test_a_glitch_does_not_silence_a_celsius_sensor(glitch):
    decode, topic = readings("esphome"), "a/sensor/temperature/state"
    assert not decode(topic, glitch).facts
    assert values_by_sensor(decode(topic, 3)) == {"a": {T: 3}}


def test_rtl_433_topics_count_again_once_events_are_turned_off():
    decode = readings("rtl_433")
    decode("rtl_433/pi/events", {"model": "X", "id": 1, "temperature_C": 3})
    assert decode("rtl_433/pi/devices/X/1/temperature_C", 3, NOW + 2 * HOUR).facts


def test_memory_is_bounded_and_keeps_the_latest():
    reader = Decoder(parse_settings({"readings": [{"format": "zigbee2mqtt"}]}))
    reader.memory.update(dict.fromkeys(map(str, range(50_000))))
    reader.decode("zigbee2mqtt/a", encode({T: 3}), NOW)
    assert len(reader.memory) < 50_000
    assert ("0" in reader.memory, "49999" in reader.memory) == (False, True)
