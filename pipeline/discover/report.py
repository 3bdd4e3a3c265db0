"""For each topic heard: what the settings read from it, or which source would."""

import json
from dataclasses import dataclass, field
from functools import lru_cache

import yaml

from pipeline.core.clock import HOUR, MINUTE
from pipeline.core.drops import Reason
from pipeline.core.errors import InputError
from pipeline.core.facts import Forecast, Kind, Reading
from pipeline.core.units import unit_named
from pipeline.decode import Decoded, Decoder
from pipeline.decode.presets.context import Memory
from pipeline.discover.guess import Guesser, Source
from pipeline.discover.listen import Message, Recording, Topic
from pipeline.discover.preview import preview_of
from pipeline.discover.single import decoder_for
from pipeline.discover.suggestion import Match, suggest
from pipeline.settings import Settings

_ZONE_GRAIN = 15 * MINUTE
_TRANSIT = MINUTE
_MOST_PRESETS = 32
_ODD_ZONES = {
    -3.5: "America/St_Johns",
    -2.5: "America/St_Johns",
    3.5: "Asia/Tehran",
    4.5: "Asia/Kabul",
    5.5: "Asia/Kolkata",
    5.75: "Asia/Kathmandu",
    6.5: "Asia/Yangon",
    9.5: "Australia/Darwin",
    10.5: "Australia/Adelaide",
}


@dataclass
class TopicReport:
    topic: str
    messages: int
    outcome: str
    """read, readable (with a suggested source), rejected, ignored or unknown."""
    notes: list[str] = field(default_factory=list)


