"""Hubs that publish for other devices: Zigbee2MQTT, rtl_433 and Telegraf."""

import re
import zlib
from collections.abc import Iterator
from typing import Any

from pipeline.core.clock import HOUR, Duration
from pipeline.core.drops import Reason
from pipeline.decode.native import UNITS, Record
from pipeline.decode.outcome import UnusableError
from pipeline.decode.presets.context import PROBE, Context

ZIGBEE_SILENCE = Duration("2h")
"""Zigbee sensors report at least hourly, so this allows for one lost report."""

_ENDPOINT = re.compile(r"l?\d+")
_RADIO_KEY = re.compile(r"(temperature|humidity)(?:_(\d))?(?:_([CF]))?")
_RADIO_NAME = ("type", "model", "subtype", "channel", "id")
_NOT_IN_RADIO_TOPICS = re.compile(r"[^-.A-Za-z0-9]")
_NAMING_TAGS = ("sensor", "device", "location", "room", "name", "topic")
# A disk's temperature, and OpenWeatherMap's model output.
_NOT_MEASURED_AIR = {"hddtemp": "device", "weather": "forecast"}


def zigbee2mqtt(document: Any, context: Context) -> Iterator[Record]:
    record, heading = document, {}
    if type(document) is not dict:
        sensor, _, attribute = context.device.rpartition("/")
        record, heading = {context.variable or attribute: document}, {"sensor": sensor or context.device}
    endpoints: dict[str, Record] = {}
    for key, value in record.items():
        variable, _, endpoint = key.rpartition("_")
        if variable in context.variables and _ENDPOINT.fullmatch(endpoint) and not context.fields:
            shared = heading | {"last_seen": record.get("last_seen"), PROBE: endpoint}
            endpoints.setdefault(endpoint, shared)[variable] = value
    if (endpoints or context.has_values(record)) and (
        "last_seen" in record or not _is_resent(document, context)
    ):
        yield record | heading
        yield from endpoints.values()


def _is_resent(document: Any, context: Context) -> bool:
    """Zigbee2MQTT resends its cache as it starts, even for a sensor whose battery died months ago.

    A fresh report nearly always differs somewhere, if only in link quality.
    """
    state = zlib.crc32(ascii(document).encode())
    earlier, heard = context.recall("last report", context.topic, (None, 0))
    if state == earlier and context.received - heard > ZIGBEE_SILENCE:
        return True
    context.remember("last report", context.topic, [state, context.received])
    return False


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
    shared = {"time": document.get("time")} | ({"sensor": name} if name else {})
    records: dict[str | None, Record] = {None: {UNITS: {}, **document, **shared}}
    for key, value in document.items():
        if found := _RADIO_KEY.fullmatch(key):
            variable, probe, unit = found.groups()
            record = records.setdefault(probe, shared | {PROBE: probe, UNITS: {}})
            record[variable], record[UNITS][variable] = value, unit
    yield from records.values()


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
        yield metric | {"sensor": name} if name else metric
