"""Broken releases and borderline data, through the broker, the monitor and Prometheus with the shipped rules.

Each case is a model of its own. The page and the alerts must tell the same of it.
"""

import json
import math
import random
import time

import pytest

from pipeline.core.clock import DAY, HOUR, MINUTE, format_time, wall_time
from pipeline.core.facts import Forecast, Reading
from tests.stack import native
from tests.support import releases
from tests.support.machine import wait_for
from tests.support.releases import STEP
from tests.support.service import command, message

DAYS = 4


def nulls(forecast):
    forecast.values["temperature"][1:] = [None] * 11


def backfill(end):
    yield from releases.readings(end, DAYS)
    for model, release, since in [
        ("sound", releases.intervals(1), 0),
        ("two-steps", releases.two_steps, end - 8 * HOUR),
        ("no-humidity", releases.no_humidity, end - 2 * HOUR),
        ("nulls", nulls, end - 8 * HOUR),
        ("wide", releases.intervals(10), 0),
        ("crossed", releases.intervals(-1), 0),
    ]:
        yield from releases.forecasts(model, end, DAYS, release, since)


def two_hundred_points(end):
    """One model has a NaN among them, and at its sensor only one of another's finds a reading."""
    for number in range(200):
        issued = end - (200 - number) * MINUTE
        yield Reading("cellar", issued + MINUTE, {"temperature": 20 + number % 2})
        value = 20 + number % 2 if number else math.nan
        yield Forecast("one-nan", "cellar", issued, {"temperature": [value]}, MINUTE)
        yield Forecast("one-pair", "shed", issued, {"temperature": [20]}, MINUTE)
    yield Reading("shed", end, {"temperature": 20})


def three_bad_nights(end):
    """The last of them ended 14 hours ago."""

    def release(forecast):
        if 20 * HOUR <= (end - forecast.issued) % DAY < 23 * HOUR:
            rng, values = random.Random(forecast.issued), forecast.values["temperature"]
            values[:] = [value + rng.gauss(0, 1.5) for value in values]

    yield from releases.readings(end, 14, "garden")
    yield from releases.forecasts("nights", end, 14, release, end - 3 * DAY, "garden")


def six_hourly(end):
    for hours_ago in (12, 11, 5):
        yield Forecast("six-hourly", "attic", end - hours_ago * HOUR, {"temperature": [20] * 6}, HOUR)


def import_empty_cells(service, end):
    rows = ["sensor,issued,time,temperature"]
    for forecast in releases.forecasts("empty-cells", end, 1, nulls):
        for step, value in enumerate(forecast.values["temperature"], 1):
            times = map(format_time, (forecast.issued, forecast.issued + step * STEP))
            rows.append(f"attic,{','.join(times)},{value or ''}")
    file = service.config.with_name("forecasts.csv")
    file.write_text("\n".join(rows))
    done = command("import", "-c", service.config, "--forecasts", file, "--model", "empty-cells")
    assert done.returncode == 0, done.stderr


def run_an_hour_late(broker):
    """Only a forecaster that keeps its own pace is late, so this takes real time."""
    for _ in range(4):
        forecast = Forecast("backdated", "attic", wall_time() - HOUR, {"temperature": [20] * 12}, 5 * MINUTE)
        broker.publish([message(forecast)])
        time.sleep(1)


class Stack:
    def __init__(self, service, prometheus):
        self.service, self.prometheus = service, prometheus

    def overview(self):
        return json.loads(self.service.get("/page/overview", window="24h")[1])

    def card(self, model):
        return next(one for one in self.overview()["models"] if one["name"] == model)

    def alerts(self, model):
        """The name, condition and variable of those that fire."""
        instance = f"127.0.0.1:{self.service.port}"
        firing = f'ALERTS{{alertstate="firing", stage!="transport", instance="{instance}", model="{model}"}}'
        return {
            (labels["alertname"], labels.get("condition"), labels.get("variable"))
            for labels, _ in self.prometheus.query(firing)
        }


