"""The data behind the page."""

from dataclasses import replace

import numpy as np
import pytest

from pipeline.core.batches import Names, Readings
from pipeline.core.clock import BEGINNING, DAY, END, HOUR, MINUTE, Duration
from pipeline.core.facts import Forecast, Reading
from pipeline.core.work import finish
from pipeline.decode import Decoder
from pipeline.demo.show import OPENING, RELEASES
from pipeline.demo.story import Story
from pipeline.engine import Engine
from pipeline.insight import Alarm, Fault, Insights
from pipeline.report.rows import score_rows
from pipeline.settings import Settings, parse_settings
from pipeline.web.page import series
from pipeline.web.page.episodes import episodes
from pipeline.web.page.history import days, hours
from pipeline.web.page.overview import overview
from pipeline.web.page.sensors import detail, sensors
from pipeline.web.page.series import MOST_POINTS
from pipeline.web.page.slow_queries import SlowQueries
from pipeline.web.page.source import PageSource, Period
from pipeline.web.page.welcome import trial_commands
from tests.support.weather import history

NOW = 1_780_000_000_000
TODAY, ALL = Period.of_window(Duration("24h"), NOW), Period(BEGINNING, END)


def source_of(facts, settings=(), now=NOW, **found):
    engine = Engine(parse_settings(dict(settings)))
    engine.add(facts)
    findings = replace(Insights(engine).findings(now), **found)
    return PageSource(engine, now, findings, SlowQueries(clock=lambda: 0))


def troubles(source):
    shown = finish(overview(source, "temperature", TODAY))
    found = [*shown["models"][0]["troubles"], *shown["sensor_troubles"]]
    return {one["kind"]: [name for name, _ in one["sensors"]] for one in found}


def test_the_figures_are_those_of_the_api():
    facts = history(end=NOW)
    source = source_of(facts)
    rows = score_rows(source.engine, NOW)
    rows = [row for row in rows if (row["window"], row["variable"]) == ("24h", "humidity")]

    def column(sensor, score):
        return pytest.approx([row[score] for row in rows if row["sensor"] == sensor], rel=1e-5)

    model = finish(overview(source, "humidity", TODAY))["models"][0]
    assert [model["summary"]["mae"], *model["by_horizon"]["scores"]["mae"]] == column(None, "mae")
    cellar = finish(detail(source, "lstm", "cellar", "humidity", TODAY))
    for score, values in cellar["by_horizon"]["scores"].items():
        if score != "daily_skill":
            assert [cellar["summary"][score], *values] == column("cellar", score)
    table = finish(sensors(source, "lstm", "humidity", TODAY))
    summaries = {row["sensor"]: row["bias"] for row in rows if row["sensor"] and not row["horizon"]}
    assert dict(zip(table["name"], table["scores"]["bias"], strict=True)) == pytest.approx(
        summaries, rel=1e-5
    )
    assert table["scores"]["mae"] == sorted(table["scores"]["mae"], reverse=True)


def without(kind, sensor, since=0):
    def is_lost(fact):
        time = fact.time if isinstance(fact, Reading) else fact.issued
        return isinstance(fact, kind) and fact.sensor == sensor and time > since

    return [fact for fact in history(end=NOW) if not is_lost(fact)]


NAN = Forecast("lstm", "attic", NOW - HOUR - 1, {"humidity": [float("nan")] * 3}, 5 * MINUTE)


@pytest.mark.parametrize(
    ("facts", "settings", "expected"),
    [
        (history(end=NOW), {}, {}),
        (history(end=NOW, step=24 * HOUR, ticks=5), {}, {}),
        (without(Reading, "attic"), {}, {"not_pairing": ["attic"]}),
        (without(Reading, "attic", NOW - HOUR), {}, {"sensor_silent": ["attic"]}),
        (without(Forecast, "cellar", NOW - HOUR), {}, {"forecaster_silent": ["cellar"]}),
        (without(Forecast, "cellar", NOW - HOUR), {"retired": True}, {}),
        ([*history(end=NOW), NAN], {}, {"nonfinite": ["attic"]}),
        (history(end=NOW), {"accuracy_floor": 0.99}, {"below_floor": ["attic", "cellar"]}),
    ],
)
def test_each_trouble_is_named_with_its_sensors(facts, settings, expected):
    assert troubles(source_of(facts, {"models": {"lstm": settings}})) == expected


def test_a_faulty_sensor_takes_the_blame_from_the_model():
    alarms = [Alarm("lstm", sensor, "temperature", True, NOW) for sensor in ("attic", "cellar")]
    fault = Fault("attic", "temperature", "stuck", NOW, None, "")
    source = source_of(history(end=NOW), alarms=alarms, faults=[fault])
    assert troubles(source) == {"degraded": ["cellar"], "stuck": ["attic"]}
    table = finish(sensors(source, "lstm", "humidity", TODAY))
    assert dict(zip(table["name"], table["troubles"], strict=True))["cellar"] == [
        ("degraded", ["temperature"])
    ]


