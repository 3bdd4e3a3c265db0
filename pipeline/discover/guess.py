"""Sources that might read a topic, likeliest first. A guess counts only once it has read a real message."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC
from itertools import islice
from typing import Any

from pipeline.core.facts import Kind
from pipeline.core.timestamps import parse_time
from pipeline.core.units import unit_named
from pipeline.core.vocabulary import Meaning, Vocabulary
from pipeline.decode.keys import TIME_KEY, UNIT_KEY, leaves
from pipeline.decode.outcome import UnusableError
from pipeline.decode.payload import parse_payload
from pipeline.decode.presets import PRESETS
from pipeline.decode.values import parse_number
from pipeline.discover.listen import Recording
from pipeline.settings import Settings

Source = dict[str, Any]
Guess = tuple[Kind, list[Source]]
"""Several sources read one topic where its messages hold several sensors."""

_NAMED_FOR_ENTITIES = ("esphome", "home-assistant")
_STATESTREAM = re.compile(r"(.+)/sensor/[^/]+/(?:last_updated|friendly_name|unit_of_measurement)")
_STATESTREAM_PREFIXES = {"homeassistant", "home-assistant", "hass", "ha", "statestream"}
# Commands, discovery, and the other topics of known devices. A temperature there is a set-point or a relay's.
_HOUSEKEEPING = re.compile(
    r"(?:shellies|cmnd|stat|rtl_433|tasmota/discovery)/.*|.*/(?:config|set|command|LWT|STATE)"
    r"|.*/(?:climate|number)/[^/]+/(?:[^/]+/)?state|.*/status/\w+:\d+"
)
_TEMPLATE = re.compile(r"\{\{ *value(?:_json\.([\w.]+))? *(?:\| *(?:float|is_defined) *)?\}\}")
_SIDES = {"in": "inside", "out": "outside"}
_NAME_KEY = re.compile(r"(?:sensor|device|node|station)(?:id|name)?|mac|address|room|location|id")
_NOT_NAMES = {"state", "status", "data", "json", "sensor", "sensors", "telemetry", "value", "up", ""}
_MOST_LEAVES = 500
_FLEET = 5


class Guesser:
    def __init__(self, settings: Settings, recording: Recording) -> None:
        self._limits, self._vocabulary, topics = settings.limits, Vocabulary(settings.units), recording.topics
        self._statestreams = {found[1] for topic in topics if (found := _STATESTREAM.fullmatch(topic))}
        self._statestreams |= _STATESTREAM_PREFIXES
        self._name_count = Counter(place[-1] for place in {tuple(self._place(x)) for x in topics} if place)
        self._ending_count = Counter(topic.partition("/")[2] for topic in topics)
        self.stated_units: dict[str, dict[str, str]] = {}
        """By topic and path, from Home Assistant's discovery messages."""
        for name in [name for name in topics if name.endswith("/config")]:
            with suppress(UnusableError, AttributeError, TypeError):
                self._note_unit(parse_payload(topics[name].latest[-1].payload, self._limits))

    def _note_unit(self, config: Any) -> None:
        topic = config.get("state_topic", config.get("stat_t")).replace("~", config.get("~", "~"))
        # A template that calculates gives the unit of its result, not of the message.
        if found := _TEMPLATE.fullmatch(config.get("value_template", config.get("val_tpl", "{{value}}"))):
            unit = config.get("unit_of_measurement", config.get("unit_of_meas"))
            self.stated_units.setdefault(topic, {})[found[1] or ""] = unit.strip()[:40]

    def guesses(self, topic: str, payload: bytes, sensors: Collection[str]) -> Iterator[Guess]:
        yield from (("reading", [source]) for source in self._device_formats(topic, payload))
        if self.is_housekeeping(topic):
            return
        if b"[" in payload or payload.count(b"{") > 1 or b'"issued"' in payload:
            yield from (("forecast", [source]) for source in _forecast_sources(topic, payload, sensors))
        with suppress(UnusableError):
            yield "reading", self._own_sources(topic, parse_payload(payload, self._limits))

    def is_housekeeping(self, topic: str) -> bool:
        in_statestream = topic.rsplit("/", 3)[0] in self._statestreams and topic.count("/") > 2
        return in_statestream or bool(_HOUSEKEEPING.fullmatch(topic))

    def _device_formats(self, topic: str, payload: bytes) -> Iterator[Source]:
        presets = {name: preset for name, preset in PRESETS["reading"].items() if preset.topics}
        yield from ({"format": name} for name in presets if name not in _NAMED_FOR_ENTITIES)
        prefix, found, _ = topic.rpartition("/sensor/")
        if topic.endswith("/config"):  # it gives no reading, but says what another topic holds
            yield {"format": "esphome"}
        elif found and prefix in self._statestreams:
            yield {"format": "home-assistant", "topic": f"{prefix}/#"}
        elif "/" in prefix:
            yield {"format": "esphome", "topic": f"{prefix.rpartition('/')[0]}/#"}
        elif found:
            yield {"format": "esphome"}
        for name, preset in presets.items():
            if any(mark in payload for mark in preset.marks):
                yield from ({"format": name, "topic": moved} for moved in moved_topics(name, topic))

    def _own_sources(self, topic: str, document: Any) -> list[Source]:
        """A source for each place that the payload's keys, or the topic's last level, name."""
        places: dict[str, Source] = {}
        shared: dict[str, str] = {}
        names: list[str] = []
        found = leaves(document) if type(document) is dict else [("", "value", document)]
        for path, key, value in islice(found, _MOST_LEAVES):
            if (meaning := self._meaning(topic, path, key)) and parse_number(value) is not None:
                source = places.setdefault(meaning.place, {"fields": {}, "units": {}})
                unit = self.stated_units.get(topic, {}).get(path) or meaning.unit or ""
                is_first = source["fields"].setdefault(meaning.variable, path) == path
                if is_first and self._vocabulary.fits(unit, meaning.variable):
                    source["units"][meaning.variable] = unit_named(unit) or unit
            elif TIME_KEY.fullmatch(key) and (parse_time(value, UTC, 0) or 0) > 10**12:
                shared.setdefault("time", path)
            elif UNIT_KEY.fullmatch(key) and self._vocabulary.fits(str(value)[:40], "temperature"):
                shared.setdefault("temperature_unit", path)
            elif path == key and _names_device(key, value, topic):
                names.append(f"{{{key}}}")
        site = self._place(topic, type(document) is not dict or "value" in document)
        sources = []
        for place, source in places.items() if site else ():
            probe = _SIDES.get(place.lower(), place)
            # Otherwise a probe with no humidity of its own would be given the message's plain `humidity`.
            unread: Source = {variable: [] for variable in places.get("", source)["fields"]}
            paths = unread | source["fields"] | shared
            fields = {key: path for key, path in paths.items() if path not in (key, "")}
            bare = next(iter(source["fields"])) if type(document) is not dict else None
            parts = {"variable": bare, "fields": fields, "units": source["units"]}
            naming = self._naming(topic, site, names if [*places] == [""] else [*names, probe])
            sources.append(naming | {key: part for key, part in parts.items() if part})
        return sources

    def _meaning(self, topic: str, path: str, key: str) -> Meaning | None:
        """What a key names; for `value`, what its parent does. None under a parent such as `cpu`."""
        levels, keys = topic.split("/")[-2:], path.split(".")[:-1]
        *owners, name = [*levels, *keys] if key == "value" else [*keys, key]
        meaning, owned = self._vocabulary.read(name), self._vocabulary.read("_".join([*owners[-1:], name]))
        return meaning if owned and not owned.is_hardware else None

    def _naming(self, topic: str, place: list[str], more: list[str]) -> Source:
        """A pattern that captures the sensor's name, if one level is enough for that."""
        # A wildcard in the first level also matches unrelated topics, so it is only for many devices.
        is_pattern = len(place) > 1 or self._ending_count[topic.partition("/")[2]] >= _FLEET
        is_address = len(place) > 1 and "".join(place[-2:]).isdecimal()
        if is_pattern and self._name_count[place[-1]] <= 1 and not more and not is_address:
            return {"topic": "/".join([*place[:-1], "{sensor}", *topic.split("/")[len(place) :]])}
        return {"topic": topic, "sensor": "/".join([*place, *filter(None, more)])}

    def _place(self, topic: str, is_bare: bool = False) -> list[str]:
        """The levels up to the last that could name a sensor. A bare value's last level is its key."""
        levels = topic.split("/")
        while levels:
            meaning = self._vocabulary.read(levels[-1])
            if levels[-1].lower() not in _NOT_NAMES and not (meaning and (is_bare or not meaning.place)):
                break
            levels, is_bare = levels[:-1], False
        return levels


def moved_topics(preset: str, topic: str) -> Iterator[str]:
    """Settings of `topic` under which a readings format might own a topic that is not its usual one."""
    levels = topic.split("/")
    for count in range(min(len(levels), 8)):
        ends = [*PRESETS["reading"][preset].other_topics, *["#"] * (count > 0)]
        yield from ("/".join([*levels[:count], end]) for end in ends)


def _forecast_sources(topic: str, payload: bytes, sensors: Collection[str]) -> Iterator[Source]:
    levels = topic.split("/")
    only = next(iter(sensors)) if len(sensors) == 1 else "YOUR-SENSOR"
    sensor = next((level for level in levels if level in sensors), only)
    model = next((level for level in reversed(levels) if level != sensor), "model")
    for name, preset in PRESETS["forecast"].items():
        if any(mark in payload for mark in preset.marks):
            more = {"sensor": sensor} if preset.is_weather_service else {"variable": "temperature"}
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
