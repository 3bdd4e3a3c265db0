"""Each printed remedy is followed to the letter on a real service, and must mend just what was wrong."""

import json
import re
import subprocess
from datetime import datetime

import pytest
from msgspec.structs import replace

from pipeline.core.clock import HOUR, MINUTE, wall_time
from pipeline.core.facts import Forecast, Reading
from pipeline.settings import Settings, parse_settings
from tests.support.oracle import assert_same, expected_rows
from tests.support.service import COMMAND, message
from tests.support.weather import history

STEP, TICKS = 30 * MINUTE, 90
SHED = 'shed [1]*  "a": `b`, \\ü'
"""Beside a name that it would match as a glob."""
NEIGHBOUR = SHED.replace("[1]*", "1x")
EARLIER_RULE = [{"sensor": "cellar", "variable": "humidity", "of": "readings", "offset": 2}]


def sound_history():
    end, sensors = wall_time() // HOUR * HOUR - 2 * HOUR, (SHED, NEIGHBOUR, "cellar")
    other = history(sensors, TICKS, step=STEP, end=end, model="ridge")
    return history(sensors, TICKS, step=STEP, end=end) + [one for one in other if isinstance(one, Forecast)]


def picked(facts, model=None, ticks=slice(None)):
    """The shed's readings, or one model's forecasts of it."""
    return [one for one in facts if one.sensor == SHED and getattr(one, "model", None) == model][ticks]


def with_temperature(change):
    def spoil(fact):
        given = fact.values["temperature"]
        changed = list(map(change, given)) if isinstance(fact, Forecast) else change(given)
        return replace(fact, values=fact.values | {"temperature": changed})

    return spoil


def swapped(facts, chosen, change):
    return [change(fact) if fact in chosen else fact for fact in facts]


def without_temperature(fact):
    return replace(fact, values={"humidity": fact.values["humidity"]})


def send(broker, service, facts):
    service.start()
    broker.publish([message(fact) for fact in facts])
    service.wait_for_messages(len(facts))


def notices(service, kind):
    def current():
        return json.loads(service.get("/api/insights")[1])[kind]

    return service.wait(current, "a notice")


def follow(service, text):
    """Append the block that a text holds, and restart."""
    (block,) = re.findall(r"`(corrections: \[.*?\])`", text)
    service.stop()
    with service.config.open("a") as file:
        file.write(f"{block}\n")
    service.start()


def logged(service, words):
    def lines():
        return [line for line in service.log.read_text().splitlines() if words in line]

    return service.wait(lines, words)[-1]


def assert_mended(service, right, settings):
    answer = service.scores(limit=200_000)
    now = round(datetime.fromisoformat(answer["now"]).timestamp() * 1000)
    assert_same(answer["scores"], expected_rows(right, settings, now))
    insights = json.loads(service.get("/api/insights")[1])
    assert insights["diagnoses"] == insights["faults"] == []


FAHRENHEIT, KELVIN = with_temperature(lambda x: x * 1.8 + 32), with_temperature(lambda x: x + 273.15)


@pytest.mark.parametrize(
    ("model", "ticks", "spoil"),
    [
        (None, slice(None), FAHRENHEIT),
        (None, slice(20, 50), FAHRENHEIT),
        (None, slice(60, None), KELVIN),
        ("ridge", slice(None), FAHRENHEIT),
        ("ridge", slice(None), lambda fact: replace(fact, sensor=SHED.upper())),
    ],
    ids=["fahrenheit", "mended at the source", "kelvin since", "a model's unit", "a model's name"],
)
def test_a_diagnosis(broker, service, model, ticks, spoil):
    right = sound_history()
    service.configure(corrections=EARLIER_RULE)
    send(broker, service, swapped(right, picked(right, model, ticks), spoil))
    (diagnosis,) = notices(service, "diagnoses")
    follow(service, diagnosis["message"])
    assert_mended(service, right, parse_settings({"corrections": EARLIER_RULE}))


