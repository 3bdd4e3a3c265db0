"""Copies a database of format 1 into a new one of today's format. The old one is only read.

Format 1 held segments in the order of their arrival, in MessagePack with little-endian arrays. Its inbox,
topics, stamps and state are as today's.
"""

import sqlite3
import time
from collections.abc import Callable

import numpy as np
from msgspec import Struct, msgpack

from pipeline.core.arrays import Ints
from pipeline.core.batches import Forecasts, Names, Readings
from pipeline.core.clock import BEGINNING
from pipeline.core.quantiles import Quantiles
from pipeline.core.shards import TableKind
from pipeline.core.units import Units
from pipeline.store.database import Database
from pipeline.store.history import History

_VALUES_BETWEEN_FLUSHES = 4_000_000
_SECONDS_BETWEEN_REPORTS = 3


class _Array(Struct, array_like=True):
    type: str
    data: bytes


class _Segment(Struct):
    kind: TableKind
    units: Units
    texts: dict[str, list[str]]
    arrays: dict[str, _Array]
    levels: tuple[float, ...] = ()


def copy_format_1(old: Database, new: Database, tell: Callable[[str], None]) -> None:
    history, unflushed, told_at = History(new, {}), 0, time.monotonic()
    decode, total = msgpack.Decoder(_Segment).decode, old.rows("SELECT count(*) FROM segments")[0][0]
    with old.reading():
        for done, (_, body) in enumerate(old.bodies("SELECT id, checksum, body FROM segments ORDER BY id")):
            segment = decode(body)
            history.append(segment.kind, batch := _batch_of(segment), segment.units)
            if (unflushed := unflushed + batch.values.size) > _VALUES_BETWEEN_FLUSHES:
                history.flush()
                unflushed = 0
            if time.monotonic() > told_at + _SECONDS_BETWEEN_REPORTS:
                tell(f"{done / total:.0%} converted")
                told_at = time.monotonic()
        rest = {
            table: old.rows(f"SELECT * FROM {table}") for table in ("inbox", "topics", "stamped", "state")
        }

    def copy_the_rest(connection: sqlite3.Connection) -> None:
        for table, rows in rest.items():
            if rows:
                connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        connection.execute("DELETE FROM state WHERE key = 'trusted_time'")

    history.flush(copy_the_rest)


def _batch_of(segment: _Segment) -> Readings | Forecasts:
    def whole(key: str) -> Ints:
        return np.frombuffer(segment.arrays[key].data, segment.arrays[key].type).astype(np.int64)

    names = {key: Names(texts, whole(key)) for key, texts in segment.texts.items()}
    values = np.frombuffer(segment.arrays["values"].data, "<f8")
    if segment.kind != "forecasts":
        return Readings(names["sensor"], whole("time"), values.reshape(-1, len(names["sensor"].codes)))
    issued, size = whole("issued"), whole("size")
    valid = issued.repeat(size) + whole("lead")
    layers = values.reshape(1 + len(segment.levels), -1, len(valid))
    runs = names["model"], names["sensor"], names["version"], issued, whole("step"), size
    never_late = np.full_like(size, BEGINNING)
    return Forecasts(*runs, never_late, valid, layers[0], Quantiles.of_layers(segment.levels, layers[1:]))
