"""Pairs forecasts with readings and scores them. It opens no files and takes the time as an argument.

A batch passes `admission`, and is filed by sensor in a `shard`: readings in its `reading_log`, points
in a `model_shard` for each model. A query finds each point's `truth`, folds the pairs into `sums`, reuses
the cached `spans` that nothing has touched, and finishes them with `scores` and `rollups`.
"""

from pipeline.engine.admission import Receipt
from pipeline.engine.core import Engine
from pipeline.engine.model_shard import Pairs
from pipeline.engine.rollups import Report, Table

__all__ = ["Engine", "Pairs", "Receipt", "Report", "Table"]
