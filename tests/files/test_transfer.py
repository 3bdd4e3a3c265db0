"""`import` and `export`."""

import csv
import io
import json

import numpy as np
import polars as pl
import pytest

from pipeline.core.batches import Forecasts, Readings
from pipeline.core.clock import BEGINNING, DAY, END, HOUR, format_time, wall_time
from pipeline.core.errors import InputError, MonitorError
from pipeline.core.facts import NO_VALUE, Forecast, Reading
from pipeline.files import writer
from pipeline.loader import Loader, open_history
from pipeline.report.rows import Rows
from pipeline.settings import parse_settings
from pipeline.store import Store
from tests.support.service import Service

START = wall_time() // DAY * DAY - 2 * DAY
NAMES = [
    "=cmd|x",
    "'=cmd",
    "'t",
    " a ",
    "a",
    "007",
    "NA",
    'say "hi", ok;',
    "a\r\nb",
    "\rb",
    "Ku\u0308che",
    "温度計室",
    "-1",
]
CUSTOM = {
    "temperature": {"unit": "fahrenheit", "threshold": 2},
    "dew_point": {"unit": "celsius", "threshold": 1},
    "value": {"unit": "ppm", "threshold": 50},
}


def facts(variables):
    rng = np.random.default_rng(1)
    first, *_, last = variables
    for number, name in enumerate(NAMES):
        time = START + number
        yield Reading(name, time + HOUR, {variable: rng.uniform(1, 90) for variable in variables})
        yield Reading(name, time + 2 * HOUR, {first: 5e-324})
        yield Reading(name, time + 3 * HOUR, {first: 1e38, last: 1.234})
        values = {first: [rng.uniform(), float("nan"), None], last: [None, 1e38, -0.0]}
        bands = {first: {1e-5: [0.1, 0.2, None], 1 / 3: [0.3, float("inf"), None]}} if number % 2 else None
        yield Forecast(name, name, time, values, HOUR, quantiles=bands, version=name * (number % 3 > 0))
        yield Forecast("m", name, time, {last: [1.5]}, times=[time + 1500])
        yield Forecast("m", name, time + 1, {last: [2.5]}, step=1500)
        yield Forecast("behind", name, time, {first: [1, 2, 3]}, HOUR, late_before=time + number % 4 * HOUR)


def fill(folder, variables=None):
    settings = parse_settings({"data_dir": folder, "variables": variables})
    with Store(settings) as store:
        (loader := Loader(store)).restore()
        found = list(facts(list(settings.variables)))
        loader.add(Readings.of([fact for fact in found if isinstance(fact, Reading)], settings.variables))
        loader.add(Forecasts.of([fact for fact in found if isinstance(fact, Forecast)], settings.variables))


def stored(folder, variables=None):
    """Every value with all that identifies it, bit for bit, and the scores."""
    settings, found = parse_settings({"data_dir": folder, "variables": variables}), []
    with open_history(settings) as loader:
        tables = [table for table in loader.history.tables() if table.kind != "issues"]
        for batch in (batch for table in tables for batch in loader.history.read(table, BEGINNING, END)):
            if isinstance(batch, Readings):
                keys, levels, values = [batch.sensor, batch.time], [0], batch.values[None]
            else:
                runs = batch.model, batch.sensor, batch.version, batch.issued, batch.step
                keys = [*(column[batch.run_of_point()] for column in runs), batch.valid, batch.late()]
                levels, layers = batch.quantiles.layers()
                levels, values = [0, *levels], np.concatenate([batch.values[None], layers])
            keys = list(zip(*(key.tolist() for key in keys), strict=True))
            for layer, variable, row in np.argwhere(~np.isnan(values)).tolist():
                found.append(repr((keys[row], variable, levels[layer], values[layer, variable, row].hex())))
        return sorted(found), list(Rows(loader.engine.reports(windows=[None]), loader.engine.variables))


@pytest.fixture
def data(tmp_path):
    fill(tmp_path / "data")
    return "--data-dir", tmp_path / "data"


