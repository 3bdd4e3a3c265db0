"""Grafana itself is not run. Its queries are, on a real Prometheus, and its schema checks the JSON."""

import json
import random
import re
import time

import pytest

from config.grafana.generate.__main__ import FOLDER, files
from pipeline.core.clock import HOUR, MINUTE, SECOND, wall_time
from pipeline.core.facts import Forecast, Reading
from tests.stack import native
from tests.support.service import message

BOARDS = {file.stem: json.loads(file.read_text()) for file in FOLDER.glob("*.json")}
MODEL, SENSOR = 'new "one" (v2.0)', 'up/attic "o\'clock" \\ 1.5 $5 [ü]'
STEPS = 12


def leaves(tree, path=()):
    if not isinstance(tree, dict | list):
        return {path: tree}
    items = tree.items() if isinstance(tree, dict) else enumerate(tree)
    return {place: leaf for key, branch in items for place, leaf in leaves(branch, (*path, key)).items()}


def test_the_json_is_what_the_generator_writes():
    assert {file: file.read_text() for file in FOLDER.iterdir()} == files(), (
        "python -m config.grafana.generate"
    )


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")  # which older Grafanas cannot load
@pytest.mark.parametrize("name", BOARDS)
def test_grafanas_schema_knows_every_key(name):
    """Its types drop a key that they do not know."""
    from grafana_foundation_sdk.cog.encoder import JSONEncoder
    from grafana_foundation_sdk.cog.plugins import register_default_plugins
    from grafana_foundation_sdk.models.dashboard import Dashboard

    register_default_plugins()
    kept = leaves(json.loads(JSONEncoder().encode(Dashboard.from_json(BOARDS[name]))))
    assert {path: leaf for path, leaf in leaves(BOARDS[name]).items() if kept.get(path) != leaf} == {}


@pytest.mark.parametrize("name", BOARDS)
def test_panels_are_described_and_fill_their_rows(name):
    panels = BOARDS[name]["panels"]
    assert all(panel["type"] == "row" or panel["description"] for panel in panels)
    for y in {panel["gridPos"]["y"] for panel in panels}:
        assert sum(panel["gridPos"]["w"] for panel in panels if panel["gridPos"]["y"] == y) == 24


@pytest.mark.parametrize("name", BOARDS)
def test_no_unit_reaches_a_column_of_names(name):
    """Grafana would show the sensor 0x00158d0001a2b3c4 as so many years."""
    for panel in BOARDS[name]["panels"]:
        if "transformations" in panel:
            values = panel["transformations"][-1]["options"]["renameByName"].values()
            assert "unit" not in panel["fieldConfig"]["defaults"], panel["title"]
            for override in panel["fieldConfig"]["overrides"]:
                if any(one["id"] == "unit" for one in override["properties"]):
                    assert override["matcher"]["options"] in values


def weather(end):
    """Twelve days by the hour. One model is better than the champion, but degrades at the end.

    A second sensor gets stuck.
    """
    rng, hours = random.Random(0), 12 * 24
    truth = [
        {"temperature": rng.gauss(20, 1), "humidity": rng.gauss(50, 5), "co2": rng.gauss(600, 50)}
        for _ in range(hours + STEPS + 1)
    ]
    for hour in range(hours + 1):
        at = end - (hours - hour) * HOUR
        yield Reading(SENSOR, at, truth[hour])
        yield Reading("stuck", at, truth[min(hour, hours - 72)])
        for model, noise in ((MODEL, 0.3), ("champion", 2)):
            noise *= 5 if model == MODEL and hour > hours - 20 else 1
            ahead = truth[hour + 1 : hour + 1 + STEPS]
            values = {name: [one[name] + rng.gauss(0, noise) for one in ahead] for name in truth[0]}
            quantiles = {
                name: {0.1: [value - 0.4 for value in own], 0.9: [value + 0.4 for value in own]}
                for name, own in values.items()
            }
            yield Forecast(
                model, SENSOR, at, values, HOUR, None, quantiles, "v1" if hour < hours - 5 else "v2"
            )


