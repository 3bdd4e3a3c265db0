"""Finds, for each point and variable, the reading that it is judged by and those of its baselines."""

from collections.abc import Iterator

import numpy as np

from pipeline.core.arrays import Floats, Ints, groups, stable_order
from pipeline.core.clock import DAY
from pipeline.core.facts import NO_VALUE
from pipeline.engine.api import PairingRule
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
    if not len(held_time):
        return np.full((len(held), len(time)), np.nan)
    # NO_VALUE ends a held value, so `previous` must find it. The other methods ignore it.
    has_no_value_marks = (held == NO_VALUE).any()
    if has_no_value_marks and rule.method != "previous":
        held = np.where(held == NO_VALUE, np.nan, held)
    # A key sorts by sensor and then time. Keys of different sensors lie further apart than the rule reaches.
    origin = min(int(held_time[0]), int(time.min())) - rule.back - 1
    stride = max(int(held_time[-1]), int(time.max())) + rule.ahead + 1 - origin
    keys, held_keys = (
        np.multiply(slots, stride, dtype=np.int64) + (times - origin)
        for slots, times in ((slot, time), (held_slot, held_time))
    )
    found = np.empty((len(held), len(time)))
    for variables, rows in _complete_rows(held):
        if not (values := held[variables, rows]).size:
            found[variables] = np.nan
            continue
        series = _Series(held_keys[rows], held_slot[rows], values, keys)
        latest = series.latest(keys)
        if rule.method == "mean":
            found[variables] = series.mean(series.latest(keys - rule.back), latest)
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
    lead = valid - issued
    fewest_days, most_days = (-(-int(one) // DAY) for one in (lead.min(), lead.max()))
    if fewest_days == most_days:
        return look_up(readings, rule, slot, valid - most_days * DAY, until=issued)
    days = -(-lead // DAY)
    time = valid - days * DAY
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

    def __init__(self, keys: Ints, slot: Ints, values: Floats, wanted: Ints) -> None:
        """The readings come in order of time. `wanted` are the keys that will be looked up."""
        order = stable_order(slot)
        self.keys: Ints = np.concatenate([_BEFORE_ALL, keys.take(order), _AFTER_ALL])
        self.values = np.empty((len(values), len(keys) + 2))
        self.values[:, 0] = self.values[:, -1] = np.nan
        self.values[:, 1:-1] = values.take(order, axis=1)
        # The keys are counted in equal buckets, so that a search begins next to its answer.
        largest = max(int(self.keys[-2]), int(wanted.max()))
        self._shift = (largest // min(4 * len(keys), len(wanted) + len(keys) // 4)).bit_length()
        counts = np.bincount(keys >> self._shift, minlength=(largest >> self._shift) + 1)
        self._before_bucket, self._fullest = counts.cumsum() - counts, int(counts.max())

    def latest(self, keys: Ints) -> Ints:
        """The index of the last reading at or before each key.

        A bisection of all keys at once within their buckets: several times faster than `searchsorted`, whose
        branches the processor cannot predict.
        """
        index: Ints = self._before_bucket.take(keys >> self._shift)
        for power in reversed(range(self._fullest.bit_length())):
            is_after = self.keys[1 << power :].take(index, mode="clip") <= keys
            index += is_after << power if power else is_after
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


def _complete_rows(values: Floats) -> Iterator[tuple[slice, Ints | slice]]:
    """Variables, and the rows that have them: all together if no value is missing, else one by one."""
    present = ~np.isnan(values)
    if present.all():
        yield slice(None), slice(None)
        return
    for variable, has in enumerate(present):
        yield slice(variable, variable + 1), np.flatnonzero(has)
