"""Sensor faults. A fault silences accuracy alerts, so each rule would rather miss one than invent one."""

from collections.abc import Collection, Iterator
from copy import deepcopy
from typing import get_args

import numpy as np

from pipeline.core.arrays import Bools
from pipeline.core.clock import DAY, HOUR, MINUTE, format_duration
from pipeline.core.work import Work
from pipeline.engine import SensorShard, TimeTable
from pipeline.insight.hourly_history import HOURS, Day, HourlyHistory, HourlyValues, Interval
from pipeline.insight.hourly_readings import Hourly, aggregate_readings
from pipeline.insight.results import Fault, FaultKind
from pipeline.settings import Settings, Variable

KINDS: tuple[FaultKind, ...] = get_args(FaultKind)
_ENOUGH = 3
"""So many spikes, readings out of range or wrong stamps make a fault."""
_MEMORY = 1 - 1 / 168
"""What is left, an hour later, of the weight of a sensor's habits."""


class _Stuck:
    """One value in 24 readings, and for much longer than this sensor is wont to keep one."""

    def __init__(self, shape: tuple[int, ...], variables: Collection[Variable]) -> None:
        self.on = np.zeros(shape, bool)
        self._lively_span = np.array([[variable.threshold / 5] for variable in variables])
        self._wild_span = np.array([[0.7 * np.ptp(variable.range or (0, np.inf))] for variable in variables])
        self._saturation = np.array([[99 if one.unit == "percent" else np.inf] for one in variables])
        self._value = np.full(shape, np.nan)
        self._hours, self._readings, self._wild_hours_left = np.zeros((3, *shape))
        # Counts of the hours before the present run: all, those with a change, and the lively ones.
        self._past, self._changed, self._lively = np.zeros((3, *shape))

    def step(self, hour: HourlyValues, counts: HourlyValues) -> None:
        lowest, readings = hour[Hourly.LOWEST], counts[Hourly.READINGS]
        span, heard = hour[Hourly.HIGHEST] - lowest, readings > 0
        flat = span == 0
        changed = heard & (~flat | ((lowest != self._value) & (self._hours > 0)))
        lively = (2 * counts[Hourly.CHANGES] > counts[Hourly.STEPS]) & (span >= self._lively_span)
        kept = np.where(changed, _MEMORY, 1)
        # A run that was a fault is no habit.
        self._past = self._past * kept + changed * (~flat + self._hours * ~self.on)
        self._changed = self._changed * kept + changed
        self._lively = self._lively * kept + lively
        self._hours = self._hours * ~changed + flat
        self._readings = self._readings * ~changed + flat * readings
        self._value = np.where(heard, lowest, self._value)
        self._wild_hours_left = np.where(span > self._wild_span, HOURS, self._wild_hours_left - (span > 0))

        needed = np.maximum(16 * self._past / np.maximum(self._changed, 1), HOURS)
        # Fog holds humidity at saturation for a night.
        needed[(self._lively > np.maximum(self._changed * 3 / 4, 3)) & (self._value < self._saturation)] = 6
        needed[self._wild_hours_left > 0] = 2
        self.on = (self._hours >= needed) & (self._readings >= 24)


class _OutOfRange:
    """A bucket that each reading out of range fills, and that four good ones drain as much."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.on = np.zeros(shape, bool)
        self._level = np.zeros(shape)

    def step(self, _: HourlyValues, counts: HourlyValues) -> None:
        self._level = (self._level + counts[Hourly.OUTLIERS] - counts[Hourly.READINGS] / 4).clip(0, _ENOUGH)
        self.on = (self._level >= _ENOUGH) | (self.on & (self._level > 0))


class _Spiking:
    """Spikes that dwarf the sensor's other steps, with no quiet six hours and 24 readings between them."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.on = np.zeros(shape, bool)
        self._spikes, self._quiet_hours, self._quiet_readings, self._steps, self._travel = np.zeros(
            (5, *shape)
        )

    def step(self, _: HourlyValues, counts: HourlyValues) -> None:
        spikes, spike_travel = counts[Hourly.SPIKES], counts[Hourly.SPIKE_TRAVEL]
        kept = np.where(counts[Hourly.READINGS] > 0, 1 - 1 / HOURS, 1)
        self._steps = self._steps * kept + np.maximum(counts[Hourly.STEPS] - 2 * spikes, 0)
        self._travel = self._travel * kept + np.maximum(counts[Hourly.TRAVEL] - spike_travel, 0)
        quiet = spike_travel * self._steps <= 6 * self._travel * 2 * spikes
        self._quiet_hours = (self._quiet_hours + (counts[Hourly.READINGS] > 0)) * quiet
        self._quiet_readings = (self._quiet_readings + counts[Hourly.READINGS]) * quiet
        over = (self._quiet_hours >= 6) & (self._quiet_readings >= 24)
        self._spikes = (self._spikes + spikes * ~quiet) * ~over
        self.on = self._spikes >= _ENOUGH


