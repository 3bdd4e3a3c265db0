"""Only ordinary ageing deletes."""

import re
import shlex

import pytest
from msgspec.structs import replace

from pipeline.core.batches import Readings
from pipeline.core.clock import DAY, HOUR, format_time, wall_time
from pipeline.core.errors import InputError
from pipeline.core.facts import Forecast, Reading
from pipeline.settings import parse_settings
from tests.support.service import command
from tests.support.store import assert_scores, count, opened, record, tidy
from tests.support.weather import history

NOW, YEAR = 1_800_000_000_000, 365 * DAY
SHORT = {"windows": ["24h"], "retention": "4d"}


class Clock:
    wall = NOW

    def __call__(self):
        return self.wall


@pytest.fixture
def clock():
    return Clock()


def live(loader, clock, days, sensors=("attic", "cellar")):
    facts = []
    for _ in range(days * 2):
        clock.wall += 12 * HOUR
        facts += (news := history(sensors, ticks=12, step=HOUR, end=clock.wall))
        record(loader, news)
        tidy(loader)
    return facts


def readings(loader, sensor="attic"):
    return len(loader.engine.readings(sensor)[0])


def test_old_data_goes_and_the_file_stops_growing(tmp_path, clock):
    sensors = [f"room{number}" for number in range(20)]
    with opened(tmp_path, clock, **SHORT) as loader:
        pages = []
        for _ in range(4):
            facts = live(loader, clock, 5, sensors)
            pages.append(loader.store.database.rows("PRAGMA page_count")[0][0])
        assert pages[-1] <= pages[1] * 1.1
        assert 4 * 24 <= readings(loader, "room0") <= 4 * 24 + 4
        assert_scores(loader, facts)


def test_a_sensor_of_which_nothing_is_left_is_forgotten(tmp_path, clock):
    with opened(tmp_path, clock, **SHORT) as loader:
        live(loader, clock, 1)
        facts = live(loader, clock, 7, ["attic"])
        assert loader.store.database.rows("SELECT sensor FROM topics") == [("attic",)]
        assert count(loader, "sensors") == 1
        assert loader.has_many_unused_numbers
        loader.free_sensor_numbers()
        assert not loader.has_many_unused_numbers
        facts += live(loader, clock, 2, ["attic", "shed"])
        assert loader.history.sensors.numbers == {"attic": 0, "shed": 1}
        assert_scores(loader, facts)
    with opened(tmp_path, clock, **SHORT) as loader:
        assert (loader.engine.sensors, readings(loader, "shed")) == (["attic", "shed"], 48)
        assert_scores(loader, facts)


def test_a_silent_sensor_makes_room_after_30_days_and_stays_in_the_history(tmp_path, clock):
    with opened(tmp_path, clock, limits={"sensors": 2}) as loader:
        live(loader, clock, 1)
        clock.wall += 28 * DAY
        live(loader, clock, 1, ["attic", "shed"])
        assert loader.engine.sensors == ["attic", "cellar"]
        live(loader, clock, 3, ["attic", "shed"])
        assert (loader.engine.sensors, readings(loader, "cellar")) == (["attic", "shed"], 24)
    with opened(tmp_path, clock, limits={"sensors": 2}) as loader:
        assert (loader.engine.sensors, readings(loader, "cellar")) == (["attic", "shed"], 24)


@pytest.mark.parametrize("jump", [10 * YEAR, 3 * DAY, -10 * YEAR, -NOW])
@pytest.mark.parametrize("restart", [False, True])
def test_a_clock_that_jumps_deletes_nothing(tmp_path, clock, jump, restart):
    def after_the_jump(loader):
        tidy(loader)
        record(loader, history(["other"], ticks=2, end=clock.wall + HOUR * (jump == -NOW), model="other"))
        tidy(loader)

    with opened(tmp_path, clock, **SHORT) as loader:
        facts = live(loader, clock, 3)
        clock.wall += jump
        if not restart:
            after_the_jump(loader)
    if restart:
        with opened(tmp_path, clock, **SHORT) as loader:
            after_the_jump(loader)
    clock.wall -= jump
    with opened(tmp_path, clock, **SHORT) as loader:
        assert readings(loader) == 72
        assert_scores(loader, facts)


