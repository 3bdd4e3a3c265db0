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
from pipeline.core.clock import DAY, END, HOUR, MINUTE, SECOND, format_duration, format_time
from pipeline.core.shards import SLOTS
from pipeline.core.units import convert
from pipeline.core.work import Work
from pipeline.engine import Engine, ForecastShard, Rule, SensorShard, TimeTable
from pipeline.insight.faults import describe_offset
from pipeline.insight.results import Cause, Diagnosis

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
    for shard in engine.sensor_shards():
        clues += [*_zone_clues(shard, now), *_kelvin_clues(engine, shard, now)]
        heard.update(shard.names[slot] for slot in np.flatnonzero(shard.series().heard).tolist())
        yield
    for model in models:
        clues += _name_clues(engine, model, heard, now)
        for forecasts in engine.forecast_shards(model):
            clues += [*_overlap_clues(engine, forecasts, now), *_pair_clues(engine, forecasts, now)]
            yield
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


def _recent(rows: TimeTable, now: int, length: int, earliest: int) -> tuple[int, int]:
    """A range that ends at the last row up to now, and is short enough to be read at once."""
    end = last if (last := rows.last(earliest, now)) is not None else now
    while length > SECOND and (extent := rows.extent(end - length, end)) and extent[2] > _SAMPLE_ROWS:
        length //= 2
    return end - length, end


def _name_clues(engine: Engine, model: str, heard: set[str], now: int) -> Iterator[Clue]:
    forecast: set[str] = set()
    overdue: set[str] = set()
    for forecasts in engine.forecast_shards(model):
        series = forecasts.series(now)
        names, slots = series.names, np.flatnonzero(series.active).tolist()
        forecast.update(names[slot] for slot in slots)
        # A first forecast may well come before the first reading.
        if unheard := [slot for slot in slots if names[slot] not in heard]:
            waited = (series.usual_gap > 0) | (series.newest + forecasts.step <= now)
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


def _zone_clues(shard: SensorShard, now: int) -> Iterator[Clue]:
    """Live stamps that miss their arrival by what parts two time zones."""

    def words(sensor: str, offset: float) -> Account:
        return f"The stamps of {sensor!r} are {describe_offset(offset)}, as if in another time zone", {}

    start, end = _recent(shard.clock_offsets, now, 2 * HOUR, now - 2 * HOUR)
    times, slots, (offsets,) = shard.clock_offsets.between(max(start, now - 2 * HOUR), end)
    newest = shard.series().newest
    for slot, rows in groups(slots):
        zone = round(offsets[rows[-1]] / _ZONE_GRID) * _ZONE_GRID
        steady = (np.abs(offsets[rows[-3:]] - zone) <= 3 * MINUTE).all()
        # A later reading that left no offset was stamped rightly.
        mended = newest[slot] > times[rows[-1]] + max(zone, 0) + 5 * MINUTE
        if HOUR <= abs(zone) <= 14 * HOUR and steady and not mended:
            yield "clock_offset", None, shard.names[slot], partial(words, shard.names[slot], zone)


def _kelvin_clues(engine: Engine, shard: SensorShard, now: int) -> Iterator[Clue]:
    """Kelvin is out of range, so it never gets as far as a pair."""
    # Readings that are all out of range leave `now` behind under the event clock.
    start, end = _recent(shard.outliers, END, DAY, now - DAY)
    times, slots, values = shard.outliers.between(max(start, now - DAY), end)
    for row, variable in _in_celsius(engine):
        kelvin = (values[row] > _EARTHLY_KELVIN[0]) & (values[row] < _EARTHLY_KELVIN[1])
        if not kelvin.any():
            continue
        _, good_slots, good = shard.readings.between(int(times[kelvin][0]), end + HOUR)
        for slot, rows in groups(np.where(kelvin, slots, -1)):
            if slot >= 0 and np.isnan(good[row, good_slots == slot][-1:]).all():
                sensor, value = shard.names[slot], values[row, rows[-1]]
                yield "unit", None, sensor, partial(_unit_words, None, sensor, variable, "kelvin", value)


