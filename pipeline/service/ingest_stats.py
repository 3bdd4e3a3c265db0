"""Accounts for every message once and every dropped value, and logs each reason at most once a minute."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pipeline.core.batches import Readings
from pipeline.core.drops import Drop, Reason
from pipeline.core.facts import Kind
from pipeline.decode import Decoded
from pipeline.loader import Receipts
from pipeline.store import Entry

log = logging.getLogger(__name__)

OUTCOMES = ("accepted", "duplicate", "ignored", "rejected")
_HARMLESS = (Reason.DUPLICATE, Reason.NOT_A_FORECAST)
_LOG_EVERY_SECONDS = 60
_SHOWN = 200


@dataclass
class Dropped:
    """The values of one kind that were dropped for one reason since the start, and the latest case."""

    kind: Kind
    reason: Reason
    count: int = 0
    topic: str = ""
    detail: str = ""
    time: int = 0
    logged_at: float = -_LOG_EVERY_SECONDS


class IngestStats:
    """Safe to use from any thread."""

    def __init__(self, wall: Callable[[], int]) -> None:
        self._wall = wall
        self._lock = threading.Lock()
        self._messages: Counter[tuple[Kind, str]] = Counter()
        self._dropped: dict[tuple[Kind, Reason], Dropped] = {}

    def messages(self) -> Counter[tuple[Kind, str]]:
        with self._lock:
            return self._messages.copy()

    def dropped(self) -> list[Dropped]:
        with self._lock:
            return [replace(dropped) for dropped in self._dropped.values()]

    def reject(self, topic: str, decoded: Decoded) -> None:
        """Count a message of which no fact is left."""
        reasons = {drop.reason for drop in decoded.drops}
        outcome = "duplicate" if Reason.DUPLICATE in reasons else "rejected" if reasons else "ignored"
        self.note_drops(decoded.kind, topic, decoded.drops)
        with self._lock:
            self._messages[decoded.kind, outcome] += 1

    def count(self, entries: Sequence[Entry], receipts: Receipts) -> None:
        """Count messages by what the engine made of their facts. Those that it failed on have no receipts."""
        for entry in () if receipts else entries:
            self.note_drops(entry.kind, entry.topic, [Drop(Reason.SET_ASIDE)])
        accepted, repeated, conflicting = np.zeros((3, len(entries)), bool)
        for receipt, origins in receipts:
            accepted[origins[receipt.accepted() > 0]] = True
            for reason, counts in receipt.dropped.items():
                rows = np.flatnonzero(counts)
                if reason in (Reason.DUPLICATE, Reason.CONFLICT):
                    (repeated if reason is Reason.DUPLICATE else conflicting)[origins[rows]] = True
                kind: Kind = "reading" if isinstance(receipt.batch, Readings) else "forecast"
                drop = Drop(reason, receipt.describe(int(rows[-1])), int(counts.sum()))
                self.note_drops(kind, entries[origins[rows[-1]]].topic, [drop])
        is_reading = np.array([entry.kind == "reading" for entry in entries])
        repeated &= ~accepted & ~conflicting
        outcomes = {"accepted": accepted, "duplicate": repeated, "rejected": ~accepted & ~repeated}
        with self._lock:
            for outcome, which in outcomes.items():
                self._messages["reading", outcome] += int(np.count_nonzero(which & is_reading))
                self._messages["forecast", outcome] += int(np.count_nonzero(which & ~is_reading))

    def note_drops(self, kind: Kind, topic: str, drops: Iterable[Drop]) -> None:
        for drop in drops:
            with self._lock:
                dropped = self._dropped.setdefault((kind, drop.reason), Dropped(kind, drop.reason))
                dropped.count += drop.count
                dropped.topic, dropped.detail, dropped.time = (
                    topic[:_SHOWN],
                    drop.detail[:_SHOWN],
                    self._wall(),
                )
                if time.monotonic() - dropped.logged_at < _LOG_EVERY_SECONDS:
                    continue
                dropped.logged_at = time.monotonic()
            log.log(
                logging.INFO if drop.reason in _HARMLESS else logging.WARNING,
                "dropped from a %s on %s: %s%s; %s (%d so far)",
                *(kind, dropped.topic, drop.reason, dropped.detail and f" ({dropped.detail})"),
                *(drop.reason.remedy, dropped.count),
            )
