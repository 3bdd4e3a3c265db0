"""From a table's headings and first rows to what each column holds.

A wide table has a column for each variable, or for each sensor and variable. A long one has a column of
values (with Nixtla, one for each model) and a column whose labels say what each row's value is.
"""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from pipeline.core.arrays import Ints
from pipeline.core.errors import InputError
from pipeline.core.text import listing
from pipeline.core.vocabulary import OF_KIND
from pipeline.files.labels import Label, LabelReader, Suffix, split_suffix
from pipeline.files.options import ReadOptions
from pipeline.files.roles import INDEXES, ROLES, VALUE_OF_KIND, Header, Roles, find_roles, key_of, squash

OUTPUT_TYPE = "outputtype"  # a forecast hub's column, which says whether a row is a quantile
QUANTILE_ROWS = "it has a row for each quantile; give each a column, such as temperature_q0.1"
_BLANKS_MEAN_NO_VALUE = re.compile(r"^model,sensor,issued,time,.*,step,version\b|(temperature|humidity)_2m")
"""Headings of files whose empty cells mean no value and not NaN: those of `export` and Open-Meteo."""
_UNIT_OF = re.compile(r"(.+?)(?:units?|unitcode|scale|uom)")
_DAY = r"(\d{8}|\d+([./-])\d+\2\d+)$"
_HOUR = r"([01]?\d|2[0-4])(:\d\d|00$|$)"
_NOT_VALUES = {"", "fold", *INDEXES}
_IDENTIFIER = re.compile(f"{ROLES['sensor']}|tags|topic|host|mac|macaddress|channel")


class NoHeaderError(InputError):
    """These cells lack a time or a value, so the headings may be in another row."""


class ValueColumn(NamedTuple):
    column: int
    label: Label | None  # None in a long table
    suffix: Suffix = Suffix()
    model: str | None = None
    unit_column: int | None = None


@dataclass(frozen=True)
class TableLayout:
    header: Header
    roles: Roles
    values: Sequence[ValueColumn]
    blanks_are_due: bool
    identifiers: Sequence[int] = ()
    """The unused columns that may tell sensors apart."""

    @property
    def kept(self) -> list[int]:
        return sorted([*self.used, *self.identifiers])

    @property
    def used(self) -> list[int]:
        values = [at for one in self.values for at in (one.column, one.unit_column) if at is not None]
        return sorted({*values, *(at for columns in self.roles.values() for at in columns)})

    @property
    def unused(self) -> list[int]:
        return sorted({at for at, heading in enumerate(self.header.headings) if heading} - set(self.used))

    @property
    def is_history(self) -> bool:
        """Whether it is Home Assistant's history, which has a row only where a value changed."""
        return "entity_id" in self.header.headings

    def heading(self, role: str) -> str:
        return " ".join(self.header.headings[at] for at in self.roles.get(role, ()))


@dataclass(frozen=True)
class Chunk:
    """Some consecutive rows of a table. Every file format is read into these."""

    layout: TableLayout
    cells: pl.DataFrame
    """The columns that the layout keeps, each named by its number. An empty cell is null."""
    lines: Ints
    """Where each row begins in the file."""
    separator: str = ""
    """Set only for CSV, whose names may be padded with spaces or escaped by `guard`."""

    def __getitem__(self, column: int | str) -> pl.Series:
        """The cells of a column, or of a role."""
        first, *more = self.layout.roles[column] if isinstance(column, str) else [column]
        return sum((" " + self.text(at) for at in more), self.text(first)) if more else self.cells[str(first)]

    def text(self, column: int | str) -> pl.Series:
        return self[column].cast(pl.String).str.strip_chars()


def runs_of(cells: pl.Series) -> tuple[pl.Series, Ints]:
    """The cells without immediate repeats, and how often each is repeated."""
    runs = cells.rle().struct.unnest()
    return runs["value"], runs["len"].to_numpy()


