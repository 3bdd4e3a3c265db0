"""Readings that are no observation: a sensor that is unavailable, and a probe that has just been reset."""

import random

import pytest
from msgspec.structs import replace

from pipeline.core.clock import HOUR, MINUTE
from pipeline.core.facts import NO_VALUE, Reading
from pipeline.decode import Decoder
from pipeline.engine import Engine
from pipeline.settings import parse_settings
from tests.engine import test_properties as histories
from tests.engine.test_cases import NOON, forecast, reading, series, summary
from tests.engine.test_properties import _small_pages  # noqa: F401 (a fixture)
from tests.support.oracle import assert_same, expected_rows


@pytest.mark.parametrize(
    ("observed", "pairs"),
    [
        ([20, 85, 21], 2),
        ([85, 20, 21], 2),
        ([20, 85, 85, 85, 21], 2),
        ([84.5, 85, 85, 85.5], 4),
        ([20, 84.9, 21], 3),
    ],
)
def test_an_85_counts_only_where_it_is_hot(observed, pairs):
    assert summary(series(observed, observed))["pairs"] == pairs


def test_a_reset_is_known_in_fahrenheit_too():
    observed, variables = [70, 185, 70, 85], {"temperature": {"unit": "fahrenheit", "threshold": 2}}
    assert summary(series(observed, observed), variables=variables)["pairs"] == 3


def test_unavailable_ends_a_held_value():
    facts = [reading(1, 20), reading(HOUR // 2, NO_VALUE), forecast(0, [21, 21], step=HOUR // 3)]
    row = summary(facts, pairing={"method": "previous"})
    assert (row["due"], row["pairs"]) == (2, 1)


@pytest.mark.parametrize("seed", range(4))
def test_the_order_of_arrival_changes_nothing(seed):
    rng = random.Random(seed)
    settings, facts = histories.random_settings(rng), []
    for fact in histories.random_history(rng, 120):
        if isinstance(fact, Reading) and "temperature" in fact.values and rng.random() < 0.5:
            fact = replace(fact, values=fact.values | {"temperature": rng.choice([85, 85, 85, 80, NO_VALUE])})
        facts.append(fact)
    engine, now = Engine(settings), histories.START + 115 * histories.STEP
    for batch in histories.batches(rng, rng.sample(facts, len(facts)), 15):
        engine.add(batch)
        engine.reports(now)
    assert_same(histories.rows_of(engine, now), expected_rows(facts, settings, now))


@pytest.mark.parametrize("state", [b"unavailable", b"85.0"])
def test_messages_follow_the_same_rules(state):
    decoder = Decoder(parse_settings({"readings": [{"topic": "{sensor}", "variable": "temperature"}]}))
    facts = [forecast(0, [21], step=HOUR)]
    for minute, payload in ((10, b"20"), (55, state)):
        (fact,) = decoder.decode("attic", payload, NOON).facts
        facts.append(replace(fact, time=NOON + minute * MINUTE))
    row = summary(facts, pairing={"method": "previous"})
    assert (row["pairs"], row["bias"]) == ((0, None) if state == b"unavailable" else (1, 1))
