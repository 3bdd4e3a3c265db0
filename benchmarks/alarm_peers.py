"""Other ways to find that errors have risen. Each gives a series' alarms as (start, end)."""

import numpy as np
from river import drift

from benchmarks.alarm_cases import WEEK, Points
from pipeline.core.clock import DAY, HOUR


def adwin(points: Points):
    return _river(drift.ADWIN(), points)


def page_hinkley(points: Points):
    return _river(drift.PageHinkley(), points)


def three_sigma(points: Points):
    """An hour's MAE against the hours of the first week."""
    ends, errors = _mae_by_time(points, HOUR)
    usual = errors[ends <= ends[0] + WEEK]
    return _runs(ends, errors > usual.mean() + 3 * usual.std())


def window_ratio(points: Points, short=DAY, long=WEEK):
    """The MAE of the short window is over twice that of the long one, at two full hours running."""
    ends = np.arange(-(-points.valid[0] // HOUR) * HOUR, points.valid[-1] + 1, HOUR)
    total = np.append(0, np.abs(points.error).cumsum())

    def mae(window):
        low, high = points.valid.searchsorted([ends - window, ends], "right")
        return (total[high] - total[low]) / np.maximum(high - low, 1)

    is_over = mae(short) > 2 * mae(long)
    return _runs(ends[1:], is_over[1:] & is_over[:-1])


def _river(detector, points: Points):
    """With its default settings, on the MAE of each valid time."""
    found = []
    for time, error in zip(*(column.tolist() for column in _mae_by_time(points, 1)), strict=True):
        detector.update(error)
        found += [(time, time)] * detector.drift_detected
    return found


def _mae_by_time(points: Points, length: int):
    """The end of each stretch of this length, and its MAE."""
    ends, stretch = np.unique(-(-points.valid // length) * length, return_inverse=True)
    return ends, np.bincount(stretch, np.abs(points.error)) / np.bincount(stretch)


def _runs(times, is_on):
    edges = np.flatnonzero(np.diff(is_on, prepend=False, append=False))
    times = np.append(times, np.inf)
    return list(zip(times[edges[::2]], times[edges[1::2]], strict=True))
