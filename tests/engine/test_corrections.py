"""With corrections, every answer equals that of data which was right from the start."""

import random

import pytest
from msgspec.structs import replace

from pipeline.core.clock import HOUR, format_time
from pipeline.core.drops import Reason
from pipeline.core.facts import Forecast, Reading
from pipeline.core.work import finish
from pipeline.engine import Engine
from pipeline.settings import parse_settings
from tests.engine.test_properties import START, STEP, _small_pages, batches, random_history, rows_of  # noqa: F401
from tests.support.corrected import corrected
from tests.support.oracle import assert_same, expected_rows

TICKS = 80
NOW = START + TICKS * STEP


def mistaken_history(rng):
    """Names change halfway, so that joining them makes no two values conflict."""
    facts = []
    for fact in random_history(rng, TICKS, ("attic", "freezer", "shed")):
        is_early = (fact.time if isinstance(fact, Reading) else fact.issued) < START + TICKS // 2 * STEP
        if is_early and fact.sensor == "attic":
            fact = replace(fact, sensor="Attic")
        if isinstance(fact, Forecast):
            model = "old b" if is_early and fact.model == "b" else fact.model
            fact = replace(fact, model=model, version="1.0" if is_early else "1.1")
        elif fact.sensor == "shed" and "temperature" in fact.values:
            fact = replace(fact, values=fact.values | {"temperature": fact.values["temperature"] + 273.15})
        facts.append(fact)
    return facts


def random_rules(rng):
    def period():
        times = sorted(START + tick * STEP for tick in rng.sample(range(TICKS + 20), 2))
        keys = rng.choice([(), ("from",), ("to",), ("from", "to"), ("from", "to")])
        return {key: format_time(times[key == "to"]) for key in keys}

    side = {"of": rng.choice(["readings", "forecasts"])}
    rules = [
        {"sensor": "Attic", "rename": "attic"},
        {"sensor": "[Aa]ttic", "rename": "loft", "variable": "humidity"},
        {"sensor": "freezer", "model": "a", "rename": "chest"},
        {"model": "old *", "rename": "b"},
        {"model": "a", "version": "1.1", "rename": "c"},
        {"sensor": "shed", "of": "readings", "unit": "kelvin"},
        {"sensor": "*ttic", "unit": "fahrenheit"} | side,
        {"variable": "humidity", "offset": -0.5} | side,
        {"sensor": "attic", "variable": "temp*", "scale": 1.5, "offset": 2},
        {"sensor": "freezer", "exclude": True} | side,
        {"model": "b", "exclude": True},
        {"version": "1.0", "sensor": "?ttic", "variable": "temperature", "exclude": True},
    ]
    return [rule | period() for rule in rng.sample(rules, rng.randint(2, 7))]


def state_of(engine):
    """All that the gauges and lists show besides the scores."""
    series = {}
    for shard in [
        *engine.sensor_shards(),
        *(one for m in engine.models for one in engine.forecast_shards(m)),
    ]:
        own = shard.series(NOW)
        for slot, name in enumerate(own.names):
            if own.active[slot]:
                last_valid = own.last_valid[:, slot].max() if hasattr(own, "last_valid") else None
                series[getattr(shard, "model", None), name] = own.newest[slot], last_valid
    models = {model: (engine.step(model), engine.deployments(model)) for model in engine.models}
    return sorted(engine.sensors), models, series, engine.newest_reading


def assert_as_if_right(engine, facts):
    assert_same(rows_of(engine, NOW), expected_rows(facts, engine.settings, NOW))
    right = Engine(replace(engine.settings, corrections=[]))
    right.add(corrected(facts, engine.settings.corrections))
    assert state_of(engine) == state_of(right)


@pytest.mark.parametrize("seed", range(12))
def test_random_rules_against_the_oracle(seed):
    rng = random.Random(seed)
    history = mistaken_history(rng)
    engine = Engine(parse_settings({"windows": ["5h", "60h"], "corrections": random_rules(rng)}))
    arrivals = history + rng.choices(history, k=50)
    rng.shuffle(arrivals)
    for batch in batches(rng, arrivals, 200):
        engine.add(batch)
        engine.reports(NOW)
    assert_as_if_right(engine, history)


def pair(model, sensor):
    values = {"temperature": [21.0]}
    return [Forecast(model, sensor, START, values, HOUR), Reading(sensor, START + HOUR, {"temperature": 20})]


def test_excluded_names_count_against_no_limit():
    rules = [{"model": "trial*", "exclude": True}, {"sensor": "test*", "exclude": True}]
    engine = Engine(parse_settings({"limits": {"sensors": 1, "models": 1}, "corrections": rules}))
    assert engine.add([*pair("other", "test 1"), *pair("trial 1", "attic"), *pair("trial 2", "test 2")]) == {}
    assert engine.add(pair("lstm", "attic")[:1]) == {}
    assert (engine.sensors, engine.all_models) == (["attic"], ["lstm"])
    assert engine.add(pair("more", "attic")[:1]) == {Reason.TOO_MANY_MODELS: 1}


def test_the_rules_that_match_nothing():
    rules = [
        {"sensor": "Attic", "rename": "attic"},
        {"sensor": "Attic", "exclude": True},
        {"sensor": "attic", "variable": "humidity", "exclude": True},
        {"sensor": "attic", "to": format_time(START + HOUR), "exclude": True},
        {"sensor": "attic", "from": format_time(START + HOUR), "exclude": True},
    ]
    engine = Engine(parse_settings({"corrections": rules}))
    engine.add(pair("lstm", "Attic"))
    assert finish(engine.unmatched_corrections()) == [1, 2, 3]
