"""Mistakes in the set-up that keep forecasts from pairing, or make every pair wrong.

Each cause is told once for a model, with one sensor as its example. Only the newest points are read.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from functools import partial

import numpy as np

from pipeline.core.arrays import Floats, Ints, groups
from pipeline.core.clock import BEGINNING, DAY, END, HOUR, MINUTE, SECOND, format_duration, format_time
from pipeline.core.units import convert
from pipeline.engine import Engine
from pipeline.engine.keys import SLOTS
from pipeline.engine.model_shard import ModelShard
from pipeline.engine.pairing import Rule
from pipeline.engine.shard import Shard
from pipeline.engine.timeline import Timeline
from pipeline.insight.faults import describe_offset
from pipeline.insight.results import Cause, Diagnosis
from pipeline.insight.work import Work

_SAMPLE_ROWS = 50_000
_ZONE_GRID = 30 * MINUTE
_EARTHLY_KELVIN = 200, 350

_MOST_COMPARED = 1000
TOLERANCE_REMEDY = (
    "set `pairing: {pairing}`, or `method: previous` with a long tolerance if it reports only changes"
)
_REMEDIES: dict[Cause, str] = {
    "names_differ": "to join two names, set `aliases: {{{old!r}: {new!r}}}` in the readings' source",
    "no_readings": "check its topic under `readings`",
    "clock_offset": "check the clock, and `timezone` in the source",
    "tolerance": TOLERANCE_REMEDY,
    "unit": "set `units: {{{variable}: {unit}}}` in its source",
}

Account = tuple[str, dict[str, str]]
"""What was seen, and the values that mend it."""
Clue = tuple[Cause, str | None, str, Callable[[], Account]]
"""The cause, the model, the sensor, and what gives the account; only one of each kind is ever asked."""


def diagnose(engine: Engine, models: list[str], now: int) -> Work[list[Diagnosis]]:
    clues: list[Clue] = []
    heard: set[str] = set()
    for shard in list(engine.sensors.shards):
        clues += [*_zone_clues(shard, now), *_kelvin_clues(engine, shard, now)]
        heard.update(shard.names[slot] for slot in _heard(engine, shard).tolist())
        yield
    for model in models:
        clues += _name_clues(engine, model, heard, now)
        for model_shard, _ in engine.model_shards(model):
            clues += [*_overlap_clues(engine, model_shard, now), *_pair_clues(engine, model_shard, now)]
            yield
            if model not in engine.models:
                break
    kinds: dict[tuple[Cause, str | None], dict[str, Callable[[], Account]]] = defaultdict(dict)
    for cause, owner, sensor, words in clues:
        kinds[cause, owner].setdefault(sensor, words)
    found = []
    for (cause, owner), sensors in kinds.items():
        seen, remedy = sensors[min(sensors)]()
        message = worded(seen, _REMEDIES[cause].format_map(remedy), len(sensors))
        found.append(Diagnosis(cause, owner, min(sensors), len(sensors), seen, remedy, message))
        yield
    return sorted(found, key=lambda diagnosis: (diagnosis.model or "", diagnosis.cause))


def worded(seen: str, advice: str, sensors: int) -> str:
    return f"{seen}; {advice}." + f" The same goes for {sensors - 1} more." * (sensors > 1)


def _recent(rows: Timeline, now: int, length: int) -> tuple[int, int]:
    """A range that ends at the last row up to now, and is short enough to be read at once."""
    end = extent[1] if (extent := rows.extent(BEGINNING, now)) else now
    while length > SECOND and (extent := rows.extent(end - length, end)) and extent[2] > _SAMPLE_ROWS:
        length //= 2
    return end - length, end


def _heard(engine: Engine, shard: Shard) -> Ints:
    """The slots from which anything has come, usable or not."""
    logs = shard.readings, shard.outliers, shard.clock_offsets
    return np.flatnonzero(
        np.max([log.recency.newest for log in logs], axis=0) > max(engine.cutoff - 1, BEGINNING)
    )


def _name_clues(engine: Engine, model: str, heard: set[str], now: int) -> Iterator[Clue]:
    forecast: set[str] = set()
    overdue: set[str] = set()
    for model_shard, _ in engine.model_shards(model):
        names, points = model_shard.shard.names, model_shard.points
        slots = np.flatnonzero(points.last_valid.max(axis=0) > max(engine.cutoff - 1, BEGINNING)).tolist()
        forecast.update(names[slot] for slot in slots)
        # A first forecast may well come before the first reading.
        if unheard := [slot for slot in slots if names[slot] not in heard]:
            waited = (points.recency.usual_gap(BEGINNING) > 0) | (points.recency.newest + points.step <= now)
            overdue.update(names[slot] for slot in unheard if waited[slot])
    spare = heard - forecast

    def no_readings(sensor: str) -> Account:
        return f"{model} forecasts {sensor!r}, which has no readings", {}

    def names_differ(sensor: str) -> Account:
        others = sorted(spare)[:_MOST_COMPARED]
        seen, nearest = no_readings(sensor)[0], max(others, key=partial(_likeness, sensor))
        if _likeness(sensor, nearest):
            return f"{seen}, while {nearest!r} has readings and no forecast", {"old": nearest, "new": sensor}
        listed = ", ".join(map(repr, others[:3])) + f" and {len(spare) - 3} more" * (len(spare) > 3)
        return f"{seen}, while the readings of {listed} have no forecast", {"old": "OLD", "new": sensor}

    for sensor in forecast - heard:
        if spare:
            yield "names_differ", model, sensor, partial(names_differ, sensor)
        elif sensor in overdue:
            yield "no_readings", model, sensor, partial(no_readings, sensor)


def _likeness(one: str, other: str) -> float:
    """0 unless one name is the other with more words or a slip of the pen. Another number is another sensor.

    >>> [_likeness("attic-1", name) > 0 for name in ("Attic_01", "a/attic/1", "atic-1", "attic-2", "bath-1")]
    [True, True, True, False, False]
    """
    words = [re.findall(r"[1-9]\d*|0(?!\d)|[^\W\d_]+", name.casefold()) for name in (one, other)]
    fewer, more = sorted(map(set, words), key=len)
    ratio = SequenceMatcher(None, "".join(words[0]), "".join(words[1])).ratio()
    is_slip = ratio >= 0.8 and not any(word.isdecimal() for word in fewer ^ more)
    return ratio if fewer <= more or is_slip else 0


def _zone_clues(shard: Shard, now: int) -> Iterator[Clue]:
    """Live stamps that miss their arrival by what parts two time zones."""

    def words(sensor: str, offset: float) -> Account:
        return f"The stamps of {sensor!r} are {describe_offset(offset)}, as if in another time zone", {}

    start, end = _recent(shard.clock_offsets.rows, now, 2 * HOUR)
    times, slots, (offsets,) = shard.clock_offsets.rows.between(max(start, now - 2 * HOUR), end)
    for slot, rows in groups(slots.astype(np.int64)):
        zone = round(offsets[rows[-1]] / _ZONE_GRID) * _ZONE_GRID
        steady = (np.abs(offsets[rows[-3:]] - zone) <= 3 * MINUTE).all()
        # A later reading that left no offset was stamped rightly.
        mended = shard.readings.recency.newest[slot] > times[rows[-1]] + max(zone, 0) + 5 * MINUTE
        if HOUR <= abs(zone) <= 14 * HOUR and steady and not mended:
            yield "clock_offset", None, shard.names[slot], partial(words, shard.names[slot], zone)


def _kelvin_clues(engine: Engine, shard: Shard, now: int) -> Iterator[Clue]:
    """Kelvin is out of range, so it never gets as far as a pair."""
    # Readings that are all out of range leave `now` behind under the event clock.
    start, end = _recent(shard.outliers.rows, max(now, int(shard.outliers.recency.newest.max())), DAY)
    times, slots, values = shard.outliers.rows.between(max(start, now - DAY), end)
    for row, variable in _in_celsius(engine):
        kelvin = (values[row] > _EARTHLY_KELVIN[0]) & (values[row] < _EARTHLY_KELVIN[1])
        if not kelvin.any():
            continue
        _, good_slots, good = shard.readings.rows.between(int(times[kelvin][0]), end + HOUR)
        for slot, rows in groups(np.where(kelvin, slots.astype(np.int64), -1)):
            if slot >= 0 and np.isnan(good[row, good_slots == slot][-1:]).all():
                sensor, value = shard.names[slot], values[row, rows[-1]]
                yield "unit", None, sensor, partial(_unit_words, None, sensor, variable, "kelvin", value)


def _overlap_clues(engine: Engine, model_shard: ModelShard, now: int) -> Iterator[Clue]:
    """Forecasts that all end before the first reading, or were all issued after the last."""
    readings, points = model_shard.shard.readings.rows.extent(BEGINNING, now), model_shard.points.rows
    if not readings or not (valid := points.extent(BEGINNING, END)):
        return
    early, late = readings[0] - valid[1], valid[0] - model_shard.points.longest_lead - readings[1]
    if max(early, late) < _ZONE_GRID:
        return

    def words(sensor: str) -> Account:
        return (
            f"The forecasts of {model_shard.model} for {sensor!r} cover {format_time(valid[0])} to "
            f"{format_time(valid[1])}, but the readings {format_time(readings[0])} to "
            f"{format_time(readings[1])}"
        ), {}

    # A slow sensor's next reading may just not be due yet.
    apart = (early > 0) | (late > 2 * model_shard.shard.readings.recency.usual_gap(engine.cutoff))
    for slot in _heard(engine, model_shard.shard).tolist():
        if apart[slot] and model_shard.points.last_valid[:, slot].max() >= valid[0]:
            sensor = model_shard.shard.names[slot]
            yield "clock_offset", model_shard.model, sensor, partial(words, sensor)


def _pair_clues(engine: Engine, model_shard: ModelShard, now: int) -> Iterator[Clue]:
    shard, model, step = model_shard.shard, model_shard.model, model_shard.points.step
    newest = shard.readings.recency.newest
    pieces = list(
        model_shard.pairs(*_recent(model_shard.points.rows, min(now, int(newest.max())), max(DAY, 4 * step)))
    )
    if not pieces:
        return
    slot = np.concatenate([pairs.sensor.codes for pairs in pieces])
    forecast = np.concatenate([pairs.forecast[0] for pairs in pieces], axis=1)
    observed = np.concatenate([pairs.observed for pairs in pieces], axis=1)
    # A point after its sensor's last reading, or before the first, is no evidence about the tolerance.
    valid = np.concatenate([pairs.valid for pairs in pieces])
    first = (shard.readings.rows.extent(BEGINNING, now) or (now,))[0]
    due = np.bincount(slot, (valid <= newest[slot]) & (valid >= first), SLOTS)
    paired = np.bincount(slot, (observed == observed).any(axis=0), SLOTS)
    if len(starved := np.flatnonzero(4 * paired < due)):
        gaps = shard.readings.recency.usual_gap(engine.cutoff)
        for number in starved.tolist():
            rule, sensor = Rule.of(model_shard.pairing_of(number), step), shard.names[number]
            if gaps[number] > rule.back + rule.ahead:
                yield "tolerance", model, sensor, partial(_tolerance_words, model, sensor, rule, gaps[number])
    for row, variable in _in_celsius(engine):
        yield from _unit_clues(model_shard, variable, slot, forecast[row], observed[row])


def _unit_clues(
    model_shard: ModelShard, variable: str, slot: Ints, forecast: Floats, observed: Floats
) -> Iterator[Clue]:
    """Large errors, most of which go away if one side is converted."""
    paired = np.isfinite(forecast - observed)
    slot, forecast, observed = slot[paired], forecast[paired], observed[paired]
    count, error = np.bincount(slot, minlength=SLOTS), np.bincount(slot, np.abs(forecast - observed), SLOTS)
    if not (large := error > 15 * count).any():
        return
    for unit in ("fahrenheit", "kelvin"):
        for model, wrong, right in ((None, observed, forecast), (model_shard.model, forecast, observed)):
            left = np.bincount(slot, np.abs(convert(wrong, unit, "celsius") - right), SLOTS)
            for number in np.flatnonzero(large & (left < error / 6)).tolist():
                sensor, value = model_shard.shard.names[number], np.median(wrong[slot == number])
                yield "unit", model, sensor, partial(_unit_words, model, sensor, variable, unit, value)


def _in_celsius(engine: Engine) -> list[tuple[int, str]]:
    variables = engine.settings.variables
    return [(row, name) for row, name in enumerate(variables) if variables[name].unit == "celsius"]


def _unit_words(model: str | None, sensor: str, variable: str, unit: str, value: float) -> Account:
    what = f"{model} forecasts for {sensor!r}" if model else f"{sensor!r} reads"
    seen = f"{what} a {variable} of {value:.4g}, which looks like {unit.title()} taken as Celsius"
    return seen, {"variable": variable, "unit": unit}


def _tolerance_words(model: str, sensor: str, rule: Rule, gap: float) -> Account:
    unit = MINUTE if gap > 2 * MINUTE else SECOND
    every, half = (
        format_duration(max(round(length / unit), 1) * unit) for length in (gap, gap / 2 + unit / 2)
    )
    method = "method: nearest, " * (rule.method != "nearest")
    seen = (
        f"{sensor!r} reports about every {every}, so few points of {model} find a reading within "
        f"{format_duration(rule.back)}"
    )
    return seen, {"pairing": f"{{{method}tolerance: {half}}}"}
