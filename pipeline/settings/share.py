"""The sensors that one of several monitors keeps, under the `shard` setting."""

import re
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple, Self


class Share(NamedTuple):
    """
    >>> [number for number in range(1, 9) if Share.parse(f"{number}/8").has("attic")]
    [6]
    """

    number: int
    total: int

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"([0-9]{1,4}) */ *([0-9]{1,4})", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise ValueError(f"shard: write 2/8 for the second of 8 monitors, counting from 1; not {text!r}")
        return cls(int(found[1]), int(found[2]))

    @property
    def is_all(self) -> bool:
        return self.total == 1

    def has(self, sensor: str) -> bool:
        return _hash(sensor) % self.total + 1 == self.number


@lru_cache(1 << 17)
def _hash(sensor: str) -> int:
    """Never change this: every sensor would move away from the monitor that holds its history."""
    return int.from_bytes(sha256(sensor.encode(errors="replace")).digest()[:8])
