"""Messy histories through the store, against the oracle, with pages and caches made small."""

import random

import pytest
from msgspec.structs import replace

from pipeline.core.batches import Forecasts, Readings
from pipeline.core.clock import BEGINNING, DAY, END, HOUR
from pipeline.core.errors import InputError
from pipeline.core.facts import Forecast, Reading
from pipeline.core.work import finish
from pipeline.engine import Engine, span_cache, summation, timeline
from pipeline.engine.sums import Accumulator
from pipeline.insight import Insights
from pipeline.report.rows import Rows
from pipeline.store import chunks, table
from tests.engine.test_properties import START, STEP, batches, random_history
from tests.support.oracle import as_expected, assert_same, expected_rows
from tests.support.store import assert_scores, count, opened, record
from tests.support.weather import history

WALL = START + 30 * DAY
SETTINGS = {"clock": "event", "windows": ["5h", "60h"]}


@pytest.fixture(autouse=True)
def _small_pages(monkeypatch):
    monkeypatch.setattr(table, "PAGE_ROWS", 64)
    monkeypatch.setattr(table, "FULL_CHUNK_ROWS", 16)
    monkeypatch.setattr(timeline, "CACHED_BYTES", 8000)
    monkeypatch.setattr(summation, "SMALLEST_LEAF", 1)
    monkeypatch.setattr(span_cache, "FEWEST_ROWS", 1)


@pytest.fixture
def summed(monkeypatch):
    """The sizes of the sets of points that are summed afresh."""
    sizes, add = [], Accumulator.add
    monkeypatch.setattr(
        Accumulator, "add", lambda self, cell, *rest: (sizes.append(len(cell)), add(self, cell, *rest))
    )
    return sizes


def whole_period(engine):
    return Rows(finish(engine.period_reports()), engine.variables)


@pytest.mark.parametrize("seed", range(3))
def test_late_facts_repeats_crashes_and_a_lost_cache_change_nothing(tmp_path, seed):
    rng = random.Random(seed)
    facts = [
        replace(fact, late_before=fact.issued + STEP)
        if isinstance(fact, Forecast) and rng.random() < 0.05
        else fact
        for fact in random_history(rng, 230)
    ]
    arrivals = [
        (index + rng.choice([0] * 30 + [10, 40, 600]), fact)
        for index, fact in enumerate(facts)
        for _ in range(rng.choice([1] * 9 + [2]))
    ]
    seen = []
    for life in batches(rng, [fact for _, fact in sorted(arrivals, key=lambda pair: pair[0])], 500):
        if rng.random() < 0.2:
            (tmp_path / "cache.db").write_bytes(rng.choice([b"", b"damaged" * 1000]))
        with opened(tmp_path, WALL, **SETTINGS) as loader:
            for batch in batches(rng, life, 60):
                record(loader, batch, flush=rng.random() < 0.3)
                loader.fill_caches()
            seen += life
            assert_scores(loader, seen)
    with opened(tmp_path, WALL, **SETTINGS) as loader:
        assert_scores(loader, seen)
        assert_same(whole_period(loader.engine), expected_rows(seen, loader.settings, END, [None]))
        in_memory = Engine(loader.settings)
        in_memory.add(seen)
        in_memory.set_active_period(loader.engine.cutoff)
        assert (
            Insights(loader.engine).findings(loader.now).faults
            == Insights(in_memory).findings(loader.now).faults
        )


@pytest.fixture
def week(tmp_path):
    facts = history([f"room{number}" for number in range(4)], ticks=7 * 24, step=HOUR, end=START)
    with opened(tmp_path, WALL, clock="event") as loader:
        record(loader, facts)
        loader.fill_caches()
    return facts


def test_a_restart_sums_only_the_ends_of_the_windows(tmp_path, week, summed):
    with opened(tmp_path, WALL, clock="event") as loader:
        loader.engine.reports(loader.now)
        warm = sum(summed)
        assert_scores(loader, week)
    (tmp_path / "cache.db").unlink()
    summed.clear()
    with opened(tmp_path, WALL, clock="event") as loader:
        assert_scores(loader, week)
    assert warm < sum(summed) / 2


def test_a_setting_for_one_sensor_sums_only_that_sensor_again(tmp_path, week, summed):
    with opened(tmp_path, WALL, clock="event") as loader:
        loader.engine.reports(loader.now)
    warm, points = (
        sum(summed),
        sum(len(fact.values["temperature"]) for fact in week if isinstance(fact, Forecast)),
    )
    summed.clear()
    with opened(tmp_path, WALL, clock="event", corrections=[{"sensor": "room1", "exclude": True}]) as loader:
        rows = Rows(loader.engine.reports(loader.now), loader.engine.variables)
        others = [fact for fact in week if fact.sensor != "room1"]
        assert_same(rows, expected_rows(others, replace(loader.settings, corrections=[]), loader.now))
    assert sum(summed) <= warm < points / 2
    with opened(tmp_path, WALL, clock="event") as loader:
        assert_scores(loader, week)


