"""Folders of each format. The fixtures stand for what users have on disk: never make them anew."""

import shutil
import sqlite3
import struct
import subprocess
import sys
import zlib
from contextlib import closing
from pathlib import Path

import pytest
from msgspec import json, msgpack

from pipeline.core.clock import DAY, MINUTE
from pipeline.core.facts import Fact, Forecast
from pipeline.settings import Pairing
from tests.support.faults import rigged
from tests.support.service import command
from tests.support.store import assert_scores, opened, tidy

NOW = 1_800_000_000_000 + 10 * MINUTE
FACTS = json.decode(Path(__file__).with_name("format_1.json").read_bytes(), type=list[Fact])
READINGS = [
    {"topic": "sensors/cellar", "sensor": "cellar", "pairing": {"method": "mean"}},
    {"topic": "sensors/{sensor}"},
]


@pytest.fixture
def folder(tmp_path):
    shutil.copyfile(Path(__file__).with_name("format_1.db"), tmp_path / "monitor.db")
    return tmp_path


def sql(folder, query):
    with closing(sqlite3.connect(folder / "monitor.db")) as connection:
        return connection.execute(query).fetchall()


def assert_whole(folder):
    for _ in range(2):
        with opened(folder, NOW, readings=READINGS) as loader:
            assert_scores(loader, FACTS, {"cellar": Pairing(method="mean")})
            assert [one.version for one in loader.engine.deployments("banded")] == ["v1"]
            loader.flush()
    assert sql(folder, "PRAGMA user_version") == [(2,)]
    assert not list(folder.glob("*.new*"))


@pytest.mark.parametrize("journal", ["wal", "delete"], ids=["stopped", "a backup"])
def test_it_is_converted_whole(folder, journal):
    sql(folder, f"PRAGMA journal_mode = {journal}")
    assert sql(folder, "SELECT count(*) FROM inbox") > [(0,)] < sql(folder, "SELECT count(*) FROM segments")
    assert_whole(folder)


def test_what_a_crash_left_in_the_log_is_converted_too(folder):
    crash = f"""
import os, sqlite3
db = sqlite3.connect({str(folder / "monitor.db")!r}, isolation_level=None)
db.execute("PRAGMA journal_mode = WAL")
rows = db.execute("SELECT * FROM inbox").fetchall()
db.executescript("DELETE FROM inbox; PRAGMA wal_checkpoint(TRUNCATE)")
db.executemany("INSERT INTO inbox VALUES (?, ?, ?)", rows)
os._exit(0)"""
    subprocess.run([sys.executable, "-c", crash], check=True)
    assert (folder / "monitor.db-wal").stat().st_size
    assert_whole(folder)


def prune(folder, code):
    """Any command that writes converts the folder. Under the event clock this one finds nothing to delete."""
    words = "prune", "--data-dir", folder, "--clock", "event"
    return subprocess.run([*rigged(code), *words], capture_output=True, text=True)


@pytest.mark.parametrize("step", ["History.flush", "Database.close_without_log", "Path.replace"])
def test_a_conversion_that_is_killed_is_done_again(folder, step):
    imports = "import os\nfrom pathlib import Path\nfrom pipeline.store import Database, History"
    result = prune(folder, f"{imports}\n{step} = lambda *_: os._exit(9)")
    assert (result.returncode, "converting" in result.stderr) == (9, True)
    assert_whole(folder)


LIMIT_FILES = "resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))"
AFTER_THE_LAST_WRITE = f"""
from pipeline.store import Database
save = Database.save_state
Database.save_state = lambda self, **values: (save(self, **values), {LIMIT_FILES})"""


@pytest.mark.parametrize("fill", [LIMIT_FILES, AFTER_THE_LAST_WRITE], ids=["at once", "at the checkpoint"])
def test_a_full_disk_leaves_the_old_file_as_it_was(folder, fill):
    pytest.importorskip("resource")
    before = (folder / "monitor.db").read_bytes()
    result = prune(folder, f"import resource\n{fill}")
    assert (result.returncode, "It is unchanged; free 50 MB" in result.stderr) == (1, True), result.stderr
    assert (folder / "monitor.db").read_bytes() == before
    assert_whole(folder)


@pytest.mark.parametrize("age", [900 * DAY, 403 * DAY])
def test_data_past_the_retention_is_kept_until_the_settings_cover_it(folder, monkeypatch, age):
    monkeypatch.setattr("pipeline.store.folder.wall_time", lambda: NOW + age)
    with opened(folder, NOW + age) as loader:
        tidy(loader)
        loader.flush()
        assert "none of it is deleted" in loader.store.retention.warning()
    with opened(folder, NOW + age, retention="1000d") as loader:
        assert not loader.store.retention.warning()
    assert_whole(folder)


def test_export_and_backup_leave_it_in_its_format(folder, tmp_path_factory):
    before = (folder / "monitor.db").read_bytes()
    old = command("export", "forecasts", "--data-dir", folder).stdout
    assert (
        command("backup", tmp_path_factory.mktemp("backups") / "copy.db", "--data-dir", folder).returncode
        == 0
    )
    assert (folder / "monitor.db").read_bytes() == before
    assert_whole(folder)
    assert sorted(old.splitlines()) == sorted(
        command("export", "forecasts", "--data-dir", folder).stdout.splitlines()
    )
    assert old.count("\n") > 100


def test_an_inbox_row_with_packed_values_and_a_policy_opens(tmp_path):
    values = {"temperature": struct.pack("<2d", 20.5, 21.0)}
    fact = ["f", "lstm", "attic", NOW - 10 * MINUTE, values, 5 * MINUTE]
    entry, policy = ["forecasts/lstm/attic", "forecast", [fact]], {"retention": 10**10, "clock": "wall"}
    body = msgpack.encode([NOW, {"temperature": "celsius"}, [entry], [], policy])
    with opened(tmp_path, NOW) as loader, loader.store.database.transaction() as connection:
        connection.execute("INSERT INTO inbox VALUES (NULL, ?, ?)", (zlib.crc32(body), body))
    with opened(tmp_path, NOW) as loader:
        (pairs,) = loader.engine.pairs("lstm")
        assert pairs.forecast[0].tolist() == [20.5, 21.0]


def test_format_2_opens_whole(tmp_path):
    """It holds the same facts, and two late forecasts. The newest are still in the inbox."""
    shutil.copyfile(Path(__file__).with_name("format_2.db"), tmp_path / "monitor.db")
    values = {"temperature": [20.5, 21.0, 21.5]}
    late = [
        Forecast(
            "behind", "attic", issued, values, 5 * MINUTE, version="2.0", late_before=issued + 6 * MINUTE
        )
        for issued in (NOW - 40 * MINUTE, NOW - 15 * MINUTE)
    ]
    with opened(tmp_path, NOW, readings=READINGS) as loader:
        assert_scores(loader, FACTS + late, {"cellar": Pairing(method="mean")})
        assert [one.version for one in loader.engine.deployments("behind")] == ["2.0"]
