"""A history with versions that crosses a change of the clocks, and naive answers to questions about it."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
from msgspec.structs import replace

from pipeline.core.clock import END, HOUR, Moment, format_time
from pipeline.core.facts import Forecast, Reading
from tests.support.oracle import assert_same, expected_rows
from tests.support.weather import history

EVENTS = {"cold": {"variable": "temperature", "below": 16}, "damp": {"variable": "humidity", "above": 60}}
FORMATS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "weekday": "%A"}
LAST = Moment("2025-11-03T12:00Z")
"""New York's clocks went back the day before."""


def versioned_history(sensors=("attic", "cellar")):
    """Four days. `lstm` runs 1.0, then 1.1 for less than its longest lead, then 1.0 again."""

    def version(issued):
        return "1.1" if LAST - 50 * HOUR <= issued < LAST - 48 * HOUR else "1.0"

    facts = history(sensors, 96, step=HOUR, end=LAST)
    facts = [replace(x, version=version(x.issued)) if isinstance(x, Forecast) else x for x in facts]
    return facts + history(sensors, 96, step=HOUR, end=LAST, model="arima", seed=1)[1::2]


def label(by, time, zone):
    local = (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=time)).astimezone(ZoneInfo(zone))
    return local.hour if by == "hour" else local.strftime(FORMATS[by])


def assert_answers(rows, facts, settings, by=None, zone="UTC", start=-END, end=END, keep=lambda key: True):
    """The rows are the oracle's for start <= valid < end."""

    def slice_of(_issued, valid, version):
        if not start <= valid < end:
            return []
        return [(version or None) if by == "version" else label(by, valid, zone) if by else "all"]

    expected = expected_rows(facts, settings, END, slice_of=slice_of)
    expected = {key: row for key, row in expected.items() if keep(key)}
    assert expected
    rows = [dict(row) for row in rows]
    for row in rows if by else ():
        row["window"] = row.pop(by)
    assert_same(rows, expected)


def nested(flat_rows, events=EVENTS):
    """Rows of a CSV file or a frame, in the shape of the JSON."""
    for flat in flat_rows:
        row = {key: None if value != value else value for key, value in flat.items()}
        own = {event: [key for key in row if key.startswith(f"{event}_")] for event in events}
        row["events"] = {
            event: {key[len(event) + 1 :]: row.pop(key) for key in own[event]} for event in events
        }
        yield row


def as_frames(facts):
    readings = [
        {"sensor": x.sensor, "time": format_time(x.time), **x.values} for x in facts if isinstance(x, Reading)
    ]
    points = [
        {"model": x.model, "sensor": x.sensor, "version": x.version or None, "issued": format_time(x.issued)}
        | {"time": format_time(x.issued + (index + 1) * x.step)}
        | {name: values[index] for name, values in x.values.items()}
        for x in facts
        if isinstance(x, Forecast)
        for index in range(len(x.values["temperature"]))
    ]
    return pl.DataFrame(readings), pl.DataFrame(points, infer_schema_length=None)


def as_flags(facts, folder):
    """Writes the facts as files, and gives the flags that name them."""
    flags = []
    for kind, frame in zip(("readings", "forecasts"), as_frames(facts), strict=True):
        frame.write_csv(folder / f"{kind}.csv")
        flags += [f"--{kind}", folder / f"{kind}.csv"]
    return flags
