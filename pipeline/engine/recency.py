"""When each sensor of a shard was last heard of, and how long its silences usually are."""

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints, ranges, run_starts
from pipeline.core.clock import BEGINNING
from pipeline.engine.keys import SLOTS, key_of, split_key

_REMEMBERED = 48


class Recency:
    """The newest few distinct times of each slot, whatever order they came in."""

    def __init__(self) -> None:
        self.newest: Ints = np.full(SLOTS, BEGINNING)
        self._keys: Ints = np.empty(0, np.int64)
        self._pending: list[Ints] = []
        self._pending_size = 0

    def add(self, slot: Ints, time: Ints) -> None:
        np.maximum.at(self.newest, slot, time)
        self._pending.append(key_of(slot, time))
        self._pending_size += len(time)
        if self._pending_size > SLOTS * _REMEMBERED or len(self._pending) > _REMEMBERED:
            self._trim()

    def forget(self, slots: Bools) -> None:
        if (self.newest[slots] > BEGINNING).any():
            self._trim()
            self.newest[slots] = BEGINNING
            self._keys = self._keys[~slots[split_key(self._keys)[0]]]

    def usual_gap(self, since: int) -> Floats:
        """The second longest recent gap: nights off count, one outage does not. NaN before a second time."""
        self._trim()
        slot, time = split_key(self._keys)
        follows = (slot[1:] == slot[:-1]) & (time[:-1] >= since)
        slot, gap = split_key(np.sort(key_of(slot[1:][follows], np.diff(time)[follows])))
        first = run_starts(slot)
        gaps = np.full(SLOTS, np.nan)
        gaps[slot[first]] = gap[first + (np.diff(first, append=len(slot)) - 2).clip(0)]
        return gaps

    def newest_times(self, count: int) -> Ints:
        """The newest times of all slots together, up to this many of each."""
        self._trim()
        slot, time = split_key(self._keys)
        return time.compress(np.append(slot, np.full(count, -1))[count:] != slot)

    def _trim(self) -> None:
        if self._pending:
            keys = np.sort(np.concatenate([self._keys, *self._pending]))
            keys = keys[run_starts(keys)]
            counts = np.bincount(split_key(keys)[0])
            kept = np.minimum(counts, _REMEMBERED)
            self._keys, self._pending, self._pending_size = keys[ranges(counts.cumsum() - kept, kept)], [], 0
