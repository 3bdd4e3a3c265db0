"""`evaluate` and `report` answer the same questions in the same way."""

import io
import json

import polars as pl
import pytest
import yaml
from msgspec.structs import replace

from pipeline.core.clock import END, HOUR, Moment
from pipeline.core.facts import Forecast, Reading
from pipeline.settings import parse_settings
from tests.support.periods import EVENTS, LAST, as_flags, assert_answers, nested, versioned_history
from tests.support.weather import history

FACTS, SETTINGS, ZONE = versioned_history(), parse_settings({"events": EVENTS}), "America/New_York"


@pytest.fixture(params=["evaluate", "report"])
def ask(request, cli, tmp_path):
    def ask(*options, facts=FACTS, **settings):
        config, files = tmp_path / "settings.yml", as_flags(facts, tmp_path)
        own = {"data_dir": str(tmp_path / "data"), "retention": "36500d", "events": EVENTS}
        config.write_text(yaml.safe_dump(own | settings))
        if request.param == "report":
            assert cli("import", "-c", config, *files).status == 0
        return cli(request.param, "-c", config, *(files if request.param == "evaluate" else ()), *options)

    return ask


def test_a_period_in_local_days_as_json(ask):
    options = "--from", "2025-11-01", "--to", "2025-11-03", "--by", "day", "--timezone", ZONE
    rows = json.loads(ask(*options, "--format", "json").stdout)["scores"]
    assert_answers(
        rows, FACTS, SETTINGS, "day", ZONE, Moment("2025-11-01T04:00Z"), Moment("2025-11-03T05:00Z")
    )
    due = {
        row["day"]: row["due"]
        for row in rows
        if (row["sensor"], row["horizon"]) == ("attic", 1) and row["due"]
    }
    assert due == {"2025-11-01": 24, "2025-11-02": 25}


def test_one_model_and_sensor_by_hour_as_csv_in_the_settings_zone(ask):
    text = ask(
        "--by", "hour", "--model", "lstm", "--sensor", "cellar", "--format", "csv", timezone=ZONE
    ).stdout
    rows = nested(pl.read_csv(io.StringIO(text), infer_schema_length=None).to_dicts())
    facts = [x for x in FACTS if x.sensor == "cellar" and getattr(x, "model", "lstm") == "lstm"]
    assert_answers(rows, facts, SETTINGS, "hour", ZONE)


def test_versions_come_with_their_deployments(ask):
    document = json.loads(ask("--by", "version", "--format", "json").stdout)
    assert_answers(document["scores"], FACTS, SETTINGS, "version")
    assert [row["version"] for row in document["deployments"][::2]] == ["1.0", "1.1", "1.0"]
    text = ask("--by", "version").stdout
    assert max(map(len, text.splitlines())) <= 80
    lines = text.partition("deployments of lstm, temperature")[2].splitlines()[3:6]
    assert [line.split()[:2] for line in lines] == [
        ["1.0", "2025-10-30"],
        ["1.1", "2025-11-01"],
        ["1.0", "2025-11-01"],
    ]


def test_the_table_has_a_line_for_each_slice_and_event(ask):
    options = "--by", "month", "--model", "lstm"
    row = json.loads(ask(*options, "--format", "json").stdout)["scores"][0]
    lines = [line.split() for line in ask(*options).stdout.splitlines() if line.startswith("2025-10")]
    assert lines[0][1:4] == [str(row["due"]), str(row["pairs"]), f"{row['mae']:.2f}"]
    assert lines[1][1:4] == [str(row["events"]["cold"][key]) for key in ("hits", "misses", "false_alarms")]


def test_the_table_names_its_period_and_counts_events(ask):
    options = "--from", "2025-11-02", "--model", "lstm"
    hits = json.loads(ask(*options, "--format", "json").stdout)["scores"][0]["events"]["cold"]["hits"]
    text = ask(*options).stdout
    assert "window from 2025-11-02," in text
    assert ["cold", str(hits)] in [line.split()[:2] for line in text.splitlines()]


