"""A rule for each kind of sensor fault. Each takes in an hour of figures, and says where the fault is `on`.

A fault silences accuracy alerts, so each rule would rather miss one than invent one. Arrays are shaped
(variables, sensors), and an hour in which nothing was heard changes nothing. A rule replaces its arrays and
never writes into them, so that a shallow copy saves its state.
"""

from collections.abc import Collection

import numpy as np

from pipeline.core.clock import MINUTE
from pipeline.insight.hourly_history import HOURS, Values
from pipeline.insight.hourly_readings import Field
from pipeline.settings import Variable

_ENOUGH = 3
"""This many spikes, readings out of range or wrong stamps make a fault."""
_ENOUGH_READINGS = 24
"""This many show that a value stays, or that spikes have stopped."""


def _zeros(count: int, shape: tuple[int, ...]) -> Values:
    return np.zeros((count, *shape), np.float32)


class Stuck:
    """One value in 24 readings, and for much longer than this sensor usually keeps one."""

    _DECAY = np.float32(1 - 1 / (7 * HOURS))
    """What is usual for the sensor is learnt from about its last week of changing values."""

    def __init__(self, shape: tuple[int, ...], variables: Collection[Variable]) -> None:
        self.on = np.zeros(shape, bool)
        self._varying_span = np.array([[one.threshold / 5] for one in variables])
        self._swing_span = np.array([[0.7 * np.ptp(one.range or (0, np.inf))] for one in variables])
        self._saturation = np.array([[99 if one.unit == "percent" else np.inf] for one in variables])
        # The present run of one value.
        self._value = np.full(shape, np.nan, np.float32)
        self._run_hours, self._run_readings = _zeros(2, shape)
        # The hours before that run: all, those with a change, and those in which most readings changed.
        self._past_hours, self._changed_hours, self._varying_hours = _zeros(3, shape)
        self._swing_hours_left = np.zeros(shape, np.int8)
        """Above 0 for a day of changing values after a swing across most of the variable's range."""

    def step(self, hour: Values) -> None:
        lowest, readings = hour[Field.LOWEST], hour[Field.READINGS]
        span = hour[Field.HIGHEST] - lowest
        is_heard, is_flat = readings > 0, span == 0
        has_new_value = (lowest != self._value) & (self._run_hours > 0)
        has_changed = is_heard & (~is_flat | has_new_value)
        is_varying = (2 * hour[Field.CHANGES] > hour[Field.STEPS]) & (span >= self._varying_span)

        # A run joins the past when it ends, unless it was a fault.
        ended_run = self._run_hours * (has_changed & ~self.on)
        decay = np.where(has_changed, self._DECAY, 1)
        self._past_hours = self._past_hours * decay + ended_run + (has_changed & ~is_flat)
        self._changed_hours = self._changed_hours * decay + has_changed
        self._varying_hours = self._varying_hours * decay + is_varying

        self._run_hours = self._run_hours * ~has_changed + is_flat
        self._run_readings = self._run_readings * ~has_changed + readings * is_flat
        self._value = np.where(is_heard, lowest, self._value)
        swing_hours_left = np.maximum(self._swing_hours_left - (span > 0), 0)
        self._swing_hours_left = np.where(span > self._swing_span, HOURS, swing_hours_left)
        self.on = (self._run_hours >= self._hours_needed()) & (self._run_readings >= _ENOUGH_READINGS)

    def _hours_needed(self) -> Values:
        usual_run = self._past_hours / np.maximum(self._changed_hours, 1)
        needed: Values = np.maximum(16 * usual_run, HOURS)
        is_mostly_varying = self._varying_hours > np.maximum(self._changed_hours * 3 / 4, 3)
        # Fog holds humidity at saturation for a night.
        needed[is_mostly_varying & (self._value < self._saturation)] = 6
        needed[self._swing_hours_left > 0] = 2
        return needed


class OutOfRange:
    """Each reading out of range adds 1 to a count, and each good one takes a quarter off it."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.on = np.zeros(shape, bool)
        self._count = np.zeros(shape, np.float32)

    def step(self, hour: Values) -> None:
        self._count = (self._count + hour[Field.OUTLIERS] - hour[Field.READINGS] / 4).clip(0, _ENOUGH)
        self.on = (self._count >= _ENOUGH) | (self.on & (self._count > 0))


class Spiking:
    """Spikes that dwarf the sensor's other steps, with no quiet six hours and 24 readings between them."""

    _DECAY = np.float32(1 - 1 / HOURS)

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.on = np.zeros(shape, bool)
        self._spikes, self._quiet_hours, self._quiet_readings = _zeros(3, shape)
        # Of about the last day, without the spikes. Their quotient is the sensor's usual step.
        self._step_sizes, self._steps = _zeros(2, shape)

    def step(self, hour: Values) -> None:
        readings, spikes, spike_sizes = hour[Field.READINGS], hour[Field.SPIKES], hour[Field.SPIKE_SIZES]
        is_heard, spike_steps = readings > 0, 2 * spikes
        decay = np.where(is_heard, self._DECAY, 1)
        self._steps = self._steps * decay + np.maximum(hour[Field.STEPS] - spike_steps, 0)
        self._step_sizes = self._step_sizes * decay + np.fmax(hour[Field.STEP_SIZES] - spike_sizes, 0)

        # The spikes' mean step is over 6 usual ones. Multiplied out, since either count may be 0.
        has_spiked = spike_sizes * self._steps > 6 * self._step_sizes * spike_steps
        self._quiet_hours = (self._quiet_hours + is_heard) * ~has_spiked
        self._quiet_readings = (self._quiet_readings + readings) * ~has_spiked
        is_over = (self._quiet_hours >= 6) & (self._quiet_readings >= _ENOUGH_READINGS)
        self._spikes = (self._spikes + spikes * has_spiked) * ~is_over
        self.on = self._spikes >= _ENOUGH


class ClockSkew:
    """Stamps that are ahead, or steadily behind. A backlog's offsets shrink, and a batch has few of them."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.on = np.zeros(shape, bool)
        self._count = np.zeros(shape, np.float32)
        self._last_offset = np.full(shape, np.nan, np.float32)

    def step(self, hour: Values) -> None:
        offsets, least, greatest = hour[Field.OFFSETS], hour[Field.LEAST_OFFSET], hour[Field.GREATEST_OFFSET]
        minutes = hour[Field.MINUTES].max(axis=0)
        is_heard = offsets + minutes + hour[Field.OUTLIERS].max(axis=0) > 0
        is_ahead = least > 0
        slack = 2 * MINUTE + np.abs(least) / 100
        is_steady = (greatest - least <= slack) & (2 * offsets >= minutes)
        is_as_before = np.abs(least - self._last_offset) <= slack

        earlier = self._count * (is_ahead | is_as_before)
        self._count = np.where(is_heard, (earlier + offsets) * (is_ahead | is_steady), self._count)
        self._last_offset = np.where(offsets > 0, least, self._last_offset)
        self.on = self._count >= _ENOUGH
