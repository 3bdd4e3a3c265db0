import re

import numpy as np
import pytest
import yaml

from pipeline.core.clock import BEGINNING, DAY, END, HOUR, MINUTE, format_time
from pipeline.core.facts import Forecast
from pipeline.engine import timeline
from pipeline.insight import Insights
from pipeline.report.rows import Rows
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
    assert diagnosis.remedy == {"old": "attic", "new": "Attic_1"}
    assert '[{sensor: "attic", of: forecasts, rename: "Attic_1"}]' in diagnosis.message


def test_names_that_are_nothing_alike_are_listed_and_not_suggested():
    engine = set_up(sensor="kitchen")
    for sensor in ("bath", "static", "utility"):
        read(engine, grid(1), weather(grid(1)), sensor + "-2")
    diagnosis = only(engine)
    assert diagnosis.remedy == {"old": "attic", "new": "NEW"}
    assert "'bath-2', 'kitchen', 'static-2' and 1 more have no forecast" in diagnosis.seen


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
    assert f"unit: {unit}}}]" in diagnosis.message


def test_a_backfill_that_starts_whole_hours_back_is_no_time_zone():
    engine = set_up()
    note_offsets(engine, grid(1)[-1:], -13 * HOUR)
    assert Insights(engine).diagnoses(NOW) == []


def rules_in(answer):
    return yaml.safe_load(answer.corrections)["corrections"]


def errors(engine):
    """The largest at each model and sensor."""
    rows = Rows(engine.reports(NOW), engine.variables)
    return {
        (row["model"], row["sensor"]): row["max_error"]
        for row in rows
        if row.get("max_error") is not None and row["sensor"] and row["horizon"] is None
    }


def truth(_issued, valid, _horizon):
    return weather(valid)


def in_fahrenheit(celsius):
    return celsius * 1.8 + 32


def mend(world, **settings):
    """The printed rules, after checking that they leave no error and no diagnosis."""
    rules = rules_in(only(world(engine_with(**settings))))
    mended = world(engine_with(**settings | {"corrections": settings.get("corrections", []) + rules}))
    assert Insights(mended).diagnoses(NOW) == []
    assert errors(mended).keys() >= {("lstm", "attic")}
    assert max(errors(mended).values()) < 1e-8
    return rules


def test_one_typo_of_six_models_is_one_diagnosis_that_spares_the_model_that_was_right():
    def world(engine):
        read(engine, grid(1), weather(grid(1)))
        predict(engine, grid(1), STEP, 3, truth)
        for model in "abcdef":
            predict(engine, grid(1), STEP, 3, truth, model, "Attic")
        return engine

    assert mend(world) == [{"sensor": "Attic", "of": "forecasts", "rename": "attic"}]
    assert only(world(engine_with())).seen.startswith("a, b, c and 3 more forecast 'Attic'")


@pytest.mark.parametrize("name", ["atic", "loft"])
def test_the_readings_keep_their_name_even_if_every_model_has_another(name):
    def world(engine):
        read(engine, grid(1), weather(grid(1)))
        for model in ("lstm", *"abcde"):
            predict(engine, grid(1), STEP, 3, truth, model, name)
        return engine

    assert mend(world) == [{"sensor": name, "of": "forecasts", "rename": "attic"}]


def test_a_trial_beside_a_sensor_without_forecasts_can_be_excluded_as_told():
    def world(**settings):
        engine = set_up(**settings)
        read(engine, grid(1), weather(grid(1)), "cellar")
        predict(engine, grid(1), STEP, 3, truth, sensor="test")
        return engine

    diagnosis = only(world())
    action = re.search("put `(.*?)` in place of the rename", diagnosis.message)[1]
    block = yaml.safe_load(diagnosis.corrections.replace('rename: "cellar"', action))
    assert Insights(mended := world(**block)).diagnoses(NOW) == []
    assert errors(mended) == errors(set_up())


def test_a_tolerance_that_six_models_share_is_one_diagnosis():
    engine = set_up(grid(1, HOUR) + 7 * MINUTE)
    for model in "abcde":
        predict(engine, grid(1), STEP, 3, truth, model)
    assert (only(engine).cause, only(engine).model) == ("tolerance", None)


@pytest.mark.parametrize("unit", ["fahrenheit", "kelvin"])
def test_a_rule_that_outlives_the_senders_mistake_is_undone_from_then_on(unit):
    def world(engine):
        time, sent = grid(1), {"fahrenheit": in_fahrenheit, "kelvin": lambda value: value + 273.15}[unit]
        read(engine, time, np.where(time < NOW - 2 * HOUR, sent(weather(time)), weather(time)))
        predict(engine, time, STEP, 3, truth)
        return engine

    (rule,) = mend(world, corrections=[{"sensor": "attic", "of": "readings", "unit": unit}])
    assert (rule["of"], rule["from"]) == ("readings", format_time(NOW - 2 * HOUR))


