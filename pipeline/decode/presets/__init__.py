"""The formats that `format:` can name. Each is one row here and, for what paths cannot say, one function."""

from typing import Any

from pipeline.core.clock import Duration
from pipeline.core.errors import InputError
from pipeline.core.facts import Kind
from pipeline.decode.presets import devices, entities, frames, hubs, lorawan, weather
from pipeline.decode.presets.context import Preset
from pipeline.settings import Pairing, Settings

NATIVE = Preset(units={})

# For formats whose temperature unit is the user's choice: it is taken to be the variable's own.
_OWN_TEMPERATURE = {"humidity": "percent"}


def _holding(tolerance: str) -> Pairing:
    """For devices that report only changes: a value holds until the next, or until a heartbeat is overdue."""
    return Pairing(method="previous", tolerance=Duration(tolerance))


def _weather_service(name: str, mark: bytes, **more: Any) -> dict[str, Preset]:
    topics = (f"forecasts/{name}/{{sensor}}",)
    return {name: Preset(topics, marks=(mark,), model=name, is_weather_service=True, **more)}


_READINGS = {
    "native": NATIVE,
    "tasmota": Preset(
        topics=("tele/{sensor}/SENSOR", "stat/{sensor}/STATUS8", "stat/{sensor}/STATUS10"),
        other_topics=("{sensor}/tele/SENSOR", "tele/{sensor...}/SENSOR", "tele/{sensor...}/ZbReceived"),
        marks=(b'"TempUnit"', b'"LinkQuality"'),
        reshape=devices.tasmota,
        starts_in_1970=True,
    ),
    "zigbee2mqtt": Preset(
        topics=("zigbee2mqtt/{sensor...}",),
        ignore=(
            "zigbee2mqtt/bridge/#",
            *(f"zigbee2mqtt/{{device...}}/{end}" for end in ("availability", "set", "get", "set/+", "get/+")),
        ),
        marks=(b'"linkquality"',),
        reshape=hubs.zigbee2mqtt,
        fields={"time": "last_seen"},
        pairing=_holding(hubs.ZIGBEE_SILENCE.text),
    ),
    "esphome": Preset(
        topics=("{node}/sensor/{entity}/state",),
        discovery="homeassistant/sensor/+/{discovered}/config",
        reshape=entities.esphome,
    ),
    "shelly": Preset(
        topics=(
            "shellies/{sensor}/sensor/{variable}",
            "shellies/{sensor}/ext_{variable}/{probe}",
            "{sensor}/events/rpc",
            "{sensor}/status/{variable}:{probe}",
        ),
        marks=(b'"tC"', b'"rh"', b'"shelly-blu"'),
        reshape=devices.shelly,
        units=_OWN_TEMPERATURE,
        pairing=_holding("3h"),
        starts_in_1970=True,
    ),
    "rtl_433": Preset(
        topics=("rtl_433/{gateway}/events", "rtl_433/{gateway}/devices/{device...}/{key}"),
        marks=(b'"temperature_',),
        reshape=hubs.rtl_433,
        starts_in_1970=True,
    ),
    "home-assistant": Preset(
        topics=("+/sensor/{entity}/{attribute}",),
        reshape=entities.home_assistant,
        units=_OWN_TEMPERATURE,
        pairing=_holding("3h"),
    ),
    "things-stack": Preset(
        topics=("v3/+/devices/{sensor}/up",),
        reshape=lorawan.things_stack,
        fields={"sensor": "end_device_ids.device_id", "time": "time received_at uplink_message.received_at"},
    ),
    "chirpstack": Preset(
        topics=("application/+/device/{sensor}/event/up",),
        reshape=lorawan.chirpstack,
        fields={"sensor": "deviceInfo.deviceName deviceName"},
    ),
    "telegraf": Preset(
        topics=("telegraf/{sensor}/#",),
        marks=(b'"fields"',),
        reshape=hubs.telegraf,
        fields={"time": "timestamp", "*": "fields.{}"},
        units=_OWN_TEMPERATURE,
    ),
}

_FORECASTS = {
    "native": NATIVE,
    **_weather_service("open-meteo", b'"utc_offset_seconds"', reshape=weather.open_meteo),
    **_weather_service(
        "met-norway",
        b'"timeseries"',
        each="properties.timeseries",
        fields={
            "issued": "properties.meta.updated_at",
            "temperature": "data.instant.details.air_temperature",
            "temperature_unit": "properties.meta.units.air_temperature",
            "humidity": "data.instant.details.relative_humidity",
            "*": "data.instant.details.{}",
        },
    ),
    **_weather_service(
        "openweathermap",
        b'"dt"',
        reshape=weather.openweathermap,
        fields={"time": "dt", "temperature": "temp"},
    ),
    **_weather_service(
        "nws",
        b'"periods"',
        reshape=weather.nws,
        fields={
            "time": "startTime",
            "temperature": "temperature.value temperature",
            "temperature_unit": "temperature.unitCode temperatureUnit",
            "humidity": "relativeHumidity.value",
            "*": "{}.value",
        },
    ),
    **_weather_service(
        "home-assistant",
        b'"datetime"',
        reshape=weather.home_assistant,
        fields={"time": "datetime"},
        units=_OWN_TEMPERATURE,
    ),
    "pandas": Preset(
        topics=("forecasts/{model}/{sensor}",),
        reshape=frames.pandas,
        fields={"time": " ".join([*frames.TIME_COLUMNS, "index"])},
        units={},
    ),
    "nixtla": Preset(
        topics=("forecasts/nixtla", "forecasts/nixtla/{variable}"),
        marks=(b'"ds"',),
        reshape=frames.nixtla,
        units={},
    ),
}

PRESETS: dict[Kind, dict[str, Preset]] = {"reading": _READINGS, "forecast": _FORECASTS}


def check_formats(settings: Settings) -> None:
    """The settings cannot check this themselves, since they know no preset."""
    for presets, key in ((_READINGS, "readings"), (_FORECASTS, "forecasts")):
        for index, source in enumerate(getattr(settings, key)):
            path = f"{key}[{index}]"
            if source.format not in presets:
                raise InputError(f"{path}.format: {source.format!r} is not one of {', '.join(presets)}")
            if presets[source.format].is_weather_service and source.url and source.sensor is None:
                raise InputError(f"{path}.sensor: is missing; name the sensor to score it against")
