"""The known sensors, and the place of each: its shard's number * SLOTS + its slot."""

from collections.abc import Iterator

import numpy as np

from pipeline.core.arrays import Bools, Ints, groups
from pipeline.core.batches import Names
from pipeline.engine.keys import SLOTS
from pipeline.engine.shard import Shard
from pipeline.settings import Settings


class SensorIndex:
    def __init__(self, settings: Settings) -> None:
        self.shards: list[Shard] = []
        self._places: dict[str, int] = {}
        self._settings = settings

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def locate(self, name: str) -> tuple[Shard, int]:
        number, slot = divmod(self._places[name], SLOTS)
        return self.shards[number], slot

    def place(self, sensors: Names, wanted: Bools) -> Ints:
        """Each row's place, admitting new sensors of wanted rows up to the limit; -1 where there is none."""
        places = np.array([self._places.get(name, -1) for name in sensors.texts], np.int64)
        room = max(self._settings.limits.sensors - len(self), 0)
        for code in sensors[wanted & (places[sensors.codes] < 0)].used()[:room]:
            places[code] = self._admit(sensors.texts[code])
        return places[sensors.codes]

    def by_shard(self, place: Ints, wanted: Bools | bool = True) -> Iterator[tuple[Shard, Ints, Ints]]:
        """Each shard with the slots and the row numbers of its wanted rows."""
        for number, rows in groups(np.where(wanted, place // SLOTS, -1)):
            if number >= 0:
                yield self.shards[number], place[rows] % SLOTS, rows

    def forget(self, name: str) -> None:
        shard, slot = self.locate(name)
        shard.release(slot)
        del self._places[name]

    def _admit(self, name: str) -> int:
        number = next((number for number, shard in enumerate(self.shards) if not shard.is_full), None)
        if number is None:
            number = len(self.shards)
            self.shards.append(Shard(len(self._settings.variables)))
        self._places[name] = number * SLOTS + self.shards[number].admit(name)
        return self._places[name]
