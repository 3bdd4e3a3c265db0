"""The thread that owns the engine. No other thread reads or changes it.

It restores the stored data, and then loops: load what the ingest loop has recorded, keep the store
tidy, give a job a turn. So the engine changes only while every job is paused.
"""

import gc
import logging
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future
from typing import Any, TypeVar, overload

from pipeline.core.clock import BEGINNING
from pipeline.core.errors import MonitorError
from pipeline.core.text import counted
from pipeline.core.work import Work
from pipeline.engine import Engine
from pipeline.loader import Loader
from pipeline.service.analyst import Analyst
from pipeline.service.disk import DiskWriter
from pipeline.service.jobs import JobQueue
from pipeline.service.tuning import return_free_memory

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_LOAD_SECONDS, _LOAD_BYTES = 1, 4 << 20
_FLUSH_SECONDS, _FLUSH_BYTES = 600, 8 << 20
_TRIM_SECONDS, _FILL_SECONDS = 10, 300
_FINDINGS_SECONDS = 0.5
"""How often the analyst is asked whether it has work."""
_STOP_SECONDS = 3
_LARGE_JOB_SECONDS = 1


class NotReadyError(Exception):
    """The stored data is still being restored, or the engine thread has ended."""


class EngineThread:
    def __init__(self, loader: Loader) -> None:
        self.analyst: Analyst
        """For jobs only."""
        self._engine: Engine | None = None
        self.restored = threading.Event()
        self.failure: Exception | None = None
        self.looped_at = time.monotonic()
        self.disk = DiskWriter("stored messages stay in the inbox")
        self._loader = loader
        self._jobs = JobQueue()
        self._thread = threading.Thread(target=self._run, name="engine", daemon=True)
        self._is_stopping = False
        self._upkeep: Future[None] | None = None
        # Running totals of message bytes. The ingest loop adds to the first, and this thread follows it.
        self._recorded_bytes = self._loaded_bytes = self._flushed_bytes = 0
        # All are due at once: a process that is killed every few minutes must still empty its inbox.
        self._load_at = self._flush_at = self._trim_at = self._fill_at = self._findings_at = 0.0

    # For other threads.

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> bool:
        """Returns whether the thread has ended. A restore or a stuck job is not waited for."""
        self._is_stopping = True
        self._jobs.wake()
        if self.restored.is_set():
            self._thread.join(_STOP_SECONDS)
        return not self._thread.is_alive()

    @overload
    def ask(self, job: Callable[[Engine, int], Work[Result]], *, urgent: bool = False) -> Future[Result]: ...
    @overload
    def ask(self, job: Callable[[Engine, int], Result], *, urgent: bool = False) -> Future[Result]: ...
    def ask(self, job: Callable[[Engine, int], Any], *, urgent: bool = False) -> Future[Any]:
        """Queue a job, which gets the engine and the time. A long job should be a generator.

        It sees every message that was stored before this call. Its result goes to another thread, so it
        must not refer to anything that the engine may change.
        """
        if not self.restored.is_set():
            raise NotReadyError
        return self._jobs.submit(self._as_work(job), urgent=urgent)

    def note_recorded(self, size: int) -> None:
        """For the ingest loop: this many bytes of messages were just recorded."""
        self._recorded_bytes += size
        if self.unloaded_bytes > _LOAD_BYTES:
            self._jobs.wake()

    @property
    def unloaded_bytes(self) -> int:
        return self._recorded_bytes - self._loaded_bytes

    # The thread itself.

    def _run(self) -> None:
        try:
            self._restore()
            while not (self._is_stopping or self.failure):
                self.looped_at = time.monotonic()
                if self.looped_at >= self._load_at or self.unloaded_bytes > _LOAD_BYTES:
                    self._load()
                self._keep_findings_current()
                self.disk.attempt(self._tidy_store)
                if self.looped_at >= self._fill_at:
                    self._fill_caches()
                self._jobs.run_next(timeout=min(self._load_at, self._trim_at) - time.monotonic())
            if not self.failure:
                self._load()
                self.disk.attempt(self._loader.flush)
        except Exception as error:
            self.failure = error
        self._jobs.close(NotReadyError())

    def _restore(self) -> None:
        began = time.monotonic()
        self._loader.restore()
        self._load()
        self._fill_caches()
        self.looped_at, engine = time.monotonic(), self._loader.engine
        sizes = (
            counted(len(engine.sensors), "sensor"),
            counted(len(engine.models), "model"),
            self.looped_at - began,
        )
        log.info("data in %s: %s and %s restored in %.1f s", engine.settings.data_dir, *sizes)
        self.restored.set()

    def _fill_caches(self) -> None:
        """So that a scrape, and the next start, are quick. If it fails, messages must still be stored."""
        self._fill_at = time.monotonic() + _FILL_SECONDS
        try:
            self._loader.fill_caches()
        except MonitorError:
            raise
        except Exception:
            log.exception("the scores could not be worked out")
        return_free_memory()

    def _now(self) -> int:
        now = self._loader.now
        return BEGINNING if now is None else now

    def _as_work(self, job: Callable[[Engine, int], Any]) -> Work[Any]:
        try:
            self._load()
        except Exception as error:
            # The engine may be half changed, so nothing more is answered from it.
            self.failure = error
            raise NotReadyError from error
        began, outcome = time.monotonic(), job(self._loader.engine, self._now())
        result = (yield from outcome) if isinstance(outcome, Generator) else outcome
        if time.monotonic() - began > _LARGE_JOB_SECONDS:
            return_free_memory()
        return result

    def _load(self) -> None:
        self._loaded_bytes, self._load_at = self._recorded_bytes, time.monotonic() + _LOAD_SECONDS
        self._loader.load()
        if self._engine is not self._loader.engine:
            self._engine, self.analyst = self._loader.engine, Analyst(self._loader.engine)

    def _keep_findings_current(self) -> None:
        if self.looped_at < self._findings_at or (self._upkeep and not self._upkeep.done()):
            return
        self._findings_at = self.looped_at + _FINDINGS_SECONDS
        if self.analyst.is_due(self._now()):
            self._upkeep = self._jobs.submit(self.analyst.keep_current(self._now()))

    def _tidy_store(self) -> None:
        now = time.monotonic()
        # Trimming comes first, since it makes room. While it finds more, it goes on in each loop.
        if now >= self._trim_at or self.disk.is_failing:
            self._trim_at = now + _TRIM_SECONDS
            if self._loader.trim():
                self._trim_at = now
        # This takes the first moment with no paused job, since such a job would go on with the old engine.
        if self._loader.has_many_unused_numbers and not self._jobs.has_paused_job:
            self._loader.free_sensor_numbers()
            self._load()
            gc.collect()  # the old engine's parts refer to each other
        if now >= self._flush_at or self._loaded_bytes - self._flushed_bytes > _FLUSH_BYTES:
            self._loader.flush()
            self._flushed_bytes, self._flush_at = self._loaded_bytes, now + _FLUSH_SECONDS
            self._trim_at = now
