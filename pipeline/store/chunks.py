"""A chunk is some rows of one table of the history: MessagePack around columns that pcodec has compressed.

Sensors are held as their slots. Each chunk names its variables and their units.
"""

import zlib
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, msgpack
from numpy.typing import NDArray
from pcodec import ChunkConfig, standalone

from pipeline.core.arrays import Ints, ranges
from pipeline.core.batches import Forecasts, Names, Readings
from pipeline.core.quantiles import Quantiles
from pipeline.core.units import Units

_Column = bytes | tuple[int, int]
"""Compressed, or a number and how often it is repeated."""

_CONFIG = ChunkConfig(compression_level=6)
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)
"""Any large odd number would do."""


class Chunk(NamedTuple):
    batch: Readings | Forecasts
    units: Units


class _Body(Struct):
    units: Units
    columns: dict[str, _Column]
    values: list[_Column]
    """A column for each variable."""
    versions: list[str] = []
    quantiles: list[_Column] = []


_encode, _decode = msgpack.Encoder().encode, msgpack.Decoder(_Body).decode


def encode(chunk: Chunk) -> bytes:
    batch, units = chunk
    body = _Body(units, {"slot": _compress(batch.sensor.codes)}, list(map(_compress, batch.values)))
    if isinstance(batch, Readings):
        body.columns["time"] = _compress(batch.time)
        return _encode(body)
    first = batch.first_points()
    used, version = np.unique(batch.version.codes, return_inverse=True)
    columns = {
        "issued": batch.issued,
        "step": batch.step,
        "size": batch.size,
        "version": version,
        "late_before": batch.late_before,
        "first_lead": batch.valid[first] - batch.issued,
        "gap": np.delete(np.diff(batch.valid), first[1:] - 1),
    }
    body.columns |= {name: _compress(column) for name, column in columns.items()}
    body.versions = [batch.version.texts[code] for code in used.tolist()]
    if quantiles := batch.quantiles:
        body.quantiles = list(map(_compress, (quantiles.point, quantiles.level, *quantiles.values)))
    return _encode(body)


def decode(encoded: bytes, model: str, sensors: list[str]) -> Chunk:
    """`sensors` are the names of the slots."""
    body = _decode(encoded)
    columns = {name: _expand(column) for name, column in body.columns.items()}
    sensor, values = Names(sensors, columns["slot"]), np.stack([_expand(row, float) for row in body.values])
    if "time" in columns:
        return Chunk(Readings(sensor, columns["time"], values), body.units)
    issued, size = columns["issued"], columns["size"]
    quantiles = Quantiles.none(*values.shape)
    if body.quantiles:
        point, level, *rows = body.quantiles
        layers = np.stack([_expand(row, float) for row in rows])
        quantiles = Quantiles(values.shape[1], _expand(point), _expand(level, float), layers)
    runs = Names([model], np.zeros_like(size)), sensor, Names(body.versions, columns["version"])
    valid = _valid_times(issued + columns["first_lead"], size, columns["gap"])
    batch = Forecasts(*runs, issued, columns["step"], size, columns["late_before"], valid, values, quantiles)
    return Chunk(batch, body.units)


def row_hashes(batch: Readings | Forecasts) -> Ints:
    """A number for each reading or point that follows from all that is stored of it."""
    if isinstance(batch, Readings):
        return _hash(batch.sensor.codes, batch.time, *batch.values)
    versions = np.array([zlib.crc32(text.encode()) for text in batch.version.texts], np.int64)
    runs = _hash(
        batch.sensor.codes, batch.issued, batch.step, batch.late_before, versions[batch.version.codes]
    )
    hashes = _hash(runs.repeat(batch.size), batch.valid, *batch.values)
    if quantiles := batch.quantiles:
        np.add.at(hashes, quantiles.point, _hash(quantiles.level, *quantiles.values))
    return hashes


def _hash(*columns: NDArray[Any]) -> Ints:
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed ^= np.ascontiguousarray(column).view(np.uint64)
        mixed *= _SCRAMBLE
        mixed ^= mixed >> np.uint64(32)
    return mixed.view(np.int64)


def _valid_times(first_valid: Ints, size: Ints, gap: Ints) -> Ints:
    """From each run's first time, and the gaps within the runs."""
    first = size.cumsum() - size
    if len(gap) and gap.min() == gap.max():
        return np.asarray(
            (first_valid - first * gap[0]).repeat(size) + np.arange(len(gap) + len(size)) * gap[0]
        )
    steps = np.zeros(len(gap) + len(size), np.int64)
    steps[ranges(first + 1, size - 1)] = gap
    elapsed = steps.cumsum()
    return np.asarray((first_valid - elapsed[first]).repeat(size) + elapsed)


def _compress(column: NDArray[Any]) -> _Column:
    """Every column is of 64 bits, whole or floating."""
    column = np.ascontiguousarray(column)
    bits = column.view(np.int64)
    if not len(bits) or bits.min() == bits.max():
        return int(bits[0]) if len(bits) else 0, len(bits)
    compressed: bytes = standalone.simple_compress(column, _CONFIG)
    return compressed


def _expand(column: _Column, kind: type = np.int64) -> NDArray[Any]:
    if isinstance(column, bytes):
        return np.asarray(standalone.simple_decompress(column))
    bits, count = column
    return np.full(count, bits, np.int64).view(kind)
