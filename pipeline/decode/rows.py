"""Forecasts that come as a row for each point, gathered into native records."""

from itertools import chain, islice
from typing import Any

from msgspec import UNSET

from pipeline.decode.native import UNITS, Record
from pipeline.decode.outcome import abbreviate

_HEADING = ("model", "sensor", "issued", "step", "version")


def gather_forecasts(records: list[Record], variables: tuple[str, ...], most_levels: int) -> list[Record]:
    """Join the rows of each forecast. A record that already holds lists passes as it is."""
    forecasts = []
    pointwise = (*variables, "time")
    groups: dict[tuple[Any, ...], list[Record]] = {}
    for record in records:
        if list in map(type, map(record.get, pointwise)):
            forecasts.append(record)
            continue
        heading = (*map(record.get, _HEADING), *record.get(UNITS, {}).values())
        try:
            groups.setdefault(heading, []).append(record)
        except TypeError:
            groups.setdefault(tuple(map(abbreviate, heading)), []).append(record)
    for rows in groups.values():
        forecast = rows[0].copy()
        for key in pointwise:
            column = [row.get(key, UNSET) for row in rows]
            if column.count(UNSET) < len(column):
                forecast[key] = column
        if any(row.get("quantiles") for row in rows):
            forecast["quantiles"] = {name: _columns_by_level(rows, name, most_levels) for name in variables}
        if not forecast.keys().isdisjoint(variables):
            forecasts.append(forecast)
    return forecasts


def _columns_by_level(rows: list[Record], variable: str, most_levels: int) -> dict[Any, list[Any]]:
    """One level over the limit is enough for the reader to refuse them, and bounds the work."""
    bands = [(row.get("quantiles") or {}).get(variable, {}) for row in rows]
    levels = islice(dict.fromkeys(chain.from_iterable(bands)), most_levels + 1)
    return {level: [band.get(level, UNSET) for band in bands] for level in levels}
