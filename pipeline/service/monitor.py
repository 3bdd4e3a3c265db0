"""The ingest loop, and the door through which other threads read the engine.

The loop owns the broker and the disk and never waits long for the engine: a message is acknowledged
once it is on disk, and reaches the engine with the next query or within a second.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from pipeline.core.clock import BEGINNING, MINUTE, wall_time
from pipeline.core.errors import MonitorError
from pipeline.decode import Decoded
from pipeline.engine import Engine
from pipeline.mqtt.subscriber import Session, Subscriber
from pipeline.service.analyst import Analyst
from pipeline.service.fetch import Fetcher
from pipeline.service.identity import load_session
from pipeline.service.ingest_stats import IngestStats
from pipeline.service.intake import Intake
from pipeline.settings import Settings
from pipeline.store.archive import Archive
from pipeline.store.database import CannotWriteError

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_DIGEST_SECONDS, _DIGEST_BYTES = 1, 4 << 20
_COMPACT_SECONDS, _COMPACT_BYTES = 600, 8 << 20
_REMEMBER_SECONDS = 10
_HELD_BYTES = 32 << 20
"""Reading stops while this much waits for the disk or for the engine."""
_STUCK_SECONDS = 60


class NotReadyError(Exception):
    """The stored data is still being restored, or ingestion has failed."""


class Monitor:
    def __init__(self, settings: Settings, wall: Callable[[], int] = wall_time) -> None:
        self.settings = settings
        self.wall = wall
        self.archive = Archive(settings, wall=wall)
        self.stats = IngestStats(wall)
        self.analyst = Analyst(self.engine)
        self.subscriber: Subscriber | None = None
        """None until the stored data is restored."""
        self.store_problem = ""
        self.fetcher = Fetcher(settings, self._hand_in)
        self._fetched: deque[tuple[str, Decoded, int, threading.Event]] = deque()
        self._awaiting_disk: list[threading.Event] = []
        self._lock = threading.Lock()
        self._is_stopping = self._is_trimming = False
        self._failure: Exception | None = None
        self._looped_at = self._digested_at = self._compacted_at = self._remembered_at = time.monotonic()
        self._remembered: object = None
        """The stage of the session on disk; None until it is there."""
        self._undigested_bytes = self._uncompacted_bytes = 0
        self._retry_at = 0.0

    # For any thread.

    @contextmanager
    def engine(self) -> Iterator[tuple[Engine, int]]:
        """The engine, up to date and locked, and the time. Take what is needed and leave."""
        if self.subscriber is None:
            raise NotReadyError
        with self._lock:
            self._digest()
            if self._failure:
                raise NotReadyError
            now = self.archive.now
            yield self.archive.engine, BEGINNING if now is None else now

    def why_unhealthy(self) -> str:
        moved_at = min(self._looped_at, self._digested_at)
        is_stuck = self.subscriber and time.monotonic() - moved_at > _STUCK_SECONDS
        return "ingestion has stopped" if self._failure or is_stuck else ""

    def why_not_ready(self) -> str:
        if self.subscriber is None:
            return "restoring the stored data"
        subscription = "" if self.subscriber.is_subscribed else self.subscriber.problem
        return self.why_unhealthy() or self.store_problem or subscription

    def stop(self) -> None:
        self._is_stopping = True

    def _hand_in(self, label: str, decoded: Decoded) -> None:
        """Returns once a fetched forecast is on disk, since the fetcher never delivers it again."""
        stored = threading.Event()
        self._fetched.append((label, decoded, self.wall(), stored))
        stored.wait()

    # For the thread that runs the loop.

    def restore(self) -> None:
        began = time.monotonic()
        # All that can be refused comes first: the restore takes long, and ends by opening the file to write.
        filters = self.archive.decoder.filters
        session = load_session(self.archive.database, filters)
        if session == self.archive.database.state("session", Session):
            self._remembered = session.stage
        subscriber = Subscriber(self.settings, filters, session, self.wall)
        self.archive.decoder.memory.update(self.archive.database.state("devices", dict) or {})
        self.archive.restore()
        engine = self.archive.engine
        engine.reports(self.archive.now or BEGINNING)
        self._intake = Intake(self.archive, self.stats)
        sizes = len(engine.sensors), len(engine.models), time.monotonic() - began
        log.info("data in %s: %d sensors and %d models restored in %.1f s", self.settings.data_dir, *sizes)
        self._looped_at = self._digested_at = time.monotonic()
        # A process that is killed every few minutes must not leave an inbox that grows for ever.
        self._compacted_at -= _COMPACT_SECONDS
        self.subscriber = subscriber

    def run(self) -> None:
        """Ingest until stopped. Any failure but a full disk ends it, so that no frozen score is served."""
        assert self.subscriber is not None
        self.fetcher.start()
        try:
            while not self._is_stopping:
                self._receive(self.subscriber)
                self._write(self.subscriber)
                self._feed_engine()
                self._looped_at = time.monotonic()
                if self._failure:
                    raise MonitorError(f"ingestion failed: {self._failure!r}") from self._failure
        except Exception as error:
            self._failure = error
            raise
        self.fetcher.stop()
        self.subscriber.close()
        self._digested_at = self._compacted_at = 0
        self._feed_engine()
        with suppress(CannotWriteError):
            self._remember(self.subscriber.session)
            self.archive.compact()

    def _receive(self, subscriber: Subscriber) -> None:
        # A session that is not on disk yet could be orphaned by a crash.
        if self._remembered is None or self._intake.unsaved_bytes + self._undigested_bytes > _HELD_BYTES:
            time.sleep(0.02)
        elif messages := subscriber.poll(_POLL_SECONDS):
            self._intake.receive(messages, self.wall(), waited=subscriber.messages_waited)
        while self._fetched:
            label, decoded, arrived, stored = self._fetched.popleft()
            self._intake.receive_fetched(label, decoded, arrived)
            self._awaiting_disk.append(stored)

    def _write(self, subscriber: Subscriber) -> None:
        now, size = time.monotonic(), self._intake.unsaved_bytes
        if now < self._retry_at:
            return
        try:
            is_new = subscriber.session.stage != self._remembered
            if is_new or self.store_problem or now > self._remembered_at + _REMEMBER_SECONDS:
                self._remember(subscriber.session)
                self._is_trimming = True
            # Before anything that needs room, since this makes room.
            self._is_trimming = self._is_trimming and self.archive.trim()
            self._intake.save()
            subscriber.confirm()
            while self._awaiting_disk:
                self._awaiting_disk.pop().set()
            self._undigested_bytes += size
            self._uncompacted_bytes += size
            if self._uncompacted_bytes > _COMPACT_BYTES or now > self._compacted_at + _COMPACT_SECONDS:
                self.archive.compact()
                self._uncompacted_bytes, self._compacted_at, self._is_trimming = 0, now, True
        except CannotWriteError as error:
            if not self.store_problem:
                log.error("%s; messages wait unacknowledged until there is room", error)
            self.store_problem = "cannot write to the data folder (disk full?); messages are not acknowledged"
            self._retry_at = now + 1
        else:
            if self.store_problem:
                log.info("the data folder can be written again")
            self.store_problem = ""

    def _remember(self, session: Session) -> None:
        archive = self.archive
        archive.database.save_state(
            session=session, trusted_time=archive.clock.trusted, devices=archive.decoder.memory
        )
        self._intake.forget_stamps_before(self.wall() - MINUTE)
        self._remembered, self._remembered_at = session.stage, time.monotonic()

    def _feed_engine(self) -> None:
        is_due = (
            self._undigested_bytes > _DIGEST_BYTES or time.monotonic() > self._digested_at + _DIGEST_SECONDS
        )
        if is_due and self._lock.acquire(blocking=False):
            try:
                self._digest()
            finally:
                self._lock.release()

    def _digest(self) -> None:
        self._undigested_bytes, self._digested_at = 0, time.monotonic()
        # A failure may have left the engine half changed.
        if not self._failure:
            try:
                self.archive.digest(self.stats.count)
            except Exception as error:
                log.exception("the engine failed")
                self._failure = error
