"""Gives a time to facts that came without one."""

import zlib
from collections.abc import Sequence

from pipeline.core.clock import BEGINNING, MINUTE
from pipeline.core.facts import Fact, Reading
from pipeline.mqtt.wire import REDELIVERED, Message
from pipeline.store import Stamped

_REDELIVERY_TIME = 10 * MINUTE
_CLOCK_SET_BACK = 2 * MINUTE
"""An earlier stamp that is this far ahead of the clock shows that the clock was set back."""


def time_of(fact: Fact) -> int | None:
    return fact.time if isinstance(fact, Reading) else fact.issued


def is_stamped(facts: list[Fact]) -> bool:
    for fact in facts:  # noqa: SIM110 (this runs for every message, and `all` takes longer)
        if (fact.time if isinstance(fact, Reading) else fact.issued) is None:
            return False
    return True


class Stamper:
    def __init__(self, stamped: dict[int, Stamped]) -> None:
        """`stamped` has the last unstamped message under each packet id, as stored."""
        self.unsaved: list[Stamped] = []
        self._stamped = stamped
        self._last_stamps: dict[tuple[str, str], int] = {}

    def is_repeat(self, message: Message, arrived: int) -> bool:
        """A second delivery would get a second stamp, so the engine could not tell that it is a repeat."""
        topic, payload, packet_id, flags = message
        if not packet_id:
            return False
        checksum = zlib.crc32(payload or b"", zlib.crc32(topic.encode()))
        _, earlier, then = self._stamped.get(packet_id, (0, None, BEGINNING))
        if flags & REDELIVERED and earlier == checksum and arrived - then < _REDELIVERY_TIME:
            return True
        self._stamped[packet_id] = packet_id, checksum, arrived
        self.unsaved.append(self._stamped[packet_id])
        return False

    def stamp(self, facts: Sequence[Fact], arrived: int) -> None:
        """Stamps rise for each sensor. The parts of a forecast that share a message share their stamp."""
        issued: dict[tuple[str, str], int] = {}
        for fact in facts:
            if isinstance(fact, Reading):
                fact.time = self._next_stamp(("", fact.sensor), arrived) if fact.time is None else fact.time
            elif fact.issued is None:
                key = fact.model, fact.sensor
                fact.issued = issued[key] = issued.get(key) or self._next_stamp(key, arrived)

    def forget_old_stamps(self, now: int) -> None:
        self._last_stamps = {key: stamp for key, stamp in self._last_stamps.items() if stamp >= now - MINUTE}

    def _next_stamp(self, key: tuple[str, str], arrived: int) -> int:
        last = self._last_stamps.get(key, BEGINNING)
        self._last_stamps[key] = last + 1 if arrived <= last < arrived + _CLOCK_SET_BACK else arrived
        return self._last_stamps[key]
