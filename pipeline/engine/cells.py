"""Numbers the (sensor, horizon) cells that occur, so that an odd horizon costs one cell, not a column."""

import numpy as np

from pipeline.core.arrays import Ints, is_in, narrow
from pipeline.engine.keys import key_of, split_key


class Cells:
    """A cell keeps its number, and new ones go at the end, so cached sums stay valid."""

    def __init__(self) -> None:
        self.slot: Ints = np.empty(0, np.int64)
        self.horizon: Ints = np.empty(0, np.int64)
        self.order: Ints = np.empty(0, np.int64)
        """The cells' numbers, sorted by slot and then horizon."""
        self._sorted_keys: Ints = np.empty(0, np.int64)

    def __len__(self) -> int:
        return len(self.slot)

    def number(self, slot: Ints, horizon: Ints) -> Ints:
        keys = key_of(slot, horizon)
        place = self._sorted_keys.searchsorted(keys)
        if not len(self) or (self._sorted_keys.take(place, mode="clip") != keys).any():
            new = np.unique(keys[~is_in(keys, self._sorted_keys)])
            every = np.concatenate([key_of(self.slot, self.horizon), new])
            self.slot, self.horizon = split_key(every)
            self.order = every.argsort(kind="stable")
            self._sorted_keys = every[self.order]
            place = self._sorted_keys.searchsorted(keys)
        return narrow(self.order.take(place))
