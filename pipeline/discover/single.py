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


def decoder_for(settings: Settings, tree: dict[str, Any], memory: Memory | None = None) -> Decoder:
    """A decoder with the tree's `readings` and `forecasts` in place of the settings' own."""
    try:
        readings = [ReadingSource(**source) for source in tree.get("readings", ())]
        forecasts = [ForecastSource(**source) for source in tree.get("forecasts", ())]
        return Decoder(replace(settings, readings=readings, forecasts=forecasts), memory)
    except ValueError as error:
        raise InputError(str(error)) from None


def decode_as(
    settings: Settings, kind: str, source: dict[str, Any], topic: str, payload: bytes, received: int
) -> Decoded:
    """Read a message in a format, also on a topic that is not that format's usual one."""

    def decoder(**more: str) -> Decoder:
        return decoder_for(settings, {f"{kind}s": [source | more]})

    usual = {"topic": _NATIVE_TOPICS[kind]} if source["format"] == "native" else {}
    moved = moved_topics(source["format"], topic) if kind == "reading" and not usual else ()
    for place in (usual, *({"topic": pattern} for pattern in moved)):
        if (candidate := decoder(**place)).has_source(topic):
            return candidate.decode(topic, payload, received, with_past=True)
    # Settings would have to name what neither this topic nor the payload does.
    names = [{}, {"sensor": UNNAMED}]
    names += [{"model": UNNAMED}, {"sensor": UNNAMED, "model": UNNAMED}] if kind == "forecast" else []
    for name in names:
        decoded = decoder(topic="{anywhere...}", **name).decode(topic, payload, received, with_past=True)
        if decoded.facts or all(drop.reason != Reason.NO_NAME for drop in decoded.drops):
            break
    # A device's other topics, such as its last will, are not meant for us.
    return decoded if decoded.facts or kind == "forecast" or usual else Decoded("reading", [], [])
