"""From a file to batches of readings or forecasts. Whatever is left out is in the log."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from pipeline.core.arrays import Bools, Ints, has_value
from pipeline.core.batches import Forecasts, Names, Readings
from pipeline.core.clock import HOUR
from pipeline.core.drops import Reason
from pipeline.core.errors import InputError
from pipeline.core.text import listing, quoted
from pipeline.core.work import produce_in_thread
from pipeline.files.checks import check_sensors
from pipeline.files.forecast_rows import mean_of_members
from pipeline.files.labels import RowLabels, describe
from pipeline.files.layout import Chunk, LayoutFinder, TableLayout, ValueColumn, runs_of
from pipeline.files.log import FileLog
from pipeline.files.options import ReadOptions
from pipeline.files.row_times import TimeReader
from pipeline.files.tables import TableFile
from pipeline.files.values import ValueReader
from pipeline.report.csv_text import unguard

_TRUE = ("true", "True", "TRUE", "1")
_NAMES = ("model", "sensor", "variable", "version", "member")


class FileBatch(NamedTuple):
    facts: Readings | Forecasts
    lines: Ints  # of each reading or point


class Reader:
    def __init__(self, table: TableFile, name: str, options: ReadOptions, log: FileLog) -> None:
        """`name` is the model's, if neither the file nor the options give one."""
        self._table, self._name, self._options, self._log = table, name, options, log
        self._finder = LayoutFinder(options)
        self._value_reader = ValueReader(options, self._finder.labels.vocabulary, log)
        self._time_reader = TimeReader(options, log, self._reread)
        self._row_labels = RowLabels(self._finder.labels, options, log)
        self._identifiers: dict[tuple[object, ...], str] = {}

    def __iter__(self) -> Iterator[FileBatch]:
        layout, members, is_empty = None, list[FileBatch](), True
        for chunk in self._chunks():
            if chunk.layout is not layout:
                self._describe(layout := chunk.layout)
            parts = list(self._read(chunk))
            is_empty &= not parts
            if "member" in layout.roles or any(column.suffix.member for column in layout.values):
                members += parts
            elif parts:
                yield _joined(parts)
        if members and isinstance((whole := _joined(members)).facts, Forecasts):
            self._log.notes["members"] = "took the mean of the ensemble's members"
            yield FileBatch(*mean_of_members(whole.facts, whole.lines))
        if is_empty and (fault := next(self._log.dropped(), None)):
            remedy = "; give --time-format, or --column time=HEADING+HEADING" * ("is not a time" in fault)
            raise InputError(f"nothing in it can be read: {fault}{remedy}")
        if is_empty and (unknown := self._row_labels.passed_over):
            remedy = "--variable temperature, or " * bool(layout and "variable" not in layout.roles)
            raise InputError(f"no variable shows in {listing(unknown)}; give {remedy}--column VARIABLE=NAME")

    def _reread(self) -> Iterator[Chunk]:
        return self._table.chunks(self._finder, FileLog())

    def _chunks(self) -> Iterator[Chunk]:
        """No chunk is empty, and none ends within the hour that repeats when the clocks go back."""
        with closing(produce_in_thread(self._table.chunks(self._finder, self._log))) as read:
            chunks = (chunk for chunk in read if len(chunk.lines))
            for chunk in chunks:
                while self._time_reader.ends_in_repeated_hour(chunk) and (more := next(chunks, None)):
                    cells = pl.concat([chunk.cells, more.cells], how="diagonal_relaxed")
                    chunk = replace(more, cells=cells, lines=np.append(chunk.lines, more.lines))
                yield chunk

    def _describe(self, layout: TableLayout) -> None:
        headings, log, unused = layout.header.headings, self._log, layout.unused
        describe([x.label for x in layout.values if x.label], [headings[at] for at in unused], log)
        numeric = [headings[at] for at in unused if layout.header.is_mostly(at, r"[+-]?\d+([.,]\d+)? ?\D*$")]
        log.unread = [heading for heading in numeric if not self._finder.is_value(heading)]
        log.headings.update(headings)
        if "variable" not in layout.roles:
            log.value_headings.update(headings[column.column] for column in layout.values)
        has_model = "model" in layout.roles or self._options.model or layout.values[0].model
        if self._options.kind == "forecast" and not has_model:
            log.notes["model"] = f"called the model {quoted(self._name)}; --model renames it"

    def _read(self, chunk: Chunk) -> Iterator[FileBatch]:
        """A batch for each model, sensor, member and lead that has columns of its own."""
        layout, options, size = chunk.layout, self._options, len(chunk.lines)
        names = {role: _names(chunk, role) for role in _NAMES if role in layout.roles}
        good, series = _filled(chunk), [column.codes for column in names.values()]
        for role in (role for role in _NAMES[:3] if role in names and "" in names[role].texts):
            nameless = good & (names[role].codes == names[role].texts.index(""))
            self._log.drop(Reason.NO_NAME, chunk.lines[nameless], f"no {role}")
            good &= ~nameless
        has_sensors = "sensor" in names and (layout.values[0].label or "variable" in names)
        if has_sensors and options.sensor not in names["sensor"].texts and (name := self._new_name):
            names["sensor"] = Names.repeat(name, size)
        rows_of = {} if layout.values[0].label else self._row_labels.read(names, size)
        good &= bool(layout.values[0].label) or np.any(list(rows_of.values()), axis=0)
        time, issued, step = self._time_reader.read(chunk, good, series)
        check_sensors(chunk, good, self._identifiers)
        late = chunk.text("late").fill_null("").is_in(_TRUE).to_numpy() if "late" in layout.roles else None

        groups = defaultdict[tuple[str | None, str | None, str, int], list[ValueColumn]](list)
        for one in layout.values:
            groups[one.model, one.label and one.label.sensor, one.suffix.member, one.suffix.lead].append(one)
        for (model, sensor, _, lead), columns in groups.items():
            sensors = Names.repeat(sensor, size) if sensor else names["sensor"]
            sensors = sensors.renamed(list(map(options.alias.get, sensors.texts, sensors.texts)))
            values, levels = self._value_reader.read(chunk, columns, rows_of, good)
            if not (kept := has_value(values[0])).any():
                continue
            lines = chunk.lines if kept.all() else chunk.lines[kept]
            if options.kind == "reading":
                if layout.is_history:
                    self._log.held_sensors.update(sensors.texts)
                yield FileBatch(Readings(sensors.widened(), time, values[0]).with_values(values[0]), lines)
                continue
            models = names.get("model") or Names.repeat(model or options.model or self._name, size)
            own_issued, own_step = (time - lead, np.full(size, HOUR)) if lead else (issued, step)
            optional = levels, own_step, names.get("version"), late
            points = Forecasts.of_points(models, sensors, own_issued, time, values, *optional)
            yield FileBatch(points.select_points(kept), lines)

    @cached_property
    def _new_name(self) -> str | None:
        """--sensor, if the file's sensor column has just one name. Forecasts need `forecasts:NAME`."""
        options, found = self._options, set[str]()
        holds = options.sensor and options.alone and (options.kind == "reading" or "sensor" in options.aimed)
        for chunk in self._reread() if holds else ():
            if len(found := found | {*_names(chunk, "sensor").texts} - {""}) > 1:
                return None
        if found:
            self._log.notes["sensor"] = f"called the sensor {listing([*found])} {quoted(options.sensor)}"
        return options.sensor if found else None


