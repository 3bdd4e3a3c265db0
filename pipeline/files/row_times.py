"""The times of a file's rows, in UTC: its time columns, their zone and the order of day and month."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from pipeline.core.arrays import Bools, Ints
from pipeline.core.clock import DAY, SECOND
from pipeline.core.drops import Reason
from pipeline.core.errors import InputError
from pipeline.core.timestamps import LATEST, parse_step
from pipeline.files import words
from pipeline.files.chunk import Chunk
from pipeline.files.layout import ZONE, no_time_column
from pipeline.files.log import FileLog, listing, quoted
from pipeline.files.options import ReadOptions, Zone, zone_named
from pipeline.files.times import SHORT_DATE, TimeParser, settle_date_order
from pipeline.files.zones import passes, to_utc

_UNCLEAR_ZONE = re.compile(
    r"\b(?:[A-Z]{1,2}[SD]T|[CEMW]E[SD]?[TZ])\b|(?i:UTC|GMT)(?:[_ ]?\d|_?[+-]?\d+[_.]\d)"
)
"""An abbreviation, which may or may not follow summer time, or an offset that has lost its sign."""
_LAST_ROW_NUMBER = 10**8 * SECOND
"""As a Unix time this is 1973, so a smaller index counts rows."""


class RowTimes(NamedTuple):
    time: Ints
    issued: Ints
    step: Ints
    good: Bools
    held: Bools
    """Rows in a repeated hour. They can only be told apart once all of them have been seen."""


class TimeReader:
    def __init__(self, options: ReadOptions, log: FileLog, again: Callable[[], Iterator[Chunk]]) -> None:
        """`again` reads the file once more, which is needed only to settle the order of day and month."""
        self._options, self._log, self._again = options, log, again
        date_order = cache(self._date_order)
        self._parsers = {role: TimeParser(date_order) for role in ("issued", "time")}
        self._direction = dict.fromkeys(self._parsers, 0)
        self.has_clock = False
        """Whether any time so far was more than a date."""

    def read(self, chunk: Chunk, wanted: Bools, series: Sequence[Ints] | None) -> RowTimes:
        """`series` tells which rows belong together; it is given when the chunk is all the held rows."""
        good, held = wanted.copy(), np.zeros_like(wanted)
        step = self._steps(chunk)
        issued = np.zeros(len(good), np.int64)
        if "issued" in chunk.layout.roles:
            issued = self._column(chunk, "issued", good, held, series, None)
        time = self._valid(chunk, good, held, series, issued, step)
        if "step" in chunk.layout.roles and (fault := _step_fault(chunk, step, time - issued, good)):
            self._log.notes["step"] = f"took the step from the times, because the column 'step' {fault}"
            step = np.zeros_like(step)
        return RowTimes(time, issued, step, good & ~held, good & held)

    def _valid(
        self, chunk: Chunk, good: Bools, held: Bools, series: Sequence[Ints] | None, issued: Ints, step: Ints
    ) -> Ints:
        roles = chunk.layout.roles
        time, by_horizon = np.zeros_like(issued), np.zeros_like(good)
        if "horizon" in roles and "step" in roles:
            cells = chunk[roles["horizon"]]
            lead = cells.cast(pl.Float64, strict=False).fill_null(np.nan).to_numpy() * step
            by_horizon = chunk[roles["time"]].is_null().to_numpy() if "time" in roles else ~by_horizon
            usable = (step > 0) & (np.abs(lead) < LATEST)
            self._drop(chunk, good, by_horizon & ~usable, cells, "is no horizon, or has no step")
            time = issued + np.where(usable, lead, 0).round().astype(np.int64)
        if "time" not in roles:
            return time
        stamped = good & ~by_horizon
        stamps = self._column(chunk, "time", stamped, held, series, issued if "issued" in roles else None)
        good &= stamped | by_horizon
        return np.where(by_horizon, time, stamps)

    def _column(
        self,
        chunk: Chunk,
        role: str,
        good: Bools,
        held: Bools,
        series: Sequence[Ints] | None,
        issued: Ints | None,
    ) -> Ints:
        cells = _cells(chunk, role)
        # Neighbouring rows often share a time, and a time of issue nearly always.
        runs = cells.rle().struct.unnest()
        sizes = runs["len"].to_numpy()
        time, known, local = self._parsers[role].parse(runs["value"]).repeat(sizes)
        is_index = words.squash(chunk.layout.headings[chunk.layout.roles[role]]) in words.INDEXES
        if is_index and good.any() and time.max() < _LAST_ROW_NUMBER:
            raise no_time_column(chunk.layout.headings)
        self._drop(chunk, good, ~known, cells, "is not a time")
        if role == "time" and not self.has_clock:
            self.has_clock = bool((known & ~(local & (time % DAY == 0))).any())
        if not local.any():
            return time
        zone = self._zone(chunk, role)
        first, last, exists = to_utc(time, zone)
        self._drop(chunk, good, local & ~exists, cells, f"was skipped by the clocks of {zone}")
        twice = good & local & (first != last)
        if series is None:
            self._direction[role] += int(np.sign(np.diff(time[known])).sum())
            held |= twice
        elif twice.any():
            keys = [key[twice] for key in (series if issued is None else [*series, issued])]
            second, turns = np.zeros_like(good), np.ones_like(time)
            rising = self._direction[role] >= 0
            second[twice], turns[twice] = passes(time[twice], keys, rising=rising, may_stay=role == "issued")
            if issued is not None:
                # A forecast that meets the hour once is in its first pass, unless that was over at its issue.
                second, turns = np.where(turns == 0, first <= issued, second), np.maximum(turns, 1)
            self._drop(chunk, good, turns != 1, cells, f"happened twice in {zone}, and no order tells which")
            first = np.where(second, last, first)
        return np.where(local, first, time)

    def _steps(self, chunk: Chunk) -> Ints:
        if "step" not in chunk.layout.roles:
            return np.zeros(len(chunk.lines), np.int64)
        cells = chunk[chunk.layout.roles["step"]]
        if isinstance(cells.dtype, pl.Duration):
            return cells.dt.total_milliseconds().fill_null(0).clip(0).to_numpy()
        cells = cells.cast(pl.String).fill_null("")
        lengths = {text: parse_step(text) for text in cells.unique()}
        if unread := sorted(text for text, length in lengths.items() if text.strip() and not length):
            self._log.notes["step"] = f"passed over the step {listing(unread)}; write seconds, or as 5m"
        return cells.replace_strict(lengths, return_dtype=pl.Int64).to_numpy()

    def _zone(self, chunk: Chunk, role: str) -> Zone:
        headings, roles = chunk.layout.headings, chunk.layout.roles
        heading = " ".join(headings[roles[name]] for name in (role, "date") if name in roles)
        heading = heading.replace("\u2212", "-")
        is_unclear = bool(_UNCLEAR_ZONE.search(heading))
        if (
            (found := ZONE.search(heading))
            and not is_unclear
            and (zone := zone_named(found[0].strip())) is not None
        ):
            return zone
        if self._options.timezone is not None:
            return self._options.timezone
        clues = [heading] * is_unclear
        clues += [name for name in headings if words.squash(name) in words.ZONE_COLUMNS]
        clues += [
            line.strip() for line in chunk.preamble if re.search(r"(?i)time.?zone|(UTC|GMT) ?[+-]\d", line)
        ]
        if clues:
            raise InputError(
                f"its times carry no zone, though {quoted(clues[0])} tells of one; give --timezone"
            )
        name = self._options.settings.timezone
        self._log.notes["zone"] = f"read times without a zone as {name}; --timezone sets another"
        return 0 if name == "UTC" else name

    def _date_order(self) -> str:
        if self._options.date_order:
            return self._options.date_order
        dates: set[str] = set()
        rows = 0
        for chunk in self._again():
            rows += len(chunk.lines)
            for role in self._parsers.keys() & chunk.layout.roles.keys():
                dates.update(
                    _cells(chunk, role).cast(pl.String).str.extract(SHORT_DATE).drop_nulls().unique()
                )
        order = settle_date_order(dates, rows)
        self._log.notes["dates"] = f"read dates in the order {order}; --date-order sets another"
        return order

    def _drop(self, chunk: Chunk, good: Bools, bad: Bools, cells: pl.Series, fault: str) -> None:
        rows = np.flatnonzero(good & bad)
        self._log.drop(
            Reason.BAD_TIME, chunk.lines[rows], lambda at: f"{quoted(cells[int(rows[at])])} {fault}"
        )
        good[rows] = False


def _step_fault(chunk: Chunk, step: Ints, lead: Ints, good: Bools) -> str | None:
    """Other programs have a column `step` too, for a point's number or its lead."""
    rows = good & (step > 0) & (lead > 0)
    if "time" not in chunk.layout.roles or not rows.any():
        return None
    cells, step, lead = chunk[chunk.layout.roles["step"]].filter(rows), step[rows], lead[rows]
    if isinstance(cells.dtype, pl.Duration):
        return "holds the lead" if (step == lead).all() and np.ptp(step) else None
    if cells.unique().cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False).has_nulls():
        return None
    is_count = (step == SECOND).any() and (step == 2 * SECOND).any()
    return "is not in seconds" if is_count or (lead >= 60 * step).all() else None


def _cells(chunk: Chunk, role: str) -> pl.Series:
    """A time of day is joined to its date."""
    roles, cells = chunk.layout.roles, chunk[chunk.layout.roles[role]]
    if role != "time" or isinstance(cells.dtype, pl.Datetime):
        return cells

    def text(role: str) -> pl.Series:
        return chunk[roles[role]].cast(pl.String).str.strip_chars()

    if "date" in roles:
        clock = text("time")
        minute = text("minute").str.zfill(2) if "minute" in roles else "00"
        clock = (clock + ":" + minute).zip_with(clock.str.contains(r"^\d\d?$").fill_null(False), clock)
        dated = text("date").str.replace(r"[ T]00?:00(:00(\.0+)?)?$", "") + " " + clock
        is_clock = clock.str.contains(r"^(\d\d?:|\d\d\.\d\d\.\d\d$|.{0,7}$)")
        cells = dated.zip_with(is_clock.fill_null(False), clock)
    return cells.cast(pl.String) + " " + text("ampm") if "ampm" in roles else cells
