"""Decoding in one line, a sample of each format, and the promises that every fact keeps."""

import json
import math
from datetime import datetime

from pipeline.core.facts import NO_VALUE, Reading
from pipeline.core.timestamps import EARLIEST, LATEST
from pipeline.decode import Decoder
from pipeline.settings import parse_settings


def at(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


NOW = at("2026-01-15T09:30:00Z")


def encode(payload):
    if isinstance(payload, bytes):
        return payload
    return (payload if isinstance(payload, str) else json.dumps(payload)).encode()


def decoder(**tree):
    """A function from topic and payload to what they decode to under these settings."""
    decode = Decoder(parse_settings(tree)).decode
    return lambda topic, payload, received=NOW: decode(topic, encode(payload), received)


def dropped(decoded):
    return {str(drop.reason): drop.count for drop in decoded.drops}


def values_by_sensor(decoded):
    return {fact.sensor: fact.values for fact in decoded.facts}


def assert_sound(decoded, most_levels=99):
    for drop in decoded.drops:
        assert drop.count > 0
        assert len(drop.detail) < 600
    for fact in decoded.facts:
        assert fact.values
        if isinstance(fact, Reading):
            names, times = [fact.sensor], [fact.time]
            assert all(type(x) is float and (math.isfinite(x) or x == NO_VALUE) for x in fact.values.values())
        else:
            names, times = [fact.sensor, fact.model, fact.version or "-"], [fact.issued, *(fact.times or ())]
            bands = (fact.quantiles or {}).values()
            columns = [*fact.values.values(), *(column for band in bands for column in band.values())]
            (length,) = {len(column) for column in columns} | ({len(fact.times)} if fact.times else set())
            assert length > 0
            assert type(fact.step) is int
            assert fact.times or fact.step > 0
            assert None not in (fact.times or ())
            assert all(value is None or type(value) is float for column in columns for value in column)
            assert any(value is not None for column in fact.values.values() for value in column)
            levels = set().union(*bands)
            assert len(levels) <= most_levels
            assert all(0 < level < 1 for level in levels)
        assert all(type(name) is str and name.encode() for name in names)
        assert all(time is None or (type(time) is int and EARLIEST <= time <= LATEST) for time in times)
