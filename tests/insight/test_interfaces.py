"""The insights as users meet them: in the running service and in `evaluate`."""

import json
import subprocess

import pytest

from pipeline.core.clock import DAY, HOUR, MINUTE, format_time, wall_time
from pipeline.core.facts import Forecast, Reading
from pipeline.core.work import finish
from pipeline.insight import Insights
from pipeline.service import analyst
from tests.insight.worlds import START, engine_with
from tests.support.machine import program
from tests.support.service import command, message, samples
from tests.support.weather import history


def story():
    """`new` goes wrong in the attic for the last two days, and the cellar's humidity is stuck."""
    facts = {}
    for seed, model in enumerate(("old", "new")):
        for fact in history(ticks=10 * 24, step=HOUR, end=START, model=model, seed=seed):
            if isinstance(fact, Reading):
                fact.values |= {"humidity": 40} if fact.sensor == "cellar" else {}
                facts.setdefault((fact.sensor, fact.time // HOUR), fact)
                continue
            if (model, fact.sensor) == ("new", "attic") and fact.issued > START - 2 * DAY:
                fact.values["temperature"] = [value + 6 for value in fact.values["temperature"]]
            facts[model, fact.sensor, fact.issued] = fact
    return [*facts.values(), Forecast("old", "garden", START - DAY, {"temperature": [5]}, HOUR)]


def test_gauges_json_and_log_are_current_right_after_a_replay(broker, service):
    service.configure(clock="event", champion="old")
    service.start()
    assert json.loads(service.get("/api/insights")[1])["alarms"] == []
    broker.publish(map(message, facts := story()))
    service.wait_for_messages(len(facts))

    text = service.get("/metrics")[1]

    def series(metric, *keys):
        return {
            tuple(map(labels.get, keys)): value for name, labels, value in samples(text) if name == metric
        }

    degraded = series("forecast_degraded", "model", "sensor", "variable")
    assert len(degraded) == 8
    assert [key for key, value in degraded.items() if value] == [("new", "attic", "temperature")]
    change = "Running high at all horizons, while no other model there worsened"
    assert series("forecast_degraded_mae_ratio", "model", "sensor", "change") == {
        ("new", "attic", change): pytest.approx(11, abs=1)
    }
    assert series("forecast_sensor_fault", "sensor", "variable", "fault") == {
        ("cellar", "humidity", "stuck"): 1
    }
    verdicts = series("forecast_challenger_verdict", "model", "champion", "variable", "window")
    assert (len(verdicts), verdicts["new", "old", "temperature", "24h"]) == (4, -1)
    assert 2 < series("forecast_challenger_mae_difference_celsius", "window")["24h",] < 3.5
    by_horizon = series("forecast_challenger_horizon_mae_difference_percent", "horizon", "lead")
    assert by_horizon.keys() == {("1", "1h"), ("2", "2h"), ("3", "3h")}

    text = service.get("/metrics", sensor="attic")[1]
    assert series("forecast_degraded", "sensor").keys() == {("attic",)}
    assert not series("forecast_sensor_fault") | series("forecast_challenger_verdict")

    answer = json.loads(service.get("/api/insights", sensor="attic", window="7d")[1])
    assert [(one["model"], one["end"]) for one in answer["alarms"]] == [("new", None)]
    assert answer["alarms"][0]["explanation"].startswith(f"{change}: MAE 11.")
    assert answer["faults"] == []
    assert {one["window"] for one in answer["comparisons"]} == {"7d"}
    assert service.get("/api/insights", variable="wind")[0] == 400
    assert service.log.read_text().count("old forecasts 'garden', which has no readings") == 1

    before = service.get("/api/insights")
    service.stop()
    assert service.start().get("/api/insights") == before
    subprocess.run(
        [program("promtool"), "check", "metrics"], input=service.get("/metrics")[1].encode(), check=True
    )


def test_a_live_sensor_in_another_time_zone_is_named_in_the_log(broker, service):
    service.start()
    broker.publish([message(Reading("attic", wall_time() + 2 * HOUR, {"temperature": 20}))])
    service.wait(lambda: "The stamps of 'attic' are 2h ahead" in service.log.read_text(), "the diagnosis")


def test_evaluate(tmp_path):
    readings, forecasts = ["sensor,time,temperature,humidity"], ["model,sensor,issued,time,temperature"]
    for fact in story():
        if isinstance(fact, Reading):
            readings.append(",".join(map(str, [fact.sensor, format_time(fact.time), *fact.values.values()])))
            continue
        for number, value in enumerate(fact.values["temperature"], 1):
            times = format_time(fact.issued), format_time(fact.issued + number * HOUR)
            forecasts.append(",".join([fact.model, fact.sensor, *times, str(value)]))
    files = {"r.csv": readings, "f.csv": forecasts, "settings.yml": ["champion: old"]}
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(lines))

    def evaluate(*more):
        files = "--readings", "r.csv", "--forecasts", "f.csv", "-c", "settings.yml"
        return command("evaluate", *files, *more, cwd=tmp_path).stdout

    answer = json.loads(evaluate("--alarms", "--format", "json"))
    (episode,) = answer["alarms"]
    assert format_time(START - 2 * DAY) < episode.pop("start") < format_time(START - 2 * DAY + 7 * HOUR)
    assert episode.items() >= {"model": "new", "sensor": "attic", "kind": "high", "end": None}.items()
    assert episode["explanation"].startswith("Running high at all horizons, while no other model there")
    assert [one["fault"] for one in answer["faults"]] == ["stuck"]
    assert [one["lead_seconds"] for one in answer["comparisons"]] == [None, 3600, 7200, 10800]
    assert [one["cause"] for one in answer["diagnoses"]] == ["no_readings"]
    assert "alarms" not in json.loads(evaluate("--format", "json"))
    table = " ".join(evaluate("--alarms").split())
    for words in (
        "new, attic, temperature: degraded since",
        episode["explanation"],
        "stays at 40 percent",
        "of 3 horizons",
        "'garden'",
    ):
        assert words in table


def analyst_of_the_story():
    engine = engine_with(champion="old")
    engine.add(story())
    return engine, analyst.Analyst(engine)


def test_a_large_installation_is_refreshed_only_in_the_background(monkeypatch):
    monkeypatch.setattr(analyst, "_SMALL_SERIES", 0)
    _, keeper = analyst_of_the_story()
    assert finish(keeper.findings(START)) is None
    finish(keeper.keep_current(START))
    first = finish(keeper.findings(START))
    assert first == Insights(analyst_of_the_story()[0]).findings(START)
    assert not keeper.is_due(START + MINUTE)
    for now, is_whole in ((START + 5 * MINUTE, False), (START + HOUR, True)):
        assert keeper.is_due(now)
        finish(keeper.keep_current(now))
        latest = finish(keeper.findings(now))
        assert (latest.now, latest.comparisons != first.comparisons) == (now, is_whole)


def test_a_small_installation_is_refreshed_again_only_after_a_fact_or_a_while(monkeypatch):
    monkeypatch.setattr(analyst, "_REUSE_RATIO", 1e9)
    engine, keeper = analyst_of_the_story()
    first = finish(keeper.findings(START))
    assert finish(keeper.findings(START + 1)) is first
    engine.add([Reading("garden", START, {"temperature": 5})])
    later = finish(keeper.findings(START + 1))
    assert [one.cause for one in first.diagnoses + later.diagnoses] == ["no_readings", "late_reading"]
    assert finish(keeper.findings(START + 1 + MINUTE)).now == START + 1 + MINUTE


def test_a_refresh_that_a_request_gave_up_on_is_finished_in_the_background():
    _, keeper = analyst_of_the_story()
    assert finish(keeper.findings(START, patience=-1)) is None
    assert keeper.is_due(START)
    finish(keeper.keep_current(START))
    assert finish(keeper.findings(START, patience=-1)) == Insights(analyst_of_the_story()[0]).findings(START)


@pytest.mark.parametrize("threshold", [1e-300, 1e100])
@pytest.mark.filterwarnings("error")
def test_an_extreme_threshold_gives_no_warning(threshold):
    engine = engine_with(variables={"humidity": {"threshold": threshold}})
    engine.add(story())
    assert len(Insights(engine).findings(START).alarms) == 8


def test_a_retention_of_hours_leaves_no_history_to_judge():
    engine, now = engine_with(windows=["1h"], retention="2h"), START // DAY * DAY + 8 * HOUR
    engine.add([Forecast("old", "attic", now - 3 * HOUR, {"temperature": [20] * 17_280}, 5000)])
    engine.set_active_period(now - 2 * HOUR)
    insights = Insights(engine)
    assert [insights.findings(now + minutes * MINUTE).alarms for minutes in range(0, 120, 30)] == [[]] * 4


def test_a_failed_refresh_serves_nothing_frozen_and_the_next_starts_afresh(caplog):
    engine, keeper = analyst_of_the_story()
    first = finish(keeper.findings(START))
    engine.add(story()[:1])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Insights, "update", None)
        assert finish(keeper.findings(START)) is finish(keeper.findings(START)) is None
    assert caplog.text.count("could not be worked out") == 1
    assert finish(keeper.findings(START)) == first
