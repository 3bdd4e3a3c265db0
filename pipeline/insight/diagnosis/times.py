"""Clocks, steps and tolerances that keep points from finding a reading."""

from collections.abc import Iterator

import numpy as np

from pipeline.core.arrays import Bools, groups, has_value
from pipeline.core.clock import DAY, END, HOUR, MINUTE, SECOND, format_duration, format_time
from pipeline.core.shards import SLOTS
from pipeline.engine import Engine, ForecastShard, SensorShard, horizon_of
from pipeline.insight.diagnosis.clue import Clue
from pipeline.insight.diagnosis.sample import Sample, recent
from pipeline.insight.faults import describe_offset
from pipeline.insight.remedies import yaml_text

_ZONE_GRID = 30 * MINUTE


def zone_clues(shard: SensorShard, now: int) -> Iterator[Clue]:
    """Live stamps that miss their arrival by the difference between two time zones."""
    start, end = recent(shard.clock_offsets, now, 2 * HOUR, now - 2 * HOUR)
    times, slots, (offsets,) = shard.clock_offsets.between(max(start, now - 2 * HOUR), end)
    newest = shard.series().newest
    for slot, rows in groups(slots):
        zone = round(offsets[rows[-1]] / _ZONE_GRID) * _ZONE_GRID
        is_steady = (np.abs(offsets[rows[-3:]] - zone) <= 3 * MINUTE).all()
        # A later reading that left no offset was stamped rightly.
        is_mended = newest[slot] > times[rows[-1]] + max(zone, 0) + 5 * MINUTE
        # One old stamp among newer ones is a backfill.
        is_backfill = len(rows) < 3 and newest[slot] > times[rows[-1]] + zone + 5 * MINUTE
        if HOUR <= abs(zone) <= 14 * HOUR and is_steady and not (is_mended or is_backfill):
            sensor = shard.names[slot]
            seen = f"The stamps of {sensor!r} are {describe_offset(zone)}, as if in another time zone"
            yield Clue("clock_offset", None, sensor, seen)


def time_clues(engine: Engine, forecasts: ForecastShard, sample: Sample | None, now: int) -> list[Clue]:
    """For each sensor, only the first that is found."""
    clues = [*_horizon_clues(engine, forecasts, now), *_overlap_clues(engine, forecasts, now)]
    if sample:
        clues += _tolerance_clues(engine, forecasts, sample, now)
        clues += _late_reading_clues(engine, forecasts, sample, now)
    return list({clue.sensor: clue for clue in reversed(clues)}.values())


def _horizon_clues(engine: Engine, forecasts: ForecastShard, now: int) -> Iterator[Clue]:
    """The newest forecasts reach past `limits.horizons`, most often because their step is too short."""
    series, limit, model = forecasts.series(now), engine.settings.limits.horizons, forecasts.model
    lead = np.where(series.active & (series.newest > 0), series.last_valid.max(axis=0) - series.newest, 0)
    slots = np.flatnonzero(horizon_of(lead, forecasts.step) > limit).tolist()
    if not slots:
        return
    longest = int(lead.max())
    spacing = forecasts.spacing(slots[0], int(series.newest[slots[0]]))
    step = max(spacing, forecasts.step)
    horizons = int(horizon_of(np.array([longest]), step)[0])
    changes = [f"give {yaml_text(model)} `step: {format_duration(step)}` under `models`"] * (
        step > forecasts.step
    )
    changes += [f"set `horizons: {horizons}` under `limits`"] * (horizons > limit)
    seen = (
        f"{model} has a step of {format_duration(forecasts.step)}, and points {format_duration(spacing)} "
        f"apart up to {format_duration(longest)} ahead, so those past {limit:,} steps are not scored"
    )
    for slot in slots:
        yield Clue("horizons", model, series.names[slot], seen, {"setting": " and ".join(changes)})


