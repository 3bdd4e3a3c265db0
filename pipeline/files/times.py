"""Columns of times. Each spelling that occurs becomes a format, so that polars does the parsing."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

from pipeline.core.arrays import Bools, Ints
from pipeline.core.clock import BEGINNING, DAY, SECOND
from pipeline.core.errors import InputError
from pipeline.core.timestamps import EARLIEST, LATEST, UNIX_UNITS
from pipeline.files.options import zone_named

SHORT_DATE = r"^\s*(?:[A-Za-z]{3},? )?(\d\d?[./-]\d\d?[./-](?:\d{4}|\d\d?))(?:\D|$)"
"""A date that does not show which number is the day."""

_DATES = {
    r"\d{4}([./-])\d\d?\1\d\d?": r"%Y\1%m\1%d",
    r"\d\d?([ /-])[A-Z]{3,9}(,? |[/-])\d{4}": r"%d\1%B\2%Y",
    r"\d\d?([/-])[A-Z]{3}\1\d\d": r"%d\1%B\1%y",
    r"[A-Z]{3,9} \d\d?(,?) \d{4}": r"%B %d\1 %Y",
}
_CLOCK = re.compile(
    r"(?:(?P<gap>[T_ ]|, | AT )\d\d?:\d\d(?P<seconds>:\d\d(?:\.(?P<fraction>\d+))?)?(?P<half> ?[AP]M)?)?"
    r"(?P<zone> ?(?:Z|UTC|GMT)?(?:[+-]\d\d?(?::?\d\d)?)?)"
)
_COMPACT = {
    r"(19|20)\d{6}": "%Y%m%d",
    r"(19|20)\d{10}": "%Y%m%d%H%M",
    r"(19|20)\d{12}": "%Y%m%d%H%M%S",
    r"\d{8}T\d{6}": "%Y%m%dT%H%M%S",
    r"\d{8}T\d{6}Z": "%Y%m%dT%H%M%SZ",
}
_MOST_FORMATS = 200
_YEAR_100 = -59_011_459_200_000
_SERIALS = (30_000, 60_000)
"""1982 to 2064 in a spreadsheet's count of days."""
_SERIAL_OF_1970 = 25_569


class Format(NamedTuple):
    spelling: str
    """Of fixed width where it can be, and with the offset spelled out, because polars parses that fastest."""
    offset: int | None
    """None for a local time."""


class Stamps(NamedTuple):
    time: Ints
    known: Bools
    local: Bools
    """Where `time` is what a clock on the wall showed, and has yet to be put in a zone."""

    def repeat(self, sizes: Ints) -> "Stamps":
        return Stamps(self.time.repeat(sizes), self.known.repeat(sizes), self.local.repeat(sizes))


