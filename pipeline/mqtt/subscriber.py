"""A lasting subscription at QoS 1 that acknowledges only what the caller has confirmed.

Each connection gets a new client and starts with no debts: packet ids may begin again, so an
acknowledgement from an earlier connection could delete a new message.
"""

import logging
import select
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import Any

from msgspec import Struct
from paho.mqtt.client import ConnectFlags, WebsocketConnectionError
from paho.mqtt.reasoncodes import ReasonCode

from pipeline.core.clock import BEGINNING, DAY, SECOND
from pipeline.core.errors import InputError
from pipeline.core.threads import in_background
from pipeline.mqtt.backlog import Backlog
from pipeline.mqtt.client import V5, V311, connect, new_client, protocols
from pipeline.mqtt.wire import BulkClient, Message
from pipeline.settings import Settings

log = logging.getLogger(__name__)

_DROP_COUNTER = "$SYS/broker/publish/messages/dropped"
_RETRY_SECONDS = 1
_SILENCE_SECONDS, _TRIAL_SECONDS = 15, 3
_REMIND_SECONDS = 300


class Session(Struct):
    """What must outlive the process."""

    client_id: str
    home: list[str] = []
    """The marks of the data folder that owns it."""
    established: str = ""
    """Under which client id and at which broker it was last established."""
    filters: list[str] = []
    """All that the broker may still hold for us."""
    current_at: int = BEGINNING

    @property
    def stage(self) -> tuple[str, int]:
        """Save it when this changes. On a timer alone, short outages would add up over short runs."""
        return self.established, self.current_at // (5 * SECOND)


