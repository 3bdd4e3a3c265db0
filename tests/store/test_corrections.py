"""Rules come and go between restarts, over a history that was stored under other rules."""

import random

import pytest
from msgspec.structs import replace

from pipeline.core.clock import DAY, HOUR, format_time
from pipeline.core.work import finish
from pipeline.engine import Engine
from pipeline.insight import Insights
from tests.engine.test_corrections import NOW, assert_as_if_right, mistaken_history, random_rules
from tests.engine.test_properties import batches
from tests.insight import test_properties as insights
from tests.store.test_history import _small_pages  # noqa: F401
from tests.support.corrected import corrected
from tests.support.store import opened, record
from tests.support.weather import history


@pytest.mark.parametrize("seed", range(5))
def test_adding_and_removing_rules(tmp_path, seed):
    rng = random.Random(seed)
    facts = mistaken_history(rng)
    waiting = sorted(enumerate(facts), key=lambda one: one[0] + rng.choice([0] * 9 + [200]))
    waiting, seen = [fact for _, fact in waiting], []
    for rules in (random_rules(rng), random_rules(rng), []):
        with opened(tmp_path, NOW, windows=["5h", "60h"], corrections=rules) as loader:
            if seen:
                assert_as_if_right(loader.engine, seen)
            new, waiting = waiting[: len(facts) // 2 + 1], waiting[len(facts) // 2 + 1 :]
            for batch in batches(rng, new + rng.choices(seen or new, k=20), 150):
                record(loader, batch, flush=rng.random() < 0.7)
                loader.engine.reports(NOW)
            seen += new
            assert_as_if_right(loader.engine, seen)


def test_alarms_faults_and_verdicts_are_those_of_data_that_was_right(tmp_path):
    start, now = insights.START, insights.START + 9 * DAY + HOUR
    facts = insights.history(random.Random(1))
    rules = [
        {"sensor": "last", "rename": "early"},
        {"model": "new", "sensor": "late", "from": format_time(start + 6 * DAY), "exclude": True},
        {"sensor": "late", "variable": "humidity", "to": format_time(start + 5 * DAY), "exclude": True},
        {"model": "old", "variable": "temperature", "from": format_time(start + 8 * DAY), "offset": 3},
    ]
    settings, found = {"champion": "old", "windows": ["12h", "6d"]}, []
    for own in ([], rules, []):
        with opened(tmp_path, now, corrections=own, **settings) as loader:
            if not found:
                record(loader, facts)
            right = Engine(replace(loader.settings, corrections=[]))
            right.add(corrected(facts, loader.settings.corrections))
            found.append(Insights(loader.engine).findings(now))
            insights.assert_same(found[-1], Insights(right).findings(now))
    for name in ("episodes", "fault_episodes", "comparisons"):
        assert [] != getattr(found[0], name) != getattr(found[1], name)


def test_an_excluded_name_frees_its_place_and_leaves_every_list(tmp_path):
    limits = {"sensors": 2, "models": 2}
    with opened(tmp_path, NOW, limits=limits) as loader:
        record(loader, history(("attic", "test"), 6, end=NOW) + history(["attic"], 6, end=NOW, model="trial"))
    rules = [{"sensor": "test", "exclude": True}, {"model": "trial", "exclude": True}]
    with opened(tmp_path, NOW, limits=limits, corrections=rules) as loader:
        record(loader, history(["shed"], 6, end=NOW, model="ridge"))
        assert loader.engine.sensors == ["attic", "shed"]
        assert loader.engine.models == loader.engine.all_models == ["lstm", "ridge"]


def test_unused_rules_are_found_in_few_pages(tmp_path, monkeypatch):
    with opened(tmp_path, NOW) as loader:
        record(loader, history(ticks=1000, end=NOW))
    noon = {"from": format_time(NOW - 2 * DAY), "to": format_time(NOW - 2 * DAY + HOUR)}
    rules = [
        {"sensor": "attic", "of": "readings", "variable": "humidity", "offset": 1},
        {"sensor": "atic", "exclude": True},
        {"model": "lstm", "exclude": True} | noon,
        {"model": "lstm", "exclude": True, "to": format_time(NOW - 9 * DAY)},
        {"version": "2", "exclude": True} | noon,
    ]
    with opened(tmp_path, NOW, corrections=rules) as loader:
        reads, read = [], loader.engine._context.history.read
        monkeypatch.setattr(
            loader.engine._context.history, "read", lambda *span: reads.append(span) or read(*span)
        )
        assert finish(loader.engine.unmatched_corrections()) == [1, 3, 4]
        assert 0 < len(reads) <= 6
        reads.clear()
        assert (finish(loader.engine.unmatched_corrections()), reads) == ([1, 3, 4], [])
