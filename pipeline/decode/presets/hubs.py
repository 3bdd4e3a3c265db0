"""Hubs that publish for other devices: Zigbee2MQTT, rtl_433 and Telegraf."""

import re
import zlib
from collections.abc import Iterator
from typing import Any

from pipeline.core.clock import HOUR, Duration
from pipeline.core.drops import Reason
from pipeline.decode.keys import by_place
from pipeline.decode.native import PROBE, SENSOR, Record
from pipeline.decode.outcome import UnusableError
from pipeline.decode.presets.context import Context

ZIGBEE_SILENCE = Duration("2h")
"""Zigbee sensors report at least hourly, so this allows for one lost report."""

_ENDPOINT = re.compile(r"l?\d+")
_RADIO_NAME = ("type", "model", "subtype", "channel", "id")
_NOT_IN_RADIO_TOPICS = re.compile(r"[^-.A-Za-z0-9]")
_NAMING_TAGS = ("sensor", "device", "location", "room", "name", "topic")
# A disk's temperature, and OpenWeatherMap's model output.
_NOT_MEASURED_AIR = {"hddtemp": "device", "weather": "forecast"}


def zigbee2mqtt(document: Any, context: Context) -> Iterator[Record]:
    record, heading = document, {}
    if type(document) is not dict:
        sensor, _, attribute = context.device.rpartition("/")
        record, heading = {context.variable or attribute: document}, {SENSOR: sensor or context.device}
    numbered = {key: value for key, value in record.items() if key[-1:].isdecimal()}
    places = by_place(numbered, context.vocabulary) if numbered and not context.fields else {}
    shared = heading | {"last_seen": record.get("last_seen")}
    endpoints = [shared | places[x] | {PROBE: x} for x in places if _ENDPOINT.fullmatch(x)]
    has_values = endpoints or context.has_values(record)
    if has_values and (record.get("last_seen") or not _is_cached(document, context)):
        yield from (record | heading, *endpoints)


def _is_cached(document: Any, context: Context) -> bool:
    """Zigbee2MQTT resends its cache as it starts, even for a sensor whose battery died months ago.

    It knows no link quality then. Where that is filtered out, a fresh report still nearly always differs.
    """
    topic, hub, state = context.topic, context.topic.partition("/")[0], zlib.crc32(ascii(document).encode())
    earlier, heard = context.recall("last report", topic, (None, 0))
    is_cached = state == earlier and context.received - heard > ZIGBEE_SILENCE
    if type(document) is dict:
        has_link = document.get("linkquality") is not None
        is_cached |= not has_link and context.recall("link", topic, context.recall("link", hub, False))
        for sender in (topic, hub) if has_link else (topic,):
            context.remember("link", sender, has_link)
    context.remember("last report", topic, [state, 0 if is_cached else context.received])
    return bool(is_cached)


def rtl_433(document: Any, context: Context) -> Iterator[Record]:
    """Each packet comes as an event, then again as a topic for each key. Those count only without events."""
    gateway, hour = context.captures.get("gateway", ""), context.received // HOUR
    if type(document) is dict:
        context.remember("events", gateway, hour)
        parts = (str(document[key])[:100] for key in _RADIO_NAME if document.get(key) is not None)
        name = "/".join(_NOT_IN_RADIO_TOPICS.sub("_", part) for part in parts)
    elif "key" in context.captures and context.recall("events", gateway) not in (hour, hour - 1):
        name, document = context.captures.get("device", ""), {context.captures["key"]: document}
    else:
        return
    if name.startswith("TPMS/"):  # the tyres of passing cars
        return
    shared = {"time": document.get("time")} | ({SENSOR: name} if name else {})
    places = by_place(document, context.vocabulary)
    yield document | places.get("", {}) | shared
    yield from (keys | shared | {PROBE: place} for place, keys in places.items() if place.isdecimal())


def telegraf(document: Any, context: Context) -> Iterator[Record]:
    if type(document) is not dict:
        if type(document) is str and any(f"{name}=" in document for name in context.variables):
            raise UnusableError(Reason.MALFORMED, 'line protocol; set data_format = "json" in Telegraf')
        return
    for metric in document.get("metrics", [document]):
        tags = metric.get("tags", {})
        if _NOT_MEASURED_AIR.get(metric.get("name", "")) in tags:
            continue
        name = next((tags[tag] for tag in _NAMING_TAGS if tag in tags), None)
        # To Telegraf, other tags make other series, so they must not merge into one sensor here.
        name = name or "/".join(str(tags[tag]) for tag in sorted(tags, key=lambda tag: (tag != "host", tag)))
        yield metric | {SENSOR: name} if name else metric
