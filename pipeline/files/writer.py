"""Writes tables as CSV or Parquet. A file appears whole or not at all."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import polars as pl

from pipeline.core.errors import InputError, MonitorError
from pipeline.report.csv_text import guard


@contextmanager
def table_writer(
    target: Path | None, form: str, empty: pl.DataFrame, *, replace: bool
) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Gives a function that takes the table part by part. No target means standard output.

    A later part may bring a new column, so the parts wait on disk until all the columns are known.
    """
    if target and target.exists() and not (replace and target.is_file()):
        remedy = "choose another name, or give --force" if target.is_file() else "name a file, or - to print"
        raise InputError(f"{target} exists; {remedy}")
    place = target and target.resolve()
    try:
        with TemporaryDirectory(prefix=".export-", dir=place and place.parent) as folder:
            parts: list[Path] = []

            def add(part: pl.DataFrame) -> None:
                parts.append(Path(folder, str(len(parts))))
                part.write_ipc(parts[-1], compression="lz4")

            add(empty)
            yield add
            if place is None:
                _write(parts, form, sys.stdout.buffer)
                return
            with (draft := Path(folder, "whole")).open("wb") as file:
                _write(parts, form, file)
                file.flush()
                os.fsync(file.fileno())
            if place.exists():
                draft.chmod(place.stat().st_mode)
            draft.replace(place)
    except BrokenPipeError:
        raise
    except (OSError, pl.exceptions.ComputeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise MonitorError(f"cannot write {target or 'the table'}: {cause}") from None


def _write(parts: Sequence[Path], form: str, file: IO[bytes]) -> None:
    scans = [pl.scan_ipc(part, glob=False) for part in parts]
    whole = pl.concat(scans, how="diagonal")
    if form == "parquet":
        whole.sink_parquet(file)
        return
    blank = pl.DataFrame(schema=whole.collect_schema())
    file.write(blank.write_csv().encode())
    for scan in scans[1:]:
        part = pl.concat([blank, scan.collect()], how="diagonal")
        part = part.with_columns(_guarded(column) for column in part if column.dtype == pl.String)
        file.write(part.write_csv(include_header=False, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ").encode())


def _guarded(names: pl.Series) -> pl.Series:
    return names.replace({name: guard(name) for name in names.drop_nulls().unique() if guard(name) != name})