def test_stamped_readings_are_taken_in_while_the_clock_is_years_ahead(tmp_path, clock):
    with opened(tmp_path, clock) as loader:
        live(loader, clock, 1)
        true_time, clock.wall = clock.wall, clock.wall + 10 * YEAR
        record(loader, [Reading("stamped on arrival", clock.wall, {"temperature": 20})])
        record(loader, [Reading("attic", true_time + HOUR, {"temperature": 20})])
        assert readings(loader) == 25


@pytest.mark.parametrize("start", [NOW - YEAR, DAY, NOW + 10 * YEAR])
def test_ageing_goes_on_after_a_long_stop_or_a_start_under_a_wrong_clock(tmp_path, clock, start):
    clock.wall = start
    with opened(tmp_path, clock, **SHORT) as loader:
        live(loader, clock, 1)
    clock.wall = NOW
    with opened(tmp_path, clock, **SHORT) as loader:
        live(loader, clock, 7)
        assert (
            clock.wall - 4 * DAY - 4 * HOUR
            < loader.engine.readings("attic")[0][0]
            <= clock.wall - 4 * DAY + HOUR
        )


def daily(end, days=300):
    return [Reading("attic", end - day * DAY // 4, {"temperature": 20}) for day in range(4 * days)]


@pytest.mark.parametrize(
    "slip", [{"retention": "30d"}, {"retention": "1h"}, {}, {"clock": "event", "retention": "30d"}], ids=str
)
def test_other_settings_keep_the_data_and_say_so(tmp_path, slip):
    with opened(tmp_path, NOW, retention="365d") as loader:
        record(loader, daily(NOW))
    with opened(tmp_path, NOW, **slip) as loader:
        tidy(loader)
        loader.flush()
        assert ("prune" in loader.store.retention.warning()) == bool(slip)
    with opened(tmp_path, NOW, retention="365d") as loader:
        assert (readings(loader), loader.store.retention.warning()) == (1200, "")


def test_a_longer_retention_is_remembered_once_it_has_kept_something(tmp_path):
    with opened(tmp_path, NOW, retention="30d") as loader:
        record(loader, daily(NOW, 20))
    with opened(tmp_path, NOW) as loader:
        record(loader, daily(NOW))
    with opened(tmp_path, NOW, retention="30d") as loader:
        tidy(loader)
        assert (readings(loader), "400d" in loader.store.retention.warning()) == (1200, True)


@pytest.mark.parametrize("then", ["a plain run", "a reading of today"])
def test_a_replay_outlasts(tmp_path, then):
    with opened(tmp_path, NOW, clock="event") as loader:
        record(loader, daily(NOW - 3 * YEAR, 120))
    with opened(tmp_path, NOW, clock="wall" if then == "a plain run" else "event") as loader:
        record(loader, [Reading("other", NOW, {"temperature": 20})])
        tidy(loader)
        assert readings(loader) == 480


def test_a_replay_that_was_killed_outlasts_a_plain_run(tmp_path):
    with opened(tmp_path, NOW, clock="event") as loader:
        loader.flush()
        record(loader, daily(NOW - 3 * YEAR, 120), flush=False)
    with opened(tmp_path, NOW) as loader:
        assert readings(loader) == 480


@pytest.mark.parametrize("then", [{"clock": "event"}, {"retention": "1500d"}])
def test_what_a_killed_run_took_in_under_other_settings_is_kept(tmp_path, then):
    with opened(tmp_path, NOW) as loader:
        record(loader, [Reading("other", NOW - 3 * YEAR // 4, {"temperature": 20})])
    with opened(tmp_path, NOW, **then) as loader:
        loader.flush()
        record(loader, daily(NOW - 3 * YEAR, 120), flush=False)
    with opened(tmp_path, NOW) as loader:
        tidy(loader)
        assert (readings(loader), "past retention" in loader.store.retention.warning()) == (480, True)


@pytest.mark.parametrize("retention", ["400d", "500d"])
def test_a_reading_that_came_too_late_still_expires_after_a_kill(tmp_path, retention):
    with opened(tmp_path, NOW) as loader:
        record(loader, daily(NOW, 1))
        record(loader, daily(NOW - 3 * YEAR, 1), flush=False)
    with opened(tmp_path, NOW, retention=retention) as loader:
        assert (readings(loader), loader.store.retention.warning()) == (4, "")


def import_readings(loader, facts):
    loader.add(Readings.of(facts, loader.engine.variables))


@pytest.mark.parametrize(
    ("own_clock", "take_in"), [("wall", import_readings), ("wall", record), ("event", import_readings)]
)
def test_more_than_the_retention_that_came_at_once_is_kept(tmp_path, own_clock, take_in):
    end = NOW - 3 * YEAR
    with opened(tmp_path, NOW, clock=own_clock) as loader:
        record(loader, [Reading("other", NOW if own_clock == "wall" else end, {"temperature": 20})])
    with opened(tmp_path, NOW, clock="event") as loader:
        take_in(loader, daily(end, 500))
    with opened(tmp_path, NOW, clock=own_clock) as loader:
        tidy(loader)
        assert (readings(loader), "past retention" in loader.store.retention.warning()) == (2000, True)


def test_all_the_files_of_an_import_expire_at_the_same_time(tmp_path):
    with opened(tmp_path, NOW) as loader:
        facts = daily(NOW - 380 * DAY, 120)
        import_readings(loader, facts)
        import_readings(loader, [replace(fact, sensor="cellar") for fact in facts])
        assert readings(loader, "cellar") == readings(loader) == 81


@pytest.mark.parametrize("retention", ["365", "12m", "0"])
def test_a_retention_that_is_plainly_a_slip_is_refused(retention):
    with pytest.raises(InputError, match=r"retention: .* write days, such as 365d"):
        parse_settings({"retention": retention})


def test_the_printed_prune_command_deletes_just_the_excess(tmp_path):
    folder, now = tmp_path / "my data", wall_time()
    with opened(folder, now) as loader:
        record(loader, daily(now - HOUR))
    with opened(folder, now, retention="30d") as loader:
        words = shlex.split(
            re.search(r"run: forecast-monitor (.*) \(with", loader.store.retention.warning())[1]
        )
        trial = command(*words, "--dry-run").stdout
        assert command(*words).stderr.startswith("error: another forecast-monitor")
    assert trial.startswith("Would delete 1,080 of 1,200 readings and 0 of 0 forecast points")
    assert command(*words).stdout.startswith("Deleted 1,080 of 1,200 readings")
    with opened(folder, now, retention="30d") as loader:
        assert (readings(loader), loader.store.retention.warning()) == (120, "")


@pytest.mark.parametrize(
    ("stored", "words", "answer"),
    [
        ({"clock": "event"}, ["--retention", "90d"], "error: the data was stored under the event clock"),
        ({"retention": "2000d"}, [], "error: the data is kept for longer than the default"),
        ({"clock": "event"}, ["--retention", "90d", "--clock", "event"], "Deleted 123 of 481 readings"),
    ],
    ids=["no --clock", "no -c", "a stray stamp"],
)
def test_a_slip_does_not_make_prune_delete_everything(tmp_path, stored, words, answer):
    now = wall_time() // DAY * DAY
    with opened(tmp_path, now, **stored) as loader:
        record(loader, [*daily(now - 3 * YEAR, 120), Reading("stray", now - HOUR, {"temperature": 20})])
    result = command("prune", "--data-dir", tmp_path, *words)
    assert (result.stdout + result.stderr).startswith(answer)


def test_a_forecast_in_two_parts_has_the_same_step_after_a_restart(tmp_path, clock):
    parts = [
        Forecast("met", "roof", NOW, {"temperature": [20] * 3}, times=[NOW + hours * HOUR for hours in leads])
        for leads in ((1, 2, 3), (120, 144, 168))
    ]
    with opened(tmp_path, clock, **SHORT) as loader:
        record(loader, parts)
    for _ in range(6):
        with opened(tmp_path, clock, **SHORT) as loader:
            loader.engine.step("met")
            live(loader, clock, 1)
            step = loader.engine.step("met")
        with opened(tmp_path, clock, **SHORT) as loader:
            assert loader.engine.step("met") == step, format_time(clock.wall)
    assert step == DAY