def test_the_page_is_saved(ask, tmp_path):
    assert ask("--html", tmp_path / "page.html").status == 0
    assert "cellar" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--from", "yesterday"], "'yesterday' is not a time"),
        (["--from", "2025-11-01", "--to", "2025-11-01"], "is empty"),
        (["--from", "2025-11-01", "--window", "1d"], "not both"),
        (["--by", "year"], "one of day, week"),
        (["--timezone", "Mars"], "'Mars' is unknown"),
        (["--sensor", "atic"], "no sensor 'atic'; the nearest name is 'attic'"),
        (["--model", "lsmt"], "no model 'lsmt'"),
        (["--require", "temperature.mae"], "write it like"),
        (["--require", "temperature.MAE < 1"], "write mae"),
        (["--require", "wind.mae < 1"], "one of temperature, humidity"),
        (["--require", "hit_rate > 0.5"], "one of cold, damp"),
        (["--require", "mae < nan"], "not a number"),
        (["--require", "verdict > worse"], "== or !="),
    ],
)
def test_a_bad_option_is_named(ask, options, message):
    result = ask(*options)
    assert (result.status, result.stdout) == (2, "")
    assert message in str(result.exception)


def failed(result):
    lines = [
        line.removeprefix("failed: ") for line in result.stderr.splitlines() if line.startswith("failed")
    ]
    assert result.status == (3 if lines else 0)
    return lines


def requiring(*conditions):
    return [word for condition in conditions for word in ("--require", condition)]


def test_the_gate_names_just_what_fails_and_still_prints(ask):
    good = "temperature.mae < 1", "paired >= 95%", "error_rate<0.5", "cold.hit_rate > 0.5", "nonfinite == 0"
    assert failed(ask(*requiring(*good))) == []
    result = ask(
        *requiring(*good, "mae < 1", "temperature.pinball < 9"), "--model", "lstm", "--format", "json"
    )
    humidity = json.loads(result.stdout)["scores"][1]["mae"]
    assert failed(result) == [
        f"mae < 1: humidity.mae of lstm is {humidity:.4g}",
        "temperature.pinball < 9: temperature.pinball of lstm is undefined",
    ]


def test_the_gate_judges_the_whole_period_however_it_is_sliced(ask):
    mae = json.loads(ask("--format", "json", "--model", "lstm").stdout)["scores"][0]["mae"]
    conditions = requiring(f"temperature.mae <= {mae!r}", f"temperature.mae < {mae!r}")
    (line,) = failed(ask(*conditions, "--by", "hour", "--model", "lstm"))
    assert line.startswith("temperature.mae < ")


def test_a_model_that_is_all_nan_or_has_stopped_does_not_pass(ask):
    lstm = [x for x in FACTS if isinstance(x, Forecast) and x.model == "lstm"]
    broken = [replace(x, model="nan", values={"temperature": [float("nan")] * 3}) for x in lstm]
    stopped = [replace(x, model="stopped") for x in lstm[:10]]
    options = "--require", "temperature.mae < 1", "--from", "2025-11-02"
    assert failed(ask(*options, facts=FACTS + broken + stopped)) == [
        "temperature.mae < 1: temperature.mae of nan is undefined",
        "temperature.mae < 1: undefined for stopped, which has no points due",
    ]


def test_an_empty_period_does_not_pass(ask):
    assert failed(ask("--require", "mae < 1", "--to", "2020-01-01")) == [
        "mae < 1: undefined, as no model has points due"
    ]


