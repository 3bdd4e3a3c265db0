"""The short cut for plain messages gives just what the general way gives."""

import json
import random

import pytest

from pipeline.decode import Decoder
from pipeline.decode.plain import PlainReader
from pipeline.settings import parse_settings

NOW = 1_768_469_400_000
NUMBERS = [21.5, -3, 0, 1e308, 2**53 + 1, 2**70 + 1]
TIMES = [
    "2026-01-15T09:30:00Z",
    "2026-01-15 09:30",
    NOW,
    NOW / 1000 + 0.001,
    NOW * 10**6 + 999_999,
    "15.1.26",
]
ODD = [None, True, "", "21.5", "unavailable", "x" * 300, "\ud800", [], [None], [[1]], {}, 10**400, -1, 1e999]
SETTINGS = [
    {},
    {"timezone": "Asia/Tokyo", "variables": {"co2": {"unit": "ppm", "threshold": 50}}},
    {"readings": [{"topic": "sensors/{sensor}", "time_format": "%d.%m.%y", "aliases": {"a": "attic"}}]},
    {"readings": [{"topic": "sensors/{sensor}", "units": {"temperature": "fahrenheit"}}]},
    {"forecasts": [{"topic": "forecasts/{model}/{sensor}", "step": "1h"}], "limits": {"nesting": 1}},
    {"limits": {"payload_bytes": 70}},
]


def some_message(rng):
    if rng.random() < 0.5:
        topic, body = "sensors/a", {"time": rng.choice(TIMES)}
        body |= {name: rng.choice(NUMBERS) for name in ("temperature", "humidity")}
    else:
        topic, body = "forecasts/m/a", {"issued": rng.choice(TIMES), "step": rng.choice([300, "5m", 0.5])}
        body |= {name: rng.choices(NUMBERS, k=rng.choice([2, 2, 1])) for name in ("temperature", "humidity")}
        body |= {"version": "1.2"}
    body = {key: rng.choice(ODD) if rng.random() < 0.1 else value for key, value in body.items()}
    body = {key: value for key, value in body.items() if rng.random() < 0.85}
    if rng.random() < 0.1:
        body[rng.choice(["sensor", "co2", "rh", "time", "quantiles"])] = rng.choice(NUMBERS + ODD)
    return topic, json.dumps(body).encode()


@pytest.mark.parametrize("tree", SETTINGS)
def test_both_ways_agree(tree, monkeypatch):
    rng, settings, taken = random.Random(0), parse_settings(tree), []
    messages = [some_message(rng) for _ in range(3000)]
    read = PlainReader.read

    def decode_all():
        decoder = Decoder(settings)
        for topic, payload in messages:
            decoder._routes.cache_clear()  # a topic gives up the short cut after one message that it misses
            yield decoder.decode(topic, payload, NOW)

    monkeypatch.setattr(PlainReader, "read", lambda *given: taken.append(read(*given)) or taken[-1])
    quick = list(decode_all())
    monkeypatch.setattr(PlainReader, "read", lambda *_: None)
    assert quick == list(decode_all())
    assert "nesting" in str(tree) or sum(fact is not None for fact in taken) > 200
