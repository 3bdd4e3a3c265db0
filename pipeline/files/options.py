"""The flags that say how to read files, for what the files do not state themselves."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from pipeline.core.clock import Duration
from pipeline.core.errors import InputError
from pipeline.core.facts import Kind
from pipeline.core.units import converter
from pipeline.core.zones import Zone, zone_named
from pipeline.files.roles import ROLES
from pipeline.settings import Settings

Flags = Mapping[str, Sequence[str]]
_TIME_FORMAT = (
    r"(?=.*%[YyFs])(?!(?!.*%p).*%I|(?!.*%I).*%p|(?!.*%[HI]).*%[MS])([^%]|%[YymdjbBHIMSpaFzs]|%\.f)+"
)
"""It has a year, %I goes with %p, and minutes go with an hour."""
_FORMS = {
    "date_order": ("dmy|mdy|ymd", "one of dmy, mdy, ymd"),
    "decimal": ("point|comma", "point or comma"),
    "year": ("[0-9]{4}", "four digits"),
    "scale": (r"(?=.*[1-9])[0-9]{0,9}\.?[0-9]{1,9}", "a factor such as 0.1"),
    "time_format": (_TIME_FORMAT, "a whole date and time, such as '%Y %j %H%M' or '%d %b %y %I:%M %p'"),
}
"""The pattern of a flag's value, and the same in words."""
_PAIRS = {"column": "ROLE=NAME", "unit": "VARIABLE=UNIT", "scale": "VARIABLE=FACTOR", "alias": "OLD=NEW"}


@dataclass(frozen=True)
class ReadOptions:
    """For the files of one kind. Each field but the first four is the flag of that name."""

    kind: Kind
    settings: Settings
    alone: bool = True
    """Whether there is just one file of this kind."""
    aimed: frozenset[str] = frozenset()
    """The flags that were given for this kind only, with the prefix `readings:` or `forecasts:`."""
    sensor: str | None = None
    model: str | None = None
    variable: str | None = None
    timezone: Zone | None = None
    time_format: str | None = None
    year: str | None = None
    issued: str | None = None
    lead: Duration | None = None
    date_order: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    column: Mapping[str, str] = field(default_factory=dict)
    unit: Mapping[str, str] = field(default_factory=dict)
    scale: Mapping[str, str] = field(default_factory=dict)
    alias: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, kind: Kind, settings: Settings, flags: Flags, alone: bool = True) -> Self:
        """A value that starts with `readings:` or `forecasts:` is for that kind, and beats a plain one."""
        fields: dict[str, Any] = {"aimed": frozenset()}
        for flag, given in flags.items():
            plain = [text for text in given if not text.startswith(("readings:", "forecasts:"))]
            own = [text.partition(":")[2] for text in given if text.startswith(f"{kind}s:")]
            fields["aimed"] |= {flag} if own else set()
            try:
                if flag in _PAIRS:
                    fields[flag] = dict(_pair(flag, text, settings) for text in plain + own)
                elif len(own or plain) > 1:
                    raise ValueError("give it once, or once after readings: and once after forecasts:")
                elif own or plain:
                    fields[flag] = _single(flag, (own or plain)[0], settings)
            except (ValueError, LookupError) as error:
                raise InputError(f"--{flag.replace('_', '-')}: {error}") from None
        return cls(kind, settings, alone, **fields)


FLAGS = [one.name for one in fields(ReadOptions)][4:]


def _single(flag: str, text: str, settings: Settings) -> str | int:
    variables = "|".join(settings.variables), f"one of {', '.join(settings.variables)}"
    pattern, form = (_FORMS | {"variable": variables}).get(flag, ("(?s).+", "something"))
    if not re.fullmatch(pattern, text):
        raise ValueError(f"write {form}, not {text!r}")
    if flag == "encoding":
        "a".encode(text)
    if (zone := zone_named(text) if flag == "timezone" else text) is None:
        raise ValueError(f"{text!r} is unknown; write a name such as Europe/Berlin, or +01:00")
    return Duration(text) if flag == "lead" else zone


def _pair(flag: str, text: str, settings: Settings) -> tuple[str, str | int]:
    key, equals, value = text.partition("=")
    keys = [*settings.variables, *(ROLES if flag == "column" else ())]
    if not key or not equals:
        raise ValueError(f"write {_PAIRS[flag]}, not {text!r}")
    if flag != "alias" and key not in keys:
        raise ValueError(f"before the =, write one of {', '.join(keys)}, not {key!r}")
    if flag == "unit":
        converter(value, settings.variables[key].unit)
    return key, value if flag == "column" else _single(flag, value, settings)
