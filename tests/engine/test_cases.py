"""Fixed cases, each with the right value worked out by hand."""

import math

import pytest
from msgspec.structs import replace

from pipeline import Engine, Forecast, Reading, parse_settings, score_rows
from pipeline.core.batches import Forecasts, Readings
from pipeline.core.clock import DAY, HOUR, MINUTE, SECOND
from pipeline.core.drops import Reason

NOON = 20_000 * DAY + 12 * HOUR
STEP = 5 * MINUTE


def reading(time, value, sensor="attic", **others):
    return Reading(sensor, NOON + time, {"temperature": value, **others})


def forecast(issued, values, step=STEP, leads=None, sensor="attic", model="m", **others):
    times = leads and [NOON + issued + lead for lead in leads]
    return Forecast(
        model, sensor, NOON + issued, {"temperature": values}, 0 if leads else step, times, **others
    )


def series(observed, predicted, sensor="attic"):
    """One-step forecasts, and the readings that they are judged by."""
    facts = [reading((index + 1) * STEP, value, sensor) for index, value in enumerate(observed)]
    return facts + [forecast(index * STEP, [value], sensor=sensor) for index, value in enumerate(predicted)]


def engine_with(facts, **settings):
    engine = Engine(parse_settings(settings))
    engine.add(facts)
    return engine


def rows(engine, now=None, sensor="attic", variable="temperature"):
    """By horizon, for the first window; None is the summary."""
    found = score_rows(engine, None if now is None else NOON + now)
    window = "all" if now is None else engine.settings.windows[0].text
    return {
        row["horizon"]: row
        for row in found
        if (row["sensor"], row["variable"], row["window"]) == (sensor, variable, window)
    }


def summary(facts, **settings):
    return rows(engine_with(facts, **settings))[None]


def test_flat_truth_gives_an_r2_of_zero_or_one():
    assert summary(series([21.3] * 12, [21.4] * 12))["r2"] == 0
    assert summary(series([21.3] * 12, [21.3] * 12))["r2"] == 1


@pytest.mark.parametrize("wild", [0.1, 1e9, 1e38, math.nan, -5])
def test_a_wild_forecast_leaves_no_trace_once_it_is_out_of_the_window(wild):
    observed = [20 + math.sin(index) for index in range(400)]
    engine = engine_with(series(observed, [wild, *observed[1:]]), models={"m": {"parameters": 2}})
    inside = rows(engine, 100 * STEP)[None]
    assert (
        inside["nonfinite"] == 1 if math.isnan(wild) else inside["mae"] == pytest.approx(abs(wild - 20) / 100)
    )
    after = rows(engine, 400 * STEP)[None]
    assert [after[name] for name in ("bias", "mae", "mse", "rmsle", "error_variance", "nonfinite")] == [0] * 6
    assert (after["pairs"], after["r2"], after["aic"]) == (288, 1, None)


def test_frost_leaves_only_rmsle_undefined():
    assert summary(series([-0.5, 3], [0, 2]))["rmsle"] == pytest.approx(
        math.hypot(math.log(2), math.log(4 / 3)) / 2**0.5
    )
    for frosty in (series([-1, 3], [0, 2]), series([0, 3], [-1, 2])):
        assert (summary(frosty)["rmsle"], summary(frosty)["mae"]) == (None, 1)


def test_an_error_that_equals_the_threshold_is_a_miss():
    assert summary(series([20, 20], [21, 20.999]))["accuracy"] == 0.5


def test_each_variable_stands_alone():
    lists = {"temperature": [21, None], "humidity": [None, 55]}
    facts = [Forecast("m", "attic", NOON, lists, STEP), reading(STEP, 20, humidity=50), reading(2 * STEP, 20)]
    engine = engine_with([*facts, Reading("attic", NOON + 2 * STEP + MINUTE, {"humidity": 52})])
    assert {horizon: row["mae"] for horizon, row in rows(engine).items()} == {None: 1, 1: 1}
    assert {horizon: row["mae"] for horizon, row in rows(engine, variable="humidity").items()} == {
        None: 3,
        2: 3,
    }


