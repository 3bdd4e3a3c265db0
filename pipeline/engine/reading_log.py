"""The readings of a shard's sensors. For each sensor, variable and time, the first value stands."""

from itertools import pairwise

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints, has_value, is_in, last_values, narrow
from pipeline.engine.admission import first_values
from pipeline.engine.keys import SLOTS, key_of
from pipeline.engine.recency import Recency
from pipeline.engine.timeline import Timeline


class ReadingLog:
    def __init__(self, variables: int) -> None:
        self.rows = Timeline(np.empty(0, np.uint8), np.empty((variables, 0)))
        """Time, slot, values. Variables that came apart stay in rows of their own."""
        self.recency = Recency()

    def add(self, slot: Ints, time: Ints, values: Floats) -> tuple[Bools, Bools]:
        """File what is new, and mark the duplicates and the conflicts."""
        duplicate, conflict = self._repeats(slot, time, values)
        values = np.where(duplicate | conflict, np.nan, values)
        if (new := has_value(values)).any():
            self.rows.add(time[new], narrow(slot[new]), values[:, new])
            self.recency.add(slot[new], time[new])
        return duplicate, conflict

    def of_slot(self, slot: int, start: int, end: int) -> tuple[Ints, Floats]:
        """The times and values of one sensor's rows with start < time <= end."""
        times, values = [], []
        for low, high in pairwise([start, *self.rows.cuts(start, end, 8), end]):
            time, slots, value = self.rows.between(low, high)
            rows = np.flatnonzero(slots == slot)
            times.append(time[rows])
            values.append(value[:, rows])
        return np.concatenate(times), np.concatenate(values, axis=1)

    def latest(self) -> Floats:
        """Each slot's values among its newest few readings, shaped (variables, slots); else NaN."""
        _, slot, values = self.rows.at(self.recency.newest_times(8))
        return last_values(slot, values, SLOTS)

    def _repeats(self, slot: Ints, time: Ints, values: Floats) -> tuple[Bools, Bools]:
        keys = key_of(slot, time)
        ordered = np.sort(keys)
        suspect = (time <= self.recency.newest[slot]) | is_in(keys, ordered[1:][ordered[1:] == ordered[:-1]])
        duplicate, conflict = np.zeros((2, *values.shape), bool)
        if suspect.any():
            held_time, held_slot, held_values = self.rows.at(time[suspect])
            marks = first_values(
                np.concatenate([key_of(held_slot, held_time), keys[suspect]]),
                np.concatenate([held_values, values[:, suspect]], axis=1),
            )
            duplicate[:, suspect], conflict[:, suspect] = (mark[:, len(held_time) :] for mark in marks)
        return duplicate, conflict
