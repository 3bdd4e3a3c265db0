"""Gauge names are the API, so a golden file holds them. Run with UPDATE_GOLDEN=1 to rewrite it."""

import os
import re
from pathlib import Path

import pytest

from pipeline import Engine, Forecast, Reading, parse_settings
from pipeline.core.clock import DAY, HOUR, MINUTE, SECOND
from pipeline.report.budget import Omissions, Part, fit
from pipeline.report.exposition import View
from pipeline.report.scrape import Scrape
from tests.support.service import message, samples
from tests.support.weather import history

GOLDEN = Path(__file__).with_name("golden_metrics.txt")
NOW = 1_750_000_000_000


def scrape(facts, now=NOW, sensors=None, **settings):
    engine = Engine(parse_settings(settings))
    engine.add(facts)
    text, omitted = Scrape.take(engine, now, sensors).text()
    return samples(text), sorted(omitted.views)


def test_the_golden_scrape(broker, service):
    facts = history(["attic"], 24 * 30, step=HOUR, steps=2, end=NOW)
    for fact in facts[1::2]:
        shifts = {0.1: -1, 0.9: 1}
        band = {
            level: [value + shift for value in fact.values["temperature"]] for level, shift in shifts.items()
        }
        fact.version, fact.quantiles = "v7", {"temperature": band}
    models = {"lstm": {"parameters": 5, "features": 2, "accuracy_floor": 0.5}}
    service.configure(clock="event", windows=["24h"], retention="40d", models=models)
    service.start()
    broker.publish(map(message, facts))
    service.wait_for_messages(len(facts))

    # These depend on the machine and the moment; of the rest, the last digits do.
    text = re.sub(r"(?m)^(# \w+ )?(process_|forecast_monitor_broker_).*\n", "", service.get("/metrics")[1])
    text = re.sub(r"(?m)^(forecast_monitor_(build_info|store_bytes|export_series))\b.*", r"\1 ...", text)
    text = re.sub(r"(?m) (-?\d+\.\d{7,}(e-\d+)?)$", lambda number: f" {float(number[1]):.6g}", text)
    if os.environ.get("UPDATE_GOLDEN"):
        GOLDEN.write_text(text)
    assert text.splitlines() == GOLDEN.read_text().splitlines()


def test_a_sensor_does_not_inherit_the_cadence_of_the_one_whose_place_it_takes():
    def forecasts(sensor, *issues):
        return [Forecast("lstm", sensor, NOW + issued, {"temperature": [20]}, HOUR) for issued in issues]

    engine, kept, new = Engine(), forecasts("cellar", 0), forecasts("new", -MINUTE, 0)
    engine.add(forecasts("old", -42 * DAY, -41 * DAY, -40 * DAY) + kept)
    engine.set_active_period(NOW - 30 * DAY)
    engine.add(new)
    found = samples(Scrape.take(engine, NOW, {"new"}).text()[0])
    assert [value for name, _, value in found if name == "forecast_issue_interval_seconds"] == [60]


def test_a_scrape_sheds_views_in_order_and_never_passes_the_limit():
    facts = history([f"s{number}" for number in range(12)], 12, end=NOW)
    order = [View.SENSOR_HORIZONS, View.SENSOR_SCORES, View.SENSORS, View.FLEET_HORIZONS]
    for shed, limit in enumerate([100_000, 2000, 1000, 400, 200]):
        series, omitted = scrape(facts, export={"max_series": limit})
        assert omitted == sorted(order[:shed])
        assert len(series) <= limit
        names = {name for name, _, _ in series}
        witnesses = [
            "forecast_horizon_r2",
            "forecast_r2",
            "forecast_mae_celsius",
            "forecast_fleet_horizon_r2",
        ]
        assert [name in names for name in witnesses] == [index >= shed for index in range(4)]
        assert "forecast_fleet_r2" in names
        assert sum(value for name, _, value in series if name == "forecast_monitor_export_omitted") == shed
        assert ("forecast_monitor_export_series", {}, len(series)) in series


@pytest.mark.parametrize(("horizons", "limit"), [(2400, 100_000), (1000, 46_000), (150, 13_000)])
def test_a_model_with_very_many_horizons_is_cut_first_and_named(horizons, limit):
    """With 1,000, its horizons would fit, and leave no room for the sensors."""
    times = [NOW - (horizons - number) * SECOND for number in range(horizons)]
    facts = history([f"s{number}" for number in range(12)], 12, end=NOW)
    facts += [Reading("s0", time, {"temperature": 20}) for time in times]
    facts.append(Forecast("odd", "s0", times[0] - SECOND, {"temperature": [20.5] * horizons}, SECOND))
    series, _ = scrape(facts, export={"max_series": limit})

    def models_of(name):
        return {labels["model"] for found, labels, _ in series if found == name}

    assert len(series) <= limit
    assert models_of("forecast_horizon_mae_celsius") == {"lstm"}
    assert models_of("forecast_mae_celsius") == models_of("forecast_fleet_mae_celsius") == {"lstm", "odd"}
    assert models_of("forecast_monitor_export_cut") == {"odd"}


