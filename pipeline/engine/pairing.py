"""Finds, for each point and variable, the reading that it is judged by and those of its baselines."""

import numpy as np

from pipeline.core.arrays import Floats, Ints, groups, run_starts
from pipeline.core.clock import DAY
from pipeline.core.facts import NO_VALUE
from pipeline.engine.api import PairingRule
from pipeline.engine.reading_index import ReadingIndexes


def look_up(
    readings: ReadingIndexes,
    rule: PairingRule,
    slot: Ints,
    time: Ints,
    after: Ints | None = None,
    until: Ints | None = None,
) -> Floats:
    """The value at each time, shaped (variables, times); NaN where there is none.

    `nearest` passes over readings at or before `after`, and those later than `until`.
    """
    index = readings.for_lookup(rule, time)
    found = np.empty((len(index.lacks), len(time)))
    found[index.lacks] = np.nan
    if not index.parts:
        return found
    keys = index.keys_of(slot, time)
    for variables, series in index.parts:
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
    if index.has_marks:
        found[found == NO_VALUE] = np.nan
    return found


def look_up_at_issue(readings: ReadingIndexes, rule: PairingRule, slot: Ints, issued: Ints) -> Floats:
    """The value at each issue time. Neighbouring points of one forecast share a lookup."""
    first = run_starts(slot, issued)
    if 2 * len(first) > len(slot):
        return look_up(readings, rule, slot, issued)
    by_forecast = look_up(readings, rule, slot[first], issued[first])
    return by_forecast.repeat(np.diff(first, append=len(slot)), axis=1)


def look_up_days_before(
    readings: ReadingIndexes, rule: PairingRule, slot: Ints, issued: Ints, valid: Ints
) -> Floats:
    """The value at the same time of day, on the latest day for which it was known at the issue time."""
    lead = valid - issued
    # The lead in days, rounded up.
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