class TimeParser:
    """For one column, chunk after chunk. `date_order` is called only if a date needs it."""

    def __init__(self, date_order: Callable[[], str]) -> None:
        self._date_order = date_order
        self._uses = Counter[Format]()
        self._is_serial: bool | None = None

    def parse(self, cells: pl.Series) -> Stamps:
        stamps = Stamps(np.zeros(len(cells), np.int64), *np.zeros((2, len(cells)), bool))
        rows = np.arange(len(cells))
        if isinstance(cells.dtype, pl.Datetime | pl.Date):
            _fill(stamps, rows, cells.dt.epoch("ms"), local=not getattr(cells.dtype, "time_zone", None))
            return stamps
        cells = cells.cast(pl.String)
        if not self._uses:
            self._learn(_tidy(cells.head(20)))
        rows, cells = self._apply(stamps, rows, cells)
        if len(rows):
            rows, cells = self._from_numbers(stamps, rows, cells.str.strip_chars())
        if len(rows):
            self._learn(cells := _tidy(cells))
            self._apply(stamps, rows, cells)
        return stamps

    def _learn(self, cells: pl.Series) -> None:
        cells = cells.drop_nulls()
        shapes = cells.str.replace_all(r"\d", "0") + cells.str.extract(r":.*([+-][\d:]+)$").fill_null("")
        for example in cells.filter(shapes.is_first_distinct()):
            if len(self._uses) < _MOST_FORMATS and (found := format_of(example, self._date_order)):
                self._uses[found] += 0

    def _apply(self, stamps: Stamps, rows: Ints, cells: pl.Series) -> tuple[Ints, pl.Series]:
        for (spelling, offset), _ in self._uses.most_common():
            if len(rows):
                times = cells.str.to_datetime(spelling, time_unit="ms", strict=False, cache=False).dt.epoch(
                    "ms"
                )
                # %Y also takes a year of two digits, for one in antiquity.
                left = _fill(stamps, rows, times - (offset or 0), local=offset is None, earliest=_YEAR_100)
                self._uses[Format(spelling, offset)] += len(rows) - int(np.count_nonzero(left))
                rows, cells = rows[left], cells.filter(left)
        return rows, cells

    def _from_numbers(self, stamps: Stamps, rows: Ints, cells: pl.Series) -> tuple[Ints, pl.Series]:
        # Not 1.74E+12, which is what a spreadsheet leaves of a Unix time.
        cells = cells.set(cells.str.contains(r"^\d(\.\d{1,8})?[eE]"), None)
        numbers = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        numbers = numbers.set(~numbers.is_finite() | cells.str.contains(f"^({'|'.join(_COMPACT)})$"), None)
        if numbers.null_count() == len(numbers):
            return rows, cells
        is_serial = numbers.is_between(*_SERIALS)
        if self._is_serial is None:
            self._is_serial = bool(is_serial.all())
        if self._is_serial:
            times = ((numbers.set(~is_serial, None) - _SERIAL_OF_1970) * (DAY / SECOND)).round() * SECOND
        else:
            times = _from_unix(numbers, cells.cast(pl.Int64, strict=False))
        left = _fill(stamps, rows, times.cast(pl.Int64, strict=False), local=self._is_serial)
        return rows[left], cells.filter(left)


def format_of(text: str, date_order: Callable[[], str]) -> Format | None:
    """
    >>> for text in ("2026-01-15T09:30:00.500+01:00", "1/15/26 9:30 AM"):
    ...     print(*format_of(text, lambda: "mdy"))
    %Y-%m-%dT%H:%M:%S.%3f+01:00 3600000
    %m/%d/%y %I:%M %p None
    """
    for pattern, spelling in _COMPACT.items():
        if re.fullmatch(pattern, text):
            return Format(spelling, 0 if spelling.endswith("Z") else None)
    for pattern, template in _DATES.items():
        if found := re.match(pattern, text):
            day, end = found.expand(template), found.end()
            break
    else:
        if not (found := re.match(SHORT_DATE, text)):
            return None
        parts = {"d": "%d", "m": "%m", "y": "%Y" if re.search(r"\d{4}", found[1]) else "%y"}
        mark = found[1].strip("0123456789")[0]
        day, end = mark.join(parts[letter] for letter in date_order()), found.end(1)
    if not (clock := _CLOCK.fullmatch(text, end)):
        return None
    if clock["gap"]:
        day += clock["gap"] + ("%I:%M" if clock["half"] else "%H:%M") + ":%S" * bool(clock["seconds"])
        if digits := len(clock["fraction"] or ""):
            day += f".%{digits}f" if digits in (3, 6, 9) else "%.f"
        day += re.sub("[AP]M", "%p", clock["half"] or "")
    if not clock["zone"]:
        return Format(day, None)
    offset = zone_named(clock["zone"].strip())
    return Format(day + clock["zone"], offset) if isinstance(offset, int) else None


