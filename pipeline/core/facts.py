"""What a message says, once decoded: in the settings' units, with times in milliseconds.

The store's inbox holds these as they are, so a new field goes last and has a default.
"""

import math
import struct
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct

from pipeline.core.clock import BEGINNING

Kind = Literal["reading", "forecast"]

NO_VALUE = -math.inf
"""In a reading: the sensor says that it has no value from here on. This ends a held value."""


class Reading(Struct, array_like=True, tag="r", gc=False):
    sensor: str
    time: int | None
    """None if the message had no stamp; the service then stamps it on arrival."""
    values: dict[str, float]


class Forecast(Struct, array_like=True, tag="f", gc=False):
    """A run of points. Every list in it has the same length.

    None in a list is no value at all. NaN or infinity is a value: it is due, and never paired.
    """

    model: str
    sensor: str
    issued: int | None
    values: dict[str, Any]
    """By variable: a list of floats and Nones, or after `pack` the bytes of little-endian floats."""
    step: int = 0
    """0 if the forecast declares none."""
    times: list[int] | None = None
    """The valid times; None means that value i (from 1) is valid at issued + i * step."""
    quantiles: dict[str, dict[float, list[float | None]]] | None = None
    """By variable, then by level, strictly between 0 and 1."""
    version: str = ""
    late_before: int = BEGINNING
    """Its points up to this valid time had passed when they arrived."""

    def pack(self) -> None:
        """Hold the values as bytes, which are several times cheaper to store, load and free than floats."""
        try:
            for variable, numbers in self.values.items():
                self.values[variable] = _packer(len(numbers))(*numbers)
        except struct.error:
            pass  # a None has no such form


Fact = Reading | Forecast


def unpacked(numbers: Sequence[float | None] | bytes) -> Sequence[float | None]:
    return struct.unpack(f"<{len(numbers) // 8}d", numbers) if isinstance(numbers, bytes) else numbers


@lru_cache(maxsize=64)
def _packer(length: int) -> Callable[..., bytes]:
    return struct.Struct(f"<{length}d").pack
