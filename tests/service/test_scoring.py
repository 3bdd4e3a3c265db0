"""From a real broker to a real Prometheus."""

import csv
import subprocess
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import pipeline
from pipeline.core.clock import MINUTE, wall_time
from pipeline.core.facts import Forecast, Reading
from pipeline.settings import load_settings
from tests.support.broker import Mosquitto
from tests.support.machine import program, real_data
from tests.support.oracle import KEY, expected_rows
from tests.support.prometheus import Prometheus
from tests.support.service import Service, message
from tests.support.weather import history

MESSAGES, DROPPED = "forecast_monitor_messages_total", "forecast_monitor_dropped_values_total"


def gauge_name(key, score):
    _, sensor, horizon, _, variable = key
    unit = {"temperature": "_celsius", "humidity": "_percent"}.get(variable)
    suffix = "" if variable or score == "error_rate" else "_average"
    if score in ("bias", "mae", "max_error", "rmse"):
        suffix = unit
    elif score == "mse" or score.endswith("variance"):
        suffix = f"{unit}_squared"
    return f"forecast_{'fleet_' * (not sensor)}{'horizon_' * bool(horizon)}{score}{suffix}"


def test_prometheus_holds_the_numbers_of_a_from_scratch_calculation(broker, service, tmp_path):
    service.configure(clock="event", windows=["1h", "7d"], models={"lstm": {"parameters": 5, "features": 2}})
    service.start()
    facts = history(ticks=320)
    broker.publish(map(message, facts))
    service.wait_for_messages(len(facts))
    service.assert_scores(facts)

    now = max(fact.time for fact in facts if isinstance(fact, Reading))
    with Prometheus.scraping(tmp_path / "prometheus", service) as prometheus:
        series = prometheus.wait_for('{__name__=~"forecast_.*", window!=""}')
    scraped = {(labels["__name__"], *map(labels.get, KEY)): value for labels, value in series}
    expected = expected_rows(facts, load_settings(service.config), now)
    assert len(expected) == 3 * 4 * 2 * 3
    for key, scores in expected.items():
        for score, value in scores.items():
            found = scraped[gauge_name(key, score), *(part and str(part) for part in key)]
            assert found == pytest.approx(value, rel=1e-9, abs=1e-9)

    exposition = service.get("/metrics")[1]
    lint = subprocess.run(
        [program("promtool"), "check", "metrics"], input=exposition, text=True, capture_output=True
    )
    assert (lint.returncode, lint.stdout + lint.stderr) == (0, "")


def test_central_park_replayed_through_the_broker_gives_the_expected_scores(broker, service):
    def rows(name):
        with real_data(f"central_park/{name}.csv").open() as file:
            return list(csv.DictReader(file))

    forecasts = defaultdict(lambda: defaultdict(list))
    for row in rows("forecasts"):
        for column in ("time", "temperature", "humidity"):
            forecasts[row["issued"]][column].append(row[column])
    timed = [(row["time"], "sensors/central-park", row) for row in rows("readings")]
    timed += [
        (at, "forecasts/open-meteo/central-park", {"issued": at, **lists}) for at, lists in forecasts.items()
    ]
    service.configure(clock="event", windows=["40d"])
    service.start()
    broker.publish(entry[1:] for entry in sorted(timed, key=lambda entry: entry[0]))
    service.wait_for_messages(len(timed))

    found = {
        (str(row["horizon"] or ""), row["variable"] or ""): row
        for row in service.scores(sensor="central-park")["scores"]
    }
    expected = rows("expected")
    assert len(found) == len(expected) == 219
    for row in expected:
        for score in row.keys() - {*KEY, "due"}:
            wanted = pytest.approx(float(row[score]), rel=1e-9, abs=1e-9) if row[score] else None
            assert found[row["horizon"], row["variable"]][score] == wanted


