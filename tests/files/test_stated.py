"""What a file states is heeded, and what it does not state can be given."""

import json
import re
import shlex

import pytest

from pipeline.core.errors import InputError

AT, LATER = "2026-01-15T09:00:00Z", "2026-01-15T10:00:00Z"
PST = "Date-Time (Pacific Standard Time),Temp\n2026-01-15 01:00,20"

SHAPES = {
    "a Unix time beside a local one": ("time,epoch,temp\n2026-01-15 10:00,1768467600,20", {}),
    "a UTC column beside a local one": (
        "obsTimeLocal,obsTimeUtc,temp\n2026-01-15 04:00,2026-01-15 09:00,20",
        {},
    ),
    "a column called UTC": ("local_time,utc,temp\n2026-01-15 04:00,2026-01-15 09:00,20", {}),
    "a Unix time beside local parts": ("Date,Time,unix_ts,temp\n2026-01-15,04:00,1768467600,20", {}),
    "an object of columns with its units beside it": (
        '{"utc_offset_seconds": 3600, "hourly_units": {"temperature_2m": "°F"}, '
        '"hourly": {"time": ["2026-01-15T10:00"], "temperature_2m": [68]}}',
        {},
    ),
    "a value and its unit two objects down": (
        json.dumps({"properties": {"timestamp": AT, "temperature": {"unitCode": "degF", "value": 68}}}),
        {},
    ),
    "a unit before the variable": (json.dumps({"time": AT, "imperial": {"tempAvg": 68}}), {}),
    "a whole stamp beside its parts": (f"date,time,timestamp,temp\n2026-01-15,10:00,{AT},20", {}),
    "a whole date beside an hour": ("date,hour,temp\n2026-01-15 09:00:00,3,20", {}),
    "parts beside the time of storing": (f"date,time,created_at,temp\n2026-01-15,9:00,{LATER},20", {}),
    "parts in UTC": ("Date (UTC),Time (UTC),temp\n2026-01-15,09:00,20", {"timezone": "+05:00"}),
    "a zone spelled out": (PST, {}),
    "a zone spelled out, and a flag that agrees": (PST, {"timezone": "America/Los_Angeles"}),
    "a zone above": ("# Time zone: Asia/Tokyo\ntime,temp\n2026-01-15 18:00,20", {}),
    "a zone in a column": ("time,tz,temp\n2026-01-15 18:00,Asia/Tokyo,20", {}),
    "an export's own time above": ("Saved 2026-02-01 10:00 CET\ntime,temp\n2026-01-15 09:00,20", {}),
    "Meteostat": ("year,month,day,hour,temp,temp_source,dwpt\n2026,1,15,9,20,isd_lite,4", {}),
    "NASA POWER": (
        "-BEGIN HEADER-\nDates (month/day/year): 01/15/2026 through 01/15/2026 in UTC\n"
        "T2M      MERRA-2 Temperature at 2 Meters (C)\n-END HEADER-\nYEAR,MO,DY,HR,T2M\n2026,1,15,9,20",
        {},
    ),
    "NSRDB": ("Year,Month,Day,Hour,Minute,Temperature\n2026,1,15,9,5,20", {"timezone": "+00:05"}),
    "Iowa Mesonet": ("station,valid,tmpf,dwpf\nNYC,2026-01-15 09:00,68,40", {}),
    "Environment Canada": (
        "Station Name,Date/Time (UTC),Year,Month,Day,Time (UTC),Temp (°C),Temp Flag,Dew Point Temp (°C)\n"
        "OTTAWA,2026-01-15 09:00,2026,01,15,09:00,20,,4",
        {},
    ),
    "OpenWeather's history": (
        "dt,dt_iso,timezone,temp,feels_like,temp_min\n1768467600,2026-01-15 09:00:00 +0000 UTC,3600,20,18,1",
        {},
    ),
    "SMHI": (
        "Stationsnamn;Stationsnummer\nLund;1\n\nDatum;Tid (UTC);Lufttemperatur\n2026-01-15;09:00:00;20",
        {},
    ),
    "Ecowitt": ("Time,Indoor Temperature(℉),Outdoor Temperature(℉),Feels Like(℉)\n2026/1/15 9:00,1,68,2", {}),
    "weewx in metric units": ("dateTime,usUnits,inTemp,outTemp\n1768467600,17,1,20", {}),
    "a high beside an average": (f"time,tempHigh,tempAvg,tempLow\n{AT},25,20,15", {}),
    "KNMI without flags": (
        "# T         : Temperatuur (in 0.1 graden Celsius) op 1.50 m\n# RH        : Uursom van de neerslag\n"
        "# STN,YYYYMMDD,   HH,    T,   RH\n  260,20260114,   24,  200,    0",
        {"timezone": "-09:00"},
    ),
    "hour 24": ("time,temp\n2026-01-14 24:00:00,20", {"timezone": "-09:00"}),
    "hour 24 in parts": ("Year,Month,Day,Hour,Minute,temp\n2026,1,14,24,0,20", {"timezone": "-09:00"}),
    "a day of the year": (
        "Y,J,HM,temp\n2026,14,2400,20",
        {"column": "time=Y+J+HM", "time_format": "%Y %j %H%M", "timezone": "-09:00"},
    ),
    "a format without minutes": ("time,temp\n15|01|2026 09h,20", {"time_format": "%d|%m|%Y %Hh"}),
    "a format meant for the other file": (f"time,temp\n{AT},20", {"time_format": "%Y %j %H%M"}),
    "a clock without a colon": ("date,time,temp\n20260115,0900,20", {}),
    "no year": ("time,temp\n15.01. 09:00,20", {"year": "2026"}),
    "tenths": (f"time,temp (F)\n{AT},680", {"scale": "temperature=0.1"}),
    "a variable left out": (f"time,temp,RH\n{AT},20,0", {"column": "humidity="}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(read, shape):
    text, flags = SHAPES[shape]
    found = read(text, sensor="loft", **flags)
    assert (found.values, found.dropped) == ([("loft", AT, "temperature", 20)], "")


@pytest.mark.parametrize(
    "text", ["Date (MM/DD/YY),temp\n01/02/26,1", "Format: dd/mm/yyyy\ndate,temp\n02/01/2026,1"]
)
def test_a_stated_order_of_day_and_month(read, text):
    assert read(text, sensor="a").values[0][1] == "2026-01-02T00:00:00Z"


@pytest.mark.parametrize(
    ("text", "flags", "both", "choice"),
    [
        (f"Time zone: UTC\n{PST}", {}, "Pacific.*zone: UTC", {"timezone": "readings:-08:00"}),
        (PST, {"timezone": "UTC"}, "Pacific.*--timezone", {"timezone": "readings:-08:00"}),
        (
            "time,utc_offset,temp\n2026-01-15 10:00,+01:00,20\n2026-07-15 10:00,+02:00,20",
            {},
            r"\+0.:00.*\+0.:00",
            {"timezone": "readings:Europe/Berlin"},
        ),
        (
            "Dates: dd/mm/yy\ntime (mm/dd/yy),temp\n01/15/26 9:00,20",
            {},
            "mm/dd/yy and dd/mm/yy",
            {"date_order": "readings:mdy"},
        ),
        (f"time,temp (°C),unit\n{AT},68,F", {}, "°C.*'F'", {"unit": "readings:temperature=F"}),
    ],
)
def test_two_statements_that_disagree_are_named(read, text, flags, both, choice):
    with pytest.raises(InputError, match=f"{both}.*--{next(iter(choice)).replace('_', '-')} readings:"):
        read(text, sensor="a", **flags)
    assert read(text, sensor="a", **choice).values[0] == ("a", AT, "temperature", 20)


@pytest.mark.parametrize(
    ("text", "sensors"),
    [
        (f"time,probe_temperature\n{AT},1", ["loft"]),
        (f"station,time,temp\n72503,{AT},1", ["loft"]),
        (f"station,time,temp\na,{AT},1\nb,{AT},1", ["a", "b"]),
        (f"time,hall_temp,loft_temp\n{AT},1,2", ["hall", "loft"]),
    ],
)
def test_the_sensor_flag_holds_for_a_file_of_one_sensor(read, text, sensors):
    assert [value[0] for value in read(text, sensor="loft").values] == sensors


@pytest.mark.parametrize(
    "text",
    [
        "local_date_time,aifstime_utc,temp\n20260115200000,20260115090000,20",
        "wann,temp\n2026-01-15 09:00,20",
    ],
)
def test_the_flag_for_a_time_column_works_and_spares_the_other_side(read, text):
    with pytest.raises(InputError, match="--column readings:time=") as raised:
        read(text, sensor="a")
    flag = re.search(r"--column ([\w:=]+)", str(raised.value))[1].replace("HEADING", "wann")
    assert read(text, sensor="a", column=flag).values == [("a", AT, "temperature", 20)]


def test_a_table_parted_by_spaces_is_told_what_would_do(read):
    with pytest.raises(InputError, match="only one column; separate"):
        read("YY MM DD hh ATMP\n2026 01 15 09 20.0")


@pytest.mark.parametrize(
    ("headings", "cells"),
    [("quantile", "0.1"), ("output_type,output_type_id", "quantile,0.1"), ("Output Type", "quantile")],
)
def test_a_row_for_each_quantile_is_not_scored_as_the_forecast(read, headings, cells):
    with pytest.raises(InputError, match="a row for each quantile"):
        read(f"sensor,issued,time,{headings},temperature\na,{AT},{LATER},{cells},1", "forecast")


def test_rows_of_quantiles_are_found_below_many_others(read):
    rows = [f"s{number},{AT},{LATER},{'mean' if number < 500 else 'quantile'},1" for number in range(501)]
    text = "\n".join(["sensor,issued,time,output_type,temperature", *rows])
    assert len(read(text.replace("quantile", "mean"), "forecast").values) == 501
    with pytest.raises(InputError, match="a row for each quantile"):
        read(text, "forecast")


def test_readings_may_have_any_output_type(read):
    assert len(read(f"sensor,time,output_type,temperature\na,{AT},raw,1\na,{LATER},mean,2").values) == 2


def test_the_sensor_flag_needs_a_choice_among_probes(read):
    with pytest.raises(InputError, match="--column 'temperature=Ch1 Temp'"):
        read(text := f"time,Ch1 Temp,Ch2 Temp\n{AT},1,2", sensor="loft")
    assert read(text, sensor="loft", column="temperature=Ch1 Temp").values == [("loft", AT, "temperature", 1)]


def test_channels_are_no_sensors(read):
    with pytest.raises(InputError, match="--sensor NAME"):
        read(f"time,Ch1 Temp,Ch2 RH\n{AT},1,2")


FORECASTS = {
    "one issue": (f"time,temp\n{LATER},20", {"issued": AT}),
    "one lead": (f"time,temp\n{LATER},20", {"lead": "1h"}),
    "an issue and one lead": (f"issued,temp\n{AT},20", {"lead": "1h"}),
    "an issue and a column of leads": (f"init_time,lead_hours,temp\n{AT},1,20", {}),
    "a time and a column of leads": (f"time,lead_time (minutes),temp\n{LATER},60,20", {}),
    "members in columns": (
        f"time,temperature_2m (°F),temperature_2m_member01 (°F),temperature_2m_member02 (°F)\n{LATER},66,70,",
        {"issued": AT},
    ),
    "bare members": (f"issued,time,member_1,member_2\n{AT},{LATER},19,21", {"variable": "temperature"}),
    "ECMWF through cfgrib": (
        f"number,time,step,valid_time,t2m\n0,{AT},0 days 01:00:00,{LATER},292.15\n1,{AT},,{LATER},294.15",
        {"column": "issued=time", "unit": "temperature=K"},
    ),
}


@pytest.mark.parametrize("shape", FORECASTS)
def test_forecasts(read, shape):
    text, flags = FORECASTS[shape]
    found = read(text, "forecast", sensor="a", **flags)
    assert (found.values, found.dropped) == ([("data", "a", AT, LATER, "temperature", 20)], "")


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("mean,0.1,0.9", "2,1,3"),
        ("temperature,p10,p90", "2,1,3"),
        ("0.1,0.9,0.5", "1,3,2"),
        ("temp_q0.100,temp_q0.500,temp_q0.900", "1,2,3"),
        ("cutoff,timesfm,timesfm-q-0.1,timesfm-q-0.9", f"{AT},2,1,3"),
        ("cutoff,GPT,0.1,0.9", f"{AT},2,1,3"),
    ],
)
def test_headings_of_quantiles(read, headings, cells):
    text = f"item_id,timestamp,{headings}\na,{LATER},{cells}"
    found = {value[-2:] for value in read(text, "forecast", variable="temperature", issued=AT).values}
    assert found - {("temperature@0.5", 2)} == {
        ("temperature", 2),
        ("temperature@0.1", 1),
        ("temperature@0.9", 3),
    }


