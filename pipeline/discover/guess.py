"""Sources that might read a topic, likeliest first. A guess counts only once it has read a real message."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import UTC
from itertools import islice
from typing import Any

from pipeline.core.facts import Kind
from pipeline.core.units import unit_named
from pipeline.decode.outcome import UnusableError
from pipeline.decode.payload import parse_payload
from pipeline.decode.presets import PRESETS
from pipeline.decode.presets.entities import OTHER_THINGS
from pipeline.decode.times import parse_time
from pipeline.decode.values import parse_number
from pipeline.settings import Settings

Guess = tuple[Kind, dict[str, Any]]

_BY_TOPIC = ("tasmota", "zigbee2mqtt", "shelly", "rtl_433", "things-stack", "chirpstack", "telegraf")
# Marks that give a format away under another prefix, or on a topic of the user's choice.
_READING_MARKS = {
    "tasmota": (b'"TempUnit"', b'"LinkQuality"'),
    "zigbee2mqtt": (b'"linkquality"',),
    "shelly": (b'"tC"', b'"rh"', b'"shelly-blu"'),
    "telegraf": (b'"fields"',),
    "rtl_433": (b'"temperature_',),
}
_FORECAST_MARKS = {
    "open-meteo": b'"utc_offset_seconds"',
    "met-norway": b'"timeseries"',
    "openweathermap": b'"dt"',
    "nws": b'"periods"',
    "home-assistant": b'"datetime"',
    "nixtla": b'"ds"',
}
_STATESTREAM = re.compile(r"(.+)/sensor/[^/]+/(?:last_updated|friendly_name|unit_of_measurement)")
_STATESTREAM_PREFIXES = {"homeassistant", "home-assistant", "hass", "ha", "statestream"}
# Commands, discovery, and the other topics of known devices. A temperature there is a set-point or a relay's.
_HOUSEKEEPING = re.compile(
    r"(?:shellies|cmnd|stat|rtl_433|tasmota/discovery)/.*|.*/(?:config|set|command|LWT|STATE)"
    r"|.*/(?:climate|number)/[^/]+/(?:[^/]+/)?state|.*/status/\w+:\d+"
)
_SPELLINGS = {
    "temperature": re.compile(r"(?:air)?(?:temp|temperature|temperatur|tmp)(?:deg)?(?P<unit>[cfk])?"),
    "humidity": re.compile(r"(?:rel|relative)?(?:hum|humid|humidity|rh)(?:pct|percent)?(?P<unit>)"),
}
_TIME_KEYS = {"time", "timestamp", "ts", "datetime"}
_UNIT_KEY = re.compile(r"(?:temp|temperature)?(?:units?|scale)|unitofmeasurement")
_NAME_KEY = re.compile(r"(?:sensor|device|node|station)(?:id|name)?|mac|address|room|location|id")
_NOT_NAMES = {"state", "status", "data", "json", "sensor", "sensors", "telemetry", "value", "up", ""}
_SCALES = ("celsius", "fahrenheit", "kelvin")
_MOST_LEAVES = 500
_FLEET = 5


class Guesser:
    def __init__(self, settings: Settings, topics: Collection[str]) -> None:
        self._settings = settings
        self._statestreams = {found[1] for topic in topics if (found := _STATESTREAM.fullmatch(topic))}
        self._statestreams |= _STATESTREAM_PREFIXES
        places = {tuple(self._place(topic)) for topic in topics}
        self._name_count = Counter(place[-1] for place in places if place)
        self._ending_count = Counter(topic.partition("/")[2] for topic in topics)

    def guesses(self, topic: str, payload: bytes, sensors: Collection[str]) -> Iterator[Guess]:
        yield from (("reading", {"format": name}) for name in _BY_TOPIC)
        prefix, found, _ = topic.rpartition("/sensor/")
        if topic.endswith("/config"):  # it gives no reading, but says what another topic holds
            yield "reading", {"format": "esphome"}
        elif found and prefix in self._statestreams:
            yield "reading", {"format": "home-assistant", "topic": f"{prefix}/#"}
        elif found:
            moved = {"topic": f"{prefix.rpartition('/')[0]}/#"} if "/" in prefix else {}
            yield "reading", {"format": "esphome", **moved}
        for name, marks in _READING_MARKS.items():
            if any(mark in payload for mark in marks):
                yield from (("reading", {"format": name, "topic": x}) for x in moved_topics(name, topic))
        if self.is_housekeeping(topic):
            return
        if b"[" in payload or payload.count(b"{") > 1 or b'"issued"' in payload:
            yield from (("forecast", source) for source in _forecast_sources(topic, payload, sensors))
        if source := self._mapping(topic, payload):
            yield "reading", source

    def is_housekeeping(self, topic: str) -> bool:
        in_statestream = topic.rsplit("/", 3)[0] in self._statestreams and topic.count("/") > 2
        return in_statestream or bool(_HOUSEKEEPING.fullmatch(topic))

    def _mapping(self, topic: str, payload: bytes) -> dict[str, Any] | None:
        """A source written from scratch, by the names of the payload's keys or of the topic's last level."""
        try:
            document = parse_payload(payload, self._settings.limits)
        except UnusableError:
            return None
        bare = type(document) is not dict
        fields: dict[str, str] = {}
        units: dict[str, str] = {}
        names: list[str] = []
        leaves = [("", topic.rpartition("/")[2], document)] if bare else _leaves(document, "")
        for path, key, value in islice(leaves, _MOST_LEAVES):
            owner = self._place(topic)[-1:] if bare else path.split(".")[-2:-1]
            if key == "value":  # of whatever it stands under
                key, owner = [*topic.split("/"), *path.split(".")][-2], [*self._place(topic)[-1:], *owner]
            variable, unit = self._variable(key)
            if not OTHER_THINGS.isdisjoint(word.lower() for word in owner):
                continue
            if variable and variable not in fields and parse_number(value) is not None:
                fields[variable] = path
                units |= {variable: unit} if unit else {}
            elif key.lower() in _TIME_KEYS and (parse_time(value, UTC, 0) or 0) > 10**12:
                fields.setdefault("time", path)
            elif _UNIT_KEY.fullmatch(_word(key)) and unit_named(str(value)) in _SCALES:
                fields.setdefault("temperature_unit", path)
            elif path == key and _names_device(key, value, topic):
                names.append(f"{{{key}}}")
        if "temperature" in units or "temperature" not in fields:
            fields.pop("temperature_unit", None)
        if not fields.keys() - {"time"} or not (place := self._place(topic)):
            return None
        source: dict[str, Any] = {"topic": topic, "sensor": "/".join([*place, *names])}
        # A wildcard in the first level takes in strangers, which only a fleet makes worth it.
        is_pattern = len(place) > 1 or self._ending_count[topic.partition("/")[2]] >= _FLEET
        if is_pattern and self._name_count[place[-1]] == 1 and not names:
            source = {"topic": "/".join([*place[:-1], "{sensor}", *topic.split("/")[len(place) :]])}
        more = (
            {"variable": next(iter(fields))}
            if bare
            else {"fields": {x: y for x, y in fields.items() if x != y}}
        )
        return source | {key: value for key, value in {**more, "units": units}.items() if value}

    def _variable(self, key: str) -> tuple[str | None, str | None]:
        for variable, spelling in _SPELLINGS.items():
            if found := spelling.fullmatch(_word(key)):
                return variable, {"f": "fahrenheit", "k": "kelvin"}.get(found["unit"])
        return next((name for name in self._settings.variables if name.lower() == key.lower()), None), None

    def _place(self, topic: str) -> list[str]:
        """The topic's levels up to the last that could name a sensor."""
        levels = topic.split("/")
        while levels and (levels[-1].lower() in _NOT_NAMES or self._variable(levels[-1])[0]):
            levels.pop()
        return levels


