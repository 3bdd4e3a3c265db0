import numpy as np
import pytest

from benchmarks import alarm
from pipeline.core.clock import DAY, HOUR, MINUTE
from pipeline.insight import Insights
from tests.insight.worlds import START, engine_with, grid, noisy, predict, read, weather
from tests.support.machine import real_data

ONSET, CURE = START + 8 * DAY + 5 * HOUR, START + 15 * DAY + 5 * HOUR


def world(fault, step=5 * MINUTE, steps=12, every=None, days=18, span=(ONSET, CURE), **settings):
    engine, rng, time = engine_with(**settings), np.random.default_rng(1), grid(days, min(step, HOUR))
    read(engine, time, weather(time) + rng.normal(0, 0.05, len(time)))

    def forecast(issued, valid, horizon):
        error = rng.normal(0, 0.3, len(valid))
        return weather(valid) + np.where(
            (issued >= span[0]) & (issued < span[1]), fault(error, horizon), error
        )

    predict(engine, grid(days, every or step), step, steps, forecast)
    return Insights(engine)


FAULTS = {
    "tripled": lambda error, _: 3 * error,
    "biased": lambda error, _: error + 1,
    "exploded": lambda error, _: error * 1e90,
    "at far horizons": lambda error, horizon: np.where(horizon > 9, 5 * error, error),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("step", [5 * MINUTE, HOUR])
def test_a_fault_of_a_week_is_one_episode_that_ends_soon_after_it(fault, step):
    insights = world(FAULTS[fault], step)
    (episode,) = insights.findings(START + 18 * DAY).episodes
    assert ONSET < episode.start <= ONSET + 12 * step + 8 * HOUR
    assert CURE < episode.end <= CURE + 12 * step + 12 * HOUR
    (state,) = insights.findings(CURE).alarms
    assert (state.model, state.sensor, state.variable) == ("lstm", "attic", "temperature")
    assert (state.degraded, state.since) == (True, episode.start)
    assert [state.degraded for state in insights.findings(episode.end).alarms] == [False]


def test_a_daily_forecast_of_many_hours():
    (episode,) = world(FAULTS["tripled"], HOUR, 48, every=DAY).findings(START + 18 * DAY).episodes
    assert ONSET < episode.start < ONSET + 2 * DAY
    assert CURE < episode.end < CURE + 3 * DAY


def test_a_forecaster_with_a_step_of_a_day():
    span = START + 20 * DAY, START + 30 * DAY
    insights = world(lambda error, _: error + 4, DAY, 3, days=45, span=span)
    (episode,) = insights.findings(START + 45 * DAY).episodes
    assert span[0] < episode.start <= span[0] + 5 * DAY
    assert span[1] < episode.end <= span[1] + 8 * DAY


def test_a_sensor_that_reports_only_changes():
    engine, time = engine_with(pairing={"method": "previous", "tolerance": "12h"}), grid(12)
    value = (weather(time) * 2).round() / 2
    changes = np.flatnonzero(np.diff(value, prepend=0))
    read(engine, time[changes], value[changes])
    sound = noisy(0.2)
    predict(engine, time, 5 * MINUTE, 6, lambda *point: sound(*point) + (point[0] >= ONSET))
    findings = Insights(engine).findings(time[-1])
    assert [(ONSET < one.start < ONSET + 6 * HOUR, one.end) for one in findings.episodes] == [(True, None)]
    assert findings.fault_episodes == findings.diagnoses == []


def test_there_is_no_state_while_learning():
    insights = world(FAULTS["tripled"], days=4)
    assert insights.findings(START + 2 * DAY).alarms == []
    assert [state.degraded for state in insights.findings(START + 4 * DAY).alarms] == [False]


def test_errors_that_triple_every_afternoon_are_normal():
    engine, time, rng = engine_with(), grid(28), np.random.default_rng(0)
    read(engine, time, weather(time))

    def forecast(_issued, valid, _horizon):
        return weather(valid) + rng.normal(0, np.where(valid % DAY > 16 * HOUR, 0.9, 0.3))

    predict(engine, time, 5 * MINUTE, 3, forecast)
    assert Insights(engine).findings(time[-1]).episodes == []


@pytest.mark.parametrize(
    ("fault", "span"),
    [(FAULTS["exploded"], (ONSET, ONSET + 1)), (lambda error, _: error / 10, (ONSET, CURE))],
    ids=["one wild forecast", "a better week"],
)
def test_what_is_no_degradation(fault, span):
    assert world(fault, steps=3, span=span).findings(CURE).episodes == []


def test_a_lasting_change_becomes_the_new_normal():
    insights = world(FAULTS["tripled"], HOUR, 3, days=40, span=(ONSET, START + 99 * DAY))
    (episode,) = insights.findings(START + 40 * DAY).episodes
    assert ONSET + 14 * DAY < episode.end < ONSET + 21 * DAY
    assert [state.degraded for state in insights.findings(START + 40 * DAY).alarms] == [False]


def test_a_room_that_is_aired_is_no_fault_of_the_model():
    engine, time, rng = engine_with(), grid(12), np.random.default_rng(0)
    restlessness = np.exp(rng.normal(-3, 0.5, 12 * 24 + 1))[(time - START) // HOUR]
    restlessness[(time > ONSET) & (time < ONSET + 12 * HOUR)] = 0.4
    value = 20 + rng.normal(0, restlessness).cumsum()
    read(engine, time, value)
    predict(engine, time, 5 * MINUTE, 6, lambda issued, *_: value[time.searchsorted(issued)], "copy")
    findings = Insights(engine).findings(time[-1])
    assert (len(findings.alarms), findings.episodes) == (1, [])


def weather_service(*changes, usual_bias=0.0):
    """Its errors wander for days, but it revises little. Each change is (time, added bias)."""
    engine, time, rng = engine_with(), grid(36, HOUR), np.random.default_rng(3)
    wander = np.convolve(rng.normal(size=len(time) + 200), np.hanning(16) / 2.4, "same")
    read(engine, time, weather(time))

    def forecast(issued, valid, _horizon):
        error = usual_bias + wander[(valid - START) // HOUR] + rng.normal(0, 0.1, len(valid))
        return weather(valid) + error + sum(bias * (issued >= since) for since, bias in changes)

    predict(engine, grid(36, 3 * HOUR), HOUR, 72, forecast)
    return Insights(engine).findings(time[-1]).episodes


DEPLOYED = START + 24 * DAY


@pytest.mark.parametrize(("bias", "kind"), [(1, "high"), (-1, "low")])
def test_a_jump_shows_a_bias_that_the_weather_would_hide(bias, kind):
    first, *_ = weather_service((DEPLOYED, bias))
    assert DEPLOYED < first.start < DEPLOYED + DAY
    assert first.kind == kind
    creeping = [(DEPLOYED + hours * HOUR, bias / 4) for hours in range(0, 12, 3)]
    assert not [one for one in weather_service(*creeping) if one.start < DEPLOYED + DAY]


def test_a_jump_that_mends_a_bias_is_no_fault():
    assert weather_service((DEPLOYED, -1.5), usual_bias=1.5) == []


def test_a_rollback_is_no_fault_but_the_same_fault_again_is():
    rollback, again = DEPLOYED + 4 * DAY, DEPLOYED + 9 * DAY
    episodes = weather_service((DEPLOYED, 1), (rollback, -1), (again, 1))
    assert {one.kind for one in episodes} == {"high"}
    assert again < episodes[-1].start < again + DAY


def test_a_retired_model_has_no_alarm():
    insights = world(FAULTS["tripled"], HOUR, models={"lstm": {"retired": True}})
    assert insights.findings(CURE).alarms == insights.findings(CURE).episodes == []


@pytest.mark.parametrize(
    ("case", "grid", "targets"),
    [(alarm.HOUSE, 211 * HOUR, [0.9, 0.85]), (alarm.CENTRAL_PARK, 53 * HOUR, [0.8, 0.95, 0.8])],
    ids=["house", "Central Park"],
)
def test_the_targets_on_a_sample_of_the_benchmark(case, grid, targets):
    series = case.load(real_data("long"))
    count, months = alarm.false_alarms(alarm.ours, series)
    assert count / months <= 0.4
    for trial, target in zip(case.trials, targets, strict=False):
        assert alarm.detections(alarm.ours, alarm.onsets(series, grid), trial).mean() >= target
