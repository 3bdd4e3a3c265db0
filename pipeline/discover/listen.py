"""Listens to a broker for a while. A throwaway session at QoS 0 leaves a running monitor undisturbed."""

import secrets
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage, WebsocketConnectionError
from paho.mqtt.enums import MQTTErrorCode

from pipeline.core.clock import wall_time
from pipeline.core.errors import MonitorError
from pipeline.mqtt.client import connect, new_client, protocols
from pipeline.settings import Settings

MOST_TOPICS = 10_000
_MOST_BYTES = 100_000_000
_SAMPLES = 8
_ANSWER_SECONDS = 5


class Message(NamedTuple):
    payload: bytes
    retained: bool
    received: int


@dataclass
class Topic:
    count: int = 0
    latest: deque[Message] = field(default_factory=deque)


@dataclass
class Recording:
    """The last few messages of each topic, in bounded memory."""

    topics: dict[str, Topic] = field(default_factory=dict)
    left_out: int = 0
    _bytes: int = 0

    def add(self, name: str, message: Message) -> None:
        if self._bytes > _MOST_BYTES or (name not in self.topics and len(self.topics) >= MOST_TOPICS):
            self.left_out += 1
            return
        topic = self.topics.setdefault(name, Topic())
        topic.count += 1
        topic.latest.append(message)
        self._bytes += len(message.payload) + len(name) * (topic.count == 1)
        if len(topic.latest) > _SAMPLES:
            self._bytes -= len(topic.latest.popleft().payload)


def listen(settings: Settings, topic_filter: str, seconds: float) -> Recording:
    """Ctrl-C ends the wait early."""
    recording = Recording()
    answers: list[Any] = []

    def on_message(_client: Client, _data: Any, message: MQTTMessage) -> None:
        payload = bytes(message.payload[: settings.limits.payload_bytes + 1])
        recording.add(message.topic, Message(payload, bool(message.retain), wall_time()))

    client = _connect(settings)
    client.on_message = on_message
    client.on_subscribe = lambda _client, _data, _id, codes, _properties: answers.extend(codes)
    client.subscribe(topic_filter)
    deadline = time.monotonic() + seconds
    with suppress(KeyboardInterrupt):
        while (left := deadline - time.monotonic()) > 0 and not any(code.is_failure for code in answers):
            if client.loop(min(left, 1)) != MQTTErrorCode.MQTT_ERR_SUCCESS:
                raise MonitorError(f"lost the connection to {settings.mqtt.address}")
    client.disconnect()
    if answers and answers[0].is_failure:
        raise MonitorError(f"the broker refused {topic_filter} ({answers[0]}); narrow it with --topic")
    return recording


def _connect(settings: Settings) -> Client:
    cause = "no answer"
    answers: list[Any] = []
    # MQTT 3.1.1 first: it is enough here, and has no properties, some of which paho cannot decode.
    for protocol in reversed(protocols(settings.mqtt)):
        client: Client = new_client(settings.mqtt, f"inspect-{secrets.token_hex(6)}", protocol=protocol)
        client.on_connect = lambda _client, _data, _flags, code, _properties: answers.append(code)
        try:
            connect(client, settings.mqtt)
        except (OSError, WebsocketConnectionError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            break
        deadline = time.monotonic() + _ANSWER_SECONDS
        while not client.is_connected() and time.monotonic() < deadline:
            if client.loop(0.1) != MQTTErrorCode.MQTT_ERR_SUCCESS:
                break
        if client.is_connected():
            return client
        cause = str(answers.pop()) if answers else cause
    raise MonitorError(f"cannot connect to {settings.mqtt.address}: {cause}; check --broker and the login")
