import pytest

from pipeline.core.clock import DAY, HOUR
from tests.support.store import assert_scores, count, opened, record, tidy
from tests.support.weather import history

NOW, YEAR = 1_800_000_000_000, 365 * DAY
SHORT = {"windows": ["24h"], "retention": "4d"}


class Clock:
    def __init__(self, monkeypatch):
        self.wall, self._running = NOW, 0
        monkeypatch.setattr("pipeline.store.retention.time", self)

    def __call__(self):
        return self.wall

    def monotonic(self):
        return self._running / 1000

    def run(self, length):
        self.wall += length
        self._running += length


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


def live(archive, clock, days, sensors=("attic", "cellar")):
    facts = []
    for _ in range(days * 2):
        clock.run(12 * HOUR)
        facts += (news := history(sensors, ticks=12, step=HOUR, end=clock.wall))
        record(archive, news)
        tidy(archive)
    return facts


def test_the_file_stops_growing(tmp_path, clock):
    sensors = [f"room{number}" for number in range(20)]
    with opened(tmp_path, clock, **SHORT) as archive:
        pages = []
        for _ in range(4):
            facts = live(archive, clock, 5, sensors)
            pages.append(archive.database.rows("PRAGMA page_count").fetchone()[0])
        assert pages[-1] <= pages[1] * 1.05
        assert_scores(archive, facts)


def test_deletion_goes_in_small_steps(tmp_path, clock):
    with opened(tmp_path, clock, windows=["24h"], retention="30d") as archive:
        facts = live(archive, clock, 20)
    with opened(tmp_path, clock, **SHORT) as archive:
        sizes = [count(archive, "segments")]
        while archive.trim():
            sizes.append(count(archive, "segments"))
        assert sizes[-1] < sizes[0] / 3 and sizes[0] - sizes[1] <= 8
        assert_scores(archive, facts)


def test_a_silent_sensor_is_forgotten_and_makes_room(tmp_path, clock):
    settings = SHORT | {"limits": {"sensors": 2}}
    with opened(tmp_path, clock, **settings) as archive:
        live(archive, clock, 1)
        live(archive, clock, 3, ["attic", "shed"])
        assert set(archive.engine.sensors) == {"attic", "cellar"}
        live(archive, clock, 2, ["attic"])
        assert set(archive.engine.sensors) == {"attic"}
        facts = live(archive, clock, 2, ["attic", "shed"])
        assert set(archive.database.rows("SELECT sensor FROM topics")) == {("attic",), ("shed",)}
    with opened(tmp_path, clock, **settings) as archive:
        assert_scores(archive, facts)
    clock.run(DAY)
    with opened(tmp_path, clock, windows=["1h"], retention="2h") as archive:
        live(archive, clock, 1, [])
        assert count(archive, "topics") == count(archive, "segments") == 0


@pytest.mark.parametrize("jump", [10 * YEAR, 3 * DAY, -10 * YEAR, -NOW])
@pytest.mark.parametrize("restart", [False, True])
def test_a_clock_that_jumps_deletes_nothing(tmp_path, clock, jump, restart):
    def after_the_jump(archive):
        tidy(archive)
        clock.run(HOUR)
        record(archive, history(["other"], ticks=2, end=clock.wall + HOUR * (jump == -NOW), model="other"))
        tidy(archive)

    with opened(tmp_path, clock, **SHORT) as archive:
        facts = live(archive, clock, 3)
        clock.wall += jump
        if not restart:
            after_the_jump(archive)
    if restart:
        with opened(tmp_path, clock, **SHORT) as archive:
            after_the_jump(archive)
    clock.wall -= jump
    with opened(tmp_path, clock, **SHORT) as archive:
        assert len(archive.engine.readings("attic")[0]) == 72
        assert_scores(archive, facts)


def test_a_first_start_in_the_future_does_not_vouch_for_a_later_jump(tmp_path, clock):
    clock.wall += 10 * YEAR
    with opened(tmp_path, clock, **SHORT) as archive:
        tidy(archive)
        clock.wall = NOW
        live(archive, clock, 1)
        clock.wall += 5 * YEAR
        tidy(archive)
        assert len(archive.engine.readings("attic")[0]) == 24


@pytest.mark.parametrize("start", [NOW - YEAR, DAY])
def test_retention_catches_up_after_a_long_stop_or_a_start_in_1970(tmp_path, clock, start):
    clock.wall = start
    with opened(tmp_path, clock, **SHORT) as archive:
        live(archive, clock, 1)
    clock.wall = NOW
    with opened(tmp_path, clock, **SHORT) as archive:
        live(archive, clock, 7)
        assert archive.engine.cutoff == clock.wall - 4 * DAY
