"""Random, messy histories against the oracle. Pages and leaves are shrunk, so that every cache is in play."""

import math
import random

import numpy as np
import pytest

from pipeline.core.batches import Forecasts
from pipeline.core.clock import BEGINNING, END, HOUR, MINUTE
from pipeline.core.facts import Forecast, Reading
from pipeline.core.shards import SLOTS
from pipeline.engine import Engine, lazy_timeline, span_cache, summation, timeline
from pipeline.report.rows import Rows, score_rows
from pipeline.settings import Pairing, parse_settings
from tests.support.oracle import as_expected, assert_same, expected_rows

START = 1_800_000_000_000
STEP = 20 * MINUTE


@pytest.fixture(autouse=True)
def _small_pages(monkeypatch):
    monkeypatch.setattr(timeline, "PAGE_ROWS", 32)
    monkeypatch.setattr(lazy_timeline, "LARGE_BATCH", 12)
    monkeypatch.setattr(summation, "SMALLEST_LEAF", 1)
    monkeypatch.setattr(span_cache, "FEWEST_ROWS", 1)


def random_settings(rng):
    methods = [{"method": method} for method in ("nearest", "previous", "mean")] + [{"tolerance": "45m"}]
    models = {"a": {"parameters": 3, "features": 2}, "b": {"pairing": rng.choice([None, *methods])}}
    settings = {"windows": ["5h", "60h"], "pairing": rng.choice(methods), "models": models}
    # The limit of `cold` is a value that readings and forecasts often have.
    events = {"cold": {"variable": "temperature", "below": 20}, "damp": {"variable": "humidity", "above": 40}}
    return parse_settings(settings | {"events": rng.choice([{}, events, events])})


