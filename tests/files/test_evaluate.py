import csv
import io
import json
import re
import subprocess
import sys

import pytest

from pipeline.core.errors import InputError
from tests.support.machine import real_data

KEYS = ("model", "sensor", "horizon", "window", "variable")
READINGS = "sensor,time,temperature\n=a,2026-01-15 10:00Z,20\n=a,2026-01-16 10:00Z,21\n"
FORECASTS = "model,sensor,issued,time,temperature\n" + "".join(
    f"m,=a,2026-01-{day} 09:00Z,2026-01-{day} 10:00Z,22\n" for day in (15, 16, 17)
)


@pytest.fixture
def files(tmp_path):
    def write(readings=READINGS, forecasts=FORECASTS):
        (tmp_path / "r.csv").write_text(readings)
        (tmp_path / "f.csv").write_text(forecasts)
        return "--readings", tmp_path / "r.csv", "--forecasts", tmp_path / "f.csv"

    return write


def fleet(result):
    row = json.loads(result.stdout)["scores"][0]
    return row["window"], row["due"], row["pairs"], row["mae"]


def test_central_park_gives_the_expected_scores(cli):
    folder = real_data("central_park")
    files = "--readings", folder / "readings.csv", "--forecasts", folder / "forecasts.csv"
    result = cli("evaluate", *files, "--format", "csv")
    found = {
        tuple(map(row.get, KEYS)): row for row in csv.DictReader(io.StringIO(result.stdout)) if row["sensor"]
    }
    expected = list(csv.DictReader((folder / "expected.csv").read_text().splitlines()))
    assert len(found) == len(expected) == 219
    for row in expected:
        ours = found[tuple(map(row.pop, KEYS))]
        for score, cell in row.items():
            assert float(ours[score] or "nan") == pytest.approx(float(cell or "nan"), 1e-9, 1e-9, nan_ok=True)
    assert result.stderr == ""


def test_all_counts_points_past_the_last_reading_and_a_window_ends_there(cli, files):
    everything = cli("evaluate", *files(), "--format", "json")
    assert json.loads(everything.stdout)["now"] == "2026-01-16T10:00:00Z"
    assert fleet(everything) == ("all", 3, 2, 1.5)
    assert fleet(cli("evaluate", *files(), "--format", "json", "--window", "24h")) == ("24h", 1, 1, 1)


def test_csv_has_the_rows_of_json_and_guards_names(cli, files):
    rows = json.loads(cli("evaluate", *files(), "--format", "json").stdout)["scores"]
    cells = list(csv.DictReader(io.StringIO(cli("evaluate", *files(), "--format", "csv").stdout)))
    assert cells == [
        {key: "" if value is None else str(value).replace("=a", "'=a") for key, value in row.items()}
        for row in rows
    ]


def test_several_files_follow_one_flag(cli, files, tmp_path):
    (tmp_path / "more.csv").write_text("sensor,time,temperature\n=a,2026-01-17 10:00Z,22\n")
    arguments = files()
    result = cli("evaluate", *arguments[:2], tmp_path / "more.csv", *arguments[2:], "--format", "json")
    assert fleet(result) == ("all", 3, 3, 1)


def test_what_the_engine_drops_is_reported_with_its_line(cli, files):
    readings = READINGS + "=a,2026-01-15 10:00Z,25\n=a,2026-01-15 11:00Z,999\n=a,2999-01-01 00:00Z,1\n"
    result = cli("evaluate", *files(readings, FORECASTS + "m,=a,2026-01-17 09:00Z,2026-01-17 08:00Z,1\n"))
    for report in ("conflict (line 4)", "out_of_range (line 5)", "future (line 6)"):
        assert f"r.csv: dropped 1 value as {report}" in result.stderr
    assert "f.csv: dropped 1 value as not_a_forecast (line 5)" in result.stderr


