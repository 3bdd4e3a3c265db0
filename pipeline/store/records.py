"""The bodies of the inbox's and the segments' rows, in MessagePack. This is format 1.

Each names its variables and their units, so it stays readable whatever the settings become.
Arrays are little-endian, with their type beside them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from msgspec import Struct, msgpack
from numpy.typing import NDArray

from pipeline.core.arrays import Ints, narrow
from pipeline.core.batches import Batch, Forecasts, Names, Readings
from pipeline.core.clock import BEGINNING
from pipeline.core.facts import Fact, Kind
from pipeline.core.quantiles import Quantiles
from pipeline.core.units import convert

Units = dict[str, str]
"""By variable, in the order of the rows of values."""
SegmentKind = Literal["readings", "forecasts", "clock_offsets"]


class Entry(Struct, array_like=True, gc=False):
    """The stamped facts of one message."""

    topic: str
    kind: Kind
    facts: list[Fact]


class Delivery(Struct, array_like=True, gc=False):
    """Messages that arrived together."""

    arrived: int
    units: Units
    entries: list[Entry]
    clock_offsets: list[tuple[str, int]]
    """Sensors whose live readings were stamped far from their arrival, and by how much."""


class _Array(Struct, array_like=True):
    type: str
    data: bytes


class _Segment(Struct):
    kind: SegmentKind
    units: Units
    texts: dict[str, Sequence[str]]
    arrays: dict[str, _Array]
    levels: tuple[float, ...] = ()


encode_delivery = msgpack.Encoder().encode
decode_delivery = msgpack.Decoder(Delivery).decode
_decode_segment = msgpack.Decoder(_Segment).decode


def encode_segment(kind: SegmentKind, batch: Readings | Forecasts, units: Units) -> bytes:
    columns: dict[str, NDArray[Any]]
    levels: tuple[float, ...]
    if isinstance(batch, Readings):
        names, columns, levels = {"sensor": batch.sensor}, {"time": batch.time}, ()
    else:
        names, levels = (
            {"model": batch.model, "sensor": batch.sensor, "version": batch.version},
            batch.quantiles.layers()[0],
        )
        lead = batch.valid - batch.issued.repeat(batch.size)
        columns = {"issued": batch.issued, "step": batch.step, "size": batch.size, "lead": lead}
    names = {key: Names.join([column]) for key, column in names.items()}
    columns |= {key: column.codes for key, column in names.items()}
    arrays = {key: _pack(narrow(column)) for key, column in columns.items()} | {
        "values": _pack(
            batch.values
            if isinstance(batch, Readings)
            else np.concatenate([batch.values[None], batch.quantiles.layers()[1]])
        )
    }
    return encode_delivery(
        _Segment(kind, units, {key: column.texts for key, column in names.items()}, arrays, levels)
    )


def decode_segment(body: bytes) -> tuple[SegmentKind, Readings | Forecasts, Units]:
    segment = _decode_segment(body)

    def whole(key: str) -> Ints:
        return np.frombuffer(segment.arrays[key].data, segment.arrays[key].type).astype(np.int64)

    names = {key: Names(texts, whole(key)) for key, texts in segment.texts.items()}
    values = np.frombuffer(segment.arrays["values"].data, "<f8")
    if segment.kind != "forecasts":
        time = whole("time")
        return segment.kind, Readings(names["sensor"], time, values.reshape(-1, len(time))), segment.units
    issued, size = whole("issued"), whole("size")
    valid = issued.repeat(size) + whole("lead")
    values = values.reshape(1 + len(segment.levels), -1, len(valid))
    runs = names["model"], names["sensor"], names["version"], issued, whole("step"), size
    return (
        segment.kind,
        Forecasts(
            *runs,
            np.full_like(size, BEGINNING),
            valid,
            values[0],
            Quantiles.of_layers(segment.levels, values[1:]),
        ),
        segment.units,
    )


def in_units(batch: Batch, stored: Units, wanted: Units, misfits: set[str]) -> Batch:
    """Lay a batch out for today's variables. Values that fit none are left out, and named in `misfits`."""
    if list(stored.items()) == list(wanted.items()):
        return batch
    values = np.full((*batch.values.shape[:-2], len(wanted), batch.values.shape[-1]), np.nan)
    for row, (variable, unit) in enumerate(stored.items()):
        given = batch.values[..., row, :]
        try:
            place = list(wanted).index(variable)
            values[..., place, :] = convert(given, unit, wanted[variable])
        except ValueError:
            if not np.isnan(given).all():
                misfits.add(f"{variable} in {unit}")
    if isinstance(batch, Forecasts):
        return replace(batch, values=values, quantiles=Quantiles.none(*values.shape))
    return replace(batch, values=values)


def _pack(array: NDArray[Any]) -> _Array:
    little = array.astype(array.dtype.newbyteorder("<"), copy=False)
    return _Array(little.dtype.str, little.tobytes())
