"""Signs in the rows that a column which was passed over is needed. Each stops the file, and names a flag."""

import shlex
from collections.abc import Sequence

import polars as pl

from pipeline.core.arrays import Bools, Ints
from pipeline.core.errors import InputError
from pipeline.files.chunk import Chunk
from pipeline.files.log import listing, quoted
from pipeline.files.options import ReadOptions


class RowChecks:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._marks: dict[str, pl.DataFrame] = {}
        """By heading: each series so far, with what that column says of it."""

    def check_sensors(self, chunk: Chunk, good: Bools) -> None:
        """One name for several rooms or addresses would mix their values."""
        headings, roles = chunk.layout.headings, chunk.layout.roles
        for column in chunk.layout.marks:
            if chunk[column].dtype.is_nested():
                continue
            cells = {role: chunk[roles[role]] for role in ("sensor", "variable") if role in roles}
            rows = pl.DataFrame(cells | {"mark": chunk[column]}).filter(good).unique(maintain_order=True)
            rows = rows.cast(pl.String).with_columns(pl.all().str.strip_chars()).filter(pl.col("mark") != "")
            rows = pl.concat([self._marks.get(headings[column], rows), rows], how="diagonal")
            self._marks[headings[column]] = rows = rows.unique(maintain_order=True)
            if len(mixed := rows.filter(pl.len().over(list(cells) or pl.lit(0)) > 1)):
                rivals = [column, *(at for role, at in roles.items() if role == "sensor")]
                flags = " or ".join(f"--column sensor={shlex.quote(headings[at])}" for at in rivals)
                raise InputError(
                    f"the column {quoted(headings[column])} has {listing(mixed['mark'].to_list(), 2)} "
                    f"for one sensor; say what tells sensors apart with {flags}"
                )

    def check_dates(self, chunk: Chunk, good: Bools, keys: Sequence[Ints]) -> None:
        """For times that are only dates. If a series repeats them, its time of day is in another column."""
        layout = chunk.layout
        if (
            "time" not in layout.roles
            or "time" in self._options.column
            or len(layout.used) == len(layout.headings)
        ):
            return
        rows = pl.DataFrame({str(number): key[good] for number, key in enumerate(keys)})
        if len(rows) and 2 * rows.n_unique() <= len(rows):
            raise InputError(
                f"{quoted(layout.headings[layout.roles['time']])} has only dates, and they repeat; "
                "name the time of day with --column time=HEADING"
            )