def test_readings_from_1970_and_2099_are_dropped_and_do_not_move_the_event_clock():
    engine = Engine()
    facts = [
        reading(-NOON, 20),
        reading(27_000 * DAY, 20),
        reading(5 * MINUTE, 20),
        reading(5 * MINUTE + 1, 20),
    ]
    receipt = engine.add_readings(Readings.of(facts, engine.variables), wall=NOON, oldest=NOON - 30 * DAY)
    assert receipt.totals() == {Reason.EXPIRED: 1, Reason.FUTURE: 2}
    assert engine.newest_reading == NOON + 5 * MINUTE


def test_the_window_of_a_silent_sensor_empties():
    engine = engine_with(series([20], [21, 21]))
    assert (rows(engine, DAY + STEP - 1)[1]["due"], rows(engine, DAY + STEP - 1)[1]["mae"]) == (2, 1)
    assert (rows(engine, DAY + STEP)[1]["pairs"], rows(engine, DAY + STEP)[1]["mae"]) == (0, None)
    assert rows(engine, DAY + 2 * STEP) == {}


@pytest.mark.parametrize(
    ("pairing", "offsets", "chosen"),
    [
        ({}, [-150 * SECOND, 150 * SECOND], 0),
        ({}, [-150 * SECOND - 1, 150 * SECOND], 1),
        ({}, [-150 * SECOND - 1, 150 * SECOND + 1], None),
        ({}, [-2, 1, 3], 1),
        ({"method": "previous"}, [-HOUR, 1], 0),
        ({"method": "previous"}, [-HOUR - 1, 1], None),
        ({"method": "previous"}, [-5, 0, 1], 1),
        ({"method": "mean"}, [-STEP, -STEP + 1, 0, 1], 1.5),
        ({"method": "mean"}, [-STEP, 1], None),
    ],
)
def test_truth_is_found_from_a_valid_time_off_the_grid(pairing, offsets, chosen):
    issued = 77_777
    facts = [reading(issued + STEP + offset, number) for number, offset in enumerate(offsets)]
    assert summary([forecast(issued, [0]), *facts], pairing=pairing)["mae"] == chosen


def test_several_forecasts_within_one_step_all_count():
    facts = [forecast(minute * MINUTE, [20 + minute]) for minute in range(3)] + [reading(6 * MINUTE, 20)]
    assert (summary(facts)["pairs"], summary(facts)["mae"]) == (3, 1)


def test_a_model_that_changes_its_step_is_rescored_once_the_new_step_is_commonest():
    engine = engine_with([forecast(issued, [20], step=HOUR) for issued in (0, HOUR)])
    engine.add([forecast(2 * HOUR, [20], step=30 * MINUTE)])
    assert {horizon: row["due"] for horizon, row in rows(engine).items()} == {None: 3, 1: 3}
    engine.add([forecast(3 * HOUR, [20], step=30 * MINUTE)])
    assert {horizon: row["lead_seconds"] for horizon, row in rows(engine).items()} == {
        None: None,
        1: 1800,
        2: 3600,
    }


def test_the_step_follows_the_forecasts_that_are_in_the_active_period():
    engine = engine_with([forecast(0, [20]), forecast(1, [20]), forecast(9 * DAY, [20], step=HOUR)])
    assert engine.step("m") == STEP
    engine.set_active_period(NOON + 2 * DAY)
    assert engine.step("m") == HOUR


@pytest.mark.parametrize(
    ("leads", "step"),
    [([294_000], STEP), ([293_000], 293_000), ([HOUR, 3 * HOUR, 3 * HOUR + 302_000], STEP), ([10], 10)],
)
def test_an_undeclared_step_is_the_smallest_gap_or_the_lead(leads, step):
    assert engine_with([forecast(0, [20] * len(leads), leads=leads)]).step("m") == step
    engine = Engine()
    for lead in leads:
        engine.add([forecast(0, [20], leads=[lead])])
    assert engine.step("m") == step


def test_a_copy_of_the_last_reading_issued_just_before_the_hour_is_not_perfect():
    facts = [reading(-9 * MINUTE, 20), forecast(-5 * MINUTE, [20, 20], leads=[5 * MINUTE, 65 * MINUTE])]
    by_horizon = rows(engine_with([*facts, reading(51 * MINUTE, 23)]))
    assert (by_horizon[1]["due"], by_horizon[1]["pairs"], by_horizon[2]["mae"]) == (1, 0, 3)


