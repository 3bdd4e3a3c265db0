"""Which column is what."""

from datetime import timedelta

import polars as pl
import pytest

from pipeline.core.errors import InputError
from tests.support.machine import real_data

AT, LATER = "2026-01-15T09:00:00Z", "2026-01-15T10:00:00Z"


def short(found):
    return [(value[0], *value[-2:]) for value in found.values]


@pytest.mark.parametrize(
    ("heading", "cell", "variable"),
    [
        ("Temperature (°F)", 68, "temperature"),
        ("Temp [deg F]", 68, "temperature"),
        ("temp_f", 68, "temperature"),
        ("tempf", 68, "temperature"),
        ("TempF", 68, "temperature"),
        ("Temperature in Fahrenheit", 68, "temperature"),
        ("Temperature℉", 68, "temperature"),
        ("airTemperature (K)", 293.15, "temperature"),
        ("temperature_2m (°C)", 20, "temperature"),
        ("Temperatur", 20, "temperature"),
        ("Temperature (0.1 °C)", 200, "temperature"),
        ("soil_temperature", 20, "temperature"),
        ("%RH", 20, "humidity"),
        ("Humidity (%RH)", 20, "humidity"),
        ("Rel. humidity", 20, "humidity"),
        ("humidity_ratio", 0.2, "humidity"),
    ],
)
def test_headings(read, heading, cell, variable):
    assert short(read(f"Device ID,Timestamp,{heading}\na,{AT},{cell}\n")) == [("a", variable, 20)]


@pytest.mark.parametrize(
    "heading",
    [
        "dew_point_temperature",
        "Temp max",
        "Humidity (g/m³)",
        "humidity (hPa)",
        "attempts",
    ],
)
def test_other_quantities_are_not_taken_for_the_variable(read, heading):
    with pytest.raises(InputError, match="found no temperature or humidity"):
        read(f"sensor,time,{heading}\na,{AT},1\n")


LAYOUTS = {
    "wide": (f"time,Hall_temperature,humidity_Hall,Temp (loft)\n{AT},1,2,3", {}),
    "two rows of headings": (f",Hall,,loft\ntime,temperature,humidity,temperature\n{AT},1,2,3", {}),
    "long": (
        f"sensor,time,variable,value,unit\nHall,{AT},temperature,33.8,°F\nHall,{AT},battery,low,\n"
        f"Hall,{AT},humidity,2,%\nloft,{AT},temperature,3,",
        {},
    ),
    "entities": (
        f"entity_id,state,last_changed\nsensor.Hall_temperature,1,{AT}\nsensor.Hall_humidity,2,{AT}\n"
        f"sensor.temperature_humidity_sensor_battery,99,{AT}\nsensor.loft_temperature,3,{AT}",
        {},
    ),
    "entities in an unknown language": (
        f"entity_id,state,last_changed\nsensor.Hall_hiti,1,{AT}\nsensor.Hall_raki,2,{AT}\nsensor.loft_hiti,3,{AT}",
        {"column": ["temperature=hiti", "humidity=raki"]},
    ),
    "named columns": (
        f"where,when,T (°F),H,temperature\n7,{AT},33.8,2,9\nloft,{AT},37.4,,9",
        {"column": ["sensor=where", "time=when", "temperature=T (°F)", "humidity=h"], "alias": "7=Hall"},
    ),
    "exact beats qualified": (
        f"sensor,time,cpu_temperature,temperature,humidity\nHall,{AT},70,1,2\nloft,{AT},70,3,",
        {},
    ),
    "a unit column": (
        f"sensor,time,temperature,humidity,unit\nHall,{AT},33.8,2,F\nloft,{AT},3,,C",
        {"unit": "temperature=kelvin"},
    ),
    "a unit by flag": (
        f"sensor,time,temperature,humidity\nHall,{AT},33.8,2\nloft,{AT},37.4,",
        {"unit": ["temperature=kelvin", "readings:temperature=F", "forecasts:humidity=ratio"]},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(read, layout):
    text, flags = LAYOUTS[layout]
    found = read(text, **flags)
    assert short(found) == [("Hall", "temperature", 1), ("Hall", "humidity", 2), ("loft", "temperature", 3)]
    assert not found.dropped


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        (f"time,temperature\n{AT},1", "--sensor NAME"),
        (f"sensor,when,temperature\na,{AT},1", "--column readings:time="),
        (f"sensor,time,in_temp,out_temp\na,{AT},1,2", "--column temperature="),
        (f"sensor,time,temperature,temperature\na,{AT},1,2", "--column temperature="),
        (f"sensor,time,value\na,{AT},1", "--variable"),
        (f"time,temp_a,temp_b,temp_c\n{AT},1,2,3", "--sensor NAME"),
        (f"Units: Fahrenheit\nsensor,time,temperature\na,{AT},70", "--unit temperature="),
        (f"model,sensor,issued,time,temperature\nm,a,{AT},{LATER},1", "--forecasts"),
    ],
)
def test_what_a_file_cannot_tell_is_asked_for(read, text, remedy):
    with pytest.raises(InputError, match=remedy):
        read(text)


