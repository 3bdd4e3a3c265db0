"""Takes messages from the wire to the inbox: decodes them, and settles all that depends on their arrival."""

from collections.abc import Sequence

from pipeline.core.clock import MINUTE
from pipeline.core.drops import Drop, Reason
from pipeline.core.facts import Fact, Forecast, Reading, unpacked
from pipeline.core.units import Units
from pipeline.decode import Decoded, Decoder
from pipeline.mqtt.wire import LARGEST_PACKET, RETAINED, Message
from pipeline.service.clock_hold import ClockHold
from pipeline.service.ingest_stats import IngestStats
from pipeline.service.lateness import Lateness, Streak
from pipeline.service.stamps import Stamper, is_stamped, time_of
from pipeline.store import Delivery, Entry, Store

_CLOCKS_AGREE = 2 * MINUTE
_BYTES_PER_MESSAGE = 200
"""Memory that a message takes beside its payload."""


class Intake:
    def __init__(
        self, store: Store, decoder: Decoder, stats: IngestStats, wall: int, *, has_rebooted: bool
    ) -> None:
        settings = store.settings
        self.unsaved_bytes = 0
        self.stamper = Stamper(store.inbox.stamped)
        self.lateness = Lateness(settings.limits, store.database.state("streaks", list[Streak]) or [])
        self._store, self._decoder = store, decoder
        self._stats, self._units = stats, settings.units
        self._is_replay = settings.clock == "event"
        self._share = None if settings.share.is_all else settings.share
        self._too_much = bytes(min(settings.limits.payload_bytes, LARGEST_PACKET) + 1)
        self._unsaved: list[Delivery] = []
        self._hold = ClockHold(settings.data_dir, wall, has_rebooted=has_rebooted)

    def receive(self, messages: Sequence[Message], arrived: int, *, waited: bool, was_queued: bool) -> None:
        """`was_queued`: they may come from the broker's queue. `waited`: they may have been there long."""
        decode = self._decoder.decode
        fresh: list[Entry] = []
        retained: list[Entry] = []
        for message in messages:
            topic, payload, _, flags = message
            if payload is None:
                self._stats.reject(topic, self._oversize(topic, arrived))
                continue
            self.unsaved_bytes += len(payload) + _BYTES_PER_MESSAGE
            if entry := self._entry_of(topic, decode(topic, payload, arrived), arrived, message):
                (retained if flags & RETAINED else fresh).append(entry)
        self._take(retained, arrived, is_live=False, was_queued=was_queued)
        is_live = not (waited or self._is_replay)
        self._take(fresh, arrived, is_live=is_live, was_queued=was_queued)

    def receive_fetched(self, label: str, decoded: Decoded, arrived: int) -> None:
        if entry := self._entry_of(label, decoded, arrived, None):
            self._take([entry], arrived, is_live=not self._is_replay, was_queued=False)

    def check_clock(self, wall: int) -> None:
        """Takes in the messages that waited for the clock, if their wait is over."""
        for held, arrived in self._hold.release(wall):
            self.unsaved_bytes += _BYTES_PER_MESSAGE
            self._deliver([held.entry], held.units, arrived, held.is_live)

    def save(self) -> None:
        """Raises CannotWriteError, and then keeps what is not yet on disk for the next try."""
        if self._unsaved or self.stamper.unsaved:
            self._store.inbox.record(self._unsaved, self.stamper.unsaved)
        self._unsaved, self.stamper.unsaved = [], []
        self._hold.save()
        self.unsaved_bytes = 0

    def _oversize(self, topic: str, arrived: int) -> Decoded:
        """The payload was never read. A stand-in tells whether the topic is ours to complain about."""
        decoded = self._decoder.decode(topic, self._too_much, arrived)
        return Decoded(decoded.kind, [], [Drop(drop.reason) for drop in decoded.drops])

    def _entry_of(self, topic: str, decoded: Decoded, arrived: int, message: Message | None) -> Entry | None:
        """None if no fact is left, and then the message is counted."""
        if self._share and decoded.facts:
            decoded.facts = [fact for fact in decoded.facts if self._share.has(fact.sensor)]
            decoded.drops = decoded.drops if decoded.facts else []
        if message and not is_stamped(decoded.facts) and self.stamper.is_repeat(message, arrived):
            decoded.drop(Reason.DUPLICATE, count=_count_values(decoded.facts))
            decoded.facts = []
        if not decoded.facts:
            self._stats.reject(topic, decoded)
            return None
        if decoded.drops:
            self._stats.note_drops(decoded.kind, topic, decoded.drops)
        for fact in decoded.facts:
            if type(fact) is Forecast:
                fact.pack()
        return Entry(topic, decoded.kind, decoded.facts)

    def _take(self, entries: list[Entry], arrived: int, *, is_live: bool, was_queued: bool) -> None:
        if entries:
            entries = self._hold.sift(entries, self._units, arrived, is_live=is_live, was_queued=was_queued)
            self._deliver(entries, self._units, arrived, is_live)

    def _deliver(self, entries: list[Entry], units: Units, arrived: int, is_live: bool) -> None:
        delivery = Delivery(arrived, units, [], [], self._store.retention.wanted)
        for entry in entries:
            if is_live:
                self._compare_with_arrival(entry.facts, delivery)
            if is_stamped(entry.facts) or self._stamp(entry, arrived, is_live):
                delivery.entries.append(entry)
        if delivery.entries:
            self._unsaved.append(delivery)

    def _compare_with_arrival(self, facts: list[Fact], delivery: Delivery) -> None:
        """Note the forecasts that are late, and a sensor whose clock is off."""
        arrived, newest, sensor = delivery.arrived, None, ""
        for fact in facts:
            if isinstance(fact, Forecast):
                if fact.issued is not None:
                    self.lateness.judge(fact, arrived)
            elif fact.time is not None and (newest is None or fact.time > newest):
                newest, sensor = fact.time, fact.sensor
        if newest is not None and abs(newest - arrived) > _CLOCKS_AGREE:
            delivery.clock_offsets.append((sensor, newest - arrived))

    def _stamp(self, entry: Entry, arrived: int, is_live: bool) -> bool:
        """Stamp the facts that have no time, or drop them if the message is not live. Is any fact left?"""
        if is_live:
            self.stamper.stamp(entry.facts, arrived)
            return True
        unstamped = [fact for fact in entry.facts if time_of(fact) is None]
        drop = Drop(Reason.UNKNOWN_TIME, count=_count_values(unstamped))
        entry.facts = [fact for fact in entry.facts if time_of(fact) is not None]
        if entry.facts:
            self._stats.note_drops(entry.kind, entry.topic, [drop])
        else:
            self._stats.reject(entry.topic, Decoded(entry.kind, [], [drop]))
        return bool(entry.facts)


def _count_values(facts: Sequence[Fact]) -> int:
    lists = [unpacked(x) for fact in facts if isinstance(fact, Forecast) for x in fact.values.values()]
    readings = sum(len(fact.values) for fact in facts if isinstance(fact, Reading))
    return readings + sum(len(values) - values.count(None) for values in lists)
