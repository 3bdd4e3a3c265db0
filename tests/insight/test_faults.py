import numpy as np
import pandas as pd
import pytest

from pipeline.core.clock import DAY, HOUR, MINUTE, SECOND
from pipeline.insight import Insights
from tests.insight.worlds import START, engine_with, grid, note_offsets, read, weather
from tests.support.machine import real_data

ONSET, CURE = START + 2 * DAY, START + 4 * DAY


def faults_of(time, values, variable="temperature"):
    engine = engine_with()
    read(engine, time, values, variable=variable)
    return Insights(engine).findings(int(time[-1])).fault_episodes


def sound(time):
    return (weather(time) + np.random.default_rng(0).normal(0, 0.1, len(time))).round(2)


def table_of(name, **options):
    table = pd.read_csv(real_data(name), **options).rename(columns={"timestamp": "time"})
    return pd.to_datetime(table["time"], utc=True).dt.as_unit("ms").astype("int64").to_numpy(), table


@pytest.mark.parametrize(
    ("kind", "spoil", "step", "hours", "detail"),
    [
        ("stuck", lambda value: 21.5, 5 * MINUTE, 6, "stays at 21.5 celsius"),
        ("stuck", lambda value: 21.5, HOUR, 24, "stays at 21.5 celsius"),
        ("out_of_range", lambda value: -127, 5 * MINUTE, 1, "reads -127 celsius"),
        ("out_of_range", lambda value: -127, HOUR, 3, "reads -127 celsius"),
        ("spiking", lambda value: value + 50 * (np.arange(len(value)) % 20 == 7), 5 * MINUTE, 5, "jumps by "),
        ("spiking", lambda value: value - 50 * (np.arange(len(value)) % 6 == 2), HOUR, 18, "jumps by "),
    ],
)
def test_a_fault_comes_and_goes(kind, spoil, step, hours, detail):
    time = grid(6, step)
    (fault,) = faults_of(time, np.where((time > ONSET) & (time <= CURE), spoil(sound(time)), sound(time)))
    assert (fault.sensor, fault.variable, fault.fault) == ("attic", "temperature", kind)
    assert fault.detail.startswith(detail)
    assert ONSET < fault.start <= ONSET + hours * HOUR
    assert CURE < fault.end <= CURE + max(6 * HOUR, 24 * step)


def test_a_sensor_that_never_moved_is_stuck_for_as_long_as_it_lasts():
    time = grid(20, HOUR)
    assert [(one.fault, one.end) for one in faults_of(time, np.full(len(time), 7.0))] == [("stuck", None)]


HARMLESS = {
    "a rare reading out of range": lambda time: np.where(np.arange(len(time)) % 30 == 0, -127, sound(time)),
    "one spike": lambda time: np.where(time == ONSET, 85, sound(time)),
    "a heater that switches": lambda time: sound(time) + 20 * (time // HOUR % 2),
    "plain noise": lambda time: np.random.default_rng(0).normal(20, 4, len(time)),
    "a cellar in whole degrees": lambda time: 12 + (time - START + 12 * HOUR) // (30 * HOUR) % 2,
}


@pytest.mark.parametrize("case", HARMLESS)
def test_what_is_no_fault(case):
    assert faults_of(grid(6), HARMLESS[case](grid(6))) == []


def test_a_night_of_fog_is_no_fault():
    time = grid(4)
    foggy = (time > ONSET) & (time < ONSET + 14 * HOUR)
    assert faults_of(time, np.where(foggy, 100, sound(time) * 4), "humidity") == []


def test_readings_out_of_range_show_before_the_hour_is_over():
    engine, time = engine_with(), START + np.arange(1, 5) * SECOND
    read(engine, time, np.full(4, 999))
    assert Insights(engine).findings(START + 2 * SECOND).faults == []
    assert [fault.fault for fault in Insights(engine).findings(START + MINUTE).faults] == ["out_of_range"]


@pytest.mark.parametrize(("offset", "words"), [(-20 * MINUTE, "20m behind"), (2 * HOUR, "2h ahead")])
def test_a_skewed_clock_marks_every_variable_until_it_is_set(offset, words):
    engine, arrival = engine_with(), grid(1)
    wrong = arrival[arrival < START + 6 * HOUR]
    note_offsets(engine, wrong, offset)
    stamps = np.append(wrong + offset if offset < 0 else wrong[:0], arrival[len(wrong) :])
    read(engine, stamps, sound(stamps))
    found = [
        (one.variable, one.fault, one.detail) for one in Insights(engine).findings(START + 20 * MINUTE).faults
    ]
    assert found == [
        (variable, "clock_skew", f"stamps are {words}") for variable in ("humidity", "temperature")
    ]
    assert Insights(engine).findings(START + 8 * HOUR).faults == []


@pytest.mark.parametrize(
    ("arrival", "offset"),
    [
        (grid(1), -4 * MINUTE),
        (grid(1, 20 * MINUTE), -19 * MINUTE),
        (START + np.arange(1, 6) * MINUTE, np.arange(-5, 0) * HOUR),
    ],
    ids=["a slow network", "batches", "a backlog"],
)
def test_late_delivery_is_no_skew(arrival, offset):
    engine, time = engine_with(), grid(1, MINUTE)
    read(engine, time, sound(time))
    note_offsets(engine, arrival, offset)
    assert Insights(engine).findings(START + DAY).fault_episodes == []


def test_the_stuck_humidity_of_a_real_dht22():
    time, table = table_of("exports/sensor_community_dht22.csv", sep=";")
    humidity = table["humidity"].to_numpy()
    stuck = [fault for fault in faults_of(time, humidity, "humidity") if fault.fault == "stuck"]
    assert {fault.detail for fault in stuck} == {"stays at 99.9 percent", "stays at 1 percent"}
    firsts = np.flatnonzero(np.diff(humidity, prepend=0))
    runs = zip(time[firsts], time[np.append(firsts[1:], len(time)) - 1], strict=True)
    long = [last for first, last in runs if last - first > 10 * HOUR]
    assert len(long) >= 8
    assert all(any(fault.start <= last <= (fault.end or last) for fault in stuck) for last in long)
    assert faults_of(time, table["temperature"].to_numpy()) == []


@pytest.mark.parametrize("name", ["house/readings.csv", "central_park/readings.csv"])
@pytest.mark.parametrize("resolution", [0.01, 0.1, 0.5])
def test_real_sound_sensors_have_no_fault(name, resolution):
    (time, table), engine = table_of(name), engine_with()
    for column in table.columns.drop(["time", "sensor"], errors="ignore"):
        sensor, _, variable = f"the {column}".replace(" ", "_").rpartition("_")
        read(engine, time, (table[column].to_numpy() / resolution).round() * resolution, sensor, variable)
    assert len(engine.sensors) in (1, 9)
    assert Insights(engine).findings(int(time[-1])).fault_episodes == []
