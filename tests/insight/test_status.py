"""When each condition holds, and what a model is called."""

import math
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from pipeline import Engine, Forecast, Reading, parse_settings
from pipeline.core.clock import DAY, HOUR, MINUTE
from pipeline.insight import Alarm, Fault, Findings, assess
from tests.support import releases
from tests.support.releases import STEP

NOW = 20_000 * DAY
WATCHED = Alarm("lstm", "attic", "temperature", False, None)


def status_of(facts, now=NOW, settings=(), delays=None, **found):
    engine = Engine(parse_settings(dict(settings)))
    engine.add([fact for fact in facts if (fact.time if isinstance(fact, Reading) else fact.issued) <= now])
    findings = replace(Findings(now, [WATCHED], [], [], [], [], []), **found)
    return assess(engine, now, findings, delays=delays)


def conditions(status):
    """The first figure of each condition and variable."""
    troubles = [*status.troubles, *status.models["lstm"].troubles]
    return {(one.condition, one.variable): pytest.approx(one.figures[0], rel=0.2) for one in troubles}


def state(status):
    return status.models["lstm"].state


def world(release=None, since=DAY, days=8):
    return [*releases.readings(NOW, days), *releases.forecasts("lstm", NOW, days, release, NOW - since)]


def both(condition, figure):
    return {(condition, "temperature"): figure, (condition, "humidity"): figure}


@pytest.mark.parametrize("days", [0.1, 1.1, 2, 8])
def test_a_sound_model_is_healthy_at_any_age(days):
    status = status_of(world(days=days))
    assert (state(status), conditions(status)) == ("healthy", {})


@pytest.mark.parametrize("before", [1, 8])
@pytest.mark.parametrize("hours", [6, 23, 25, 29, 31, 33, 48])
def test_a_shrunken_horizon_is_told_without_a_break(before, hours):
    facts = world(releases.two_steps, hours * HOUR, before + hours / 24)
    assert conditions(status_of(facts)) == both("horizon_shrank", 2 / 12)


@pytest.mark.parametrize("hours", [2, 25, 6 * 24])
def test_a_variable_that_stopped_is_named(hours):
    found = conditions(status_of(world(releases.no_humidity, hours * HOUR)))
    assert found == {("variable_stopped", "humidity"): hours * 3600 + 900}


@pytest.mark.parametrize("release", [releases.two_steps, releases.no_humidity])
def test_a_change_that_has_filled_the_longest_window_is_the_new_normal(release):
    assert conditions(status_of(world(release, 8 * DAY, 10))) == {}


def until_midnight(forecast):
    releases.keep_steps(forecast, (DAY - forecast.issued % DAY) // STEP)


def long_run_every_six_hours(forecast):
    releases.keep_steps(forecast, 3 if forecast.issued % (6 * HOUR) else 12)


def humidity_every_six_hours(forecast):
    if forecast.issued % (6 * HOUR):
        releases.no_humidity(forecast)


@pytest.mark.parametrize("habit", [until_midnight, long_run_every_six_hours, humidity_every_six_hours])
def test_forecasts_that_vary_by_design_are_no_trouble(habit):
    facts = world(habit, 8 * DAY)
    assert [conditions(status_of(facts, NOW - back * STEP)) for back in range(1, 13)] == [{}] * 12


def test_a_model_that_is_back_from_a_long_outage_has_not_shrunk():
    facts = [fact for fact in world() if isinstance(fact, Reading) or not HOUR < NOW - fact.issued < 3 * DAY]
    assert conditions(status_of(facts)) == {}


@pytest.mark.parametrize(
    ("factor", "expected"),
    [(1, {}), (2, {}), (10, {("intervals_too_wide", "temperature"): 10})],
)
def test_intervals_are_too_wide_beside_the_errors(factor, expected):
    assert conditions(status_of(world(releases.intervals(factor), 2 * DAY))) == expected


def test_advice_needs_500_pairs():
    def noisy(forecast):
        values = forecast.values["temperature"]
        values[:] = [value + random.Random(value).gauss(0, 9) for value in values]
        releases.intervals(1)(forecast)

    assert conditions(status_of(world(noisy, 8 * DAY))).keys() == {
        ("no_skill", "temperature"),
        ("intervals_too_narrow", "temperature"),
    }
    assert conditions(status_of(world(noisy, days=0.9))) == {}


def counted(due, paired=None, nan=0, late=0):
    """One point a minute."""
    facts = []
    for number in range(due):
        issued, values = NOW - (due - number) * MINUTE, [math.nan if number < nan else 20.0]
        facts.append(Forecast("lstm", "attic", issued, {"temperature": values}, MINUTE))
        if number < late:
            facts[-1].late_before = NOW
        if paired is None or number >= due - paired:
            facts.append(Reading("attic", issued + MINUTE, {"temperature": 20.5}))
    return facts


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        (counted(200, paired=1), {("not_pairing", "temperature"): 0.005}),
        (counted(200, paired=10), {}),
        (counted(19, paired=0), {}),
        (counted(200, nan=1), {}),
        (counted(200, nan=3), {("nonfinite", "temperature"): 0.015}),
        (counted(400, nan=3), {}),
        (counted(200, nan=200), {("nonfinite", "temperature"): 1}),
        (counted(200, late=2), {}),
        (counted(200, late=200), {("late", "temperature"): 1}),
    ],
)
def test_counts(facts, expected):
    assert conditions(status_of(facts)) == expected


