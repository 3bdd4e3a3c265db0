import json

import pytest

from tests.support.broker import any_broker
from tests.support.service import Service, message
from tests.support.weather import history


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scores")
    facts = history(["b", "a"], 9) + history(["a"], 9, model="arima")[1::2]
    with any_broker(folder) as broker, Service(folder, broker.url, clock="event") as service:
        broker.publish(map(message, facts))
        service.wait_for_messages(len(facts))
        yield service


@pytest.mark.parametrize(
    "query",
    [
        {"model": "arima"},
        {"sensor": "b"},
        {"window": "7d"},
        {"variable": "humidity"},
        {"scope": "fleet"},
        {"model": "lstm", "sensor": "a", "window": "24h", "variable": "temperature"},
    ],
)
def test_a_filter_gives_just_the_matching_rows(running, query):
    wanted = {"sensor": None} if "scope" in query else query
    rows = [row for row in running.scores()["scores"] if wanted.items() <= row.items()]
    assert rows
    assert running.scores(**query)["scores"] == rows


def test_pages_add_up_to_the_whole_in_a_fixed_order(running):
    whole = running.scores()
    assert whole["total"] == len(whole["scores"]) == (3 + 2) * 2 * 4 * 3
    paged = [row for offset in range(0, 130, 13) for row in running.scores(limit=13, offset=offset)["scores"]]
    assert paged == whole["scores"]
    assert list(dict.fromkeys(row["sensor"] for row in paged if row["model"] == "lstm")) == [None, "a", "b"]


def test_an_unknown_sensor_has_no_rows(running):
    assert running.scores(sensor="nobody")["total"] == 0


@pytest.mark.parametrize(
    ("query", "error"),
    [({"limit": "-1"}, "limit must be"), ({"window": "1h"}, "one of 24h, 7d"), ({"sensr": "a"}, "'sensr'")],
)
def test_a_bad_parameter_is_named(running, query, error):
    status, body = running.get("/api/scores", **query)
    assert status == 400
    assert error in json.loads(body)["error"]