@pytest.fixture(scope="module")
def stacks(tmp_path_factory):
    """The monitor of the cases, and another whose sensors have all been silent for 20 hours."""
    folder, end = tmp_path_factory.mktemp("releases"), wall_time() // MINUTE * MINUTE
    with native.mosquitto(folder / "broker") as broker, native.mosquitto(folder / "other") as other_broker:
        service = native.monitor(folder / "service", broker)
        import_empty_cells(service, end)
        with service, native.monitor(folder / "silent", other_broker) as silent:
            facts = [*backfill(end), *two_hundred_points(end), *three_bad_nights(end), *six_hourly(end)]
            broker.publish(map(message, facts))
            service.wait_for_messages(len(facts))
            run_an_hour_late(broker)
            service.wait_for_messages(len(facts) + 4)
            facts = [*releases.readings(end - 20 * HOUR, DAYS), *releases.forecasts("lstm", end, DAYS)]
            other_broker.publish(map(message, facts))
            silent.wait_for_messages(len(facts))
            for one in (service, silent):
                assert one.get("/api/insights")[0] == 200
            jobs = {"forecast-monitor": [service], "forecast-monitor-silent": [silent]}
            with native.prometheus(folder / "prometheus", jobs) as prometheus:
                # By then every hold is over, so an alert that is absent will stay so.
                prometheus.wait_for("count(forecast_now_timestamp_seconds offset 3s) == 2")
                yield Stack(service, prometheus), Stack(silent, prometheus)


T, H = "temperature", "humidity"
CASES = {
    "sound": ("healthy", []),
    "backdated": ("late", [("Late", "late", T)]),
    "two-steps": ("horizon_shrank", [("HorizonShrank", "horizon_shrank", name) for name in (T, H)]),
    "no-humidity": ("variable_stopped", [("VariableStopped", "variable_stopped", H)]),
    "nulls": ("nonfinite", [("NotANumber", "nonfinite", T)]),
    "empty-cells": ("nonfinite", [("NotANumber", "nonfinite", T)]),
    "wide": ("intervals_too_wide", [("IntervalsTooWide", "intervals_too_wide", T)]),
    "one-pair": ("not_pairing", [("NotPairing", "not_pairing", T)]),
    "one-nan": ("learning", []),
    "nights": ("keeps_degrading", [("KeepsDegrading", "keeps_degrading", T)]),
    "six-hourly": ("learning", []),
}


@pytest.mark.parametrize("model", CASES)
def test_the_page_and_the_alerts_tell_the_same(stacks, model):
    stack, (state, alerts) = stacks[0], CASES[model]
    card = stack.card(model)
    shown = {(one["kind"], variable) for one in card["troubles"] for variable in one["variables"] or [None]}
    assert (card["state"], shown) == (state, {alert[1:] for alert in alerts})
    assert stack.service.metric("forecast_model_state", model=model, state=state) == 1
    expected = {(f"Forecast{name}", *rest) for name, *rest in alerts}
    wait_for(lambda: stack.alerts(model) >= expected, expected)
    assert stack.alerts(model) == expected


def test_crossed_quantiles_are_counted(stacks):
    def figure(score, model):
        ((_, value),) = stacks[0].prometheus.query(
            f'forecast_fleet_{score}{{model="{model}", variable="temperature", window="24h"}}'
        )
        return value

    assert (figure("crossed", "sound"), figure("crossed", "crossed")) == (0, 48 * 12)


def test_with_every_sensor_silent_no_model_is_healthy(stacks):
    stack = stacks[1]
    assert stack.card("lstm")["state"] == "no_evidence"
    assert [one["kind"] for one in stack.overview()["sensor_troubles"]] == [
        "readings_stopped",
        "sensor_silent",
    ]
    expected = {
        ("ForecastReadingsStopped", "readings_stopped", None),
        ("ForecastSensorSilent", "sensor_silent", None),
    }
    wait_for(lambda: stack.alerts("") == expected, expected)
    assert stack.alerts("lstm") == stacks[0].alerts("") == set()
