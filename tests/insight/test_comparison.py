import math
import random
from collections import defaultdict
from statistics import fmean

import numpy as np
import pytest
from scipy import stats

from benchmarks.significance import autoregression, ours
from pipeline.core.clock import DAY, HOUR, MINUTE, Duration
from pipeline.engine import timeline
from pipeline.insight import Insights
from pipeline.insight.significance import student_tails
from tests.insight.worlds import START, engine_with, grid, noisy, predict, read, weather

STEP = 5 * MINUTE


def contest(challenger, days=1, **options):
    engine, time = engine_with(champion="old"), grid(days)
    read(engine, time, weather(time))
    predict(engine, time, STEP, 3, noisy(0.5), "old")
    predict(engine, **{"issued": time, "step": STEP, "steps": 3} | options, forecast=challenger, model="new")
    return {one.horizon: one for one in Insights(engine).findings(int(time[-1]), [None]).comparisons}


@pytest.mark.parametrize(
    ("challenger", "verdict"),
    [
        (noisy(0.25, 1), "better"),
        (noisy(1, 1), "worse"),
        (noisy(0.5, 1), "too_early"),
        (noisy(0.5), "too_early"),
    ],
)
def test_verdicts(challenger, verdict):
    found = contest(challenger)
    assert list(found) == [None, 1, 2, 3]
    assert (found[None].model, found[None].champion, found[None].verdict) == ("new", "old", verdict)
    assert (found[None].cases, found[2].cases, found[2].lead) == (288 + 287 + 286, 287, 2 * STEP)


def test_a_verdict_for_each_horizon():
    rng = np.random.default_rng(3)
    found = contest(lambda _, valid, horizon: weather(valid) + rng.normal(0, np.where(horizon == 1, 0.1, 2)))
    assert [one.verdict for one in found.values()] == ["worse", "better", "worse", "worse"]


def test_a_few_steps_of_time_are_too_early_however_clear():
    overall = contest(noisy(0.001), days=30 * MINUTE / DAY)[None]
    assert (overall.p_value, overall.verdict) == (None, "too_early")
    assert overall.mae_difference < 0


def test_models_of_different_steps_meet_where_their_leads_agree():
    found = contest(noisy(0.1), issued=grid(1, HOUR), step=15 * MINUTE, steps=2)
    assert {horizon: one.cases for horizon, one in found.items()} == {None: 24, 3: 24}


def test_without_a_champion_or_its_forecasts_there_is_nothing_to_compare():
    for engine in (engine_with(), engine_with(champion="absent")):
        predict(engine, grid(1), STEP, 3, noisy(1))
        assert Insights(engine).findings(START + DAY, [None]).comparisons == []


def test_copies_of_a_sensor_are_no_further_evidence():
    found = []
    for sensors in (1, 20):
        engine, time = engine_with(champion="old"), grid(1)
        for sensor in map(str, range(sensors)):
            read(engine, time, weather(time), sensor)
            predict(engine, time, STEP, 2, noisy(0.5, 1), "old", sensor)
            predict(engine, time, STEP, 2, noisy(0.5, 2), "new", sensor)
        found.append(Insights(engine).findings(START + DAY, [None]).comparisons[0])
    assert found[1].cases == 20 * found[0].cases
    assert found[1].p_value == pytest.approx(found[0].p_value)


@pytest.mark.parametrize("piece", [7, 80_000])
def test_cases_and_errors_match_a_naive_count(monkeypatch, piece):
    monkeypatch.setattr(timeline, "PIECE_ROWS", piece)
    rng, now, window = random.Random(0), START + 20 * HOUR + 77_000, Duration("13h")
    engine = engine_with(champion="old", models={"old": {"step": "5m"}, "new": {"step": "5m"}})
    for sensor in ("attic", "cellar"):
        time = np.array(sorted(rng.sample(range(START, START + DAY), 400)))
        read(engine, time, weather(time), sensor)
        for model in ("old", "new"):
            issued = np.array(sorted(rng.sample(range(START, START + DAY), 300)))
            predict(engine, issued, STEP, 3, noisy(1, rng.randrange(99)), model, sensor)
    errors = {"old": defaultdict(list), "new": defaultdict(list)}
    for model, cases in errors.items():
        for pairs in engine.pairs(model, now - window, now):
            columns = (
                pairs.sensor.tolist(),
                pairs.horizon,
                pairs.valid,
                pairs.forecast[0] - pairs.observed[0],
            )
            for sensor, horizon, valid, error in zip(*columns, strict=True):
                if not math.isnan(error):
                    cases[sensor, horizon, math.ceil(valid / STEP - 0.5)].append(abs(error))
    found = Insights(engine).findings(now, [window]).comparisons
    assert len(found) == 4
    for one in found:
        shared = [
            case for case in errors["old"].keys() & errors["new"].keys() if one.horizon in (None, case[1])
        ]
        old, new = (fmean(fmean(cases[case]) for case in shared) for cases in errors.values())
        assert (one.window, one.cases) == ("13h", len(shared))
        assert (one.mae, one.champion_mae, one.mae_difference) == pytest.approx((new, old, new - old))


def test_equal_models_with_correlated_errors_seldom_get_a_verdict():
    first, second = autoregression(np.random.default_rng(0), 0.95, (2, 4000, 288))
    for differences in (first, np.abs(first) - np.abs(second)):
        assert 0.03 < np.mean(ours(differences) < 0.05) <= 0.07


def test_the_benchmark_tests_as_a_comparison_does():
    errors = autoregression(np.random.default_rng(0), 0.95, (2, 288))
    engine, time = engine_with(champion="old"), grid(2)
    read(engine, time, 0 * time)
    for model, row in zip(("new", "old"), errors, strict=True):
        predict(engine, time[:288] - STEP, STEP, 1, lambda *_, row=row: row, model)
    expected = ours(np.abs(errors[:1]) - np.abs(errors[1:]))
    assert Insights(engine).findings(START + DAY, [None]).comparisons[0].p_value == pytest.approx(expected[0])


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 7, 16])
def test_student_tails_match_scipy(freedom):
    for t in (0, 0.3, 2, 9):
        angle = math.atan(t / math.sqrt(freedom))
        assert student_tails(angle, freedom) == pytest.approx(2 * stats.t.sf(t, freedom), abs=1e-12)