class LayoutFinder:
    def __init__(self, options: ReadOptions) -> None:
        self.options, self.labels = options, LabelReader(options)
        self.is_value = lru_cache(1024)(self._is_value)
        self._value = re.compile(f"value|state|y|{VALUE_OF_KIND[options.kind]}")

    def _is_value(self, key: str) -> bool:
        return bool(self._value.fullmatch(key) or self.labels.read(key))

    def find(self, header: Header) -> TableLayout:
        options, headings = self.options, [heading.strip() for heading in header.headings]
        header, keys = header._replace(headings=headings), list(map(key_of, headings))
        roles = find_roles(header, keys, options.kind, options.column)
        among = f"among {listing(list(filter(None, headings)), 8) or 'its headings'}"
        # The advice names this kind of file, since the other may use the same heading for something else.
        column = f"--column {options.kind}s:"
        if len(headings) == 1:
            raise NoHeaderError("it has only one column; separate its cells by commas, semicolons or tabs")
        if "time" not in roles and "horizon" not in roles and not (options.lead and "issued" in roles):
            raise NoHeaderError(f"found no time column {among}; name it with {column}time=HEADING")
        values = self._values(header, keys, roles)
        if not any(column.suffix.level is None for column in values):
            first, *_ = names = list(options.settings.variables)
            remedy = f"give {column}{first}=HEADING, or --variable {first} if each heading is a sensor"
            raise NoHeaderError(f"found no {' or '.join(names)} {among}; {remedy}")
        has_issue = "issued" in roles or options.issued or options.lead or {"time", "horizon"} <= roles.keys()
        is_forecast = options.kind == "forecast"
        if is_forecast and not has_issue and not (values := [x for x in values if x.suffix.lead]):
            remedy = f"give {column}issued=HEADING, or for all rows --issued TIME or --lead DURATION"
            raise InputError(f"found no time of issue {among}; {remedy}")
        if is_forecast and "quantile" in keys:
            raise InputError(QUANTILE_ROWS)
        observed = any(re.search(f"{OF_KIND['reading']}|truth|^y$", keys[x.column]) for x in values)
        if not is_forecast and {"model", "issued"} <= set(keys) and not observed:
            raise InputError("it has the columns model and issued, so give it after --forecasts")
        blanks_are_due = is_forecast and not _BLANKS_MEAN_NO_VALUE.search(",".join(headings))
        layout = TableLayout(header, roles, values, blanks_are_due)
        if "time" not in options.column:
            _refuse_dates_alone(layout)
        unused = () if "sensor" in roles and "sensor" in options.column else layout.unused
        identifiers = [at for at in unused if _IDENTIFIER.fullmatch(squash(headings[at].rpartition(".")[2]))]
        identifiers += [at for at in layout.unused if is_forecast and keys[at] == OUTPUT_TYPE]
        return replace(layout, identifiers=identifiers)

    def _values(self, header: Header, keys: Sequence[str], roles: Roles) -> list[ValueColumn]:
        """The columns of values. Removes from `roles` those that turn out to be values or not needed."""
        options, headings = self.options, header.headings
        # A variable in the settings may have the same name as a role, and then it wins.
        taken = {at for x in roles.values() for at in x if headings[at] not in options.settings.variables}
        free = {at: heading for at, heading in enumerate(headings) if at not in taken}
        # A heading such as 0.1 or member01 is a quantile or a member of the table's one series.
        split = {at: split_suffix(name) for at, name in free.items() if options.kind == "forecast"}
        bare = {at: suffix for at, (stem, suffix) in split.items() if any(suffix) and not stem}
        free = {at: name for at, name in free.items() if at not in bare and keys[at] not in _NOT_VALUES}
        labels = {at: x for at, name in free.items() if (x := self.labels.read(name, header.preamble))}
        if {"entityid", "state"} <= set(keys):  # there, the column `temperature` is a thermostat's set point
            labels = {at: label for at, label in labels.items() if label.rank > 0}
        unit = roles.pop("unit", [None])[0]
        if models := self._nixtla(free, keys, roles, labels):
            roles.pop("value", None)
            values = [ValueColumn(at, None, Suffix(level), model, unit) for at, model, level in models]
        elif labels and "value" not in options.column:
            for role in [x for x in roles if x in ("variable", "value") or roles[x][0] in free]:
                del roles[role]
            values = self._wide(labels, keys, unit, has_sensor="sensor" in roles)
        elif options.variable and not bare and roles.keys().isdisjoint(("value", "sensor")):
            labels = {at: Label(name, options.variable, name) for at, name in free.items()}
            values = self._wide(labels, keys, unit, has_sensor=False)
        else:
            values = [ValueColumn(at, None, unit_column=unit) for at in roles.pop("value", [])[:1]]
        series = values[0] if values else ValueColumn(0, None, unit_column=unit)
        values += [series._replace(column=at, suffix=suffix) for at, suffix in bare.items() if not values[1:]]
        if all(column.suffix.level for column in values):  # a median stands in for the value itself
            values += [column._replace(suffix=Suffix()) for column in values if column.suffix.level == 0.5]
        return values

    def _nixtla(
        self, free: dict[int, str], keys: Sequence[str], roles: Roles, labels: dict[int, Label]
    ) -> list[tuple[int, str, float | None]]:
        """The column, model and level of each forecast, in a table with a column for each model."""
        options = self.options
        has_own_values = "value" in roles and (keys[roles["value"][0]] != "y" or "value" in options.column)
        if options.kind == "reading" or has_own_values or {"ds", "cutoff"}.isdisjoint(keys):
            return []
        place = {name: at for at, name in free.items() if at not in labels}
        from pipeline.decode.presets.frames import nixtla_columns  # slow to import

        found = [(place[name], model, level) for name, model, level in nixtla_columns(tuple(place), "y")]
        if found and labels:
            # With target_col, cross-validation names the observation for its variable.
            label, *more = labels.values()
            if more or label.rank > 0 or "model" in roles or not {"uniqueid", "cutoff"} <= set(keys):
                return []
            if not options.variable:
                remedy = f"if so give --variable {label.variable}, else --column {label.variable}=HEADING"
                raise InputError(f"{label.text!r} may be the reading and {found[0][1]!r} a model; {remedy}")
        return [(at, model, level) for at, model, level in found if level is None or 0 < level < 1]

    def _wide(
        self, labels: dict[int, Label], keys: Sequence[str], unit: int | None, has_sensor: bool
    ) -> list[ValueColumn]:
        column_of = {label.text: at for at, label in reversed(labels.items())}
        stems = {found[1]: at for at, key in enumerate(keys) if (found := _UNIT_OF.fullmatch(key))}
        # `TempUnit` serves every column of temperatures.
        shared = {label.variable: at for stem, at in stems.items() if (label := self.labels.read(stem))}
        values = []
        for label in self.labels.choose(list(labels.values()), has_sensor=has_sensor):
            column = column_of[label.text]
            stem = squash(split_suffix(label.text)[0].removesuffix(".value"))
            own_unit = stems.get(stem, shared.get(label.variable, unit))
            if unit is not None and keys[column + 1 : column + 2] == [keys[unit]]:
                own_unit = column + 1  # the heading may repeat after each column of values
            values.append(ValueColumn(column, label, label.suffix, unit_column=own_unit))
        return values


def _refuse_dates_alone(layout: TableLayout) -> None:
    """If dates repeat, the time of day is likely in a column that was passed over."""
    (headings, samples, _), (day, *more) = layout.header, layout.roles.get("time", [0, 0])
    if not more and len(set(samples[day])) < len(samples[day]) and layout.header.is_mostly(day, _DAY):
        for hour in (at for at in layout.unused if layout.header.is_mostly(at, _HOUR)):
            both, alone = (shlex.quote(x) for x in (f"{headings[day]}+{headings[hour]}", headings[day]))
            remedy = f"name the time of day with --column time={both}, or give --column time={alone}"
            raise InputError(f"its dates repeat; {remedy}")
