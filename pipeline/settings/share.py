"""The sensors that one of several monitors keeps, under the `shard` setting."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from hashlib import sha256

from pipeline.settings.corrections import Correction


class Share:
    """
    >>> [number for number in range(1, 9) if Share(f"{number}/8").has("attic")]
    [6]
    >>> Share("6/8", [Correction(sensor="loft*", rename="attic")]).has("loft-2")
    True
    """

    def __init__(self, text: str, corrections: Sequence[Correction] = ()) -> None:
        found = re.fullmatch(r"([0-9]{1,4}) */ *([0-9]{1,4})", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise ValueError(f"shard: write 2/8 for the second of 8 monitors, counting from 1; not {text!r}")
        self._number, self._total = int(found[1]), int(found[2])
        self._groups = _linked_names(corrections)
        self.is_all = self._total == 1
        self.has = lru_cache(1 << 17)(self._has)

    def _has(self, sensor: str) -> bool:
        name = next((group[-1] for group in self._groups if _is_in(sensor, group)), sensor)
        # Never change the hash: every sensor would move away from the monitor that holds its history.
        number = int.from_bytes(sha256(name.encode(errors="replace")).digest()[:8])
        return number % self._total + 1 == self._number


def _linked_names(corrections: Sequence[Correction]) -> list[list[str]]:
    """Groups of the names and globs that renames link. Each ends with the new name that it is hashed by.

    A group stays on one monitor, since a rename may move only a part of a sensor's data.
    """
    groups: list[list[str]] = []
    for rule in corrections:
        if rule.sensor and rule.rename:
            names = [rule.sensor, rule.rename]
            linked = [group for group in groups if _overlap(group, names)]
            groups = [group for group in groups if group not in linked]
            groups.append([name for group in (*linked, names) for name in group])
    return groups


def _overlap(first: list[str], second: list[str]) -> bool:
    return any(_is_in(name, second) for name in first) or any(_is_in(name, first) for name in second)


def _is_in(name: str, globs: list[str]) -> bool:
    return any(name == glob or fnmatchcase(name, glob) for glob in globs)
