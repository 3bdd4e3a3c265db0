"""Finds, for each point and variable, the reading that it is judged by and those of its baselines."""

from collections.abc import Iterator

import numpy as np

from pipeline.core.arrays import Floats, Ints, groups, stable_order
from pipeline.core.clock import DAY
from pipeline.core.facts import NO_VALUE
from pipeline.core.shards import SLOTS
from pipeline.engine.api import PairingRule
from pipeline.engine.keys import SLOT_SHIFT, key_of
from pipeline.engine.probe_resets import Observations

_BEFORE_ALL, _AFTER_ALL = [-(1 << 62)], [1 << 62]


def look_up(
    readings: Observations,
    rule: PairingRule,
    slot: Ints,
    time: Ints,
    after: Ints | None = None,
    until: Ints | None = None,
) -> Floats:
    """The value at each time, shaped (variables, times); NaN where there is none.

    `nearest` passes over readings at or before `after`, and those later than `until`.
    """
    held_time, held_slot, held = readings.around(time, rule.back, rule.ahead)
    found = np.full((len(held), len(time)), np.nan)
    if not len(held_time):
        return found
    # NO_VALUE ends a held value, so `previous` must find it. The other methods ignore it.
    has_no_value_marks = (held == NO_VALUE).any()
    if has_no_value_marks and rule.method != "previous":
        held = np.where(held == NO_VALUE, np.nan, held)
    keys = key_of(slot, time)
    for variables, series in _series(held_time, held_slot, held):
        latest = series.latest(slot, keys)
        if rule.method == "mean":
            found[variables] = series.mean(series.latest(slot, keys - rule.back), latest)
            continue
        age = keys - series.keys.take(latest)
        usable = age <= rule.back
        if rule.method == "nearest":
            wait = series.keys[1:].take(latest) - keys
            if after is not None:
                usable &= age < time - after
            takes_next = (wait <= rule.ahead) & ((wait < age) | ~usable)
            if until is not None:
                takes_next &= wait <= until - time
            latest += takes_next
            usable |= takes_next
        # Where no reading is usable, the index becomes 0, whose value is NaN.
        series.values.take(latest * usable, axis=1, out=found[variables], mode="clip")
    if has_no_value_marks:
        found[found == NO_VALUE] = np.nan
    return found


def look_up_days_before(
    readings: Observations, rule: PairingRule, slot: Ints, issued: Ints, valid: Ints
) -> Floats:
    """The value at the same time of day, on the latest day for which it was known at the issue time."""
    # The lead in days, rounded up.
    days = -((issued - valid) // DAY)
    time = valid - days * DAY
    if days.min() == days.max():
        return look_up(readings, rule, slot, time, until=issued)
    found = [
        (rows, look_up(readings, rule, slot[rows], time[rows], until=issued[rows]))
        for _, rows in groups(days)
    ]
    return gather(found, len(time))


def gather(parts: list[tuple[Ints, Floats]], size: int) -> Floats:
    """Put values that were looked up in groups back in their rows' order."""
    values = np.empty((len(parts[0][1]), size))
    for rows, part in parts:
        values[:, rows] = part
    return values


class _Series:
    """Readings in order of sensor and time. The first and last key are sentinels, the first value NaN."""

    def __init__(self, time: Ints, slot: Ints, values: Floats) -> None:
        order = stable_order(slot)
        self.keys: Ints = np.concatenate([_BEFORE_ALL, key_of(slot, time).take(order), _AFTER_ALL])
        self.values = np.full((len(values), len(time) + 2), np.nan)
        self.values[:, 1:-1] = values.take(order, axis=1)
        firsts = self.keys.searchsorted(np.arange(SLOTS + 1) << SLOT_SHIFT)
        self._before_first, self._longest = firsts - 1, int((firsts[1:] - firsts[:-1]).max())

    def latest(self, slot: Ints, keys: Ints) -> Ints:
        """The index of the last reading at or before each key.

        A bisection of all keys at once within their own sensor's rows: several times faster than
        `searchsorted`, whose branches the processor cannot predict.
        """
        index: Ints = self._before_first.take(slot)
        for power in reversed(range(self._longest.bit_length())):
            stride = 1 << power
            index += (self.keys[stride:].take(index, mode="clip") <= keys) * stride
        return index

    def mean(self, before: Ints, last: Ints) -> Floats:
        """The mean of the readings after index `before`, up to index `last`; NaN if there are none.

        Each distinct run is summed on its own, because differences of a running sum would lose precision.
        """
        runs, run_of_point = np.unique((before << 32) + last, return_inverse=True)
        before, last = runs >> 32, runs & 0xFFFFFFFF
        # `reduceat` sums from each bound to the next, so every second sum is a run's.
        bounds = np.column_stack([before, last]).ravel() + 1
        sums = np.add.reduceat(self.values, bounds, axis=1)[:, ::2]
        means: Floats = sums / np.where(last > before, last - before, np.nan)
        return means.take(run_of_point, axis=1)


def _series(time: Ints, slot: Ints, values: Floats) -> Iterator[tuple[slice, _Series]]:
    """One series for all variables if every reading has them all; otherwise one for each variable."""
    present = ~np.isnan(values)
    if present.all():
        yield slice(None), _Series(time, slot, values)
        return
    for variable in np.flatnonzero(present.any(axis=1)).tolist():
        one, rows = slice(variable, variable + 1), np.flatnonzero(present[variable])
        yield one, _Series(time[rows], slot[rows], values[one].take(rows, axis=1))