def _overlap_clues(engine: Engine, forecasts: ForecastShard, now: int) -> Iterator[Clue]:
    """Forecasts that all end before the first reading, or were all issued after the last."""
    shard = forecasts.sensors
    readings = shard.readings.extent(engine.cutoff - 1, now)
    if not readings or not (valid := forecasts.points.extent(engine.cutoff - 1, END)):
        return
    early, late = readings.first - valid.last, valid.first - forecasts.longest_lead - readings.last
    if max(early, late) < _ZONE_GRID:
        return
    spans = (
        f"cover {format_time(valid.first)} to {format_time(valid.last)}, "
        f"but the readings {format_time(readings.first)} to {format_time(readings.last)}"
    )
    series, last_valid = shard.series(), forecasts.series().last_valid.max(axis=0)
    # A slow sensor's next reading may just not be due yet.
    is_apart = (early > 0) | (late > 2 * series.usual_gap)
    for slot in np.flatnonzero(series.heard & is_apart & (last_valid >= valid.first)).tolist():
        sensor = shard.names[slot]
        yield Clue(
            "clock_offset",
            forecasts.model,
            sensor,
            f"The forecasts of {forecasts.model} for {sensor!r} {spans}",
        )


def _tolerance_clues(engine: Engine, forecasts: ForecastShard, sample: Sample, now: int) -> Iterator[Clue]:
    series = forecasts.sensors.series(now)
    first = (forecasts.sensors.readings.extent(engine.cutoff - 1, now) or (now,))[0]
    is_new = sample.valid > sample.valid.max() - max(DAY, 4 * forecasts.step)
    # A point after its sensor's last reading, or before the first, is no evidence about the tolerance.
    is_due = is_new & (sample.valid <= series.newest[sample.slot]) & (sample.valid >= first)
    due = np.bincount(sample.slot, is_due, SLOTS)
    paired = np.bincount(sample.slot, is_due & has_value(sample.observed), SLOTS)
    for slot in np.flatnonzero(4 * paired < due).tolist():
        rule, sensor, gap = forecasts.rule_of(slot), series.names[slot], series.usual_gap[slot]
        if gap > rule.back + rule.ahead:
            seen = (
                f"{sensor!r} reports about every {_about(gap)}, so few points of {forecasts.model} find a "
                f"reading within {format_duration(rule.back)}"
            )
            method = "method: nearest, " * (rule.method != "nearest")
            tolerance = _about(gap / 2 + _precision(gap) / 2, _precision(gap))
            yield Clue(
                "tolerance", forecasts.model, sensor, seen, {"pairing": f"{{{method}tolerance: {tolerance}}}"}
            )


def _late_reading_clues(engine: Engine, forecasts: ForecastShard, sample: Sample, now: int) -> Iterator[Clue]:
    """Nothing has paired, because a sensor's first reading came only after the points' times."""
    shard, start = forecasts.sensors, int(sample.valid.min()) - 1
    is_unpaired: Bools = np.bincount(sample.slot, has_value(sample.observed), SLOTS) == 0
    is_unpaired &= np.bincount(sample.slot, ~sample.late, SLOTS) > 0
    if forecasts.points.last(engine.cutoff - 1, start) is not None:
        # The sample is not the whole, so it cannot tell a first reading from the end of an outage.
        is_unpaired &= np.isnan(shard.series(now).usual_gap)
    if not is_unpaired.any():
        return
    times, slots, _ = shard.readings.between(start, min(now, int(sample.valid.max()) + DAY), is_unpaired)
    for slot, rows in groups(slots):
        first, valid = int(times[rows[0]]), sample.valid[sample.slot == slot]
        if len(missed := valid[valid < first]):
            sensor, rule = shard.names[slot], forecasts.rule_of(slot)
            allowed = f"at most {format_duration(rule.ahead)} after it" if rule.ahead else "no later"
            seen = (
                f"The first reading of {sensor!r} came {_about(first - missed.max())} after the time that "
                f"{forecasts.model} forecast, and had to come {allowed}"
            )
            yield Clue("late_reading", forecasts.model, sensor, seen)


def _precision(length: float) -> int:
    return MINUTE if length > 2 * MINUTE else SECOND


def _about(length: float, precision: int | None = None) -> str:
    precision = precision or _precision(length)
    return format_duration(max(round(length / precision), 1) * precision)