def test_a_late_and_nearer_reading_revises_a_pair():
    engine = engine_with([forecast(0, [20]), reading(STEP + MINUTE, 23)])
    assert rows(engine, HOUR)[1]["mae"] == 3
    engine.add([reading(STEP - SECOND, 21)])
    assert rows(engine, HOUR)[1]["mae"] == 1


def test_the_first_value_stands():
    engine = engine_with(series([20], [21]))
    assert engine.add(series([20], [21])) == {Reason.DUPLICATE: 2}
    assert engine.add(series([25], [29])) == {Reason.CONFLICT: 2}
    assert engine.add([reading(STEP, 20, humidity=50)]) == {Reason.DUPLICATE: 1}
    assert rows(engine)[1]["mae"] == 1


def test_a_freezer_beside_an_office_earns_no_r2():
    engine = engine_with(series([20, 22], [21, 21], "office") + series([-20, -18], [-19, -19], "freezer"))
    fleet = rows(engine, sensor=None)[1]
    assert (fleet["pairs"], fleet["r2"], fleet["observed_variance"]) == (4, 0, 1)
    assert rows(engine_with(series([20], [21], "a") + series([5], [5], "b")), sensor=None)[1]["r2"] is None


def test_skill_uses_only_the_pairs_that_model_and_baseline_share():
    facts = [reading(0, 20), reading(-DAY + STEP, 16), reading(STEP, 24), forecast(0, [23])]
    without_baselines = [forecast(5 * HOUR, [90]), reading(5 * HOUR + STEP, 20)]
    found = summary(facts + without_baselines)
    assert (found["pairs"], found["skill"], found["daily_skill"]) == (2, 1 - 1 / 4, 1 - 1 / 8)
    assert (found["first_skilful_horizon"], found["last_skilful_horizon"]) == (1, 1)


def test_the_daily_baseline_sees_nothing_after_the_issue_time():
    facts = [forecast(0, [23], leads=[DAY]), reading(DAY, 24), reading(MINUTE, 0), reading(-10 * MINUTE, 22)]
    assert summary(facts)["daily_skill"] == 0.5


def test_limits_refuse_the_newcomer_and_keep_the_known():
    limits = {"sensors": 1, "models": 1, "points": 2, "horizon": "1h", "name_length": 5, "quantiles": 1}
    engine = engine_with(series([20], [21]), limits=limits)
    bands = {"temperature": {0.1: [19.0], 0.9: [23.0]}}
    refused = {
        Reason.TOO_MANY_SENSORS: [reading(0, 20, "other"), forecast(0, [1], sensor="other")],
        Reason.TOO_MANY_MODELS: [forecast(0, [1, 2], model="other")],
        Reason.TOO_MANY_POINTS: [forecast(1, [1, 2, None])],
        Reason.TOO_FAR_AHEAD: [forecast(2, [1, 2], step=2 * HOUR)],
        Reason.NAME_TOO_LONG: [reading(0, 20, "toolong"), forecast(0, [1], model="toolong")],
        Reason.NOT_A_FORECAST: [forecast(3, [1, 2], leads=[-1, 0])],
        Reason.OUT_OF_RANGE: [reading(7, 151, humidity=-1)],
        Reason.TOO_MANY_QUANTILES: [forecast(issued, [21], quantiles=bands) for issued in (4, 5)],
    }
    for reason, facts in refused.items():
        assert engine.add(facts) == {reason: 2}
    assert (list(engine.sensors), engine.models) == (["attic"], ["m"])
    assert (rows(engine)[None]["pairs"], rows(engine)[None]["mae"]) == (3, 1)


