"""Sensors are numbered, and are stored and scored in shards: number = shard * SLOTS + slot."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Literal, NamedTuple

import numpy as np

from pipeline.core.arrays import Ints

SLOTS = 512
"""Sensors in a shard. More would share numpy's overhead better; fewer would make a query cheaper."""

TableKind = Literal["readings", "clock_offsets", "forecasts", "issues"]
"""`forecasts` are indexed by valid time. `issues` holds their outlines, indexed by issue time."""


class TableKey(NamedTuple):
    """Names one table of the history."""

    kind: TableKind
    model: str
    """Empty for readings and clock offsets."""
    shard: int


class SensorIndex:
    """A sensor keeps its number for as long as this index is used."""

    def __init__(self, numbers: Iterable[tuple[str, int]] = ()) -> None:
        self.numbers = dict(numbers)
        self._names: dict[int, list[str]] = {}
        self._next = 0
        for name, number in self.numbers.items():
            self._put(name, number)

    def names(self, shard: int) -> list[str]:
        """A shard's names by slot, with an empty one for a free slot. The list grows as sensors come."""
        return self._names.setdefault(shard, [])

    def number(self, name: str) -> int:
        """A sensor's number. A new sensor gets the lowest that is free."""
        if name not in self.numbers:
            while self._is_taken(self._next):
                self._next += 1
            self.numbers[name] = self._next
            self._put(name, self._next)
        return self.numbers[name]

    def numbers_of(self, names: Sequence[str]) -> Ints:
        """With -1 for a sensor that has no number."""
        return np.fromiter(map(self.numbers.get, names, repeat(-1)), np.int64, len(names))

    def _is_taken(self, number: int) -> bool:
        shard, slot = divmod(number, SLOTS)
        return slot < len(self.names(shard)) and bool(self.names(shard)[slot])

    def _put(self, name: str, number: int) -> None:
        shard, slot = divmod(number, SLOTS)
        names = self.names(shard)
        names += [""] * (slot + 1 - len(names))
        names[slot] = name