def test_the_verdict_is_that_of_the_chosen_period_and_sensors(ask):
    def challenger(fact):
        is_off = fact.sensor == "cellar" and fact.issued >= LAST - 48 * HOUR
        values = [value + (9 if is_off else 0) for value in fact.values["temperature"]]
        return replace(fact, model="new", values={"temperature": values})

    facts = history(("attic", "cellar"), 96, step=HOUR, end=LAST)
    champion = [
        replace(x, values={"temperature": [v + 2 for v in x.values["temperature"]]}) for x in facts[1::2]
    ]
    facts = [x for x in facts if isinstance(x, Reading)] + champion + list(map(challenger, facts[1::2]))

    def verdict(*options, champion="lstm"):
        return failed(ask("--require", "verdict == better", *options, facts=facts, champion=champion))

    assert verdict("--from", "2025-11-02") == ["verdict == better: temperature.verdict of new is worse"]
    assert verdict("--from", "2025-11-02", "--sensor", "attic") == []
    assert verdict("--to", "2025-11-01T12:00") == []
    assert verdict(champion=None) == ["verdict == better: undefined, as no champion is set"]


def test_a_window_may_be_sliced(cli, tmp_path):
    newest = max(x.time for x in FACTS if isinstance(x, Reading))
    text = cli(
        "evaluate", *as_flags(FACTS, tmp_path), "--window", "30h", "--by", "day", "--format", "json"
    ).stdout
    rows = json.loads(text)["scores"]
    assert {row["window"] for row in rows} == {"30h"}
    assert_answers(rows, FACTS, parse_settings({}), "day", "UTC", newest - 30 * HOUR + 1, newest + 1)


def test_model_chooses_among_files_and_does_not_merge_them(cli, tmp_path):
    _, readings, _, forecasts = as_flags(FACTS, tmp_path)
    for (model,), frame in pl.read_csv(forecasts).group_by("model"):
        frame.drop("model").write_csv(tmp_path / f"{model}.csv")
    files = "--readings", readings, "--forecasts", tmp_path / "arima.csv", tmp_path / "lstm.csv"
    rows = json.loads(cli("evaluate", *files, "--model", "lstm", "--format", "json").stdout)["scores"]
    assert_answers(rows, FACTS, parse_settings({}), end=END, keep=lambda key: key[0] == "lstm")


def test_pairs_are_exported_for_a_period_with_their_versions(cli, tmp_path):
    data = "--data-dir", tmp_path / "data"
    assert cli("import", *data, "--clock", "event", *as_flags(FACTS, tmp_path)).status == 0
    period = "--from", "2025-11-01", "--to", "2025-11-02", "--timezone", ZONE
    pairs = pl.read_csv(io.StringIO(cli("export", "pairs", *data, *period).stdout), infer_schema=False)
    rows = json.loads(cli("report", *data, *period, "--by", "version", "--format", "json").stdout)["scores"]
    summaries = [row for row in rows if (row["sensor"], row["horizon"]) == (None, None) and row["variable"]]
    assert len(summaries) == 6
    assert set(pairs.group_by("model", "version", "variable").len().rows()) == {
        (row["model"], row["version"], row["variable"], row["pairs"]) for row in summaries
    }


def test_alarms_are_found_in_a_period_long_past(cli, tmp_path):
    data = "--data-dir", tmp_path / "data"
    assert cli("import", *data, "--clock", "event", *as_flags(FACTS, tmp_path)).status == 0
    long_after, at_the_time = (
        json.loads(cli("report", *data, "--alarms", "--format", "json", "--clock", clock).stdout)
        for clock in ("wall", "event")
    )
    assert long_after["alarm_states"] == at_the_time["alarm_states"] != []


def test_a_period_without_points_is_told_beside_the_time_that_has_some(cli, tmp_path):
    told = cli("evaluate", *as_flags(FACTS, tmp_path), "--from", "2026-03-05").stderr
    assert "no point is due from 2026-03-05T00:00:00Z; the forecasts are for 2025-1" in told


def test_a_share_required_without_its_percent_sign_is_refused(cli, tmp_path):
    result = cli("evaluate", *as_flags(FACTS, tmp_path), "--require", "accuracy > 80")
    assert (result.status, "write it like 0.95 or 95%" in str(result.exception)) == (2, True)
