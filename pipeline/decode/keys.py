"""What a message's keys state although no setting names them: variables, their units, and the time."""

import re
from collections.abc import Iterator
from datetime import timedelta, timezone
from functools import partial
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from pipeline.core.clock import MINUTE
from pipeline.core.drops import Reason
from pipeline.core.facts import Kind
from pipeline.core.timestamps import parse_time
from pipeline.core.units import SCALE_OF_SYSTEM, unit_named
from pipeline.core.vocabulary import Vocabulary
from pipeline.decode.native import UNITS, Record
from pipeline.decode.outcome import UnusableError, abbreviate
from pipeline.settings import ForecastSource, ReadingSource, Settings

TIME_KEY = re.compile(r"(?i)time|time_?stamp|date_?time|ts|epoch|(?:measured|observed|recorded)_?at")
UNIT_KEY = re.compile(r"(?i)(?:temp|temperature|humidity)?_?(?:units?|scale)|unit_of_measurement")
_MOST_KEYS = 200
_YEAR_2020 = 1_577_836_800_000
_ODD_ZONE = timezone(timedelta(minutes=1))
"""A stamp that reads the same in this zone states its own."""


def by_place(keys: Record, vocabulary: Vocabulary) -> dict[str, Record]:
    """The keys that name variables, as a record for each place that they name; "" is no place.

    >>> by_place({"temp_f": 68, "RH_out": 40, "cpu_temp": 55}, Vocabulary(Settings().units))
    {'': {0: {'temperature': 'f'}, 'temperature': 68}, 'out': {0: {'humidity': None}, 'humidity': 40}}
    """
    places: dict[str, Record] = {}
    best: dict[tuple[str, str], tuple[bool, ...]] = {}
    for key in islice(keys, _MOST_KEYS):
        if (meaning := vocabulary.read(key)) and not meaning.is_hardware:
            record, variable = places.setdefault(meaning.place, {UNITS: {}}), meaning.variable
            rank = keys[key] is not None, not meaning.is_average, "air" in key.lower(), key == variable
            if rank > best.get((meaning.place, variable), ()):
                best[meaning.place, variable] = rank
                record[variable], record[UNITS][variable] = keys[key], meaning.unit
    return places


def leaves(node: Any, prefix: str = "") -> Iterator[tuple[str, str, Any]]:
    """(path, key, value) for all that is not an object, a level's own values first."""
    for key, value in sorted(islice(node.items(), _MOST_KEYS), key=lambda item: type(item[1]) is dict):
        path = prefix + key[:200].replace(".", "\\.")
        yield from leaves(value, f"{path}.") if type(value) is dict else [(path, key, value)]


class KeyReader:
    """Fills in the native keys that a record lacks. What the source's `fields` map is left to them."""

    def __init__(self, source: ReadingSource | ForecastSource, settings: Settings, kind: Kind) -> None:
        self.vocabulary = Vocabulary(settings.units, kind)
        self._variables, self._mapped = tuple(settings.variables), source.fields or {}
        self._time_key = "time" if kind == "reading" else "issued"
        self._zone, self._format = ZoneInfo(source.timezone or settings.timezone), source.time_format
        self._has_zone = bool(source.timezone) or settings.timezone != "UTC"
        paths = {key: path for key, path in self._mapped.items() if type(path) is str}
        meanings = {key: self.vocabulary.read(path.rpartition(".")[2]) for key, path in paths.items()}
        self.units_in_paths = {
            key: x.unit for key, x in meanings.items() if x and x.unit and x.variable == key
        }
        self._settled = {*settings.variables, *source.KEYS, *paths.values()}
        """Keys that need no interpreting. Those found to state nothing are added, for speed."""

    def complete(self, record: Record, received: int) -> Record:
        if self._settled.issuperset(record):
            return record
        others = {key: record[key] for key in islice(record, _MOST_KEYS) if key not in self._settled}
        named = by_place(others, self.vocabulary).get("", {})
        units = [key for key in others if UNIT_KEY.fullmatch(key)]
        stamps = {key: value for key, value in others.items() if TIME_KEY.fullmatch(key)}
        if not (named or units or stamps or "usUnits" in others) and len(self._settled) < _MOST_KEYS:
            self._settled.update(key for key in others if len(key) < 100)
        completed = record.copy()
        for variable in self._variables:
            stated = [str(x.get(variable) if type(x) is dict else x)[:40] for x in map(record.get, units)]
            if variable in named and variable not in record and variable not in self._mapped:
                completed[variable] = named[variable]
                stated.append(named[UNITS][variable] or "")
            fitting = sorted({x for x in map(unit_named, stated) if x and self.vocabulary.fits(x, variable)})
            if len(fitting) > 1:
                raise UnusableError(Reason.WRONG_UNIT, f"{variable} is in both {' and '.join(fitting)}")
            if not fitting and variable not in self.units_in_paths and self.vocabulary.fits("F", variable):
                fitting = [scale] if (scale := SCALE_OF_SYSTEM.get(str(record.get("usUnits")))) else []
            if fitting:
                completed.setdefault(UNITS, {})[variable] = fitting[0]
        # In a forecast's row, unlike beside its lists, a stamp may well be the valid time.
        may_stamp = self._time_key == "time" or list in map(type, map(completed.get, self._variables))
        own, parse = record.get(self._time_key), partial(parse_time, near=received, time_format=self._format)
        is_known = own is not None and (self._has_zone or parse(own, self._zone) == parse(own, _ODD_ZONE))
        if may_stamp and not is_known and self._time_key not in self._mapped:
            completed |= self._plausible_stamp(stamps, received)
        return completed

    def _plausible_stamp(self, stamps: Record, received: int) -> Record:
        """A device's uptime is no time, and a local time in an unknown zone may be hours out."""
        parse = partial(parse_time, near=received, time_format=self._format)
        times = {key: parse(stamp, self._zone) or 0 for key, stamp in stamps.items()}
        times = {key: time for key, time in times.items() if _YEAR_2020 < time < received + 5 * MINUTE}
        zoned = {key: x for key, x in times.items() if x == parse(stamps[key], _ODD_ZONE)}
        if not (times := zoned or (times if self._has_zone else {})):
            return {}
        first, last = min(times, key=times.__getitem__), max(times, key=times.__getitem__)
        if times[last] - times[first] > MINUTE:
            both = [f"{key} is {abbreviate(stamps[key])}" for key in (first, last)]
            raise UnusableError(Reason.BAD_TIME, ", but ".join(both))
        return {self._time_key: stamps[last]}