class _ClockSkew:
    """Stamps that are off by a steady amount. A backlog's offsets shrink, and a batch has few of them."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.on = np.zeros(shape, bool)
        self._count = np.zeros(shape)
        self._offset = np.full(shape, np.nan)

    def step(self, hour: HourlyValues, counts: HourlyValues) -> None:
        least, greatest = hour[Hourly.LEAST_OFFSET], hour[Hourly.GREATEST_OFFSET]
        offsets = counts[Hourly.OFFSETS]
        minutes = counts[Hourly.MINUTES].max(axis=0)
        slack = 2 * MINUTE + np.abs(least) / 100
        steady = (least > 0) | ((greatest - least <= slack) & (2 * offsets >= minutes))
        same = (least > 0) | (np.abs(least - self._offset) <= slack)
        heard = offsets + minutes + counts[Hourly.OUTLIERS].max(axis=0) > 0
        self._count = np.where(heard, (self._count * same + offsets) * steady, self._count)
        self._offset = np.where(offsets > 0, least, self._offset)
        self.on = self._count >= _ENOUGH


Rules = tuple[_Stuck, _OutOfRange, _Spiking, _ClockSkew]
"""In the order of KINDS."""


class SensorHistory(HourlyHistory[Rules]):
    def __init__(self, shard: SensorShard, settings: Settings) -> None:
        super().__init__()
        self._shard, self._variables = shard, settings.variables
        self._thresholds = np.array([variable.threshold for variable in settings.variables.values()])

        self._history: list[Fault] = []

    def faults(self, now: int) -> Work[list[Fault]]:
        """The faults of the whole history."""
        if (yield from self.catch_up()):
            self._history = [
                fault
                for interval in self.intervals()
                for fault in self._describe(interval, self._hour_to(interval.start))
            ]
        found = list(self._history)
        # Wrong values and stamps need no waiting for the end of the hour.
        if any(rows.extent(self.until, now) for rows in self._sources()[1:]):
            (hour,) = yield from aggregate_readings(
                self._shard, self._thresholds, self.width, self.until, now, 0
            )
            rules = self._rules()
            before = np.stack([rule.on for rule in rules])
            fresh = _step(rules, hour) & ~before
            fresh[[KINDS.index("stuck"), KINDS.index("spiking")]] = False
            for place in np.argwhere(fresh).tolist():
                found += self._describe(Interval(tuple(place), now, None), hour)
        return found

    def _sources(self) -> list[TimeTable]:
        return [self._shard.readings, self._shard.outliers, self._shard.clock_offsets]

    def _aggregate(self, start: int, end: int) -> Work[HourlyValues]:
        return aggregate_readings(self._shard, self._thresholds, self.width, start, end)

    def _judge(self, number: int, hourly: HourlyValues) -> Day[Rules]:
        rules = self._rules()
        flags = [np.stack([rule.on for rule in rules])]
        for hour in hourly:
            flags.append(flags[-1] if np.isnan(hour[Hourly.READINGS]).all() else _step(rules, hour))
        return Day(hourly, np.stack(flags[1:]), rules)

    def _rules(self) -> Rules:
        """As the last day left them."""
        if self.days:
            return deepcopy(next(reversed(self.days.values())).state)
        shape = len(self._variables), self.width
        stuck = _Stuck(shape, list(self._variables.values()))
        return stuck, _OutOfRange(shape), _Spiking(shape), _ClockSkew(shape)

    def _hour_to(self, end: int) -> HourlyValues:
        hour: HourlyValues = self.days[(end - 1) // DAY].hourly[(end - 1) % DAY // HOUR]
        return hour

    def _describe(self, interval: Interval, first_hour: HourlyValues) -> Iterator[Fault]:
        kind, row, slot = interval.place
        name, variable = list(self._variables.items())[row]
        seen = first_hour[:, row, slot].tolist()
        match KINDS[kind]:
            case "stuck":
                detail = f"stays at {seen[Hourly.LOWEST]:g} {variable.unit}"
            case "out_of_range":
                detail = f"reads {seen[Hourly.OUTLIER]:g} {variable.unit}"
            case "spiking":
                height = seen[Hourly.SPIKE_TRAVEL] / seen[Hourly.SPIKES] / 2
                detail = f"jumps by {height:.3g} {variable.unit} and back"
            case "clock_skew":
                detail = f"stamps are {describe_offset(seen[Hourly.LEAST_OFFSET])}"
        if sensor := self._shard.names[slot]:
            yield Fault(sensor, name, KINDS[kind], interval.start, interval.end, detail)


def describe_offset(offset: float) -> str:
    """
    >>> describe_offset(-7_201_000), describe_offset(425_000)
    ('2h behind', '7m ahead')
    """
    unit = MINUTE if abs(offset) < 2 * DAY else DAY
    return f"{format_duration(round(abs(offset) / unit) * unit)} {'ahead' if offset > 0 else 'behind'}"


@np.errstate(all="ignore")
def _step(rules: Rules, hour: HourlyValues) -> Bools:
    counts = np.where(np.isfinite(hour), hour, 0)
    for rule in rules:
        rule.step(hour, counts)
    return np.stack([rule.on for rule in rules])
