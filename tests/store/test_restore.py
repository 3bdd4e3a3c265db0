"""What was stored is scored afresh under today's settings."""

import shutil
from pathlib import Path

import pytest
from msgspec import json
from msgspec.structs import replace

from pipeline.core.clock import DAY, HOUR, MINUTE
from pipeline.core.facts import Fact, Forecast, Reading
from pipeline.settings import Pairing, parse_settings
from pipeline.store.archive import Archive
from pipeline.store.digest import batches_of
from pipeline.store.records import Entry
from tests.support.store import assert_scores, count, opened, record
from tests.support.weather import history

NOW = 1_800_000_000_000
FACTS = history(ticks=60, end=NOW)


@pytest.fixture
def folder(tmp_path):
    """Half in segments and half in the inbox, as a crash leaves it."""
    with opened(tmp_path, NOW) as archive:
        record(archive, FACTS[:120])
        record(archive, FACTS[120:], compact=False)
    return tmp_path


def changed(facts, change):
    return [replace(fact, values=change(fact.values)) for fact in facts]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"variables": {"temperature": {"threshold": 0.3}}},
        {"variables": {"humidity": {"range": [0, 55]}}},
        {"windows": ["1h", "20d"]},
        {"pairing": {"method": "mean"}},
        {"pairing": {"method": "nearest", "tolerance": "1s"}},
        {"models": {"lstm": {"step": "10m", "pairing": {"method": "previous"}}}},
        {"variables": {"co2": {"unit": "ppm", "threshold": 50}}},
    ],
    ids=str,
)
def test_changed_settings_rescore_the_history(folder, settings):
    with opened(folder, NOW, **settings) as archive:
        assert_scores(archive, FACTS)
        archive.compact()
    with opened(folder, NOW) as archive:
        assert_scores(archive, FACTS)


def test_a_sources_new_pairing_rescores_its_sensors(folder):
    cellar = {"topic": "sensors/cellar", "sensor": "cellar", "pairing": {"method": "mean"}}
    with opened(folder, NOW, readings=[cellar, {"topic": "sensors/{sensor}"}]) as archive:
        assert_scores(archive, FACTS, {"cellar": Pairing(method="mean")})


def test_a_new_unit_converts_the_history(folder):
    def in_kelvin(values):
        given = values["temperature"]
        return values | {
            "temperature": [v + 273.15 for v in given] if isinstance(given, list) else given + 273.15
        }

    with opened(folder, NOW, variables={"temperature": {"unit": "kelvin", "threshold": 1.005}}) as archive:
        assert_scores(archive, changed(FACTS, in_kelvin))


@pytest.mark.parametrize(
    "settings",
    [
        {"variables": {"humidity": {"unit": "pascals", "threshold": 100}}},
        {"limits": {"sensors": 1, "points": 2}},
    ],
    ids=str,
)
def test_what_todays_settings_cannot_score_is_kept_for_tomorrows(folder, settings):
    with opened(folder, NOW, **settings) as archive:
        if "variables" in settings:
            assert_scores(archive, changed(FACTS, lambda values: {"temperature": values["temperature"]}))
        else:
            assert (len(archive.engine.sensors), archive.engine.models) == (1, [])
        archive.compact()
    with opened(folder, NOW) as archive:
        assert_scores(archive, FACTS)
        archive.compact()
        assert count(archive, "inbox") == 0


@pytest.mark.parametrize("compact", [False, True])
def test_stored_values_that_the_settings_have_no_variable_for_are_told(tmp_path, caplog, compact):
    variables = {name: {"unit": "ppm", "threshold": 50} for name in ("co2", "unused")}
    with opened(tmp_path, NOW, variables=variables) as archive:
        record(archive, [Reading("attic", NOW, {"temperature": 20, "co2": 400})], compact=compact)
    with opened(tmp_path, NOW):
        assert caplog.messages == ["the stored co2 in ppm is not scored: the settings have no such variable"]


def test_everything_includes_the_inbox_past_retention(folder):
    settings = parse_settings({"data_dir": str(folder), "windows": ["1m"], "retention": "2m"})
    with Archive(settings, writable=False, wall=lambda: NOW + DAY) as archive:
        archive.restore(everything=True)
        times = [fact.time for fact in FACTS if isinstance(fact, Reading) and fact.sensor == "attic"]
        assert archive.engine.readings("attic")[0].tolist() == sorted(times)


def test_a_forecast_with_many_quantiles_does_not_widen_the_backlog_before_it():
    plain = [Forecast("m", "attic", issued, {"temperature": [20] * 100}, MINUTE) for issued in range(100)]
    band = {"temperature": {level / 100: [20] for level in range(1, 100)}}
    facts = [*plain, Forecast("m", "attic", NOW, {"temperature": [20]}, MINUTE, quantiles=band)]
    batches = batches_of([Entry("", "forecast", facts)], {"temperature": "celsius"})
    assert [batch.values.shape for batch, _ in batches] == [(1, 1, 10_000), (100, 1, 1)]


def test_a_forecast_that_has_begun_to_expire_keeps_its_step_through_a_restart(tmp_path):
    """Weather services send hours first, and longer steps further on."""
    times = [NOW + hours * HOUR for hours in (1, 2, 6, 12, 18)]
    settings = {"windows": ["1h"], "retention": "8h"}
    with opened(tmp_path, NOW, **settings) as archive:
        record(archive, [Forecast("met", "roof", NOW, {"temperature": [20] * 5}, times=times)])
    with opened(tmp_path, NOW + 12 * HOUR, **settings) as archive:
        assert archive.engine.step("met") == HOUR
        assert [pairs.horizon.tolist() for pairs in archive.engine.pairs("met")] == [[6, 12, 18]]


def test_a_restart_does_not_admit_what_was_ahead_of_the_clock(tmp_path):
    wall = NOW
    with opened(tmp_path, lambda: wall) as archive:
        record(archive, [Reading("attic", NOW + 8 * MINUTE, {"temperature": 20})], compact=False)
        wall += 9 * MINUTE
        record(archive, [Reading("attic", wall, {"temperature": 21})], compact=False)
    with opened(tmp_path, wall) as archive:
        assert archive.engine.readings("attic")[0].tolist() == [wall]


def test_a_database_of_format_1_stays_readable(tmp_path):
    """These two files stand for what users have on disk. Never make them anew."""
    shutil.copy(Path(__file__).with_name("format_1.db"), tmp_path / "monitor.db")
    facts = json.decode(Path(__file__).with_name("format_1.json").read_bytes(), type=list[Fact])
    cellar = {"topic": "sensors/cellar", "sensor": "cellar", "pairing": {"method": "mean"}}
    with opened(tmp_path, NOW + 10 * MINUTE, readings=[cellar, {"topic": "sensors/{sensor}"}]) as archive:
        assert count(archive, "inbox") > 0 < count(archive, "segments")
        assert_scores(archive, facts, {"cellar": Pairing(method="mean")})
        assert list(archive.engine.versions("banded")) == ["v1"]
