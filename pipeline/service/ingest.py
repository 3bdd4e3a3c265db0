"""The ingest loop: receive, store, acknowledge. It never waits for the engine, unless that is far behind."""

import threading
import time
from collections import deque
from collections.abc import Callable

from pipeline.decode import Decoded, Decoder
from pipeline.mqtt.session import Session, uptime
from pipeline.mqtt.subscriber import Subscriber
from pipeline.service.disk import DiskWriter
from pipeline.service.engine_thread import EngineThread
from pipeline.service.identity import load_session
from pipeline.service.ingest_stats import IngestStats
from pipeline.service.intake import Intake
from pipeline.store import Store

_POLL_SECONDS = 0.25
_SAVE_STATE_SECONDS = 10
_HELD_BYTES = 32 << 20
"""Reading stops while this much waits for the disk or for the engine."""


class IngestLoop:
    def __init__(
        self,
        store: Store,
        decoder: Decoder,
        engine: EngineThread,
        stats: IngestStats,
        wall: Callable[[], int],
    ) -> None:
        filters = decoder.filters
        session = load_session(store.database, filters)
        is_saved = session == store.database.state("session", Session)
        decoder.memory.update(store.database.state("devices", dict) or {})
        self.subscriber = Subscriber(store.settings, filters, session, wall)
        self.disk = DiskWriter("messages wait unacknowledged")
        self.looped_at = self._saved_at = time.monotonic()
        self._saved_stage = session.stage if is_saved else None
        """None until the session is on disk."""
        self._database, self._decoder, self._engine, self._wall = store.database, decoder, engine, wall
        has_rebooted = uptime() < (session.current_uptime or 0)
        self._intake = Intake(store, decoder, stats, wall(), has_rebooted=has_rebooted)
        self._fetched: deque[tuple[str, Decoded, int, threading.Event]] = deque()
        self._awaiting_disk: list[threading.Event] = []

    def hand_in(self, label: str, decoded: Decoded) -> None:
        """For the fetcher's threads. Returns once the forecast is on disk, since it is not fetched again."""
        stored = threading.Event()
        self._fetched.append((label, decoded, self._wall(), stored))
        stored.wait()

    def delivery_delays(self) -> dict[str, int]:
        """For any thread."""
        return self._intake.lateness.delays.copy()

    def turn(self) -> None:
        """Waits a moment for messages, then stores and acknowledges them."""
        self._receive()
        self.disk.attempt(self._store)
        self.looped_at = time.monotonic()

    def close(self) -> None:
        self.subscriber.close()
        self.disk.attempt(self._save_state)

    def _receive(self) -> None:
        is_full = self._intake.unsaved_bytes + self._engine.unloaded_bytes > _HELD_BYTES
        subscriber, messages = self.subscriber, []
        # Connecting before the session is on disk would leave it at the broker for good after a crash.
        if is_full or self._saved_stage is None:
            time.sleep(0.02)
        else:
            messages = subscriber.poll(_POLL_SECONDS)
        now = self._wall()
        self._intake.check_clock(now)
        if messages:
            waited, was_queued = subscriber.messages_waited, subscriber.messages_were_queued
            self._intake.receive(messages, now, waited=waited, was_queued=was_queued)
        while self._fetched:
            label, decoded, arrived, stored = self._fetched.popleft()
            self._intake.receive_fetched(label, decoded, arrived)
            self._awaiting_disk.append(stored)

    def _store(self) -> None:
        has_changed = self.subscriber.session.stage != self._saved_stage
        # After a failure the state is written too, which tests the disk even if no message waits.
        if has_changed or self.disk.is_failing or time.monotonic() > self._saved_at + _SAVE_STATE_SECONDS:
            self._save_state()
        size = self._intake.unsaved_bytes
        self._intake.save()
        self._engine.note_recorded(size)
        self.subscriber.confirm()
        while self._awaiting_disk:
            self._awaiting_disk.pop().set()

    def _save_state(self) -> None:
        session, lateness = self.subscriber.session, self._intake.lateness
        state = {"session": session, "devices": self._decoder.memory}
        if lateness.has_changed:
            state["streaks"] = lateness.streaks(self._wall())
        self._database.save_state(**state)
        lateness.has_changed = False
        self._intake.stamper.forget_old_stamps(self._wall())
        self._saved_stage, self._saved_at = session.stage, time.monotonic()
