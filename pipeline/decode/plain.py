"""A short cut for the commonest messages: native, flawless, and with their names in the topic.

msgspec checks their whole shape while it parses them, which halves the time. Any other message gives None
and goes the general way. That way is the definition: a test holds the two to the same facts.
"""

from typing import Any
from zoneinfo import ZoneInfo

import msgspec
from msgspec.structs import astuple

from pipeline.core.facts import Fact, Forecast, Kind, Reading
from pipeline.core.timestamps import parse_step, parse_time
from pipeline.settings import Settings
from pipeline.settings.sources import Source

_Scalar = str | int | float


class PlainReader:
    """For a source that converts no units."""

    def __init__(self, source: Source, settings: Settings, kind: Kind) -> None:
        self._variables = tuple(settings.variables)
        self._zone, self._time_format = ZoneInfo(source.timezone or settings.timezone), source.time_format
        self._limits, self._is_forecast = settings.limits, kind == "forecast"
        if self._is_forecast:
            keys = dict.fromkeys(self._variables, list[float]) | {"issued": _Scalar, "step": _Scalar}
            self._parse = _parser(keys | {"version": str})
        else:
            self._parse = _parser(dict.fromkeys(self._variables, float) | {"time": _Scalar})

    def read(self, sensor: str, model: str, payload: bytes, received: int) -> Fact | None:
        if len(payload) > self._limits.payload_bytes:
            return None
        try:
            fields = astuple(self._parse(payload))
        except ValueError:
            return None
        values = {}
        for number, variable in enumerate(self._variables):
            if fields[number] is not None:
                values[variable] = fields[number]
        time = stamp = fields[len(self._variables)]
        if stamp is not None and (time := parse_time(stamp, self._zone, received, self._time_format)) is None:
            return None
        if not self._is_forecast:
            return Reading(sensor, time, values) if values else None
        step, version, lengths = parse_step(fields[-2]), fields[-1] or "", set(map(len, values.values()))
        if not step or len(lengths) != 1 or 0 in lengths or len(version) > self._limits.name_length:
            return None
        return Forecast(model, sensor, time, values, step, None, None, version)


def _parser(keys: dict[str, Any]) -> Any:
    """Takes an object with some of these keys and no others. A key that is missing gives None."""
    fields = [
        (f"field{number}", kind, msgspec.field(default=None, name=key))
        for number, (key, kind) in enumerate(keys.items())
    ]
    shape = msgspec.defstruct("Plain", fields, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(shape).decode
