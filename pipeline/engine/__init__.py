"""Pairs forecasts with readings and scores them. It opens no files and takes the time as an argument.

The names below are its whole interface; `api` describes the columns that they give.

`ingest` files a batch by sensor: readings in a `sensor_shard`, and each model's `points` in a
`forecast_shard`. A query finds each point's observation by `pairing`, adds the pairs to `sums`, reuses
what the `span_cache` and the `windows` hold, and finishes with `scores` and `rollups`.
"""

from pipeline.engine.admission import CLOCK_SLACK, Receipt, out_of_range, screen
from pipeline.engine.api import (
    Deployment,
    ForecastSeries,
    ForecastShard,
    Pairs,
    ReadingSeries,
    ReadingTable,
    Rule,
    SensorShard,
    Series,
    Slices,
    TimeTable,
)
from pipeline.engine.classic import calculate_metrics
from pipeline.engine.core import Engine
from pipeline.engine.corrections import Corrections
from pipeline.engine.history import History
from pipeline.engine.rollups import Report, Table, window_label
from pipeline.engine.scores import DERIVED_HELP, EVENT_HELP, SCORE_NAMES, SCORES, Score
from pipeline.engine.steps import horizon_of
from pipeline.engine.sums import EVENT_COUNTS

__all__ = [
    "CLOCK_SLACK",
    "DERIVED_HELP",
    "EVENT_COUNTS",
    "EVENT_HELP",
    "SCORES",
    "SCORE_NAMES",
    "Corrections",
    "Deployment",
    "Engine",
    "ForecastSeries",
    "ForecastShard",
    "History",
    "Pairs",
    "ReadingSeries",
    "ReadingTable",
    "Receipt",
    "Report",
    "Rule",
    "Score",
    "SensorShard",
    "Series",
    "Slices",
    "Table",
    "TimeTable",
    "calculate_metrics",
    "horizon_of",
    "out_of_range",
    "screen",
    "window_label",
]
