"""From a forecaster to a webhook, and what Alertmanager holds back."""

import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from pipeline.core.clock import DAY, HOUR, wall_time
from pipeline.core.facts import Forecast, Reading
from tests.stack import native
from tests.support.machine import wait_for
from tests.support.service import message

SENSORS = ("attic", "cellar", "garden")
START = wall_time() // DAY * DAY - 14 * DAY


def days(first, last, error):
    """Hourly readings, and forecasts that are off by about this much. Day 0 is two weeks ago."""
    rng = random.Random(0)
    truth = [rng.gauss(20, 2) for _ in range(14 * 24)]
    for hour in range(first * 24, last * 24):
        for sensor in SENSORS:
            values = [truth[hour + step] + rng.gauss(0, error) for step in (1, 2, 3)]
            yield message(Forecast("lstm", sensor, START + hour * HOUR, {"temperature": values}, HOUR))
            yield message(Reading(sensor, START + hour * HOUR, {"temperature": truth[hour]}))


def test_a_forecaster_degrades_and_a_webhook_is_called_and_then_resolved(tmp_path):
    with (
        native.mosquitto(tmp_path / "broker") as broker,
        native.monitor(tmp_path / "service", broker, clock="event") as service,
        native.alertmanager(tmp_path / "alertmanager") as manager,
        native.prometheus(tmp_path / "prometheus", {"forecast-monitor": [service]}, manager) as prometheus,
    ):

        def paged(status):
            alerts = [
                alert for call in manager.calls if call["receiver"] == "page" for alert in call["alerts"]
            ]
            return {
                (alert["labels"]["alertname"], alert["labels"].get("model"))
                for alert in alerts
                if alert["status"] == status and alert["labels"]["stage"] == "scores"
            }

        def summary(name):
            alerts = [one for one in manager.alerts() if one["labels"]["alertname"] == name]
            return "".join(alert["annotations"]["summary"] for alert in alerts)

        broker.publish(days(0, 7, 0.2))
        service.wait_for_messages(7 * 24 * 2 * len(SENSORS))
        prometheus.wait_for("count_over_time(forecast_degraded[1m]) > 5")
        assert not prometheus.query('ALERTS{stage="scores"}')
        assert not paged("firing")

        broker.publish(days(7, 8, 2))
        service.wait_for_messages(8 * 24 * 2 * len(SENSORS))
        wait_for(lambda: ("ForecastFleetDegraded", "lstm") in paged("firing"), "the page")
        episode = json.loads(service.get("/api/insights")[1])["alarms"][0]
        sentence, _ = episode["explanation"].split(" (")
        text = f"forecasts for {episode['sensor']} have degraded. {sentence}."
        wait_for(lambda: text in summary("ForecastDegraded"), "the explanation")
        assert not paged("resolved")

        broker.publish(days(8, 11, 0.2))
        wait_for(lambda: ("ForecastFleetDegraded", "lstm") in paged("resolved"), "the all-clear")
        wait_for(lambda: not manager.alerts(), "every alert to end")


def test_a_retired_model_has_no_gauges_and_no_alerts(tmp_path):
    with native.mosquitto(tmp_path / "broker") as broker:
        service = native.monitor(tmp_path / "service", broker)
        with (
            service,
            native.prometheus(tmp_path / "prometheus", {"forecast-monitor": [service]}) as prometheus,
        ):
            broker.publish(days(0, 1, 0.2))
            prometheus.wait_for('ALERTS{alertname="ForecastModelSilent", alertstate="firing"}')
            service.stop()
            service.configure(models={"lstm": {"retired": True}})
            service.start()
            # In one query, since a failed scrape would take the model away too.
            prometheus.wait_for('forecast_last_reading_timestamp_seconds and on () absent({model="lstm"})')


MONITOR = {"instance": "a"}
MODEL, SENSOR = MONITOR | {"model": "lstm"}, MONITOR | {"sensor": "attic"}
FLEET = {"model": "lstm", "variable": "temperature"}
SERIES = SENSOR | FLEET
SCORES = [("Degraded", SERIES), ("AccuracyLow", SERIES)]
PAGES = [("FleetDegraded", FLEET), ("FleetAccuracyLow", FLEET)]
SILENT = [("SensorSilent", SENSOR), ("ForecasterSilent", SENSOR | MODEL), ("ModelSilent", MODEL)]
FAULT = "SensorFault", SENSOR | {"variable": "temperature"}
OTHER_PAGE = "FleetDegraded", FLEET | {"model": "arima"}
ELSEWHERE = [("Degraded", SERIES | {"instance": "b", "sensor": "shed"}), ("MessagesLost", MONITOR)]

INHIBITIONS = [
    # The cause, what it holds back, and what it must let through.
    (
        ("BrokerDown", MONITOR),
        [("ReadingsStopped", MONITOR), *SILENT, *SCORES, *PAGES],
        [("MessagesLost", MONITOR)],
    ),
    *(
        ((outage, MONITOR), [*SILENT, *SCORES, OTHER_PAGE], ELSEWHERE)
        for outage in ("MonitorDown", "BrokerDown", "StoreUnwritable", "MonitorNotReady", "ReadingsStopped")
    ),
    (SILENT[0], [SILENT[1], ("NotPairing", SERIES), *SCORES], [FAULT, *ELSEWHERE]),
    (SILENT[0], SCORES, [("Degraded", SERIES | {"sensor": "cellar"})]),
    (SILENT[1], SCORES, [("Degraded", SERIES | {"model": "arima"}), ("NotANumber", SERIES)]),
    (SILENT[2], [SILENT[1], *SCORES, *PAGES], [SILENT[0], OTHER_PAGE]),
    (
        FAULT,
        [*SCORES, ("NotPairing", SERIES)],
        [("Degraded", SERIES | {"variable": "humidity"}), *ELSEWHERE],
    ),
    *((page, SCORES, [("Degraded", SERIES | {"model": "arima"}), ("NotANumber", SERIES)]) for page in PAGES),
]


@pytest.fixture(scope="module")
def manager(tmp_path_factory):
    with native.alertmanager(tmp_path_factory.mktemp("inhibition") / "alertmanager") as running:
        yield running


@pytest.mark.parametrize(("cause", "held", "passed"), INHIBITIONS, ids=[row[0][0] for row in INHIBITIONS])
def test_a_cause_holds_back_what_follows_from_it(manager, request, cause, held, passed):
    job, end = request.node.name, (datetime.now(UTC) + timedelta(hours=1)).isoformat()

    def labels(name, own):
        return {"alertname": f"Forecast{name}", "job": job} | own | native.ALERTS[f"Forecast{name}"]["labels"]

    def active():
        alerts = [one for one in manager.alerts() if one["labels"]["job"] == job]
        return {
            json.dumps(one["labels"], sort_keys=True) for one in alerts if one["status"]["state"] == "active"
        }

    manager.alerts([{"labels": labels(*alert), "endsAt": end} for alert in (cause, *held, *passed)])
    wanted = {json.dumps(labels(*alert), sort_keys=True) for alert in (cause, *passed)}
    wait_for(lambda: active() == wanted, f"only {wanted}")
