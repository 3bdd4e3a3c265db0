"""The values of a file's rows, in the settings' units."""

import re

import numpy as np
import polars as pl

from pipeline.core.arrays import Bools, Floats, Ints
from pipeline.core.drops import Reason
from pipeline.core.errors import InputError
from pipeline.core.facts import NO_VALUE
from pipeline.core.text import quoted
from pipeline.core.units import HOTTEST_AIR, SCALE_OF_SYSTEM, convert, unit_named
from pipeline.core.vocabulary import Vocabulary
from pipeline.files.labels import Label
from pipeline.files.layout import Chunk, ValueColumn
from pipeline.files.log import FileLog
from pipeline.files.numbers import EITHER, decimal_mark, parse_numbers
from pipeline.files.options import ReadOptions

_FOREIGN_UNIT = re.compile(r"(?i)fahrenheit|kelvin|(?:[°º]|deg) ?F\b|\bunits?\W+[FK]\b")


class ValueReader:
    def __init__(self, options: ReadOptions, vocabulary: Vocabulary, log: FileLog) -> None:
        self._options, self._fits, self._log = options, vocabulary.fits, log
        self._mark = options.decimal
        self._checked: set[str] = set()

    def read(
        self, chunk: Chunk, columns: list[ValueColumn], rows_of: dict[Label, Bools], good: Bools
    ) -> tuple[Floats, tuple[float, ...]]:
        """Values shaped (1 + levels, variables, rows), and the levels. `rows_of` is for a long table."""
        variables = list(self._options.settings.variables)
        levels = tuple(sorted({column.suffix.level for column in columns if column.suffix.level}))
        values = np.full((1 + len(levels), len(variables), len(good)), np.nan)
        for column in columns:
            layer = (None, *levels).index(column.suffix.level)
            for label, own in ({column.label: good} if column.label else rows_of).items():
                rows = slice(None) if (wanted := own & good).all() else np.flatnonzero(wanted)
                variable = variables.index(label.variable)
                values[layer, variable, rows] = self._column(chunk, column, label, rows)
        return values, levels

    def _column(self, chunk: Chunk, column: ValueColumn, label: Label, rows: Ints | slice) -> Floats:
        """A column's values in some rows, which are all of one label's variable and unit."""
        cells, lines = chunk[column.column][rows], chunk.lines[rows]
        values, is_bad, units = parse_numbers(cells, self._decimal_mark(chunk, cells, label, lines))
        if scale := self._options.scale.get(label.variable):
            values = np.round(values * float(scale), 10)
        if column.unit_column is not None:
            stated = chunk.text(column.unit_column)[rows].replace("", None)
            stated = stated.replace(SCALE_OF_SYSTEM) if self._fits("kelvin", label.variable) else stated
            # A `unit` column beside several variables applies only to those that its units fit.
            if column.label is None or self._fitting(stated, label):
                units = stated if units is None else units.fill_null(stated)
        if units is not None:
            is_foreign = (~units.is_in(self._fitting(units, label))).fill_null(False).to_numpy()
            is_bad |= is_foreign & np.isfinite(values)
            cells = cells if column.unit_column is None else cells.cast(str) + (" " + units).fill_null("")
        if self._options.kind == "reading":
            is_bad |= values == np.inf
        values = self._convert(chunk, values, label, units)
        if len(bad := np.flatnonzero(is_bad)):
            blank = NO_VALUE if self._options.kind == "forecast" and not column.suffix.level else np.nan
            values, name, shown = np.where(is_bad, blank, values), label.variable, cells.gather(bad)
            self._log.drop(Reason.NOT_A_NUMBER, lines[bad], lambda at: f"{name} is {quoted(shown[at])}")
        is_due = chunk.layout.blanks_are_due and not column.suffix.level and np.isnan(values).any()
        return np.where(np.isnan(values), NO_VALUE, values) if is_due else values

    def _fitting(self, units: pl.Series, label: Label) -> list[str]:
        return [unit for unit in units.drop_nulls().unique() if self._fits(unit, label.variable)]

    def _convert(self, chunk: Chunk, values: Floats, label: Label, units: pl.Series | None) -> Floats:
        variable, given = label.variable, self._options.unit.get(label.variable)
        wanted, default = self._options.settings.variables[variable].unit, label.unit or given
        if default is None and variable not in self._checked and (units is None or units.has_nulls()):
            self._check_unit(chunk, values[np.isfinite(values) & (units is None)], variable, wanted)
        converted = convert(values, default or wanted, wanted)
        for unit in () if units is None else self._fitting(units, label):
            disagrees = label.unit and unit_named(unit) != unit_named(label.unit)
            if disagrees and not given:
                remedy = f"choose with --unit {self._options.kind}s:{variable}=UNIT"
                raise InputError(f"{quoted(label.text)} states {label.unit}, and its rows {unit!r}; {remedy}")
            own = convert(values, (disagrees and given) or unit, wanted)
            converted = np.where(pl.Series(units).eq_missing(unit).to_numpy(), own, converted)
        return converted

    def _check_unit(self, chunk: Chunk, values: Floats, variable: str, wanted: str) -> None:
        """Refuse values with no stated unit that seem to be in another, as Home Assistant's may be."""
        header, flag = chunk.layout.header, f"--unit {self._options.kind}s:{variable}"
        for line in filter(_FOREIGN_UNIT.search, header.preamble if self._fits("kelvin", variable) else ()):
            raise InputError(f"{quoted(line.strip())} tells of a unit; give --unit {variable}=UNIT")
        if not len(values):
            return
        # A forecast of saturated air may overshoot a little.
        is_ratio = (variable, wanted) == ("humidity", "percent") and 0 < values.min() < values.max() < 1.1
        if is_ratio or (wanted == "celsius" and chunk.layout.is_history and np.median(values) > HOTTEST_AIR):
            remedy = f"give {flag}={'ratio' if is_ratio else 'fahrenheit'} or {flag}={wanted}"
            raise InputError(f"its {variable} is about {np.median(values):.3g}, in no stated unit; {remedy}")
        self._checked.add(variable)

    def _decimal_mark(self, chunk: Chunk, cells: pl.Series, label: Label, lines: Ints) -> str | None:
        """Only a variable that can reach a thousand needs one: a temperature of 21,375 is unambiguous."""
        bounds = self._options.settings.variables[label.variable].range
        if self._options.decimal or (bounds and max(map(abs, bounds)) < 1000) or cells.dtype != pl.String:
            return self._options.decimal
        if self._mark is None:
            sample = [chunk[column.column].head(2000).cast(pl.String) for column in chunk.layout.values]
            self._mark = decimal_mark(pl.concat(sample))
        # Such separators suggest a locale with decimal commas, so 1.234 is as ambiguous as 1,234.
        marks = "[.,]" if chunk.separator in (";", "\t") else ","
        for row in () if self._mark else (cells.str.contains(EITHER) & cells.str.contains(marks)).arg_true():
            remedy = "give --decimal point or --decimal comma, whichever marks fractions in this file"
            raise InputError(f"{quoted(cells[row])} in line {lines[row]} is ambiguous; {remedy}")
        return self._mark
