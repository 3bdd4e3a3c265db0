"""The names by which variables are known, in headings, keys, topics and entity IDs alike.

A name is a word for the variable, with perhaps a unit and a place around it: `outTemp_F` is the temperature
of `out` in Fahrenheit. Some words make it another quantity, as in `dew_point_temperature` or `Hi Temp`.
"""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from pipeline.core.facts import Kind
from pipeline.core.units import is_convertible, unit_named

SPELLINGS = {
    "temperature": (
        "temperature temp tmp tair air_t t2m dry_bulb température temperatur lufttemperatur temperatura "
        "temperatuur teplota sicaklik температура 温度 気温"
    ),
    "humidity": (
        "humidity hum humi humid rh rh2m relh rhum humidité humidite luftfeuchtigkeit luftfeuchte "
        "feuchtigkeit feuchte humedad umidità umidita umidade luchtvochtigheid vochtigheid "
        "wilgotność wilgotnosc vlhkost vlazhnost влажность 湿度"
    ),
}
"""Home Assistant names an entity in its owner's language, in Latin letters. A `_` may be left out."""
_VAPOUR_PRESSURE = "humidity vapour_pressure vapor_pressure"
"""The spellings of the humidity, if the settings measure it as a pressure."""

HARDWARE = frozenset(("cpu", "gpu", "processor", "chip", "internal", "device", "battery"))
"""What has a temperature of its own, which is not the air's."""

_NEUTRAL = "relative|rel|air|dry.?bulb|hourly|2m|value"
"""Next to a variable's word, these change nothing."""
OF_KIND = {
    "reading": "observed|obs|actual|measured|true",
    "forecast": "forecast|fcst|predicted|prediction|pred",
}
"""These are neutral in data of their own kind, and mark another quantity in the other kind."""
_OTHER_QUANTITY = (
    "dew|dewpoint|feels|apparent|wet.?bulb|chill|absolute|specific|set.?point|calibration|stddev|voltage|"
    "rssi|lqi|linkquality|uptime"
)
"""Anywhere in a name, these make it another quantity."""
_QUALIFIER = (
    "min|max|minimum|maximum|hi|high|lo|low|lower|upper|abs|std|target|threshold|alarm|trend|index|offset|"
    "error|flag|quality|qc|units?|uom|scale|color|colour|battery|signal|pressure|point|like"
)
"""These do so only after the variable's word or just before it: `lower_bedroom_temperature` is a room's."""
_SIDE = "in|out|indoor|outdoor|inside|outside|daily"
_SUFFIX = "(?:deg)?[cfk]|inf?|outf?|pct|percent"
"""What may follow a variable's word with no gap."""
_AVERAGE = "avg|average|mean"

_EDGE = r"(?:(?<![^\W\d_])|(?![^\W\d_])|(?-i:(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])))"
"""Matches anywhere but inside a word. airTemperature counts as two words."""
BRACKETS = re.compile(r"[(\[]((?:[^()\[\]]|\([^()]*\))*+)[)\]]")
_QUALIFIER_BEFORE = re.compile(rf"(?i){_EDGE}(?:{_QUALIFIER})[\W_]*(?:(?:{_SIDE})[\W_]*)?$")
_QUALIFIER_AFTER = re.compile(rf"(?i){_EDGE}(?:{_QUALIFIER}){_EDGE}")
_AVERAGE_WORD = re.compile(rf"(?i){_EDGE}(?:{_AVERAGE}){_EDGE}")
_OTHER_UNIT = re.compile(r"[°%]|\bg/|^0[.,]|^1/10")
_LAST_WORD = re.compile(r"(?i)(?:^|[ _,/-]|(?=[°%]))(?:in )?((?:deg(?:rees?)?[ _]?|[°º%] ?)?[a-z]*%?)$")
_FIRST_WORD = re.compile(r"(?i)[ _,-]*([°º]?[a-z]+)(?=[ _,-])")
_JOINED_UNIT = re.compile(r"(?:in|out|\d)(f)")
"""As in the keys tempinf and temp2f of Ecowitt and Ambient stations."""
_PUNCTUATION = " _-.,:;/"
_LONGEST = 1000


class Meaning(NamedTuple):
    variable: str
    place: str = ""
    """The rest of the name, with `_` between its parts: a room, a probe or a channel."""
    unit: str | None = None
    is_average: bool = False
    is_hardware: bool = False
    """Whether the variable's word stands next to one of `HARDWARE`."""
    word: str = ""
    """The spelling that told the variable; empty if only a unit did, as in `T (degC)`."""