def test_a_name_that_every_model_has_wrong(broker, service):
    right = sound_history()
    wrong = picked(right, "lstm") + picked(right, "ridge")
    send(broker, service, swapped(right, wrong, lambda fact: replace(fact, sensor=f"my {SHED}")))
    (diagnosis,) = notices(service, "diagnoses")
    follow(service, diagnosis["message"])
    assert_mended(service, right, Settings())


@pytest.mark.parametrize(
    ("kind", "ticks", "value"),
    [
        ("stuck", slice(27, 81), 17.5),
        ("out_of_range", slice(81, None), -127),
        ("spiking", slice(61, 81, 5), 55),
    ],
)
def test_a_sensor_fault(broker, service, kind, ticks, value):
    facts = sound_history()
    bad = picked(facts, None, ticks)
    send(broker, service, swapped(facts, bad, with_temperature(lambda _: value)))
    (fault,) = notices(service, "faults")
    assert fault["fault"] == kind
    status, detail = service.get(
        "/page/detail", model="lstm", sensor=SHED, variable="temperature", window="7d"
    )
    assert status == 200, detail
    follow(service, json.loads(detail)["remedy"]["advice"])
    assert_mended(service, swapped(facts, bad, without_temperature), Settings())


def test_a_trial_is_excluded_without_a_settings_file(broker, service, cleanup):
    right = sound_history()
    trial = Forecast("lstm", "test", wall_time() - 2 * HOUR, {"temperature": [9999.0]}, STEP)
    flags = "--broker", broker.url, "--listen", f"127.0.0.1:{service.port}", "--data-dir", service.data_dir

    def run(*more):
        log = cleanup.enter_context(service.log.open("a"))
        service.process = subprocess.Popen(
            [*COMMAND, "run", *flags, *more], cwd=service.log.parent, stderr=log
        )
        service.wait(lambda: service.log.read_text().count("serving on") == 1 + bool(more))
        service.wait_until_ready()

    run()
    broker.publish([message(fact) for fact in [*right, trial]])
    service.wait_for_messages(len(right) + 1)
    notices(service, "diagnoses")
    line = logged(service, "forecasts 'test'")
    name, flag = re.search(r"save it as (\S+), .* with (-c \S+) added", line).groups()
    (service.log.parent / name).write_text(re.search(r"`(corrections: .*)`", line)[1])
    service.stop()
    run(*flag.split())
    assert_mended(service, right, Settings())
    for path in ("/metrics", "/api/scores", "/api/insights", "/page/overview"):
        status, text = service.get(path)
        assert (status, '"test"' in text) == (200, False)


def test_a_step_that_is_too_short(broker, service):
    right = history(ticks=12, step=HOUR, end=wall_time() - HOUR)
    forecasts = [fact for fact in right if isinstance(fact, Forecast)]

    def spoil(fact):
        return replace(fact, step=1000, times=[fact.issued + number * HOUR for number in (1, 2, 3)])

    send(broker, service, swapped(right, forecasts, spoil))
    (diagnosis,) = notices(service, "diagnoses")
    model, step = re.search(r'give "(.*)" `step: (.*)` under `models`', diagnosis["message"]).groups()
    service.stop()
    service.configure(models={model: {"step": step}})
    assert_mended(service.start(), right, Settings())


def test_a_rule_that_matches_nothing_is_told_until_it_does(broker, service):
    facts = history(ticks=6)
    send(broker, service, facts)
    rules = [{"sensor": "attic", "exclude": True}, {"sensor": "loft", "exclude": True}]
    service.stop()
    service.configure(corrections=rules)
    (diagnosis,) = notices(service.start(), "diagnoses")
    assert diagnosis["seen"] == "No reading and no forecast matches corrections[1] (sensor: loft)"
    logged(service, diagnosis["message"])
    (notice,) = json.loads(service.get("/page/overview")[1])["diagnoses"]
    assert notice["seen"] == diagnosis["seen"] + "."
    broker.publish([message(Reading("loft", wall_time(), {"temperature": 20}))])
    service.wait_for_messages(1)
    assert_mended(service, [fact for fact in facts if fact.sensor != "attic"], Settings())
