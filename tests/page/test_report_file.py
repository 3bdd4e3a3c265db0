"""`evaluate --html`."""

import csv
import json
import re

import numpy as np
from playwright.sync_api import expect

from pipeline.core.batches import Forecasts, Names, Readings
from pipeline.core.clock import HOUR, format_time
from pipeline.engine import Engine
from pipeline.insight import Insights
from pipeline.web.page.document import chart_library
from pipeline.web.page.report_file import write_page
from tests.support.service import command

START = 1_780_000_000_000 // HOUR * HOUR
SENSOR = "</script><script>document.title='x'</script><!-- $main"
MODEL = '<a href="#x">m</a> %{y} &amp;'


def write_files(folder):
    times = [format_time(START + hour * HOUR) for hour in range(12)]
    readings = [[SENSOR, time, 20 + hour % 2] for hour, time in enumerate(times)]
    tables = {
        "readings": [["sensor", "time", "temperature"], *readings, ["attic", times[0], 999]],
        "forecasts": [
            ["model", "sensor", "issued", "time", "temperature"],
            *(
                [MODEL, SENSOR, times[h], times[h + k], 20 + (h + k) % 2 + k]
                for h in range(10)
                for k in (1, 2)
            ),
        ],
    }
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    return "evaluate", "--readings", folder / "readings.csv", "--forecasts", folder / "forecasts.csv"


def test_the_file_opens_offline_and_names_stay_text(tmp_path, visit):
    result = command(*write_files(tmp_path), "--html", tmp_path / "report.html", "--format", "json")
    assert result.returncode == 0 and json.loads(result.stdout)["scores"]
    assert "out_of_range" in result.stderr
    page = visit((tmp_path / "report.html").as_uri(), offline=True, timezone_id="Asia/Tokyo")
    expect(page.locator(".model h2")).to_have_text(MODEL)
    expect(page.locator(".model dd")).to_have_text(["1.50°C", "+1.50°C", "0.0%"])
    expect(page.locator("#sensor-table tbody th")).to_have_text(SENSOR)
    expect(page.locator("#dropped")).to_contain_text("out_of_range")
    expect(page.locator("#contact")).to_have_text("Saved report")

    page.select_option("#horizon", "2")
    drawn = "document.getElementById('time-chart').data?.filter(trace => trace.mode == 'lines')"
    page.wait_for_function(f"() => {drawn}?.[1].y[0] == 22")
    assert page.evaluate(f"{drawn}[0].x[0]")[:19] == format_time(START)[:19]
    expect(page.locator("#zone")).to_have_text("Times in UTC")
    page.locator("#time-chart").hover()
    expect(page.locator("#time-chart .hoverlayer")).to_contain_text(MODEL)
    assert page.title() == "Forecast monitor"


def test_it_never_writes_over_an_input_or_into_nowhere(tmp_path):
    arguments = write_files(tmp_path)
    before = (tmp_path / "readings.csv").read_bytes()
    for target in (tmp_path / "readings.csv", tmp_path / "missing/report.html"):
        result = command(*arguments, "--html", target)
        assert result.returncode == 2 and re.fullmatch("error: --html .*\n", result.stderr)
    assert (tmp_path / "readings.csv").read_bytes() == before


def test_the_size_is_bounded_and_the_worst_sensors_are_in_it(tmp_path):
    engine, count = Engine(), 12_000
    sensors, zeros = Names([f"room-{n}" for n in range(count)], np.arange(count)), np.zeros(count, int)
    time, error = zeros + START, np.arange(count) / count
    engine.add_readings(Readings(sensors, time, np.full((2, count), 20.0)))
    values = np.tile(20 + error, (1, 2, 1))
    engine.add_forecasts(Forecasts.of_points(Names(["lstm"], zeros), sensors, time - HOUR, time, values))
    write_page(tmp_path / "report.html", engine, Insights(engine).findings(START, [None]), None)
    text = (tmp_path / "report.html").read_text()
    assert len(text) < 4 / 3 * chart_library()[1].stat().st_size + 3e6
    views = {
        tuple(key): view for key, view in json.loads(re.search('json">(.*?)</script>', text)[1])["views"]
    }
    table = views["sensors", "lstm", "humidity"]
    assert (table["total"], len(table["name"]), table["name"][0]) == (count, 10_000, "room-11999")
    assert ("readings", "room-11999", "humidity") in views and ("readings", "room-0", "humidity") not in views
