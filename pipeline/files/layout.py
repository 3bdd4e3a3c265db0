"""From a table's headings to what each column holds.

A wide table has a column for each variable, or for each sensor and variable. A long one has a column of
values (with Nixtla, one for each model) and a column whose labels say what each row's value is.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.core.errors import InputError
from pipeline.decode.presets.frames import nixtla_columns
from pipeline.files import words
from pipeline.files.labels import BRACKETS, Label, LabelReader, split_level
from pipeline.files.log import listing
from pipeline.files.options import ReadOptions

ZONE = re.compile(
    r"(?i:(?<![a-z])(?:UTC|GMT)) ?(?:[+-]\d\d?(?::?\d\d)?)?|[+-]\d\d:\d\d|[A-Z][a-z]+(?:/[\w-]+)+"
)
_UNIT_OF = re.compile(r"(.+?)(?:units?|scale|uom)")
_NOT_VALUES = {"", "fold", *words.INDEXES}


class NoHeaderError(InputError):
    """These cells lack a time or a value, so the headings may be in another row."""


@dataclass(frozen=True)
class ValueColumn:
    """A column of values."""

    column: int
    label: Label | None
    """None in a long table."""
    level: float | None = None
    model: str | None = None
    unit_column: int | None = None


@dataclass(frozen=True)
class TableLayout:
    headings: Sequence[str]
    roles: dict[str, int]
    """The column of each role in `words.ROLES` that is filled."""
    values: Sequence[ValueColumn]
    marks: Sequence[int]
    """The unused columns that may tell sensors apart."""

    @property
    def kept(self) -> list[int]:
        return sorted([*self.used, *self.marks])

    @property
    def used(self) -> list[int]:
        units = [values.unit_column for values in self.values if values.unit_column is not None]
        return sorted({*self.roles.values(), *(values.column for values in self.values), *units})


def lay_out(headings: Sequence[str], options: ReadOptions, label_reader: LabelReader) -> TableLayout:
    headings = [heading.strip() for heading in headings]
    keys = [words.squash(ZONE.sub("", BRACKETS.sub("", heading))) for heading in headings]
    roles = _find_roles(headings, keys, options)
    seen = _among(headings)
    if "time" not in roles and not {"horizon", "step"} <= roles.keys():
        raise no_time_column(headings)
    # A variable of the settings may be called what a role is.
    taken = {column for column in roles.values() if headings[column] not in options.settings.variables}
    free = {column: heading for column, heading in enumerate(headings) if column not in taken}
    labels = _labels(free, keys, label_reader)
    unit = roles.pop("unit", None)
    if models := _nixtla(free, keys, roles, labels, options):
        roles.pop("value", None)
        values = [ValueColumn(at, None, level, model, unit) for at, model, level in models]
    elif labels and "value" not in options.column:
        roles = {role: at for role, at in roles.items() if role not in ("variable", "value") and at in taken}
        values = _wide(labels, keys, unit, label_reader, has_sensor="sensor" in roles)
    elif options.variable and roles.keys().isdisjoint(("value", "sensor")):
        # Each heading is a sensor's name.
        labels = {
            at: Label(name, options.variable, name)
            for at, name in free.items()
            if keys[at] not in _NOT_VALUES
        }
        values = _wide(labels, keys, unit, label_reader, has_sensor=False)
    else:
        values = [ValueColumn(roles.pop("value"), None, unit_column=unit)] if "value" in roles else []
    if not any(column.level is None for column in values):
        first, *_ = names = list(options.settings.variables)
        remedy = f"give --column {first}=HEADING, or --variable {first} if each heading is a sensor"
        raise NoHeaderError(f"found no {' or '.join(names)} {seen}; {remedy}")
    if options.kind == "forecast" and "issued" not in roles:
        raise InputError(f"found no time of issue {seen}; name it with --column issued=HEADING")
    if options.kind == "forecast" and "quantile" in keys:
        raise InputError("it has a row for each quantile; give each a column, such as temperature_q0.1")
    truth = f"{words.OF_KIND['reading']}|truth|^y$"
    observed = any(re.search(truth, keys[column.column]) for column in values)
    if options.kind == "reading" and {"model", "issued"} <= set(keys) and not observed:
        raise InputError("it has the columns model and issued, so give it after --forecasts")
    used = set(TableLayout(headings, roles, values, ()).used)
    marks = [
        at
        for at, heading in enumerate(headings)
        if at not in used and words.squash(heading.rpartition(".")[2]) in words.SENSOR_MARKS
    ]
    is_named = "sensor" in roles and "sensor" in options.column
    return TableLayout(headings, roles, values, () if is_named else marks)


def no_time_column(headings: Sequence[str]) -> NoHeaderError:
    return NoHeaderError(f"found no time column {_among(headings)}; name it with --column time=HEADING")


def _among(headings: Sequence[str]) -> str:
    return f"among {listing([heading for heading in headings if heading], 8) or 'its headings'}"


def _labels(free: dict[int, str], keys: Sequence[str], label_reader: LabelReader) -> dict[int, Label]:
    """The columns whose headings name a variable."""
    # In Home Assistant's history, the column `temperature` is a thermostat's set point.
    is_history = {"entityid", "state"} <= set(keys)
    labels = {}
    for column, heading in free.items():
        if label := label_reader.read(heading):
            is_unit = heading != label.variable and _UNIT_OF.fullmatch(keys[column])
            if label.rank > 0 or not (is_history or is_unit):
                labels[column] = label
    return labels


def _nixtla(
    free: dict[int, str],
    keys: Sequence[str],
    roles: dict[str, int],
    labels: dict[int, Label],
    options: ReadOptions,
) -> list[tuple[int, str, float | None]]:
    """The column, model and level of each forecast, in a table with a column for each model."""
    has_own_values = "value" in roles and (keys[roles["value"]] != "y" or "value" in options.column)
    if options.kind == "reading" or has_own_values or {"ds", "cutoff"}.isdisjoint(keys):
        return []
    place = {name: at for at, name in free.items() if at not in labels and keys[at] not in _NOT_VALUES}
    found = [(place[name], model, level) for name, model, level in nixtla_columns(tuple(place), "y")]
    if found and labels:
        # With target_col, cross-validation names the truth for its variable.
        (label, *more), is_named = labels.values(), any(label.rank > 0 for label in labels.values())
        if more or is_named or "model" in roles or not {"uniqueid", "cutoff"} <= set(keys):
            return []
        if not options.variable:
            raise InputError(
                f"{label.text!r} may be the truth and {found[0][1]!r} a model; if so give --variable "
                f"{label.variable}, else --column {label.variable}=HEADING"
            )
    return [(at, model, level) for at, model, level in found if level is None or 0 < level < 1]


def _find_roles(headings: Sequence[str], keys: Sequence[str], options: ReadOptions) -> dict[str, int]:
    roles: dict[str, int] = {}
    wanted = [role for role in words.ROLES if options.kind == "forecast" or role not in words.FORECAST_ROLES]
    folded = [heading.casefold() for heading in headings]
    for role in wanted:
        if (name := options.column.get(role, "").strip().casefold()) and name in folded:
            roles[role] = folded.index(name)
    named = {name.casefold() for name in options.column.values()}
    # Home Assistant names an InfluxDB measurement for its unit.
    if {"entityid", "domain"} <= set(keys) and (units := {"name", "measurement"} & set(keys)):
        roles.setdefault("unit", keys.index(min(units)))
    for role in wanted:
        free = [at for at in range(len(keys)) if at not in roles.values() and folded[at] not in named]
        choices = (f"{words.VALUE_OF_KIND[options.kind]}," * (role == "value") + words.ROLES[role]).split(",")
        found = sorted((at for at in free if keys[at] in choices), key=lambda at: choices.index(keys[at]))
        if role == "time":
            loose = "(timestamp|datetime|localtime|dateandtime).*|time(local|ms|s)|.*timestamp"
            found = found or [at for at in free if re.fullmatch(loose, keys[at]) and "issue" not in keys[at]]
            # Of two spellings of a time, the one that names its zone is the safer.
            found = [at for at in found if keys[at] == keys[found[0]] and ZONE.search(headings[at])] or found
        if found and role not in roles:
            roles[role] = found[0]
    if "time" not in roles and "date" in roles:
        roles["time"] = roles.pop("date")
    if roles.keys().isdisjoint(("time", "horizon")) and (indexes := set(words.INDEXES) & set(keys)):
        roles["time"] = keys.index(min(indexes))
    return roles


def _wide(
    labels: dict[int, Label],
    keys: Sequence[str],
    unit: int | None,
    label_reader: LabelReader,
    has_sensor: bool,
) -> list[ValueColumn]:
    column_of = {label.text: column for column, label in labels.items()}
    stems = {found[1]: column for column, key in enumerate(keys) if (found := _UNIT_OF.fullmatch(key))}
    # `TempUnit` serves every column of temperatures.
    shared = {label.variable: at for stem, at in stems.items() if (label := label_reader.read(stem))}
    values = []
    for label in label_reader.choose(list(labels.values()), has_sensor=has_sensor):
        column = column_of[label.text]
        own_unit = stems.get(words.squash(split_level(label.text)[0]), shared.get(label.variable, unit))
        if unit is not None and keys[column + 1 : column + 2] == [keys[unit]]:
            own_unit = column + 1  # the heading may repeat after each column of values
        values.append(ValueColumn(column, label, label.level, unit_column=own_unit))
    return values
