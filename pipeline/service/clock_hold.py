"""Holds messages back while the wall clock may be behind.

A computer with no battery for its clock boots at the time of its shutdown, and a time server corrects it
a little later. Until then, good messages seem to be from the future, and a stamp on arrival would be
wrong. Such messages wait here, and on disk, until the clock jumps forward or the time is up. Then they
are taken in with their arrival as the clock now has it.

A hold begins at the first start after a reboot, and when a message from the future suggests that the
clock is wrong: after a reboot, from the broker's queue after a stop, or after the clock was set back.
"""

import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct, msgpack

from pipeline.core.clock import MINUTE
from pipeline.core.units import Units
from pipeline.engine import CLOCK_SLACK
from pipeline.mqtt.session import uptime
from pipeline.service.stamps import is_stamped, time_of
from pipeline.store import Entry
from pipeline.store.database import CannotWriteError

log = logging.getLogger(__name__)

_AFTER_A_REBOOT = 2 * MINUTE
_LONGEST_HOLD = 10 * MINUTE
_JUMP = MINUTE
_MOST_BYTES = 64 << 20


class Held(Struct, array_like=True, gc=False):
    entry: Entry
    units: Units
    arrived: int
    """By `uptime`."""
    is_live: bool
    was_queued: bool


class ClockHold:
    def __init__(self, folder: Path, wall: int, *, has_rebooted: bool) -> None:
        now = uptime()
        self._file = _HeldFile(folder / "held-messages")
        self._clock_offset = wall - now
        self._watch_until = now + _LONGEST_HOLD
        self._distrusts_clock = has_rebooted
        """Whether any message from the future begins a hold, or only one from the broker's queue."""
        self._release_at = now + _AFTER_A_REBOOT if has_rebooted else 0
        """0 while there is no hold."""
        self._has_evidence = False
        self._held = self._file.read()
        self._saved_count = len(self._held)
        if self._held:
            self._resume(wall, now)

    def sift(
        self, entries: list[Entry], units: Units, arrived: int, *, is_live: bool, was_queued: bool
    ) -> list[Entry]:
        """Keep the entries that must wait, and return the others."""
        now = uptime()
        is_suspicious = now < self._watch_until and (was_queued or self._distrusts_clock)
        if is_suspicious and any(_is_from_the_future(entry, arrived) for entry in entries):
            self._note_evidence(now)
        if not self._release_at:
            return entries
        passed = []
        for entry in entries:
            if _is_from_the_future(entry, arrived) or (is_live and not is_stamped(entry.facts)):
                self._held.append(Held(entry, units, now, is_live, was_queued))
            else:
                passed.append(entry)
        return passed

    def release(self, wall: int) -> Iterator[tuple[Held, int]]:
        """Call this at each turn. Once the hold ends, it gives each message with its arrival."""
        now = uptime()
        jump, self._clock_offset = wall - now - self._clock_offset, wall - now
        if jump < -_JUMP:
            self._distrusts_clock, self._watch_until = True, now + _LONGEST_HOLD
        is_corrected = jump > _JUMP
        if not self._release_at or not (is_corrected or now >= self._release_at or self._file.is_full):
            return
        if self._held:
            cause = "the clock was corrected" if is_corrected else "the clock has not changed"
            log.info("%s; taking in the %d messages that waited for it", cause, len(self._held))
        if self._has_evidence:
            self._watch_until = 0  # or one sender's wrong clock would begin hold after hold
        held, self._held, self._saved_count, self._release_at = self._held, [], 0, 0
        self._has_evidence = False
        for one in held:
            # The stop was longer than it seemed, and a message from the queue may be as old as that.
            one.is_live &= not (is_corrected and one.was_queued)
            yield one, one.arrived + self._clock_offset

    def save(self) -> None:
        """Call this once what was released is stored. Raises CannotWriteError."""
        if len(self._held) > self._saved_count:
            self._file.append(self._held[self._saved_count :])
            self._saved_count = len(self._held)
        elif not self._held:
            self._file.delete()

    def _resume(self, wall: int, now: int) -> None:
        """The last run ended during a hold. Nothing tells any more when its messages arrived."""
        for held in self._held:
            held.arrived, held.is_live = now, False
        self._release_at = self._release_at or now
        if any(_is_from_the_future(held.entry, wall) for held in self._held):
            self._note_evidence(now)

    def _note_evidence(self, now: int) -> None:
        if not self._has_evidence:
            self._has_evidence, self._release_at = True, now + _LONGEST_HOLD
            log.warning(
                "a message is stamped ahead of this computer's clock, which may not be set yet; such "
                "messages and unstamped ones wait until the clock is corrected, for 10 minutes at most"
            )


def _is_from_the_future(entry: Entry, arrived: int) -> bool:
    return any((time_of(fact) or 0) > arrived + CLOCK_SLACK for fact in entry.facts)


class _HeldFile:
    """Lists of messages, each after its length. A crash can cut off only a list that was not acknowledged."""

    def __init__(self, path: Path) -> None:
        self._path, self._size = path, 0

    @property
    def is_full(self) -> bool:
        return self._size > _MOST_BYTES

    def read(self) -> list[Held]:
        held: list[Held] = []
        with suppress(FileNotFoundError, DecodeError), self._path.open("rb") as file:
            while length := int.from_bytes(file.read(4)):
                held += msgpack.decode(file.read(length), type=list[Held])
                self._size += 4 + length
        return held

    def append(self, held: list[Held]) -> None:
        body = msgpack.encode(held)
        try:
            with self._path.open("ab") as file:
                file.truncate(self._size)
                file.write(len(body).to_bytes(4) + body)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise CannotWriteError(f"cannot write to {self._path}: {error.strerror}") from None
        self._size += 4 + len(body)

    def delete(self) -> None:
        if self._size:
            self._path.unlink(missing_ok=True)
            self._size = 0