@pytest.mark.parametrize("output", ["table", "csv"])
@pytest.mark.parametrize(
    ("readings", "forecasts", "remedy"),
    [
        (READINGS.replace("=a", "0x15"), FORECASTS, "give --alias =a=0x15"),
        (READINGS.replace("=a", "my a"), FORECASTS, "give --alias =a='my a'"),
        (READINGS.replace("10:00", "12:00"), FORECASTS, "--timezone"),
        (READINGS.replace("2026", "2025"), FORECASTS, "check --timezone and --date-order"),
        (READINGS, FORECASTS + FORECASTS.partition("\n")[2].replace("=a", "b"), "its file after --readings"),
        (READINGS.replace("Z,2", "Z,7"), FORECASTS, "give --unit readings:temperature=fahrenheit"),
        (READINGS, FORECASTS.replace("Z,22", "Z,295"), "give --unit forecasts:temperature=kelvin"),
    ],
    ids=["names", "near names", "hours", "years", "no readings", "fahrenheit", "kelvin"],
)
def test_a_mistake_is_told_once_with_a_flag_as_its_remedy(cli, files, readings, forecasts, remedy, output):
    said = " ".join(cli("evaluate", *files(readings, forecasts), "--format", output).output.split())
    assert said.count(remedy) == 1
    assert said.count("to be scored by") + said.count("which has no readings") <= 1
    assert "source" not in said


def test_a_name_that_reads_like_a_remedy_is_left_as_it_is(cli, files):
    name = "check its topic under `readings` {unit}"
    more = FORECASTS.partition("\n")[2].replace("=a", name)
    assert name in cli("evaluate", *files(forecasts=FORECASTS + more), "--format", "csv").stderr


def test_an_alias_joins_two_names(cli, files):
    renamed = files(READINGS.replace("=a", "0x15"))
    assert fleet(cli("evaluate", *renamed, "--alias", "0x15==a", "--format", "json"))[2] == 2


def test_names_that_look_alike_are_pointed_out(cli, files):
    result = cli("evaluate", *files(forecasts=FORECASTS.replace("m,=a", "m,=A", 1)))
    assert "the sensors '=a', '=A' look alike" in result.stderr
    assert "m forecasts '=A', which has no readings" in result.stdout


def test_a_misspelt_champion_is_pointed_out(cli, files, tmp_path):
    (settings := tmp_path / "settings.yml").write_text("champion: n")
    assert "the champion is 'n', and the models are 'm'" in cli("evaluate", *files(), "-c", settings).stderr


def test_a_misspelt_column_is_not_passed_over(cli, files):
    with pytest.raises(InputError, match="--column time: no file has 'loged'"):
        cli("evaluate", *files(), "--column", "time=loged")


def test_files_without_rows_are_refused(cli, files):
    with pytest.raises(InputError, match="no forecast to score"):
        cli("evaluate", *files(forecasts=FORECASTS.splitlines()[0]))


def test_a_bad_file_is_one_line_and_status_2(files):
    command = [sys.executable, "-m", "pipeline", "evaluate", *files("time,temperature\n2026-01-15,1\n")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "r.csv: it does not name its sensor; give --sensor NAME" in done.stderr


@pytest.mark.parametrize("output", ["table", "csv"])
def test_a_printed_correction_mends_one_sensor_of_a_file(cli, files, tmp_path, output):
    readings, forecasts = (
        text + text.partition("\n")[2].replace("=a", "b") for text in (READINGS, FORECASTS)
    )
    right = cli("evaluate", *files(readings, forecasts), "--format", "csv").stdout
    in_kelvin = re.sub(r"(=a,.*?Z,)([0-9.]+)", lambda row: f"{row[1]}{float(row[2]) + 273.15}", readings)
    said = cli("evaluate", *files(in_kelvin, forecasts), "--format", output).output
    assert "--unit readings" not in " ".join(said.split())
    (tmp_path / "settings.yml").write_text(re.search(r"`(corrections:.*?)`", said, re.DOTALL)[1])
    mended = cli("evaluate", *files(in_kelvin, forecasts), "-c", tmp_path / "settings.yml", "--format", "csv")
    assert (mended.stdout, mended.stderr) == (right, "")


def test_a_correction_that_selects_nothing_or_every_reading(cli, files, tmp_path):
    def said(selection):
        (tmp_path / "settings.yml").write_text(f"corrections: [{{{selection}, exclude: true}}]")
        return cli("evaluate", *files(), "-c", tmp_path / "settings.yml", "--format", "csv").stderr

    assert "matches corrections[0] (sensor: typo)" in said("sensor: typo")
    with pytest.raises(InputError, match="exclude every reading"):
        said("of: readings")