def test_a_celsius_sensor_that_a_shared_source_has_converted():
    def world(engine):
        read(engine, grid(1), (weather(grid(1)) - 32) / 1.8)
        read(engine, grid(1), weather(grid(1)), "shed")
        for sensor in ("attic", "shed"):
            predict(engine, grid(1), STEP, 3, truth, sensor=sensor)
        return engine

    (rule,) = mend(world, readings=[{"topic": "sensors/{sensor}", "units": {"temperature": "fahrenheit"}}])
    assert (rule["sensor"], rule["of"], rule["scale"]) == ("attic", "readings", 1.8)


@pytest.mark.parametrize("versions", [("", ""), ("1.0", "1.1")])
def test_a_model_that_changed_its_unit_for_a_while(versions):
    def world(engine):
        read(engine, grid(1), weather(grid(1)))
        for issued in grid(1).tolist():
            values = weather(issued + STEP * np.arange(1, 7))
            is_wrong = START + 6 * HOUR <= issued < START + 12 * HOUR
            lists = {"temperature": (in_fahrenheit(values) if is_wrong else values).tolist()}
            engine.add([Forecast("lstm", "attic", issued, lists, STEP, version=versions[is_wrong])])
        return engine

    rules = mend(world)
    if all(versions):
        assert [(rule["version"], "from" in rule) for rule in rules] == [("1.1", False)]
    else:
        assert [rule.get("unit") or rule["note"] for rule in rules] == ["fahrenheit", *["in two units"] * 2]


def test_a_model_that_is_wrong_at_all_its_many_sensors_needs_one_rule():
    def world(engine):
        for sensor in ["attic", *map(str, range(60))]:
            read(engine, grid(0.02), weather(grid(0.02)), sensor)
            predict(engine, grid(0.02), STEP, 1, lambda *point: in_fahrenheit(truth(*point)), sensor=sensor)
        return engine

    assert mend(world) == [
        {"model": "lstm", "variable": "temperature", "of": "forecasts", "unit": "fahrenheit"}
    ]


def test_a_long_history_is_sampled_for_the_start_of_a_mistake(monkeypatch):
    monkeypatch.setattr(timeline, "PAGE_ROWS", 2)
    monkeypatch.setattr(timeline, "PIECE_ROWS", 2)

    def world(engine):
        read(engine, grid(1), in_fahrenheit(weather(grid(1))))
        predict(engine, grid(1), STEP, 3, truth)
        return engine

    assert "from" not in mend(world)[0]


@pytest.mark.parametrize("code", [64.0, 255.0])
@pytest.mark.parametrize("where", [slice(10, 200, 20), slice(100, 130)], ids=["spikes", "a run"])
def test_an_error_code_is_no_unit(code, where):
    def reads(values):
        values[where] = code
        return values

    assert Insights(set_up(reads=reads)).diagnoses(NOW) == []


def test_a_first_reading_that_comes_too_late():
    engine = engine_with()
    predict(engine, grid(0), 5000, 2, truth)
    read(engine, np.array([START + 40_000]), [20.0])
    diagnosis = only(engine, START + MINUTE)
    assert diagnosis.cause == "late_reading"
    assert (
        "came 30s after the time that lstm forecast, and had to come at most 2500ms after" in diagnosis.seen
    )


def test_a_first_reading_that_pairs_with_a_point_to_come_is_in_time():
    engine = engine_with()
    predict(engine, grid(0), STEP, 3, truth)
    read(engine, np.array([START + 9 * MINUTE]), [20.0])
    assert Insights(engine).diagnoses(START + 9 * MINUTE) == []


def test_more_horizons_than_the_limit_at_the_right_step():
    assert only(set_up(limits={"horizons": 2})).remedy == {"setting": "set `horizons: 3` under `limits`"}
    assert Insights(set_up(limits={"horizons": 3})).diagnoses(NOW) == []


def test_a_rule_for_a_time_to_come_is_not_yet_unused():
    engine = set_up(corrections=[{"from": format_time(NOW + DAY), "exclude": True}])
    assert Insights(engine).diagnoses(NOW) == []
    assert only(engine, NOW + DAY).cause == "unused_correction"


def test_the_correction_of_a_slow_clock_excludes_its_readings_and_ends_the_fault():
    def world(**settings):
        engine, arrival = engine_with(**settings), grid(1)
        is_slow = arrival > NOW - 3 * HOUR
        is_sent = is_slow | (arrival < NOW - 5 * HOUR)
        read(engine, (arrival - HOUR * is_slow)[is_sent], weather(arrival)[is_sent])
        note_offsets(engine, arrival[is_slow], -HOUR)
        return engine

    findings = Insights(world()).findings(NOW)
    assert ({one.fault for one in findings.faults}, len(findings.diagnoses)) == ({"clock_skew"}, 1)
    mended = world(corrections=rules_in(findings.faults[0]))
    findings = Insights(mended).findings(NOW)
    assert findings.fault_episodes == findings.diagnoses == []
    assert mended.readings("attic")[0].tolist() == grid(1)[grid(1) < NOW - 5 * HOUR].tolist()
