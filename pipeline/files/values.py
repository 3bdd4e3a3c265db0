"""The values of a file's rows: which variable and sensor each is of, in the settings' units."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from pipeline.core.arrays import Bools, Floats, Ints
from pipeline.core.batches import Names
from pipeline.core.drops import Reason
from pipeline.core.errors import InputError
from pipeline.core.units import convert
from pipeline.decode.presets.context import HOTTEST_AIR
from pipeline.files.chunk import Chunk
from pipeline.files.labels import Label, LabelReader
from pipeline.files.layout import ValueColumn
from pipeline.files.log import FileLog, listing, quoted
from pipeline.files.numbers import decimal_mark, first_unclear, parse_numbers
from pipeline.files.options import ReadOptions

_SAMPLE = 2000
_FOREIGN_UNIT = re.compile(r"(?i)fahrenheit|kelvin|(?:[°º]|deg) ?F\b|\bunits?\W+[FK]\b")


class RowLabels(NamedTuple):
    """Row i of a long table has `labels[codes[i]]`, which is None if the row is passed over."""

    labels: list[Label | None]
    codes: Ints


class ValueReader:
    def __init__(self, options: ReadOptions, label_reader: LabelReader, log: FileLog) -> None:
        self._options, self._label_reader, self._log = options, label_reader, log
        self._seen: dict[str, Label | None] = {}
        self._chosen: dict[str, Label] = {}
        self._mark = options.decimal
        self._plausible: set[str] = set()
        """The variables whose values have looked right for the settings' unit."""

    def label_rows(self, texts: Names, *, has_sensor: bool, are_sensors: bool) -> RowLabels:
        """For a long table. With `are_sensors`, the texts come from the sensor's column."""
        if new := [text for text in texts.texts if text and text not in self._seen]:
            for text in new:
                # Home Assistant mixes every quantity in one file, so no flag can speak for all its entities.
                if are_sensors and self._options.variable and not text.startswith("sensor."):
                    label: Label | None = Label(text, self._options.variable, text)
                else:
                    label = self._label_reader.read(text)
                self._seen[text] = label if label and label.level is None else None
            labels = self._label_reader.choose(
                list(filter(None, self._seen.values())), has_sensor=has_sensor, are_rows=True
            )
            chosen = {label.text: label for label in labels}
            for text, label in self._chosen.items():
                if chosen.get(text) != label:
                    raise InputError(
                        f"{quoted(text)} and {listing(new, 1)} could both be meant; "
                        f"choose with --column {label.variable}=NAME"
                    )
            self._chosen = chosen
            self._log.headings.update(new)
            self.describe(labels, self.passed_over)
        return RowLabels([self._chosen.get(text) for text in texts.texts], texts.codes)

    @property
    def passed_over(self) -> list[str]:
        return [text for text in self._seen if text not in self._chosen]

    def describe(self, labels: list[Label], passed_over: list[str]) -> None:
        """Tell the user whatever was not plain."""
        read = [
            f"{quoted(label.text)} as {label.variable}"
            + f" in {label.unit}" * bool(label.unit)
            + f" of {quoted(label.sensor)}" * bool(label.sensor)
            for label in labels
            if label.text != label.variable and label.level is None
        ]
        if read:
            self._log.notes["read"] = f"read {listing(read, 2, str)}"
        if passed_over:
            self._log.notes["passed"] = f"passed over {listing(passed_over)}"

    def read(self, chunk: Chunk, column: ValueColumn, label: Label, wanted: Bools) -> Floats:
        """A column's values, all of one label's variable and unit; NaN outside the wanted rows."""
        cells, rows = chunk[column.column], np.flatnonzero(wanted)
        is_whole = len(rows) == len(wanted)
        cells = cells if is_whole else cells.filter(wanted)
        found = parse_numbers(cells, self._decimal_mark(chunk, cells, label, rows))
        values, bad = found.values, found.bad
        units = found.units
        if column.unit_column is not None:
            stated = (
                chunk[column.unit_column].filter(wanted).cast(pl.String).str.strip_chars().replace("", None)
            )
            # One `unit` column beside several variables speaks of those that it fits.
            fitting = [
                unit for unit in stated.drop_nulls().unique() if self._label_reader.fits(unit, label.variable)
            ]
            if column.label is None or fitting:
                units = stated if units is None else units.fill_null(stated)
        values, foreign = self._convert(chunk, values, label, units)
        if self._options.kind == "reading":
            foreign |= np.isinf(values)
        if len(bad := np.union1d(bad, np.flatnonzero(foreign))):
            values = np.where(foreign, np.nan, values)

            def detail(at: int) -> str:
                unit = units is not None and units[int(bad[at])]
                return f"{label.variable} is {quoted(cells[int(bad[at])])}" + f" in {quoted(unit)}" * bool(
                    unit
                )

            self._log.drop(Reason.NOT_A_NUMBER, chunk.lines[rows[bad]], detail)
        if is_whole:
            return values
        spread = np.full(len(wanted), np.nan)
        spread[rows] = values
        return spread

    def _convert(
        self, chunk: Chunk, values: Floats, label: Label, units: pl.Series | None
    ) -> tuple[Floats, Bools]:
        """The values in the settings' unit, and which are in a unit of something else."""
        wanted = self._options.settings.variables[label.variable].unit
        default = label.unit or self._options.unit.get(label.variable)
        for line in chunk.preamble if default is None and (units is None or units.has_nulls()) else ():
            if _FOREIGN_UNIT.search(line) and self._label_reader.fits("kelvin", label.variable):
                raise InputError(f"{quoted(line.strip())} tells of a unit; give --unit {label.variable}=UNIT")
        if default is None and units is None and label.variable not in self._plausible:
            self._check_unit(chunk, values[np.isfinite(values)], label.variable, wanted)
        converted, foreign = convert(values, default or wanted, wanted), np.zeros(len(values), bool)
        if units is not None:
            fitting = [
                unit for unit in units.drop_nulls().unique() if self._label_reader.fits(unit, label.variable)
            ]
            foreign = (~units.is_in(fitting)).fill_null(False).to_numpy() & ~np.isnan(values)
            for unit in fitting:
                rows = (units == unit).fill_null(False).to_numpy()
                converted = np.where(rows, convert(values, unit, wanted), converted)
        return converted, foreign

    def _check_unit(self, chunk: Chunk, values: Floats, variable: str, wanted: str) -> None:
        """For values of no stated unit. Home Assistant exports its owner's unit, and does not say which."""
        if not len(values):
            return
        other = None
        # A forecast of saturated air may overshoot a little.
        if (variable, wanted) == ("humidity", "percent") and 0 < values.min() < values.max() < 1.1:
            other = "ratio"
        elif wanted == "celsius" and "entity_id" in chunk.layout.headings and np.median(values) > HOTTEST_AIR:
            other = "fahrenheit"
        if other:
            flag = f"--unit {self._options.kind}s:{variable}"
            raise InputError(
                f"its {variable} is about {np.median(values):.3g}, in no stated unit; "
                f"give {flag}={other} or {flag}={wanted}"
            )
        self._plausible.add(variable)

    def _decimal_mark(self, chunk: Chunk, cells: pl.Series, label: Label, rows: Ints) -> str | None:
        """Only a variable that can reach a thousand needs one: a temperature of 21,375 is plain."""
        bounds = self._options.settings.variables[label.variable].range
        if self._options.decimal or (bounds and max(map(abs, bounds)) < 1000) or cells.dtype != pl.String:
            return self._options.decimal
        if self._mark is None:
            sample = chunk.cells.select(str(column.column) for column in chunk.layout.values).head(_SAMPLE)
            self._mark = decimal_mark(pl.concat([column.cast(pl.String) for column in sample]))
        if self._mark is None and (row := first_unclear(cells, chunk.separator)) is not None:
            raise InputError(
                f"{quoted(cells[row])} in line {chunk.lines[rows[row]]} is ambiguous; "
                "give --decimal point or --decimal comma, whichever marks fractions in this file"
            )
        return self._mark
