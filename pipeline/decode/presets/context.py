"""What a preset is made of, and what it knows besides the document: settings, topic and earlier messages."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from pipeline.core.clock import BEGINNING, DAY
from pipeline.core.drops import Reason
from pipeline.core.units import HOTTEST_AIR
from pipeline.core.vocabulary import Vocabulary
from pipeline.decode.native import Record
from pipeline.decode.outcome import UnusableError
from pipeline.decode.values import parse_number
from pipeline.settings import Pairing

Memory = dict[str, Any]
"""What earlier messages said. It is JSON, to be stored, and bounded: the oldest entries make room."""

_MEMORY_SIZE = 50_000
_HOTTEST_FAHRENHEIT = 135
_PROBE_RESET = 85  # what a DS18B20 reads after losing power
_SUSPECT_FOR = 7 * DAY
_METRIC = {"temperature": "celsius", "humidity": "percent"}


@dataclass(slots=True)
class Context:
    variables: dict[str, str]
    """With the unit of each."""
    units: dict[str, str]
    """As the source sets them."""
    fields: dict[str, list[str]]
    """As the source sets them."""
    vocabulary: Vocabulary
    memory: Memory
    # Of the message in hand.
    topic: str = ""
    captures: dict[str, str] = field(default_factory=dict)
    received: int = 0
    variable: str | None = None
    """What a bare value is, if the source or the topic says."""

    @property
    def device(self) -> str:
        return self.captures.get("sensor", self.topic)

    def recall(self, what: str, about: str, otherwise: Any = None) -> Any:
        return self.memory.get(f"{what} {about}", otherwise)

    def remember(self, what: str, about: str, value: Any) -> None:
        if len(self.memory) >= _MEMORY_SIZE:
            for key in list(islice(self.memory, _MEMORY_SIZE // 10)):
                del self.memory[key]
        key = f"{what} {about}"
        self.memory.pop(key, None)
        self.memory[key] = value

    def has_values(self, record: Record) -> bool:
        mapped = (path.partition(".")[0] for name in self.variables for path in self.fields.get(name, ()))
        return not record.keys().isdisjoint(self.variables) or any(key in record for key in mapped)

    def has_several(self, probes: dict[str, Record]) -> bool:
        """Whether two probes of this device have ever measured the same variable, and so need names.

        It is remembered, or the probe that is left when one fails would be renamed to the device.
        """
        measured = [variable for keys in probes.values() for variable in self.variables if variable in keys]
        if len(set(measured)) < len(measured):
            self.remember("several probes", self.device, True)
        return bool(self.recall("several probes", self.device))

    def refuse_fahrenheit(self, variable: str, values: Iterable[Any]) -> None:
        """For values that state no unit. Once too hot for Celsius, a topic is refused for a week."""
        numbers = [number for number in map(parse_number, values) if number is not None]
        if not numbers or variable in self.units or self.variables.get(variable) != "celsius":
            return
        hottest = max(numbers)
        if HOTTEST_AIR < hottest < _HOTTEST_FAHRENHEIT and hottest != _PROBE_RESET:
            self.remember("too hot", self.topic, self.received)
        was_too_hot = self.recall("too hot", self.topic, BEGINNING) > self.received - _SUSPECT_FOR
        if hottest > HOTTEST_AIR or was_too_hot:
            raise UnusableError(
                Reason.WRONG_UNIT, f"{variable} has been over {HOTTEST_AIR}, in no known unit"
            )


@dataclass(frozen=True)
class Preset:
    """A source's settings, written out for one format."""

    topics: tuple[str, ...] = ()
    """Where the format publishes by default. The first match gives the captures."""
    ignore: tuple[str, ...] = ()
    """Topics among those that carry no data."""
    other_topics: tuple[str, ...] = ()
    """Where it publishes with common options, for `inspect` to suggest."""
    marks: tuple[bytes, ...] = ()
    """What in a payload lets `inspect` recognise the format on any topic."""
    discovery: str | None = None
    """Where it describes itself. This is listened to whatever the source's topic."""
    reshape: Callable[[Any, Context], Iterable[Record]] | None = None
    """For what paths cannot say. It may assume the format's shape: an exception means `malformed`."""
    each: str | None = None
    """Where the records are; a document without this path is a record itself."""
    fields: dict[str, str] = field(default_factory=dict)
    """Paths to try in turn, parted by spaces. Those under `*` serve any variable, with `{}` for its name."""
    units: dict[str, str] = field(default_factory=_METRIC.copy)
    model: str | None = None
    pairing: Pairing | None = None
    starts_in_1970: bool = False
    """The device counts from 1970 until it has been told the time."""
    is_weather_service: bool = False
    """Its documents begin before their issue time, and are padded with nulls."""
