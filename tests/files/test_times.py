from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from pipeline.core.clock import HOUR, MINUTE, format_time
from pipeline.core.errors import InputError
from pipeline.core.timestamps import parse_time
from pipeline.files import delimited

AUTUMN = int(datetime(2025, 10, 26, 1, tzinfo=UTC).timestamp()) * 1000
"""When Berlin's clocks went back."""


def table(*stamps, heading="time"):
    return f"sensor;{heading};temperature\n" + "".join(f"a;{stamp};1\n" for stamp in stamps)


def times(found):
    return [value[-3] for value in found.values]


def in_berlin(time):
    return f"{datetime.fromtimestamp(time / 1000, ZoneInfo('Europe/Berlin')):%Y-%m-%d %H:%M}"


SPELLINGS = [
    "2026-01-15T21:30:00Z",
    "2026-01-15t21:30z",
    "2026-01-15 21:30:00 UTC",
    "2026-01-15T21:30:00.0000000Z",
    "2026-01-15 21:30:00,000",
    "2026-01-15T22:30:00+01:00",
    "2026-01-16T03:00:00+0530",
    "2026-01-15 14:30:00-07",
    "2026/1/15 21:30",
    "15.01.2026, 21:30",
    "15/01/2026 21:30:00",
    "15 Jan 2026 21:30",
    "Thu, 15 January 2026 21:30:00 GMT",
    "Jan 15, 2026 9:30\u202fPM",
    "20260115213000",
    "20260115T213000Z",
    "1768512600",
    "1768512600000.0",
    "1768512600000000000",
]


@pytest.mark.parametrize("stamp", [*SPELLINGS, "1/15/26 9:30 pm", "46037.8958333"])
def test_spellings(read, stamp):
    assert times(read(table(stamp))) == ["2026-01-15T21:30:00Z"]


def test_spellings_may_be_mixed(read):
    assert times(read(table(*SPELLINGS))) == ["2026-01-15T21:30:00Z"] * len(SPELLINGS)


def test_files_and_messages_agree_to_the_millisecond(read):
    stamps = [
        "1768512600.001",
        "1768512600999999999",
        "2026-01-15T21:30:00.9999Z",
        "2026-01-15T21:30:00.999999Z",
        "0",
    ]
    assert times(read(table(*stamps))) == [format_time(parse_time(stamp, UTC, 0)) for stamp in stamps]


@pytest.mark.parametrize(
    "stamp", ["2026-02-30 10:00", "1.77E+12", "2026-01-15 10:00 EST", "10:00", "nan", "1e300"]
)
def test_what_is_no_time_is_dropped(read, stamp):
    found = read(table("2026-01-15 10:00", stamp))
    assert found.lines == [2]
    assert f"line 3: '{stamp}' is not a time" in found.dropped


def test_date_and_time_in_two_columns(read):
    assert times(read(table("15.01.2026;9:30", heading="Datum;Uhrzeit"))) == ["2026-01-15T09:30:00Z"]


@pytest.mark.parametrize(
    ("heading", "options", "hour"),
    [
        ("time", {}, 12),
        ("time", {"settings": {"timezone": "Europe/Berlin"}}, 11),
        ("time", {"settings": {"timezone": "Europe/Berlin"}, "timezone": "+02:00"}, 10),
        ("time_utc", {"timezone": "Europe/Berlin"}, 12),
        ("Date Time, GMT-07:00", {}, 19),
        ("Time (America/New_York)", {}, 17),
        ("Time (CET)", {"timezone": "Europe/Berlin"}, 11),
    ],
)
def test_the_heading_beats_the_flag_which_beats_the_setting(read, heading, options, hour):
    assert times(read(table("2026-01-15 12:00", heading=heading), **options)) == [f"2026-01-15T{hour}:00:00Z"]


@pytest.mark.parametrize(
    "text",
    [
        table("2026-01-15 12:00", heading="Time (CET)"),
        table("2026-01-15 12:00", heading="Date_Time_GMT_07_00"),
        table("2026-01-15 12:00;JST", heading="time;tz"),
        "Time zone: Tokyo\n" + table("2026-01-15 12:00"),
    ],
)
def test_a_zone_that_is_only_hinted_at_is_asked_for(read, text):
    with pytest.raises(InputError, match="--timezone"):
        read(text)


def test_the_whole_file_settles_the_date_order(read, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 30)
    found = read(table(*["01/02/2026"] * 9, "01/13/2026"))
    assert times(found) == ["2026-01-02T00:00:00Z"] * 9 + ["2026-01-13T00:00:00Z"]


def test_an_unbroken_log_settles_the_date_order(read):
    stamps = [f"22-08-{day:02} {hour}:00" for day in (4, 5) for hour in (0, 6, 12, 18)]
    assert times(read(table(*stamps)))[-1] == "2022-08-05T18:00:00Z"


@pytest.mark.parametrize(
    "stamps", [["22-08-04 09:00"], ["01/01/2026", "01/02/2026", "01/03/2026"], ["13/01/2026", "01/13/2026"]]
)
def test_an_open_date_order_is_asked_for(read, stamps):
    with pytest.raises(InputError, match="--date-order"):
        read(table(*stamps))


@pytest.mark.parametrize("gap", [10 * MINUTE, HOUR])
@pytest.mark.parametrize("order", [1, -1])
def test_the_repeated_hour_follows_the_order_of_the_rows(read, monkeypatch, gap, order):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 70)
    moments = range(AUTUMN - 4 * HOUR, AUTUMN + 4 * HOUR, gap)[::order]
    rows = [(sensor, time) for time in moments for sensor in "ab"]
    text = "sensor,time,temperature\n" + "".join(f"{sensor},{in_berlin(time)},1\n" for sensor, time in rows)
    found = read(text, timezone="Europe/Berlin")
    assert [value[:2] for value in found.values] == [(sensor, format_time(time)) for sensor, time in rows]


@pytest.mark.parametrize("step", [20 * MINUTE, HOUR])
def test_forecasts_across_the_repeated_hour(read, step):
    issues = range(AUTUMN - 4 * HOUR, AUTUMN + 2 * HOUR, 20 * MINUTE)
    rows = [(issued, issued + number * step) for issued in issues for number in range(1, 6)]
    lines = "".join(f"a,{in_berlin(issued)},{in_berlin(valid)},1\n" for issued, valid in rows)
    found = read("sensor,issued,time,temperature\n" + lines, "forecast", timezone="Europe/Berlin")
    assert [value[2:4] for value in found.values] == [tuple(map(format_time, row)) for row in rows]


@pytest.mark.parametrize(("stamp", "fault"), [("2025-03-30 02:30", "skipped"), ("2025-10-26 02:30", "twice")])
def test_a_local_time_that_cannot_be_placed_is_dropped(read, stamp, fault):
    found = read(table("2025-01-01 00:00", stamp), timezone="Europe/Berlin")
    assert found.lines == [2]
    assert "line 3" in found.dropped and fault in found.dropped
