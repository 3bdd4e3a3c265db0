"""Pieces that several sections of the settings share.

A section checks itself in `__post_init__` and raises ValueError("key: remedy"); the loader adds the path.
"""

from typing import Literal
from zoneinfo import ZoneInfo

from msgspec import Struct

from pipeline.core.clock import Duration


class Section(Struct, kw_only=True, forbid_unknown_fields=True):
    pass


class Secret(str):
    """Text that `check-config` and reprs must not show."""

    def __repr__(self) -> str:
        return "'***'"


class Pairing(Section):
    method: Literal["nearest", "previous", "mean"] = "nearest"
    tolerance: Duration | None = None


def check_timezone(name: str) -> None:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"timezone: {name!r} is unknown; use a name such as Europe/Berlin or UTC") from None


def check_positive(key: str, duration: int | None) -> None:
    if duration is not None and duration <= 0:
        raise ValueError(f"{key}: must be longer than 0")
