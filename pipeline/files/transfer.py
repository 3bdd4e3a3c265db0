"""The `import` and `export` commands: from files to the data folder, and back."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pipeline.core.batches import Forecasts, Readings
from pipeline.core.clock import BEGINNING, END, wall_time
from pipeline.core.drops import Reason
from pipeline.core.errors import InputError
from pipeline.core.facts import Kind
from pipeline.core.repeats import find_repeats, identities
from pipeline.core.text import listing
from pipeline.engine import Engine, Receipt
from pipeline.files.frames import EMPTY_PAIRS, forecasts_frame, pairs_frame, readings_frame
from pipeline.files.load import Add, adding_to, feed
from pipeline.files.options import Flags
from pipeline.files.writer import table_writer
from pipeline.loader import Loader, open_history
from pipeline.report.progress import progress, tell
from pipeline.settings import Settings
from pipeline.store import History, Store
from pipeline.store.database import FILE_NAME


def import_files(
    settings: Settings,
    readings: Sequence[Path],
    forecasts: Sequence[Path],
    flags: Flags,
    *,
    dry_run: bool,
    replace: bool = False,
) -> tuple[dict[Kind, int], int]:
    """The values of each kind that were stored, and how many of them replaced another.

    Nothing is stored unless every file can be read to its end.
    """
    dropped, replaced = Counter[Reason](), 0

    def feed_to(add: Add) -> dict[Kind, int]:
        def counting(facts: Readings | Forecasts) -> Receipt[Any]:
            receipt = add(_own_share(facts, settings))
            dropped.update(receipt.totals())
            return receipt

        return feed(counting, settings, readings, forecasts, flags, read_first=True)[0]

    def add_to(loader: Loader) -> Add:
        def add(batch: Readings | Forecasts) -> Receipt[Any]:
            nonlocal replaced
            replaced += loader.make_room_for(batch) if replace else 0
            return loader.add(batch)

        return add

    if dry_run and replace and (settings.data_dir / FILE_NAME).exists():
        with open_history(settings, tell) as loader:
            taken = feed_to(add_to(loader))
    elif dry_run:
        oldest = wall_time() - settings.retention if settings.clock == "wall" else BEGINNING
        taken = feed_to(adding_to(Engine(settings), oldest))
    else:
        with Store(settings, tell=tell) as store:
            if warning := store.retention.warning():
                tell(warning)
            with progress("Opening the data folder"):
                (loader := Loader(store)).restore()
            taken = feed_to(add_to(loader))
            with progress("Scoring, so that the next start is quick"):
                loader.fill_caches(whole=True)
    # Under `shard`, files that hold only other monitors' sensors are no mistake.
    is_for_others = not dropped and not settings.share.is_all
    if not any(taken.values()) and not dropped[Reason.DUPLICATE] and not is_for_others:
        cause = (
            f": it is older than the retention of {settings.retention.text}; raise that, or import and run "
            "with --clock event"
        ) * bool(dropped[Reason.EXPIRED])
        raise InputError(f"nothing in the files could be imported{cause}")
    return taken, replaced


def _own_share(batch: Readings | Forecasts, settings: Settings) -> Readings | Forecasts:
    is_own = np.array(list(map(settings.share.has, batch.sensor.texts)), bool)
    return batch if is_own.all() else batch.select(np.flatnonzero(is_own[batch.sensor.codes]))


def export_table(
    settings: Settings,
    table: str,
    target: Path | None,
    form: str,
    *,
    replace: bool,
    start: int = BEGINNING,
    end: int = END,
) -> int:
    """Write the `pairs`, `readings` or `forecasts` with start < time <= end, and return the row count."""
    empty = {
        "pairs": EMPTY_PAIRS,
        "readings": readings_frame(Readings.of([], settings.variables), settings),
        "forecasts": forecasts_frame(Forecasts.of([], settings.variables), settings),
    }[table]
    if target and target.resolve().parent == settings.data_dir.resolve() and target.exists():
        raise InputError(f"{target} belongs to the data folder; choose another name")
    rows = 0
    # The folder is closed before the table is written out, so a reader that pauses holds no snapshot.
    with table_writer(target, form, empty, replace=replace) as add, open_history(settings, tell) as loader:
        if missing := loader.misfits:
            raise InputError(
                f"the data has {listing(missing, show=str)}; give settings with that variable by -c"
            )
        with progress(f"Exporting {table}"):
            for frame in _frames(loader, table, start, end):
                rows += len(frame)
                add(frame)
    return rows


def _frames(loader: Loader, table: str, start: int, end: int) -> Iterator[pl.DataFrame]:
    engine, settings = loader.engine, loader.settings
    if table == "pairs":
        for model in engine.all_models:
            yield from (pairs_frame(model, pairs, settings) for pairs in engine.pairs(model, start, end))
        return
    for batch in _stored(loader.history, table, start, end):
        if isinstance(batch, Readings):
            yield readings_frame(batch, settings)
        else:
            yield forecasts_frame(batch, settings)


def _stored(history: History, kind: str, start: int, end: int) -> Iterator[Readings | Forecasts]:
    """The facts as they came, page by page."""
    for table in sorted(table for table in history.tables() if table.kind == kind):
        for low, high, _ in history.pages(table).T.tolist():
            batches: list[Any] = list(history.read(table, low, high)) if low < end and high > start else []
            if batches:
                batch = type(batches[0]).join(batches)
                time = batch.time if isinstance(batch, Readings) else batch.valid
                # A fact that a correction excludes or renames is stored as often as it comes.
                duplicate, _ = find_repeats(identities(batch), batch.values)
                yield batch.with_values(
                    np.where(duplicate | (time <= start) | (time > end), np.nan, batch.values)
                )
