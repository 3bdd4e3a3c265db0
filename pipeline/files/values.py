"""The values of a file's rows, in the settings' units."""

import re

import numpy as np
import polars as pl

from pipeline.core.arrays import Bools, Floats, Ints
from pipeline.core.drops import Reason
from pipeline.core.errors import InputError
from pipeline.core.facts import NO_VALUE
from pipeline.core.text import quoted
from pipeline.core.units import convert, unit_named
from pipeline.core.vocabulary import Vocabulary
from pipeline.decode.presets.context import HOTTEST_AIR
from pipeline.files.labels import Label
from pipeline.files.layout import Chunk, ValueColumn
from pipeline.files.log import FileLog
from pipeline.files.numbers import decimal_mark, first_unclear, parse_numbers
from pipeline.files.options import ReadOptions

_SAMPLE = 2000
_FOREIGN_UNIT = re.compile(r"(?i)fahrenheit|kelvin|(?:[°º]|deg) ?F\b|\bunits?\W+[FK]\b")
_SCALE_OF_SYSTEM = {"1": "F", "1.0": "F", "imperial": "F", "16": "C", "17": "C", "metric": "C"}
"""A column of units may name a system, as weewx's usUnits does."""


class ValueReader:
    def __init__(self, options: ReadOptions, vocabulary: Vocabulary, log: FileLog) -> None:
        self._options, self._fits, self._log = options, vocabulary.fits, log
        self._mark = options.decimal
        self._plausible: set[str] = set()
        """The variables whose values have looked right for the settings' unit."""

    def read(
        self, chunk: Chunk, columns: list[ValueColumn], rows_of: dict[Label, Bools], good: Bools
    ) -> tuple[Floats, tuple[float, ...]]:
        """The values, shaped as a forecast's, and their quantiles' levels. `rows_of` is a long table's."""
        variables = list(self._options.settings.variables)
        levels = tuple(sorted({column.suffix.level for column in columns if column.suffix.level}))
        values = np.full((1 + len(levels), len(variables), len(good)), np.nan)
        for column in columns:
            layer = (None, *levels).index(column.suffix.level)
            for label, rows in ({column.label: good} if column.label else rows_of).items():
                found = self._column(chunk, column, label, rows & good)
                if chunk.layout.blanks_are_due and not layer:
                    found = np.where(np.isnan(found), NO_VALUE, found)
                values[layer, variables.index(label.variable)][rows & good] = found
        return values, levels

    def _column(self, chunk: Chunk, column: ValueColumn, label: Label, wanted: Bools) -> Floats:
        """A column's values in the wanted rows, which are all of one label's variable and unit."""
        rows = np.flatnonzero(wanted)
        cells = chunk[column.column] if len(rows) == len(wanted) else chunk[column.column].filter(wanted)
        found = parse_numbers(cells, self._decimal_mark(chunk, cells, label, rows))
        values, units = found.values, found.units
        if scale := self._options.scale.get(label.variable):
            values = np.round(values * float(scale), 10)
        if column.unit_column is not None:
            stated = chunk.text(column.unit_column).filter(wanted).replace("", None)
            stated = stated.replace(_SCALE_OF_SYSTEM) if self._fits("kelvin", label.variable) else stated
            # One `unit` column beside several variables speaks of those that it fits.
            if column.label is None or self._fitting(stated, label):
                units = stated if units is None else units.fill_null(stated)
        values, is_bad = self._convert(chunk, values, label, units)
        is_bad[found.bad] = True
        if self._options.kind == "reading":
            is_bad |= values == np.inf
        bad = np.flatnonzero(is_bad).tolist()

        def detail(at: int) -> str:
            unit = units is not None and units[bad[at]]
            return f"{label.variable} is {quoted(cells[bad[at]])}" + f" in {quoted(unit)}" * bool(unit)

        self._log.drop(Reason.NOT_A_NUMBER, chunk.lines[rows[bad]], detail)
        return np.where(is_bad, np.nan, values) if bad else values

    def _fitting(self, units: pl.Series, label: Label) -> list[str]:
        return [unit for unit in units.drop_nulls().unique() if self._fits(unit, label.variable)]

    def _convert(
        self, chunk: Chunk, values: Floats, label: Label, units: pl.Series | None
    ) -> tuple[Floats, Bools]:
        """The values in the settings' unit, and which are in a unit of something else."""
        variable, given = label.variable, self._options.unit.get(label.variable)
        wanted, default = self._options.settings.variables[variable].unit, label.unit or given
        if default is None and variable not in self._plausible and (units is None or units.has_nulls()):
            self._check_unit(chunk, values[np.isfinite(values) & (units is None)], variable, wanted)
        converted = convert(values, default or wanted, wanted)
        if units is None:
            return converted, np.zeros(len(values), bool)
        for unit in (fitting := self._fitting(units, label)):
            rows = (units == unit).fill_null(False).to_numpy()
            if label.unit and unit_named(unit) != unit_named(label.unit):
                if not given:
                    raise InputError(
                        f"{quoted(label.text)} states {label.unit}, but its rows state {quoted(unit)}; "
                        f"choose with --unit {self._options.kind}s:{variable}=UNIT"
                    )
                unit = given
            converted = np.where(rows, convert(values, unit, wanted), converted)
        return converted, (~units.is_in(fitting)).fill_null(False).to_numpy() & np.isfinite(values)

    def _check_unit(self, chunk: Chunk, values: Floats, variable: str, wanted: str) -> None:
        """For values of no stated unit. Home Assistant exports its owner's unit, and does not say which."""
        header, flag = chunk.layout.header, f"--unit {self._options.kind}s:{variable}"
        for line in filter(_FOREIGN_UNIT.search, header.preamble if self._fits("kelvin", variable) else ()):
            raise InputError(f"{quoted(line.strip())} tells of a unit; give --unit {variable}=UNIT")
        if not len(values):
            return
        # A forecast of saturated air may overshoot a little.
        is_ratio = (variable, wanted) == ("humidity", "percent") and 0 < values.min() < values.max() < 1.1
        if is_ratio or (wanted == "celsius" and chunk.layout.is_history and np.median(values) > HOTTEST_AIR):
            raise InputError(
                f"its {variable} is about {np.median(values):.3g}, in no stated unit; "
                f"give {flag}={'ratio' if is_ratio else 'fahrenheit'} or {flag}={wanted}"
            )
        self._plausible.add(variable)

    def _decimal_mark(self, chunk: Chunk, cells: pl.Series, label: Label, rows: Ints) -> str | None:
        """Only a variable that can reach a thousand needs one: a temperature of 21,375 is plain."""
        bounds = self._options.settings.variables[label.variable].range
        if self._options.decimal or (bounds and max(map(abs, bounds)) < 1000) or cells.dtype != pl.String:
            return self._options.decimal
        if self._mark is None:
            sample = [chunk[column.column].head(_SAMPLE).cast(pl.String) for column in chunk.layout.values]
            self._mark = decimal_mark(pl.concat(sample))
        if self._mark is None and (row := first_unclear(cells, chunk.separator)) is not None:
            raise InputError(
                f"{quoted(cells[row])} in line {chunk.lines[rows[row]]} is ambiguous; "
                "give --decimal point or --decimal comma, whichever marks fractions in this file"
            )
        return self._mark