def moved_topics(preset: str, topic: str) -> Iterator[str]:
    """Settings of `topic` under which a readings format might own a topic that is not its usual one."""
    levels = topic.split("/")
    for count in range(min(len(levels), 8)):
        ends = [*PRESETS["reading"][preset].other_topics, *["#"] * (count > 0)]
        yield from ("/".join([*levels[:count], end]) for end in ends)


def _forecast_sources(topic: str, payload: bytes, sensors: Collection[str]) -> Iterator[dict[str, Any]]:
    levels = topic.split("/")
    only = next(iter(sensors)) if len(sensors) == 1 else "YOUR-SENSOR"
    sensor = next((level for level in levels if level in sensors), only)
    model = next((level for level in reversed(levels) if level != sensor), "model")
    for name, mark in _FORECAST_MARKS.items():
        if mark in payload:
            more = {"variable": "temperature"} if name == "nixtla" else {"sensor": sensor}
            yield {"format": name, "topic": topic, **more}
    yield {"topic": topic}
    yield {"topic": topic, "sensor": sensor, "model": model}
    yield {"format": "pandas", "topic": topic, "sensor": sensor, "model": model}


def _word(key: str) -> str:
    return re.sub("[^a-z0-9]", "", key[:40].lower())


def _names_device(key: str, value: Any, topic: str) -> bool:
    """Whether the key may tell apart devices on one topic. A numeric or long `id` may be a message's."""
    name = _word(str(value))
    if type(value) not in (str, int) or not key.isidentifier() or not _NAME_KEY.fullmatch(_word(key)):
        return False
    is_in_topic = name in map(_word, topic.split("/"))
    return bool(name) and not is_in_topic and (key != "id" or (not name.isdecimal() and len(name) < 24))


def _leaves(node: dict[str, Any], prefix: str) -> Iterator[tuple[str, str, Any]]:
    """(path, key, value), a level's own values first."""
    for key, value in sorted(node.items(), key=lambda item: type(item[1]) is dict):
        path = prefix + key[:200].replace(".", "\\.")
        if type(value) is dict:
            yield from _leaves(value, f"{path}.")
        else:
            yield path, key, value
