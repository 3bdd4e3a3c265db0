"""Runs the ingest loop beside the engine thread, and tells whether both are well."""

import logging
import time
from collections.abc import Callable
from typing import Self

from pipeline.core.clock import wall_time
from pipeline.core.errors import MonitorError
from pipeline.decode import Decoder
from pipeline.loader import Loader
from pipeline.service.engine_thread import EngineThread
from pipeline.service.fetch import Fetcher
from pipeline.service.ingest import IngestLoop
from pipeline.service.ingest_stats import IngestStats
from pipeline.settings import Settings
from pipeline.store import Store

log = logging.getLogger(__name__)

_STUCK_SECONDS = 60


class Monitor:
    """Opens the data folder. One thread calls `run`; any thread may use the rest."""

    def __init__(self, settings: Settings, wall: Callable[[], int] = wall_time) -> None:
        self.settings = settings
        self._store, decoder = Store(settings), Decoder(settings)
        self.topics = decoder.filters
        self.stats = IngestStats(wall)
        self.engine = EngineThread(Loader(self._store, wall, self.stats.count))
        self._ingest = IngestLoop(self._store, decoder, self.engine, self.stats, wall)
        self.subscriber = self._ingest.subscriber
        self.delivery_delays = self._ingest.delivery_delays
        self.fetcher = Fetcher(settings, self._ingest.hand_in)
        self.ready_at = wall()
        """When it was last ready, or else when it started."""
        self._wall = wall
        self._is_stopping = False
        self.retention_warning = self._store.retention.warning()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # Closing the store under a running thread could crash it. Ending the process does no harm.
        if self.engine.stop():
            self._store.__exit__()

    def run(self) -> None:
        """Ingest until stopped. Any failure but a full disk ends it, so that no frozen score is served."""
        if self.retention_warning:
            log.warning("%s", self.retention_warning)
        self.engine.start()
        self.fetcher.start()
        while self._should_go_on():
            self._ingest.turn()
            if not self.why_not_ready():
                self.ready_at = self._wall()
        self.fetcher.stop()
        self._ingest.close()

    def stop(self) -> None:
        self._is_stopping = True

    @property
    def is_restoring(self) -> bool:
        return not self.engine.restored.is_set()

    @property
    def can_store(self) -> bool:
        return not self._ingest.disk.is_failing

    def store_size(self) -> int:
        return self._store.size()

    def why_unhealthy(self) -> str:
        moved_at = min(self._ingest.looped_at, self.engine.looped_at)
        is_stuck = not self.is_restoring and time.monotonic() - moved_at > _STUCK_SECONDS
        return "ingestion has stopped" if self.engine.failure or is_stuck else ""

    def why_not_ready(self) -> str:
        if problem := self.why_unhealthy():
            return problem
        if self.is_restoring:
            return "restoring the stored data"
        if not self.can_store:
            return "cannot write to the data folder (disk full?); messages are not acknowledged"
        return "" if self.subscriber.is_subscribed else self.subscriber.problem

    def _should_go_on(self) -> bool:
        """Raises if the engine thread has failed."""
        error = self.engine.failure
        if isinstance(error, MonitorError):
            raise error
        if error:
            log.error("the engine failed", exc_info=error)
            raise MonitorError(f"ingestion failed: {error!r}") from error
        return not self._is_stopping
