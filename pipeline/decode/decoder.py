"""Hands each message to the source that its topic belongs to."""

import logging
from collections.abc import Iterable
from functools import lru_cache

from pipeline.core.clock import BEGINNING
from pipeline.core.drops import Reason
from pipeline.core.facts import Kind
from pipeline.decode.outcome import Decoded
from pipeline.decode.presets import check_formats
from pipeline.decode.presets.context import Memory
from pipeline.decode.reader import Route, SourceReader
from pipeline.settings import Pairing, ReadingSource, Settings
from pipeline.settings.topics import fewest_filters

log = logging.getLogger(__name__)

Routes = list[tuple[SourceReader, Route]]
_CACHED_TOPICS = 65_536
_MOST_LOG_LINES = 50


class Decoder:
    """
    >>> from pipeline.settings import parse_settings
    >>> Decoder(parse_settings({})).decode("sensors/attic", b'{"temperature": "21.4"}', 0).facts
    [Reading(sensor='attic', time=None, values={'temperature': 21.4})]
    """

    def __init__(self, settings: Settings, memory: Memory | None = None) -> None:
        check_formats(settings)
        self._logged: list[frozenset[str]] = []
        self.memory = {} if memory is None else memory
        """What devices said of themselves, such as their units and probes. Keep it across restarts."""
        self._readings = [SourceReader(source, settings, self.memory) for source in settings.readings]
        self._forecasts = [SourceReader(source, settings, self.memory) for source in settings.forecasts]
        self._readers = self._readings + self._forecasts
        self.filters = fewest_filters(x for reader in self._readers for x in reader.filters)
        """To subscribe to."""
        self._share = settings.share
        self._longest_topic = 4 * settings.limits.name_length + 256
        self._routes = lru_cache(_CACHED_TOPICS)(self._find_routes)

    def decode(self, topic: str, payload: bytes, received: int, *, with_past: bool = False) -> Decoded:
        """Never raises. `received` settles the hour that a clock change repeats; it stamps nothing.

        `with_past` keeps the hours before `received` in a weather service's document that has no issue time.
        """
        if len(topic) > self._longest_topic:
            decoded = Decoded("reading", [], [])
            decoded.drop(Reason.NAME_TOO_LONG, f"a topic of {len(topic)} characters")
            return decoded
        kind, routes = self._routes(topic)
        decoded = Decoded(kind, [], [])
        for reader, route in routes:
            reader.read(route, payload, received, decoded)
            if route.needs_mapping:
                reader.leave_out_past(decoded, BEGINNING if with_past else received)
        if routes and routes[0][1].passed_over:
            decoded.passed_over = frozenset.intersection(*[route.passed_over for _, route in routes])
            if len(self._logged) < _MOST_LOG_LINES and (new := decoded.passed_over.difference(*self._logged)):
                self._logged.append(new)
                log.info("passed over on %.200r: %.500s; `fields` can map them", topic, sorted(new))
        return decoded

    def has_source(self, topic: str) -> bool:
        return any(reader.route(topic) for reader in self._readers)

    def pairing_for(self, topics: Iterable[str]) -> Pairing | None:
        """The pairing of the first readings source that any of a sensor's topics belongs to."""
        heard = {reader for topic in topics for reader, _ in self._routes(topic)[1]}
        for reader in self._readings:
            if reader in heard and isinstance(reader.source, ReadingSource):
                return reader.source.pairing or reader.preset.pairing
        return None

    def _find_routes(self, topic: str) -> tuple[Kind, Routes]:
        """Where sources of both kinds match, the more exact pattern wins."""
        readings, forecasts = _first(self._readings, topic), _first(self._forecasts, topic)
        is_forecast = _exactness(forecasts, topic) > _exactness(readings, topic)
        # If the topic names another monitor's sensor, the payload is not even parsed.
        return "forecast" if is_forecast else "reading", [
            (reader, route)
            for reader, route in (forecasts if is_forecast else readings)
            if not route.ignored and (not route.sensor or self._share.has(route.sensor))
        ]


def _first(readers: list[SourceReader], topic: str) -> Routes:
    """The first source that matches, and any that repeat its `topic` to read more from the same message.

    A preset's default topics give way to a fixed prefix: ESPHome's, for one, also match Home Assistant's.
    """
    routes = [(reader, route) for reader in readers if (route := reader.route(topic))]
    if len(routes) < 2:
        return routes
    written = [reader.source.topic for reader, _ in routes]
    chosen = written[0] or next((text for text in written if text and text[0] not in "+#{"), None)
    return [entry for entry in routes if entry[0].source.topic == chosen] if chosen else routes[:1]


def _exactness(routes: Routes, topic: str) -> int:
    if not routes:
        return -1
    return max((x.fixed_levels for x in routes[0][0].patterns if x.match(topic) is not None), default=0)
