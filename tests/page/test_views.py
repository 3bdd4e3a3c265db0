"""The data behind the page."""

from dataclasses import replace

import numpy as np
import pytest

from pipeline.core.batches import Names, Readings
from pipeline.core.clock import HOUR, MINUTE
from pipeline.core.facts import Forecast, Reading
from pipeline.engine import Engine
from pipeline.insight import Alarm, Fault, Insights
from pipeline.report.rows import score_rows
from pipeline.settings import parse_settings
from pipeline.web.page.series import MOST_POINTS
from pipeline.web.page.views import Views
from pipeline.web.page.welcome import trial_commands
from tests.support.weather import history

NOW = 1_780_000_000_000


def views_of(facts, settings=(), now=NOW, **found):
    engine = Engine(parse_settings(dict(settings)))
    engine.add(facts)
    findings = replace(Insights(engine).findings(now), **found)
    return Views(engine.settings, engine, now, findings, engine.settings.windows)


def troubles(views):
    overview = views.overview("24h", "temperature")
    found = [*overview["models"][0]["troubles"], *overview["sensor_troubles"]]
    return {one["kind"]: [name for name, _ in one["sensors"]] for one in found}


def test_the_figures_are_those_of_the_api():
    facts = history(end=NOW)
    views = views_of(facts)
    rows = score_rows(views.engine, NOW)
    rows = [row for row in rows if (row["window"], row["variable"]) == ("24h", "humidity")]

    def column(sensor, score):
        return pytest.approx([row[score] for row in rows if row["sensor"] == sensor], rel=1e-5)

    model = views.overview("24h", "humidity")["models"][0]
    assert [model["summary"]["mae"], *model["by_horizon"]["scores"]["mae"]] == column(None, "mae")
    detail = views.detail("lstm", "cellar", "24h", "humidity")
    for score, values in detail["by_horizon"]["scores"].items():
        if score != "daily_skill":
            assert [detail["summary"][score], *values] == column("cellar", score)
    table = views.sensors("lstm", "24h", "humidity")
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


NAN = Forecast("lstm", "attic", NOW - HOUR - 1, {"humidity": [float("nan")]}, 5 * MINUTE)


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
    assert troubles(views_of(facts, {"models": {"lstm": settings}})) == expected


def test_a_faulty_sensor_takes_the_blame_from_the_model():
    alarms = [Alarm("lstm", sensor, "temperature", True, NOW) for sensor in ("attic", "cellar")]
    fault = Fault("attic", "temperature", "stuck", NOW, None, "")
    views = views_of(history(end=NOW), alarms=alarms, faults=[fault])
    assert troubles(views) == {"degraded": ["cellar"], "stuck": ["attic"]}
    table = views.sensors("lstm", "24h", "humidity")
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
    view = views_of(facts).forecasts("lstm", "attic", "temperature", 2)
    assert view == {"count": 1, "time": [NOW + 2 * HOUR], "value": [14], "low": [11], "high": [19]}
    assert views_of(facts).forecasts("lstm", "nobody", "temperature", 2)["count"] == 0


def test_a_long_series_is_thinned_and_keeps_its_spikes():
    views, count = views_of([]), 200_000
    values = np.full((2, count), 20.0)
    values[0, [12_345, 150_000]] = 90, -40
    views.engine.add_readings(
        Readings(Names(["fast"], np.zeros(count, int)), NOW + 100 * np.arange(count), values)
    )
    view = views.readings("fast", "temperature")
    assert view["count"] == count and len(view["time"]) <= MOST_POINTS
    assert (max(view["max"]), min(view["min"]), np.median(view["value"])) == (90, -40, 20)
    assert abs(view["time"][np.argmax(view["max"])] - (NOW + 1_234_500)) < 100 * count / len(view["time"])
    zoomed = views.readings("fast", "temperature", NOW + 1_234_300, NOW + 1_234_600)
    assert zoomed["value"] == [20, 90, 20] and "max" not in zoomed


def test_very_many_horizons_are_thinned_and_counted():
    long = Forecast("lstm", "attic", NOW - 2 * HOUR, {"temperature": [20.0] * 2500}, 1000)
    shown = views_of([long]).overview("24h", "temperature")["models"][0]["by_horizon"]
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