def test_runs_of_earlier_days_are_forecasts_with_that_lead(read):
    text = f"time,temperature_2m,temperature_2m_previous_day1,temperature_2m_previous_day2\n{AT},0,1,2"
    found = [(value[2], value[-1]) for value in read(text, "forecast", sensor="a").values]
    assert found == [("2026-01-14T09:00:00Z", 1), ("2026-01-13T09:00:00Z", 2)]


def test_a_row_of_totals_and_a_title_change_nothing(read):
    text = "Title\nlat,lon,utc_offset_seconds\n1,2,3600\ntime,temp\n2026011510,1\n2026011511,2\nTotal,3"
    assert [value[1] for value in read(text, sensor="a").values] == [AT, LATER]


@pytest.mark.parametrize("cell", ["+0150,1", "-0050,1", "68s", "<5", "12-15", "20/21", "1 2", "0x10", "1_0"])
def test_a_cell_that_is_not_one_number_is_dropped(read, cell):
    found = read(f"sensor;time;temp\na;{AT};{cell}\na;{LATER};1")
    assert (found.lines, "not_a_number" in found.dropped) == ([3], True)


@pytest.fixture
def scores(cli, tmp_path):
    """(due, pairs) by sensor and variable."""

    def scores(readings, forecasts, *flags):
        files = []
        for side, text in (("readings", readings), ("forecasts", forecasts)):
            (tmp_path / side).write_text(text)
            files += [f"--{side}", tmp_path / side]
        rows = json.loads(cli("evaluate", *files, "--format", "json", *flags).stdout)["scores"]
        rows = [row for row in rows if row["sensor"] and row["variable"] and not row["horizon"]]
        return {(row["sensor"], row["variable"]): (row["due"], row["pairs"]) for row in rows}

    return scores