def test_a_silent_sensor_makes_room_and_stays_in_the_history():
    engine = engine_with(
        [*series([20], [29], "old"), forecast(9 * DAY, [1], sensor="other")], limits={"sensors": 2}
    )
    news = [forecast(2 * DAY, [21], sensor="new"), reading(2 * DAY + STEP, 20, "new")]
    assert engine.add(news) == {Reason.TOO_MANY_SENSORS: 2}
    engine.set_active_period(NOON + DAY)
    assert (engine.add(news), engine.sensors) == ({}, ["other", "new"])
    assert (rows(engine, sensor="new")[1]["mae"], rows(engine, sensor="old")[1]["mae"]) == (1, 9)


def test_a_retired_model_takes_no_place():
    facts = [forecast(0, [20], model=name) for name in ("old", "new")]
    assert engine_with(facts, limits={"models": 1}, models={"old": {"retired": True}}).models == [
        "new",
        "old",
    ]


def test_a_rollback_is_a_deployment():
    versions = ["1.0", "1.0", "1.1", "1.0"]
    facts = [
        replace(forecast(hour * HOUR + delay, [20], sensor=sensor), version=version)
        for hour, version in enumerate(versions)
        for sensor, delay in (("attic", 0), ("cellar", 7))
    ]
    for order in (facts, facts[::-1]):
        engine = Engine()
        for fact in order:
            engine.add([fact])
            found = [(version, first - NOON, last - NOON) for version, first, last in engine.deployments("m")]
        assert found == [
            ("1.0", 0, HOUR + 7),
            ("1.1", 2 * HOUR, 2 * HOUR + 7),
            ("1.0", 3 * HOUR, 3 * HOUR + 7),
        ]


def test_a_receipt_keeps_just_what_was_new():
    engine = engine_with([forecast(0, [20])])
    batch = Forecasts.of([forecast(0, [25, 21]), forecast(0, [20])], engine.variables)
    kept = engine.add_forecasts(batch).kept()
    assert (kept.valid.tolist(), kept.values[0].tolist()) == ([NOON + 2 * STEP], [21])


def test_the_newest_reading_may_be_at_time_zero():
    engine = engine_with([Reading("attic", 0, {"temperature": 20})])
    engine.add([Reading("attic", -HOUR, {"temperature": 20})])
    assert engine.newest_reading == 0


@pytest.mark.parametrize(
    ("fact", "words"),
    [
        (Reading("attic", None, {"temperature": 20}), "needs its times"),
        (Reading("attic", NOON * 10**6, {"temperature": 20}), "Unix milliseconds"),
        (Forecast("m", "attic", None, {"temperature": [20]}, STEP), "needs its times"),
        (reading(0, 20, co2=400), "'co2', which is not among the variables: temperature, humidity"),
        (reading(0, 20, sensor=""), "empty name"),
        (forecast(0, [20, 21], leads=[STEP]), "different lengths"),
        (forecast(0, [20], quantiles={"temperature": {90: [21]}}), "between 0 and 1"),
    ],
)
def test_a_fact_that_is_not_well_formed_is_refused_and_nothing_is_added(fact, words):
    engine = Engine()
    with pytest.raises(ValueError, match=words):
        engine.add([reading(0, 20), fact])
    assert not engine.sensors


def test_crossed_quantiles_are_counted_once_a_pair_also_across_a_missing_level():
    bands = {0.1: [19, 21, 20, 23, 19], 0.5: [20, None, 20, 22, None], 0.9: [21, 19, 20, 21, None]}
    facts = [reading(step * STEP, 20) for step in range(1, 6)]
    found = rows(engine_with([*facts, forecast(0, [20] * 5, quantiles={"temperature": bands})]))
    crossed = {horizon: row["crossed"] for horizon, row in found.items()}
    assert crossed == {None: 2, 1: 0, 2: 1, 3: 0, 4: 1, 5: None}


@pytest.mark.parametrize(("score_late", "expected"), [(False, (3, 2, 1, 3)), (True, (3, 0, 3, 1))])
def test_late_points_are_due_and_not_scored_unless_the_settings_say_so(score_late, expected):
    facts = [reading(step * STEP, 20) for step in range(1, 4)]
    facts.append(forecast(0, [20, 20, 23], late_before=NOON + 2 * STEP))
    summary = rows(engine_with(facts, models={"m": {"score_late": score_late}}))[None]
    assert tuple(summary[name] for name in ("due", "late", "pairs", "mae")) == expected
