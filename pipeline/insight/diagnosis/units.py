"""Temperatures in another unit than Celsius.

Pairs that agree once one side is converted raise a suspicion. That side's own history then shows when the
mistake began and ended, as a jump of just the size that the conversion explains. The printed correction
covers that time alone, so the values from before it, or from after the sender was mended, stay as they are.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.core.arrays import Bools, Floats, Ints, groups, run_starts
from pipeline.core.clock import BEGINNING, DAY, END, format_time
from pipeline.core.shards import SLOTS
from pipeline.core.spans import Span
from pipeline.core.units import unit_named
from pipeline.core.work import Work
from pipeline.engine import ForecastShard, SensorShard, TimeTable
from pipeline.insight.diagnosis.clue import Clue
from pipeline.insight.diagnosis.sample import Sample, recent
from pipeline.insight.remedies import Rule, just_after
from pipeline.settings import Settings

_FROM_CELSIUS = {"fahrenheit": (1.8, 32.0), "kelvin": (1.0, 273.15)}
"""Scale and offset."""
_LARGE_ERROR = 15
_ENOUGH = 3
"""Fewer wrong values among right ones are taken for spikes."""
_PIECES = 20
"""Of a long history, so many of the newest pieces are read, and as many spread over the rest."""


class _Mistake(NamedTuple):
    unit: str
    is_converted: bool = False
    """The values were in Celsius, and were converted as if they were in this unit."""

    def mended(self, values: Floats) -> Floats:
        scale, offset = _FROM_CELSIUS[self.unit]
        return values * scale + offset if self.is_converted else (values - offset) / scale

    def action(self) -> Rule:
        scale, offset = _FROM_CELSIUS[self.unit]
        return {"scale": scale, "offset": offset} if self.is_converted else {"unit": self.unit}


_OUT_OF_RANGE = _Mistake("kelvin"), _Mistake("kelvin", is_converted=True)


@dataclass(frozen=True)
class _Suspicion:
    model: str | None
    """None for the readings."""
    slot: int
    variable: int
    mistake: _Mistake
    other: "_Suspicion | None"
    """The same pairs, explained by the opposite mistake on the other side."""
    time: Ints
    """Of each value that was judged: when it was read, or issued."""
    is_explained: Bools


class _Messages(NamedTuple):
    """One series in order of time, with a row for each reading or forecast."""

    time: Ints
    level: Floats
    first_valid: Ints
    last_valid: Ints
    version: NDArray[Any]


class UnitSearch:
    """For one shard: `add` each model's sample, then ask for the `clues`."""

    def __init__(self, settings: Settings, sensors: SensorShard, now: int) -> None:
        self._settings, self._sensors, self._now = settings, sensors, now
        self._rows = [row for row, unit in enumerate(settings.units.values()) if unit == "celsius"]
        self._forecasts: dict[str, ForecastShard] = {}
        self._suspicions: list[_Suspicion] = []
        self._agrees: dict[int, dict[str, Bools]] = defaultdict(dict)
        """By variable, model and slot: there are pairs, and none has a large error."""

    def add(self, forecasts: ForecastShard, sample: Sample | None) -> None:
        self._forecasts[forecasts.model] = forecasts
        if sample:
            for row in self._rows:
                self._suspicions += self._in_pairs(forecasts.model, sample, row)

    def clues(self) -> Work[list[Clue]]:
        suspicions = [*self._out_of_range(), *self._suspicions]
        slots = np.zeros(SLOTS, bool)
        slots[[one.slot for one in suspicions]] = True
        series = {}
        for model in {side.model for one in suspicions for side in (one, one.other) if side}:
            series[model] = yield from self._read(model, slots)
        clues: dict[tuple[str | None, int, int], Clue] = {}
        for suspicion in suspicions:
            sides = [
                (side, messages, run)
                for side in (suspicion, suspicion.other)
                if side and (messages := series[side.model].get((side.slot, side.variable)))
                if (run := _wrong_run(side, messages))
            ]
            # A side that jumped is at fault. Without a jump, only a conversion in the settings can be.
            jumped = [one for one in sides if one[2] != slice(0, len(one[1].time))]
            suspect = suspicion.other if self._is_cleared(suspicion) else suspicion
            for side, messages, run in (jumped or [one for one in sides if one[0] is suspect])[:1]:
                clues.setdefault((side.model, side.slot, side.variable), self._clue(side, messages, run))
            yield
        return list(clues.values())

    def _in_pairs(self, model: str, sample: Sample, row: int) -> Iterator[_Suspicion]:
        paired = np.flatnonzero(np.isfinite(sample.forecast[row] - sample.observed[row]))
        slot, forecast, observed = (
            sample.slot[paired],
            sample.forecast[row, paired],
            sample.observed[row, paired],
        )
        error = np.abs(forecast - observed)
        is_large = error > _LARGE_ERROR
        pairs, large = np.bincount(slot, minlength=SLOTS), np.bincount(slot, is_large, SLOTS)
        self._agrees[row][model] = (pairs > 0) & (large == 0)
        if not large.any():
            return
        sides = (None, observed, sample.valid[paired]), (model, forecast, sample.issued[paired])
        for unit in _FROM_CELSIUS:
            for (owner, wrong, time), (other, right, other_time) in (sides, sides[::-1]):
                is_explained = is_large & (np.abs(_Mistake(unit).mended(wrong) - right) < error / 6)
                explained = np.bincount(slot, is_explained, SLOTS)
                for number in np.flatnonzero(
                    explained >= np.maximum(pairs.clip(1, _ENOUGH), large / 2)
                ).tolist():
                    own = slot == number
                    mirror = _Suspicion(
                        other, number, row, _Mistake(unit, True), None, other_time[own], is_explained[own]
                    )
                    yield replace(mirror, model=owner, mistake=_Mistake(unit), other=mirror, time=time[own])

    def _out_of_range(self) -> Iterator[_Suspicion]:
        """Kelvin is out of range, so it never gets as far as a pair."""
        outliers, earliest = self._sensors.outliers, self._now - max(DAY, *self._settings.windows)
        # Readings that are all out of range leave `now` behind under the event clock.
        times, slots, values = outliers.between(*recent(outliers, END, self._now - earliest, earliest))
        for row in self._rows:
            for mistake in _OUT_OF_RANGE:
                is_explained = _is_earthly(mistake.mended(values[row]))
                for slot, rows in groups(np.where(is_explained, slots, -1)):
                    if slot >= 0:
                        yield _Suspicion(None, slot, row, mistake, None, times[rows], is_explained[rows])

    def _is_cleared(self, suspicion: _Suspicion) -> bool:
        """Whether this side agrees with a third, while the settings convert the other side from that unit."""
        if not (other := suspicion.other):
            return False
        agrees, settings = self._agrees[suspicion.variable], self._settings
        if suspicion.model:
            has_witness = bool(agrees[suspicion.model].any())
        else:
            has_witness = any(by_slot[suspicion.slot] for by_slot in agrees.values())
        variable = list(settings.variables)[suspicion.variable]
        sources = settings.forecasts if other.model else settings.readings
        units = [(source.units or {}).get(variable) for source in sources]
        units += [rule.unit for rule in settings.corrections if rule.is_for(_side(other))]
        return has_witness and suspicion.mistake.unit in {unit_named(unit) for unit in units if unit}

    def _read(self, model: str | None, slots: Bools) -> Work[dict[tuple[int, int], _Messages]]:
        """By slot and variable."""
        parts: list[tuple[NDArray[Any], ...]] = []
        if model:
            for piece in _some_pieces(self._forecasts[model].points):
                for pairs in self._forecasts[model].pairs(*piece, slots):
                    version = np.array(pairs.version.texts, object)[pairs.version.codes]
                    parts.append((pairs.sensor.codes, pairs.issued, pairs.valid, version, pairs.forecast))
                yield
        else:
            for table in (self._sensors.readings, self._sensors.outliers):
                for piece in _some_pieces(table):
                    time, slot, values = table.between(*piece, slots)
                    parts.append((slot, time, time, np.full(len(time), "", object), values))
                    yield
        if not parts:
            return {}
        slot, time, valid, version, values = (
            np.concatenate(one, axis=-1) for one in zip(*parts, strict=True)
        )
        series = {}
        for number, rows in groups(slot):
            for variable in self._rows:
                own = rows[np.isfinite(values[variable, rows])]
                if len(own := own[time[own].argsort(kind="stable")]):
                    first = run_starts(time[own])
                    level = np.add.reduceat(values[variable, own], first) / np.diff(first, append=len(own))
                    ends = np.minimum.reduceat(valid[own], first), np.maximum.reduceat(valid[own], first)
                    series[number, variable] = _Messages(time[own][first], level, *ends, version[own][first])
            yield
        return series

    def _clue(self, suspicion: _Suspicion, messages: _Messages, run: slice) -> Clue:
        model, sensor = suspicion.model, self._sensors.names[suspicion.slot]
        variable, (unit, is_converted) = list(self._settings.variables)[suspicion.variable], suspicion.mistake
        selection = {"model": model, "sensor": sensor, "variable": variable, "of": _side(suspicion)}
        rules = list(_rules(selection, suspicion.mistake.action(), messages, run))
        what = f"{model} forecasts for {sensor!r}" if model else f"{sensor!r} reads"
        mistake = f"Celsius taken as {unit.title()}" if is_converted else f"{unit.title()} taken as Celsius"
        seen = f"{what} a {variable} of {np.median(messages.level[run]):.4g}, which looks like {mistake}"
        seen += f", from {format_time(int(messages.time[run.start]))}" * (run.start > 0)
        if run.stop < len(messages.time):
            seen += f", until {format_time(int(messages.time[run.stop]))}"
        is_whole = run == slice(0, len(messages.time)) and not is_converted
        return Clue(
            "unit", model, sensor, seen, {"variable": variable} | ({"unit": unit} if is_whole else {}), rules
        )


