"""Kept-up findings against findings from scratch, on messy histories with everything going wrong in them."""

import math
import random
from dataclasses import astuple

import pytest

from pipeline.core.clock import BEGINNING, DAY, HOUR, MINUTE
from pipeline.core.facts import Forecast, Reading
from pipeline.core.shards import SLOTS
from pipeline.core.work import finish
from pipeline.engine import timeline
from pipeline.insight import Insights, past_findings
from tests.insight.worlds import START, engine_with

STEP, TICKS = 30 * MINUTE, 9 * 48
PAIRINGS = [{"method": "nearest"}, {"method": "previous", "tolerance": "5h"}, {"method": "mean"}]


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr(timeline, "PAGE_ROWS", 256)
    monkeypatch.setattr(timeline, "PIECE_ROWS", 100)


def history(rng):
    facts = []
    for tick in range(TICKS):
        time, day = START + tick * STEP + rng.choice([0, rng.randrange(MINUTE)]), tick / 48
        for sensor in ["attic"] + ["early"] * (day < 1) + ["late"] * (day > 2) + ["last"] * (day > 7.5):
            values = {"temperature": rng.gauss(20, 0.1), "humidity": rng.gauss(50, 1)}
            if sensor == "late":
                values["humidity"] = 40 if day < 4.5 else 999 if 6 < day < 6.5 else values["humidity"]
                values["temperature"] += 30 * (7 < day < 8 and tick % 5 == 0)
            facts += [Reading(sensor, time, values)] * (rng.random() < 0.95)
            for model in ("old", "new"):
                spread = 4 if model == "new" and 6.2 < day < 7.4 else 0.3
                lists = {"temperature": [rng.gauss(20, spread) for _ in range(2)]}
                facts.append(Forecast(model, sensor, time, lists, STEP))
    return facts


def time_of(fact):
    return fact.time if isinstance(fact, Reading) else fact.issued


def from_scratch(facts, now, settings, cutoff=BEGINNING):
    engine = engine_with(**settings)
    engine.add(facts)
    engine.set_active_period(cutoff)
    return Insights(engine).findings(now)


def assert_same(found, expected):
    for name in ("alarms", "episodes", "faults", "fault_episodes", "diagnoses"):
        assert getattr(found, name) == getattr(expected, name)
    assert len(found.comparisons) == len(expected.comparisons)
    for one, other in zip(found.comparisons, expected.comparisons, strict=True):
        assert astuple(one) == pytest.approx(astuple(other))


@pytest.mark.parametrize("seed", range(3))
def test_late_facts_repeats_expiry_and_changes_during_a_refresh_leave_no_trace(seed):
    rng = random.Random(seed)
    settings = {"champion": "old", "windows": ["12h", "6d"], "pairing": PAIRINGS[seed], "retention": "12d"}
    arrivals = [
        (time_of(fact) + rng.choice([0] * 200 + [HOUR, 5 * HOUR, 2 * DAY]), number, fact)
        for number, fact in enumerate(history(rng))
        for _ in range(rng.choice([1] * 9 + [2]))
    ]
    facts = [fact for *_, fact in sorted(arrivals, key=lambda arrival: arrival[:2])]
    engine, seen, met = engine_with(**settings), 0, set()
    insights = Insights(engine)

    def feed(count):
        nonlocal seen
        engine.add(facts[seen : seen + count])
        seen += count

    feed(50)
    while seen < len(facts):
        for _ in insights.compute(engine.newest_reading):
            feed(10) if rng.random() < 0.1 else None
        feed(rng.randrange(200))
        now = engine.newest_reading + rng.choice([0, 0, 20 * MINUTE, -3 * HOUR])
        engine.set_active_period(engine.newest_reading - 6 * DAY - 7 * HOUR)
        found = insights.findings(now)
        shuffled = rng.sample(facts[:seen], len(facts[:seen]))
        assert_same(found, from_scratch(shuffled, now, settings, engine.cutoff))
        met |= {fault.fault for fault in found.fault_episodes} | {one.model for one in found.episodes}
    assert met >= {"stuck", "out_of_range", "spiking", "new"}
    assert "early" not in engine.sensors


def test_what_comes_later_changes_no_alarm_or_fault_before_it():
    facts, settings = history(random.Random(5)), {}
    whole = from_scratch(facts, START + 9 * DAY, settings)
    assert whole.episodes
    moments = [time for one in whole.episodes for time in (one.start, one.end) if time]
    for now in [*moments, *(time - 1 for time in moments)]:
        then = from_scratch([fact for fact in facts if time_of(fact) <= now], now, settings)
        assert_same(from_scratch(facts, now, settings), then)
        on = [one for one in whole.episodes if one.start <= now < (one.end or math.inf)]
        assert [astuple(one)[:4] for one in on] == [astuple(one)[:4] for one in then.episodes if not one.end]


