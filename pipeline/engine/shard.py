"""A group of sensors that are worked on together. Each has a slot, which is reused once it is forgotten."""

import numpy as np

from pipeline.core.arrays import Ints
from pipeline.engine.keys import SLOTS
from pipeline.engine.reading_log import ReadingLog
from pipeline.settings import Pairing


class Shard:
    def __init__(self, variables: int) -> None:
        self.names: list[str] = []
        """By slot; empty for a free one."""
        self.pairings: dict[int, Pairing | None] = {}
        """By slot, where a sensor's source sets its own."""
        self.readings = ReadingLog(variables)
        self.outliers = ReadingLog(variables)
        """Readings that were out of range."""
        self.clock_offsets = ReadingLog(1)
        """By time of arrival: stamp minus arrival in milliseconds, where a live stamp was far off."""
        self.logs = self.readings, self.outliers, self.clock_offsets
        self._free: list[int] = []

    @property
    def is_full(self) -> bool:
        return len(self.names) == SLOTS and not self._free

    def admit(self, name: str) -> int:
        if not self._free:
            self._free.append(len(self.names))
            self.names.append("")
        slot = self._free.pop()
        self.names[slot] = name
        return slot

    def release(self, slot: int) -> None:
        self.names[slot] = ""
        self._free.append(slot)

    def expire(self, cutoff: int) -> Ints:
        """Drop what is older than the cutoff, and tell when each slot was last heard from."""
        for log in self.logs:
            log.rows.drop_before(cutoff)
            log.recency.forget(log.recency.newest < cutoff)
        newest: Ints = np.max([log.recency.newest for log in self.logs], axis=0)
        return newest
