"""A persistent subscription at QoS 1 that acknowledges only what the caller has confirmed.

`poll` moves it through the states below, in their order. Any failure leads back to DISCONNECTED.

Each connection gets a new client, and what the last one left unacknowledged is never acknowledged. Packet
ids may be reused, so an acknowledgement from an earlier connection could delete a new message.
"""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from enum import IntEnum, auto
from typing import Any

from paho.mqtt.client import ConnectFlags, WebsocketConnectionError
from paho.mqtt.reasoncodes import ReasonCode

from pipeline.core.clock import BEGINNING, SECOND, format_duration
from pipeline.core.errors import InputError
from pipeline.core.threads import in_background
from pipeline.mqtt.backlog import Backlog
from pipeline.mqtt.client import V5, V311, connect, protocols
from pipeline.mqtt.overlap import OverlapFilter
from pipeline.mqtt.session import Session, uptime
from pipeline.mqtt.tap import LiveTap
from pipeline.mqtt.wire import BulkClient, Message, new_bulk_client
from pipeline.settings import Settings

log = logging.getLogger(__name__)

_DROP_COUNTER = "$SYS/broker/publish/messages/dropped"
_RETRY_SECONDS = 1
_SILENCE_SECONDS, _TRIAL_SECONDS = 15, 3
_REMIND_SECONDS = 300


class State(IntEnum):
    DISCONNECTED = auto()
    """Waiting for the next try."""
    OPENING = auto()
    """A thread looks up the host and opens the socket."""
    LOGGING_IN = auto()
    """CONNECT is sent, and not yet answered."""
    SUBSCRIBING = auto()
    """The broker has yet to answer for some filter. It may already be sending its queue."""
    REFUSED = auto()
    """It refused some filter. Messages on the others still come."""
    SUBSCRIBED = auto()


