"""Data frames as `to_json` writes them, and the forecasts of Nixtla's libraries in one."""

import re
from collections.abc import Iterator
from datetime import UTC
from functools import lru_cache
from typing import Any

from pipeline.core.drops import Reason
from pipeline.core.timestamps import parse_time
from pipeline.decode.native import Record
from pipeline.decode.outcome import UnusableError
from pipeline.decode.presets.context import Context

TIME_COLUMNS = ("time", "timestamp", "datetime", "date", "ds")

_NOT_MODELS = {*TIME_COLUMNS, "unique_id", "cutoff", "y", "index", "level_0", "h", "fold", "version"}
_BAND = re.compile(r"(.+?)(?:(-lo-|-hi-|-q-|_ql)(\d+(?:\.\d+)?)|-median)")
# What NeuralForecast adds with return_params.
_PARAMETER = re.compile(r"(.+)-(?:loc|scale|df|logits|total_count|log_mu|(?:mu|std|lambda|probs|weight)-\d+)")
# As a Unix time it would be before 1973.
_ROW_NUMBER = re.compile(r"-\d+|\d{1,8}")


def pandas(document: Any, context: Context) -> Iterator[Record]:
    for row in _rows(document, context.variable or "value"):
        if _ROW_NUMBER.fullmatch(str(row.get("index"))):
            del row["index"]
        yield row


def _rows(document: Any, series: str) -> list[Record]:
    """A frame in any orient but `values`, or a series, whose one column gets the name given."""
    if type(document) is list:
        return document
    if "schema" in document:
        return list(document["data"])
    if "data" in document and ("columns" in document or "index" in document):
        columns = document.get("columns")
        rows = [dict(zip(columns, x, strict=True)) if columns else {series: x} for x in document["data"]]
        if "index" in document:
            for row, index in zip(rows, document["index"], strict=True):
                row.setdefault("index", index)
        return rows
    if all(parse_time(key, UTC, 0) is not None for key in document):
        return [
            {"index": key} | (row if type(row) is dict else {series: row}) for key, row in document.items()
        ]
    by_index: dict[Any, Record] = {}
    for column, cells in document.items():
        for index, cell in enumerate(cells) if type(cells) is list else cells.items():
            by_index.setdefault(index, {"index": index})[column] = cell
    return list(by_index.values())


def nixtla(document: Any, context: Context) -> Iterator[Record]:
    """A column for each model and for each bound of its intervals; this gives a row for each model."""
    if not (variable := context.variable):
        raise UnusableError(Reason.NO_VALUE, "the columns do not say what they forecast; set `variable`")
    for row in _rows(document, "value"):
        time = row["ds"] if "ds" in row else row[next(filter(row.__contains__, TIME_COLUMNS))]
        heading = {"time": time, "issued": row.get("cutoff"), "version": row.get("version")}
        if (sensor := row.get("unique_id")) is not None:
            heading["sensor"] = sensor
        elif type(index := row.get("index")) is str and not index.isdecimal():
            heading["sensor"] = index  # older releases return unique_id as the index
        bands: dict[str, dict[float, Any]] = {}
        points = {}
        for column, model, level in nixtla_columns(tuple(row), variable):
            if level is None:
                points[model] = row[column]
            else:
                bands.setdefault(model, {})[level] = row[column]
        for model, value in points.items():
            quantiles = {variable: bands[model]} if model in bands else None
            yield heading | {"model": model, variable: value, "quantiles": quantiles}


@lru_cache(maxsize=4)
def nixtla_columns(columns: tuple[str, ...], observed: str) -> list[tuple[str, str, float | None]]:
    """Each column that holds a forecast, its model and its quantile's level. A median stands in for a point.

    >>> nixtla_columns(("ds", "temperature", "ETS", "ETS-scale", "TFT-median"), "temperature")
    [('TFT-median', 'TFT', None), ('ETS', 'ETS', None), ('TFT-median', 'TFT', 0.5)]
    """
    present, found = set(columns), list[tuple[str, str, float | None]]()
    for column in columns:
        if column not in _NOT_MODELS and column != observed:
            model, level = _model_and_level(column[:1000])
            if level is not None:
                found.append((column, model, round(level, 10)))
            elif model == column[:1000] or model not in present:
                found.append((column, column, None))
    medians = [
        (column, model, None) for column, model, level in found if level == 0.5 and model not in present
    ]
    return [*medians, *found]


def _model_and_level(column: str) -> tuple[str, float | None]:
    """
    >>> [_model_and_level(column) for column in ("ETS", "ETS-lo-50", "GPT-q-10", "TFT_ql0.9", "TFT-scale")]
    [('ETS', None), ('ETS', 0.25), ('GPT', 0.1), ('TFT', 0.9), ('TFT', None)]
    """
    if not (found := _BAND.fullmatch(column)):
        return (found[1] if (found := _PARAMETER.fullmatch(column)) else column), None
    number = float(found[3] or 0)
    share = number if number < 1 else number / 100  # TimesFM writes -q-0.1, and TimeGPT -q-10
    levels = {"-lo-": 0.5 - number / 200, "-hi-": 0.5 + number / 200, "-q-": share, "_ql": number}
    return found[1], levels.get(found[2], 0.5)