def _filled(chunk: Chunk) -> Bools:
    """A mask of the rows that have a value, or whose empty cells are due. Others are skipped silently."""
    if not chunk[chunk.layout.values[0].column].has_nulls():
        return np.ones(len(chunk.lines), bool)
    filled = pl.any_horizontal(pl.col(str(column.column)).is_not_null() for column in chunk.layout.values)
    stamps = [str(at) for role in ("issued", "time") for at in chunk.layout.roles.get(role, ())]
    if stamps and chunk.layout.blanks_are_due:
        filled |= pl.all_horizontal(pl.col(stamps).is_not_null())
    return chunk.cells.select(filled).to_series().to_numpy(writable=True)


def _joined(parts: Sequence[FileBatch]) -> FileBatch:
    if len(parts) == 1:
        return parts[0]
    facts = type(parts[0].facts).join([part.facts for part in parts])  # type: ignore[misc]
    return FileBatch(facts, np.concatenate([part.lines for part in parts]))


def _names(chunk: Chunk, role: str) -> Names:
    values, repeats = runs_of(chunk[role].cast(pl.String))
    values = values.fill_null("") if values.has_nulls() else values
    texts = (distinct := values.unique(maintain_order=True)).to_list()
    codes = values.cast(pl.Enum(distinct)).to_physical().to_numpy().repeat(repeats)
    return Names(texts, codes).renamed(list(map(unguard, texts)) if chunk.separator else texts)
