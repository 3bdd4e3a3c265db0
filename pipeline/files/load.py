"""Feeds files to the engine, shows progress, and tells on standard error what was read and dropped."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from functools import partial
from operator import call
from typing import Any

import numpy as np

from pipeline.core.arrays import Ints
from pipeline.core.batches import Forecasts, Readings
from pipeline.core.clock import BEGINNING, wall_time
from pipeline.core.errors import InputError
from pipeline.core.facts import Kind
from pipeline.core.work import consume_in_thread, finish
from pipeline.engine import Engine, Receipt
from pipeline.files.checks import check_files
from pipeline.files.forecast_rows import Blanks
from pipeline.files.log import FileLog
from pipeline.files.options import Flags, ReadOptions
from pipeline.files.reader import FileBatch, Reader
from pipeline.files.tables import Input, open_table
from pipeline.report.progress import progress, tell
from pipeline.settings import Pairing, Settings

Add = Callable[[Readings | Forecasts], Receipt[Any]]
Files = Sequence[Input]


def load_files(engine: Engine, readings: Files, forecasts: Files, flags: Flags) -> list[str]:
    """Returns the notes that it printed. Afterwards the engine has at least one reading and forecast."""
    taken, logs = feed(adding_to(engine), engine.settings, readings, forecasts, flags)
    for sensor in {x for _, _, log in logs for x in log.held_sensors if engine.settings.pairing == Pairing()}:
        from pipeline.decode.presets import PRESETS  # slow to import

        engine.set_pairing(sensor, PRESETS["reading"]["home-assistant"].pairing)
    for kind, count in taken.items():
        if not count:
            raise InputError(f"there is no {kind} to score in the files after --{kind}s")
    return [f"{path}: {remark}" for _, path, log in logs for remark in log.remarks()]


def adding_to(engine: Engine, oldest: int = BEGINNING) -> Add:
    def add(facts: Readings | Forecasts) -> Receipt[Any]:
        if isinstance(facts, Readings):
            return engine.add_readings(facts, wall_time(), oldest)
        return engine.add_forecasts(facts, wall_time(), oldest)

    return add


def feed(
    add: Add, settings: Settings, readings: Files, forecasts: Files, flags: Flags, *, read_first: bool = False
) -> tuple[dict[Kind, int], list[tuple[Kind, Input, FileLog]]]:
    """Pass every batch of the files to `add`. Returns how many values of each kind it took, and the logs.

    With `read_first`, a file that cannot be read is found before anything has been added.
    """
    files: dict[Kind, Sequence[Input]] = {"reading": readings, "forecast": forecasts}
    options = {kind: ReadOptions.of(kind, settings, flags, len(paths) == 1) for kind, paths in files.items()}
    logs = [(kind, path, FileLog()) for kind, paths in files.items() for path in paths]
    for _, path, _ in logs:
        if not path.exists():
            raise InputError(f"{path}: there is no such file")
    sources: list[Iterable[FileBatch]] = [_batches(path, options[kind], log) for kind, path, log in logs]
    if read_first:
        sources = list(map(list, sources))
        check_files(options, logs)
    taken, blanks = dict.fromkeys(files, 0), Blanks()

    def take(kind: Kind, log: FileLog, facts: Readings | Forecasts, lines: Ints) -> None:
        if isinstance(facts, Forecasts):
            facts, lines = blanks.take_from(facts, lines)
        taken[kind] += _taken(facts, lines, add(facts), log)

    def steps() -> Generator[Callable[[], None], None, None]:
        for (kind, path, log), batches in zip(logs, sources, strict=True):
            with progress(f"Storing {path.name}") if read_first else nullcontext():
                yield from (partial(take, kind, log, *batch) for batch in batches)
            yield partial(_tell_remarks, path, log)

    with closing(steps()) as calls:
        if read_first:
            for step in calls:
                step()
        else:
            # polars and numpy release the GIL, so the next chunk is read while a second thread adds this one.
            finish(consume_in_thread(call, calls))
    check_files(options, logs)
    # Empty cells go last, so that a real value for the same point in another row wins.
    taken["forecast"] += sum(int(add(facts).accepted().sum()) for facts in blanks.due())
    return taken, logs


def _tell_remarks(path: Input, log: FileLog) -> None:
    for remark in log.remarks():
        tell(f"{path}: {remark}")


def _batches(path: Input, options: ReadOptions, log: FileLog) -> Iterator[FileBatch]:
    try:
        with open_table(path, options.encoding) as table, progress(f"Reading {path.name}") as show:
            for batch in Reader(table, path.stem, options, log):
                yield batch
                show(table.done)
    except (OSError, InputError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _taken(facts: Readings | Forecasts, lines: Ints, receipt: Receipt[Any], log: FileLog) -> int:
    """The number of values that were accepted. Those that were dropped go in the log."""
    for reason, counts in receipt.dropped.items():
        rows = np.flatnonzero(counts)
        if isinstance(facts, Forecasts):
            # A receipt counts by run; the lines are those of the points that lost a value.
            rows = facts.points_of(rows)
            lost = np.isnan(receipt.batch.values[:, rows]) & ~np.isnan(facts.values[:, rows])
            rows = rows[lost.any(axis=0)]
        log.drop(reason, lines[rows], count=int(counts.sum()))
    return int(receipt.accepted().sum())
