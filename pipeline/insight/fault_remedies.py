"""Gives each sensor fault the correction that excludes its bad readings, and as few good ones as can be.

A fault starts only once it is certain, so its first bad reading lies before its `start`. No rule is left
open at its end: it would go on to exclude the readings of the repaired sensor.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints, groups, run_starts
from pipeline.core.clock import DAY, END, MINUTE
from pipeline.core.work import Work
from pipeline.engine import Engine, ReadingTable, SensorShard
from pipeline.insight.diagnosis.units import looks_like_kelvin
from pipeline.insight.hourly_readings import find_spikes
from pipeline.insight.remedies import Rule, corrections_block, just_after
from pipeline.insight.results import Fault

_LOOK_BACK = {"stuck": 7 * DAY, "out_of_range": 2 * DAY, "spiking": 2 * DAY, "clock_skew": DAY}
_MOST_RULES = 10
_SENSORS_AT_ONCE = 32


class _Rows(NamedTuple):
    """Of one sensor."""

    time: Ints
    values: Floats

    def during(self, fault: Fault, row: int) -> tuple[Ints, Floats]:
        is_inside = (self.time > fault.start - _LOOK_BACK[fault.fault]) & (self.time <= (fault.end or END))
        wanted = is_inside & ~np.isnan(self.values[row])
        return self.time[wanted], self.values[row, wanted]


def fault_advice(fault: Fault, how_to_apply: str) -> str:
    """Empty if no correction would mend it."""
    if not fault.corrections:
        return ""
    opening = "Once the sensor is repaired, to" if fault.end is None else "To"
    return f"{opening} exclude the faulty readings, {how_to_apply}: `{fault.corrections}`."


def with_corrections(engine: Engine, faults: Sequence[Fault]) -> Work[list[Fault]]:
    by_sensor = defaultdict(list)
    for fault in faults:
        by_sensor[fault.sensor].append(fault)
    blocks = {}
    for shard in engine.sensor_shards(by_sensor):
        faulty = [name for name in shard.names if name in by_sensor]
        for first in range(0, len(faulty), _SENSORS_AT_ONCE):
            names = faulty[first : first + _SENSORS_AT_ONCE]
            own = [fault for name in names for fault in by_sensor[name]]
            tables = []
            for table in (shard.readings, shard.outliers, shard.clock_offsets):
                tables.append((yield from _read(shard, table, own)))
            for fault in own:
                rules = _rules(engine, fault, *(rows[fault.sensor] for rows in tables))
                blocks[fault] = corrections_block(rules)
                yield
    return [replace(fault, corrections=blocks.get(fault)) for fault in faults]


def _read(shard: SensorShard, table: ReadingTable, faults: Sequence[Fault]) -> Work[dict[str, _Rows]]:
    start = min(fault.start - _LOOK_BACK[fault.fault] for fault in faults)
    end = max(fault.end or END for fault in faults)
    names = [fault.sensor for fault in faults]
    slots = shard.slots_of(names)
    parts = [table.between(start, start)]
    for piece in list(table.pieces(start, end)):
        parts.append(table.between(*piece, slots))
        yield
    time, slot, values = (np.concatenate(column, axis=-1) for column in zip(*parts, strict=True))
    found = {shard.names[number]: _Rows(time[rows], values[:, rows]) for number, rows in groups(slot)}
    return dict.fromkeys(names, _Rows(time[:0], values[:, :0])) | found


def _rules(engine: Engine, fault: Fault, readings: _Rows, outliers: _Rows, offsets: _Rows) -> list[Rule]:
    row, variable = engine.variables.index(fault.variable), engine.settings.variables[fault.variable]
    time, value = readings.during(fault, row)
    match fault.fault:
        case "stuck":
            spans = _spans(time, _stuck(time, value, fault.start))
        case "spiking":
            spikes = find_spikes(np.diff(value), variable.threshold) + 1
            spans = _spans(time, np.isin(time, time[spikes]))
            spans = spans if len(spans) <= _MOST_RULES else [(spans[0][0], spans[-1][1])]
        case "out_of_range":
            bad, outlier = outliers.during(fault, row)
            time = np.union1d(time, bad)
            spans = _spans(time, np.isin(time, bad))
            # They are not scored as it is, so good readings between them are not worth losing. And
            # Kelvin is better converted, as its diagnosis says.
            if len(spans) > _MOST_RULES or (variable.unit == "celsius" and looks_like_kelvin(outlier)):
                spans = []
        case "clock_skew":
            spans = _stamped_behind(*offsets.during(fault, 0), fault.start)
    only = None if fault.fault == "clock_skew" else fault.variable
    selection = {"sensor": fault.sensor, "variable": only, "of": "readings"}
    action = {"exclude": True, "note": fault.fault.replace("_", " ")}
    return [selection | {"from": start, "to": end} | action for start, end in spans]


def _spans(time: Ints, is_bad: Bools) -> list[tuple[int, int]]:
    """`from` and `to` of each run of bad readings."""
    starts, times = run_starts(is_bad).tolist(), [*time.tolist(), END]
    runs = zip(starts, [*starts[1:], len(time)], strict=False)
    return [(times[first], just_after(times[stop - 1], times[stop])) for first, stop in runs if is_bad[first]]


def _stuck(time: Ints, value: Floats, start: int) -> Bools:
    """The run of one value that was under way when the fault started."""
    run = np.cumsum(np.diff(value, prepend=np.nan) != 0)
    return np.isin(run, run[time <= start][-1:])


def _stamped_behind(arrival: Ints, offset: Floats, start: int) -> list[tuple[int, int]]:
    """Stamps that are ahead are refused on arrival, and their times belong to readings still to come."""
    at_start = offset[arrival <= start][-1:]
    if not len(at_start) or at_start[0] > 0:
        return []
    is_alike = np.abs(offset - at_start[0]) <= 2 * MINUTE - at_start[0] / 100
    is_wrong = (offset < 0) & (is_alike | (arrival > start))
    stamps = (arrival + offset.astype(np.int64))[is_wrong]
    # Each offset stands for a minute of arrivals.
    return [(int(stamps.min()), just_after(int(stamps.max()) + MINUTE))]
