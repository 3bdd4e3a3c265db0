"""Takes messages from the wire to the disk: decodes them, stamps those that have no time, records them."""

import zlib
from collections.abc import Sequence

from pipeline.core.clock import BEGINNING, MINUTE
from pipeline.core.drops import Drop, Reason
from pipeline.core.facts import Fact, Forecast, Reading
from pipeline.decode import Decoded
from pipeline.mqtt.wire import LARGEST_PACKET, REDELIVERED, RETAINED, Message
from pipeline.service.ingest_stats import IngestStats
from pipeline.store.archive import Archive, Stamped
from pipeline.store.records import Delivery, Entry

_CLOCKS_AGREE = 2 * MINUTE
_REDELIVERY_TIME = 10 * MINUTE


class Intake:
    def __init__(self, archive: Archive, stats: IngestStats) -> None:
        self.unsaved_bytes = 0
        self._archive, self._stats = archive, stats
        self._is_replay = archive.settings.clock == "event"
        self._share = None if archive.settings.share.is_all else archive.settings.share
        self._too_much = bytes(min(archive.settings.limits.payload_bytes, LARGEST_PACKET) + 1)
        self._unsaved: list[Delivery] = []
        self._unsaved_stamps: list[Stamped] = []
        self._last_stamps: dict[tuple[str, str], int] = {}

    def receive(self, messages: Sequence[Message], arrived: int, *, waited: bool) -> None:
        delivery, decode = Delivery(arrived, self._archive.units, [], []), self._archive.decoder.decode
        for message in messages:
            topic, payload, _, flags = message
            if payload is None:
                self._stats.reject(topic, self._oversize(topic, arrived))
                continue
            self.unsaved_bytes += len(payload) + 200
            is_live = not (waited or self._is_replay or flags & RETAINED)
            self._take(delivery, topic, decode(topic, payload, arrived), is_live, message)
        self._hold(delivery)

    def receive_fetched(self, label: str, decoded: Decoded, arrived: int) -> None:
        delivery = Delivery(arrived, self._archive.units, [], [])
        self._take(delivery, label, decoded, not self._is_replay, None)
        self._hold(delivery)

    def save(self) -> None:
        """Raises CannotWriteError, and then keeps everything for the next try."""
        if self._unsaved:
            self._archive.record(self._unsaved, self._unsaved_stamps)
        self._unsaved, self._unsaved_stamps, self.unsaved_bytes = [], [], 0

    def forget_stamps_before(self, time: int) -> None:
        self._last_stamps = {key: stamp for key, stamp in self._last_stamps.items() if stamp >= time}

    def _oversize(self, topic: str, arrived: int) -> Decoded:
        """The payload was never read. A stand-in tells whether the topic is ours to complain about."""
        decoded = self._archive.decoder.decode(topic, self._too_much, arrived)
        return Decoded(decoded.kind, [], [Drop(drop.reason) for drop in decoded.drops])

    def _hold(self, delivery: Delivery) -> None:
        if delivery.entries:
            self._unsaved.append(delivery)

    def _take(
        self, delivery: Delivery, topic: str, decoded: Decoded, is_live: bool, message: Message | None
    ) -> None:
        if self._share and decoded.facts:
            decoded.facts = [fact for fact in decoded.facts if self._share.has(fact.sensor)]
            decoded.drops = decoded.drops if decoded.facts else []
        is_stamped, newest = True, None
        for fact in decoded.facts:
            if isinstance(fact, Forecast):
                is_stamped &= fact.issued is not None
            elif fact.time is None:
                is_stamped = False
            elif newest is None or fact.time > newest[1]:
                newest = fact.sensor, fact.time
        if newest and is_live and abs(newest[1] - delivery.arrived) > _CLOCKS_AGREE:
            delivery.clock_offsets.append((newest[0], newest[1] - delivery.arrived))
        if not is_stamped:
            if message and self._is_repeat(message, delivery.arrived):
                _drop_all(decoded, Reason.DUPLICATE, list(decoded.facts))
            elif is_live:
                self._stamp(decoded, delivery.arrived)
            else:
                _drop_all(
                    decoded, Reason.UNKNOWN_TIME, [fact for fact in decoded.facts if _time_of(fact) is None]
                )
        if not decoded.facts:
            self._stats.reject(topic, decoded)
            return
        if decoded.drops:
            self._stats.note_drops(decoded.kind, topic, decoded.drops)
        delivery.entries.append(Entry(topic, decoded.kind, decoded.facts))

    def _is_repeat(self, message: Message, arrived: int) -> bool:
        topic, payload, packet_id, flags = message
        if not packet_id:
            return False
        checksum = zlib.crc32(payload or b"", zlib.crc32(topic.encode()))
        _, earlier, then = self._archive.stamped.get(packet_id, (0, None, BEGINNING))
        if flags & REDELIVERED and earlier == checksum and arrived - then < _REDELIVERY_TIME:
            return True
        self._archive.stamped[packet_id] = packet_id, checksum, arrived
        self._unsaved_stamps.append(self._archive.stamped[packet_id])
        return False

    def _stamp(self, decoded: Decoded, arrived: int) -> None:
        """Stamps rise for each sensor. The parts of a forecast that share a message share their stamp."""
        issued: dict[tuple[str, str], int] = {}
        for fact in decoded.facts:
            if isinstance(fact, Reading):
                fact.time = self._next_stamp(("", fact.sensor), arrived) if fact.time is None else fact.time
            elif fact.issued is None:
                key = fact.model, fact.sensor
                fact.issued = issued[key] = issued.get(key) or self._next_stamp(key, arrived)

    def _next_stamp(self, key: tuple[str, str], arrived: int) -> int:
        last = self._last_stamps.get(key, BEGINNING)
        # A stamp far ahead of the clock means that the clock was set back.
        self._last_stamps[key] = last + 1 if arrived <= last < arrived + _CLOCKS_AGREE else arrived
        return self._last_stamps[key]


def _time_of(fact: Fact) -> int | None:
    return fact.time if isinstance(fact, Reading) else fact.issued


def _drop_all(decoded: Decoded, reason: Reason, facts: Sequence[Fact]) -> None:
    lists = [values for fact in facts if isinstance(fact, Forecast) for values in fact.values.values()]
    count = sum(len(fact.values) for fact in facts if isinstance(fact, Reading))
    decoded.drop(reason, count=count + sum(len(values) - values.count(None) for values in lists))
    lost = set(map(id, facts))
    decoded.facts = [fact for fact in decoded.facts if id(fact) not in lost]