def test_a_series_has_one_horizon_and_its_outermost_quantiles():
    bands = {"temperature": {0.9: [9, 19], 0.5: [5, 15], 0.1: [1, 11]}}
    facts = [
        Forecast("lstm", "attic", NOW, {"temperature": [4, 14]}, HOUR, quantiles=bands),
        Forecast("lstm", "attic", NOW + HOUR, {"temperature": [6, float("inf")]}, HOUR),
        Forecast("lstm", "cellar", NOW, {"temperature": [0, 0]}, HOUR),
    ]
    view = finish(series.forecasts(source_of(facts), "lstm", "attic", "temperature", 2, ALL))
    assert view == {"count": 1, "time": [NOW + 2 * HOUR], "value": [14], "low": [11], "high": [19]}
    assert finish(series.forecasts(source_of(facts), "lstm", "nobody", "temperature", 2, ALL))["count"] == 0


def test_a_long_series_is_thinned_and_keeps_its_spikes():
    source, count = source_of([]), 200_000
    values = np.full((2, count), 20.0)
    values[0, [12_345, 150_000]] = 90, -40
    source.engine.add_readings(
        Readings(Names(["fast"], np.zeros(count, int)), NOW + 100 * np.arange(count), values)
    )
    view = finish(series.readings(source, "fast", "temperature", ALL))
    assert view["count"] == count and len(view["time"]) <= MOST_POINTS
    assert (max(view["max"]), min(view["min"]), np.median(view["value"])) == (90, -40, 20)
    assert abs(view["time"][np.argmax(view["max"])] - (NOW + 1_234_500)) < 100 * count / len(view["time"])
    zoomed = finish(series.readings(source, "fast", "temperature", Period(NOW + 1_234_300, NOW + 1_234_600)))
    assert zoomed["value"] == [20, 90, 20] and "max" not in zoomed


def test_very_many_horizons_are_thinned_and_counted():
    long = Forecast("lstm", "attic", NOW - 2 * HOUR, {"temperature": [20.0] * 2500}, 1000)
    shown = finish(overview(source_of([long]), "temperature", TODAY))["models"][0]["by_horizon"]
    assert (shown["total"], len(shown["horizon"]), shown["horizon"][-1]) == (2500, 400, 2500)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"readings": [{"topic": "home/{sensor}/t", "variable": "temperature"}]}, "-t home/test/t "),
        ({"mqtt": {"url": "mqtt://me:secret@127.0.0.1"}}, "-p 1883 -u USER -P PASSWORD -t"),
        ({"clock": "event"}, '"time": 946684805'),
        ({"readings": [{"topic": "garden", "sensor": "garden"}]}, None),
        ({"mqtt": {"url": "ws://127.0.0.1"}}, None),
    ],
)
def test_the_trial_command_fits_the_settings(settings, expected):
    commands = trial_commands(parse_settings(settings))
    assert expected in commands["reading"] if expected else commands == {}
    assert "secret" not in str(commands)


def test_the_bias_of_a_six_hourly_model_has_no_holes():
    end = NOW // DAY * DAY
    readings = [Reading("attic", end - hour * HOUR, {"temperature": 0}) for hour in range(7 * 24)]
    values = {"temperature": list(range(1, 73))}
    forecasts = [Forecast("gfs", "attic", end - hour * HOUR, values, HOUR) for hour in range(6, 7 * 24, 6)]
    shown = finish(hours(source_of(readings + forecasts, now=end), "gfs", "", ALL))["temperature"]
    errors = [n for hour in range(6, 7 * 24, 6) for n in range(1, min(hour, 72) + 1) if (n - hour) % 24 == 3]
    assert shown["overall"][3] == pytest.approx(np.mean(errors), rel=1e-5)
    assert shown["bands"] == [[first, first + 5] for first in range(1, 73, 6)]
    assert shown["bias"] == [[first + (hour - 1) % 6 for hour in range(24)] for first in range(1, 73, 6)]


def test_episodes_from_before_the_active_period_are_listed_and_marked():
    decoder, bad = Decoder(Settings()), RELEASES[1].hour
    story = Story(20_000 * DAY, RELEASES)
    messages = story.messages(range(OPENING - 21 * 24, bad + 7 * 24))
    facts = [fact for message in messages for fact in decoder.decode(*message, 0).facts]
    expected = finish(episodes(source_of(facts, now=story.time_of(bad + 7 * 24)), ALL))
    assert expected["total"] >= 6

    later = story.time_of(bad + 90 * 24)
    engine = Engine()
    engine.add(facts)
    engine.set_active_period(later - 30 * DAY)
    source = PageSource(engine, later, Insights(engine).findings(later), SlowQueries(clock=lambda: 0))
    assert source.findings.episodes == []
    assert finish(episodes(source, ALL)) == expected
    spans = finish(days(source, "ridge", ""))["temperature"]["spans"]
    assert story.time_of(bad) < spans[-1]["start"] < story.time_of(bad + 24)
