"""The store in this process, used as the service uses it."""

from contextlib import contextmanager

from pipeline.core.facts import Reading
from pipeline.report.rows import Rows
from pipeline.settings import parse_settings
from pipeline.store.archive import Archive
from pipeline.store.records import Delivery, Entry
from tests.support.oracle import assert_same, expected_rows
from tests.support.service import message


@contextmanager
def opened(folder, wall, **settings):
    """`wall` is a time, or a function that gives it."""
    clock = wall if callable(wall) else lambda: wall
    with Archive(parse_settings({"data_dir": str(folder)} | settings), wall=clock) as archive:
        archive.restore()
        yield archive


def record(archive, facts, *, compact=True):
    entries = [
        Entry(message(fact)[0], "reading" if isinstance(fact, Reading) else "forecast", [fact])
        for fact in facts
    ]
    archive.record([Delivery(archive.now, archive.units, entries, [])], [])
    archive.digest()
    if compact:
        archive.compact()


def tidy(archive):
    archive.digest()
    while archive.trim():
        archive.digest()
    archive.database.save_state(trusted_time=archive.clock.trusted)


def assert_scores(archive, facts, pairings=None):
    rows = Rows(archive.engine.reports(archive.now), archive.engine.variables)
    assert len(rows)
    assert_same(rows.page(0, len(rows)), expected_rows(facts, archive.settings, archive.now, None, pairings))


def count(archive, table):
    return archive.database.rows(f"SELECT count(*) FROM {table}").fetchone()[0]
