from itertools import pairwise

import numpy as np
import pytest

from pipeline.core.clock import BEGINNING, END
from pipeline.engine import lazy_timeline
from pipeline.engine.timeline import PAGE_ROWS, MemoryTimeline

NONE = np.empty(0, int)


@pytest.mark.parametrize("rows_at_a_time", [50, 3000])
def test_pages_stay_small_although_each_addition_is_read_at_once(rows_at_a_time):
    timeline, times = MemoryTimeline((NONE,)), np.arange(10 * PAGE_ROWS)
    for first in range(0, len(times), rows_at_a_time):
        timeline.add((times[first : first + rows_at_a_time],))
        timeline.between(first - 1, END)
    bounds = [BEGINNING, *timeline.cuts(BEGINNING, END, 1), END]
    pages = [timeline.between(*span)[0] for span in pairwise(bounds)]
    assert max(map(len, pages)) <= 2 * PAGE_ROWS
    assert np.array_equal(np.concatenate(pages), times)


def test_rows_of_one_time_stay_together_and_in_order():
    timeline = MemoryTimeline((NONE, NONE))
    for first in range(0, 5 * PAGE_ROWS, 1024):
        timeline.add((np.full(1024, 7), np.arange(first, first + 1024)))
        timeline.add((np.array([3, 9]), np.array([-1, -1])))
    assert np.array_equal(timeline.at(np.array([7]))[1], np.arange(5 * PAGE_ROWS))


def test_large_and_small_additions_in_any_order_come_back_sorted_and_stable():
    rng, timeline = np.random.default_rng(0), MemoryTimeline((NONE, NONE))
    sizes = rng.choice([5, 3 * PAGE_ROWS, 40 * PAGE_ROWS], 12)
    times = rng.integers(0, 5000, sizes.sum())
    for rows in np.split(np.arange(len(times)), sizes.cumsum()[:-1]):
        timeline.add((times[rows], rows))
        timeline.between(2000, 2100)
    assert np.array_equal(timeline.between(BEGINNING, END)[1], times.argsort(kind="stable"))
    assert np.array_equal(timeline.at(np.array([4000]))[1], np.flatnonzero(times == 4000))


@pytest.mark.parametrize("seed", range(20))
def test_batches_that_are_left_unsorted_change_no_answer(monkeypatch, seed):
    monkeypatch.setattr(lazy_timeline, "LARGE_BATCH", 20)
    rng, lazy, times = np.random.default_rng(seed), lazy_timeline.LazyTimeline((NONE,)), NONE
    for _ in range(30):
        for _ in range(2):
            batch = rng.integers(1000) + rng.integers(0, 30, rng.choice([3, 40]))
            lazy.add((batch,))
            times = np.sort(np.append(times, batch))
        start = int(rng.choice(times)) - int(rng.integers(2))
        end = start + int(rng.choice([0, 5, 200]))
        inside = times[(times > start) & (times <= end)].tolist()
        match rng.integers(4):
            case 0:
                assert lazy.extent(start, end) == ((inside[0], inside[-1], len(inside)) if inside else None)
            case 1:
                assert lazy.between(start, end)[0].tolist() == inside
            case 2:
                assert lazy.at(np.array([start]))[0].tolist() == times[times == start].tolist()
            case 3:
                batches, rest = lazy.split(start, end, lambda span: span[0] % 3 > 0)
                parts = [*batches, rest.between(start, end, ordered=False)]
                assert sorted(time for (part,) in parts for time in part) == inside