def settle_date_order(dates: Iterable[str], rows: int) -> str:
    """The one order that suits all of a file's short dates; InputError if there are several.

    >>> settle_date_order(["01/02/2026", "13/02/2026"], 2), settle_date_order(["2/1/2026", "2/2/2026"], 48)
    ('dmy', 'mdy')
    """
    dates = sorted(dates)
    read = {order: [_date(text, order) for text in dates] for order in ("dmy", "mdy", "ymd")}
    real = [at for at in range(len(dates)) if any(days[at] for days in read.values())]
    fitting = {order: [day for at in real if (day := days[at])] for order, days in read.items()}
    orders = [order for order, days in fitting.items() if len(days) == len(real)]
    if not orders:
        raise InputError(
            "its dates put the day in different places; give --date-order to read those of one order"
        )
    if len({tuple(fitting[order]) for order in orders}) == 1:
        return orders[0]
    # No country writes the month first with dots.
    if "dmy" in orders and all(re.fullmatch(r"\d+\.\d+\.\d{4}", text) for text in dates):
        return "dmy"
    # A log of many rows a day that has no gap in one order, and jumps by months in the others.
    spans = {order: (max(fitting[order]) - min(fitting[order])).days + 1 for order in orders}
    unbroken = [order for order in orders if spans[order] == len(set(fitting[order])) > 1]
    if len(unbroken) == 1 and rows >= 4 * len(real):
        return unbroken[0]
    at = next(at for at in real if len({read[order][at] for order in orders}) > 1)
    choices = " or ".join(f"--date-order {order} for {read[order][at]}" for order in orders)
    raise InputError(f"the date {dates[at]} is ambiguous; give {choices}")


def _date(text: str, order: str) -> date | None:
    parts = dict(zip(order, re.split("[./-]", text), strict=True))
    year = int(parts["y"])
    try:
        century = 0 if len(parts["y"]) == 4 else 2000 if year < 70 else 1900
        return date(century + year, int(parts["m"]), int(parts["d"])) if len(parts["y"]) > 1 else None
    except ValueError:
        return None


def _tidy(cells: pl.Series) -> pl.Series:
    """Upper case, single spaces, colons in the clock, a point before the fraction, and no weekday."""
    cells = cells.str.normalize("NFKC").str.strip_chars().str.to_uppercase().str.replace_all(r"\s\s+", " ")
    cells = cells.str.replace(r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? ", "")
    cells = cells.str.replace(r"( \d\d?)H(\d\d)$", "${1}:${2}").str.replace(r"([AP])\. ?M\.$", "${1}M")
    # Only after a date with dots, as in Finland: elsewhere 10.25 may be a quarter past ten.
    cells = cells.str.replace(r"(\.\d{4} \d\d?)\.(\d\d)\b", "${1}:${2}")
    cells = cells.str.replace(r"(\.\d{4} \d\d?:\d\d)\.(\d\d)$", "${1}:${2}")
    return cells.str.replace(r"(:\d\d),(\d)", "${1}.${2}")


def _from_unix(numbers: pl.Series, whole: pl.Series) -> pl.Series:
    """The same rule as for messages. Whole numbers stay whole, because nanoseconds do not fit a float."""
    bounds, sizes = zip(*UNIX_UNITS, strict=True)
    unit = np.searchsorted(np.array(bounds[:-1], float), numbers.abs().fill_null(0).to_numpy(), "right")
    size = pl.Series(np.array(sizes)[unit])
    exact = whole * (size // 10**6).clip(1) // (10**6 // size).clip(1)
    return exact.fill_null((numbers * size / 1000).round().cast(pl.Int64, strict=False) // 1000)


def _fill(stamps: Stamps, rows: Ints, times: pl.Series, *, local: bool, earliest: int = EARLIEST) -> Bools:
    """Enter the times that are there, and mark the rows that still have none."""
    time = times.fill_null(BEGINNING).to_numpy()
    found: Bools = (time >= earliest) & (time <= LATEST)
    # What is entered for the other rows is overwritten, or never read.
    stamps.time[rows], stamps.known[rows], stamps.local[rows] = time * found, found, found & local
    return ~found
