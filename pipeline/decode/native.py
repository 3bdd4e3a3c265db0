"""Native records to facts. Every format ends here, so this is where facts are validated.

A fact has a value, names that are text, and times in the years 1 to 9999. A forecast's lists are
equally long and not empty, it has valid times or a step, and its levels lie strictly between 0 and 1.
"""

from datetime import tzinfo
from itertools import compress
from math import isfinite
from typing import Any
from zoneinfo import ZoneInfo

from pipeline.core.drops import Reason
from pipeline.core.facts import NO_VALUE, Forecast, Reading
from pipeline.core.timestamps import parse_step, parse_time, parse_times
from pipeline.core.units import converter
from pipeline.decode.outcome import Decoded, UnusableError, abbreviate
from pipeline.decode.values import parse_name, parse_number, parse_numbers, without_padding
from pipeline.settings import Settings
from pipeline.settings.sources import Source

Record = dict[Any, Any]
Columns = dict[str, list[Any]]
Quantiles = dict[str, dict[float, list[Any]]]

# What a preset knows besides the native keys. JSON keys are text, so no message can set these.
UNITS = 0
"""By variable, the units that the message states."""
ZONE = 1
"""The zone that the message states."""
PROBE = 2
"""Which of the sensor's probes the record is from. It ends the sensor's name."""
SENSOR = 3
"""The sensor's name, from a readings preset. A device's own key `sensor` may well be one of its settings."""

_NO_VALUE_STATES = ("unavailable", "unknown")
_YEAR_2001 = 978_307_200_000


