"""Commands for a first try. Each is offered only if these settings' own decoder can read its message."""

import json
import re
import shlex
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from pipeline.core.clock import wall_time
from pipeline.core.facts import Kind
from pipeline.decode import Decoder
from pipeline.settings import Mqtt, Settings
from pipeline.settings.schema import BROKER_PORTS

_NAME = "test"
_STEP_SECONDS = 5
_LONG_AGO = 946_684_800
"""A replay's clock follows the newest reading, so a trial must not move it past the replay."""


def trial_commands(settings: Settings) -> dict[str, str]:
    """`reading` sends a reading; `pair` a forecast, and then the reading that scores it."""
    if urlsplit(settings.mqtt.url).scheme in ("ws", "wss"):
        return {}
    name, variable = next(iter(settings.variables.items()))
    low, high = variable.range or (20, 20)
    value = 21.5 if low <= 21.5 <= high else (low + high) / 2
    reading: dict[str, Any] = {name: value}
    forecast: dict[str, Any] = {"step": f"{_STEP_SECONDS}s", name: [round(value + variable.threshold / 2, 6)]}
    if settings.clock == "event":
        reading["time"], forecast["issued"] = _LONG_AGO + _STEP_SECONDS, _LONG_AGO
    read = next(_commands(settings, "reading", [reading, value]), None)
    issue = next(_commands(settings, "forecast", [forecast]), None)
    commands = {"reading": read, "pair": read and issue and f"{issue} &&\nsleep {_STEP_SECONDS} &&\n{read}"}
    return {purpose: command for purpose, command in commands.items() if command}


def _commands(settings: Settings, kind: Kind, bodies: list[Any]) -> Iterator[str]:
    decoder = Decoder(settings)
    sources = settings.readings if kind == "reading" else settings.forecasts
    for pattern in [*(source.topic for source in sources if source.topic), *decoder.filters]:
        topic = re.sub(r"\{[^}]*\}|[+#]", _NAME, pattern)
        for payload in map(json.dumps, bodies):
            decoded = decoder.decode(topic, payload.encode(), wall_time())
            # A source with a fixed name would file the made-up value under a real sensor.
            if decoded.kind == kind and {fact.sensor for fact in decoded.facts} == {_NAME}:
                yield shlex.join(["mosquitto_pub", *_address(settings.mqtt), "-t", topic, "-m", payload])


def _address(broker: Mqtt) -> Iterator[str]:
    url = urlsplit(broker.url)
    yield from ("-h", url.hostname or "", "-p", str(url.port or BROKER_PORTS[url.scheme]))
    if url.scheme == "mqtts":
        yield from ("--cafile", "CA_FILE") if broker.tls.ca_file else ("--tls-use-os-certs",)
    if broker.tls.cert_file:
        yield from ("--cert", "CERT_FILE", "--key", "KEY_FILE")
    if broker.username is not None:
        yield from ("-u", "USER", "-P", "PASSWORD")
