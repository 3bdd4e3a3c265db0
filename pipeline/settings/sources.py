"""Where readings and forecasts come from, and how their messages are laid out."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import ClassVar
from urllib.parse import urlsplit

from pipeline.core.clock import SECOND, Duration
from pipeline.settings.base import Pairing, Secret, Section, check_positive, check_timezone
from pipeline.settings.topics import check_topic


class Source(Section, kw_only=True):
    KEYS: ClassVar[tuple[str, ...]] = ("sensor", "time")
    """What `fields` may map, besides the variables and their units."""

    format: str = "native"
    """The name of a preset; the decoder checks it."""
    topic: str | None = None
    sensor: str | None = None
    variable: str | None = None
    each: str | None = None
    fields: dict[str, str | list[str]] | None = None
    units: dict[str, str] | None = None
    aliases: dict[str, str] | None = None
    timezone: str | None = None
    time_format: str | None = None

    def __post_init__(self) -> None:
        if self.topic is not None:
            check_topic(self.topic)
        if self.timezone is not None:
            check_timezone(self.timezone)
        if self.sensor == "" or "" in (self.aliases or {}).values():
            raise ValueError(f"{'sensor' if self.sensor == '' else 'aliases'}: a name cannot be empty")
        if self.time_format is not None and not _holds_a_date(self.time_format):
            raise ValueError("time_format: write a whole date in strptime codes, such as %d.%m.%Y %H:%M")
        if self.each is not None and self.format != "native":
            raise ValueError(f"each: {self.format} finds its own records; remove either each or format")

    def check_variables(self, units: Mapping[str, str]) -> None:
        """Check what depends on the variables, given the unit of each."""
        known = ", ".join(units)
        if self.variable is not None and self.variable not in units:
            raise ValueError(f"variable: write one of {known}, or add {self.variable} under `variables`")
        for key in self.fields or {}:
            if key not in self.KEYS and key not in units and key.removesuffix("_unit") not in units:
                raise ValueError(f"fields.{key}: write one of {known}, {', '.join(self.KEYS)}")
        for variable, unit in (self.units or {}).items():
            from pipeline.core.units import converter  # numpy is slow to import

            if variable not in units:
                raise ValueError(f"units.{variable}: write one of {known}")
            try:
                converter(unit, units[variable])
            except ValueError as error:
                raise ValueError(f"units.{variable}: {error}; write a unit of the same quantity") from None


class ReadingSource(Source, kw_only=True):
    pairing: Pairing | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.topic is None and self.format == "native":
            raise ValueError("topic: is missing; set it, or a format that brings its own topics")


class ForecastSource(Source, kw_only=True):
    KEYS: ClassVar[tuple[str, ...]] = ("sensor", "model", "issued", "time", "step", "version", "quantiles")

    model: str | None = None
    step: Duration | None = None
    url: Secret | None = None
    every: Duration | None = None
    headers: dict[str, Secret] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("step", self.step)
        if self.model == "":
            raise ValueError("model: a name cannot be empty")
        if self.url is not None:
            self._check_url(self.url)
        elif self.every is not None or self.headers:
            raise ValueError(f"{'headers' if self.headers else 'every'}: has no effect without url; set url")
        elif self.topic is None and self.format == "native":
            raise ValueError("topic: is missing; set it, a url, or a format that brings its own topics")

    def _check_url(self, url: str) -> None:
        # No message here quotes the URL or a header: they may hold a key.
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or not re.fullmatch("[!-~]+", url):
            raise ValueError("url: write https://HOST/PATH, and percent-encode spaces and accents")
        if self.topic is not None:
            raise ValueError("url: set either url or topic, not both")
        for name, value in (self.headers or {}).items():
            if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not re.fullmatch("[ -~]+", value):
                raise ValueError("headers: write each name and value as one line of ASCII")
        self.every = Duration("1h") if self.every is None else self.every
        if self.every < SECOND:
            raise ValueError("every: write 1s or longer, such as 1h")


def check_sources(readings: Sequence[Source], forecasts: Sequence[Source], units: Mapping[str, str]) -> None:
    for key, sources in (("readings", readings), ("forecasts", forecasts)):
        for index, source in enumerate(sources):
            try:
                source.check_variables(units)
            except ValueError as error:
                raise ValueError(f"{key}[{index}].{error}") from None


def _holds_a_date(time_format: str) -> bool:
    example = datetime(2027, 11, 23, tzinfo=UTC)
    try:
        return datetime.strptime(example.strftime(time_format), time_format).date() == example.date()
    except (ValueError, re.error):
        return False
