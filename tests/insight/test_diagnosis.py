import pytest

from pipeline.core.clock import BEGINNING, DAY, END, HOUR, MINUTE
from pipeline.insight import Insights
from tests.insight.worlds import START, engine_with, grid, noisy, note_offsets, predict, read, weather

STEP, NOW = 5 * MINUTE, START + DAY


def same(value):
    return value


def set_up(time=None, sensor="attic", reads=same, forecasts=same, **settings):
    engine, time, sound = engine_with(**settings), grid(1) if time is None else time, noisy(0.5)
    read(engine, time, reads(weather(time)), sensor)
    predict(engine, grid(1), STEP, 3, lambda *point: forecasts(sound(*point)))
    return engine


def only(engine, now=NOW):
    (diagnosis,) = Insights(engine).diagnoses(now)
    return diagnosis


@pytest.mark.parametrize(
    "options",
    [{}, {"time": grid(1, 10 * MINUTE)}, {"time": grid(0.5)}, {"forecasts": lambda value: value + 20}],
    ids=["sound", "half the points pair", "a sensor fell silent", "a bad model"],
)
def test_what_is_no_mistake(options):
    assert Insights(set_up(**options)).diagnoses(NOW) == []


@pytest.mark.parametrize("now", [BEGINNING, 0, END])
def test_any_moment_can_be_asked_about(now):
    for engine in (engine_with(champion="lstm"), set_up(champion="lstm")):
        findings = Insights(engine).findings(now)
        assert findings.diagnoses == findings.fault_episodes == findings.episodes == []


def test_names_that_differ_get_the_nearest_as_a_suggestion():
    engine = set_up(sensor="Attic_1")
    read(engine, grid(1), weather(grid(1)), "0x00158d")
    diagnosis = only(engine)
    assert (diagnosis.cause, diagnosis.model, diagnosis.sensor) == ("names_differ", "lstm", "attic")
    assert diagnosis.remedy == {"old": "Attic_1", "new": "attic"}
    assert "`aliases: {'Attic_1': 'attic'}`" in diagnosis.message


def test_names_that_are_nothing_alike_are_listed_and_not_suggested():
    engine = set_up(sensor="kitchen")
    for sensor in ("bath", "static", "utility"):
        read(engine, grid(1), weather(grid(1)), sensor + "-2")
    diagnosis = only(engine)
    assert diagnosis.remedy == {"old": "OLD", "new": "attic"}
    assert diagnosis.seen.endswith("'bath-2', 'kitchen', 'static-2' and 1 more have no forecast")


def test_sensors_without_readings_are_told_once_and_only_when_a_reading_is_overdue():
    engine = engine_with()
    for sensor in "cab":
        predict(engine, grid(0), STEP, 3, noisy(1), sensor=sensor)
    assert Insights(engine).diagnoses(START + MINUTE) == []
    diagnosis = only(engine)
    assert (diagnosis.cause, diagnosis.sensor, diagnosis.sensors) == ("no_readings", "a", 3)


@pytest.mark.parametrize(("offset", "words"), [(2 * HOUR, "2h ahead"), (-5 * HOUR, "5h behind")])
def test_a_clock_in_another_zone_until_it_is_set(offset, words):
    engine = set_up(grid(1)[:0] if offset > 0 else grid(1) + offset)
    note_offsets(engine, grid(1), offset - 800)
    diagnosis = only(engine)
    assert (diagnosis.cause, diagnosis.model) == ("clock_offset", None)
    assert words in diagnosis.message
    later = grid(0.2) + DAY
    read(engine, later, weather(later))
    assert Insights(engine).diagnoses(int(later[-1])) == []


@pytest.mark.parametrize("shift", [-30 * HOUR, 30 * HOUR])
def test_times_that_do_not_overlap(shift):
    engine = set_up(grid(1) + shift)
    assert only(engine, engine.newest_reading).cause == "clock_offset"


@pytest.mark.parametrize("gap", [30 * MINUTE, HOUR])
def test_a_tolerance_too_tight_and_that_its_remedy_works(gap):
    time = grid(1, gap) + 7 * MINUTE
    diagnosis = only(set_up(time))
    assert diagnosis.cause == "tolerance"
    tolerance = diagnosis.message.partition("{tolerance: ")[2].partition("}")[0]
    assert Insights(set_up(time, pairing={"tolerance": tolerance})).diagnoses(NOW) == []


@pytest.mark.parametrize("side", ["reads", "forecasts"])
@pytest.mark.parametrize(
    ("unit", "change"),
    [("fahrenheit", lambda value: value * 1.8 + 32), ("kelvin", lambda value: value + 273.15)],
)
def test_another_unit_taken_as_celsius(side, unit, change):
    diagnosis = only(set_up(**{side: change}))
    assert (diagnosis.cause, diagnosis.model) == ("unit", "lstm" if side == "forecasts" else None)
    assert f"units: {{temperature: {unit}}}" in diagnosis.message