def test_sensors_in_several_shards_are_judged_as_if_alone():
    facts = [fact for fact in history(random.Random(6)) if fact.sensor in ("attic", "late")]
    others = [Reading(f"room {number}", START, {"humidity": 50}) for number in range(SLOTS - 1)]
    now, settings = START + 9 * DAY, {"champion": "old"}
    assert_same(from_scratch(others + facts, now, settings), from_scratch(facts, now, settings))


def test_history_that_comes_late_is_learnt_from_at_once():
    facts, now = history(random.Random(7)), START + 5 * DAY + 6 * HOUR
    engine = engine_with()
    insights = Insights(engine)
    engine.add([fact for fact in facts if time_of(fact) > START + 4 * DAY])
    assert insights.findings(now).alarms == []
    engine.add(facts)
    assert insights.findings(now).alarms == from_scratch(facts, now, {}).alarms != []


def test_a_comparison_forgets_what_expires():
    facts, settings, now = history(random.Random(8)), {"champion": "old"}, START + 9 * DAY
    engine = engine_with(**settings)
    engine.add(facts)
    insights = Insights(engine)
    for cutoff in (BEGINNING, START + 3 * DAY + HOUR):
        engine.set_active_period(cutoff)
        assert_same(insights.findings(now), from_scratch(facts, now, settings, cutoff))


def test_a_comparison_of_a_period_leaves_the_kept_ones_right():
    facts, settings, now = history(random.Random(8)), {"champion": "old"}, START + 9 * DAY
    engine = engine_with(**settings)
    insights = Insights(engine)
    for part in (facts[::2], facts[1::2]):
        engine.add(part)
        finish(insights.compare(START, now, engine.settings.windows[-1]))
        found = insights.findings(now)
    assert_same(found, from_scratch(facts, now, settings))


def long_history():
    """Ten weeks of two forecasters that revise little. `new` shifts now and then, and `shed` sticks."""
    rng, facts = random.Random(9), []
    errors = [rng.gauss(0, 0.5) for _ in range(71 * 24)]
    for hour in range(70 * 24):
        time, day = START + hour * HOUR, hour / 24
        for sensor in ("attic", "shed"):
            is_stuck = sensor == "shed" and 12 < day % 30 < 15
            facts.append(Reading(sensor, time, {"temperature": 20 if is_stuck else rng.gauss(20, 0.1)}))
            for model in ("old", "new") if hour % 3 == 0 else ():
                bias = 0.6 * (model == "new" and 8 < day % 26 < 8 + day // 9 + 2)
                values = [20 + bias + error + rng.gauss(0, 0.05) for error in errors[hour : hour + 12]]
                facts.append(Forecast(model, sensor, time, {"temperature": values}, HOUR))
    return facts


def test_the_far_points_of_a_forecast_that_come_late_still_count_as_its_revision():
    now, onset = START + 9 * DAY, START + 8 * DAY + 3 * HOUR
    facts = [fact for fact in long_history() if time_of(fact) <= now]
    # Their valid times are still to come, so no pair changes.
    times = [now + hours * HOUR for hours in range(1, 40)]
    issues = {START + 7 * DAY: 20, START + 7 * DAY + 3 * HOUR: 20, onset: 17}
    late = [
        Forecast("new", "attic", at, {"temperature": [value] * 39}, 0, times) for at, value in issues.items()
    ]
    engine = engine_with()
    insights = Insights(engine)
    engine.add(facts)
    before = insights.findings(now)
    engine.add(late)
    assert before.episodes != insights.findings(now).episodes == from_scratch(facts + late, now, {}).episodes


def test_a_past_period_is_judged_as_it_was_at_the_time():
    engine, facts = engine_with(), long_history()
    engine.add(facts)
    engine.set_active_period(START + 65 * DAY)
    start, end = START + 35 * DAY, START + 62 * DAY
    then = from_scratch(facts, end, {})
    whole = finish(past_findings(engine, end=end))
    assert (whole.alarms, whole.episodes) == (then.alarms, then.episodes)
    assert (whole.faults, whole.fault_episodes) == (then.faults, then.fault_episodes)
    assert len(finish(past_findings(engine)).fault_episodes) == 2

    part = finish(past_findings(engine, start, end, ["new"], ["shed"]))
    wanted = [one for one in then.episodes if one.sensor == "shed" and (one.end or end) > start]
    assert [(one.change, one.start, one.end) for one in part.episodes] == [
        (one.change, pytest.approx(one.start, abs=3 * HOUR), one.end and pytest.approx(one.end, abs=6 * HOUR))
        for one in wanted
    ]
    assert [(one.others_worsened, one.start < start, one.end is None) for one in wanted] == [
        (False, True, False),
        (False, False, True),
    ]
    assert part.fault_episodes == then.fault_episodes[1:] != []
