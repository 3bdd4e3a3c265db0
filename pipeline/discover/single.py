"""One message, offline, as the settings or a named format would read it."""

from typing import Any

from msgspec.structs import replace

from pipeline.core.drops import Reason
from pipeline.core.errors import InputError
from pipeline.decode import Decoded, Decoder
from pipeline.decode.presets.context import Memory
from pipeline.discover.guess import moved_topics
from pipeline.settings import ForecastSource, ReadingSource, Settings

_NATIVE_TOPICS = {"reading": "sensors/{sensor}", "forecast": "forecasts/{model}/{sensor}"}
UNNAMED = "unnamed"


def decoder_for(
    settings: Settings, kind: str, source: dict[str, Any], memory: Memory | None = None
) -> Decoder:
    """A decoder with this one source in place of the settings' own."""
    try:
        if kind == "reading":
            return Decoder(replace(settings, readings=[ReadingSource(**source)], forecasts=[]), memory)
        return Decoder(replace(settings, readings=[], forecasts=[ForecastSource(**source)]), memory)
    except ValueError as error:
        raise InputError(str(error)) from None


def decode_as(
    settings: Settings, kind: str, source: dict[str, Any], topic: str, payload: bytes, received: int
) -> Decoded:
    """Read a message in a format, also on a topic that is not that format's usual one."""

    def attempt(**more: str) -> Decoded:
        return decoder_for(settings, kind, source | more).decode(topic, payload, received, with_past=True)

    usual = {"topic": _NATIVE_TOPICS[kind]} if source["format"] == "native" else {}
    if decoder_for(settings, kind, source | usual).has_source(topic):
        return attempt(**usual)
    for moved in moved_topics(source["format"], topic) if kind == "reading" and not usual else ():
        if decoder_for(settings, kind, source | {"topic": moved}).has_source(topic):
            return attempt(topic=moved)
    # Settings would have to name what neither this topic nor the payload does.
    names = [{}, {"sensor": UNNAMED}]
    names += [{"model": UNNAMED}, {"sensor": UNNAMED, "model": UNNAMED}] if kind == "forecast" else []
    for name in names:
        decoded = attempt(topic="{anywhere...}", **name)
        if decoded.facts or all(drop.reason != Reason.NO_NAME for drop in decoded.drops):
            break
    # A device's other topics, such as its last will, are not meant for us.
    return decoded if decoded.facts or kind == "forecast" or usual else Decoded("reading", [], [])
