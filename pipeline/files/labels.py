"""What a label says: the heading of a column of values, or the name of a series in a long table."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pipeline.core.errors import InputError
from pipeline.core.units import converter, unit_named
from pipeline.files import words
from pipeline.files.options import ReadOptions

BRACKETS = re.compile(r"[(\[]((?:[^()\[\]]|\([^()]*\))*+)[)\]]")
_EDGE = r"(?:(?<![^\W\d_])|(?![^\W\d_])|(?-i:(?<=[a-z])(?=[A-Z])))"
"""Anywhere but inside a word; airTemperature is two."""
_PUNCTUATION = " _-.,:;/"
_LAST_WORD = re.compile(r"(?i)(?:^|[ _,/-]|(?=[°%]))(?:in )?((?:deg(?:rees?)?[ _]?|[°º%] ?)?[a-z]*%?)$")
_FIRST_WORD = re.compile(r"(?i)[ _,-]*([°º]?[a-z]+)(?=[ _,-])")
_TAGS = re.compile(r"([^{}]*)\{([^{}]*)\}")
_TAG_VALUE = re.compile(r'[=:] ?"?([^",]*)')
_QUANTILE = re.compile(
    r"(?i)(?:[_ -](?:q-?(0?\.\d+)|[qp]-?(\d\d|5|[1-9]\d?\.\d+))|-(lo|hi)-(\d\d?(?:\.\d+)?))$"
)
_OTHER_UNIT = re.compile(r"[°%]|\bg/|^0[.,]|^1/10")
_LONGEST = 1000


@dataclass(frozen=True)
class Label:
    text: str
    variable: str
    sensor: str = ""
    """What the label says besides; empty if nothing."""
    unit: str | None = None
    level: float | None = None
    """Of a quantile."""
    rank: int = 0
    """1 if --column named a word in it, 2 if all of it; -1 if only a unit tells the variable."""


def split_level(text: str) -> tuple[str, float | None]:
    """
    >>> [split_level(text) for text in ("temperature_q0.1", "temperature_p90", "ETS-lo-90", "ETS")]
    [('temperature', 0.1), ('temperature', 0.9), ('ETS', 0.05), ('ETS', None)]
    """
    if not (found := _QUANTILE.search(text)):
        return text, None
    share, percent, side, width = found.groups()
    if side:
        level = round(0.5 + float(width) / (200 if side.lower() == "hi" else -200), 10)
    else:
        level = float(share) if share else round(float(percent) / 100, 10)
    return (text[: found.start()], level) if 0 < level < 1 else (text, None)


def is_convertible(unit: str, wanted: str) -> bool:
    try:
        converter(unit, wanted)
    except ValueError:
        return False
    return True


class LabelReader:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._variables = options.settings.variables
        self._named = {
            text.casefold(): name for name, text in options.column.items() if name in self._variables
        }
        spellings = {word: name for name, text in words.VARIABLES.items() for word in text.split()}
        spellings |= {name.casefold(): name for name in self._variables} | self._named
        self._spellings = sorted(spellings.items(), key=lambda item: -len(item[0]))
        choices = "|".join(f"({re.escape(word).replace('_', '[ _]?')})" for word, _ in self._spellings)
        neutral = f"(?:{words.NEUTRAL}|{words.OF_KIND[options.kind]})"
        self._word = re.compile(
            rf"(?i){_EDGE}(?:{neutral}[\W_]{{0,2}}){{0,2}}(?:{choices})(?:{_EDGE}|(?=[cf]$))"
            rf"(?:[\W_]?{neutral}{_EDGE}){{0,2}}"
        )
        other_kind = words.OF_KIND["forecast" if options.kind == "reading" else "reading"]
        self._other = re.compile(rf"(?i){_EDGE}(?:{words.OTHER_QUANTITY}|{other_kind}){_EDGE}")

    def read(self, text: str) -> Label | None:
        """None if the text names no variable."""
        if len(text) > _LONGEST:
            return None
        has_levels = self._options.kind == "forecast" and text not in self._variables
        stem, level = split_level(text) if has_levels else (text, None)
        plain = unicodedata.normalize("NFKC", stem).strip().removeprefix("sensor.")
        if tagged := _TAGS.fullmatch(plain):  # as Grafana names a series
            plain = "_".join([*_TAG_VALUE.findall(tagged[2]), tagged[1]])
        # Loggers put serial numbers in brackets, after a colon.
        asides = [aside.strip() for aside in BRACKETS.findall(plain) if ":" not in aside]
        plain = BRACKETS.sub(" ", plain).strip()
        if variable := self._named.get(stem.casefold()):
            after = plain if len(plain) > 1 else ""
            return Label(text, variable, "", self._take_unit(variable, "", after, asides)[0], level, rank=2)
        if stem in self._variables:
            return Label(text, stem, level=level)
        # The last, because a device is often called temperature_humidity_sensor.
        found = next(reversed([*self._word.finditer(plain)]), None)
        if not found:
            # Some loggers write `Celsius(°C)` or `T (degC)`.
            unit = asides[0] if asides and plain.lower() == "t" else plain
            is_scale = len(unit) > 1 and "temperature" in self._variables and is_convertible(unit, "kelvin")
            return Label(text, "temperature", "", unit, level, rank=-1) if is_scale else None
        word, variable = self._spellings[(found.lastindex or 0) - 1]
        unit, rest = self._take_unit(variable, plain[: found.start()], plain[found.end() :], asides)
        if self._other.search(rest) or _OTHER_UNIT.search(rest) or (len(rest) > 1 and unit_named(rest)):
            return None
        return Label(text, variable, rest, unit, level, rank=int(word in self._named))

    def fits(self, unit: str, variable: str) -> bool:
        return is_convertible(unit, self._variables[variable].unit)

    def choose(self, labels: Sequence[Label], *, has_sensor: bool, are_rows: bool = False) -> list[Label]:
        """Those that are to be read, each with its sensor's name unless a column gives that."""
        best = {label.variable: label.rank for label in sorted(labels, key=lambda label: label.rank)}
        labels = [label for label in labels if label.rank == best[label.variable]]
        lettered = [label.text for label in labels if re.fullmatch("[a-zA-Z]", label.sensor)]
        for label in labels:
            if lettered and len(label.unit or "") == 1 and label.unit != "%" and not label.sensor:
                raise InputError(
                    f"beside {lettered[0]!r}, the {label.unit} of {label.text!r} may be a sensor or a unit; "
                    f"put the sensor first, as in {label.unit}_{label.variable}"
                )
        rivals: dict[tuple[object, ...], list[Label]] = {}
        for label in labels:
            rivals.setdefault((label.variable, label.level, has_sensor or label.sensor), []).append(label)
        chosen = [x for group in rivals.values() for x in self._best(group, are_rows and has_sensor)]
        if has_sensor:
            return [replace(label, sensor="") for label in chosen]
        sensors = {label.sensor for label in chosen}
        is_one = len(sensors - {""}) < 2 and len({(x.variable, x.level) for x in chosen}) == len(chosen)
        if self._options.sensor and is_one and self._options.alone:
            return [replace(label, sensor=self._options.sensor) for label in chosen]
        if "" in sensors and not self._options.sensor:
            raise InputError("it does not name its sensor; give --sensor NAME, or --column sensor=HEADING")
        return [replace(label, sensor=label.sensor or self._options.sensor or "") for label in chosen]

    def _best(self, rivals: list[Label], may_share: bool) -> list[Label]:
        """`temperature` beats `cpu_temperature`, and a column that needs no conversion beats its twin."""
        rivals = [label for label in rivals if not label.sensor] or rivals
        are_twins = len({label.sensor for label in rivals}) == 1 and all(label.unit for label in rivals)
        # In a long table, each sensor may have a unit or a letter case of its own.
        if may_share and (are_twins or len({words.squash(label.text) for label in rivals}) == 1):
            return rivals
        if are_twins:
            wanted = self._variables[rivals[0].variable].unit
            rivals = [label for label in rivals if not converter(label.unit or "", wanted)] or rivals
        if len(rivals) > 1:
            first, second = rivals[:2]
            raise InputError(
                f"both {first.text!r} and {second.text!r} could be the {first.variable}; "
                f"choose one with --column {first.variable}=HEADING"
            )
        return rivals

    def _take_unit(self, variable: str, before: str, after: str, asides: list[str]) -> tuple[str | None, str]:
        """The unit in what stands around a variable's word, and all the rest."""
        unit = None
        if before.strip() == "%":
            before, asides = "", [*asides, "%"]
        if (last := _LAST_WORD.search(after)) and self.fits(last[1], variable):
            unit, after = last[1], after[: last.start()]
        elif (first := _FIRST_WORD.match(after)) and self.fits(first[1], variable):
            unit, after = first[1], after[first.end() :]
        unit = next((aside for aside in asides if self.fits(aside, variable)), unit)
        rest = (part.strip(_PUNCTUATION) for part in (before, after, *asides) if part != unit)
        return unit, "_".join(filter(None, rest))
