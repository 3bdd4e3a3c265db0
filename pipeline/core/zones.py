"""Time zones as users write them."""

import re
from datetime import timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from pipeline.core.clock import HOUR, MINUTE

Zone = str | int
"""A name such as Europe/Berlin, or a fixed offset from UTC."""

_names = cache(available_timezones)  # it opens every zone's file


def zone_named(text: str) -> Zone | None:
    """
    >>> [zone_named(text) for text in ("Europe/Berlin", "utc", "GMT-07:00", "+0530", "Mars")]
    ['Europe/Berlin', 0, -25200000, 19800000, None]
    """
    if text.upper() in ("UTC", "GMT", "Z"):
        return 0
    if offset := re.fullmatch(r"(?i:UTC|GMT)? ?([+-])([01]?\d)(?::?([0-5]\d))?", text):
        return int(f"{offset[1]}1") * (int(offset[2]) * HOUR + int(offset[3] or 0) * MINUTE)
    return text if text in _names() else None


def as_tzinfo(zone: Zone) -> tzinfo:
    return ZoneInfo(zone) if isinstance(zone, str) else timezone(timedelta(milliseconds=zone))
