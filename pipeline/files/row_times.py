"""The times of a file's rows, in UTC: its time columns, their zone and the order of day and month."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
import polars as pl

from pipeline.core.arrays import Bools, Ints
from pipeline.core.clock import DAY, HOUR, MINUTE, SECOND
from pipeline.core.drops import Reason
from pipeline.core.errors import InputError
from pipeline.core.text import listing, quoted
from pipeline.core.timestamps import LATEST, parse_step
from pipeline.core.zones import Zone
from pipeline.files.layout import Chunk, runs_of
from pipeline.files.log import FileLog
from pipeline.files.options import ReadOptions
from pipeline.files.roles import WHOLE_STAMP
from pipeline.files.times import SHORT_DATE, Stamps, settle_date_order
from pipeline.files.zones import TELLS_OF_ZONE, UNCLEAR_ZONE, agreed_zone, passes, to_utc, zone_in

_DATE_PATTERN = re.compile(r"(?i)(?<![a-z])(dd?|mm?|yy(?:yy)?)[./-](dd?|mm?)[./-](dd?|yy(?:yy)?)(?![a-z])")
_NO_YEAR = r"^\s*(\d\d?)([./-])(\d\d?)\.?(\s+\d\d?:|\s*$)"
_NEEDS_NO_ZONE = re.compile(r"(?i)utc|gmt|unix|epoch")
_LEAD_UNITS = {"hour": HOUR, "minute": MINUTE, "day": DAY}


class TimeReader:
    def __init__(self, options: ReadOptions, log: FileLog, reread: Callable[[], Iterator[Chunk]]) -> None:
        """`reread` reads the file once more, which is needed only to settle the order of day and month."""
        self._options, self._log, self._reread = options, log, reread
        self._date_order = cache(self._find_date_order)
        self._direction = Counter[str]()
        """By role: how many more times the rows went forward than back."""

    def read(self, chunk: Chunk, good: Bools, series: Sequence[Ints]) -> tuple[Ints, Ints, Ints]:
        """Each row's time, time of issue and step. Sets `good` to False where one cannot be read.

        `series` holds the codes of the rows' names, which tell the rows of one series.
        """
        roles, step = chunk.layout.roles, self._steps(chunk)
        lead = self._leads(chunk, step)
        has_issue = "issued" in roles or bool(self._options.issued and self._options.kind == "forecast")
        issued = self._column(chunk, "issued", good, series) if has_issue else None
        # A row that has no time is valid at its issue time plus its lead.
        by_lead = chunk["time"].is_null().to_numpy() if "time" in roles else np.ones_like(good)
        if by_lead.any():
            by_lead = by_lead & has_issue & (lead > 0 if "time" in roles else True)
        if "horizon" in roles:
            lacks_lead = (lead < 0) & (by_lead | (not has_issue))
            self._drop(chunk, good, lacks_lead, "horizon", "is no horizon, or has no step")
        stamped = good & ~by_lead
        time = self._column(chunk, "time", stamped, series, issued) if "time" in roles else lead
        good &= stamped | by_lead
        if issued is not None and by_lead.any():
            time = np.where(by_lead, issued + lead, time)
        issued = time - lead if issued is None else issued
        if {"step", "time"} <= roles.keys() and _is_no_step(chunk["step"], step[good], (time - issued)[good]):
            self._log.notes["step"] = "took the step from the times: 'step' counts points or holds the lead"
            step = np.zeros_like(step)
        return time, issued, step

    def ends_in_repeated_hour(self, chunk: Chunk) -> bool:
        """When clocks go back, an hour passes twice. Telling its passes apart needs all its rows at once."""
        for role in chunk.layout.roles.keys() & ("issued", "time"):
            last = Stamps(self._cells(chunk, role).tail(1), self._date_order, self._options.time_format)
            if last.local.any() and np.not_equal(*to_utc(last.time, self._zone(chunk, role))[:2]).any():
                return True
        return False

    def _column(
        self, chunk: Chunk, role: str, good: Bools, series: Sequence[Ints], issued: Ints | None = None
    ) -> Ints:
        cells, repeats = self._cells(chunk, role), None
        if cells.dtype == pl.String and cells.head(100).n_unique() < 50:  # parse each repeat only once
            cells, repeats = runs_of(cells)
        stamps = Stamps(cells, self._date_order, self._options.time_format)
        time, local, known = stamps.time, stamps.local, stamps.known
        if repeats is not None:
            time, local, known = time.repeat(repeats), local.repeat(repeats), known.repeat(repeats)
        self._drop(chunk, good, ~known, role, "is not a time")
        if not (local & good).any():
            return time
        first, last, exists = to_utc(time, zone := self._zone(chunk, role))
        self._drop(chunk, good, local & ~exists, role, f"was skipped by the clocks of {zone}")
        self._direction[role] += int(np.sign(np.diff(stamps.time[stamps.known])).sum())
        if (twice := good & local & (first != last)).any():
            keys = [key[twice] for key in (series if issued is None else [*series, issued])]
            second, turns = np.zeros_like(good), np.ones_like(time)
            rising = self._direction[role] >= 0
            second[twice], turns[twice] = passes(time[twice], keys, rising=rising, may_stay=role == "issued")
            if issued is not None:
                # If a forecast has the hour only once, take the first pass, unless it was issued after that.
                second, turns = np.where(turns == 0, first <= issued, second), np.maximum(turns, 1)
            self._drop(chunk, good, turns != 1, role, f"happened twice in {zone}, and no order tells which")
            first = np.where(second, last, first)
        return np.where(local, first, time)

    def _cells(self, chunk: Chunk, role: str) -> pl.Series:
        if role not in chunk.layout.roles:
            return pl.repeat(self._options.issued, len(chunk.lines), eager=True)
        if not re.search(_NO_YEAR, str((cells := chunk[role])[0])):
            return cells
        if not (year := self._options.year):
            raise InputError(f"its time {quoted(cells[0])} has no year; give it with --year YYYY")
        return cells.cast(pl.String).str.replace(_NO_YEAR, "${1}${2}${3}${2}" + year + "${4}")

    def _steps(self, chunk: Chunk) -> Ints:
        if "step" not in chunk.layout.roles:
            return np.broadcast_to(np.int64(0), len(chunk.lines))
        if isinstance((cells := chunk["step"]).dtype, pl.Duration):
            return cells.dt.total_milliseconds().fill_null(0).clip(0).to_numpy()
        cells = cells.cast(pl.String).fill_null("")
        lengths = {text: parse_step(text) for text in cells.unique()}
        if unread := sorted(text for text, length in lengths.items() if text.strip() and not length):
            self._log.notes["step"] = f"passed over the step {listing(unread)}; write seconds, or as 5m"
        return cells.replace_strict(lengths, return_dtype=pl.Int64).to_numpy()

    def _leads(self, chunk: Chunk, step: Ints) -> Ints:
        """Each row's lead, negative if it has none. A horizon counts steps, or the unit in its heading."""
        if self._options.lead or "horizon" not in chunk.layout.roles:
            return np.broadcast_to(np.int64(self._options.lead or -1), len(step))
        heading = chunk.layout.heading("horizon").lower()
        unit = next((length for name, length in _LEAD_UNITS.items() if name in heading), step)
        lead = chunk.text("horizon").cast(pl.Float64, strict=False).fill_null(np.nan).to_numpy() * unit
        return np.where((np.abs(lead) < LATEST) & (unit > 0), lead, -1).round().astype(np.int64)

    def _zone(self, chunk: Chunk, role: str) -> Zone:
        options, layout, heading = self._options, chunk.layout, chunk.layout.heading(role)
        flag, is_plain = f"--timezone {options.kind}s:ZONE", not UNCLEAR_ZONE.search(heading)
        clues = [heading] if zone_in(heading) is not None or not is_plain else []
        if "zone" in layout.roles and not clues:
            clues = [f"{layout.heading('zone')}: {cell}" for cell in chunk["zone"].drop_nulls().unique()[:9]]
        clues += [line for line in layout.header.preamble if re.search(TELLS_OF_ZONE, line)]
        stated = {quoted(clue): zone for clue in clues if (zone := zone_in(clue)) is not None}
        if is_plain and list(stated) == [quoted(heading)]:
            return stated[quoted(heading)]
        if options.timezone is not None and (not stated or "timezone" in options.aimed):
            return options.timezone
        if stated:
            self._log.notes["zone"] = f"took the zone from {listing(list(stated), 2, str)}"
            return agreed_zone(stated | {"--timezone": options.timezone}, flag)
        if clues:
            raise InputError(f"its times carry no zone, though {quoted(clues[0])} tells of one; give {flag}")
        name, header = options.settings.timezone, layout.header
        for at in layout.unused if name == "UTC" and role == "time" else ():
            if _NEEDS_NO_ZONE.search(other := header.headings[at]) and header.is_mostly(at, WHOLE_STAMP):
                remedy = f"give --column {shlex.quote(f'{options.kind}s:time={other}')}, or {flag}"
                raise InputError(f"{quoted(heading)} has no zone, unlike {quoted(other)}; {remedy}")
        self._log.notes["zone"] = f"read times without a zone as {name}; --timezone sets another"
        return 0 if name == "UTC" else name

    def _find_date_order(self) -> str:
        given = self._options.date_order
        dates, rows, stated = set[str](), 0, dict[str, str]()
        for chunk in () if given and "date_order" in self._options.aimed else self._reread():
            rows += len(chunk.lines)
            for role in chunk.layout.roles.keys() & ("issued", "time"):
                dates.update(self._cells(chunk, role).cast(pl.String).str.extract(SHORT_DATE).unique())
                found = map(_DATE_PATTERN.search, (chunk.layout.heading(role), *chunk.layout.header.preamble))
                stated |= {"".join(x[0] for x in one.groups()).lower(): one[0] for one in found if one}
            if given or stated:
                break
        if len(stated := stated | ({given: f"--date-order {given}"} if given else {})) > 1:
            remedy = f"choose with --date-order {self._options.kind}s:ORDER"
            raise InputError(f"{' and '.join(stated.values())} state different orders; {remedy}")
        order = next(iter(stated), None) or settle_date_order(filter(None, dates), rows)
        self._log.notes["dates"] = f"read dates in the order {order}; --date-order sets another"
        return order

    def _drop(self, chunk: Chunk, good: Bools, bad: Bools, role: str, fault: str) -> None:
        if len(rows := np.flatnonzero(good & bad)):
            cells = (chunk[role] if role == "horizon" else self._cells(chunk, role)).gather(rows)
            self._log.drop(Reason.BAD_TIME, chunk.lines[rows], lambda at: f"{quoted(cells[at])} {fault}")
            good[rows] = False


def _is_no_step(cells: pl.Series, step: Ints, lead: Ints) -> bool:
    """Whether the column `step` holds a point's number or its lead, as other programs write it."""
    rows = (step > 0) & (lead > 0)
    step, lead = step[rows], lead[rows]
    if not rows.any() or isinstance(cells.dtype, pl.Duration):
        return bool(rows.any() and (step == lead).all() and np.ptp(step))
    has_unit = cells.unique().cast(pl.String).str.contains(r"[a-zA-Z:]").any()
    return not has_unit and bool(np.isin([SECOND, 2 * SECOND], step).all() or (lead >= 60 * step).all())
