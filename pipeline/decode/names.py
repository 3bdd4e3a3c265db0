"""Which of the settings, the topic and the message names a record's sensor or model."""

import re
from typing import Any

from msgspec import UNSET

from pipeline.decode.native import PROBE, Record
from pipeline.decode.outcome import Decoded, UnusableError
from pipeline.decode.paths import Path
from pipeline.decode.presets import NATIVE
from pipeline.decode.presets.context import Preset
from pipeline.decode.values import parse_name
from pipeline.settings import ForecastSource, Settings
from pipeline.settings.sources import Source

Item = tuple[str | int, Any, Record]
"""(key or index in the document, the item there, the record made from it)."""

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


class Namer:
    """In order: the name that the source sets, a key from `fields` or a preset, a capture, a native key."""

    def __init__(self, key: str, source: Source, preset: Preset, settings: Settings) -> None:
        self.key = key
        self._template: str = getattr(source, key) or ""
        self._placeholders = {name: Path(name) for name in _PLACEHOLDER.findall(self._template)}
        self._capture_wins = preset is NATIVE and key not in (source.fields or {})
        self._default = preset.model if key == "model" else None
        self._longest = settings.limits.name_length
        self._may_merge = isinstance(source, ForecastSource) and self._template and not self._placeholders

    def needs_only(self, captures: dict[str, str]) -> bool:
        return self._placeholders.keys() <= captures.keys()

    def from_topic(self, captures: dict[str, str]) -> str:
        name = self._fill(captures) or captures.get(self.key)
        return parse_name(name, self.key, self._longest) if name else ""

    def name(
        self, items: list[Item], document: Any, captures: dict[str, str], decoded: Decoded
    ) -> list[Item]:
        """Write the name into each record, and leave out those that have none."""
        key = self.key
        outer = {name: path.first(document) for name, path in self._placeholders.items()}
        # One fixed name must not merge forecasts that the document tells apart.
        several = self._may_merge and len({x for _, _, y in items if type(x := y.get(key)) in (str, int)}) > 1
        named = []
        for item in items:
            record = item[2]
            try:
                if several:
                    name = f"{self._template}/{parse_name(record.get(key), key, self._longest)}"
                elif self._template:
                    inner = {name: path.first(item[1]) for name, path in self._placeholders.items()}
                    name = self._fill(captures, inner, {"key": item[0]}, outer)
                elif key in captures and (self._capture_wins or record.get(key) is None):
                    name = captures[key]
                else:
                    name = parse_name(record.get(key, self._default), key, self._longest)
            except UnusableError as error:
                decoded.drop(*error.args)
            else:
                record[key] = f"{name}/{record[PROBE]}" if key == "sensor" and PROBE in record else name
                named.append(item)
        return named

    def _fill(self, *scopes: dict[str, Any]) -> str:
        def part(found: re.Match[str]) -> str:
            values = (scope.get(found[1], UNSET) for scope in scopes)
            return parse_name(next((x for x in values if x is not UNSET), None), found[0], self._longest)

        return _PLACEHOLDER.sub(part, self._template) if self._placeholders else self._template
