"""LoRaWAN network servers. An uplink's values are named by whoever wrote the device's codec."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from pipeline.core.drops import Reason
from pipeline.decode.keys import by_place
from pipeline.decode.native import PROBE, UNITS, Record
from pipeline.decode.outcome import UnusableError
from pipeline.decode.presets.context import Context

_OF_THE_AIR = ("sht", "sensor", "ambient", "")
"""What codecs add to the name of the air's own value, the likeliest last. Any other word is another probe."""
_MOST_KEYS = 50


def things_stack(document: Any, context: Context) -> Iterator[Record]:
    uplink = document["uplink_message"]
    records = []
    for measurement in uplink.get("normalized_payload", ()):
        if values := _channels(measurement.get("air", {}), context).get(""):
            place = measurement["air"].get("location")
            records.append(values | {"time": measurement.get("time"), "place": place})
    if len({record["place"] for record in records}) > 1:
        records = [record | {PROBE: record["place"] or "air"} for record in records]
    return _uplink(document, records, uplink.get("decoded_payload"), uplink.get("frm_payload"), context)


def chirpstack(document: Any, context: Context) -> Iterator[Record]:
    return _uplink(document, [], document.get("object"), document.get("data"), context)


def _uplink(
    document: Record, records: list[Record], decoded: Any, raw: Any, context: Context
) -> Iterator[Record]:
    if raw and decoded is None and not records:
        raise UnusableError(Reason.NO_VALUE, "only raw bytes; give the device a payload formatter or codec")
    if not records:
        channels = _channels(decoded or {}, context)
        if context.has_several(channels):
            records = [record | {PROBE: name} if name else record for name, record in channels.items()]
        else:
            records = [_joined(list(channels.values()))]
    if not context.fields.keys().isdisjoint(context.variables):
        # The source's own paths pick one probe.
        records = [next((record for record in records if PROBE not in record), {})]
    elif type(decoded) is dict and type(history := decoded.get("history")) is list:
        # Milesight's sensors send again what the network missed.
        missed = [past for past in history if type(past) is dict and past.get("timestamp")]
        records += [_channels(past, context).get("", {}) | {"time": past["timestamp"]} for past in missed]
    heading = dict(islice(document.items(), _MOST_KEYS))  # bounded, since each record copies it
    return (heading | record for record in records)


def _joined(records: list[Record]) -> Record:
    units = {name: unit for record in records for name, unit in record[UNITS].items()}
    return {key: value for record in records for key, value in record.items()} | {UNITS: units}


def _channels(decoded: Record, context: Context) -> dict[str, Record]:
    """By Cayenne channel, or under "" for keys that have none."""
    places = {place.lower(): keys for place, keys in by_place(decoded, context.vocabulary).items()}
    channels: dict[str, Record] = {}
    for place in [*filter(places.__contains__, _OF_THE_AIR), *filter(str.isdecimal, places)]:
        for variable, unit in places[place][UNITS].items():
            given, own = places[place][variable], place if place.isdecimal() else ""
            by_channel = given if place == "sensor" and type(given) is dict else {own: given}
            for channel, value in by_channel.items():
                stated = value if type(value) is dict and "value" in value else {"value": value}
                record = channels.setdefault(channel, {UNITS: {}})
                if stated["value"] is not None or variable not in record:
                    record[variable], record[UNITS][variable] = stated["value"], stated.get("unit", unit)
    return channels
