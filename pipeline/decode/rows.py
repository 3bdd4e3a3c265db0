"""Forecasts that come as a row for each point, gathered into native records."""

from typing import Any

from msgspec import UNSET

from pipeline.core.drops import Reason
from pipeline.decode.native import UNITS, Record
from pipeline.decode.outcome import Decoded, abbreviate

_HEADING = ("model", "sensor", "issued", "step", "version")


def gather_forecasts(
    records: list[Record], variables: tuple[str, ...], most_levels: int, decoded: Decoded
) -> list[Record]:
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
        if not forecast.keys().isdisjoint(variables):
            forecast["quantiles"] = _gather_quantiles(rows, variables, most_levels, decoded)
            forecasts.append(forecast)
    return forecasts


def _gather_quantiles(
    rows: list[Record], variables: tuple[str, ...], most_levels: int, decoded: Decoded
) -> dict[str, dict[Any, list[Any]]] | None:
    quantiles: dict[str, dict[Any, list[Any]]] = {}
    for index, row in enumerate(rows):
        for variable in variables if row.get("quantiles") else ():
            for level, value in row["quantiles"].get(variable, {}).items():
                band = quantiles.setdefault(variable, {})
                if level not in band:
                    if len(band) >= most_levels:
                        decoded.drop(Reason.TOO_MANY_QUANTILES, f"over {most_levels} levels")
                        return None
                    band[level] = [UNSET] * len(rows)
                band[level][index] = value
    return quantiles or None