def _overlap_clues(engine: Engine, forecasts: ForecastShard, now: int) -> Iterator[Clue]:
    """Forecasts that all end before the first reading, or were all issued after the last."""
    shard = forecasts.sensors
    readings = shard.readings.extent(engine.cutoff - 1, now)
    if not readings or not (valid := forecasts.points.extent(engine.cutoff - 1, END)):
        return
    early, late = readings.first - valid.last, valid.first - forecasts.longest_lead - readings.last
    if max(early, late) < _ZONE_GRID:
        return

    def words(sensor: str) -> Account:
        return (
            f"The forecasts of {forecasts.model} for {sensor!r} cover {format_time(valid[0])} to "
            f"{format_time(valid[1])}, but the readings {format_time(readings[0])} to "
            f"{format_time(readings[1])}"
        ), {}

    # A slow sensor's next reading may just not be due yet.
    series, last_valid = shard.series(), forecasts.series().last_valid.max(axis=0)
    apart = (early > 0) | (late > 2 * series.usual_gap)
    for slot in np.flatnonzero(series.heard).tolist():
        if apart[slot] and last_valid[slot] >= valid.first:
            sensor = shard.names[slot]
            yield "clock_offset", forecasts.model, sensor, partial(words, sensor)


def _pair_clues(engine: Engine, forecasts: ForecastShard, now: int) -> Iterator[Clue]:
    shard, model, series = forecasts.sensors, forecasts.model, forecasts.sensors.series(now)
    newest, length = series.newest, max(DAY, 4 * forecasts.step)
    recent = _recent(forecasts.points, min(now, int(newest.max())), length, engine.cutoff - 1)
    pieces = list(forecasts.pairs(*recent))
    if not pieces:
        return
    slot = np.concatenate([pairs.sensor.codes for pairs in pieces])
    forecast = np.concatenate([pairs.forecast for pairs in pieces], axis=1)
    observed = np.concatenate([pairs.observed for pairs in pieces], axis=1)
    # A point after its sensor's last reading, or before the first, is no evidence about the tolerance.
    valid = np.concatenate([pairs.valid for pairs in pieces])
    first = (shard.readings.extent(engine.cutoff - 1, now) or (now,))[0]
    due = np.bincount(slot, (valid <= newest[slot]) & (valid >= first), SLOTS)
    paired = np.bincount(slot, (observed == observed).any(axis=0), SLOTS)
    if len(starved := np.flatnonzero(4 * paired < due)):
        gaps = series.usual_gap
        for number in starved.tolist():
            rule, sensor = forecasts.rule_of(number), shard.names[number]
            if gaps[number] > rule.back + rule.ahead:
                yield "tolerance", model, sensor, partial(_tolerance_words, model, sensor, rule, gaps[number])
    for row, variable in _in_celsius(engine):
        yield from _unit_clues(forecasts, variable, slot, forecast[row], observed[row])


def _unit_clues(
    forecasts: ForecastShard, variable: str, slot: Ints, forecast: Floats, observed: Floats
) -> Iterator[Clue]:
    """Large errors, most of which go away if one side is converted."""
    paired = np.isfinite(forecast - observed)
    slot, forecast, observed = slot[paired], forecast[paired], observed[paired]
    count, error = np.bincount(slot, minlength=SLOTS), np.bincount(slot, np.abs(forecast - observed), SLOTS)
    if not (large := error > 15 * count).any():
        return
    for unit in ("fahrenheit", "kelvin"):
        for model, wrong, right in ((None, observed, forecast), (forecasts.model, forecast, observed)):
            left = np.bincount(slot, np.abs(convert(wrong, unit, "celsius") - right), SLOTS)
            for number in np.flatnonzero(large & (left < error / 6)).tolist():
                sensor, value = forecasts.sensors.names[number], np.median(wrong[slot == number])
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