@pytest.mark.parametrize(
    "flags",
    [
        {"unit": "temperature=%"},
        {"column": "colour=x"},
        {"timezone": "Mars"},
        {"sensor": ["a", "b"]},
        {"alias": "a"},
        {"scale": "temperature=0"},
        {"year": "26"},
        {"lead": "soon"},
        {"time_format": "%Y-%m-%d %I"},
    ],
)
def test_bad_flags_are_named(read, flags):
    with pytest.raises(InputError, match=f"^--{next(iter(flags)).replace('_', '-')}: "):
        read("", **flags)


def test_a_column_for_each_sensor(read):
    found = read(f",time,hall,loft\n0,{AT},1,2\n", variable="humidity")
    assert short(found) == [("hall", "humidity", 1), ("loft", "humidity", 2)]


def test_forecasts_with_step_version_and_quantiles(read):
    text = "sensor,issued,horizon,step,version,temperature,temperature_q0.1,temperature_p90,humidity\n"
    found = read(text + f"a,{AT},2,30m,v1,nan,1,3,\n", "forecast")
    assert {value[:4] for value in found.values} == {("data", "a", AT, LATER)}
    assert short(found) == [
        ("data", "temperature", float("inf")),
        ("data", "temperature@0.1", 1),
        ("data", "temperature@0.9", 3),
    ]
    assert (found.batches[0].step.tolist(), found.batches[0].version.tolist()) == ([1_800_000], ["v1"])


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([3600, 3600], [3_600_000]),
        (["1h", "1h"], [3_600_000]),
        ([1, 2], [0]),
        ([60, 120], [0]),
        ([timedelta(hours=1), timedelta(hours=2)], [0]),
    ],
)
def test_a_step_column_that_counts_or_holds_the_lead_is_passed_over(read, tmp_path, steps, expected):
    columns = {"model": "m", "sensor": "a", "issued": AT, "temperature": 5, "step": steps}
    pl.DataFrame(columns | {"time": [LATER, "2026-01-15T11:00:00Z"]}).write_parquet(tmp_path / "f")
    found = read(tmp_path / "f", "forecast")
    assert (found.batches[0].step.tolist(), "took the step" in found.notes) == (expected, expected == [0])


def test_nixtla_cross_validation_holds_both_sides(read):
    text = f"unique_id,ds,cutoff,y,ETS,ETS-lo-80,ETS-hi-80,Naive\nattic,{LATER},{AT},20,21,19,23,18\n"
    assert read(text, variable="temperature").values == [("attic", LATER, "temperature", 20)]
    found = read(text, "forecast", variable="temperature")
    assert {value[1:4] for value in found.values} == {("attic", AT, LATER)}
    assert short(found) == [
        ("ETS", "temperature", 21),
        ("ETS", "temperature@0.1", 19),
        ("ETS", "temperature@0.9", 23),
        ("Naive", "temperature", 18),
    ]


@pytest.mark.parametrize(
    ("name", "flags", "count", "first", "humidity"),
    [
        ("house/readings.csv", {}, 72_576, ("kitchen", "2016-02-22T00:00:00Z", 22.13), 44.59),
        ("exports/sensor_community_dht22.csv", {}, 27_776, ("3660", "2022-01-01T00:02:12Z", 14), 95.5),
        (
            "exports/home_assistant_history.csv",
            {},
            2426,
            ("datchik_klimata", "2026-07-01T15:00:00Z", 30.062479686190475),
            43.8560466,
        ),
        (
            "exports/govee_fahrenheit.csv",
            {"sensor": "den", "timezone": "America/Mexico_City"},
            1198,
            ("den", "2025-10-26T06:00:00Z", 19.9),
            51.3,
        ),
        (
            "exports/hobo_title_row.csv",
            {"sensor": "site", "date_order": "ymd"},
            1196,
            ("site", "2022-08-04T16:01:57Z", 15.342),
            81,
        ),
    ],
)
def test_real_exports(read, name, flags, count, first, humidity):
    found = read(real_data(name), **flags)
    assert (len(found.values), found.dropped) == (count, "")
    assert found.values[:2] == [(*first[:2], "temperature", first[2]), (*first[:2], "humidity", humidity)]