@pytest.mark.parametrize(("reading", "forecast"), [("U", "humidity"), ("humidity", "U")])
def test_a_variable_that_one_side_lacks_is_asked_for(scores, reading, forecast):
    files = (
        f"sensor,time,temp,pressure,{reading}\na,{LATER},1,990,50",
        f"sensor,issued,time,temp,pressure,{forecast}\na,{AT},{LATER},1,990,50",
    )
    with pytest.raises(InputError, match=r"If it is 'U' here, give --column humidity=HEADING.* humidity=$"):
        scores(*files)
    assert scores(*files, "--column", "humidity=U") == {
        ("a", "temperature"): (1, 1),
        ("a", "humidity"): (1, 1),
    }
    assert scores(*files, "--column", "humidity=") == {("a", "temperature"): (1, 1)}


def test_the_remedy_for_dates_that_repeat_works(read):
    text = "room,date,klo,temp\na,2026-01-15,9:00,1\na,2026-01-15,10:00,2"
    with pytest.raises(InputError) as error:
        read(text)
    (flag,) = shlex.split(re.search("--column (.*?),", str(error.value))[1])
    assert [value[1] for value in read(text, column=flag).values] == [AT, LATER]


BOTH = {("a", "temperature"): (2, 1), ("a", "humidity"): (1, 1)}
MESSAGE = f'{{"sensor": "a", "issued": "{AT}", "step": "1h", '
EMPTY_CELLS = {
    "of a variable that is not sent for that sensor": (
        f"sensor,issued,time,temp,rh\na,{AT},{LATER},1,50\nb,{AT},{LATER},1,",
        {("a", "temperature"): (1, 1), ("a", "humidity"): (1, 1), ("b", "temperature"): (1, 0)},
    ),
    "that another row fills": (
        f"sensor,issued,time,temp,rh\na,{AT},{LATER},,50\na,{AT},{LATER},1,",
        {("a", "temperature"): (1, 1), ("a", "humidity"): (1, 1)},
    ),
    "in a long table, or NA": (
        f"sensor,issued,time,variable,value\na,{AT},{LATER},temp,1\na,{AT},{LATER},rh,50\n"
        f"a,{AT},2026-01-15T11:00Z,temp,NA",
        BOTH,
    ),
    "as null, beside a key that is missing": (f'{MESSAGE}"temp": [1, null]}}\n{MESSAGE}"rh": [50]}}', BOTH),
    "beyond a weather model's range": (
        f"sensor,issued,time,temperature_2m\na,{AT},{LATER},1\na,{AT},2026-01-15T11:00Z,",
        {("a", "temperature"): (1, 1)},
    ),
    "text in JSON": (
        f'{{"sensor": "a", "issued": "{AT}", "time": "{LATER}", "temp": 1}}\n'
        f'{{"sensor": "a", "issued": "{AT}", "time": "2026-01-15T11:00Z", "temp": "n/a"}}',
        {("a", "temperature"): (2, 1)},
    ),
    "of one member": (
        f"sensor,member,issued,time,temp\na,0,{AT},{LATER},1\na,1,{AT},{LATER},1\n"
        f"a,0,{AT},2026-01-15T08:00-03:00,1\na,1,{AT},2026-01-15T11:00Z,",
        {("a", "temperature"): (2, 1)},
    ),
}


