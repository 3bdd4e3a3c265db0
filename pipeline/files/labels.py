"""What a label says: the heading of a column of values, or the name of a series in a long table."""

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pipeline.core.arrays import Bools
from pipeline.core.batches import Names
from pipeline.core.clock import DAY
from pipeline.core.errors import InputError
from pipeline.core.text import listing, quoted
from pipeline.core.units import converter
from pipeline.core.vocabulary import Vocabulary
from pipeline.files.log import FileLog
from pipeline.files.options import ReadOptions
from pipeline.files.roles import squash

_TAGS = re.compile(r"([^{}]*)\{([^{}]*)\}")
_TAG_VALUE = re.compile(r'[=:] ?"?([^",]*)')
_SUFFIX = re.compile(
    r"(?i)(?:(?:^q?|[_ -]q-?)(?P<share>0?[.,]\d+)|(?:^|[_ -])(?:[qp]-?(?P<percent>\d\d|5|[1-9]\d?\.\d+)|"
    r"(?P<member>(?:member|ens)_?\d+)|previous_day(?P<days>\d\d?)))(?= ?[(\[]|$)"
)
_LEGEND_UNIT = re.compile(r"(?i)(0[.,]0*1|1/10+)? ?(?:[a-z]+ )?(celsius|fahrenheit|kelvin|%|\b[CFK](?=\)))")
_OUTSIDE = re.compile(r"(?i)out(?:side|door)?")
_CHANNEL = re.compile(r"(?i)(?:ch|chan|channel)\W*\d+|in(?:side|door)?|out(?:side|door)?|")
"""A logger's name for one of its inputs, as opposed to the name of a place."""


class Suffix(NamedTuple):
    """What the end of a forecast's heading says: a quantile's level, an ensemble's member, or a lead."""

    level: float | None = None
    member: str = ""
    lead: int = 0


class Label(NamedTuple):
    text: str
    variable: str
    sensor: str = ""
    """The rest of the label, such as a room; empty if there is none."""
    unit: str | None = None
    suffix: Suffix = Suffix()
    rank: int = 0
    """Higher wins: 2 if --column named it, 1 if a word in it, -1 if only a unit shows the variable."""
    is_average: bool = False

    def __str__(self) -> str:
        details = f" in {self.unit}" * bool(self.unit) + f" of {quoted(self.sensor)}" * bool(self.sensor)
        return f"{quoted(self.text)} as {self.variable}{details}"


def split_suffix(text: str) -> tuple[str, Suffix]:
    """
    >>> [(stem, *suffix) for stem, suffix in map(split_suffix, ("temp_p90 (K)", "0.1", "rh_member01"))]
    [('temp (K)', 0.9, '', 0), ('', 0.1, '', 0), ('rh', None, 'member01', 0)]
    """
    if not (found := _SUFFIX.search(text)):
        return text, Suffix()
    level = float((found["share"] or "0").replace(",", ".")) + round(float(found["percent"] or 0) / 100, 10)
    suffix = Suffix(level or None, found["member"] or "", int(found["days"] or 0) * DAY)
    return (text[: found.start()] + text[found.end() :] if any(suffix) else text), suffix