def test_no_payload_stops_the_service_and_each_message_is_counted_once(broker, service):
    service.configure(limits={"payload_bytes": 5000})
    service.start()
    facts = history(ticks=6)
    bad = [b"\xff\x00\xfe", b"", b"nan", b"[" * 4000, b" " * 6000, b"x" * 3_000_000, b'{"temperature": {}}']
    messages = [(topic, payload) for topic in ("sensors/attic", "forecasts/lstm/attic") for payload in bad]
    messages += [
        ("forecasts/lstm/attic", {"time": [wall_time() + MINUTE], "temperature": [1, 2, 3]}),
        ("sensors/attic", {"time": "1970-01-01T00:05:00Z", "temperature": 20}),
        ("sensors/attic", {"time": "2099-01-01T00:00:00Z", "temperature": 20, "humidity": 50}),
        *map(message, facts + facts[:2]),
        ("sensors/attic", {"time": facts[0].time, "temperature": -40}),
    ]
    broker.publish(messages)
    service.wait_for_messages(len(messages))

    service.assert_scores(facts)
    assert service.metric(MESSAGES) == len(messages)
    assert service.metric(MESSAGES, outcome="accepted") == len(facts)
    assert service.metric(MESSAGES, outcome="duplicate") == 2
    counts = {"expired": 1, "future": 2, "conflict": 1, "too_large": 4, "duplicate": 2 + 6}
    assert {reason: service.metric(DROPPED, reason=reason) for reason in counts} == counts
    assert (
        "on sensors/attic: future (20, 50 at 2099-01-01T00:00:00Z); check the sender's clock"
        in service.log.read_text()
    )


def test_only_a_live_message_is_stamped_on_arrival(broker, service):
    broker.publish([("sensors/retained", {"temperature": 20})], retain=True)
    service.start()
    before = wall_time()
    broker.publish([("sensors/live", {"temperature": 20 + number}) for number in range(50)])
    service.wait_for_messages(51)
    assert service.metric(MESSAGES, outcome="accepted") == 50
    assert service.metric(DROPPED, reason="unknown_time") == 1
    assert before <= service.metric("forecast_last_reading_timestamp_seconds") * 1000 <= wall_time() + 50


def test_a_replay_stamps_nothing(broker, service):
    service.configure(clock="event")
    service.start()
    broker.publish([("sensors/attic", {"temperature": 20, "humidity": 50})])
    service.wait_for_messages(1)
    assert service.metric(DROPPED, reason="unknown_time") == 2
    assert service.scores() | {"limit": 0} == {"now": None, "scores": [], "total": 0, "offset": 0, "limit": 0}


def test_a_window_empties_by_the_wall_clock_and_the_counts_stay_at_zero(broker, service):
    service.configure(windows=["5s", "1h"])
    service.start()
    now = wall_time()
    facts = [
        Forecast("m", "s", now - MINUTE, {"temperature": [21.0]}, MINUTE),
        Reading("s", now, {"temperature": 20}),
    ]
    broker.publish(map(message, facts))
    service.wait(lambda: service.metric("forecast_mae_celsius", window="1h") == 1)
    service.wait(lambda: not service.scores(window="5s")["scores"])
    exposition = service.get("/metrics")[1]
    assert 'forecast_pairs{model="m",sensor="s",variable="temperature",window="5s"} 0.0' in exposition
    assert 'forecast_mae_celsius{model="m",sensor="s",variable="temperature",window="5s"}' not in exposition


def test_a_broker_that_is_not_up_yet_is_retried(tmp_path):
    broker = Mosquitto(tmp_path / "broker")
    service = Service(tmp_path / "service", broker.url)
    try:
        service.start(ready=False)
        service.wait(lambda: "retrying" in service.log.read_text())
        assert service.get("/readyz") == (503, "not connected to the broker: Connection refused\n")
        assert service.get("/healthz")[0] == 200
        broker.start()
        service.wait_until_ready()
    finally:
        broker.stop()
        assert service.stop() == 0


def test_a_forecaster_publishes_an_array(broker, service):
    service.start()
    issued = datetime.now(UTC) - timedelta(minutes=11)
    predicted = np.array([[21.5, 47], [np.nan, 46]], np.float32)
    with pipeline.Publisher(broker.url) as publisher:
        publisher.forecast(
            "lstm", "attic", predicted, "5m", issued, quantiles={0.1: predicted - 2, 0.9: predicted + 2}
        )
        publisher.reading("attic", [21, 50], issued + timedelta(minutes=5))
        with pytest.raises(ValueError, match="shape"):
            publisher.forecast("lstm", "attic", np.zeros((2, 24)), "5m")
    service.wait_for_messages(2)
    summary = service.scores(sensor="attic", window="24h", variable="temperature")["scores"][0]
    assert [summary[key] for key in ("due", "pairs", "nonfinite", "mae", "width")] == [2, 1, 1, 0.5, 4]
