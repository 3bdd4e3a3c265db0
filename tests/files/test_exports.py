"""Tables as other programs export them, where a careless reader would take the wrong column or unit."""

from datetime import UTC, datetime

import polars as pl
import pytest

from pipeline.core.errors import InputError

AT, LATER = "2026-01-15T09:00:00Z", "2026-01-15T10:00:00Z"
HISTORY = "entity_id,state,last_changed"
THERMOSTAT = f"{HISTORY},current_temperature,hvac_action,temperature\nclimate.hall,heat,{AT},19,idle,23\n"
NIXTLA = f"unique_id,ds,cutoff,temperature,ETS\nloft,{LATER},{AT},20,21\n"

EXPORTS = {
    "pandas, unnamed index": (f",temperature\n{AT},20", {"sensor": "loft"}),
    "pandas, two levels": (f",loft,shed\n,temperature,temperature\ntime,,\n{AT},20,", {}),
    "pandas, reset index": (f'[{{"index": "{AT}", "room": "loft", "temperature": 20}}]', {}),
    "history with a thermostat": (f"{THERMOSTAT}sensor.loft_temperature,20,{AT}", {}),
    "history in Fahrenheit": (f"{HISTORY}\nsensor.loft_temperature,68,{AT}", {"unit": "temperature=F"}),
    "history from the REST API": (
        f'[[{{"entity_id": "sensor.loft_temperature", "state": "68", "last_changed": "{AT}", '
        '"attributes": {"unit_of_measurement": "°F"}}]]',
        {},
    ),
    "history in InfluxDB": (f"name,time,domain,entity_id,value\n°F,{AT},sensor,loft_temperature,68", {}),
    "InfluxDB with one tag set": (f"name,tags,time,temp\nloft,a=b,{AT},20\nloft,a=b,{LATER},", {}),
    "InfluxDB by topic": (f"name,topic,time,temp\nx,loft,{AT},20", {"column": "sensor=topic"}),
    "Grafana over Prometheus": (f'Time,"temperature_fahrenheit{{room=""loft""}}"\n{AT},68', {}),
    "Grafana over InfluxQL": (f"Time,temperature {{room: loft}}\n{AT},20", {}),
    "a unit before the sensor": (f"time,Temp_F_loft\n{AT},68", {}),
    "a scale as the heading": (f"Time,Fahrenheit(°F),Dew Point(°F)\n{AT},68,40", {"sensor": "loft"}),
    "a symbol as the heading": (f"time,T (degC),Tdew (degC)\n{AT},20,4", {"sensor": "loft"}),
    "a scale beside the variable": (f"room,time,temperature,Kelvin\nloft,{AT},20,2700", {}),
    "Tasmota's log": (
        f'{{"Time": "{AT}", "AM2301": {{"Temperature": 68}}, "TempUnit": "F"}}',
        {"sensor": "loft"},
    ),
    "a scale column": (f"time,temperature,temp_scale\n{AT},68,F", {"sensor": "loft"}),
    "a unit after each value": (f"room,time,RH,Unit,Temp,Unit\nloft,{AT},,%,68,F", {}),
    "hour and minute": ("room,date,hour,minute,temp\nloft,2026-01-15,9,5,20", {"timezone": "+00:05"}),
    "Mexican": ("room,Fecha,Temperatura\nloft,15/01/2026 09:00 p. m.,20", {"timezone": "+12:00"}),
    "Dutch": ("room;Datum;Tijd;Temperatuur\nloft;15-1-2026;9:00;20,0", {}),
    "French": ("room;Date;Heure;Température\nloft;15/01/2026;09h00;20,0", {}),
    "Finnish": ("room;Aika;temp\nloft;15.1.2026 9.00;20", {}),
    "Finnish, split": ("room;date;time;temp\nloft;15.1.2026;09.00.00;20", {}),
    "a date at midnight": ("room,date,time,temp\nloft,2026-01-15 00:00:00,09:00:00,20", {}),
    "AM and PM apart": ("room,date,time,AM/PM,temp\nloft,2026-01-15,9:00,PM,20", {"timezone": "+12:00"}),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_exports(read, export):
    text, flags = EXPORTS[export]
    found = read(text, **flags)
    assert (found.values, found.dropped) == ([("loft", AT, "temperature", 20)], "")


def test_the_unnamed_index_of_a_parquet_file(read, tmp_path):
    index = datetime(2026, 1, 15, 9, tzinfo=UTC)
    pl.DataFrame({"temp": [20.0], "tags": [["a"]], "__index_level_0__": index}).write_parquet(tmp_path / "f")
    assert read(tmp_path / "f", sensor="loft").values == [("loft", AT, "temperature", 20)]


def test_a_thermostat_is_read_by_naming_its_column(read):
    found = read(THERMOSTAT, column="temperature=current_temperature")
    assert found.values == [("climate.hall", AT, "temperature", 19)]


@pytest.mark.parametrize(
    "text",
    [
        f"ds,yhat,yhat_lower,yhat_upper,y,cutoff\n{LATER},21,18,24,20,{AT}",
        f"time,forecast,actual,issued\n{LATER},21,20,{AT}",
        f"model,issued,time,y_true,y_pred\nm,{AT},{LATER},20,21",
        f"unique_id,timestamp,cutoff,y,ETS\nloft,{LATER},{AT},20,21",
        NIXTLA,
    ],
    ids=["Prophet", "forecast and actual", "scikit-learn", "Nixtla's time_col", "Nixtla's target_col"],
)
@pytest.mark.parametrize(("kind", "value"), [("reading", 20), ("forecast", 21)])
def test_a_backtest_gives_each_side_its_own_column(read, text, kind, value):
    found = read(text, kind, sensor="loft", variable="temperature")
    assert [one[-3:] for one in found.values] == [(LATER, "temperature", value)]


@pytest.mark.parametrize(
    ("first", "second"), [("temperature_c,20", "temperature_f,68"), ("temperature,20", "Temperature,20")]
)
def test_in_a_long_table_each_sensor_may_spell_a_variable_its_own_way(read, first, second):
    found = read(f"sensor,time,variable,value\na,{AT},{first}\nb,{AT},{second}")
    assert found.values == [("a", AT, "temperature", 20), ("b", AT, "temperature", 20)]


def test_the_valid_time_and_the_outer_percentiles_of_a_forecast(read):
    text = f"room,issued,timestamp,valid_time,temp,temp_p2.5,temp_p5,temp_p97.5\na,{AT},{AT},{LATER},3,1,2,4"
    assert [one[-3:] for one in read(text, "forecast").values] == [
        (LATER, f"temperature{level}", value)
        for level, value in (("", 3), ("@0.025", 1), ("@0.05", 2), ("@0.975", 4))
    ]


def test_a_median_stands_in_for_a_point(read):
    text = f"unique_id,ds,cutoff,h,TFT-median,TFT-lo-80\nloft,{LATER},{AT},1,21,19"
    found = read(text, "forecast", variable="temperature")
    assert [(one[0], *one[-2:]) for one in found.values] == [
        ("TFT", "temperature", 21),
        ("TFT", "temperature@0.1", 19),
        ("TFT", "temperature@0.5", 21),
    ]


def test_a_column_is_never_scored_against_itself(cli, tmp_path):
    (path := tmp_path / "both.csv").write_text(f"sensor,issued,time,temperature,lstm\na,{AT},{LATER},20,21")
    arguments = "evaluate", "--readings", path, "--forecasts", path, "--format", "json"
    with pytest.raises(InputError, match="'temperature' is read as both"):
        cli(*arguments)
    assert '"mae":1.0' in cli(*arguments, "--column", "forecasts:temperature=lstm").stdout


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        (f"name,tags,time,temp\nair,room=a,{AT},1\nair,room=b,{LATER},2", "--column sensor=tags"),
        (f"sensor,room,time,temp\nDHT22,a,{AT},1\nDHT22,b,{LATER},2", "--column sensor=room"),
        (f"time,MAC,temp\n{AT},a,1\n{LATER},b,2", "--column sensor=MAC"),
        ("date,klo,temp\n2026-01-15,9:00,1\n2026-01-15,10:00,2", "time of day with --column time="),
        (f"index,when,temp\n0,{AT},1", "found no time column"),
        (f"time,humidity\n{AT},0.45\n{LATER},1", "--unit readings:humidity=ratio"),
        (f"{HISTORY}\nsensor.loft_temperature,68,{AT}", "--unit readings:temperature=fahrenheit"),
        (f"time,Temp (°C)\n{AT},20\ntime,Temp (°F)\n{LATER},68", "line 3 starts another table"),
        (f"time,temp,rh\n{AT},20,40\ntime,rh,temp\n{LATER},40,20", "line 3 starts another table"),
    ],
)
def test_what_would_be_misread_is_refused(read, text, remedy):
    with pytest.raises(InputError, match=remedy):
        read(text, sensor="loft")


def test_a_variable_beside_models_is_not_taken_for_a_forecast(read):
    with pytest.raises(InputError, match="'temperature' may be the reading and 'ETS' a model"):
        read(NIXTLA, "forecast")


def test_sensors_are_told_apart_across_chunks(read, monkeypatch):
    monkeypatch.setattr("pipeline.files.delimited.CHUNK_BYTES", 1)
    with pytest.raises(InputError, match="--column sensor=room"):
        read(f"sensor,room,time,temp\nDHT22,a,{AT},1\nDHT22,b,{LATER},2\n")


def test_daily_values_need_no_time_of_day(read):
    found = read("room,date,temp,note\na,2026-01-15,1,x\nb,2026-01-15,2,x\nc,2026-01-15,3,x")
    assert [one[-1] for one in found.values] == [1, 2, 3]
