"""Firmware that speaks JSON over MQTT itself: Tasmota and Shelly."""

import re
from collections.abc import Iterator
from typing import Any

from pipeline.decode.native import PROBE, SENSOR, UNITS, Record
from pipeline.decode.presets.context import Context

# The chip's own temperature, a power meter's, and a copy of the first probe.
_TASMOTA_INTERNALS = {"ESP32", "ENERGY", "Global"}
_THERMISTOR = re.compile(r"Temperature(\d?)")
_ONE_OF_SEVERAL = re.compile(r".*[-_][0-9A-F]{1,6}")
_LONGEST_BUS = 64
_SHELLY_KEYS = {"temperature": "tC", "humidity": "rh"}
_CELSIUS = {"temperature": "celsius"}


def tasmota(document: Any, context: Context) -> Iterator[Record]:
    if type(document) is not dict:
        return
    document = document.get("StatusSNS", document)
    time = document.get("Epoch", document.get("Time"))
    # Depending on Tasmota's options, a Zigbee device's report is nested two levels deep, one or none.
    reports = document.get("ZbReceived", document)
    parts = {"": reports} if "Device" in reports else reports
    shared = {"time": time, UNITS: {"temperature": document.get("TempUnit")}}
    wired: dict[str, Record] = {}
    for name, part in parts.items():
        if type(part) is not dict or name in _TASMOTA_INTERNALS:
            continue
        # As written, for `fields`, and in lower case, for the variables' names.
        keys = part | {key.lower(): value for key, value in part.items()} | shared
        if "Device" in part or reports is not document:
            yield keys | {SENSOR: part.get("Name") or name or part["Device"]}
        elif "mac" in part:  # Bluetooth sensors take turns in a gateway's messages
            yield keys | {PROBE: name}
        elif name == "ANALOG" and not context.fields:
            # In a device with a power meter, the thermistor measures the relay, not the air.
            for key in () if "ENERGY" in document else filter(None, map(_THERMISTOR.fullmatch, part)):
                yield shared | {"temperature": part[key[0]], PROBE: f"ANALOG-{key[1] or 1}"}
        elif context.has_values(keys):
            wired[name] = keys
    several = context.has_several(wired)
    for name, keys in _by_first_name(wired, context).items():
        yield keys | {PROBE: name} if several or _ONE_OF_SEVERAL.fullmatch(name) else keys


def _by_first_name(probes: dict[str, Record], context: Context) -> dict[str, Record]:
    """Tasmota numbers a bus's probes afresh as it starts, so one that fails passes its name to the next."""
    ids = {name: str(keys["Id"])[:16] for name, keys in probes.items() if "Id" in keys and name[:4] == "DS18"}
    if not 0 < len(ids) <= _LONGEST_BUS:
        return probes
    owners: dict[str, str] = context.recall("bus", context.device, {})
    names = {owner: name for name, owner in owners.items() if owner in ids.values()}
    for name, own in ids.items():
        names.setdefault(own, f"{name}-{own}" if name in names.values() else name)
    owners = owners | {name: own for own, name in names.items() if _ONE_OF_SEVERAL.fullmatch(name[:40])}
    if owners and len(owners) <= _LONGEST_BUS:
        context.remember("bus", context.device, owners)
    return {names[ids[name]] if name in ids else name: keys for name, keys in probes.items()}


def shelly(document: Any, context: Context) -> Iterator[Record]:
    variable, probe = context.variable, context.captures.get("probe")
    if type(document) is not dict:
        if variable in context.variables and probe is not None:
            yield {variable: document, PROBE: probe, UNITS: _CELSIUS}
        elif variable in context.variables:
            context.refuse_fahrenheit(variable, [document])
            yield {variable: document}
        return
    components = document.get("params", {f"{variable}:{probe or 0}": document})
    # Shelly's script for BLU sensors passes on what a gateway hears.
    for event in components.get("events", ()):
        if type(data := event.get("data")) is dict and "address" in data:
            yield data | {SENSOR: data["address"], "time": event.get("ts"), UNITS: _CELSIUS}
    records: dict[str, Record] = {}
    for component, status in components.items():
        variable, _, number = component.partition(":")
        if variable in _SHELLY_KEYS and _SHELLY_KEYS[variable] in status:
            shared: Record = {"time": components.get("ts"), UNITS: _CELSIUS}
            record = records.setdefault(number, shared if number == "0" else shared | {PROBE: number})
            record[variable] = status[_SHELLY_KEYS[variable]]
    if str(document.get("src", context.device)).startswith("shellypro3em"):
        records.pop("0", None)  # this meter's temperature:0 is its own, not the air's
    yield from records.values()
