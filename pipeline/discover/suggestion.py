"""The sources that `inspect` suggests, put together so that each topic reads as it did on its own."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import msgspec

from pipeline.core.facts import Fact, Kind
from pipeline.decode.presets.context import Memory
from pipeline.discover.guess import Source
from pipeline.discover.listen import Message
from pipeline.discover.single import decoder_for
from pipeline.settings import Settings
from pipeline.settings.topics import Pattern


@dataclass
class Match:
    """A source, and what it read from one topic's message."""

    kind: Kind
    source: Source
    zone: str
    """The time zone in which the device's stamps are right; empty if they need none."""
    topic: str
    message: Message
    facts: list[Fact]


def suggest(matches: list[Match], in_use: set[Kind], settings: Settings, memory: Memory) -> dict[str, Any]:
    """Settings to add. A list replaces the default one, so the default source is repeated if in use."""
    tree: dict[str, Any] = {}
    default = Settings()
    if matches and settings.mqtt.address != default.mqtt.address:
        tree["mqtt"] = {"url": settings.mqtt.address}
    for kind, key in (("reading", "readings"), ("forecast", "forecasts")):
        if own := [match for match in matches if match.kind == kind]:
            keeps_default = kind in in_use and getattr(settings, key) == getattr(default, key)
            tree[key] = [{"topic": getattr(default, key)[0].topic}] * keeps_default + _sources(own)
            # The first match wins, so an exact topic goes before a pattern.
            tree[key].sort(key=lambda source: not set("{#").isdisjoint(source.get("topic", "#")))
    decoder = decoder_for(settings, tree, memory)
    for match in matches:
        if match.source.get("topic") == match.topic and "format" not in match.source:
            continue  # it stands first and has a zone of its own
        # One source may take another's topic, and devices of one format may keep different zones.
        if decoder.decode(match.topic, match.message.payload, match.message.received).facts != match.facts:
            tree[f"{match.kind}s"].insert(0, _for_one_topic(match, settings))
    return tree


def _sources(matches: list[Match]) -> list[Source]:
    """Each once, with the commonest zone among the devices of its format."""
    zones: dict[str, Counter[str]] = {}
    for match in matches:
        if match.zone:
            zones.setdefault(_family(match.source), Counter())[match.zone] += 1
    sources = {msgspec.json.encode(match.source): match.source for match in matches}
    commonest = {family: {"timezone": counts.most_common(1)[0][0]} for family, counts in zones.items()}
    return [source | commonest.get(_family(source), {}) for source in sources.values()]


def _family(source: Source) -> str:
    return str(source.get("format") or source["topic"])


def _for_one_topic(match: Match, settings: Settings) -> Source:
    source = match.source | {"topic": match.topic, "timezone": match.zone or settings.timezone}
    if match.source.get("topic", match.topic) != match.topic:  # its name was in a capture
        captures = Pattern(match.source["topic"]).match(match.topic) or {}
        source.setdefault("sensor", captures.get("sensor", match.facts[0].sensor))
    return source
