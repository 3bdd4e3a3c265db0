"""Times and durations. Both are whole milliseconds everywhere; times count from 1970 UTC."""

import re
import time
from datetime import UTC, datetime, timedelta, tzinfo

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

# Beyond every date that can be written, yet far from overflowing when a duration is added.
BEGINNING = -(1 << 50)
END = 1 << 50

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1}
_PART = re.compile(r"(\d+(?:\.\d+)?) ?(ms|[wdhms]|$)")
_LONGEST = 36_500 * DAY


class Duration(int):
    """Milliseconds that remember how they were written, because that text becomes a label.

    >>> Duration("1h30m") == Duration(5400) == 5_400_000, Duration("24h").text
    (True, '24h')
    """

    text: str

    def __new__(cls, written: str | float) -> "Duration":
        text = str(written).strip()
        parts = _PART.findall(text) if len(text) < 40 and not _PART.sub("", text) else []
        length = sum(float(number) * _UNITS[unit or "s"] for number, unit in parts)
        if not parts or (len(parts) > 1 and not parts[-1][1]) or length > _LONGEST:
            raise ValueError(f"{text[:40]!r} is not a duration; write seconds, or 90s, 5m, 1h, 7d")
        duration = super().__new__(cls, round(length))
        duration.text = text
        return duration

    def __getnewargs__(self) -> tuple[str]:  # type: ignore[override]
        return (self.text,)


class Moment(int):
    """A time that remembers how it was written. `zone` is for one that states none.

    >>> Moment("1970-01-02") == Moment("1970-01-02T01:00+01:00") == DAY
    True
    """

    text: str

    def __new__(cls, written: str, zone: tzinfo = UTC) -> "Moment":
        try:
            parsed = datetime.fromisoformat(written)
        except ValueError:
            raise ValueError(
                f"{written[:40]!r} is not a time; write 2027-01-03 or 2027-01-03T08:00Z"
            ) from None
        since_1970 = parsed.replace(tzinfo=parsed.tzinfo or zone) - EPOCH
        moment = super().__new__(cls, since_1970 // timedelta(milliseconds=1))
        moment.text = written
        return moment

    def __getnewargs__(self) -> tuple[str]:  # type: ignore[override]
        return (self.text,)


def format_duration(milliseconds: int) -> str:
    """Write a duration in the largest unit that divides it.

    >>> [format_duration(length) for length in (15 * MINUTE, 90 * MINUTE, 48 * HOUR, 1500)]
    ['15m', '90m', '2d', '1500ms']
    """
    unit = next(unit for unit in ("d", "h", "m", "s", "ms") if milliseconds % _UNITS[unit] == 0)
    return f"{milliseconds // _UNITS[unit]}{unit}"


def format_time(milliseconds: int) -> str:
    """Write a time as ISO 8601 in UTC.

    >>> format_time(1_768_469_400_000), format_time(1_768_469_400_250)
    ('2026-01-15T09:30:00Z', '2026-01-15T09:30:00.250Z')
    """
    moment = EPOCH + timedelta(milliseconds=milliseconds)
    precision = "milliseconds" if milliseconds % SECOND else "seconds"
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")


def wall_time() -> int:
    return time.time_ns() // 1_000_000