def random_history(rng, ticks, sensors=("attic", "freezer")):
    """Facts in order of time. No two of them conflict."""

    def value(sensor):
        # Eighths add up exactly, so an error that equals the threshold does so on both sides.
        return round(rng.gauss(-15 if sensor == "freezer" else 20, 2) * 8) / 8

    def predictions(sensor, size):
        oddities = [None, None, math.nan, 1e38, -1e200]
        return [rng.choice(oddities) if rng.random() < 0.02 else value(sensor) for _ in range(size)]

    facts = []
    for tick in range(ticks):
        for sensor in sensors:
            time = START + tick * STEP + rng.choice([0, 0, STEP // 2, rng.randrange(STEP)])
            values = {"temperature": value(sensor), "humidity": rng.choice([rng.uniform(30, 60)] * 9 + [999])}
            shapes = [[values]] * 6 + [[], [{name: number} for name, number in values.items()]]
            facts += [Reading(sensor, time, part) for part in rng.choice(shapes)]

            issued = START + tick * STEP + rng.choice([0, 0, -5000, rng.randrange(STEP // 2)])
            lists = {"temperature": predictions(sensor, 3), "humidity": predictions("attic", 3)}
            bands = {level: [value(sensor) for _ in range(3)] for level in rng.sample([0.1, 0.5, 0.9], 2)}
            quantiles = {"temperature": bands} if tick > ticks // 2 else None
            facts.append(Forecast("a", sensor, issued, lists, STEP, quantiles=quantiles))
            if rng.random() < 0.3:
                leads = sorted(rng.sample([0, 1, 2, 3, 4, 30], 3))
                facts += [
                    Forecast(
                        "b", sensor, issued, {"temperature": [value(sensor)]}, times=[issued + lead * HOUR]
                    )
                    for lead in leads
                ]
    return facts


def rows_of(engine, now, **filters):
    return Rows(engine.reports(now, **filters), engine.variables)


def batches(rng, facts, largest):
    while facts:
        size = rng.randint(1, largest)
        yield facts[:size]
        facts = facts[size:]


@pytest.mark.parametrize("seed", range(6))
def test_a_sliding_window_matches_the_oracle_while_facts_come_late_and_twice(seed):
    rng = random.Random(seed)
    settings = random_settings(rng)
    history = random_history(rng, 260)
    arrivals = [
        (index + rng.choice([0] * 30 + [10, 40, 600]), fact)
        for index, fact in enumerate(history)
        for _ in range(rng.choice([1] * 9 + [2]))
    ]
    engine, seen = Engine(settings), []
    for number, batch in enumerate(
        batches(rng, [fact for _, fact in sorted(arrivals, key=lambda a: a[0])], 24)
    ):
        engine.add(batch)
        seen += batch
        now = (engine.newest_reading or START) + rng.choice([0, 0, 0, MINUTE, -HOUR])
        rows = rows_of(engine, now)
        if number % 12 == 0:
            assert_same(rows, expected_rows(seen, settings, now))
    assert_same(rows, expected_rows(seen, settings, now))


@pytest.mark.parametrize("seed", range(6))
def test_order_batching_and_repeats_change_nothing(seed):
    rng = random.Random(100 + seed)
    settings, history = random_settings(rng), random_history(rng, 90)
    now = START + 85 * STEP
    expected = expected_rows(history, settings, now)
    for largest in (15, 10_000):
        shuffled = history + rng.choices(history, k=100)
        rng.shuffle(shuffled)
        engine = Engine(settings)
        for batch in batches(rng, shuffled, largest):
            engine.add(batch)
            engine.reports(now)
        assert_same(rows_of(engine, now), expected)


def test_sensors_in_several_shards_with_pairings_of_their_own():
    rng = random.Random(7)
    settings = parse_settings({"windows": ["2h"]})
    sensors = [f"room {number}" for number in range(SLOTS + 14)]
    history = random_history(rng, 5, sensors)
    pairings = {sensor: Pairing(method=rng.choice(["mean", "previous"])) for sensor in sensors[::3]}
    engine, now = Engine(settings), START + 5 * STEP
    engine.add(history)
    engine.reports(now)
    for sensor, pairing in pairings.items():
        engine.set_pairing(sensor, pairing)
    expected = expected_rows(history, settings, now, pairings=pairings)
    assert_same(rows_of(engine, now), expected)

    one = Rows(engine.reports(now, sensors=[sensors[-1]]), engine.variables, fleet=False)
    assert_same(one, {key: row for key, row in expected.items() if key[1] == sensors[-1]})


@pytest.mark.parametrize("seed", range(3))
def test_an_engine_that_expires_as_it_goes_agrees_with_one_that_starts_afresh(seed):
    rng = random.Random(200 + seed)
    settings, history = random_settings(rng), random_history(rng, 330)
    running = Engine(settings)
    for batch in batches(rng, history, 40):
        running.add(batch)
        now = running.newest_reading or START
        running.set_active_period(now - 70 * HOUR)
        running.reports(now)
    fresh = Engine(settings)
    fresh.add(history)
    fresh.set_active_period(now - 70 * HOUR)
    assert_same(rows_of(running, now), as_expected(rows_of(fresh, now)))


@pytest.mark.parametrize("seed", range(4))
def test_a_whole_history_is_summed_without_sorting_its_large_batches(seed):
    rng = random.Random(300 + seed)
    settings, history = random_settings(rng), random_history(rng, 90)
    engine = Engine(settings)
    for batch in batches(rng, history, 60):
        engine.add(batch)
    rows = score_rows(engine)
    assert engine.forecast_shards("a")[0].points.split(BEGINNING, END, lambda _: True)[0]
    assert_same(rows, expected_rows(history, settings, None, [None]))


def test_packed_values_give_the_same_batch_as_lists():
    lists = [[1.5, math.nan], [None, 2.0], [-math.inf], [3.0, 4.0, 5.0]]
    for chosen in (lists, lists[:1] + lists[2:]):
        facts = [Forecast("a", "attic", START, {"temperature": values}, STEP) for values in chosen]
        facts[0].values["humidity"] = [40.0, 41.0]
        expected = Forecasts.of(facts, ["temperature", "humidity"])
        for fact in facts:
            fact.pack()
        assert isinstance(facts[0].values["temperature"], bytes)
        packed = Forecasts.of(facts, ["temperature", "humidity"])
        assert packed.values[0, :2].tolist() == [1.5, math.inf]
        assert np.array_equal(packed.values, expected.values, equal_nan=True)
        assert np.array_equal(packed.valid, expected.valid)
