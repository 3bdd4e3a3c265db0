"""Feeds files to the engine, shows progress, and tells on standard error what was read and dropped."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core.arrays import has_value
from pipeline.core.batches import Forecasts, Readings
from pipeline.core.clock import BEGINNING, wall_time
from pipeline.core.errors import InputError
from pipeline.core.facts import Kind
from pipeline.engine import Engine, Receipt
from pipeline.files.log import FileLog
from pipeline.files.options import ReadOptions
from pipeline.files.progress import progress, tell
from pipeline.files.reader import Batch, Reader
from pipeline.files.tables import open_table
from pipeline.settings import Settings

Add = Callable[[Readings | Forecasts], Receipt[Any]]
Flags = Mapping[str, Sequence[str]]


def load_files(
    engine: Engine, readings: Sequence[Path], forecasts: Sequence[Path], flags: Flags
) -> list[str]:
    """Returns the remarks that it told. Afterwards the engine has at least one reading and one forecast."""
    taken, remarks = feed(adding_to(engine), engine.settings, readings, forecasts, flags)
    for kind, count in taken.items():
        if not count:
            raise InputError(f"there is no {kind} to score in the files after --{kind}s")
    return remarks


def adding_to(engine: Engine, oldest: int = BEGINNING) -> Add:
    def add(facts: Readings | Forecasts) -> Receipt[Any]:
        if isinstance(facts, Readings):
            return engine.add_readings(facts, wall_time(), oldest)
        return engine.add_forecasts(facts, wall_time(), oldest)

    return add


def feed(
    add: Add,
    settings: Settings,
    readings: Sequence[Path],
    forecasts: Sequence[Path],
    flags: Flags,
    *,
    read_first: bool = False,
) -> tuple[dict[Kind, int], list[str]]:
    """Pass every batch of the files to `add`. Returns how many values of each kind it took, and the remarks.

    With `read_first`, a file that cannot be read is found before anything has been added.
    """
    files: dict[Kind, Sequence[Path]] = {"reading": readings, "forecast": forecasts}
    options = {kind: ReadOptions.of(kind, settings, flags, len(paths) == 1) for kind, paths in files.items()}
    sources: list[tuple[Kind, Path, FileLog, Iterable[Batch]]] = []
    for kind, paths in files.items():
        for path in paths:
            if not path.exists():
                raise InputError(f"{path}: there is no such file")
            batches = _batches(path, options[kind], log := FileLog())
            sources.append((kind, path, log, list(batches) if read_first else batches))

    def check_columns() -> None:
        """A misspelt --column would leave the guess that it was meant to overrule."""
        seen = "\n".join(text for _, _, log, _ in sources for text in log.headings).casefold()
        for role, name in (pair for kind in files if files[kind] for pair in options[kind].column.items()):
            if name.strip().casefold() not in seen:
                raise InputError(f"--column {role}: no file has {name!r}")
        # A forecast that is scored against itself would be perfect.
        truth = {path: found.value_headings for kind, path, found, _ in sources if kind == "reading"}
        for kind, path, log, _ in sources:
            if kind == "forecast" and (both := log.value_headings & truth.get(path, set())):
                raise InputError(
                    f"{path}: {min(both)!r} is read as both the reading and the forecast; "
                    "give --column readings:ROLE=HEADING and --column forecasts:ROLE=HEADING"
                )

    if read_first:
        check_columns()
    taken, remarks = dict.fromkeys(files, 0), []
    for kind, path, log, found in sources:
        with progress(f"Storing {path.name}") if read_first else nullcontext():
            for batch in found:
                receipt = add(batch.facts)
                taken[kind] += int(receipt.accepted().sum())
                _note_drops(batch, receipt, log)
        for finding in [*log.notes.values(), *log.dropped()]:
            remarks.append(f"{path}: {finding}")
            tell(remarks[-1])
    check_columns()
    return taken, remarks


def _batches(path: Path, options: ReadOptions, log: FileLog) -> Iterator[Batch]:
    try:
        with (
            open_table(path, options.encoding) as table,
            progress(f"Reading {path.name}") as show,
            ThreadPoolExecutor(1) as ahead,
        ):
            batches = iter(Reader(table, path.stem, options, log))
            coming = ahead.submit(next, batches, None)
            while batch := coming.result():
                # polars and numpy let go of the interpreter, so parsing and filing overlap.
                coming = ahead.submit(next, batches, None)
                yield batch
                show(table.done)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _note_drops(batch: Batch, receipt: Receipt[Any], log: FileLog) -> None:
    for reason, counts in receipt.dropped.items():
        rows = np.flatnonzero(counts)
        if isinstance(batch.facts, Forecasts):
            # A receipt counts by run; the lines are those of the points that lost a value.
            rows = batch.facts.points_of(rows)
            lost = np.where(np.isnan(receipt.batch.values[..., rows]), batch.facts.values[..., rows], np.nan)
            rows = rows[has_value(lost.reshape(-1, len(rows)))]
        log.drop(reason, batch.lines[rows], count=int(counts.sum()))
