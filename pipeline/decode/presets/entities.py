"""ESPHome and Home Assistant, where a bare value has a topic of its own, named for an entity.

The entity's class and unit come in other messages, and are remembered by the topic of its state.
"""

import re
from collections.abc import Iterator
from typing import Any

from pipeline.decode.native import SENSOR, UNITS, Record
from pipeline.decode.presets.context import Context

_CLASSES = ("temperature", "humidity")
# ESPHome's abbreviation for each attribute.
_ATTRIBUTES = {"device_class": "dev_cla", "unit_of_measurement": "unit_of_meas", "entity_category": "ent_cat"}
_LONGEST_TOPIC = 400


def esphome(document: Any, context: Context) -> Iterator[Record]:
    """An entity on the node `cellar` is the sensor `cellar`, or `cellar/outside` if its name says more."""
    if "discovered" in context.captures:
        topic = type(document) is dict and document.get("stat_t", document.get("state_topic"))
        if type(topic) is str and topic.endswith("/state") and len(topic) < _LONGEST_TOPIC:
            for name, short in _ATTRIBUTES.items():
                context.remember(name, topic, str(document.get(short, document.get(name)) or "")[:40])
        return
    record, place = _state(document, context)
    if (node := context.captures.get("node")) and "sensor" not in context.captures:
        place = f"{place}_".removeprefix(f"{node.replace('-', '_')}_").strip("_")
        record[SENSOR] = f"{node}/{place}" if place else node
    yield record


def home_assistant(document: Any, context: Context) -> Iterator[Record]:
    """MQTT Statestream."""
    attribute = context.captures.get("attribute", "state")
    if attribute == "state":
        # Home-made devices put their JSON on such topics too.
        record, place = (document, "") if type(document) is dict else _state(document, context)
        is_named = "sensor" in context.captures
        yield record if is_named else record | {SENSOR: place or context.captures.get("entity")}
    elif attribute in _ATTRIBUTES and type(document) is str:
        context.remember(attribute, f"{context.topic.rpartition('/')[0]}/state", document[:40])


def _state(value: Any, context: Context) -> tuple[Record, str]:
    """A record, which is empty if the entity is no variable, and the rest of the entity's name."""
    entity, read = context.captures.get("entity", "").replace("-", "_"), context.vocabulary.read
    device_class = context.recall("device_class", context.topic)
    meaning = read(entity)
    if not meaning and device_class and not any(map(read, entity.split("_"))):
        meaning = read(f"{entity}_{device_class}")
    if (
        meaning
        and len(meaning.unit or "") == 1
        and not re.search(f"(?i){meaning.word}_?{meaning.unit}", entity)
    ):
        # In `temperature_probe_f`, the letter is the probe's.
        meaning = meaning._replace(place=f"{meaning.place}_{meaning.unit}", unit=None)
    variable = meaning.variable if meaning else None
    if variable and device_class:  # the class knows better than the name
        variable = device_class if device_class in context.variables or variable in _CLASSES else variable
    is_hardware = (meaning and meaning.is_hardware) or context.recall("entity_category", context.topic)
    if is_hardware and variable in _CLASSES:
        variable = None
    if (variable := context.variable or variable) not in context.variables:
        return {}, ""
    if not (unit := context.recall("unit_of_measurement", context.topic) or (meaning and meaning.unit)):
        context.refuse_fahrenheit(variable, [value])
    place = f"{meaning.place}{'_average' * meaning.is_average}".strip("_") if meaning else entity
    return {variable: value, UNITS: {variable: unit}}, place