def test_a_view_that_cannot_fit_is_not_built():
    def build():
        raise AssertionError("built")

    parts = [Part(View.SENSORS, f"m{number}", 60, build) for number in range(3)]
    assert fit(parts, 100) == ([], Omissions({View.SENSORS}, set()))


def test_conditions_outlast_the_sensors_scores():
    facts = history([f"s{number}" for number in range(12)], 12, end=NOW)
    series, omitted = scrape(facts, NOW + HOUR, export={"max_series": 200})
    assert View.SENSORS in omitted
    assert (
        sum(labels.get("condition") == "sensor_silent" and "sensor" in labels for _, labels, _ in series)
        == 12
    )


def test_too_many_models_for_the_limit_still_do_not_pass_it():
    facts = [fact for number in range(9) for fact in history(["s"], 5, end=NOW, model=f"m{number}")]
    series, omitted = scrape(facts, export={"max_series": 200})
    assert 100 < len(series) <= 200
    assert View.FLEET in omitted


def test_detail_may_name_sensors_and_one_sensor_can_always_be_had_whole():
    facts = history(["lab-1", "lab-2", "hall"], 12, end=NOW)

    def sensors_of(name, **options):
        return {labels["sensor"] for found, labels, _ in scrape(facts, **options)[0] if found == name}

    assert sensors_of("forecast_horizon_r2", export={"detail": ["lab-*"]}) == {"lab-1", "lab-2"}
    assert sensors_of("forecast_r2", export={"detail": ["lab-*"]}) == {"lab-1", "lab-2", "hall"}
    assert sensors_of("forecast_horizon_r2", export={"detail": ["lab-*"]}, sensors={"hall"}) == {"hall"}
    assert sensors_of("forecast_horizon_r2", export={"max_series": 200}, sensors={"hall"}) == {"hall"}


def test_silence_shows_as_zero_counts_and_nothing_else():
    facts = [
        Forecast("m", "s", NOW, {"temperature": [21]}, MINUTE),
        Reading("s", NOW + MINUTE, {"temperature": 20}),
    ]
    series, _ = scrape(facts, now=NOW + 2 * DAY)
    day = {
        (name, labels.get("variable"), value)
        for name, labels, value in series
        if labels.get("window") == "24h"
    }
    counts = [
        f"forecast_{scope}{count}"
        for scope in ("", "fleet_")
        for count in ("due", "pairs", "nonfinite", "late")
    ]
    assert day == {(name, "temperature", 0) for name in counts} | {("forecast_window_seconds", None, 86400)}
    assert not [name for name, _, _ in series if name.startswith("forecast_observed_celsius")]


def test_a_retired_model_has_no_gauges():
    facts = history(end=NOW, model="old") + history(end=NOW, model="new")
    series, _ = scrape(facts, models={"old": {"retired": True}})
    assert {labels["model"] for _, labels, _ in series if "model" in labels} == {"new"}


@pytest.mark.parametrize("name", ['a"} 1\nevil{x="', "back\\slash", "Küche {} 🌡"])
def test_names_stay_text_in_labels(name):
    series, _ = scrape(history([name], 5, end=NOW, model=name))
    assert {labels[key] for _, labels, _ in series for key in ("sensor", "model") if key in labels} == {name}


def test_the_usual_interval_counts_nights_off_but_not_one_outage():
    def interval(hours):
        facts = [Reading("s", NOW + (hour - 110) * HOUR, {"temperature": 20}) for hour in hours]
        return next(
            value for name, _, value in scrape(facts)[0] if name == "forecast_reading_interval_seconds"
        )

    assert interval([*range(20), *range(90, 110)]) == 3600
    assert interval([hour for hour in range(96) if hour % 24 < 12]) == 13 * 3600


def test_a_rollback_to_a_version_from_long_ago_has_its_gauge():
    versions = ["A", *map(str, range(10)), "A"]
    facts = [
        Forecast("m", "attic", NOW - (11 - number) * HOUR, {"temperature": [1]}, HOUR, version=version)
        for number, version in enumerate(versions)
    ]
    since = {labels["version"]: value for name, labels, value in scrape(facts)[0] if "version_since" in name}
    assert (since["A"], len(since)) == (NOW / SECOND, 10)
