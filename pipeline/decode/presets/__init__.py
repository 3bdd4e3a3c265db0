"""The formats that `format:` can name, as data. Code stands in only for what a path cannot say."""

from pipeline.core.clock import Duration
from pipeline.core.facts import Kind
from pipeline.decode.presets import devices, entities, frames, hubs, lorawan, weather
from pipeline.decode.presets.base import Preset
from pipeline.settings import Pairing

NATIVE = Preset(units={})

# Where the temperature is in whichever unit its owner chose, that is taken to be the variable's.
_OWN_TEMPERATURE = {"humidity": "percent"}


def _holding(tolerance: str) -> Pairing:
    """For devices that report only changes: a value holds until the next, or until a heartbeat is overdue."""
    return Pairing(method="previous", tolerance=Duration(tolerance))


_READINGS = {
    "native": NATIVE,
    "tasmota": Preset(
        topics=("tele/{sensor}/SENSOR", "stat/{sensor}/STATUS8", "stat/{sensor}/STATUS10"),
        other_topics=("{sensor}/tele/SENSOR", "tele/{sensor...}/SENSOR", "tele/{sensor...}/ZbReceived"),
        reshape=devices.tasmota,
        shares_topics=True,
        starts_in_1970=True,
    ),
    "zigbee2mqtt": Preset(
        topics=("zigbee2mqtt/{sensor...}",),
        ignore=(
            "zigbee2mqtt/bridge/#",
            *(f"zigbee2mqtt/{{device...}}/{end}" for end in ("availability", "set", "get", "set/+", "get/+")),
        ),
        reshape=hubs.zigbee2mqtt,
        fields={"time": "last_seen"},
        pairing=_holding(hubs.ZIGBEE_SILENCE.text),
        shares_topics=True,
    ),
    "esphome": Preset(
        topics=("{node}/sensor/{entity}/state",),
        discovery="homeassistant/sensor/+/{discovered}/config",
        reshape=entities.esphome,
        shares_topics=True,
    ),
    "shelly": Preset(
        topics=(
            "shellies/{sensor}/sensor/{variable}",
            "shellies/{sensor}/ext_{variable}/{probe}",
            "{sensor}/events/rpc",
            "{sensor}/status/{variable}:{probe}",
        ),
        reshape=devices.shelly,
        units=_OWN_TEMPERATURE,
        pairing=_holding("3h"),
        shares_topics=True,
        starts_in_1970=True,
    ),
    "rtl_433": Preset(
        topics=("rtl_433/{gateway}/events", "rtl_433/{gateway}/devices/{device...}/{key}"),
        reshape=hubs.rtl_433,
        shares_topics=True,
        starts_in_1970=True,
    ),
    "home-assistant": Preset(
        topics=("+/sensor/{entity}/{attribute}",),
        reshape=entities.home_assistant,
        units=_OWN_TEMPERATURE,
        pairing=_holding("3h"),
        shares_topics=True,
    ),
    "things-stack": Preset(
        topics=("v3/+/devices/{sensor}/up",),
        reshape=lorawan.things_stack,
        fields={"sensor": "end_device_ids.device_id", "time": "time received_at uplink_message.received_at"},
        shares_topics=True,
    ),
    "chirpstack": Preset(
        topics=("application/+/device/{sensor}/event/up",),
        reshape=lorawan.chirpstack,
        fields={"sensor": "deviceInfo.deviceName deviceName"},
        shares_topics=True,
    ),
    "telegraf": Preset(
        topics=("telegraf/{sensor}/#",),
        reshape=hubs.telegraf,
        fields={"time": "timestamp", "*": "fields.{}"},
        units=_OWN_TEMPERATURE,
        shares_topics=True,
    ),
}

_FORECASTS = {
    "native": NATIVE,
    "open-meteo": Preset(
        topics=("forecasts/open-meteo/{sensor}",),
        model="open-meteo",
        reshape=weather.open_meteo,
        is_weather_service=True,
    ),
    "met-norway": Preset(
        topics=("forecasts/met-norway/{sensor}",),
        model="met-norway",
        each="properties.timeseries",
        fields={
            "issued": "properties.meta.updated_at",
            "temperature": "data.instant.details.air_temperature",
            "temperature_unit": "properties.meta.units.air_temperature",
            "humidity": "data.instant.details.relative_humidity",
            "*": "data.instant.details.{}",
        },
        is_weather_service=True,
    ),
    "openweathermap": Preset(
        topics=("forecasts/openweathermap/{sensor}",),
        model="openweathermap",
        reshape=weather.openweathermap,
        fields={"time": "dt", "temperature": "temp"},
        is_weather_service=True,
    ),
    "nws": Preset(
        topics=("forecasts/nws/{sensor}",),
        model="nws",
        reshape=weather.nws,
        fields={
            "time": "startTime",
            "temperature": "temperature.value temperature",
            "temperature_unit": "temperature.unitCode temperatureUnit",
            "humidity": "relativeHumidity.value",
            "*": "{}.value",
        },
        is_weather_service=True,
    ),
    "home-assistant": Preset(
        topics=("forecasts/home-assistant/{sensor}",),
        model="home-assistant",
        reshape=weather.home_assistant,
        fields={"time": "datetime"},
        units=_OWN_TEMPERATURE,
        is_weather_service=True,
    ),
    "pandas": Preset(
        topics=("forecasts/{model}/{sensor}",),
        reshape=frames.pandas,
        fields={"time": " ".join([*frames.TIME_COLUMNS, "index"])},
        units={},
    ),
    "nixtla": Preset(
        topics=("forecasts/nixtla", "forecasts/nixtla/{variable}"), reshape=frames.nixtla, units={}
    ),
}

PRESETS: dict[Kind, dict[str, Preset]] = {"reading": _READINGS, "forecast": _FORECASTS}