class BrokerReport:
    def __init__(self, settings: Settings, recording: Recording) -> None:
        self._settings = settings
        self._memory: Memory = {}
        self._own = Decoder(settings, self._memory)
        self._guesser = Guesser(settings, recording)
        self._decoder = lru_cache(256)(lambda tree: decoder_for(settings, json.loads(tree), self._memory))
        self._sensors: set[str] = set()
        self._kinds_read: set[Kind] = set()
        self._matches: list[Match] = []
        self._adopted: list[Decoder] = []
        discovery_first = sorted(recording.topics, key=lambda name: (not name.endswith("/config"), name))
        # Two passes, so that each topic is read with the formats, units and names that the others gave.
        for _ in range(2):
            self._matches.clear()
            self.topics = [self._examine(name, recording.topics[name]) for name in discovery_first]
            presets = dict.fromkeys(
                json.dumps({"readings": [match.source]})
                for match in self._matches
                if match.kind == "reading" and "format" in match.source
            )
            self._adopted = list(map(self._decoder, list(presets)[:_MOST_PRESETS]))
        self.topics.sort(key=lambda topic: topic.topic)
        self.suggestion = suggest(self._matches, self._kinds_read, settings, self._memory)

    def suggestion_as_yaml(self) -> str:
        return yaml.safe_dump(self.suggestion, sort_keys=False, allow_unicode=True, width=200)

    def _examine(self, name: str, topic: Topic) -> TopicReport:
        decoded, message = _best(self._own, name, topic)
        if decoded.facts:
            self._kinds_read.add(decoded.kind)
            notes = self._describe(decoded, message, _skew(decoded, message))
            if "fahrenheit" in map(unit_named, self._guesser.stated_units.get(name, {}).values()):
                notes.append("its discovery message says °F; if that is not converted above, set `units`")
            return TopicReport(name, topic.count, "read", notes)
        claimed = self._own.has_source(name) or self._is_passed_over(name, topic)
        if decoded.drops or not claimed:
            fullest = max((message.payload for message in topic.latest), key=len)
            for kind, sources in self._guesser.guesses(name, fullest, self._sensors):
                if notes := [note for source in sources for note in self._try(kind, source, name, topic)]:
                    return TopicReport(name, topic.count, "readable", notes)
        if decoded.drops:
            return TopicReport(name, topic.count, "rejected", self._describe(decoded, message, 0))
        if claimed or self._guesser.is_housekeeping(name):
            return TopicReport(name, topic.count, "ignored")
        sample = message.payload[:60].decode(errors="replace")
        note = f"no source matches, and no variable shows in: {sample}"
        return TopicReport(name, topic.count, "unknown", [note])

    def _is_passed_over(self, name: str, topic: Topic) -> bool:
        """Whether a suggested format knows this topic and leaves it out, as it should a relay's own heat."""
        results = [_best(decoder, name, topic)[0] for decoder in self._adopted if decoder.has_source(name)]
        return bool(results) and not any(decoded.facts or decoded.drops for decoded in results)

    def _try(self, kind: Kind, source: Source, name: str, topic: Topic) -> list[str]:
        def read(**more: str) -> tuple[Decoded, Message]:
            return _best(self._decoder(json.dumps({f"{kind}s": [source | more]})), name, topic)

        try:
            decoded, message = read()
        except InputError:  # a topic that cannot be written as a pattern
            return []
        wants_unit = not decoded.facts and any(drop.reason is Reason.WRONG_UNIT for drop in decoded.drops)
        if wants_unit and "format" in source and "units" not in source:
            fahrenheit = source | {"topic": name, "units": {"temperature": "fahrenheit"}}
            notes = self._try(kind, fahrenheit, name, topic)
            return notes and [*notes, "it states no unit, and seems too hot for Celsius; check `units`"]
        # A stamped reading also parses as a one-point forecast, so these must have points in the future.
        needs_future = kind == "forecast" and source.get("format", "pandas") == "pandas"
        if not decoded.facts or (needs_future and not _looks_ahead(decoded, message)):
            return []
        skew, zone = _skew(decoded, message), ""
        if skew and self._settings.timezone == "UTC":
            fitting = _ODD_ZONES.get(skew / HOUR, f"Etc/GMT{-skew // HOUR:+d}")
            if (again := read(timezone=fitting)[0]).facts and not _skew(again, message):
                decoded, skew, zone = again, 0, fitting
        self._matches.append(Match(kind, source, zone, name, message, decoded.facts))
        notes = self._describe(decoded, message, skew)
        if zone:
            notes.append(f"{zone} fits its clock today; write your own zone, to follow summer time")
        if kind == "forecast" and "sensor" in source:
            notes.append("set its `sensor` to the one that it is scored against")
        return notes

    def _describe(self, decoded: Decoded, message: Message, skew: int) -> list[str]:
        oldest = message.received - self._settings.retention
        notes = preview_of(decoded, self._settings, message.received, oldest).lines()
        notes = [*notes[:4], f"and {len(notes) - 4} more"] if len(notes) > 5 else notes
        self._sensors.update(fact.sensor for fact in decoded.facts if isinstance(fact, Reading))
        stamps = [fact.time if isinstance(fact, Reading) else fact.issued for fact in decoded.facts]
        if message.retained and None in stamps:
            notes.append("this retained copy has no time and would be dropped; live messages count")
        if skew:
            notes.append(f"its clock is {skew / HOUR:+g} h from this one; set the source's timezone")
        return notes


def _best(decoder: Decoder, name: str, topic: Topic) -> tuple[Decoded, Message]:
    """The latest message that gives facts, or else drops, or else anything."""
    results = [(decoder.decode(name, message.payload, message.received), message) for message in topic.latest]
    return max(reversed(results), key=lambda result: (bool(result[0].facts), bool(result[0].drops)))


def _skew(decoded: Decoded, message: Message) -> int:
    """The zone offset that a live reading's stamp seems to be out by, or 0."""
    fact = decoded.facts[0]
    if message.retained or not isinstance(fact, Reading) or fact.time is None:
        return 0
    skew = round((fact.time - message.received) / _ZONE_GRAIN) * _ZONE_GRAIN
    fits = abs(fact.time - message.received - skew) < _TRANSIT and -12 * HOUR <= skew <= 14 * HOUR
    return skew if fits else 0


def _looks_ahead(decoded: Decoded, message: Message) -> bool:
    fact = decoded.facts[0]
    if not isinstance(fact, Forecast) or fact.times is None or fact.issued is not None:
        return True
    return len(fact.times) > 1 and max(fact.times) > message.received