@pytest.mark.parametrize("variables", [{}, CUSTOM])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_export_then_import_loses_nothing(cli, tmp_path, suffix, variables):
    fill(old := tmp_path / "old", variables)
    (config := tmp_path / "settings.yaml").write_text(json.dumps({"variables": variables}))
    files = []
    for table in ("readings", "forecasts"):
        files += [f"--{table}", tmp_path / f"{table}.{suffix}"]
        cli("export", table, files[-1], "--data-dir", old, "-c", config)
    cli("import", *files, "--data-dir", tmp_path / "new", "-c", config)
    values, scores = stored(old, variables)
    assert len(values) > 10 * len(NAMES)
    assert any(row["late"] for row in scores)
    assert stored(tmp_path / "new", variables) == (values, [pytest.approx(row) for row in scores])

    again = cli("import", *files, "--data-dir", tmp_path / "new", "-c", config)
    assert "Added 0 reading values and 0 forecast values" in again.stdout
    assert stored(tmp_path / "new", variables)[0] == values


@pytest.mark.parametrize("table", ["pairs", "readings", "forecasts"])
def test_no_name_is_a_formula(cli, data, table):
    rows = list(csv.DictReader(io.StringIO(cli("export", table, *data).stdout_bytes.decode(), newline="")))
    names = {row.get(key) or "" for row in rows for key in ("model", "sensor", "version")}
    assert "'=cmd|x" in names
    assert not any(name.startswith(tuple("=+-@\t\r")) for name in names)


def test_pairs_are_what_was_scored_even_beside_a_running_service(cli, data, tmp_path):
    with Store(parse_settings({"data_dir": data[1]})):
        cli("export", "pairs", tmp_path / "pairs.parquet", *data)
        with pytest.raises(MonitorError, match="another forecast-monitor"):
            cli("import", "--readings", tmp_path / "pairs.parquet", *data)
    pairs = pl.read_parquet(tmp_path / "pairs.parquet")
    cells = pairs.group_by("model", "sensor", "horizon", "variable").agg(pl.len(), pl.col("error").mean())
    keys = ("model", "sensor", "horizon", "variable", "pairs", "bias")
    scored = [tuple(row[key] for key in keys) for row in stored(data[1])[1] if all(map(row.get, keys[:5]))]
    assert sorted(cells.rows()) == sorted(scored) != []
    assert (pairs["error"] == pairs["forecast"] - pairs["observed"]).all()
    assert "q0.00001" in pairs.columns