class Vocabulary:
    """`units` has the settings' variables. `own_words` adds spellings, each with its variable.

    >>> vocabulary = Vocabulary({"temperature": "celsius", "humidity": "percent"})
    >>> [vocabulary.read(name)[:3] for name in ("outTemp_F", "relative_humidity_2")]
    [('temperature', 'out', 'F'), ('humidity', '2', None)]
    >>> vocabulary.read("temperature_max") is None
    True
    """

    def __init__(
        self, units: Mapping[str, str], kind: Kind = "reading", own_words: Mapping[str, str] | None = None
    ) -> None:
        self._units = units
        known = dict(SPELLINGS)
        if is_convertible(units.get("humidity", ""), "pascals"):
            known["humidity"] = _VAPOUR_PRESSURE
        spellings = {word: name for name in units for word in known.get(name, "").split()}
        spellings |= {name.casefold(): name for name in units} | dict(own_words or {})
        self._spellings = sorted(spellings.items(), key=lambda item: -len(item[0]))
        choices = "|".join(f"({re.escape(word).replace('_', '[ _-]?')})" for word, _ in self._spellings)
        neutral = f"(?:{_NEUTRAL}|{OF_KIND[kind]})"
        start = rf"(?:{_EDGE}|(?<=^in)|(?<=^out))(?:{neutral}[\W_]{{0,2}}){{0,2}}"
        end = rf"(?:{_EDGE}|(?=(?:{_SUFFIX})(?![a-z])))(?:[\W_]?{neutral}{_EDGE}){{0,2}}"
        # Compiling these takes longer than reading a small file, so it waits until a name needs them.
        self._word = rf"(?i){start}(?:{choices}){end}"
        other_kind = OF_KIND["forecast" if kind == "reading" else "reading"]
        self._other_quantity = rf"(?i){_EDGE}(?:{_OTHER_QUANTITY}|{other_kind}){_EDGE}"
        self._cached_read = lru_cache(4096)(self._read)

    def read(self, name: str) -> Meaning | None:
        """None if the name is not of a variable. Answers are cached, so asking again is cheap."""
        return self._cached_read(name) if len(name) <= _LONGEST else None

    def fits(self, unit: str, variable: str) -> bool:
        return is_convertible(unit, self._units[variable])

    def unit_in(self, name: str, variable: str) -> str | None:
        """The unit at the end of a name that is known to be of this variable, as in `probe_F`."""
        plain, bracketed = _without_brackets(name)
        return self._take_unit(variable, "", plain if len(plain) > 1 else "", bracketed)[0]

    def _read(self, name: str) -> Meaning | None:
        if name in self._units:
            return Meaning(name, word=name)
        plain, bracketed = _without_brackets(name)
        # The last, because a device is often called temperature_humidity_sensor.
        found = next(reversed([*re.finditer(self._word, plain)]), None)
        if not found:
            scale = bracketed[0] if bracketed and plain.lower() == "t" else plain
            is_scale = len(scale) > 1 and "temperature" in self._units and is_convertible(scale, "kelvin")
            return Meaning("temperature", unit=scale) if is_scale else None
        word, variable = self._spellings[(found.lastindex or 0) - 1]
        parts = [plain[: found.start()], plain[found.end() :], *bracketed]
        is_average = any(map(_AVERAGE_WORD.search, parts))
        before, after, *bracketed = (_AVERAGE_WORD.sub("", part).rstrip(_PUNCTUATION) for part in parts)
        unit, (before, *following) = self._take_unit(variable, before, after, bracketed)
        place = "_".join(filter(None, (before, *following)))
        is_qualified = _QUALIFIER_BEFORE.search(before) or any(map(_QUALIFIER_AFTER.search, following))
        has_other_unit = _OTHER_UNIT.search(place) or (len(place) > 1 and unit_named(place))
        if is_qualified or has_other_unit or re.search(self._other_quantity, place):
            return None
        before = re.sub(r"(?i)device[\W_]*\d", "", before)  # a numbered device is a name
        neighbours = [*_words(before)[-1:], *_words(" ".join(following))]
        return Meaning(variable, place, unit, is_average, not HARDWARE.isdisjoint(neighbours), word)

    def _take_unit(
        self, variable: str, before: str, after: str, bracketed: list[str]
    ) -> tuple[str | None, list[str]]:
        """The unit in what stands around a variable's word, and what is left of each part."""
        unit = None
        # A lone letter in front is more likely a probe's than a unit.
        leading = before.strip()
        if unit_named(leading) and self.fits(leading, variable) and not re.fullmatch(r"\w", leading):
            before, bracketed = "", [*bracketed, leading]
        if (last := _LAST_WORD.search(after)) and self.fits(last[1], variable):
            unit, after = last[1], after[: last.start()]
        elif (first := _FIRST_WORD.match(after)) and self.fits(first[1], variable):
            unit, after = first[1], after[first.end() :]
        elif (joined := _JOINED_UNIT.fullmatch(after)) and self.fits(joined[1], variable):
            unit, after = joined[1], after[:-1]
        unit = next((note for note in bracketed if self.fits(note, variable)), unit)
        bracketed = [note for note in bracketed if note != unit and not re.fullmatch(f"(?i){_NEUTRAL}", note)]
        return unit, [part.strip(_PUNCTUATION) for part in (before, after, *bracketed)]


def _without_brackets(name: str) -> tuple[str, list[str]]:
    """The name, and what it had in brackets. Loggers put serial numbers there, after a colon."""
    name = unicodedata.normalize("NFKC", name)
    bracketed = [note.strip() for note in BRACKETS.findall(name) if ":" not in note]
    return BRACKETS.sub(" ", name).strip(), bracketed


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.lower())
