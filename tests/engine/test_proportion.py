"""One odd forecast must not make the rest cost more. Work is counted in rows, never in seconds."""

import numpy as np
import pytest

from pipeline import Engine, Forecast, Reading, parse_settings, score_rows
from pipeline.core.clock import DAY, HOUR, MINUTE
from pipeline.engine import reading_index, timeline
from pipeline.engine.sums import Accumulator
from tests.support.oracle import assert_same, expected_rows

NOW = 20_000 * DAY
STEP = 5 * MINUTE
TIMES = range(NOW - 7 * DAY, NOW, STEP)
FACTS = [
    *(Reading("attic", time, {"temperature": time % 7}) for time in TIMES),
    *(Forecast("m", "attic", time, {"temperature": [3.0] * 24}, STEP) for time in TIMES),
]
FAR = Forecast("m", "attic", NOW - 40 * DAY, {"temperature": [1.0]}, times=[NOW + 350 * DAY])


@pytest.fixture
def engine():
    engine = Engine()
    engine.add(FACTS)
    return engine


def points_of(engine):
    return engine.forecast_shards("m")[0].points


def test_a_point_far_ahead_does_not_make_each_passing_day_rescore_the_windows(engine, monkeypatch):
    engine.add([FAR, Reading("attic", NOW - 31 * DAY, {"temperature": 1})])
    engine.reports(NOW)
    folded, add = [], Accumulator.add
    monkeypatch.setattr(
        Accumulator, "add", lambda self, cell, *rest: (folded.append(len(cell)), add(self, cell, *rest))
    )
    engine.set_active_period(NOW - 30 * DAY)
    engine.reports(NOW + STEP)
    assert 0 < sum(folded) < points_of(engine).count() / 10


def test_a_point_far_ahead_is_known_long_after_it_was_issued(engine):
    engine.add([FAR])
    engine.set_active_period(NOW + DAY)
    assert (engine.add([FAR]), engine.models) == ({"duplicate": 1}, ["m"])


def test_a_late_forecast_with_many_quantiles_costs_only_its_own_points(engine):
    band = {"temperature": {level / 100: [level / 10] for level in range(1, 100)}}
    late = [
        Forecast("m", "attic", NOW - DAY + 1, {"temperature": [5.0]}, STEP, quantiles=band),
        Forecast("m", "attic", NOW - 5 * DAY + 1, {"temperature": [5.0]}, STEP),
    ]
    for fact in late:
        engine.add([fact])
    assert sum(len(pairs.quantiles) for pairs in engine.pairs("m")) == 99
    weekly = next(row for row in score_rows(engine, NOW) if (row["window"], row["horizon"]) == ("7d", 1))
    observed = (NOW - DAY + STEP) % 7
    assert (weekly["width"], weekly["coverage"]) == (pytest.approx(9.8), observed > 0)
    misses = {level: observed - value for level, (value,) in band["temperature"].items()}
    losses = [max(level * miss, (level - 1) * miss) for level, miss in misses.items()]
    assert weekly["pinball"] == pytest.approx(np.mean(losses))


@pytest.mark.parametrize("method", ["nearest", "previous", "mean"])
def test_forecasts_from_days_apart_do_not_read_all_the_readings_between(monkeypatch, method):
    monkeypatch.setattr(timeline, "PAGE_ROWS", 16)
    readings = FACTS[: len(TIMES)]
    forecasts = [
        Forecast("m", "attic", NOW - days * DAY, {"temperature": [3.0]}, HOUR, [NOW - HOUR])
        for days in (1, 3, 6)
    ]
    engine = Engine(parse_settings({"pairing": {"method": method}}))
    engine.add(readings + forecasts)
    read, series = [], reading_index.SortedReadings
    monkeypatch.setattr(
        reading_index, "SortedReadings", lambda keys, *rest: read.append(len(keys)) or series(keys, *rest)
    )
    assert_same(score_rows(engine, NOW), expected_rows(readings + forecasts, engine.settings, NOW))
    assert 0 < max(read) < len(readings) / 10


def test_a_range_that_ends_before_it_starts_holds_nothing(engine):
    rows = points_of(engine)
    assert {rows.extent(NOW - DAY, time) for time in TIMES[:500:7]} == {None}


def test_repeats_take_no_room(engine):
    held = points_of(engine).count()
    engine.add([*FACTS, FAR])
    assert points_of(engine).count() == held + 1