def test_an_existing_file_is_replaced_only_on_demand_and_only_by_a_whole_one(
    cli, data, tmp_path, monkeypatch
):
    (folder := tmp_path / "out").mkdir()
    (target := folder / "readings.csv").write_text("precious")
    with pytest.raises(InputError, match="--force"):
        cli("export", "readings", target, *data)

    def full_disk(_parts, _form, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(MonitorError, match="No space left"):
        patch.setattr(writer, "_write", full_disk)
        cli("export", "readings", target, *data, "--force")
    assert [file.read_text() for file in folder.iterdir()] == ["precious"]
    cli("export", "readings", target, *data, "--force")
    assert target.read_text().startswith("sensor,time,temperature,humidity\n")
    with pytest.raises(InputError, match="belongs to the data folder"):
        cli("export", "readings", data[1] / "monitor.db", *data, "--force")


def test_export_refuses_settings_that_would_leave_a_variable_out(cli, tmp_path):
    fill(tmp_path / "data", CUSTOM)
    with pytest.raises(InputError, match="dew_point in celsius, value in ppm"):
        cli("export", "readings", "--data-dir", tmp_path / "data")


def test_nothing_is_stored_on_a_dry_run_or_if_a_later_file_is_bad(cli, tmp_path):
    (good := tmp_path / "good.csv").write_text(f"sensor,time,temperature\na,{format_time(START)},1\n")
    (bad := tmp_path / "bad.csv").write_text("sensor,time,temperature\na,01/02/03,1\n")
    data = "--data-dir", tmp_path / "data"
    assert "Found 1 reading value" in cli("import", "--readings", good, *data, "--dry-run").stdout
    with pytest.raises(InputError, match=r"bad\.csv: .*--date-order"):
        cli("import", "--readings", good, bad, *data)
    assert cli("export", "readings", *data).stdout == "sensor,time,temperature,humidity\n"


def test_replace_tells_how_many_values_changed(cli, tmp_path):
    def load(values, *flags):
        rows = [f"a,{format_time(START + hour * HOUR)},{value}" for hour, value in enumerate(values)]
        (file := tmp_path / "readings.csv").write_text("\n".join(["sensor,time,temperature", *rows]))
        result = cli("import", "--readings", file, "--data-dir", tmp_path / "data", *flags)
        table = cli("export", "readings", "--data-dir", tmp_path / "data").stdout
        return result.output, [float(row["temperature"]) for row in csv.DictReader(io.StringIO(table))]

    load([1, 2, 3])
    for flags, words in [((), "import --replace"), (("--replace", "--dry-run"), "2 stored values would")]:
        told, values = load([1, 8, 9], *flags)
        assert (words in told, values) == (True, [1, 2, 3])
    told, values = load([1, 8, 9, 4], "--replace")
    assert ("2 stored values changed" in told, values) == (True, [1, 8, 9, 4])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_unavailable_survives_export_and_import(cli, tmp_path, suffix):
    rows = [f"sensor.a_temperature,{x},{format_time(START + at)}" for at, x in enumerate([1, "unavailable"])]
    (history := tmp_path / "history.csv").write_text("\n".join(["entity_id,state,last_changed", *rows]))
    cli("import", "--readings", history, "--data-dir", tmp_path / "first")
    cli("export", "readings", file := tmp_path / f"out.{suffix}", "--data-dir", tmp_path / "first")
    cli("import", "--readings", file, "--data-dir", tmp_path / "second")
    table = cli("export", "readings", "--data-dir", tmp_path / "second").stdout
    assert [float(row["temperature"]) for row in csv.DictReader(io.StringIO(table))] == [1, NO_VALUE]


def test_old_data_needs_the_event_clock_or_a_longer_retention(cli, tmp_path):
    (old := tmp_path / "old.csv").write_text("sensor,time,temperature\na,2016-01-01T00:00:00Z,1.5\n")
    data = "--data-dir", tmp_path / "data"
    with pytest.raises(InputError, match=r"older than the retention of 400d.*--clock event"):
        cli("import", "--readings", old, *data)
    cli("import", "--readings", old, *data, "--clock", "event")
    assert cli("export", "readings", *data).stdout.endswith("\na,2016-01-01T00:00:00Z,1.5,\n")


def test_the_service_scores_imported_data_and_export_sees_what_it_has_just_received(cli, tmp_path, broker):
    hour = wall_time() // HOUR * HOUR - 3 * HOUR
    (past := tmp_path / "past.csv").write_text(f"sensor,issued,time,temperature\na,{hour},{hour + HOUR},22\n")
    service = Service(tmp_path / "service", broker.url)
    cli("import", "--forecasts", past, "-c", service.config)
    with service:
        broker.publish([("sensors/a", json.dumps({"time": hour + HOUR, "temperature": 20.5}))])
        service.wait_for_messages(1)
        assert service.scores()["scores"][0]["mae"] == 1.5
        pairs = cli("export", "pairs", "-c", service.config).stdout.splitlines()
    assert pairs[1:] == [
        f"past,a,{format_time(hour)},{format_time(hour + HOUR)},1,temperature,22.0,20.5,1.5,"
    ]


@pytest.mark.parametrize("name", ["pairs.xlsx", "pairs.JSON", "pairs.csv.gz"])
def test_csv_is_not_written_under_the_name_of_another_format(cli, data, tmp_path, name):
    with pytest.raises(InputError, match="export writes CSV or Parquet"):
        cli("export", "pairs", tmp_path / name, *data)
    assert not (tmp_path / name).exists()
