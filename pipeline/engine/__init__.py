"""Pairs forecasts with readings and scores them. It opens no files and takes the time as an argument.

Other packages may use only the names below. `api` describes the data that queries return.

To learn the engine, start with `core.py`, which holds its public methods, and follow these two paths:

- A batch: `ingest` checks it and splits it by shard. Readings go to a `sensor_shard`, and forecasts to
  a model's `points`. Both keep their rows in a `timeline`, which reads old rows from the `history`.
- A query: a `forecast_shard` finds each point's observation by `pairing`, in a `reading_index`. `summation`
  adds the pairs to `sums`, reusing those cached by `span_cache` and `windows`. `scores` and `rollups` make
  the report.
"""

from pipeline.engine.admission import CLOCK_SLACK, Receipt, out_of_range, screen
from pipeline.engine.api import (
    Deployment,
    ForecastSeries,
    ForecastShard,
    PairingRule,
    Pairs,
    ReadingSeries,
    ReadingTable,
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
    "PairingRule",
    "Pairs",
    "ReadingSeries",
    "ReadingTable",
    "Receipt",
    "Report",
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
