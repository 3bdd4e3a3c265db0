"""`evaluate --html`."""

import csv
import json
import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from msgspec import structs
from playwright.sync_api import expect

from pipeline.core.batches import Forecasts, Names, Readings
from pipeline.core.clock import DAY, HOUR, Moment, format_time
from pipeline.decode import Decoder
from pipeline.demo.show import OPENING, RELEASES
from pipeline.demo.story import Story
from pipeline.engine import SCORES, Engine
from pipeline.insight import Episode, Fault, Findings, Insights
from pipeline.report.query import ScoreQuery
from pipeline.settings import Settings, parse_settings
from pipeline.web.page.document import chart_library
from pipeline.web.page.report_file import write_page
from tests.support.service import command
from tests.support.weather import history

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


@pytest.fixture(scope="module")
def story_files(tmp_path_factory):
    """Five weeks of the demo, with its bad release."""
    folder, rows = tmp_path_factory.mktemp("story"), {"readings": [], "forecasts": []}
    for topic, payload in Story(20_000 * DAY, RELEASES).messages(range(OPENING - 21 * 24, OPENING + 14 * 24)):
        *_, model, sensor = topic.split("/")
        for body in json.loads(payload):
            if "time" in body:
                rows["readings"].append({"sensor": sensor} | body)
            for at, value in enumerate(body["temperature"] if "issued" in body else ()):
                time = format_time(Moment(body["issued"]) + (at + 1) * HOUR)
                point = {"model": model, "sensor": sensor, "issued": body["issued"], "time": time}
                rows["forecasts"].append(point | {"temperature": value, "humidity": body["humidity"][at]})
    for name, table in rows.items():
        pl.DataFrame(table).write_csv(folder / f"{name}.csv")
    return "evaluate", "--readings", folder / "readings.csv", "--forecasts", folder / "forecasts.csv"


def test_it_lists_the_terminals_episodes_and_scores_any_days_as_the_command_does(
    story_files, tmp_path, visit
):
    options = "--timezone", "Asia/Kolkata", "--format", "json"
    whole = json.loads(command(*story_files, *options, "--alarms", "--html", tmp_path / "all.html").stdout)
    page = visit((tmp_path / "all.html").as_uri() + "#model=ridge&episodes=all", timezone_id="America/Lima")
    expect(page.locator("#zone")).to_have_text("Times in Asia/Kolkata")
    expect(page.locator("#episodes li p")).to_have_count(len(whole["alarms"]))
    assert sorted(page.locator("#episodes li p").all_inner_texts()) == sorted(
        episode["explanation"] for episode in whole["alarms"]
    )
    expect(page.locator("#headline")).not_to_contain_text(re.compile("healthy|No trouble"))
    expect(page.locator(".model.chosen .chip")).not_to_have_text("Healthy")
    expect(page.locator("#horizon option")).to_have_count(12)

    period = "--from", "2024-12-02", "--to", "2024-12-05"
    part = json.loads(command(*story_files, *options, *period, "--html", tmp_path / "part.html").stdout)
    row = next(row for row in part["scores"] if (row["model"], row["variable"]) == ("ridge", "temperature"))
    figures = [f"{row['mae']:.2f}°C", f"{row['bias']:+.2f}°C", f"{row['accuracy']:.1%}"]
    page.click("#open-dates")
    page.fill("[name=fromDay]", "2024-12-02")
    page.fill("[name=toDay]", "2024-12-04")
    page.click("#dates button")
    for shown in (page, visit((tmp_path / "part.html").as_uri() + "#model=ridge")):
        expect(shown.locator(".model.chosen dd")).to_have_text(figures)
        expect(shown.locator("#scope")).to_contain_text("from Dec 2, 2024, 12:00 AM to Dec 5, 2024, 12:00 AM")
    expect(page.locator("#sensors-title")).to_contain_text("over the whole report")


