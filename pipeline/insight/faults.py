"""Sensor faults: a shard's hourly readings, judged by the `fault_rules`."""

from copy import copy
from typing import get_args

import numpy as np

from pipeline.core.clock import DAY, HOUR, MINUTE, format_duration
from pipeline.core.work import Work
from pipeline.engine import SensorShard, TimeTable
from pipeline.insight.fault_rules import ClockSkew, OutOfRange, Spiking, Stuck
from pipeline.insight.hourly_history import HOURS, HourlyHistory, Selection, Switch, Values
from pipeline.insight.hourly_readings import Field, aggregate_readings
from pipeline.insight.results import Fault, FaultKind
from pipeline.settings import Settings

_KINDS: tuple[FaultKind, ...] = get_args(FaultKind)
_Rules = tuple[Stuck | OutOfRange | Spiking | ClockSkew, ...]
"""In the order of _KINDS."""
_SHOWN_AT_ONCE = ("out_of_range", "clock_skew")
"""These need no waiting for the end of the hour."""


class SensorHistory(HourlyHistory[_Rules, str]):
    """A switch is a fault starting or ending. At the start, its `note` is the fault's detail."""

    def __init__(self, shard: SensorShard, selection: Selection, settings: Settings) -> None:
        super().__init__(selection)
        self._shard, self._variables = shard, settings.variables
        self._thresholds = np.array([variable.threshold for variable in settings.variables.values()])

    def faults(self, now: int) -> Work[list[Fault]]:
        """The faults of the whole history."""
        yield from self.catch_up()
        found = [self._fault(on, off.time if off else None) for on, off in self.intervals()]
        if self._shard.outliers.extent(self.until, now) or self._shard.clock_offsets.extent(self.until, now):
            (hour,) = yield from self._aggregate(self.until, now)
            switches = self._step(self._rules(), hour, now)
            found += [
                self._fault(on, None) for on in switches if on.note and _KINDS[on.place[0]] in _SHOWN_AT_ONCE
            ]
        return found

    def _sources(self) -> list[TimeTable]:
        return [self._shard.readings, self._shard.outliers, self._shard.clock_offsets]

    def _aggregate(self, start: int, end: int) -> Work[Values]:
        return aggregate_readings(self._shard, self.selection, self._thresholds, start, end)

    def _judge(self, day: int, first_hour: int) -> tuple[_Rules, list[Switch[str]]]:
        rules, switches = self._rules(), []
        for hour, figures in enumerate(self.hourly[day][first_hour:], day * HOURS + first_hour):
            switches += self._step(rules, figures, (hour + 1) * HOUR)
        # The rules' state is all that later days need. A late reading has its own day read again.
        self.hourly = {other: hourly for other, hourly in self.hourly.items() if other >= day}
        return rules, switches

    def _rules(self) -> _Rules:
        """As the last hour that was judged left them."""
        if last := self.last_state():
            return tuple(copy(rule) for rule in last)
        shape = len(self._variables), self.selection.width
        return (
            Stuck(shape, list(self._variables.values())),
            OutOfRange(shape),
            Spiking(shape),
            ClockSkew(shape),
        )

    @np.errstate(all="ignore")
    def _step(self, rules: _Rules, hour: Values, end: int) -> list[Switch[str]]:
        switches = []
        for kind, rule in enumerate(rules):
            before = rule.on
            rule.step(hour)
            if (has_switched := rule.on != before).any():
                for row, column in np.argwhere(has_switched).tolist():
                    detail = self._detail(kind, row, hour[:, row, column]) if rule.on[row, column] else ""
                    switches.append(Switch((kind, row, column), end, detail))
        return switches

    def _detail(self, kind: int, row: int, hour: Values) -> str:
        unit, seen = list(self._variables.values())[row].unit, hour.tolist()
        match _KINDS[kind]:
            case "stuck":
                return f"stays at {seen[Field.LOWEST]:g} {unit}"
            case "out_of_range":
                return f"reads {seen[Field.OUTLIER]:g} {unit}"
            case "spiking":
                return f"jumps by {seen[Field.SPIKE_SIZES] / seen[Field.SPIKES] / 2:.3g} {unit} and back"
            case "clock_skew":
                return f"stamps are {describe_offset(seen[Field.LEAST_OFFSET])}"

    def _fault(self, on: Switch[str], end: int | None) -> Fault:
        kind, row, column = on.place
        variable = list(self._variables)[row]
        return Fault(self.selection.name(column), variable, _KINDS[kind], on.time, end, on.note)


def describe_offset(offset: float) -> str:
    """
    >>> describe_offset(-7_201_000), describe_offset(425_000)
    ('2h behind', '7m ahead')
    """
    unit = MINUTE if abs(offset) < 2 * DAY else DAY
    return f"{format_duration(round(abs(offset) / unit) * unit)} {'ahead' if offset > 0 else 'behind'}"
