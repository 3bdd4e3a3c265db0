"""Maps any document to native records, by a source's settings and, where it has none, its preset's.

What lies outside the records is looked up once a message, so the work stays proportional to its size.
"""

from collections.abc import Iterable
from typing import Any

from msgspec import UNSET

from pipeline.core.drops import Reason
from pipeline.decode.keys import KeyReader
from pipeline.decode.names import Namer
from pipeline.decode.native import PROBE, SENSOR, UNITS, ZONE, Record
from pipeline.decode.outcome import Decoded, UnusableError, abbreviate
from pipeline.decode.paths import Path
from pipeline.decode.payload import bounded_records
from pipeline.decode.presets import NATIVE
from pipeline.decode.presets.context import Context, Memory, Preset
from pipeline.decode.rows import gather_forecasts
from pipeline.settings import ForecastSource, Settings
from pipeline.settings.sources import Source


class FieldMapper:
    def __init__(
        self, source: Source, preset: Preset, keys: KeyReader, settings: Settings, memory: Memory
    ) -> None:
        self._source, self._preset, self._key_reader = source, preset, keys
        self._variables = tuple(settings.variables)
        self._limits = settings.limits
        self._is_forecast = isinstance(source, ForecastSource)
        each = preset.each if source.each is None else source.each
        self._each = None if each is None else Path(each)
        self.namers = [
            Namer(key, source, preset, settings) for key in ("sensor", "model") if key in source.KEYS
        ]

        fields = {key: [x] if isinstance(x, str) else x for key, x in (source.fields or {}).items()}
        self._is_positional = any(path[:1].isdecimal() for choices in fields.values() for path in choices)
        self._context = Context(settings.units, source.units or {}, fields, keys.vocabulary, memory)
        self._is_device = preset is not NATIVE and not self._is_forecast

        usual = preset.fields.get("*", "{}")
        paths = {key: [key] for key in source.KEYS if key != "sensor" or not self._is_device}
        paths |= {variable: usual.replace("{}", variable).split() for variable in self._variables}
        paths |= {key: text.split() for key, text in preset.fields.items() if key != "*"} | fields
        self._keys: list[tuple[Any, Any]] = [
            (key, texts[0]) for key, texts in paths.items() if Path.is_one_key(texts)
        ]
        self._paths = {
            key: list(map(Path, texts)) for key, texts in paths.items() if not Path.is_one_key(texts)
        }
        self._keys += [(key, key) for key in ((UNITS, ZONE, PROBE) if preset.reshape else (UNITS,))]
        self._keys = [("sensor", SENSOR)] * self._is_device + self._keys
        self._unit_keys = [(name, f"{name}_unit") for name in self._variables if f"{name}_unit" in paths]

    def is_native(self, captures: dict[str, str]) -> bool:
        """Whether documents on a topic with these captures are native records as they stand."""
        rewrites = self._each or self._source.fields or self._source.variable or "variable" in captures
        return self._preset is NATIVE and not rewrites and all(x.needs_only(captures) for x in self.namers)

    def records(
        self, document: Any, topic: str, captures: dict[str, str], received: int, decoded: Decoded
    ) -> list[Record]:
        variable = self._source.variable or captures.get("variable")
        if self._preset.reshape:
            context = self._context
            context.topic, context.captures = topic, captures
            context.received, context.variable = received, variable
            document = bounded_records(self._preset.reshape(document, context), self._limits)
        outer = self._record(document, None, received) if self._each else {}
        for key in (*self._variables, "quantiles") if outer else ():
            outer.pop(key, None)
        found = bounded_records(self._items(document, variable), self._limits)
        items = [(key, item, outer | self._record(item, variable, received)) for key, item in found]
        useful = [entry for entry in items if not entry[2].keys().isdisjoint(self._variables)]
        if not useful:
            # Other devices share a preset's topics, so there a message with no variable is no fault.
            if self._is_device or (self._preset is NATIVE and "variable" in captures):
                return []
            if type(document) not in (dict, list):
                raise UnusableError(Reason.MALFORMED, f"{abbreviate(document)} in place of an object")
            raise UnusableError(Reason.NO_VALUE, f"no {' or '.join(self._variables)}")
        # A forecast's row without a value still takes up a step.
        items = items if self._is_forecast else useful
        for namer in self.namers:
            items = namer.name(items, document, captures, decoded)
        records = [record for _, _, record in items]
        for record in records if self._unit_keys else ():
            if stated := {name: record[key] for name, key in self._unit_keys if key in record}:
                record[UNITS] = record.get(UNITS, {}) | stated
        if self._is_forecast:
            return gather_forecasts(records, self._variables, self._limits.quantiles)
        return records

    def _items(self, document: Any, variable: str | None) -> Iterable[tuple[str | int, Any]]:
        if self._each and (found := bounded_records(self._each.each(document), self._limits)):
            return found
        if type(document) is list and not self._is_positional:
            is_column = self._is_forecast and variable and document and type(document[0]) is not dict
            return [("", document)] if is_column else enumerate(document)
        return [("", document)]

    def _record(self, item: Any, variable: str | None, received: int) -> Record:
        """For each key, the first value on its paths. A null gives way to a later path's value."""
        if variable and type(item) is not dict:
            item = {variable: item}
        elif variable and variable not in item and "value" in item:
            item = item | {variable: item["value"]}
        if self._preset is NATIVE and type(item) is dict:
            item = self._key_reader.complete(item, received)
        record = {key: item[own] for key, own in self._keys if own in item} if type(item) is dict else {}
        for key, choices in self._paths.items():
            for path in choices:
                if (value := path.first(item)) is not UNSET:
                    record[key] = value
                    if value is not None:
                        break
        return record
