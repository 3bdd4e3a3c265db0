"""Models that have a few sensors in each of several shards."""

import random

from pipeline import Engine, Forecast, Reading, parse_settings, score_rows
from pipeline.core.clock import DAY, MINUTE
from pipeline.core.shards import SLOTS
from tests.support.oracle import assert_same, expected_rows

START, STEP = 20_000 * DAY, 5 * MINUTE


def test_their_scores_follow_every_reading_and_the_time():
    rng, settings = random.Random(0), parse_settings({"windows": ["20m", "1h"]})
    facts = [Reading(f"s{number}", START, {"temperature": 20}) for number in range(SLOTS + 2)]
    engine = Engine(settings)
    engine.add(facts)
    owners = {"s0": "a", "s1": "b", f"s{SLOTS}": "a", f"s{SLOTS + 1}": "b"}
    for now in range(START + MINUTE, START + 90 * MINUTE, MINUTE):
        sensor, value = rng.choice(list(owners)), rng.gauss(20, 1)
        if rng.random() < 0.5:
            fact = Reading(sensor, now - rng.randrange(30 * MINUTE), {"temperature": value})
        else:
            bands = {"temperature": {0.1: [19, 19], 0.9: [21, 21]}} if sensor == f"s{SLOTS}" else None
            fact = Forecast(owners[sensor], sensor, now, {"temperature": [value, 20]}, STEP, quantiles=bands)
        facts.append(fact)
        engine.add([fact])
        assert_same(score_rows(engine, now), expected_rows(facts, settings, now))