def test_a_start_reads_no_old_chunk(tmp_path, monkeypatch):
    with opened(tmp_path, WALL, clock="event") as loader:
        record(loader, history(["attic"], ticks=24 * 90, step=HOUR, end=START))
        loader.fill_caches()
    times, decode = [], chunks.decode

    def watched(*arguments):
        chunk = decode(*arguments)
        times.append(chunk.batch.time.max() if isinstance(chunk.batch, Readings) else chunk.batch.valid.max())
        return chunk

    monkeypatch.setattr(chunks, "decode", watched)
    with opened(tmp_path, WALL, clock="event") as loader:
        loader.fill_caches()
    assert min(times) > START - 33 * DAY


def test_a_point_keeps_its_version_and_whether_it_came_late(tmp_path):
    fact = Forecast(
        "m", "attic", START, {"temperature": [1, 2]}, HOUR, version="1.1", late_before=START + HOUR
    )
    with opened(tmp_path, WALL) as loader:
        record(loader, [fact])
    with opened(tmp_path, WALL) as loader:
        (pairs,) = loader.engine.pairs("m")
        assert (pairs.version.tolist(), pairs.late.tolist()) == (["1.1", "1.1"], [True, False])


def test_repeats_take_no_room(tmp_path, week):
    with opened(tmp_path, WALL, clock="event") as loader:
        size = loader.store.database.rows("SELECT sum(rows) FROM chunks")
        record(loader, week)
        assert loader.store.database.rows("SELECT sum(rows) FROM chunks") == size


def test_replacing_changes_just_the_values_that_differ(tmp_path, week):
    def mended(fact):
        if fact.sensor != "room2" or isinstance(fact, Reading) != (week.index(fact) % 3 == 0):
            return fact
        given = fact.values["temperature"]
        return replace(
            fact,
            values=fact.values
            | {"temperature": given + 1 if isinstance(fact, Reading) else [given[0] + 1, *given[1:]]},
        )

    right = list(map(mended, week))
    with opened(tmp_path, WALL, clock="event") as loader:
        before, changed = as_expected(whole_period(loader.engine)), 0
        for columns, kind in ((Readings, Reading), (Forecasts, Forecast)):
            batch = columns.of([fact for fact in right if isinstance(fact, kind)], loader.engine.variables)
            changed += loader.make_room_for(batch)
            loader.add(batch)
        assert changed == sum(old != new for old, new in zip(week, right, strict=True)) > 0
        assert as_expected(whole_period(loader.engine)) != before
        assert_scores(loader, right)
    with opened(tmp_path, WALL, clock="event") as loader:
        assert_scores(loader, right)


@pytest.mark.parametrize("after_a_crash", [False, True])
def test_a_message_that_makes_the_engine_fail_is_set_aside_and_kept(tmp_path, monkeypatch, after_a_crash):
    facts = history(ticks=12, end=START)
    poison = Reading("poison", START, {"temperature": 20})
    messages, add = [*facts[10:30], poison, *facts[30:]], Engine.add_readings

    def failing(self, batch, *rest):
        receipt = add(self, batch, *rest)
        if "poison" in batch.sensor.texts:
            raise MemoryError
        return receipt

    with monkeypatch.context() as patch:
        with opened(tmp_path, WALL, clock="event") as loader:
            record(loader, facts[:10], flush=False)
            if not after_a_crash:
                patch.setattr(Engine, "add_readings", failing)
            record(loader, messages, flush=False)
        patch.setattr(Engine, "add_readings", failing)
        with opened(tmp_path, WALL, clock="event") as loader:
            assert_scores(loader, facts)
            assert (count(loader, "set_aside"), "poison" in loader.engine.sensors) == (1, False)
    monkeypatch.setattr("pipeline.store.inbox.release", lambda: -1)
    with opened(tmp_path, WALL, clock="event") as loader:
        assert (count(loader, "set_aside"), loader.engine.readings("poison", BEGINNING)[0].tolist()) == (
            0,
            [START],
        )


def test_a_batch_that_overfills_several_pages_at_once(tmp_path):
    facts = [Reading("attic", START + number * HOUR, {"temperature": 20}) for number in range(1500)]
    with opened(tmp_path, START + 1500 * HOUR) as loader:
        record(loader, facts[::4])
        record(loader, [fact for number, fact in enumerate(facts) if number % 4])
        assert loader.engine.sensor_shards()[0].readings.count() == 1500
    with opened(tmp_path, START + 1500 * HOUR) as loader:
        assert loader.engine.readings("attic")[0].tolist() == [fact.time for fact in facts]


def test_a_value_stays_if_a_limit_refuses_its_replacement(tmp_path):
    old, new = (Reading("gone", START, {"temperature": value}) for value in (20, 21))
    with opened(tmp_path, START) as loader:
        record(loader, [old])
    with opened(tmp_path, START + 40 * DAY, limits={"sensors": 1}) as loader:
        record(loader, [Reading("attic", START + 40 * DAY, {"temperature": 20})])
        batch = Readings.of([new], loader.engine.variables)
        assert loader.make_room_for(batch) == 1
        with pytest.raises(InputError, match=r"limits\.sensors"):
            loader.add(batch)
    with opened(tmp_path, START) as loader:
        assert loader.engine.readings("gone")[1][0].tolist() == [20]
