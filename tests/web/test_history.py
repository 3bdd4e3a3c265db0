"""Periods, slices and events from the running service."""

import json

import pytest

from pipeline.core.clock import HOUR, Moment
from pipeline.core.facts import Reading
from pipeline.settings import parse_settings
from tests.support.broker import Mosquitto
from tests.support.periods import EVENTS, assert_answers, versioned_history
from tests.support.service import Service, command, message, samples

FACTS, SETTINGS, ZONE = versioned_history(), parse_settings({"events": EVENTS}), "America/New_York"
NOW = max(fact.time for fact in FACTS if isinstance(fact, Reading))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    with Mosquitto(folder) as broker, Service(folder, broker.url, clock="event", events=EVENTS) as service:
        broker.publish(map(message, FACTS))
        service.wait_for_messages(len(FACTS))
        yield service


@pytest.mark.parametrize("by", [None, "day", "hour", "version"])
def test_a_period_ends_no_later_than_now(running, by):
    query = {"from": "2025-11-01", "to": "2030-01-01", "timezone": ZONE} | ({"by": by} if by else {})
    rows = running.scores(**query)["scores"]
    assert_answers(rows, FACTS, SETTINGS, by, ZONE, Moment("2025-11-01T04:00Z"), NOW + 1)


def test_a_window_in_slices_and_pages(running):
    query = {"by": "hour", "window": "24h", "scope": "fleet"}
    whole = running.scores(**query)
    assert_answers(
        whole["scores"], FACTS, SETTINGS, "hour", "UTC", NOW - 24 * HOUR + 1, NOW + 1, lambda key: not key[1]
    )
    pages = [running.scores(**query, offset=offset, limit=101) for offset in range(0, whole["total"], 101)]
    assert [row for page in pages for row in page["scores"]] == whole["scores"]


def test_versions_come_with_their_deployments(running):
    rows = running.scores(by="version", variable="humidity")["deployments"]
    assert [row["version"] for row in rows] == ["1.0", "1.1", "1.0"]


def test_report_reads_the_folder_of_a_running_service(running):
    result = command("report", "-c", running.config, "--by", "day", "--format", "json")
    assert_answers(json.loads(result.stdout)["scores"], FACTS, SETTINGS, "day", end=NOW + 1)
    assert command("report", "-c", running.config, "--require", "mae < 0.01").returncode == 3


def test_events_are_gauges(running):
    running.assert_scores(FACTS)
    found = {
        (name, *sorted(labels.items())): value for name, labels, value in samples(running.get("/metrics")[1])
    }
    expected = {}
    for row in running.scores()["scores"]:
        prefix = "forecast_" + "fleet_" * (not row["sensor"]) + "horizon_" * bool(row["horizon"])
        labels = {
            key: str(row[key]) for key in ("model", "sensor", "variable", "window", "horizon") if row[key]
        }
        labels |= {"lead": f"{row['horizon']}h"} if row["horizon"] else {}
        for event, scores in row["events"].items():
            for name, value in scores.items():
                expected[f"{prefix}event_{name}", *sorted((labels | {"event": event}).items())] = value
    assert expected
    assert {key: value for key, value in found.items() if "_event_" in key[0]} == {
        key: value for key, value in expected.items() if value is not None
    }


@pytest.mark.parametrize(
    ("query", "error"),
    [
        ({"from": "soon"}, "'soon' is not a time"),
        ({"by": "year"}, "one of day"),
        ({"by": "day", "timezone": "../etc"}, "is unknown"),
        ({"to": "2025-11-01", "window": "7d"}, "not both"),
    ],
)
def test_a_bad_parameter_is_named(running, query, error):
    status, body = running.get("/api/scores", **query)
    assert status == 400
    assert error in json.loads(body)["error"]
