"""Past a limit a message is refused and counted, and names of any kind stay text."""

import signal
import subprocess

from pipeline.core.clock import DAY, MINUTE, wall_time
from pipeline.core.facts import Forecast, Reading
from tests.support.faults import DROPPED, MESSAGES, flood
from tests.support.machine import program
from tests.support.service import message, samples
from tests.support.weather import history

NAMES = [
    'quote" back\\slash',
    "line\nERROR forged\r",
    "\x1b[2J\x07",
    "'); DROP TABLE topics; --",
    "<script>alert(1)</script>",
    "=cmd|' /c calc'!A0",
    "%s %(x)s {0} ${x}",
    "Küche 🌡 \u202e",
]


def test_each_limit_refuses_only_what_is_past_it(broker, service):
    limits = {"payload_bytes": 2000, "nesting": 5, "points": 10, "horizon": "1d", "name_length": 8}
    service.configure(limits=limits | {"sensors": 3, "models": 2, "quantiles": 1})
    service.start()
    now, facts = wall_time() - 60 * MINUTE, history(ticks=10)

    def forecast(points=1, step=5 * MINUTE, model="lstm"):
        return Forecast(model, "attic", now + points + step % 7, {"temperature": [20.0] * points}, step)

    def reading(sensor):
        return Reading(sensor, now, {"temperature": 20.0})

    def padded(size=0, depth=1):
        body = f'{{"time": {now + size + depth}, "temperature": 20, "x": {"[" * depth}{"]" * depth}}}'
        return "sensors/12345678", body.ljust(size).encode()

    at_the_limit = [forecast(10), forecast(step=DAY), reading("12345678"), forecast(model="second")]
    past_it = {
        "too_large": padded(size=2001),
        "too_deep": padded(depth=5),
        "too_many_points": message(forecast(11)),
        "too_far_ahead": message(forecast(step=DAY + 1000)),
        "name_too_long": message(reading("123456789")),
        "too_many_sensors": message(reading("fourth")),
        "too_many_models": message(forecast(model="third")),
    }
    # Too many levels cost a forecast its quantiles alone.
    topic, body = message(banded := forecast(2))
    past_it["too_many_quantiles"] = (
        topic,
        body | {"quantiles": {"temperature": {0.1: [19, 19], 0.9: [21, 21]}}},
    )
    first = [*map(message, facts[:8] + at_the_limit), padded(size=2000), padded(depth=4)]
    flood(broker, [*first, *past_it.values(), *map(message, facts[8:])])
    service.wait_for_messages(len(facts) + 6 + len(past_it))

    assert service.metric(MESSAGES, outcome="rejected") == len(past_it) - 1
    for reason in past_it:
        assert service.metric(DROPPED, reason=reason) > 0
        assert f": {reason}" in service.log.read_text()
    service.assert_scores([*facts, *at_the_limit, banded])


def test_hostile_names_stay_text(broker, service):
    service.configure(readings=[{"topic": "readings"}], forecasts=[{"topic": "forecasts"}])
    service.start()
    facts = [fact for name in NAMES for fact in history([name], ticks=4, model=name)]
    messages = [
        (
            "readings" if isinstance(fact, Reading) else "forecasts",
            message(fact)[1] | {"sensor": fact.sensor, "model": fact.sensor},
        )
        for fact in facts
    ]
    flood(broker, [*messages, ("readings", {"sensor": NAMES[1], "temperature": NAMES[1] + NAMES[2]})])
    service.wait_for_messages(len(facts) + 1)
    service.stop(signal.SIGTERM)
    service.start().assert_scores(facts)

    exposition = service.get("/metrics")[1]
    for label in ("sensor", "model"):
        assert {labels[label] for _, labels, _ in samples(exposition) if label in labels} == set(NAMES)
    lint = subprocess.run(
        [program("promtool"), "check", "metrics"], input=exposition.encode(), capture_output=True
    )
    assert lint.returncode == 0, lint.stderr
    lines = service.log.read_bytes().decode().split("\n")[:-1]
    assert any("forged" in line for line in lines)
    assert all(line.isprintable() and line[:4].isdigit() for line in lines)
