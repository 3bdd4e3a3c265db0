"""The store in this process, used as the service uses it."""

from contextlib import contextmanager

from pipeline.core.facts import Reading
from pipeline.loader import Loader
from pipeline.report.rows import Rows
from pipeline.settings import parse_settings
from pipeline.store import Delivery, Entry, Store
from tests.support.oracle import assert_same, expected_rows
from tests.support.service import message


@contextmanager
def opened(folder, wall, **settings):
    """`wall` is a time, or a function that gives it."""
    clock = wall if callable(wall) else lambda: wall
    with Store(parse_settings({"data_dir": str(folder)} | settings)) as store:
        (loader := Loader(store, clock)).restore()
        yield loader


def record(loader, facts, *, flush=True):
    entries = [
        Entry(message(fact)[0], "reading" if isinstance(fact, Reading) else "forecast", [fact])
        for fact in facts
    ]
    delivery = Delivery(loader._wall(), loader.settings.units, entries, [], loader.store.retention.wanted)
    loader.store.inbox.record([delivery])
    loader.load()
    if flush:
        loader.flush()


def tidy(loader):
    loader.load()
    while loader.trim():
        loader.load()


def assert_scores(loader, facts, pairings=None):
    rows = Rows(loader.engine.reports(loader.now), loader.engine.variables)
    assert len(rows)
    assert_same(rows.page(0, len(rows)), expected_rows(facts, loader.settings, loader.now, None, pairings))


def count(loader, table):
    return loader.store.database.rows(f"SELECT count(*) FROM {table}")[0][0]
