"""One source: which topics are its own, and what their payloads say."""

from itertools import islice
from typing import Any

from msgspec import Struct

from pipeline.core.drops import Reason
from pipeline.core.facts import Forecast, Kind
from pipeline.decode.keys import KeyReader, leaves
from pipeline.decode.mapping import FieldMapper
from pipeline.decode.native import NativeReader, Record, keep_points
from pipeline.decode.outcome import Decoded, UnusableError, abbreviate
from pipeline.decode.payload import bounded_records, parse_payload
from pipeline.decode.plain import PlainReader
from pipeline.decode.presets import NATIVE, PRESETS
from pipeline.decode.presets.context import Memory
from pipeline.decode.values import parse_number
from pipeline.settings import ForecastSource, ReadingSource, Settings
from pipeline.settings.topics import Pattern, intersection


class Route(Struct, gc=False):
    """What follows from a topic, so that it is worked out once."""

    topic: str
    captures: dict[str, str]
    needs_mapping: bool = True
    sensor: str = ""
    model: str = ""
    ignored: bool = False
    is_plain: bool = False
    """Whether to try the short cut. A topic that has missed it once is likely to miss it again."""
    shape: int = 0
    """A hash of the last message's keys. `passed_over` is worked out again only when that changes."""
    passed_over: frozenset[str] = frozenset()


class SourceReader:
    def __init__(self, source: ReadingSource | ForecastSource, settings: Settings, memory: Memory) -> None:
        self.source = source
        self.kind: Kind = "reading" if isinstance(source, ReadingSource) else "forecast"
        self.preset = preset = PRESETS[self.kind][source.format]
        self._limits = settings.limits
        self._keys = KeyReader(source, settings, self.kind)
        self._mapper = FieldMapper(source, preset, self._keys, settings, memory)
        units = preset.units | self._keys.units_in_paths
        self._native = NativeReader(source, settings, units, preset.is_weather_service, preset.starts_in_1970)
        self._plain = PlainReader(source, settings, self.kind)
        self._may_be_plain = not (units or source.units) and settings.limits.nesting > 1
        self._read_keys = (*settings.variables, *source.KEYS)
        self._add = self._native.reading if self.kind == "reading" else self._native.forecast

        topic = source.topic or ""
        self._own = Pattern(topic) if topic else None
        usual, ignore = preset.topics, preset.ignore
        # `PREFIX/#` stands for a preset's topics, whether under that prefix or moved to it.
        self._is_prefix = bool(usual) and topic.endswith("#") and "{" not in topic
        if self._is_prefix and topic != "#":
            usual, ignore = (texts + _moved(texts, topic[:-2]) for texts in (usual, ignore))
        elif "/" in topic and not topic.startswith(("+", "{")):
            ignore += _moved(ignore, topic.partition("/")[0])
        self._usual, self._ignore = ([Pattern(text) for text in texts] for texts in (usual, ignore))
        self.patterns = [self._own] if self._own else [] if getattr(source, "url", None) else self._usual
        self._discovery = Pattern(preset.discovery) if preset.discovery else None
        filters = [pattern.filter for pattern in self.patterns]
        if self._is_prefix:
            filters = [common for x in self._usual if (common := intersection(topic, x.filter))]
        self.filters = [*filters, self._discovery.filter] if self._discovery else filters

    def route(self, topic: str) -> Route | None:
        """None if the topic is not this source's."""
        if self._discovery and (captures := self._discovery.match(topic)):
            return Route(topic, captures)
        own = self._own.match(topic) if self._own else {}
        if own is None or not self.patterns:
            return None
        usual = next((found for pattern in self._usual if (found := pattern.match(topic)) is not None), None)
        if usual is None and (self._is_prefix or not self._own):
            return None
        if any(pattern.match(topic) is not None for pattern in self._ignore):
            return Route(topic, {}, ignored=True)
        return self.route_for(topic, (usual or {}) | own)

    def route_for(self, topic: str, captures: dict[str, str]) -> Route:
        if not self._mapper.is_native(captures):
            return Route(topic, captures)
        try:
            names = {namer.key: namer.from_topic(captures) for namer in self._mapper.namers}
            sensor = self._native.sensor_name(names["sensor"]) if names["sensor"] else ""
            model = names.get("model", "")
        except UnusableError:
            return Route(topic, captures)  # the mapper meets the same fault, and counts it for each message
        is_named = bool(sensor and (model or self.kind == "reading"))
        return Route(topic, captures, False, sensor, model, is_plain=is_named and self._may_be_plain)

    def read(self, route: Route, payload: bytes, received: int, decoded: Decoded) -> None:
        """Add what a payload says to `decoded`. Never raises."""
        if route.is_plain:
            if fact := self._plain.read(route.sensor, route.model, payload, received):
                return decoded.facts.append(fact)
            route.is_plain = False
        try:
            document = parse_payload(payload, self._limits)
            if route.needs_mapping:
                records = self._mapper.records(document, route.topic, route.captures, received, decoded)
            elif type(document) is not list:
                records = [document]
            elif not (records := bounded_records(document, self._limits)):
                decoded.drop(Reason.NO_VALUE, "an empty list")
        except Exception as error:
            return self._count(error, decoded)
        for index, record in enumerate(records):
            try:
                if type(record) is dict:
                    if not route.needs_mapping:
                        record = records[index] = self._keys.complete(record, received)
                    self._add(record, route.sensor, route.model, received, decoded)
                else:
                    decoded.drop(Reason.MALFORMED, f"{abbreviate(record)} in place of an object")
            except Exception as error:
                self._count(error, decoded)
        if type(document) is dict and route.shape != (shape := hash(tuple(document))):
            route.shape, route.passed_over = shape, self._passed_over(document, records)
        return None

    def _passed_over(self, document: Record, records: list[Record]) -> frozenset[str]:
        """Numbers that are in no record. For a preset, only those whose keys are like a variable's name."""
        read = [_first(record.get(key)) for record in records[:100] for key in self._read_keys]
        return frozenset(
            path
            for path, key, value in islice(leaves(document), 500)
            if parse_number(_first(value)) is not None and _first(value) not in read
            if self.preset is NATIVE or (self.kind == "reading" and self._keys.vocabulary.read(key))
        )

    def _count(self, error: Exception, decoded: Decoded) -> None:
        if isinstance(error, UnusableError):
            decoded.drop(*error.args)
        else:
            decoded.drop(Reason.MALFORMED, f"not shaped like {self.source.format}")

    def leave_out_past(self, decoded: Decoded, received: int) -> None:
        """A weather service's past hours are no fault, so they go uncounted unless it sent nothing else."""
        for fact in decoded.facts if self.preset.is_weather_service else ():
            if type(fact) is Forecast and fact.times:
                issued = received if fact.issued is None else fact.issued
                if min(fact.times) <= issued:
                    keep_points(fact, [time > issued for time in fact.times])


def _first(value: Any) -> Any:
    return value[0] if type(value) is list and value else value


def _moved(patterns: tuple[str, ...], prefix: str) -> tuple[str, ...]:
    """With the prefix in place of a fixed or `+` first level, or else before the first."""
    return tuple(f"{prefix}/{text if text.startswith('{') else text.partition('/')[2]}" for text in patterns)
