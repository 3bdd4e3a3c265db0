"""What a preset is made of."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from pipeline.decode.native import Record
from pipeline.decode.presets.context import Context
from pipeline.settings import Pairing

METRIC = {"temperature": "celsius", "humidity": "percent"}


@dataclass(frozen=True)
class Preset:
    """A source's settings, written out for one format."""

    topics: tuple[str, ...] = ()
    """Where the format publishes by default. The first match gives the captures."""
    ignore: tuple[str, ...] = ()
    """Topics among those that carry no data."""
    other_topics: tuple[str, ...] = ()
    """Where it publishes with common options, for `inspect` to suggest."""
    discovery: str | None = None
    """Where it describes itself. This is listened to whatever the source's topic."""
    reshape: Callable[[Any, Context], Iterable[Record]] | None = None
    """For what paths cannot say. It may assume the format's shape: an exception means `malformed`."""
    each: str | None = None
    """Where the records are; a document without this path is a record itself."""
    fields: dict[str, str] = field(default_factory=dict)
    """Paths to try in turn, parted by spaces. Those under `*` serve any variable, with `{}` for its name."""
    units: dict[str, str] = field(default_factory=METRIC.copy)
    model: str | None = None
    pairing: Pairing | None = None
    shares_topics: bool = False
    """Other devices share these topics, so a message with no variable is ignored, not rejected."""
    starts_in_1970: bool = False
    """The device counts from 1970 until it has been told the time."""
    is_weather_service: bool = False
    """Documents begin before their issue time as a matter of course."""
