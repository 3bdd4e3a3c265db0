"""Weather services' documents."""

import re
from collections.abc import Iterator
from datetime import UTC, timedelta, timezone
from typing import Any

from pipeline.core.clock import HOUR
from pipeline.core.drops import Reason
from pipeline.core.timestamps import parse_time
from pipeline.decode.native import PROBE, UNITS, ZONE, Record
from pipeline.decode.outcome import UnusableError, abbreviate
from pipeline.decode.presets.context import Context
from pipeline.decode.values import parse_number

_OPEN_METEO_COLUMNS = {
    "temperature": ("temperature_2m",),
    "humidity": ("relative_humidity_2m", "relativehumidity_2m"),
}
# An ensemble's members, runs of earlier days, and statistics: none is a model's forecast of today.
_NOT_A_MODEL = re.compile(r"member\d|previous_day\d|(?:min|max|spread|anomaly)(?:_|$)")
_OPENWEATHERMAP_UNITS = {"metric": "celsius", "imperial": "fahrenheit"}
_COLDEST_KELVIN = 150


def open_meteo(document: Any, context: Context) -> Iterator[Record]:
    """Of several locations, each is a sensor, numbered in the order asked for."""
    places = document if type(document) is list else [document]
    for number, place in enumerate(places):
        for record in _open_meteo_place(place, context):
            yield record | {PROBE: number} if len(places) > 1 else record


def _open_meteo_place(document: Record, context: Context) -> Iterator[Record]:
    if document.get("error"):
        raise UnusableError(Reason.MALFORMED, f"the service answered {abbreviate(document.get('reason'))}")
    # One offset holds for the whole document, even across a clock change.
    zone = timezone(timedelta(seconds=document.get("utc_offset_seconds", 0)))
    taken: set[str] = set()
    for section in ("hourly", "minutely_15"):
        columns, units = document.get(section, {}), document.get(f"{section}_units", {})
        models: dict[str, Record] = {}
        for variable in [name for name in context.variables if name not in taken]:
            for stem in context.fields.get(variable) or _OPEN_METEO_COLUMNS.get(variable, (variable,)):
                for model, column, values in _open_meteo_models(columns, stem):
                    record = models.setdefault(model, {"time": columns["time"], ZONE: zone, UNITS: {}})
                    record[variable] = record[stem] = values
                    record[UNITS][variable] = units.get(column)
                    taken.add(variable)
        yield from (record | {"model": model} if model else record for model, record in models.items())
    if not taken and "daily" in document:
        raise UnusableError(Reason.DAILY_EXTREMES, "no hourly values")


def _open_meteo_models(columns: Record, stem: str) -> Iterator[tuple[str, str, list[Any]]]:
    """A column is named for its quantity and then, if several models were asked for, for its model."""
    for column in [stem] if stem in columns else [x for x in columns if x.startswith(f"{stem}_")]:
        model, values = column[len(stem) + 1 :], columns[column]
        is_calculated = values.count(None) < len(values)
        if is_calculated and not _NOT_A_MODEL.match(model):
            yield model, column, values


def openweathermap(document: Any, context: Context) -> Iterator[Record]:
    """The 5-day, hourly and One Call forecasts. None states its unit; over 150 must be kelvin."""
    listed = next((document[key] for key in ("list", "hourly", "data") if key in document), None)
    if listed is None and "message" in document:
        raise UnusableError(Reason.MALFORMED, f"the service answered {abbreviate(document['message'])}")
    rows = [row | row.get("main", {}) for row in listed or ()]
    temperatures = [row.get("temp") for row in rows]
    if dict in map(type, temperatures) or (not rows and "daily" in document):
        raise UnusableError(Reason.DAILY_EXTREMES, "no hourly values")
    kelvin = any((parse_number(value) or 0) > _COLDEST_KELVIN for value in temperatures)
    unit = "kelvin" if kelvin else _OPENWEATHERMAP_UNITS.get(context.captures.get("units", ""))
    if not unit:
        context.refuse_fahrenheit("temperature", temperatures)
    shared = {"issued": document.get("current", {}).get("dt"), UNITS: {"temperature": unit}}
    return (row | shared for row in rows)


def nws(document: Any, _context: Context) -> Iterator[Record]:
    document = document.get("properties", document)
    if "periods" not in document:
        raise UnusableError(Reason.MALFORMED, "no periods; ask for /gridpoints/OFFICE/X,Y/forecast/hourly")
    for period in document["periods"][-2:]:
        _refuse_long_periods(period.get("startTime"), period.get("endTime"))
    # generatedAt changes with every request; updateTime only with the forecast.
    shared = {"issued": document.get("updateTime", document.get("updated"))}
    return (period | shared for period in document["periods"])


def home_assistant(document: Any, context: Context) -> Iterator[Record]:
    """The response of weather.get_forecasts, one entity's part of it, or that part's list."""
    if type(document) is list:
        document = {"forecast": document}
    entities = {"": document} if "forecast" in document else document.get("service_response", document)
    for entity, part in entities.items():
        rows, unit = part["forecast"], part.get("temperature_unit")
        # Any type may have templow, so daily ones are told by spacing. The first and last may be short.
        if len(rows) > 1:
            middle = (len(rows) - 1) // 2
            _refuse_long_periods(rows[middle].get("datetime"), rows[middle + 1].get("datetime"))
        elif rows and rows[0].get("templow") is not None:
            raise UnusableError(Reason.DAILY_EXTREMES, "templow makes temperature the day's high")
        if not unit:
            context.refuse_fahrenheit("temperature", (row.get("temperature") for row in rows))
        shared = {UNITS: {"temperature": unit}} | ({"model": entity} if entity else {})
        yield from (row | shared for row in rows)


def _refuse_long_periods(start: Any, end: Any) -> None:
    start, end = parse_time(start, UTC, 0), parse_time(end, UTC, 0)
    if start and end and end - start > 6 * HOUR:
        raise UnusableError(Reason.DAILY_EXTREMES, "periods of a day or a night")