class Subscriber:
    def __init__(
        self, settings: Settings, filters: Sequence[str], session: Session, wall: Callable[[], int]
    ) -> None:
        self.state = State.DISCONNECTED
        self.session = session
        self.messages_were_queued = False
        """Whether what `poll` last returned may come from the broker's queue, after however short a wait."""
        self.messages_waited = False
        """Whether what `poll` last returned may have waited in the broker through a long outage."""
        self.problem = "not connected yet"
        self.refused: list[str] = []
        self.sessions_lost = 0
        self.session_length: int | None = None
        """How long the broker keeps the session without us. Only MQTT 5 tells."""
        self.broker_dropped: float | None = None
        """The broker's own count of the messages that it dropped, for any client, if it publishes one."""
        self._settings, self._filters, self._wall = settings, list(filters), wall
        self._client_id = settings.mqtt.client_id or session.client_id
        self._backlog = Backlog(self._open_tap, uptime())
        self._overlap = OverlapFilter(filters)
        self._protocols = protocols(settings.mqtt)
        self._client = self._new_client()
        self._opening: Future[None] = Future()
        self._retry_at = self._complained_at = 0.0
        self._unconfirmed: list[int] = []
        """The packet ids of what `poll` has returned. `confirm` moves them to `_confirmed`."""
        self._confirmed: list[int] = []
        self._unanswered: dict[int | None, str] = {}
        """The filter of each SUBSCRIBE, by packet id."""
        self._refusal = self._complaint = ""
        self._may_ask_for_counter = True
        self._has_spoken_v5 = False

    @property
    def is_connected(self) -> bool:
        return self.state >= State.SUBSCRIBING

    @property
    def is_subscribed(self) -> bool:
        return self.state is State.SUBSCRIBED

    def poll(self, seconds: float) -> list[Message]:
        """Wait up to `seconds` for messages, and return all that have arrived."""
        if self.state is State.DISCONNECTED:
            self._start_opening(seconds)
        if self.state is State.OPENING:
            self._await_socket(seconds)
        elif self.state >= State.LOGGING_IN:
            self._send()
            self._client.wait(seconds)
            return self._receive()
        return []

    def confirm(self) -> None:
        """Call this once all that `poll` has returned is stored. It is then acknowledged."""
        self._confirmed += self._unconfirmed
        self._unconfirmed = []

    def close(self) -> None:
        self._backlog.close()
        if self.is_connected:
            self._client.acknowledge(self._confirmed)
            self._client.disconnect()

    # Connecting.

    def _start_opening(self, seconds: float) -> None:
        if (pause := self._retry_at - time.monotonic()) > 0:
            time.sleep(min(pause, seconds))
        else:
            # In a thread, since a name lookup cannot be given a time limit.
            self.state, self._opening, self._refusal = State.OPENING, in_background(self._open), ""

    def _open(self) -> None:
        self._client = self._new_client()
        connect(self._client, self._settings.mqtt, self._settings.active_period)
        self._client.last_read = time.monotonic()

    def _await_socket(self, seconds: float) -> None:
        if not wait([self._opening], seconds).done:
            return
        try:
            self._opening.result()
            self.state = State.LOGGING_IN
        # InputError: a certificate's files may be missing for a moment while they are renewed.
        except (OSError, WebsocketConnectionError, UnicodeError, InputError) as error:
            self._retry_later(getattr(error, "strerror", None) or str(error))

    def _new_client(self) -> BulkClient:
        client = new_bulk_client(self._settings, self._client_id, self._protocols[0], lasting=True)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_subscribe, client.on_unsubscribe = self._on_subscribe, self._on_unsubscribe
        return client

    def _open_tap(self) -> LiveTap:
        return LiveTap(self._settings, self._filters, self._client_id, self._client.protocol)

    @property
    def _is_trying_v5(self) -> bool:
        """Whether to take a hang-up or silence as a lack of MQTT 5. Not once MQTT 5 has worked."""
        return len(self._protocols) > 1 and not self._has_spoken_v5

    def _drop_connection(self, cause: str) -> None:
        lacks_v5 = self._refusal == "Unsupported protocol version" if self._refusal else self._is_trying_v5
        self._unconfirmed, self._confirmed = [], []
        if socket := self._client.socket():
            socket.close()
        if lacks_v5 and len(self._protocols) > 1:
            self.state, self._protocols = State.DISCONNECTED, [V311]
        else:
            self._retry_later(self._refusal or cause)

    def _retry_later(self, cause: str) -> None:
        self.state, self._protocols = State.DISCONNECTED, protocols(self._settings.mqtt)
        self._retry_at = time.monotonic() + _RETRY_SECONDS
        self.problem = f"not connected to the broker: {cause}"
        complaint = f"cannot reach the broker at {self._settings.mqtt.address}: {cause}"
        if complaint != self._complaint or time.monotonic() > self._complained_at + _REMIND_SECONDS:
            log.warning("%s; retrying every second", complaint)
            self._complaint, self._complained_at = complaint, time.monotonic()

    # While connected.

    def _send(self) -> None:
        self._client.acknowledge(self._confirmed)
        self._confirmed = []
        if self.is_connected and self._backlog.wants_ping(uptime(), not self._unconfirmed):
            self._client.ping()

    def _receive(self) -> list[Message]:
        client, backlog, pongs = self._client, self._backlog, self._client.pongs
        messages, status = client.read()
        now = uptime()
        packet_ids = [packet_id for _, _, packet_id, _ in messages if packet_id]
        # The drop counter comes at QoS 0, and so without a packet id.
        if len(packet_ids) < len(messages):
            messages = self._without_drop_counter(messages)
        if self.is_connected:
            current_at = backlog.current_at
            # While nothing is acknowledged the broker's queue cannot move, so whatever comes is live.
            if not self._unconfirmed:
                backlog.check_for_stall(now)
            self.messages_were_queued = backlog.is_catching_up
            self.messages_waited = backlog.received(messages, client.pongs > pongs, now)
            if backlog.current_at != current_at:
                self._note_empty_queue(backlog.current_at)
        self._unconfirmed += packet_ids
        silence = time.monotonic() - client.last_read
        if status or not client.socket():
            self._drop_connection(client.fault or "the connection was closed")
        elif silence > (_TRIAL_SECONDS if self._is_trying_v5 else _SILENCE_SECONDS):
            self._drop_connection("it does not answer")
        return self._overlap.first_copies(messages, now)

    def _note_empty_queue(self, moment: int) -> None:
        self.session.current_uptime, self.session.current_at = moment, self._wall() - (uptime() - moment)

    def _without_drop_counter(self, messages: list[Message]) -> list[Message]:
        for topic, payload, _, _ in messages:
            if topic == _DROP_COUNTER and payload and payload.isdigit():
                if self.broker_dropped is not None and float(payload) > self.broker_dropped:
                    log.warning("the broker has dropped messages for some client; raise max_queued_messages")
                self.broker_dropped = float(payload)
        return [message for message in messages if message[0] != _DROP_COUNTER]

    # The broker's answers, which paho passes on.

    def _on_connect(self, client: Any, _: Any, flags: ConnectFlags, reason: ReasonCode, granted: Any) -> None:
        if reason.is_failure:
            self._refusal = str(reason)
            return
        self._has_spoken_v5 = client.protocol == V5
        version = "5" if self._has_spoken_v5 else "3.1.1"
        log.info("connected to %s with MQTT %s", self._settings.mqtt.address, version)
        if self._has_spoken_v5:
            self._note_session_length(getattr(granted, "SessionExpiryInterval", None))
        self._resume_session(flags.session_present)
        self.state = State.SUBSCRIBING if self._filters else State.SUBSCRIBED
        self.problem, self._complaint, self.refused = "not subscribed yet", "", []
        # A packet for each filter, since some brokers take only a few in one.
        self._unanswered = {client.subscribe(topic, 1)[1]: topic for topic in self._filters}
        if stale := [topic for topic in self.session.filters if topic not in self._filters]:
            client.unsubscribe(stale)

    def _note_session_length(self, granted_seconds: int | None) -> None:
        asked = self._settings.active_period // SECOND * SECOND
        length = asked if granted_seconds is None else granted_seconds * SECOND
        if length < asked and length != self.session_length:
            log.warning(
                "the broker keeps our session for only %s, so a longer stop loses messages; "
                "raise its limit on session expiry to %s",
                *(format_duration(length) if length else "0s", format_duration(asked)),
            )
        self.session_length = length

    def _resume_session(self, is_present: bool) -> None:
        session = self.session
        established = f"{self._client_id} at {self._settings.mqtt.address}"
        is_ours, session.established = established == session.established, established
        if not is_ours:
            session.current_at = BEGINNING
        outage, now = session.outage(self._wall()), uptime()
        self._backlog.connected(now, outage if is_present else None)
        if is_present:
            return
        self._note_empty_queue(now)
        if is_ours:
            self.sessions_lost += 1
            has_expired = self.session_length is not None and outage > self.session_length
            remedy = "raise its limit on session expiry" if has_expired else "turn its persistence on"
            log.warning("the broker lost our session, and with it what it had queued; %s", remedy)

    def _on_subscribe(self, client: Any, _: Any, packet_id: int, codes: list[ReasonCode], __: Any) -> None:
        if (topic := self._unanswered.pop(packet_id, None)) is None:
            self._may_ask_for_counter = True
            return
        if codes[0].is_failure:
            self.refused = [*self.refused, topic]
        elif codes[0].value == 0:
            log.warning(
                "the broker grants only QoS 0 on %s, so what is sent while we are away is lost", topic
            )
        if self._unanswered:
            return
        if self.refused:
            self.problem = f"the broker refused the subscription to {', '.join(self.refused)}"
            log.error("%s; let this user read it, then restart", self.problem)
        self.state = State.REFUSED if self.refused else State.SUBSCRIBED
        # Some brokers hang up on a $SYS subscription, so it is not tried again until one is answered.
        if self._may_ask_for_counter:
            self._may_ask_for_counter = False
            client.subscribe(_DROP_COUNTER, 0)

    def _on_unsubscribe(self, *_: Any) -> None:
        self.session.filters = sorted(self._filters)

    def _on_disconnect(self, _: Any, __: Any, flags: Any, reason: ReasonCode, ___: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            self._refusal = str(reason)
