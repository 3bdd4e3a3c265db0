"""From a file to batches of readings or forecasts. Whatever is left out is in the log."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from pipeline.core.arrays import Bools, Floats, Ints, has_value
from pipeline.core.batches import Forecasts, Names, Readings
from pipeline.core.drops import Reason
from pipeline.core.errors import InputError
from pipeline.files import words
from pipeline.files.checks import RowChecks
from pipeline.files.chunk import Chunk, Guide
from pipeline.files.labels import Label, LabelReader
from pipeline.files.layout import TableLayout, ValueColumn, lay_out
from pipeline.files.log import FileLog, listing, quoted
from pipeline.files.options import ReadOptions
from pipeline.files.row_times import RowTimes, TimeReader
from pipeline.files.tables import TableFile
from pipeline.files.values import RowLabels, ValueReader
from pipeline.report.csv_text import unguard


class Batch(NamedTuple):
    facts: Readings | Forecasts
    lines: Ints
    """Of each reading or point."""


class Reader:
    def __init__(self, table: TableFile, name: str, options: ReadOptions, log: FileLog) -> None:
        """`name` is the model's, if neither the file nor the options give one."""
        self._table, self._name, self._options, self._log = table, name, options, log
        self._variables = list(options.settings.variables)
        label_reader = LabelReader(options)
        values = f"value,state,y,{words.VALUE_OF_KIND[options.kind]}".split(",")
        self._guide = Guide(
            partial(lay_out, options=options, label_reader=label_reader),
            lru_cache(1024)(lambda key: key in values or bool(label_reader.read(key))),
        )
        self._value_reader = ValueReader(options, label_reader, log)
        self._time_reader = TimeReader(options, log, lambda: table.chunks(self._guide, FileLog()))
        self._checks = RowChecks(options)
        self._held: list[Chunk] = []

    def __iter__(self) -> Iterator[Batch]:
        layout, is_empty = None, True
        for chunk in self._table.chunks(self._guide, self._log):
            if chunk.layout is not layout:
                self._describe(layout := chunk.layout)
            for batch in self._read(chunk):
                is_empty = False
                yield batch
        if self._held:
            cells = pl.concat([chunk.cells for chunk in self._held], how="diagonal_relaxed")
            lines = np.concatenate([chunk.lines for chunk in self._held])
            for batch in self._read(replace(self._held[-1], cells=cells, lines=lines), is_held=True):
                is_empty = False
                yield batch
        if is_empty and (fault := next(self._log.dropped(), None)):
            raise InputError(f"nothing in it can be read: {fault}")
        if is_empty and (unknown := self._value_reader.passed_over):
            first, has_labels = self._variables[0], layout and "variable" in layout.roles
            remedy = ("" if has_labels else f"--variable {first}, or ") + f"--column {first}=NAME"
            raise InputError(f"cannot tell the variable of {listing(unknown)}; give {remedy}")

    def _describe(self, layout: TableLayout) -> None:
        used = set(layout.used)
        unused = [heading for column, heading in enumerate(layout.headings) if heading and column not in used]
        self._value_reader.describe([column.label for column in layout.values if column.label], unused)
        self._log.headings.update(layout.headings)
        if "variable" not in layout.roles:
            self._log.value_headings.update(layout.headings[column.column] for column in layout.values)
        has_model = "model" in layout.roles or self._options.model or layout.values[0].model
        if self._options.kind == "forecast" and not has_model:
            self._log.notes["model"] = f"called the model {quoted(self._name)}; --model renames it"

    def _read(self, chunk: Chunk, *, is_held: bool = False) -> Iterator[Batch]:
        roles = chunk.layout.roles
        names: dict[str, Names] = {
            role: self._names(chunk, role)
            for role in ("model", "sensor", "version", "variable")
            if role in roles
        }
        if not len(chunk.lines):
            return
        wanted = self._filled(chunk)
        for role in ("sensor", "model", "variable"):
            if role in names and "" in names[role].texts:
                nameless = wanted & (names[role].codes == names[role].texts.index(""))
                self._log.drop(Reason.NO_NAME, chunk.lines[nameless], f"no {role}")
                wanted &= ~nameless
        series = [column.codes for column in names.values()]
        labels = None if chunk.layout.values[0].label else self._label_rows(names, len(wanted))
        if labels:
            wanted &= np.array([label is not None for label in labels.labels])[labels.codes]
        times = self._time_reader.read(chunk, wanted, series if is_held else None)
        self._checks.check_sensors(chunk, times.good)
        if not self._time_reader.has_clock:
            self._checks.check_dates(chunk, times.good, [times.time, times.issued, *series])
        if times.held.any():
            self._held.append(
                replace(chunk, cells=chunk.cells.filter(times.held), lines=chunk.lines[times.held])
            )

        groups: dict[tuple[str | None, str], list[ValueColumn]] = {}
        for column in chunk.layout.values:
            groups.setdefault((column.model, column.label.sensor if column.label else ""), []).append(column)
        parts = []
        for (model, sensor), columns in groups.items():
            own = {"model": _same(model or self._options.model or self._name, len(wanted))} | names
            if sensor:
                own["sensor"] = _same(sensor, len(wanted))
            if "sensor" in own and self._options.alias:
                own["sensor"] = _renamed(
                    own["sensor"], [self._options.alias.get(x, x) for x in own["sensor"].texts]
                )
            levels = sorted({column.level for column in columns if column.level})
            values = self._values(chunk, columns, levels, labels, times.good)
            if (keep := has_value(values[0])).any():
                parts.append(self._batch(own, times, values, levels, chunk.lines, keep))
        if len(parts) > 1:
            facts = type(parts[0].facts).join([part.facts for part in parts])  # type: ignore[misc]
            parts = [Batch(facts, np.concatenate([part.lines for part in parts]))]
        yield from parts

    def _filled(self, chunk: Chunk) -> Bools:
        """The rows that have a value. The others say nothing, whatever else is wrong with them."""
        filled = pl.any_horizontal(pl.col(str(column.column)).is_not_null() for column in chunk.layout.values)
        return chunk.cells.select(filled).to_series().to_numpy(writable=True)

    def _label_rows(self, names: dict[str, Names], size: int) -> RowLabels:
        """Also puts the sensors that the labels name among `names`."""
        are_sensors = "variable" not in names and "sensor" in names
        if are_sensors or "variable" in names:
            texts = names.pop("sensor" if are_sensors else "variable")
        elif self._options.variable:
            texts = _same(self._options.variable, size)
        else:
            raise InputError(f"it does not name its variable; give --variable, such as {self._variables[0]}")
        found = self._value_reader.label_rows(texts, has_sensor="sensor" in names, are_sensors=are_sensors)
        if "sensor" not in names:
            sensors = [label.sensor if label else "" for label in found.labels]
            names["sensor"] = _renamed(Names(sensors, found.codes), sensors)
        return found

    def _values(
        self,
        chunk: Chunk,
        columns: list[ValueColumn],
        levels: list[float],
        labels: RowLabels | None,
        good: Bools,
    ) -> Floats:
        values = np.full((1 + len(levels), len(self._variables), len(good)), np.nan)
        for column in columns:
            layer = values[0 if column.level is None else 1 + levels.index(column.level)]
            if column.label:
                layer[self._variables.index(column.label.variable)] = self._value_reader.read(
                    chunk, column, column.label, good
                )
            elif labels:
                kinds = [label and Label("", label.variable, unit=label.unit) for label in labels.labels]
                for kind in filter(None, dict.fromkeys(kinds)):
                    rows = good & np.array([other == kind for other in kinds])[labels.codes]
                    found = self._value_reader.read(chunk, column, kind, rows)
                    np.copyto(layer[self._variables.index(kind.variable)], found, where=rows)
        return values

    def _batch(
        self,
        names: dict[str, Names],
        times: RowTimes,
        values: Floats,
        levels: list[float],
        lines: Ints,
        keep: Bools,
    ) -> Batch:
        rows = slice(None) if keep.all() else keep
        sensor, time, values = names["sensor"][rows], times.time[rows], values[:, :, rows]
        if self._options.kind == "reading":
            return Batch(Readings(sensor, time, values[0]), lines[rows])
        version = names["version"][rows] if "version" in names else None
        columns = names["model"][rows], sensor, times.issued[rows], time, values
        return Batch(Forecasts.of_points(*columns, tuple(levels), times.step[rows], version), lines[rows])

    def _names(self, chunk: Chunk, role: str) -> Names:
        runs = chunk[chunk.layout.roles[role]].cast(pl.String).fill_null("").rle().struct.unnest()
        distinct = runs["value"].unique(maintain_order=True)
        codes = runs["value"].cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int64)
        texts = list(map(unguard, distinct)) if chunk.separator else distinct.to_list()
        return _renamed(Names(texts, codes.repeat(runs["len"].to_numpy())), texts)


def _same(name: str, size: int) -> Names:
    return Names([name], np.zeros(size, np.int64))


def _renamed(names: Names, texts: list[str]) -> Names:
    """With a new text for each old one; those that become equal are merged."""
    new = Names.of(texts)
    return Names(new.texts, names.codes if len(new.texts) == len(texts) else new.codes[names.codes])
