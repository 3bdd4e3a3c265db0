"""Scores as one flat table: a Polars frame, or CSV."""

import re
from collections.abc import Collection, Iterable
from typing import BinaryIO

import polars as pl

from pipeline.engine import SCORE_NAMES
from pipeline.report.csv_text import guard
from pipeline.report.rows import LabelColumn, RowColumns, Rows, event_columns, is_whole, label_keys

Schema = dict[str, type[pl.DataType]]

_CHUNK_ROWS = 5000
_NUMERIC_LABELS: Schema = {"horizon": pl.Int64, "hour": pl.Int64, "lead_seconds": pl.Float64}


def scores_frame(parts: Iterable[RowColumns], by: str | None, events: Collection[str]) -> pl.DataFrame:
    """The columns of the CSV output, with null for undefined."""
    schema = _schema(by, events)
    return pl.concat([pl.DataFrame(schema=schema), *(_frame(part, schema) for part in parts)])


class ScoreWriter:
    """Writes the headings of CSV, and then rows as they come. Undefined scores are empty cells."""

    def __init__(self, stream: BinaryIO, by: str | None, events: Collection[str]) -> None:
        self._stream, self._schema = stream, _schema(by, events) | dict.fromkeys(label_keys(by), pl.String)
        stream.write(",".join(self._schema).encode() + b"\n")

    def write(self, rows: Rows) -> None:
        for labels, scores in rows.columns():
            cells = {
                key: LabelColumn(list(map(_cell, values)), codes) for key, (values, codes) in labels.items()
            }
            frame = _frame(RowColumns(cells, scores), self._schema)
            # polars writes a chunk at a time, so small ones need far less memory.
            frame = pl.concat([frame.clear(), *frame.iter_slices(_CHUNK_ROWS)], rechunk=False)
            frame.write_csv(self._stream, include_header=False, quote_style="never")


def _schema(by: str | None, events: Collection[str]) -> Schema:
    labels: Schema = {key: _NUMERIC_LABELS.get(key, pl.String) for key in label_keys(by)}
    scores = {name: name for name in SCORE_NAMES}
    scores |= {key: score for key, (_, score) in event_columns(events).items()}
    return labels | {key: pl.Int64 if is_whole(score) else pl.Float64 for key, score in scores.items()}


def _frame(part: RowColumns, schema: Schema) -> pl.DataFrame:
    labels = [
        pl.Series(key, values, schema[key], strict=False).gather(codes)
        for key, (values, codes) in part.labels.items()
    ]
    scores = [
        pl.Series(key, values, nan_to_null=True).cast(schema[key]) for key, values in part.scores.items()
    ]
    return pl.DataFrame(labels + scores)


def _cell(label: object) -> str:
    """Quoted also where a spreadsheet with another separator would cut it."""
    text = "" if label is None else guard(str(label))
    return '"{}"'.format(text.replace('"', '""')) if re.search('[",;\t\r\n]', text) else text
