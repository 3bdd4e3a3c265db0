"""Old pages leave memory, and every answer stays what it was. Pages are shrunk, so that there are many."""

import random
import resource

import pytest

from pipeline.core.clock import DAY, HOUR
from pipeline.core.errors import MonitorError
from pipeline.core.facts import Forecast, Reading
from pipeline.engine import Engine, timeline
from pipeline.insight import Insights
from pipeline.report.rows import Rows
from pipeline.store import segments, shelf
from tests.support.oracle import assert_same, expected_rows
from tests.support.store import assert_scores, opened, record
from tests.support.weather import history

NOW = 1_800_000_000_000
SETTINGS = {"windows": ["24h"], "retention": "30d"}


@pytest.fixture(autouse=True)
def _small_pages(monkeypatch):
    monkeypatch.setattr(timeline, "PAGE_ROWS", 32)
    monkeypatch.setattr(shelf, "_BLOCK_BYTES", 512)
    monkeypatch.setattr(shelf, "_SPARE_BYTES", 0)


def hourly(days, end=NOW, sensors=("attic", "cellar"), **options):
    return history(sensors, ticks=24 * days, step=HOUR, end=end, **options)


@pytest.fixture
def facts():
    return hourly(12)


@pytest.fixture
def archive(tmp_path, facts):
    """Holds the facts, with nothing shelved yet."""
    with opened(tmp_path, NOW, **SETTINGS) as archive:
        record(archive, facts)
        yield archive


def assert_whole_history(archive, facts):
    engine, now, every_page = archive.engine, archive.now, [archive.settings.retention]
    rows = Rows(engine.reports(now, every_page), engine.variables)
    assert_same(rows, expected_rows(facts, archive.settings, now, every_page))
    in_memory = Engine(archive.settings)
    in_memory.add(facts)
    in_memory.expire(engine.cutoff)
    findings = Insights(engine).findings(now)
    assert findings.alarms and findings == Insights(in_memory).findings(now)


@pytest.mark.parametrize("seed", range(3))
def test_late_and_repeated_facts_find_their_shelved_pages(tmp_path, seed):
    rng, facts = random.Random(seed), hourly(12, seed=seed)
    late = set(rng.sample(range(len(facts)), 150))
    with opened(tmp_path, NOW, **SETTINGS) as archive:
        record(archive, [fact for index, fact in enumerate(facts) if index not in late])
    with opened(tmp_path, NOW, **SETTINGS) as archive:
        assert archive.shelf.size
        for index in rng.sample(sorted(late), len(late)):
            record(archive, [facts[index], rng.choice(facts)], compact=False)
            archive.engine.shelve(NOW, archive.shelf.put)
        assert_whole_history(archive, facts)


def test_the_first_value_stands_on_the_shelf(archive, facts):
    archive.engine.shelve(NOW, archive.shelf.put)
    old = facts[len(facts) // 2 :]
    reading = next(fact for fact in old if isinstance(fact, Reading))
    forecast = next(fact for fact in old if isinstance(fact, Forecast))
    others = [
        Reading(reading.sensor, reading.time, {"temperature": 77}),
        Forecast(forecast.model, forecast.sensor, forecast.issued, {"temperature": [77]}, HOUR),
    ]
    assert archive.engine.add(others) == {"conflict": 2}
    assert_whole_history(archive, facts)


def test_a_new_step_rescores_what_is_shelved(archive, facts):
    archive.engine.shelve(NOW, archive.shelf.put)
    record(archive, news := history(["attic"], ticks=700, step=HOUR // 30, end=NOW - 7))
    assert_whole_history(archive, facts + news)
    assert archive.engine.step(archive.engine.models[0]) == HOUR // 30


def test_a_restart_keeps_only_the_window_in_memory(tmp_path):
    with opened(tmp_path, NOW, **SETTINGS) as archive:
        record(archive, hourly(28))
    with opened(tmp_path, NOW, **SETTINGS) as archive:
        ((model_shard, _),) = archive.engine.model_shards("lstm")
        for rows in (model_shard.points.rows, model_shard.shard.readings.rows):
            held = [part[0] for parts in rows._pages[1:] for part in parts if not callable(part)]
            assert NOW - 2 * DAY < min(map(min, held)) <= NOW - DAY


def test_a_restart_writes_no_page_twice(tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "_VALUES_PER_BATCH", 2000)
    with opened(tmp_path, NOW, **SETTINGS) as archive:
        for day in range(-11, 1):
            record(archive, hourly(1, NOW + day * DAY, steps=48))
    written, put = [], shelf.Shelf.put

    def noting(self, columns):
        if len(columns) == 4 and columns[3].ndim == 3:
            written.extend(set(columns[0].tolist()))
        return put(self, columns)

    monkeypatch.setattr(shelf.Shelf, "put", noting)
    with opened(tmp_path, NOW, **SETTINGS):
        assert len(set(written)) == len(written) > 5000


def test_the_room_of_expired_pages_is_used_again(tmp_path):
    wall, sizes = NOW, []
    with opened(tmp_path, lambda: wall, windows=["24h"], retention="4d") as archive:
        for day in range(24):
            wall = NOW + day * DAY
            record(archive, facts := hourly(1, wall, seed=day))
            sizes.append(archive.shelf.size)
        assert 0 < sizes[-1] <= 1.25 * sizes[8]
        assert archive.engine.readings("attic", wall - DAY)[0].size == len(facts) // 4
    assert sorted(file.name for file in tmp_path.iterdir() if "monitor" not in file.name) == []


def test_the_last_of_the_disk_is_left_to_the_database(archive, facts, monkeypatch):
    monkeypatch.setattr(shelf, "_SPARE_BYTES", 1 << 62)
    archive.engine.shelve(NOW, archive.shelf.put)
    assert archive.shelf.size == 0
    assert_whole_history(archive, facts)


@pytest.mark.parametrize("room", [0, 10_000, 10_240])
def test_pages_that_cannot_be_written_stay_in_memory(archive, facts, room):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        archive.engine.shelve(NOW, archive.shelf.put)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert_whole_history(archive, facts)


def test_a_changed_byte_is_noticed(archive, facts):
    archive.engine.shelve(NOW - 2 * DAY, archive.shelf.put)
    archive.shelf._file.seek(300)
    archive.shelf._file.write(b"damage")
    with pytest.raises(MonitorError, match="other bytes"):
        archive.engine.readings("attic")
    assert_scores(archive, facts)