def sent(fact):
    """The names go in the payload, because a topic's level cannot hold a slash."""
    topic, body = message(fact)
    return topic.split("/")[0], body | {"sensor": fact.sensor, "model": getattr(fact, "model", None)}


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboards")
    fetched = {"model": "web", "sensor": "shed", "step": "1h", "temperature": [20]}
    with native.mosquitto(folder / "broker") as broker, native.web_server(fetched) as (url, _):
        service = native.monitor(folder / "service", broker)
        settings = {
            "readings": [{"topic": "sensors"}],
            "forecasts": [{"topic": "forecasts"}, {"url": url}],
            "variables": {"co2": {"unit": "ppm", "threshold": 50}},
            "export": {"max_series": 20_000},
            "events": {"cold": {"variable": "temperature", "below": 19.5}},
            "models": {MODEL: {"parameters": 5, "features": 2, "accuracy_floor": 1}},
        }
        service.configure(**settings, champion="champion", windows=["10d", "36h"])
        with service:
            end = wall_time() - 10 * MINUTE
            facts = [*weather(end), Forecast("champion", "stuck", end, {"co2": [1]}, HOUR)]
            facts.append(Forecast(MODEL, SENSOR, end - HOUR - MINUTE, {"co2": [float("nan")] * 3}, HOUR // 3))
            facts.append(Forecast(MODEL, SENSOR, end - 90 * MINUTE, {"temperature": [90], "co2": [1]}, HOUR))
            facts.append(Forecast("long", "shed", end - HOUR, {"co2": [1] * 2400}, SECOND))
            broker.publish(map(sent, facts))
            service.wait(
                lambda: service.metric("forecast_monitor_messages_total", outcome="accepted") > len(facts)
            )
            with native.prometheus(folder / "prometheus", {"forecast-monitor": [service]}) as server:
                server.wait_for("forecast_model_info offset 1s")
                back = Forecast(MODEL, SENSOR, end + MINUTE, {"co2": [1]}, HOUR, version="v1")
                broker.publish([sent(back), ("sensors", "not JSON")])
                for expression in (
                    'forecast_model_info{version="v1"} offset 1s',
                    "rate(forecast_monitor_dropped_values_total[1m]) > 0",
                    "rate(forecast_monitor_broker_dropped_messages_total[1m])",
                    "forecast_degraded_mae_ratio",
                    'ALERTS{alertname="ForecastAccuracyLow", alertstate="firing"}',
                ):
                    server.wait_for(expression)
                assert "/metrics has less about 'long' than" in service.log.read_text()
                server.moment = time.time()
                yield server


def interpolate(text, picked):
    built_in = {"__range": "1d", "__rate_interval": "1m", "__interval": "1s"}
    return re.sub(
        r"\$\{(\w+)(?::raw)?\}|\$(\w+)", lambda found: (picked | built_in)[found[1] or found[2]], text
    )


def choices(prometheus, variable, picked):
    query = interpolate(variable["query"], picked)
    if found := re.fullmatch(r"label_values\((.+), (\w+)\)", query):
        return prometheus.get(f"label/{found[2]}/values", **{"match[]": found[1]})
    rows = prometheus.query(re.fullmatch(r"query_result\((.+)\)", query)[1])
    texts = [",".join(f'{key}="{value}"' for key, value in labels.items()) for labels, _ in rows]
    return [re.search(variable["regex"].strip("/"), text)[1] for text in texts]


def pick(prometheus, board, **wanted):
    """Each picker's first choice, unless another is wanted."""
    picked = {}
    for variable in board["templating"]["list"]:
        if variable["type"] == "query":
            offered = choices(prometheus, variable, picked)
            assert offered, variable["name"]
            picked[variable["name"]] = wanted.get(variable["name"], offered[0])
            assert picked[variable["name"]] in offered
    return picked


def series(prometheus, query, picked, instant=False):
    query = interpolate(query, picked)
    if instant:
        return [labels for labels, _ in prometheus.query(query)]
    now = prometheus.moment
    result = prometheus.get("query_range", query=query, start=now - 300, end=now, step=1)["result"]
    return [one["metric"] for one in result]


@pytest.mark.parametrize("variable", ["temperature", "co2"])
@pytest.mark.parametrize("name", BOARDS)
def test_every_query_has_data(prometheus, name, variable):
    board = BOARDS[name]
    picked = pick(prometheus, board, model=MODEL, sensor=SENSOR, variable=variable)
    assert (picked["window"], picked.get("longest", "10d")) == ("36h", "10d")
    empty = []
    for panel in board["panels"]:
        for target in panel.get("targets", ()):
            own = picked | {"sensor": "stuck"} if "forecast_sensor_fault" in target["expr"] else picked
            found = series(prometheus, target["expr"], own, target.get("instant"))
            if not found:
                empty.append((panel["title"], target["expr"]))
            for label in re.findall(r"\{\{(\w+)\}\}", target["legendFormat"]):
                assert all(label in labels for labels in found), panel["title"]
            if panel["type"] == "stat" and "{{" not in target["legendFormat"]:
                assert len(found) <= 1, panel["title"]
    assert empty == []


@pytest.mark.parametrize("name", ["overview", "sensor"])
def test_each_change_of_version_is_marked(prometheus, name):
    new, back = (
        series(prometheus, mark["expr"], {"model": MODEL}) for mark in BOARDS[name]["annotations"]["list"]
    )
    assert [[labels["version"] for labels in found] for found in (new, back)] == [["v1", "v2"], ["v1"]]


def test_the_rules_run_and_name_only_gauges_that_exist(prometheus):
    rules = [rule for group in prometheus.get("rules")["groups"] for rule in group["rules"]]
    assert len(rules) == len(native.rules())
    assert [rule["name"] for rule in rules if rule["health"] != "ok"] == []
    # The promtool cases make their series up, so they would not notice a renamed gauge.
    used = set(re.findall(r"[\w:]*forecast_[\w:.+]+", json.dumps(native.rules()).replace("\\n", " ")))
    exported = prometheus.get("label/__name__/values") + [rule["name"] for rule in rules]
    assert [name for name in used if not any(re.fullmatch(name, own) for own in exported)] == []
