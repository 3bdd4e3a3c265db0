"""Columns of times. Each spelling that occurs becomes a format, so that polars does the parsing."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime

import numpy as np
import polars as pl

from pipeline.core.clock import DAY, SECOND
from pipeline.core.errors import InputError
from pipeline.core.timestamps import LATEST, UNIX_UNITS
from pipeline.core.zones import zone_named

SHORT_DATE = r"^\s*(?:[A-Za-z]{3},? )?(\d\d?[./-]\d\d?[./-](?:\d{4}|\d\d?))(?:\D|$)"
"""A date that does not show which number is the day."""
_DATES = {
    r"\d{4}([ ./-])\d\d?\1\d\d?": "%Y{0}%m{0}%d",
    r"\d\d?([ /-])[A-Z]{3,9}(,? |[/-])\d{4}": "%d{0}%B{1}%Y",
    r"\d\d?([/-])[A-Z]{3}\1\d\d": "%d{0}%B{0}%y",
    r"[A-Z]{3,9} \d\d?(,?) \d{4}": "%B %d{0} %Y",
    r"(?:19|20)\d{6}(?=(\d\d){0,3}(\D|$))": "%Y%m%d",
}
_CLOCK = re.compile(
    r"(?:(?P<gap>[T_ ]?|, | AT )\d\d?(?:(?P<mark>[:H ]?)(?P<minute>\d\d|\b\d)"
    r"(?P<second>(?P=mark)(?:\d\d|\b\d)(?:\.(?P<fraction>\d+))?)?)?(?P<half> ?[AP]M)?)?"
    r"(?P<zone> ?(?:Z|UTC|GMT)?(?:[+-]\d\d?(?::?\d\d)?)?)"
)
_RESPELLINGS = {
    r"\s\s+": " ",
    r"^(\d{8,14})\.0\b": "${1}",  # a date without marks, saved as a fraction
    r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? ": "",
    r"([AP])\. ?M\.$": "${1}M",
    r"(:\d\d),(\d)": "${1}.${2}",
    r"[ T]00?:00(:00(\.0+)?)? (\d)": " ${3}",  # a date at midnight, joined to a time of day
    r" 24 0\b": " 24 00",
    # Only after a date with dots, as in Finland: elsewhere 10.25 may be a quarter past ten.
    r"(\.\d{4} \d\d?)\.(\d\d)\b": "${1}:${2}",
    r"(\.\d{4} \d\d?:\d\d)\.(\d\d)$": "${1}:${2}",
}
_COMPACT_HOUR = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d(\.0)?$")
"""As long as a Unix time, so it counts only where most of a column is like it."""
_MOST_FORMATS = 200
_YEAR_100 = -59_011_459_200_000  # earlier times are refused, since %Y also accepts a two-digit year
_SERIALS = (30_000, 60_000)  # 1982 to 2064 in a spreadsheet's count of days
_SERIAL_OF_1970 = 25_569


class Stamps:
    """Parses a column of times. It tries one format after another on the cells that are still unread."""

    def __init__(self, cells: pl.Series, date_order: Callable[[], str], spelling: str | None = None) -> None:
        """`date_order` is called only if a date needs it. `spelling` is the user's format."""
        self.time, self.known = np.broadcast_to(np.int64(0), len(cells)), np.zeros(len(cells), bool)
        self.local = np.zeros(len(cells), bool)
        """Where `time` is a local time, which has yet to be converted to UTC."""
        self._cells = cells  # those that are still unread
        if isinstance(cells.dtype, pl.Datetime | pl.Date):
            self._record(cells, local=not getattr(cells.dtype, "time_zone", None))
            return
        self._cells = cells = cells.cast(pl.String)
        if spelling:
            self._read_as(spelling, 0 if re.search("%:?z|%s", spelling) else None)
        if self.known.any():  # else the user's format is meant for another column or file
            return
        sample = [x.strip().upper() for at in range(0, len(cells), len(cells) // 12 + 1) if (x := cells[at])]
        is_hourly = 2 * sum(bool(_COMPACT_HOUR.match(text)) for text in sample) > len(sample)
        self._read_like((text for text in sample if is_hourly or not text.isdecimal()), date_order)
        if len(self._cells) and not is_hourly:
            self._read_numbers(self._cells.str.strip_chars())
        if len(self._cells):
            self._cells = cells = _tidy(self._cells)
            shapes = cells.str.replace_all(r"\d", "0") + cells.str.extract(r":.*([+-][\d:]+)$").fill_null("")
            self._read_like(cells.filter(shapes.is_first_distinct()).drop_nulls(), date_order)

    def _read_like(self, examples: Iterable[str], date_order: Callable[[], str]) -> None:
        formats = dict.fromkeys(format_of(example, date_order) for example in examples)
        for spelling, offset in list(filter(None, formats))[:_MOST_FORMATS]:
            self._read_as(spelling, offset)

    def _read_as(self, spelling: str, offset: int | None) -> None:
        # polars takes an hour only with its minute, and no hour 24, which is the next day's midnight.
        lacks_minute = bool(re.search("%[HI]", spelling)) and "%M" not in spelling
        hour_24 = re.sub("%[MS]", "00", spelling.replace("%H", "24"))
        for form, days in ((spelling + " %M" * lacks_minute, 0), (hour_24, 1))[: 1 + ("%H" in spelling)]:
            if not len(self._cells):
                return
            cells = self._cells + " 00" if lacks_minute and not days else self._cells
            times = cells.str.to_datetime(form, time_unit="ms", strict=False, cache=False)
            self._record(times, local=offset is None, shift=days * DAY - (offset or 0))

    def _read_numbers(self, cells: pl.Series) -> None:
        # Skip dates such as 20260115, and Unix times that a spreadsheet has rounded to 1.74E+12.
        cells = cells.set(cells.str.contains(r"^(19|20)\d{6}(\d{4}|\d{6})?$|^\d(\.\d{1,8})?[eE]"), None)
        numbers = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        is_serial = numbers.is_between(*_SERIALS)
        if len(is_serial.arg_true()) > 0.9 * len(numbers.is_finite().arg_true()):
            days = numbers.set(~is_serial, None) - _SERIAL_OF_1970
            self._record((days * (DAY / SECOND)).round().cast(pl.Int64) * SECOND, local=True)
            return
        # The same rule as for messages. Whole numbers stay whole, because nanoseconds do not fit a float.
        bounds, sizes = zip(*UNIX_UNITS, strict=True)
        unit = np.searchsorted(np.array(bounds[:-1], float), numbers.abs().fill_null(0).to_numpy(), "right")
        size = pl.Series(np.array(sizes)[unit])
        whole = cells.cast(pl.Int64, strict=False) * (size // 10**6).clip(1) // (10**6 // size).clip(1)
        microseconds = (numbers * size / 1000).round().cast(pl.Int64, strict=False)
        self._record(whole.fill_null(microseconds // 1000), local=False)

    def _record(self, times: pl.Series, *, local: bool, shift: int = 0) -> None:
        """`times` are datetimes or milliseconds. A null becomes NaT, which is the lowest integer."""
        times = times if times.dtype.is_temporal() else times.cast(pl.Datetime("ms"))
        time = times.to_numpy().astype("datetime64[ms]", copy=False).view(np.int64)
        time = time + shift if shift else time
        found = (time >= _YEAR_100) & (time <= LATEST)
        if len(time) == len(self.time) and found.all():
            self.time, self.known, self.local[:], self._cells = time, found, local, times.clear()
            return
        rows, self._cells = np.flatnonzero(~self.known)[found], self._cells.filter(~found)
        self.time = self.time.copy()
        self.time[rows], self.known[rows], self.local[rows] = time[found], True, local


def format_of(text: str, date_order: Callable[[], str]) -> tuple[str, int | None] | None:
    """The format, and the offset unless the time is local. polars is fastest with the offset spelled out.

    >>> [format_of(text, lambda: "mdy") for text in ("2026-01-15T09:30:00.500+01:00", "1/15/26 9:30 AM")]
    [('%Y-%m-%dT%H:%M:%S.%3f+01:00', 3600000), ('%m/%d/%y %I:%M %p', None)]
    """
    for pattern, template in _DATES.items():
        if found := re.match(pattern, text):
            spelling, end = template.format(*found.groups()), found.end()
            break
    else:
        if not (found := re.match(SHORT_DATE, text)):
            return None
        spelling, end = _short_format(found[1], date_order()), found.end(1)
    if not (clock := _CLOCK.fullmatch(text, end)):
        return None
    if clock["gap"] is not None:
        fields = ["%I" if clock["half"] else "%H", clock["minute"] and "%M", clock["second"] and "%S"]
        digits = len(clock["fraction"] or "")
        fraction = f".%{digits}f" if digits in (3, 6, 9) else "%.f" * bool(digits)
        spelling += clock["gap"] + (clock["mark"] or "").join(filter(None, fields)) + fraction
        spelling += re.sub("[AP]M", "%p", clock["half"] or "")
    if isinstance(offset := zone_named(clock["zone"].strip() or "Z"), int):
        return spelling + clock["zone"], offset if clock["zone"] else None
    return None


def settle_date_order(dates: Iterable[str], rows: int) -> str:
    """The one order that suits all of a file's short dates; InputError if there are several.

    >>> settle_date_order(["01/02/2026", "13/02/2026"], 2), settle_date_order(["2/1/2026", "2/2/2026"], 48)
    ('dmy', 'mdy')
    """
    read: dict[str, dict[str, date]] = {"dmy": {}, "mdy": {}, "ymd": {}}
    for text in sorted(dates):
        for order, days in read.items():
            with suppress(ValueError):
                days[text] = datetime.strptime(text, _short_format(text, order)).date()
    real = {text for days in read.values() for text in days}
    if not (read := {order: days for order, days in read.items() if len(days) == len(real)}):
        raise InputError("its dates put the day in different places; give --date-order to read one kind")
    unclear = [text for text in sorted(real) if len({days[text] for days in read.values()}) > 1]
    # No country writes the month first with dots.
    if not unclear or all(re.fullmatch(r"\d+\.\d+\.\d{4}", text) for text in real):
        return next(iter(read))
    # A log of many rows a day that has no gap in one order, and jumps by months in the others.
    span = {order: (max(days.values()) - min(days.values())).days + 1 for order, days in read.items()}
    unbroken = [order for order, days in read.items() if span[order] == len(set(days.values())) > 1]
    if len(unbroken) == 1 and rows >= 4 * len(real):
        return unbroken[0]
    choices = " or ".join(f"--date-order {order} for {days[unclear[0]]}" for order, days in read.items())
    raise InputError(f"the date {unclear[0]} is ambiguous; give {choices}")


def _short_format(text: str, order: str) -> str:
    fields = {"d": "%d", "m": "%m", "y": "%Y" if re.search(r"\d{4}", text) else "%y"}
    return text.strip("0123456789")[0].join(fields[letter] for letter in order)


def _tidy(cells: pl.Series) -> pl.Series:
    cells = cells.str.normalize("NFKC").str.strip_chars().str.to_uppercase()
    for pattern, replacement in _RESPELLINGS.items():
        cells = cells.str.replace(pattern, replacement)
    return cells
