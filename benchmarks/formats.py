"""CPU time to decode one message of each format, and how that grows with a forecast's length."""

import json
import statistics
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from pipeline.core.clock import HOUR, format_time
from pipeline.core.facts import Forecast
from pipeline.decode import Decoder
from pipeline.settings import parse_settings

NOW = 1_768_469_400_000
STAMP = format_time(NOW)


class Sample(NamedTuple):
    name: str
    settings: dict[str, Any]
    topic: str
    document: Any


def readings() -> Iterator[Sample]:
    """Each reads as 20.5 degrees."""
    air = {"temperature": 20.5, "humidity": 48.5}
    radio = [{"gateway_ids": {"gateway_id": "roof"}, "timestamp": 29110001, "rssi": -98, "snr": 6.5}]
    probe = {"Temperature": 20.5, "Humidity": 48.5, "DewPoint": 9.3}
    status = {"ts": NOW / 1000, "humidity:0": {"id": 0, "rh": 48.5}, "temperature:0": {"id": 0, "tC": 20.5}}
    uplink = {"f_port": 2, "frm_payload": "AAECAw==", "decoded_payload": air, "rx_metadata": radio}
    messages = {
        "tasmota": ("tele/shed/SENSOR", {"Time": STAMP[:-1], "AM2301": probe, "TempUnit": "C"}),
        "zigbee2mqtt": ("zigbee2mqtt/shed", {"battery": 87, "linkquality": 132, "voltage": 2985, **air}),
        "esphome": ("shed/sensor/shed_temperature/state", 20.5),
        "shelly": ("shed/events/rpc", {"src": "shed", "method": "NotifyFullStatus", "params": status}),
        "rtl_433": (
            "rtl_433/pi/events",
            {
                "time": STAMP,
                "model": "Nexus-TH",
                "id": 7,
                "channel": 2,
                "temperature_C": 20.5,
                "humidity": 48,
            },
        ),
        "home-assistant": ("homeassistant/sensor/shed_temperature/state", 20.5),
        "things-stack": (
            "v3/farm@ttn/devices/shed/up",
            {"end_device_ids": {"device_id": "shed"}, "received_at": STAMP, "uplink_message": uplink},
        ),
        "chirpstack": (
            "application/1/device/00aa/event/up",
            {"time": STAMP, "deviceInfo": {"deviceName": "shed"}, "object": air, "rxInfo": radio},
        ),
        "telegraf": (
            "telegraf/pi/air",
            {"fields": air, "tags": {"sensor": "shed"}, "timestamp": NOW // 1000},
        ),
    }
    yield Sample("native", {}, "sensors/shed", {"time": STAMP, **air})
    mapping = {"topic": "home/{sensor}", "fields": {"temperature": "air.t"}, "units": {"temperature": "F"}}
    yield Sample(
        "mapped by `fields`", {"readings": [mapping]}, "home/shed", {"time": STAMP, "air": {"t": 68.9}}
    )
    for name, (topic, document) in messages.items():
        yield Sample(name, {"readings": [{"format": name}]}, topic, document)


def forecasts(length: int) -> Iterator[Sample]:
    """Each has this many points, an hour apart from an hour after NOW, and starts at 20.5 degrees."""
    points = [(NOW + (i + 1) * HOUR, 20.5 + i % 9 / 4, 48.5 + i % 7) for i in range(length)]
    rows = [(format_time(time), t, h) for time, t, h in points]
    times, temperature, humidity = map(list, zip(*rows, strict=True))
    air = {"temperature": temperature, "humidity": humidity}
    hourly = {
        "time": [x[:16] for x in times],
        "temperature_2m": temperature,
        "relative_humidity_2m": humidity,
    }
    series = [
        {"time": x, "data": {"instant": {"details": {"air_temperature": t, "relative_humidity": h}}}}
        for x, t, h in rows
    ]
    periods = [
        {
            "startTime": x,
            "temperature": t * 1.8 + 32,
            "temperatureUnit": "F",
            "relativeHumidity": {"value": h},
        }
        for x, t, h in rows
    ]
    documents = {
        "open-meteo": {"utc_offset_seconds": 0, "hourly_units": {"temperature_2m": "°C"}, "hourly": hourly},
        "met-norway": {"properties": {"meta": {"updated_at": STAMP}, "timeseries": series}},
        "openweathermap": {
            "list": [{"dt": x // 1000, "main": {"temp": t + 273.15, "humidity": h}} for x, t, h in points]
        },
        "nws": {"properties": {"updateTime": STAMP, "periods": periods}},
        "home-assistant": {
            "weather.home": {
                "forecast": [{"datetime": x, "temperature": t, "humidity": h} for x, t, h in rows]
            }
        },
        "pandas": [{"time": x, "temperature": t, "humidity": h} for x, t, h in points],
        "nixtla": [
            {"unique_id": "shed", "ds": x, "ETS": t, "ETS-lo-80": t - 1, "ETS-hi-80": t + 1}
            for x, t, _ in rows
        ],
    }
    yield Sample("native", {}, "forecasts/ets/shed", {"issued": STAMP, "step": "1h", **air})
    yield Sample("native, with `time`", {}, "forecasts/ets/shed", {"issued": STAMP, "time": times, **air})
    for name, document in documents.items():
        topic = f"forecasts/{name}/{'temperature' if name == 'nixtla' else 'shed'}"
        yield Sample(name, {"forecasts": [{"format": name}]}, topic, document)


def microseconds(sample: Sample, length: int = 1) -> float:
    decode = Decoder(parse_settings(sample.settings)).decode
    payload = json.dumps(sample.document).encode()
    decoded = decode(sample.topic, payload, NOW)
    (fact,) = decoded.facts
    values = fact.values["temperature"] if isinstance(fact, Forecast) else [fact.values["temperature"]]
    if decoded.drops or values[0] != 20.5 or len(values) != length:
        raise SystemExit(f"{sample.name} was misread: {decoded}")
    calls, rounds = max(1, 2000 // length), []
    for _ in range(9):
        start = time.process_time()
        for _ in range(calls):
            decode(sample.topic, payload, NOW)
        rounds.append((time.process_time() - start) / calls * 1e6)
    return statistics.median(rounds)


def main() -> None:
    print("| reading format | µs a message |\n|---|--:|")
    for sample in readings():
        print(f"| {sample.name} | {microseconds(sample):.1f} |")
    print("\n| forecast format | µs for 24 points | µs a point at 5,000 points |\n|---|--:|--:|")
    for short, long in zip(forecasts(24), forecasts(5000), strict=True):
        print(f"| {short.name} | {microseconds(short, 24):.1f} | {microseconds(long, 5000) / 5000:.2f} |")


if __name__ == "__main__":
    main()
