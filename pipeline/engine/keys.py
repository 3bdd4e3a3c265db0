"""One integer for a sensor and a time, which sorts by sensor and then by time.

Keys of different sensors lie further apart than any tolerance, so a search needs no sensor check.
"""

import numpy as np

from pipeline.core.arrays import Ints
from pipeline.core.clock import BEGINNING
from pipeline.core.shards import SLOTS

SLOT_SHIFT = 52
_ORIGINS: Ints = (np.arange(SLOTS) << SLOT_SHIFT) - BEGINNING


def key_of(slot: Ints, time: Ints) -> Ints:
    keys = _ORIGINS.take(slot)
    keys += time
    return keys


def split_key(keys: Ints) -> tuple[Ints, Ints]:
    return keys >> SLOT_SHIFT, (keys & ((1 << SLOT_SHIFT) - 1)) + BEGINNING
