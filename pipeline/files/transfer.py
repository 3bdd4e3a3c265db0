"""Files into the data folder, and the data folder into files."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pipeline.core.arrays import Ints
from pipeline.core.batches import Forecasts, Readings
from pipeline.core.clock import BEGINNING, END, wall_time
from pipeline.core.drops import Reason
from pipeline.core.errors import InputError
from pipeline.core.facts import Kind
from pipeline.core.text import listing
from pipeline.core.units import is_convertible
from pipeline.engine import Engine, Receipt
from pipeline.files.frames import EMPTY_PAIRS, forecasts_frame, pairs_frame, readings_frame
from pipeline.files.load import Add, Flags, adding_to, feed
from pipeline.files.progress import progress
from pipeline.files.writer import table_writer
from pipeline.settings import Settings
from pipeline.store.archive import Archive
from pipeline.store.records import decode_delivery, decode_segment


def import_files(
    settings: Settings, readings: Sequence[Path], forecasts: Sequence[Path], flags: Flags, *, dry_run: bool
) -> dict[Kind, int]:
    """The new values of each kind. Nothing is stored unless every file can be read to its end."""
    dropped = Counter[Reason]()

    def feed_to(add: Add) -> dict[Kind, int]:
        def counting(facts: Readings | Forecasts) -> Receipt[Any]:
            receipt = add(_own_share(facts, settings))
            dropped.update(receipt.totals())
            return receipt

        return feed(counting, settings, readings, forecasts, flags, read_first=True)[0]

    if dry_run:
        oldest = wall_time() - settings.retention if settings.clock == "wall" else BEGINNING
        taken = feed_to(adding_to(Engine(settings), oldest))
    else:
        with Archive(settings) as archive:
            with progress("Opening the data folder"):
                archive.restore()
            taken = feed_to(archive.add)
    # Under `shard`, files that hold only other monitors' sensors are no mistake.
    is_for_others = not dropped and not settings.share.is_all
    if not any(taken.values()) and not dropped[Reason.DUPLICATE] and not is_for_others:
        cause = (
            f": it is older than the retention of {settings.retention.text}; raise that, or import and run "
            "with --clock event"
        ) * bool(dropped[Reason.EXPIRED])
        raise InputError(f"nothing in the files could be imported{cause}")
    return taken


def _own_share(batch: Readings | Forecasts, settings: Settings) -> Readings | Forecasts:
    is_own = np.array(list(map(settings.share.has, batch.sensor.texts)), bool)
    return batch if is_own.all() else batch.select(np.flatnonzero(is_own[batch.sensor.codes]))


def export_table(settings: Settings, table: str, target: Path | None, form: str, *, replace: bool) -> int:
    """Write the `pairs`, `readings` or `forecasts`, and tell the number of rows."""
    empty = {
        "pairs": EMPTY_PAIRS,
        "readings": readings_frame(Readings.of([], settings.variables), settings),
        "forecasts": forecasts_frame(Forecasts.of([], settings.variables), settings),
    }[table]
    if target and target.resolve().parent == settings.data_dir.resolve() and target.exists():
        raise InputError(f"{target} belongs to the data folder; choose another name")
    rows = 0
    with (
        Archive(settings, writable=False) as archive,
        progress(f"Exporting {table}"),
        table_writer(target, form, empty, replace=replace) as add,
    ):

        def write(frame: pl.DataFrame) -> None:
            nonlocal rows
            rows += len(frame)
            add(frame)

        _check_variables(archive)
        archive.engine = engine = _Witness(settings, table, write)
        archive.restore(everything=True)
        for model in engine.models if table == "pairs" else ():
            for pairs in engine.pairs(model):
                write(pairs_frame(model, pairs, settings))
    return rows


class _Witness(Engine):
    """Writes out what it takes in. That is all that is stored, once each, with its step and version."""

    def __init__(self, settings: Settings, table: str, write: Callable[[pl.DataFrame], None]) -> None:
        super().__init__(settings)
        self._table, self._write = table, write

    def add_readings(
        self, batch: Readings, wall: int | Ints = END, oldest: int = BEGINNING
    ) -> Receipt[Readings]:
        receipt = super().add_readings(batch, wall, oldest)
        if self._table == "readings":
            self._write(readings_frame(receipt.kept(), self.settings))
        return receipt

    def add_forecasts(
        self, batch: Forecasts, wall: int | Ints = END, oldest: int = BEGINNING
    ) -> Receipt[Forecasts]:
        if self._table == "readings":
            return Receipt(batch)
        receipt = super().add_forecasts(batch, wall, oldest)
        if self._table == "forecasts":
            self._write(forecasts_frame(receipt.kept(), self.settings))
        return receipt


def _check_variables(archive: Archive) -> None:
    """Under settings that lack a stored variable, it would be left out unnoticed."""
    database, stored = archive.database, set[tuple[str, str]]()
    with database.reading():
        for _, body in database.bodies("SELECT id, checksum, body FROM segments"):
            kind, _batch, units = decode_segment(body)
            stored.update(units.items() if kind != "clock_offsets" else ())
        for _, body in database.bodies("SELECT id, checksum, body FROM inbox"):
            stored.update(decode_delivery(body).units.items())
    if missing := sorted(
        f"{name} in {unit}" for name, unit in stored if not _holds(archive.settings, name, unit)
    ):
        raise InputError(f"the data has {listing(missing, show=str)}; give settings with that variable by -c")


def _holds(settings: Settings, name: str, unit: str) -> bool:
    return name in settings.variables and is_convertible(unit, settings.variables[name].unit)
