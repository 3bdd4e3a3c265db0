"""Checks for signs that a file was misread. Each stops the command, and names the flag that helps."""

import re
import shlex
from collections.abc import Mapping, Sequence

import polars as pl

from pipeline.core.arrays import Bools
from pipeline.core.errors import InputError
from pipeline.core.facts import Kind
from pipeline.core.text import listing, quoted
from pipeline.files.layout import OUTPUT_TYPE, QUANTILE_ROWS, Chunk
from pipeline.files.log import FileLog
from pipeline.files.options import ReadOptions
from pipeline.files.roles import key_of
from pipeline.files.tables import Input

_UNRELATED_HEADING = re.compile(
    r"(?i)dew|press|baro|wind|gust|rain|precip|snow|cloud|solar|rad|uv|lux|light|illum|pm\d|co2|voc|batt|volt|"
    r"power|energy|signal|rssi|quality|lat|lon|elev|alt|source|record|interval|time|date|unit|lower|upper|"
    r"fold|table|index|unnamed|(?<![a-z])(?:id|no|year|month|day|hour|minute|y)(?![a-z])|^\W*$"
)


def check_files(options: Mapping[Kind, ReadOptions], files: Sequence[tuple[Kind, Input, FileLog]]) -> None:
    """The checks across files. Call it once all have been read."""
    seen = "\n".join(text for _, _, log in files for text in log.headings).casefold()
    variables = {kind: {x for own, _, log in files if own == kind for x in log.variables} for kind in options}
    observed = {path: log.value_headings for kind, path, log in files if kind == "reading"}
    for kind, path, log in files:
        # A misspelt --column would otherwise be ignored, and the guess it was meant to overrule be used.
        for role, name in options[kind].column.items():
            if not all(part.strip() in seen for part in name.casefold().split("+")):
                raise InputError(f"--column {role}: no file has {name!r}")
        # A forecast that is scored against itself would be perfect.
        if kind == "forecast" and (both := log.value_headings & observed.get(path, set())):
            remedy = "give --column readings:ROLE=HEADING and --column forecasts:ROLE=HEADING"
            raise InputError(f"{path}: {min(both)!r} is read as both the reading and the forecast; {remedy}")
        likely = [text for text in log.unread if not _UNRELATED_HEADING.search(text)]
        for variable in sorted(set().union(*variables.values()) - variables[kind]):
            if likely and options[kind].column.get(variable) != "" and not options[kind].variable:
                raise InputError(
                    f"{path}: only the other side has {variable}. If it is {listing(likely, 8)} here, give "
                    f"--column {variable}=HEADING; to go without it, give --column {variable}="
                )


def check_sensors(chunk: Chunk, good: Bools, seen: dict[tuple[object, ...], str]) -> None:
    """Refuse a series with two values in a column such as `room`. `seen` holds each series' first."""
    headings, roles = chunk.layout.header.headings, chunk.layout.roles
    for column in (at for at in chunk.layout.identifiers if not chunk[at].dtype.is_nested()):
        cells = [chunk[role].alias(role) for role in ("sensor", "variable") if role in roles]
        rows = pl.DataFrame([*cells, chunk[column]]).filter(good).unique(maintain_order=True)
        for *series, name in rows.select(pl.all().cast(pl.String).str.strip_chars()).iter_rows():
            if name == "quantile" and key_of(headings[column]) == OUTPUT_TYPE:
                raise InputError(QUANTILE_ROWS)
            if name and (first := seen.setdefault((headings[column], *series), name)) != name:
                flags = (shlex.quote(f"sensor={headings[at]}") for at in (column, *roles.get("sensor", ())))
                raise InputError(
                    f"the column {quoted(headings[column])} has {listing([first, name])} for one sensor; "
                    f"say what tells sensors apart with --column {' or --column '.join(flags)}"
                )
