"""Scores as a DataFrame: of frames or files, and of a data folder."""

import os
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from datetime import date
from pathlib import Path
from typing import Any, Literal

import polars as pl

from pipeline.core.clock import BEGINNING
from pipeline.core.work import finish
from pipeline.engine import Engine, Report
from pipeline.files.folder import open_folder
from pipeline.files.load import load_files
from pipeline.files.options import FLAGS
from pipeline.files.remarks import PairCounts, for_files, remark_on
from pipeline.files.tables import FrameFile, Input
from pipeline.insight import Insights
from pipeline.notebook.frames import from_pandas, is_pandas, to_pandas
from pipeline.report.progress import tell
from pipeline.report.query import ScoreQuery, Take
from pipeline.report.rows import RowColumns, Rows
from pipeline.report.score_frames import scores_frame
from pipeline.report.shared_flags import split_flags
from pipeline.settings import Settings, load_settings, parse_settings

Time = str | date | None
Texts = str | Sequence[str] | None
GivenSettings = Settings | Mapping[str, Any] | str | os.PathLike[str] | None


def evaluate(
    readings: Any,
    forecasts: Any,
    *,
    by: str | None = None,
    start: Time = None,
    end: Time = None,
    settings: GivenSettings = None,
    **flags: Texts | Mapping[str, object],
) -> Any:
    """Score forecasts against readings. Each is a pandas or Polars frame, a path, or a list of those.

    The result is a pandas frame if one was given, else a Polars frame. It has the columns of
    `evaluate --format csv`, for the points with start <= valid < end. `by` is day, week, month, hour,
    weekday or version. `settings` is a file, or a mapping shaped like one. The command's flags for files are
    keywords: `sensor="attic"`, `timezone="Europe/Berlin"`, `unit={"temperature": "fahrenheit"}`.
    """
    if unknown := sorted(flags.keys() - set(FLAGS)):
        raise TypeError(f"evaluate() has no keyword {unknown[0]!r}; those for files are {', '.join(FLAGS)}")
    engine = Engine(_settings(settings))
    readings, forecasts = (
        given if isinstance(given, list | tuple) else [given] for given in (readings, forecasts)
    )
    reading_files, forecast_files = _sources(readings, "readings"), _sources(forecasts, "forecasts")
    choice = split_flags(
        {name: _texts(value) for name, value in flags.items()}, [x.stem for x in forecast_files]
    )
    query = ScoreQuery.parse(
        engine.settings, _time(start), _time(end), by, choice.timezone, choice.models, choice.sensors
    )
    load_files(engine, reading_files, forecast_files, choice.read_flags)
    counts = PairCounts()
    scores = _scores(engine, query, counts.add)
    diagnoses = [
        for_files(engine, one) for one in Insights(engine).diagnoses(engine.newest_reading or BEGINNING)
    ]
    for remark in [*remark_on(engine, counts, diagnoses), *(one.message for one in diagnoses)]:
        tell(remark)
    return to_pandas(scores) if any(map(is_pandas, [*readings, *forecasts])) else scores


def evaluate_folder(
    data_dir: str | os.PathLike[str] | None = None,
    *,
    by: str | None = None,
    start: Time = None,
    end: Time = None,
    timezone: str | None = None,
    model: Texts = None,
    sensor: Texts = None,
    settings: GivenSettings = None,
    frame: Literal["polars", "pandas"] = "polars",
) -> Any:
    """Score the history in a data folder, as the `report` command does. The service may keep running."""
    if frame not in ("polars", "pandas"):
        raise ValueError(f"frame must be polars or pandas, not {frame!r}")
    chosen = copy(_settings(settings))
    chosen.data_dir = Path(data_dir).expanduser() if data_dir else chosen.data_dir
    query = ScoreQuery.parse(chosen, _time(start), _time(end), by, timezone, _texts(model), _texts(sensor))
    with open_folder(chosen) as (engine, now):
        scores = _scores(engine, query.until(now))
    return to_pandas(scores) if frame == "pandas" else scores


def _scores(engine: Engine, query: ScoreQuery, watch: Take = lambda _: None) -> pl.DataFrame:
    parts: list[RowColumns] = []

    def take(report: Report) -> None:
        watch(report)
        parts.extend(Rows([report], engine.variables, by=query.by).columns())

    query.check_names(engine)
    finish(query.stream(engine, take))
    return scores_frame(parts, query.by, engine.settings.events)


def _settings(given: GivenSettings) -> Settings:
    if isinstance(given, Mapping):
        return parse_settings(given)
    return given if isinstance(given, Settings) else load_settings(Path(given) if given else None)


def _sources(given: Sequence[Any], kind: str) -> list[Input]:
    """A frame is called by its kind, with a number if there are several."""
    sources: list[Input] = []
    for number, one in enumerate(given, 1):
        name = f"{kind}{number}" if len(given) > 1 else kind
        if isinstance(one, str | os.PathLike):
            sources.append(Path(one).expanduser())
        elif isinstance(one, pl.DataFrame | pl.LazyFrame):
            sources.append(FrameFile(name, one.lazy().collect(), id(one)))
        elif is_pandas(one):
            sources.append(FrameFile(name, from_pandas(one), id(one)))
        else:
            raise TypeError(f"{kind} must be a pandas or Polars frame or a path, not {type(one).__name__}")
    return sources


def _texts(value: object) -> list[str]:
    """As a flag's values would be typed."""
    if isinstance(value, Mapping):
        return [f"{key}={item}" for key, item in value.items()]
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [] if value is None else [str(value)]
    return list(map(str, value))


def _time(value: Time) -> str | None:
    return None if value is None else str(value)