@pytest.mark.parametrize("days", [1, 7], ids=["ends in the episode", "ends after it"])
def test_it_has_the_episodes_from_before_the_active_period(tmp_path, visit, days):
    decoder, bad, story = Decoder(Settings()), RELEASES[1].hour, Story(20_000 * DAY, RELEASES)
    messages = story.messages(range(OPENING - 21 * 24, bad + 7 * 24))
    engine, later = Engine(), story.time_of(bad + 90 * 24)
    engine.add([fact for message in messages for fact in decoder.decode(*message, 0).facts])
    engine.set_active_period(later - 30 * DAY)
    query = ScoreQuery(story.time_of(bad - 24), story.time_of(bad + days * 24), sensors=["jfk"])
    findings = query.with_older_findings(engine, Insights(engine).findings(later))
    write_page(tmp_path / "report.html", engine, findings, None, query=query)
    page = visit((tmp_path / "report.html").as_uri())
    episode = page.locator("#episodes li", has_text="ridge, temperature at jfk")
    expect(episode).to_contain_text("after version 1.1 was deployed")
    assert ("Not over" in episode.inner_text()) == (days == 1)
    expect(page.locator("#episodes li", has_not_text="at jfk")).to_have_count(0)
    expect(page.locator("#dropped")).to_be_hidden()


def test_labels_and_digits_are_those_of_the_score_table(tmp_path, visit, monkeypatch):
    scores = [replace(one, label="miss", digits=3) if one.name == "mae" else one for one in SCORES]
    monkeypatch.setattr("pipeline.web.page.about.SCORES", scores)
    engine = Engine(parse_settings({"champion": "arima"}))
    facts = history(["attic"], end=START)
    issues = facts[1::2]
    engine.add(facts[::2] + [structs.replace(one, model="arima") for one in issues])
    engine.add([structs.replace(one, version=str(at * 2 // len(issues))) for at, one in enumerate(issues)])
    write_page(tmp_path / "report.html", engine, Insights(engine).findings(START, [None]), None)
    page = visit((tmp_path / "report.html").as_uri() + "#model=lstm&scores=open")
    expect(page.locator("#day-chart .ytitle")).to_have_text("Miss")
    for cell in (".model.chosen dd", "#versions td", "#score-table td"):
        expect(page.locator(cell).first).to_have_text(re.compile(r"^\d\.\d{3}"))
    assert "MAE" not in page.inner_text("main") and "max error takes the largest" in page.inner_text("main")


def test_a_faulty_sensor_has_its_correction_and_is_named_in_the_episode(tmp_path, visit):
    engine = Engine()
    engine.add(history(["attic"], end=START))
    start, line = START - HOUR, 'corrections: [{sensor: "attic", exclude: true}]'
    fault = Fault("attic", "temperature", "stuck", start, None, "stays at 20", line)
    episode = Episode(
        "lstm", "attic", "temperature", start, None, "high", 2, 1, 1, None, None, None, "", "High"
    )
    findings = Findings(START, [], [episode], [fault], [fault], [], [])
    write_page(tmp_path / "report.html", engine, findings, None)
    page = visit((tmp_path / "report.html").as_uri())
    expect(page.locator("#episodes li")).to_contain_text("Sensor fault: stuck")
    page.click("#time-remedy summary")
    assert page.inner_text("#time-remedy pre") == line


def test_it_says_when_it_has_only_some_horizons(tmp_path, visit, monkeypatch):
    monkeypatch.setattr("pipeline.web.page.report_file._CHARTED_VALUES", 100)
    engine = Engine()
    engine.add(history(["attic"], steps=12, end=START))
    write_page(tmp_path / "report.html", engine, Insights(engine).findings(START, [None]), None)
    page = visit((tmp_path / "report.html").as_uri())
    expect(page.locator("#time-note")).to_contain_text("this file has 3 of its 12 horizons")
    expect(page.locator("#horizon option")).to_have_text(["5m ahead", "35m ahead", "1h ahead"])


def test_it_gives_the_terminals_reason_when_nothing_pairs(tmp_path, visit):
    arguments = write_files(tmp_path)
    readings = tmp_path / "readings.csv"
    readings.write_text(readings.read_text().replace(":00:00Z", ":20:00Z"))
    (tmp_path / "settings.yml").write_text("pairing: {tolerance: 10m}")
    result = command(*arguments, "-c", tmp_path / "settings.yml", "--html", tmp_path / "report.html")
    page = visit((tmp_path / "report.html").as_uri())
    expect(page.locator(".model")).to_contain_text("The nearest reading is 20m after")
    assert "few points" in result.stdout
    expect(page.locator("#notices")).to_contain_text("few points")

    readings.write_text(
        f"sensor,time,temperature\n{json.dumps(SENSOR)},{format_time(START + HOUR // 3)},20\n"
    )
    result = command(*arguments, "-c", tmp_path / "settings.yml", "--html", tmp_path / "report.html")
    reason = re.search("has a reading to be scored by: .*", result.stderr)[0]
    expect(visit((tmp_path / "report.html").as_uri()).locator("#notices")).to_contain_text(reason)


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
