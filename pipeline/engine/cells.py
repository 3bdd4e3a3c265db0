"""Numbers the (sensor, horizon) cells that occur, so that sums take no room for those that do not."""

import numpy as np

from pipeline.core.arrays import Bools, Ints, distinct
from pipeline.core.shards import SLOTS


class Cells:
    """A cell keeps its number, and new ones go at the end, so sums that were made earlier stay valid."""

    def __init__(self) -> None:
        self.slot: Ints = np.empty(0, np.int64)
        self.horizon: Ints = np.empty(0, np.int64)
        self.order: Ints = np.empty(0, np.int64)
        """The cells' numbers, sorted by slot and then horizon."""
        self.slot_has_cells: Bools = np.zeros(SLOTS, bool)
        self._numbers = np.empty(0, np.int64)
        """By horizon * SLOTS + slot; -1 where there is no cell."""

    def __len__(self) -> int:
        return len(self.slot)

    def number(self, slot: Ints, horizon: Ints) -> Ints:
        """The number of the cell of each slot and horizon. Cells that are new get the next free numbers."""
        place = horizon * SLOTS
        place += slot
        if (missing := int(place.max(initial=-1)) + 1 - len(self._numbers)) > 0:
            self._numbers = np.pad(self._numbers, (0, missing), constant_values=-1)
        numbers = self._numbers.take(place)
        if numbers.min(initial=0) < 0:
            self._add(distinct(place[numbers < 0]))
            numbers = self._numbers.take(place)
        return numbers

    def _add(self, places: Ints) -> None:
        places = places[(places % SLOTS).argsort(kind="stable")]
        self._numbers[places] = np.arange(len(self), len(self) + len(places))
        self.slot = np.append(self.slot, places % SLOTS)
        self.horizon = np.append(self.horizon, places // SLOTS)
        self.slot_has_cells[places % SLOTS] = True
        self.order = np.lexsort((self.horizon, self.slot))