class LabelReader:
    def __init__(self, options: ReadOptions) -> None:
        self._options, self._units = options, options.settings.units
        self._named = {x.casefold(): name for name, x in options.column.items() if x and name in self._units}
        self.vocabulary = Vocabulary(self._units, options.kind, self._named)

    def read(self, text: str, preamble: Sequence[str] = ()) -> Label | None:
        """None if the text names no variable, or one that --column leaves out."""
        has_suffix = self._options.kind == "forecast" and text not in self._units
        stem, suffix = split_suffix(text) if has_suffix else (text, Suffix())
        name = stem.strip().removeprefix("sensor.")
        if tagged := _TAGS.fullmatch(name):  # as Grafana names a series
            name = "_".join([*_TAG_VALUE.findall(tagged[2]), tagged[1]])
        # An agency explains its codes above the headings: `T = Temperature (in 0.1 degrees Celsius)`.
        legends = (re.match(rf"(?i)\W*{re.escape(text)}(?:\s*=|\s+:|\s\s)(.{{12,300}})", x) for x in preamble)
        if len(text) < 8 and (legend := next(filter(None, legends), None)):
            unit = _LEGEND_UNIT.search(legend[1])
            name = legend[1].partition("(")[0].strip(" :") + (f" ({unit[1] or ''} {unit[2]})" if unit else "")
        if variable := self._named.get(stem.casefold()) or self._named.get(text.casefold()):
            return Label(text, variable, "", self.vocabulary.unit_in(name, variable), suffix, rank=2)
        if not (found := self.vocabulary.read(name)) or self._options.column.get(found.variable) == "":
            return None
        rank = int(found.word in self._named) if found.word else -1
        return Label(text, found.variable, found.place, found.unit, suffix, rank, found.is_average)

    def choose(self, labels: Sequence[Label], *, has_sensor: bool, are_rows: bool = False) -> list[Label]:
        """The labels to read, each with its sensor's name unless a column gives that."""
        best = {label.variable: label.rank for label in sorted(labels, key=lambda label: label.rank)}
        labels = [label for label in labels if label.rank == best[label.variable]]
        is_one = has_sensor or self._is_one_sensor(labels)
        by_series: dict[object, list[Label]] = {}
        for label in labels:
            by_series.setdefault((label.variable, label.suffix, is_one or label.sensor), []).append(label)
        chosen = [x for group in by_series.values() for x in self._best(group, has_sensor, are_rows)]
        given = "" if has_sensor else self._options.sensor or ""
        chosen = [label._replace(sensor=given if is_one else label.sensor or given) for label in chosen]
        if not has_sensor and not all(label.sensor for label in chosen):
            raise InputError("it does not name its sensor; give --sensor NAME, or --column sensor=HEADING")
        return chosen

    def _is_one_sensor(self, labels: Sequence[Label]) -> bool:
        """Whether the labels are of one sensor. Not if --sensor picks a place, or may be for another file."""
        options, places = self._options, {label.sensor for label in labels}
        are_channels = all(map(_CHANNEL.fullmatch, places))
        if not options.sensor:
            series = {(label.variable, label.sensor) for label in labels}
            return are_channels and len(places) > 1 and len(series) == len(dict(series))
        wanted, *names = (options.alias.get(place, place) for place in (options.sensor, *places))
        return wanted not in names and (options.alone or are_channels)

    def _best(self, candidates: list[Label], has_sensor: bool, are_rows: bool) -> list[Label]:
        """The plainest of labels for one series. In a long table, each sensor may have its own spelling."""

        def distance(label: Label) -> tuple[bool, ...]:
            # Prefer a weather station's outside reading: the inside one is only its console's.
            is_outside = not has_sensor and bool(_OUTSIDE.fullmatch(label.sensor))
            place = bool(label.sensor), not is_outside, label.is_average
            is_exact = not label.unit and squash(label.text) == squash(label.variable)
            is_converted = bool(label.unit and converter(label.unit, self._units[label.variable]))
            return place if has_sensor and are_rows else (*place, not is_exact, is_converted)

        first, *others = sorted(candidates, key=distance)
        tied = [label for label in others if distance(label) == distance(first)]
        # Two different places, or two equally good columns, are for the user to choose between.
        named = [x for x in others if first.sensor not in ("", x.sensor) and not _CHANNEL.fullmatch(x.sensor)]
        equals = [x for x in tied if x.sensor != first.sensor or not (has_sensor and are_rows)]
        if first.rank < 2 and (unsettled := named + equals):
            remedy = f"choose one, as with --column {shlex.quote(f'{first.variable}={first.text}')}"
            raise InputError(f"{listing([first.text, unsettled[0].text])} could both be meant; {remedy}")
        return [first, *tied] if are_rows else [first]


class RowLabels:
    """The labels of a long table, chunk after chunk."""

    def __init__(self, labels: LabelReader, options: ReadOptions, log: FileLog) -> None:
        self._labels, self._variable, self._log = labels, options.variable, log
        self._seen: dict[str, Label | None] = {}
        self._chosen: dict[str, Label] = {}
        self.passed_over: list[str] = []

    def read(self, names: dict[str, Names], size: int) -> dict[Label, Bools]:
        """A mask of rows for each variable and unit. Adds to `names` the sensors that the labels name."""
        variable, are_sensors = self._variable or "", "variable" not in names and "sensor" in names
        if not (variable or are_sensors or "variable" in names):
            raise InputError("it does not name its variable; give --variable, such as temperature")
        texts = names.pop("sensor" if are_sensors else "variable", None) or Names.repeat(variable, size)
        if new := [text for text in texts.texts if text and text not in self._seen]:
            for text in new:
                # Home Assistant mixes every quantity in one file, so no flag can speak for all its entities.
                is_sensor = variable and are_sensors and not text.startswith("sensor.")
                self._seen[text] = Label(text, variable, text) if is_sensor else self._labels.read(text)
            self._choose(new, has_sensor="sensor" in names)
        labels = [self._chosen.get(text) for text in texts.texts]
        names.setdefault("sensor", texts.renamed([label.sensor if label else "" for label in labels]))
        kinds = [label and Label(label.unit or "", label.variable, unit=label.unit) for label in labels]
        return {kind: np.array([x == kind for x in kinds])[texts.codes] for kind in set(kinds) if kind}

    def _choose(self, new: list[str], has_sensor: bool) -> None:
        known = [label for label in self._seen.values() if label and not any(label.suffix)]
        labels = self._labels.choose(known, has_sensor=has_sensor, are_rows=True)
        for old in set(self._chosen.values()).difference(labels):
            remedy = f"choose with --column {old.variable}=NAME"
            raise InputError(f"{quoted(old.text)} and {listing(new, 1)} could both be meant; {remedy}")
        self._chosen = {label.text: label for label in labels}
        self.passed_over = [text for text in self._seen if text not in self._chosen]
        self._log.unread = [text for text, label in self._seen.items() if not label]
        self._log.headings.update(new)
        describe(labels, self.passed_over, self._log)


def describe(labels: Sequence[Label], passed_over: Sequence[str], log: FileLog) -> None:
    """Note in the log how labels were read, where that is not obvious, and which were passed over."""
    log.variables.update(label.variable for label in labels)
    read = [str(label) for label in labels if label.text != label.variable and not label.suffix.level]
    notes = {"read": listing(read, 2, str), "passed over": listing(passed_over)}
    log.notes |= {verb: f"{verb} {text}" for verb, text in notes.items() if text}
