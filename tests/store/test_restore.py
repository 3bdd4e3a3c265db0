"""What was stored is scored afresh under today's settings."""

import pytest
from msgspec.structs import replace

from pipeline.core.clock import HOUR, MINUTE
from pipeline.core.facts import Forecast, Reading
from pipeline.settings import Pairing
from tests.support.store import assert_scores, count, opened, record
from tests.support.weather import history

NOW = 1_800_000_000_000
FACTS = history(ticks=60, end=NOW)


@pytest.fixture
def folder(tmp_path):
    """Half in the history and half in the inbox, as a crash leaves it."""
    with opened(tmp_path, NOW) as loader:
        record(loader, FACTS[:120])
        record(loader, FACTS[120:], flush=False)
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
    with opened(folder, NOW, **settings) as loader:
        assert_scores(loader, FACTS)
        loader.flush()
    with opened(folder, NOW) as loader:
        assert_scores(loader, FACTS)


def test_a_sources_new_pairing_rescores_its_sensors(folder):
    cellar = {"topic": "sensors/cellar", "sensor": "cellar", "pairing": {"method": "mean"}}
    with opened(folder, NOW, readings=[cellar, {"topic": "sensors/{sensor}"}]) as loader:
        assert_scores(loader, FACTS, {"cellar": Pairing(method="mean")})


def test_a_new_unit_converts_the_history(folder):
    def in_kelvin(values):
        given = values["temperature"]
        return values | {
            "temperature": [v + 273.15 for v in given] if isinstance(given, list) else given + 273.15
        }

    with opened(folder, NOW, variables={"temperature": {"unit": "kelvin", "threshold": 1.005}}) as loader:
        assert_scores(loader, changed(FACTS, in_kelvin))


@pytest.mark.parametrize(
    "settings",
    [
        {"variables": {"humidity": {"unit": "pascals", "threshold": 100}}},
        {"limits": {"sensors": 1, "points": 2}},
    ],
    ids=str,
)
def test_what_todays_settings_cannot_score_is_kept_for_tomorrows(folder, settings):
    with opened(folder, NOW, **settings) as loader:
        if "variables" in settings:
            assert_scores(loader, changed(FACTS, lambda values: {"temperature": values["temperature"]}))
        else:
            assert count(loader, "inbox") == 1
        loader.flush()
    with opened(folder, NOW) as loader:
        assert_scores(loader, FACTS)
        loader.flush()
        assert count(loader, "inbox") == 0


@pytest.mark.parametrize("flush", [False, True])
def test_stored_values_that_the_settings_have_no_variable_for_are_told(tmp_path, caplog, flush):
    variables = {name: {"unit": "ppm", "threshold": 50} for name in ("co2", "unused")}
    with opened(tmp_path, NOW, variables=variables) as loader:
        record(loader, [Reading("attic", NOW, {"temperature": 20, "co2": 400})], flush=flush)
    with opened(tmp_path, NOW):
        assert caplog.messages == ["the stored co2 in ppm is not scored: the settings have no such variable"]


def test_a_forecast_that_has_begun_to_expire_keeps_its_step_through_a_restart(tmp_path):
    """Weather services send hours first, and longer steps further on."""
    times = [NOW + hours * HOUR for hours in (1, 2, 6, 12, 18)]
    settings = {"windows": ["1h"], "retention": "8h"}
    with opened(tmp_path, NOW, **settings) as loader:
        record(loader, [Forecast("met", "roof", NOW, {"temperature": [20] * 5}, times=times)])
    with opened(tmp_path, NOW + 12 * HOUR, **settings) as loader:
        assert loader.engine.step("met") == HOUR


def test_a_restart_does_not_admit_what_was_ahead_of_the_clock(tmp_path):
    wall = NOW
    with opened(tmp_path, lambda: wall) as loader:
        record(loader, [Reading("attic", NOW + 8 * MINUTE, {"temperature": 20})], flush=False)
        wall += 9 * MINUTE
        record(loader, [Reading("attic", wall, {"temperature": 21})], flush=False)
    with opened(tmp_path, wall) as loader:
        assert loader.engine.readings("attic")[0].tolist() == [wall]
