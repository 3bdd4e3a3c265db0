"""Packs what the engine kept into segments, and unpacks segments into batches of a good size."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from pipeline.core.arrays import groups
from pipeline.core.batches import Forecasts, Readings
from pipeline.store.records import SegmentKind, Units, decode_segment, encode_segment, in_units

Part = tuple[SegmentKind, Readings | Forecasts]

_VALUES_PER_BATCH = 1 << 17


def pack(parts: Iterable[Part], units: Units, retention: int) -> Iterator[tuple[int, bytes]]:
    """Each segment's newest time and body.

    A segment is deleted whole, so rows of very different ages go apart: one far-reaching forecast
    must not keep the others on disk.
    """
    for kind, batch in _joined(parts):
        newest = (
            batch.time
            if isinstance(batch, Readings)
            else np.maximum.reduceat(batch.valid, batch.first_points())
        )
        for _, rows in groups(newest // max(retention // 16, 1)):
            yield int(newest[rows].max()), encode_segment(kind, batch.select(rows), units)


def unpack(bodies: Iterable[bytes], units: Units, misfits: set[str]) -> Iterator[Part]:
    """What these units have no place for is left out, and named in `misfits`."""

    def parts() -> Iterator[Part]:
        for body in bodies:
            kind, batch, stored = decode_segment(body)
            if kind != "clock_offsets":
                batch = in_units(batch, stored, units, misfits)  # type: ignore[type-var]
            yield kind, batch

    return _joined(parts())


def _joined(parts: Iterable[Part]) -> Iterator[Part]:
    """Kept values never repeat one another, so their order is free."""
    waiting: dict[tuple[SegmentKind, tuple[float, ...]], list[Any]] = defaultdict(list)
    size = 0

    def flush() -> Iterator[Part]:
        while waiting:
            (kind, _), batches = waiting.popitem()
            yield kind, type(batches[0]).join(batches)

    for kind, batch in parts:
        if len(batch):
            waiting[kind, ()].append(batch)
            # A batch's own overhead counts too, or thousands of tiny ones would pile up.
            size += batch.values.size + 1000
        if size > _VALUES_PER_BATCH:
            yield from flush()
            size = 0
    yield from flush()
