"""From what a clock on the wall showed to UTC, across the hour that it skips and the hour that it repeats."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from pipeline.core.arrays import Bools, Ints
from pipeline.core.clock import DAY
from pipeline.files.options import Zone


def to_utc(local: Ints, zone: Zone) -> tuple[Ints, Ints, Bools]:
    """The first and the last moment at which the clock showed each time, and whether it ever did."""
    if isinstance(zone, int):
        return local - zone, local - zone, np.ones(len(local), bool)
    shown = pl.Series(local).cast(pl.Datetime("ms")).dt
    first = shown.replace_time_zone(zone, ambiguous="earliest", non_existent="null").dt.epoch("ms")
    last = shown.replace_time_zone(zone, ambiguous="latest", non_existent="null").dt.epoch("ms")
    return first.fill_null(0).to_numpy(), last.fill_null(0).to_numpy(), first.is_not_null().to_numpy()


def passes(local: Ints, series: Sequence[Ints], *, rising: bool, may_stay: bool) -> tuple[Bools, Ints]:
    """For rows in a repeated hour: which are in its second pass, and how often their series' clock went back.

    Only a series whose clock went back just once tells its passes apart. With `may_stay`, the same time
    twice running is no step back.

    >>> second, turns = passes(np.array([0, 30, 0, 30]), [], rising=True, may_stay=False)
    >>> second.tolist(), turns.tolist()
    ([False, False, True, True], [1, 1, 1, 1])
    """
    keys = {f"key{number}": key for number, key in enumerate([*series, local // DAY])}
    rows = pl.DataFrame({"time": local, **keys})
    step = pl.col("time").diff() * (1 if rising else -1)
    turns = (step < 0 if may_stay else step <= 0).fill_null(False).cum_sum()
    found = rows.select(before=turns.over(list(keys)), total=turns.max().over(list(keys)))
    return (found["before"] == int(rising)).to_numpy(), found["total"].to_numpy().astype(np.int64)