def looks_like_kelvin(outliers: Floats) -> bool:
    """One value alone is more likely an error code."""
    is_explained = any(_is_earthly(mistake.mended(outliers)).all() for mistake in _OUT_OF_RANGE)
    return is_explained and len(np.unique(outliers)) > 1


def _is_earthly(celsius: Floats) -> Bools:
    return (celsius > -73) & (celsius < 77)


def _side(suspicion: _Suspicion) -> Literal["readings", "forecasts"]:
    return "forecasts" if suspicion.model else "readings"


def _some_pieces(table: TimeTable) -> list[Span]:
    pieces = list(table.pieces(BEGINNING, END))
    older = pieces[:-_PIECES]
    return older[:: len(older) // _PIECES + 1] + pieces[-_PIECES:]


def _wrong_run(suspicion: _Suspicion, messages: _Messages) -> slice | None:
    """The messages between the jumps on either side of the evidence; None if they do not bear it out."""
    padded = np.pad(messages.level, 1, "edge")
    level = np.median([padded[:-2], padded[1:-1], padded[2:]], axis=0)  # without single spikes
    mended, jump = suspicion.mistake.mended(level), np.abs(np.diff(level))
    begins = np.flatnonzero((jump > _LARGE_ERROR) & (np.abs(mended[1:] - level[:-1]) < jump / 3)) + 1
    ends = np.flatnonzero((jump > _LARGE_ERROR) & (np.abs(mended[:-1] - level[1:]) < jump / 3)) + 1
    evidence = np.sort(suspicion.time[suspicion.is_explained])
    middle = np.abs(messages.time - evidence[len(evidence) // 2]).argmin()
    run = slice(
        int(begins[begins <= middle].max(initial=0)), int(ends[ends > middle].min(initial=len(level)))
    )

    time, values = messages.time[run], messages.level[run]
    if len(values) < len(level) and (len(values) < _ENOUGH or np.ptp(values) == 0):
        return None  # a spike, or an error code
    is_inside = (suspicion.time >= time[0]) | (run.start == 0)
    is_inside &= (suspicion.time <= time[-1]) | (run.stop == len(level))
    is_earthly = _is_earthly(mended[run]) | bool(suspicion.other)
    is_mostly_explained = 3 * suspicion.is_explained[is_inside].sum() >= 2 * max(is_inside.sum(), 1)
    return run if is_mostly_explained and is_earthly.mean() >= 2 / 3 else None


def _rules(selection: Rule, action: Rule, messages: _Messages, run: slice) -> Iterator[Rule]:
    before, after = slice(run.start), slice(run.stop, None)
    versions = set(messages.version[run])
    right_versions = {*messages.version[before], *messages.version[after]}
    if right_versions and all(versions) and versions.isdisjoint(right_versions):
        yield from (selection | {"version": version} | action for version in sorted(versions))
        return
    # Rules go by valid time, and there right and wrong forecasts overlap. Such times can only be excluded.
    right_until = int(messages.last_valid[before].max(initial=BEGINNING))
    right_from = int(messages.first_valid[after].min(initial=END))
    first, last = int(messages.first_valid[run].min()), int(messages.last_valid[run].max())
    after_last = just_after(last, right_from if right_from > last else END)
    start, end = (
        max(first, just_after(right_until) if right_until >= first else first),
        min(after_last, right_from),
    )
    mixed = [(first, start), (end, after_last)] if start < end else [(first, after_last)]
    if start < end:
        yield (
            selection
            | {"from": start if run.start else None, "to": end if right_from < END else None}
            | action
        )
    for low, high in mixed:
        if low < high:
            yield selection | {"from": low, "to": high, "exclude": True, "note": "in two units"}