class Subscriber:
    def __init__(
        self, settings: Settings, filters: Sequence[str], session: Session, clock: Callable[[], int]
    ) -> None:
        self.session = session
        self.is_connected = False
        self.is_subscribed = False
        self.messages_waited = False
        """Whether what `poll` last returned may have waited in the broker through a long outage."""
        self.problem = "not connected yet"
        self.refused: list[str] = []
        self.sessions_lost = 0
        self.broker_dropped: float | None = None
        self._settings, self._filters, self._clock = settings, list(filters), clock
        self._client_id = settings.mqtt.client_id or session.client_id
        self._backlog = Backlog(session.current_at)
        self._protocols = protocols(settings.mqtt)
        self._client = self._new_client()
        self._opening: Future[None] | None = None
        self._is_open = False
        self._retry_at = self._complained_at = 0.0
        self._unconfirmed: list[int] = []
        self._confirmed: list[int] = []
        self._subscription: int | None = None
        self._refusal = self._complaint = ""
        self._may_ask_for_counter = True
        self._has_spoken_v5 = False

    def poll(self, seconds: float) -> list[Message]:
        """Wait up to so long for messages, and return all that have arrived."""
        if not self._is_open:
            self._open(seconds)
            return []
        client, backlog = self._client, self._backlog
        self._send(self._clock())
        if client.is_drained and (socket := client.socket()):
            select.select([socket], [socket] if client.want_write() else [], [], seconds)
        # While nothing is acknowledged the broker's queue cannot move, so whatever comes is live.
        if not self._unconfirmed:
            backlog.check(self._clock())
        pongs = client.pongs
        messages, status = client.read()
        self.messages_waited = backlog.is_draining
        packet_ids = [message[2] for message in messages if message[2]]
        self._unconfirmed += packet_ids
        backlog.heard(len(packet_ids), client.pongs > pongs)
        self.session.current_at = backlog.current_at
        if status or not client.socket():
            self._lost(client.fault or "the connection was closed")
        elif time.monotonic() - client.last_read > (_TRIAL_SECONDS if self._is_trial else _SILENCE_SECONDS):
            self._lost("it does not answer")
        return self._without_drop_counter(messages) if len(packet_ids) < len(messages) else messages

    def confirm(self) -> None:
        """All that `poll` has returned is safe, and may be acknowledged."""
        self._confirmed += self._unconfirmed
        self._unconfirmed = []

    def close(self) -> None:
        if self.is_connected:
            self._client.acknowledge(self._confirmed)
            self._client.disconnect()

    @property
    def _is_trial(self) -> bool:
        """Whether a hang-up or silence means no MQTT 5. Once that has worked, it means a fault."""
        return len(self._protocols) > 1 and not self._has_spoken_v5

    def _send(self, now: int) -> None:
        client = self._client
        if self._backlog.holds_acknowledgements:
            client.hurry()
        else:
            client.acknowledge(self._confirmed)
            self._confirmed = []
        if self.is_connected and self._backlog.wants_ping(now, not (self._unconfirmed or self._confirmed)):
            client.ping()
        if client.want_write():
            client.loop_write()

    def _new_client(self) -> BulkClient:
        client = new_client(
            self._settings.mqtt, self._client_id, lasting=True, protocol=self._protocols[0], kind=BulkClient
        )
        assert isinstance(client, BulkClient)
        client.payload_limit = self._settings.limits.payload_bytes
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_subscribe, client.on_unsubscribe = self._on_subscribe, self._on_unsubscribe
        return client

    def _open(self, seconds: float) -> None:
        """Connect in a thread, since a name lookup cannot be given a time limit."""
        if self._opening is None:
            if (pause := self._retry_at - time.monotonic()) > 0:
                time.sleep(min(pause, seconds))
                return
            self._opening, self._refusal = in_background(self._connect), ""
        if not wait([self._opening], seconds).done:
            return
        error, self._opening = self._opening.exception(), None
        # A certificate's files may be missing for a moment while they are renewed.
        if isinstance(error, OSError | WebsocketConnectionError | UnicodeError | InputError):
            self._retry(getattr(error, "strerror", None) or str(error))
        elif error:
            raise error
        else:
            self._is_open = True

    def _connect(self) -> None:
        self._client = self._new_client()
        connect(self._client, self._settings.mqtt, max(self._settings.retention, 7 * DAY) // SECOND)
        self._client.last_read = time.monotonic()

    def _lost(self, cause: str) -> None:
        fall_back = self._refusal == "Unsupported protocol version" if self._refusal else self._is_trial
        self._is_open = self.is_connected = self.is_subscribed = False
        self._unconfirmed, self._confirmed = [], []
        if socket := self._client.socket():
            socket.close()
        if fall_back and len(self._protocols) > 1:
            self._protocols = [V311]
        else:
            self._retry(self._refusal or cause)

    def _retry(self, cause: str) -> None:
        self._protocols = protocols(self._settings.mqtt)
        self._retry_at = time.monotonic() + _RETRY_SECONDS
        self.problem = f"not connected to the broker: {cause}"
        problem = f"cannot reach the broker at {self._settings.mqtt.address}: {cause}"
        if problem != self._complaint or time.monotonic() > self._complained_at + _REMIND_SECONDS:
            log.warning("%s; retrying every second", problem)
            self._complaint, self._complained_at = problem, time.monotonic()

    def _on_connect(self, client: Any, _: Any, flags: ConnectFlags, reason: ReasonCode, __: Any) -> None:
        if reason.is_failure:
            self._refusal = str(reason)
            return
        address = self._settings.mqtt.address
        log.info("connected to %s with MQTT %s", address, "5" if client.protocol == V5 else "3.1.1")
        self.is_connected, self._complaint = True, ""
        self.problem = "not subscribed yet"
        self._has_spoken_v5 = client.protocol == V5
        established, self.session.established = self.session.established, f"{self._client_id} at {address}"
        is_ours = established == self.session.established
        self._backlog.restart()
        if not flags.session_present:
            self._backlog.mark_empty(self._clock())
        elif not is_ours:
            self._backlog.mark_waiting(BEGINNING)
        if is_ours and not flags.session_present:
            self.sessions_lost += 1
            log.warning(
                "the broker lost our session, and with it what it had queued; turn its persistence on"
            )
        if self._filters:
            self._subscription = client.subscribe([(topic, 1) for topic in self._filters])[1]
        else:
            self.is_subscribed = True
        if stale := [topic for topic in self.session.filters if topic not in self._filters]:
            client.unsubscribe(stale)

    def _on_subscribe(self, client: Any, _: Any, number: int, granted: list[ReasonCode], __: Any) -> None:
        if number != self._subscription:
            self._may_ask_for_counter = True
            return
        self.refused = [topic for topic, code in zip(self._filters, granted, strict=False) if code.is_failure]
        self.is_subscribed = not self.refused
        if self.refused:
            self.problem = f"the broker refused the subscription to {', '.join(self.refused)}"
            log.error("%s; let this user read it, then restart", self.problem)
        elif any(code.value == 0 for code in granted):
            log.warning("the broker grants only QoS 0, so messages sent while we are away are lost")
        # Some brokers hang up on a $SYS subscription, so it is not tried again until one is answered.
        if self._may_ask_for_counter:
            self._may_ask_for_counter = False
            client.subscribe(_DROP_COUNTER, 0)

    def _on_unsubscribe(self, *_: Any) -> None:
        self.session.filters = sorted(self._filters)

    def _on_disconnect(self, _: Any, __: Any, flags: Any, reason: ReasonCode, ___: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            self._refusal = str(reason)

    def _without_drop_counter(self, messages: list[Message]) -> list[Message]:
        for topic, payload, _, _ in messages:
            if topic == _DROP_COUNTER and payload and payload.isdigit():
                if self.broker_dropped is not None and float(payload) > self.broker_dropped:
                    log.warning("the broker has dropped messages for some client; raise max_queued_messages")
                self.broker_dropped = float(payload)
        return [message for message in messages if message[0] != _DROP_COUNTER]
