"""A second, temporary connection to the broker. It has no queue, so all that it receives is live."""

import logging
import secrets
import time
from collections.abc import Sequence
from typing import Any

from paho.mqtt.client import ConnectFlags, WebsocketConnectionError
from paho.mqtt.enums import MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from pipeline.core.errors import InputError
from pipeline.core.threads import in_background
from pipeline.mqtt.client import connect
from pipeline.mqtt.wire import BulkClient, Message, new_bulk_client
from pipeline.settings import Settings

log = logging.getLogger(__name__)

_ANSWER_SECONDS = 5


class LiveTap:
    """Connects in the background. Until it has, and after it has failed, `read` returns nothing."""

    def __init__(
        self, settings: Settings, filters: Sequence[str], client_id: str, protocol: MQTTProtocolVersion
    ) -> None:
        self.has_failed = False
        self._settings, self._protocol = settings, protocol
        # Keep the subscriber's prefix, which access rules may match. MQTT guarantees only 23 characters.
        self._client_id = client_id[:11] + secrets.token_hex(6)
        self._opening = in_background(self._open, filters)

    def read(self, seconds: float = 0) -> list[Message]:
        """Wait up to `seconds` for messages, and return all that have arrived."""
        if self.has_failed or not self._opening.done():
            return []
        try:
            client = self._opening.result()
            messages = _read(client, seconds)
        except (OSError, WebsocketConnectionError, UnicodeError, InputError) as error:
            self.has_failed = True
            log.warning("no second connection to tell live messages from queued ones: %s", error)
            return []
        client.loop_misc()  # the keep-alive
        return messages

    def close(self) -> None:
        self._opening.add_done_callback(lambda opened: opened.exception() or opened.result().disconnect())

    def _open(self, filters: Sequence[str]) -> BulkClient:
        # Some brokers replace the client id with the user's name. A clean start would then wipe the
        # subscriber's own session, so first ask whether this new id has one.
        probe, has_session = self._connect(self._settings.active_period)
        probe.disconnect()
        if has_session:
            raise ConnectionError("the broker gives this user only one session")
        client, _ = self._connect(0)
        for topic in filters:
            client.subscribe(topic, 0)
        return client

    def _connect(self, session_length: int) -> tuple[BulkClient, bool]:
        """A connected client, and whether the broker had a session for it."""
        answers: list[tuple[ConnectFlags, ReasonCode]] = []

        def on_connect(_client: Any, _data: Any, flags: ConnectFlags, reason: ReasonCode, _: Any) -> None:
            answers.append((flags, reason))

        client = new_bulk_client(self._settings, self._client_id, self._protocol, lasting=session_length > 0)
        client.on_connect = on_connect
        connect(client, self._settings.mqtt, session_length)
        deadline = time.monotonic() + _ANSWER_SECONDS
        while not answers:
            if time.monotonic() > deadline:
                raise ConnectionError("the broker does not answer")
            _read(client, 0.1)
        return client, answers[0][0].session_present


def _read(client: BulkClient, seconds: float) -> list[Message]:
    client.wait(seconds)
    messages, status = client.read()
    if status or not client.socket():
        raise ConnectionError(client.fault or "the broker refused or closed it")
    return messages