class NativeReader:
    def __init__(
        self, source: Source, settings: Settings, units: dict[str, str], is_padded: bool, starts_in_1970: bool
    ) -> None:
        self._is_padded, self._starts_in_1970 = is_padded, starts_in_1970
        self._settings = settings
        self._variables = tuple(settings.variables)
        self._longest_name = settings.limits.name_length
        self._zone = ZoneInfo(source.timezone or settings.timezone)
        self._time_format = source.time_format
        self._aliases = source.aliases or {}
        self._units = units | (source.units or {})
        self._step = int(getattr(source, "step", None) or 0)

    def sensor_name(self, value: object) -> str:
        name = parse_name(value, "sensor", self._longest_name)
        return self._aliases.get(name, name)

    def reading(self, record: Record, sensor: str, _model: str, received: int, decoded: Decoded) -> None:
        """Add a record's reading. `sensor` is a checked name from the topic, or empty."""
        values = {}
        for variable in self._variables:
            if variable in record:
                number = record[variable]
                if type(number) is not float:
                    number = parse_number(number)
                if number is not None and (self._units or UNITS in record):
                    converted = self._convert([number], variable, record, decoded)
                    if converted is None:
                        continue
                    number = converted[0]
                if number is not None and isfinite(number):
                    values[variable] = number
                elif record[variable] in _NO_VALUE_STATES:
                    values[variable] = NO_VALUE
                else:
                    decoded.drop(Reason.NOT_A_NUMBER, f"{variable} is {abbreviate(record[variable])}")
        if not values:
            return self._require_variable(record)
        time = stamp = record.get("time")
        if stamp is not None and (time := parse_time(stamp, self._zone, received, self._time_format)) is None:
            raise UnusableError(Reason.BAD_TIME, f"time is {abbreviate(stamp)}", len(values))
        if self._starts_in_1970 and time is not None and time < _YEAR_2001:
            time = None
        return decoded.facts.append(Reading(sensor or self.sensor_name(record.get("sensor")), time, values))

    def forecast(self, record: Record, sensor: str, model: str, received: int, decoded: Decoded) -> None:
        """Add a record's forecast: one fact, or one for each length that its variables' lists have."""
        stamps = record.get("time")
        if stamps is not None and type(stamps) is not list:
            stamps = [stamps]
        by_length: dict[int, Columns] = {}
        for variable in self._variables:
            if variable in record:
                length = None if stamps is None else len(stamps)
                if numbers := self._column(record[variable], length, variable, record, decoded):
                    by_length.setdefault(len(numbers), {})[variable] = numbers
        if not by_length:
            return self._require_variable(record)

        sensor = sensor or self.sensor_name(record.get("sensor"))
        model = model or parse_name(record.get("model"), "model", self._longest_name)
        zone = record.get(ZONE, self._zone)
        issued = stamp = record.get("issued")
        if stamp is not None and (issued := parse_time(stamp, zone, received, self._time_format)) is None:
            raise UnusableError(Reason.BAD_TIME, f"issued is {abbreviate(stamp)}", _count(by_length))
        step = self._step
        if (written := record.get("step")) is not None and not (step := parse_step(written)):
            raise UnusableError(Reason.BAD_TIME, f"step is {abbreviate(written)}", _count(by_length))
        if not step and stamps is None and not (step := int(self._settings.model(model).step or 0)):
            raise UnusableError(Reason.BAD_TIME, "it needs a `step` or a `time` list", _count(by_length))
        version = self._version(record.get("version"), decoded)

        for values in by_length.values():
            fact = Forecast(model, sensor, issued, values, step, None, None, version)
            if record.get("quantiles") is not None:
                fact.quantiles = self._quantiles(record, values, decoded) or None
            if stamps is None or self._set_times(fact, stamps, zone, decoded):
                decoded.facts.append(fact)
        return None

    def _require_variable(self, record: Record) -> None:
        if not any(variable in record for variable in self._variables):
            raise UnusableError(Reason.NO_VALUE, f"no {' or '.join(self._variables)}")

    def _column(
        self, values: Any, length: int | None, variable: str, record: Record, decoded: Decoded
    ) -> list[Any] | None:
        if values is None:
            decoded.drop(Reason.NOT_A_NUMBER, f"{variable} is null")
            return None
        values = values if type(values) is list else [values]
        if not values:
            decoded.drop(Reason.NO_VALUE, f"{variable} is an empty list")
            return None
        if length is not None and len(values) != length:
            detail = f"{len(values)} values of {variable} for {length} valid times"
            decoded.drop(Reason.UNEQUAL_LISTS, detail, len(values))
            return None
        numbers = parse_numbers(without_padding(values) if self._is_padded else values, variable, decoded)
        if numbers and (self._units or UNITS in record):
            return self._convert(numbers, variable, record, decoded)
        return numbers

    def _convert(
        self, numbers: list[Any], variable: str, record: Record, decoded: Decoded
    ) -> list[Any] | None:
        unit = (UNITS in record and record[UNITS].get(variable)) or self._units.get(variable)
        if not unit:
            return numbers
        wanted = self._settings.variables[variable].unit
        try:
            change = converter(unit[:40] if type(unit) is str else abbreviate(unit), wanted)
        except ValueError as error:
            decoded.drop(Reason.WRONG_UNIT, f"{variable}: {error}", len(numbers))
            return None
        return [None if number is None else change(number) for number in numbers] if change else numbers

    def _set_times(self, fact: Forecast, stamps: list[Any], zone: tzinfo, decoded: Decoded) -> bool:
        times: list[Any] = parse_times(stamps, zone, self._time_format)
        fact.times = times
        if None not in times:
            return True
        detail = f"time has {abbreviate(stamps[times.index(None)])}"
        decoded.drop(Reason.BAD_TIME, detail, times.count(None) * len(fact.values))
        return keep_points(fact, [time is not None for time in times])

    def _version(self, value: object, decoded: Decoded) -> str:
        try:
            return "" if value in (None, "") else parse_name(value, "version", self._longest_name)
        except UnusableError as error:
            decoded.drop(*error.args)
            return ""

    def _quantiles(self, record: Record, values: Columns, decoded: Decoded) -> Quantiles:
        quantiles: Quantiles = {}
        given = record["quantiles"]
        if type(given) is not dict or (given and given.keys().isdisjoint(self._variables)):
            decoded.drop(Reason.BAD_QUANTILE, "quantiles are not listed by variable")
            return quantiles
        for variable in self._variables:
            if given.get(variable) and variable not in record:
                decoded.drop(Reason.BAD_QUANTILE, f"quantiles of {variable}, but no forecast of it")
        for variable, points in values.items():
            by_level = given.get(variable) or {}
            if type(by_level) is not dict:
                decoded.drop(Reason.BAD_QUANTILE, f"the quantiles of {variable} are {abbreviate(by_level)}")
                continue
            if len(by_level) > (most := self._settings.limits.quantiles):
                decoded.drop(Reason.TOO_MANY_QUANTILES, f"over {most} levels", len(by_level) * len(points))
                continue
            for written, column in by_level.items():
                level = round(parse_number(written) or 0.0, 6)
                if not 0 < level < 1:
                    decoded.drop(Reason.BAD_QUANTILE, f"level {abbreviate(written)}", len(points))
                elif numbers := self._column(column, len(points), variable, record, decoded):
                    quantiles.setdefault(variable, {}).setdefault(level, numbers)
        return quantiles


def keep_points(fact: Forecast, keep: list[bool]) -> bool:
    """Cut a forecast with listed times to some points. False, and no change, if that leaves no value."""

    def cut(column: list[Any]) -> list[Any]:
        return list(compress(column, keep))

    values = {variable: cut(column) for variable, column in fact.values.items()}
    if all(column.count(None) == len(column) for column in values.values()):
        return False
    fact.values, fact.times = values, cut(fact.times or [])
    for band in (fact.quantiles or {}).values():
        band.update({level: cut(column) for level, column in band.items()})
    return True


def _count(by_length: dict[int, Columns]) -> int:
    return sum(length * len(values) for length, values in by_length.items())
