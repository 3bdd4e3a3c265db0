"""What the user tells of files that cannot tell it themselves."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self
from zoneinfo import available_timezones

from pipeline.core.clock import HOUR, MINUTE
from pipeline.core.errors import InputError
from pipeline.core.facts import Kind
from pipeline.core.units import converter
from pipeline.files.words import ROLES
from pipeline.settings import Settings

Zone = str | int
"""A name such as Europe/Berlin, or a fixed offset from UTC."""

_CHOICES = {"date_order": ("dmy", "mdy", "ymd"), "decimal": ("point", "comma")}
_PAIRS = {"column": "ROLE=NAME", "unit": "VARIABLE=UNIT", "alias": "OLD=NEW"}


@dataclass(frozen=True)
class ReadOptions:
    """For the files of one kind. Each field but the first three is the flag of that name."""

    kind: Kind
    settings: Settings
    alone: bool = True
    """Whether there is just one file of this kind."""
    sensor: str | None = None
    model: str | None = None
    variable: str | None = None
    timezone: Zone | None = None
    date_order: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    column: Mapping[str, str] = field(default_factory=dict)
    unit: Mapping[str, str] = field(default_factory=dict)
    alias: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls, kind: Kind, settings: Settings, flags: Mapping[str, Sequence[str]], alone: bool = True
    ) -> Self:
        """A value that starts with `readings:` or `forecasts:` is for that kind, and beats a plain one."""
        fields: dict[str, Any] = {}
        for flag, given in flags.items():
            plain = [text for text in given if not text.startswith(("readings:", "forecasts:"))]
            own = [text.partition(":")[2] for text in given if text.startswith(f"{kind}s:")]
            try:
                if flag in _PAIRS:
                    fields[flag] = dict(_pair(flag, text, settings) for text in plain + own)
                elif len(own or plain) > 1:
                    raise ValueError("give it once, or once after readings: and once after forecasts:")
                elif own or plain:
                    fields[flag] = _single(flag, (own or plain)[0], settings)
            except ValueError as error:
                raise InputError(f"--{flag.replace('_', '-')}: {error}") from None
        return cls(kind, settings, alone, **fields)


def zone_named(text: str) -> Zone | None:
    """
    >>> [zone_named(text) for text in ("Europe/Berlin", "utc", "GMT-07:00", "+0530", "Mars")]
    ['Europe/Berlin', 0, -25200000, 19800000, None]
    """
    if text.upper() in ("UTC", "GMT", "Z"):
        return 0
    if offset := re.fullmatch(r"(?i:UTC|GMT)? ?([+-])([01]?\d)(?::?([0-5]\d))?", text):
        return int(f"{offset[1]}1") * (int(offset[2]) * HOUR + int(offset[3] or 0) * MINUTE)
    return text if text in available_timezones() else None


def _single(flag: str, text: str, settings: Settings) -> Zone:
    choices = (_CHOICES | {"variable": tuple(settings.variables)}).get(flag)
    if choices and text not in choices:
        raise ValueError(f"write one of {', '.join(choices)}, not {text!r}")
    if not text:
        raise ValueError("cannot be empty")
    if flag == "timezone":
        if (zone := zone_named(text)) is None:
            raise ValueError(f"{text!r} is unknown; write a name such as Europe/Berlin, or +01:00")
        return zone
    if flag == "encoding":
        try:
            "a".encode(text)
        except LookupError:
            raise ValueError(f"{text!r} is unknown; write a name such as utf-8 or cp1251") from None
    return text


def _pair(flag: str, text: str, settings: Settings) -> tuple[str, str]:
    key, _, value = text.partition("=")
    if not key or not value:
        raise ValueError(f"write {_PAIRS[flag]}, not {text!r}")
    keys = {"column": [*settings.variables, *ROLES], "unit": [*settings.variables]}.get(flag)
    if keys and key not in keys:
        raise ValueError(f"before the =, write one of {', '.join(keys)}, not {key!r}")
    if flag == "unit":
        converter(value, settings.variables[key].unit)
    return key, value