@pytest.mark.parametrize(("pairs", "expected"), [(19, {}), (20, {("below_floor", "temperature"): 0})])
def test_a_floor_needs_20_pairs(pairs, expected):
    settings = {"variables": {"temperature": {"threshold": 0.1, "accuracy_floor": 0.5}}}
    assert conditions(status_of(counted(pairs), settings=settings)) == expected


def issued_at(*times):
    return [Forecast("lstm", "attic", NOW + time, {"temperature": [20]}, HOUR) for time in times]


@pytest.mark.parametrize(
    ("gap", "reading_patience", "forecast_patience"),
    [
        (MINUTE, 15 * MINUTE, 12 * MINUTE),
        (HOUR, 3 * HOUR, 130 * MINUTE),
        (DAY, 3 * DAY, 2 * DAY + 10 * MINUTE),
    ],
)
def test_silence_goes_by_the_usual_gap(gap, reading_patience, forecast_patience):
    times = range(-5 * gap, 1, gap)
    facts = issued_at(*times) + [Reading("attic", NOW + time, {"temperature": 20}) for time in times]
    for patience, expected in [
        (reading_patience, {"readings_stopped", "sensor_silent"}),
        (forecast_patience, {"model_silent", "forecaster_silent"}),
    ]:
        before, after = (conditions(status_of(facts, NOW + patience + more)).keys() for more in (0, 1))
        assert {condition for condition, _ in after - before} == expected


def test_a_six_hourly_model_is_not_silent_on_its_first_day():
    facts = issued_at(0, HOUR, 7 * HOUR, 13 * HOUR)
    silent = [hour for hour in range(28) if state(status_of(facts, NOW + hour * HOUR)) == "model_silent"]
    assert silent == [26, 27]


def test_a_model_that_is_steadily_behind_is_late_and_not_silent():
    facts, delays = counted(200, late=200), {"lstm": HOUR}
    assert state(status_of(facts, NOW + HOUR, delays=delays)) == "late"
    assert state(status_of(facts, NOW + 2 * HOUR, delays=delays)) == "model_silent"
    assert state(status_of(counted(200), NOW + HOUR, delays=delays)) == "model_silent"


def test_a_delay_within_the_first_step_is_no_silence():
    facts, now = issued_at(*range(-2 * HOUR, 1, 5 * MINUTE)), NOW + 40 * MINUTE
    assert state(status_of(facts, now)) == "model_silent"
    assert state(status_of(facts, now, delays={"lstm": 35 * MINUTE})) != "model_silent"


def episodes(*ends):
    series = {"model": "lstm", "sensor": "attic", "variable": "temperature"}
    return [SimpleNamespace(**series, start=NOW - end - 6 * HOUR, end=NOW - end) for end in ends]


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ({"episodes": episodes(8 * HOUR, 32 * HOUR, 56 * HOUR)}, "keeps_degrading"),
        ({"episodes": episodes(8 * HOUR, 8 * DAY)}, "recovered"),
        ({"episodes": episodes(3 * DAY, 4 * DAY)}, "healthy"),
        ({"alarms": []}, "learning"),
        ({"alarms": [replace(WATCHED, degraded=True, since=NOW)]}, "degraded"),
    ],
)
def test_the_alarm_and_its_recent_episodes_count(found, expected):
    assert state(status_of(world(days=1), **found)) == expected


def test_a_faulty_sensor_takes_the_blame_from_the_model():
    faults = [Fault(sensor, "temperature", "stuck", NOW, None, "") for sensor in ("attic", "not forecast")]
    status = status_of(world(days=1), alarms=[replace(WATCHED, degraded=True, since=NOW)], faults=faults)
    assert [(one.condition, one.sensors) for one in status.troubles] == [("stuck", ["attic"])]
    assert status.models["lstm"].troubles == []


def test_with_every_sensor_silent_a_model_has_no_evidence():
    facts = [fact for fact in world() if isinstance(fact, Forecast) or fact.time < NOW - 20 * HOUR]
    status = status_of(facts)
    assert state(status) == "no_evidence"
    assert conditions(status) == {("readings_stopped", None): 72_000, ("sensor_silent", None): 72_000}


def test_a_retired_model_has_no_conditions():
    status = status_of(counted(200, nan=200), NOW + DAY, {"models": {"lstm": {"retired": True}}})
    assert (state(status), status.models["lstm"].troubles) == ("retired", [])