@pytest.mark.parametrize("kind", EMPTY_CELLS)
def test_a_forecasts_empty_cell(scores, kind):
    forecasts, expected = EMPTY_CELLS[kind]
    assert scores(f"sensor,time,temp,rh\na,{LATER},1,50\na,2026-01-15T11:00Z,1,50", forecasts) == expected


def test_late_points_stay_late(read):
    text = f"sensor,issued,time,temp,late\na,{AT},{LATER},1,true\na,{AT},2026-01-15T11:00Z,1,false"
    assert read(text, "forecast").batches[0].late().tolist() == [True, False]


def test_a_history_holds_its_values_unless_the_settings_pair_otherwise(scores, tmp_path):
    files = (
        "entity_id,state,last_changed\nsensor.a_temperature,1,2026-01-15T08:00Z",
        f"sensor,issued,time,temp\na,{AT},{LATER},1",
    )
    (settings := tmp_path / "settings.yml").write_text("pairing: {method: previous, tolerance: 1h}")
    assert scores(*files) == {("a", "temperature"): (1, 1)}
    assert scores(*files, "-c", settings) == {("a", "temperature"): (1, 0)}


def test_a_column_with_a_lead_leaves_the_next_one_its_own_issue_time(read):
    text = f"issued,time,temperature_2m_previous_day1,temperature_2m\n{AT},{LATER},1,2"
    (batch,) = read(text, "forecast", sensor="a").batches
    (day_old, own), valid = batch.issued.tolist(), batch.valid[0]
    assert valid - day_old == 86_400_000 > valid - own
