"""The page as one file that opens offline.

Its size is bounded: it holds every model's overview, but the tables and histories of the worst sensors only.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import product, zip_longest
from pathlib import Path
from typing import Any

import msgspec

from pipeline.core.clock import BEGINNING, DAY, Duration
from pipeline.core.errors import InputError
from pipeline.core.work import Work, finish
from pipeline.engine import Engine
from pipeline.insight import Findings
from pipeline.report.query import ScoreQuery
from pipeline.web.page import history, series
from pipeline.web.page.about import about
from pipeline.web.page.document import whole_document
from pipeline.web.page.episodes import episodes, known, overlapping
from pipeline.web.page.numbers import spread
from pipeline.web.page.overview import overview
from pipeline.web.page.sensors import detail, sensors
from pipeline.web.page.source import PageSource, Result, View

_TABLE_ROWS = 20_000
"""Shared among models and variables, as are the other limits."""
_CHARTED_SENSORS = 150
_CHARTED_VALUES = 400_000
_FEWEST_HORIZONS = 3
_DAILY_CELLS = 100_000
"""Days times horizons. With more, the file cannot score a part of its period."""
_POINTS_READ = 5_000_000
"""For the days and hours of single sensors, each of which means reading all points again."""
_MOST_REMARKS = 100


def check_target(file: Path | None, inputs: Sequence[Path | None]) -> None:
    """Refuse before the long work, and never write over what is being read."""
    if file and (file.is_dir() or not file.parent.is_dir()):
        raise InputError(f"--html {file}: name a file in a folder that exists")
    if file and file.exists() and any(path and path.exists() and file.samefile(path) for path in inputs):
        raise InputError(f"--html {file}: this is one of the input files; name another")


def write_page(
    file: Path,
    engine: Engine,
    findings: Findings,
    window: Duration | None,
    remarks: Sequence[str] = (),
    query: ScoreQuery | None = None,
    warnings: Sequence[str] = (),
) -> None:
    """The report covers the window that ends with the findings, or else the period of the query.

    `remarks` tell how files were read, at the foot of the page. `warnings` stand at its top.
    """
    query = replace(query or ScoreQuery(), by=None)
    now = min(findings.now, query.end)
    source = PageSource(
        engine, now, findings, _Remembered(), query.last(window, now) if window else query, is_live=False
    )
    period = source.whole
    contents = _Contents(source)
    contents.fill()
    first, _ = source.extent(period) or (now, now)
    shorter = [length for length in (Duration("7d"), Duration("30d")) if length < now - first]
    has_start = query.start != BEGINNING
    is_part = not window and (has_start or query.end < findings.now)
    facts = about(engine.settings, [window, *shorter]) | {
        "timezone": str(query.zone).removeprefix("UTC") or "UTC",
        "part": {"start": query.start + 1 if has_start else None, "end": now + 1} if is_part else None,
        "episodes": Counter(one.model for one in overlapping(known(source)[0], period)),
        "warnings": warnings[:_MOST_REMARKS],
        "remarks": remarks[:_MOST_REMARKS],
        "remark_count": len(remarks),
    }
    try:
        file.write_bytes(whole_document(facts, list(contents.views.items())))
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None


class _Remembered:
    """Nothing changes while the file is written, so each query is answered once."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}

    def answer(self, key: Hashable, start: Callable[[], Work[Result]], *, keep: bool = False) -> Work[Result]:
        if key not in self._results:
            self._results[key] = yield from start()
        result: Result = self._results[key]
        return result

    def latest(self, key: Hashable) -> Any:
        return self._results.get(key)


class _Contents:
    def __init__(self, source: PageSource) -> None:
        self.views: dict[tuple[Any, ...], msgspec.Raw] = {}
        """By name and arguments, which is how the page asks for them."""
        self._source, self._period, self._variables = source, source.whole, source.engine.variables

    def fill(self) -> None:
        source, period = self._source, self._period
        for variable in self._variables:
            shown = self._put(("overview", variable), finish(overview(source, variable, period)))
        models = [model["name"] for model in shown["models"]]
        self._put(("episodes",), finish(episodes(source, period)))
        first, last = source.extent(period) or (0, 0)
        horizons = sum(len(report.fleet_by_horizon) for report in finish(source.reports(period)).values())
        can_pool = (last - first) // DAY * horizons * len(self._variables) <= _DAILY_CELLS
        for model in models:
            self._put(("versions", model), finish(history.versions(source, model)))
            self._add_history(model, "", by_horizon=can_pool)

        rankings = []
        for model, variable in product(models, self._variables):
            rows = max(_TABLE_ROWS // (len(models) * len(self._variables)), 1)
            table = self._put(
                ("sensors", model, variable), finish(sensors(source, model, variable, period, rows))
            )
            self._put(("detail", model, "", variable), finish(detail(source, model, "", variable, period)))
            unforecast = [name for name, forecaster, _ in table["others"] if not forecaster]
            rankings.append([(model, sensor) for sensor in [*table["name"], *unforecast]])
        worst_first = dict.fromkeys(pair for rank in zip_longest(*rankings) for pair in rank if pair)
        charted = self._add_details(list(worst_first)[:_CHARTED_SENSORS])
        self._add_series(charted)
        points_read = 0
        for model, sensor in charted:
            shards = source.engine.forecast_shards(model, [sensor])
            points_read += sum(2 * shard.points.count(period.start, period.end) for shard in shards)
            if points_read <= _POINTS_READ:
                self._add_history(model, sensor)

    def _add_details(self, candidates: list[tuple[str, str]]) -> dict[tuple[str, str], list[int]]:
        """Returns the models and sensors that have room, each with as many of its horizons as have."""
        charted: dict[tuple[str, str], list[int]] = {}
        room = _CHARTED_VALUES
        for model, sensor in candidates:
            if room <= 0:
                break
            details = {
                name: finish(detail(self._source, model, sensor, name, self._period))
                for name in self._variables
            }
            lengths = [max(one["by_horizon"]["scores"].get("due") or [1]) for one in details.values()]
            values_a_horizon = sum(series.drawn_length(int(length)) for length in lengths)
            share = room // (len(candidates) - len(charted))
            every = details[self._variables[0]]["horizons"]
            horizons = [
                every[at] for at in spread(len(every), max(share // values_a_horizon, _FEWEST_HORIZONS))
            ]
            for variable, view in details.items():
                self._put(("detail", model, sensor, variable), view | {"horizons": horizons})
            charted[model, sensor] = horizons
            room -= values_a_horizon * (len(horizons) + 1)  # and the readings
        return charted

    def _add_series(self, charted: dict[tuple[str, str], list[int]]) -> None:
        engine, period = self._source.engine, self._period
        names = sorted({sensor for _, sensor in charted})
        for key, view in finish(series.of_readings(engine, names, period)).items():
            self._put(("readings", *key), view)
        for model in sorted({model for model, _ in charted}):
            horizons = {sensor: own for (owner, sensor), own in charted.items() if owner == model}
            for cell, view in finish(series.of_forecasts(engine, model, horizons, period)).items():
                self._put(("forecasts", model, *cell), view)

    def _add_history(self, model: str, sensor: str, *, by_horizon: bool = False) -> None:
        source = self._source
        self._put(("days", model, sensor), finish(history.days(source, model, sensor, by_horizon=by_horizon)))
        self._put(("hours", model, sensor), finish(history.hours(source, model, sensor, self._period)))

    def _put(self, key: tuple[Any, ...], view: View) -> View:
        self.views[key] = msgspec.Raw(msgspec.json.encode(view))
        return view
