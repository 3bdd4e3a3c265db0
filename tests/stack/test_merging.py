"""Two monitors that share the sensors, merged by a real Prometheus."""

import pytest

from pipeline.core.clock import MINUTE, wall_time
from pipeline.core.facts import Forecast, Reading
from tests.stack import native
from tests.support.faults import MESSAGES
from tests.support.service import message, samples
from tests.support.weather import history

KEY = ("model", "variable", "window", "horizon")


@pytest.mark.parametrize("split", ["by topic", "by shard"])
def test_two_merged_monitors_give_the_figures_of_one(tmp_path, split):
    # The halves differ in sensors, pairs, horizons and error, so that no simpler merge would pass.
    # Their sensors' names hash to shards 1/2 and 2/2.
    end = wall_time() - 30 * MINUTE
    east, west = history(("a", "b", "c"), 60, end=end), history(("d",), 25, steps=5, end=end, seed=1)
    for fact in west:
        if isinstance(fact, Forecast):
            fact.values["temperature"] = [
                value + step for step, value in enumerate(fact.values["temperature"])
            ]
    # The clock of each monitor stands at its own newest reading.
    east.append(Reading("a", end, {"temperature": 20}))
    west.append(Reading("d", end, {"temperature": 20}))
    sent = [
        (f"{site}/{topic}", body)
        for site, facts in (("east", east), ("west", west))
        for topic, body in map(message, facts)
    ]

    def monitor(name, site, shard):
        site, shard = (site, "1/1") if split == "by topic" else ("+", shard)
        return native.monitor(
            tmp_path / name,
            broker,
            clock="event",
            shard=shard,
            windows=["1h", "24h"],
            readings=[{"topic": f"{site}/sensors/{{sensor}}"}],
            forecasts=[{"topic": f"{site}/forecasts/{{model}}/{{sensor}}"}],
        )

    with (
        native.mosquitto(tmp_path / "broker") as broker,
        monitor("east", "east", "1/2") as first,
        monitor("west", "west", "2/2") as second,
        monitor("whole", "+", "1/1") as whole,
    ):
        broker.publish(sent)
        for service, facts in ((first, east), (second, west), (whole, sent)):
            service.wait_for_messages(len(facts if split == "by topic" else sent))
            outcomes = [service.metric(MESSAGES, outcome=outcome) for outcome in ("accepted", "rejected")]
            assert outcomes == [len(facts), 0]
        with native.prometheus(tmp_path / "prometheus", {"forecast-monitor": [first, second]}) as prometheus:
            prometheus.wait_for("sum(up) == 2")
            # The last rule of the group that merges.
            prometheus.wait_for(f"timestamp(job:forecast_window_seconds:longest) > {wall_time() / 1000}")
            merged = prometheus.query('{__name__=~".+:merged"}')
        exposition = samples(whole.get("/metrics")[1])

    expected = {}
    for name, labels, value in exposition:
        level = "fleet_horizon" if "horizon" in labels else "fleet"
        score = name.removeprefix(f"forecast_{level}_").removesuffix("_celsius").removesuffix("_percent")
        if score in ("pairs", "bias", "mae", "rmse", "accuracy"):
            expected[f"{level}:forecast_{score}:merged", *map(labels.get, KEY)] = value
    assert len(expected) == 5 * 2 * 2 * (5 + 1)
    found = {(labels["__name__"], *map(labels.get, KEY)): value for labels, value in merged}
    assert found == pytest.approx(expected, rel=1e-9)
