"""Generated bad payloads under a memory cap, with good messages among them."""

import json
import os
import random
import resource
import signal
from datetime import datetime

import pytest

from pipeline.core.clock import MINUTE, wall_time
from pipeline.settings import load_settings
from tests.chaos.form import megabytes, report, size
from tests.support.faults import MESSAGES, flood, needs_prlimit
from tests.support.oracle import assert_same, expected_rows
from tests.support.service import message
from tests.support.weather import history

CAP = 600_000_000
NOT_NUMBERS = ["null", "true", '"warm"', '""', "{}", '{"a": 1}', "[[]]", '"\\ud800"']
NOT_TIMES = ['"yesterday"', "true", "{}", "1e300", "-1e300", "NaN", "9" * 400, '"2099-01-01T00:00:00Z"']
EXTREMES = [
    *NOT_NUMBERS,
    *NOT_TIMES,
    "0",
    "-1",
    "1e-320",
    "1e38",
    "Infinity",
    str(2**63),
    str(2**64),
    "[]",
    '"1ms"',
]


def bad_message(rng, now):
    """Nothing in it can be scored, although it aims at the good sensors."""
    good = f'{{"time": {now}, "issued": {now}, "step": 60, "temperature": 20.5}}'
    kinds = [
        lambda: b"\xff" + rng.randbytes(rng.randrange(300)),
        lambda: good[: rng.randrange(len(good))],
        lambda: good.replace("20.5", rng.choice(NOT_NUMBERS)),
        lambda: good.replace(str(now), rng.choice(NOT_TIMES)),
        lambda: good.replace("temperature", f"field{rng.random()}"),
        lambda: good.replace("20.5", "[1, 2, 3]").replace(f'"time": {now}', f'"time": [{now + 1}]'),
        lambda: rng.choice(["[", '{"a":']) * rng.randrange(40, 3000),
        lambda: rng.choice(["nan", "null", "[]", "{}", "[1, 2]", "offline", "\0"]),
    ]
    huge = [
        lambda: bytes(rng.randrange(2_000_001, 5_000_000)),
        lambda: "[" + "{}," * 600_000 + "{}]",
        lambda: good.replace(f'"time": {now}, ', "").replace("20.5", "[" + "1," * 900_000 + "1]"),
    ]
    payload = rng.choice(huge if rng.random() < 0.0005 else kinds)()
    topic = rng.choice(["sensors/", "forecasts/lstm/"]) + rng.choice(
        ["attic", "cellar", f"new{rng.random()}"]
    )
    return topic, payload.encode() if isinstance(payload, str) else payload


def odd_message(rng, now):
    """Extremes in any field. Some of these are valid, so they go to a sensor and a model of their own."""
    time = now - rng.randrange(600) * MINUTE
    fields = {"time": time, "temperature": 20, "humidity": 50}
    if is_forecast := rng.random() < 0.6:
        fields = {"issued": time, "step": 300, "temperature": [20, 21], "version": "a"}
        fields |= rng.choice(
            [
                {},
                {"time": [time + MINUTE, time + 2 * MINUTE]},
                {"quantiles": {"temperature": {"0.1": [1, 2]}}},
            ]
        )
    text = json.dumps(fields)
    for part in rng.sample(["20", "21", "300", '"a"', str(time), str(time + MINUTE), '"0.1"', "[1, 2]"], 2):
        text = text.replace(f" {part}", f" {rng.choice(EXTREMES)}").replace(
            f"[{part}", f"[{rng.choice(EXTREMES)}"
        )
    return "forecasts/odd/odd" if is_forecast else "sensors/odd", text.encode()


@needs_prlimit
@pytest.mark.timeout(size(240, 1800))
def test_each_is_counted_and_the_good_ones_are_scored(broker, service):
    rng, now, rounds = random.Random(1), wall_time(), size(3, 100)
    facts = history(ticks=10 * rounds, end=now)
    # NumPy's OpenBLAS reserves 40 MB for each core, which counts against the cap although it is never used.
    service.start(env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    resource.prlimit(service.process.pid, resource.RLIMIT_DATA, (CAP, CAP))
    sent, memory = 0, []

    def send(messages):
        nonlocal sent
        flood(broker, messages)
        service.wait_for_messages(sent := sent + len(messages))
        memory.append(megabytes(service))

    def assert_good_scores():
        answer = service.scores(model="lstm")
        moment = round(datetime.fromisoformat(answer["now"]).timestamp() * 1000)
        assert_same(answer["scores"], expected_rows(facts, load_settings(service.config), moment))

    for number in range(rounds):
        messages = [*map(message, facts[40 * number :][:40]), *(bad_message(rng, now) for _ in range(1000))]
        send(rng.sample(messages, len(messages)))
    assert service.metric(MESSAGES, outcome="rejected") == 1000 * rounds
    assert service.metric(MESSAGES, outcome="accepted") == len(facts)
    service.assert_scores(facts)

    for _ in range(rounds):
        send([odd_message(rng, now) for _ in range(200)])
    assert service.metric(MESSAGES) == sent
    assert_good_scores()
    log = service.log.read_text()
    assert "Traceback" not in log
    assert log.count("\n") < size(100, 500)

    service.stop(signal.SIGKILL)
    service.start()
    assert_good_scores()
    figures = {"bad": 1000 * rounds, "good": len(facts), "with_extreme_fields": 200 * rounds}
    report(
        "Bad payloads", **figures, cap_MB=CAP // 10**6, most_MB_seen=max(memory), log_lines=log.count("\n")
    )
