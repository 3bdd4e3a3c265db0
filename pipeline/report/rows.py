"""Scores as rows, for JSON, CSV and tables. Only the rows that are asked for are ever built."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pipeline.core.arrays import Floats, Ints, groups
from pipeline.core.clock import SECOND
from pipeline.engine import EVENT_COUNTS, EVENT_HELP, SCORE_NAMES, SCORES, Engine, Report, Table

Row = dict[str, Any]

_WHOLE = {score.name for score in SCORES if score.is_count} | {
    "first_skilful_horizon",
    "last_skilful_horizon",
    *EVENT_COUNTS,
}
_PIECE = 10_000


class LabelColumn(NamedTuple):
    """A column that repeats a few values: row i has `values[codes[i]]`."""

    values: Sequence[Any]
    codes: Ints


class RowColumns(NamedTuple):
    """The same data as a list of rows, held as columns."""

    labels: dict[str, LabelColumn]
    scores: dict[str, Floats]
    """NaN is undefined. Those of events are under the headings of `event_columns`."""


def label_keys(by: str | None = None) -> list[str]:
    """The keys that say what a row is about. Its scores follow them."""
    return ["model", "sensor", "horizon", "lead_seconds", "window", *([by] if by else []), "variable"]


def event_columns(events: Collection[str]) -> dict[str, tuple[str, str]]:
    """For flat tables: the event and the score of each heading."""
    return {f"{event}_{score}": (event, score) for event in events for score in EVENT_HELP}


def is_whole(score: str) -> bool:
    return score in _WHOLE


def plain_score(name: str, value: float) -> float | None:
    return None if np.isnan(value) else int(value) if name in _WHOLE else float(value)


def score_rows(engine: Engine, now: int | None = None) -> list[Row]:
    """The rows of `/api/scores` for the windows that end at `now`; without it, those of `evaluate`."""
    reports = engine.reports(windows=[None]) if now is None else engine.reports(now)
    return list(Rows(reports, engine.variables))


class Rows:
    """In order of report, sensor (fleet first), horizon (summary first) and variable (average last).

    A row has the `label_keys` and every score, with None for undefined. If events are set, it ends with
    `events`, which holds those of its variable.
    """

    def __init__(
        self,
        reports: Sequence[Report],
        variables: Sequence[str],
        *,
        by: str | None = None,
        fleet: bool = True,
        sensors: bool = True,
        only_variables: Collection[str] | None = None,
    ) -> None:
        self._variables, self._by = [*variables, None], by
        self._wanted = np.array(
            [only_variables is None or name in only_variables for name in self._variables]
        )
        # Keep the tables but not the reports' sums, which are far larger than the fleet's tables.
        self._sections = [
            (replace(report, shards=()), report.tables(fleet=fleet, sensors=sensors)) for report in reports
        ]
        self._sizes = [
            sum(int(self._exists(table).sum()) for table in tables) for _, tables in self._sections
        ]

    def __len__(self) -> int:
        return sum(self._sizes)

    def __iter__(self) -> Iterator[Row]:
        return self.page(0, len(self))

    def page(self, offset: int, limit: int) -> Iterator[Row]:
        for (report, tables), size in zip(self._sections, self._sizes, strict=True):
            if offset < size and offset + limit > 0:
                index = self._index(tables)[:, max(offset, 0) : offset + limit]
                for start in range(0, index.shape[1], _PIECE):
                    yield from self._build(report, tables, index[:, start : start + _PIECE])
            offset -= size

    def columns(self) -> Iterator[RowColumns]:
        """Report by report."""
        for report, tables in self._sections:
            yield self._columns(report, tables, self._index(tables))

    def _exists(self, table: Table) -> Ints:
        """A mask of a table's rows to output, shaped (variables + 1, columns). The last is the average."""
        exists: Ints = np.vstack([table.scores["due"] > 0, np.ones(len(table), bool)]) & self._wanted[:, None]
        return exists

    def _index(self, tables: Sequence[Table]) -> Ints:
        """Shaped (4, rows), in order of output: each row's table, variable, column and sensor.

        Sensors are numbered by name from 1, and 0 is the fleet.
        """
        rank = {name: number for number, name in enumerate(_sensor_names(tables), 1)}
        parts = []
        for number, table in enumerate(tables):
            column, variable = np.nonzero(self._exists(table).T)
            sensor = np.zeros_like(column)
            if table.sensor:
                sensor = np.array([rank[name] for name in table.sensor.texts])[table.sensor.codes[column]]
            parts.append(np.stack([np.full_like(column, number), variable, column, sensor]))
        index: Ints = np.concatenate(parts, axis=1)
        # Summaries come before horizons among the tables, so a stable sort by sensor is enough.
        return index[:, index[3].argsort(kind="stable")]

    def _columns(self, report: Report, tables: Sequence[Table], index: Ints) -> RowColumns:
        size, names = index.shape[1], _sensor_names(tables)
        sensor, horizon, same = index[3], np.zeros(size, np.int64), np.zeros(size, np.int64)
        scores = {key: np.full(size, np.nan) for key in [*SCORE_NAMES, *event_columns(tables[0].events)]}
        for number, places in groups(index[0]):
            table, variable, column = tables[number], index[1, places], index[2, places]
            if table.horizon is not None:
                horizon[places] = table.horizon[column]
            cell = variable * len(table) + column
            for name in table.scores.keys() | table.averages.keys():
                scores[name][places] = _with_average(table, name).take(cell)
            for heading, (name, score) in event_columns(table.events).items():
                event = table.events[name]
                scores[heading][places] = np.where(
                    variable == event.variable, event.scores[score][column], np.nan
                )
        # A summary has the horizon 0 here.
        distinct, of_row = np.unique(horizon, return_inverse=True)
        horizons = [one or None for one in distinct.tolist()]
        labels = {
            "model": LabelColumn([report.model], same),
            "sensor": LabelColumn([None, *names], sensor),
            "horizon": LabelColumn(horizons, of_row),
            "lead_seconds": LabelColumn([one and in_seconds(one * report.step) for one in horizons], of_row),
            "window": LabelColumn([report.window], same),
            **({self._by: LabelColumn([report.slice], same)} if self._by else {}),
            "variable": LabelColumn(self._variables, index[1]),
        }
        return RowColumns(labels, scores)

    def _build(self, report: Report, tables: Sequence[Table], index: Ints) -> list[Row]:
        labels, scores = self._columns(report, tables, index)
        plain = {key: np.array(values, object)[codes].tolist() for key, (values, codes) in labels.items()}
        plain |= {name: _plain(name, scores[name]) for name in SCORE_NAMES}
        if events := tables[0].events:
            plain["events"] = [{} for _ in index[0]]
        for name, event in events.items():
            places = np.flatnonzero(index[1] == event.variable)
            columns = [_plain(score, scores[f"{name}_{score}"][places]) for score in EVENT_HELP]
            for place, *values in zip(places.tolist(), *columns, strict=True):
                plain["events"][place][name] = dict(zip(EVENT_HELP, values, strict=True))
        keys = list(plain)
        return [dict(zip(keys, values, strict=True)) for values in zip(*plain.values(), strict=True)]


def _sensor_names(tables: Sequence[Table]) -> list[str]:
    return sorted({name for table in tables if table.sensor for name in table.sensor.texts})


def _with_average(table: Table, name: str) -> Floats:
    """Shaped (variables + 1, columns)."""
    values = np.empty((len(table.variables) + 1, len(table)))
    values[:-1], values[-1] = table.scores.get(name, np.nan), table.averages.get(name, np.nan)
    return values


def _plain(name: str, values: Floats) -> list[Any]:
    undefined = np.isnan(values)
    plain = (np.where(undefined, 0, values).astype(int) if name in _WHOLE else values).astype(object)
    plain[undefined] = None
    return list(plain.tolist())


def in_seconds(milliseconds: int) -> float:
    return milliseconds / SECOND if milliseconds % SECOND else milliseconds // SECOND
