"""The data folder under real processes: refusals, backups and copies."""

import re
import shutil
import signal
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

from pipeline.core.clock import wall_time
from tests.support.faults import MESSAGES, flood
from tests.support.service import command, message
from tests.support.store import opened, record
from tests.support.weather import history


def contents(folder):
    """Without SQLite's index of its log, which is rebuilt at will, and without empty files."""
    files = {file.name: file.read_bytes() for file in folder.iterdir() if not file.name.endswith("-shm")}
    return {name: data for name, data in files.items() if data}


def sql(statement):
    def change(file):
        with closing(sqlite3.connect(file)) as connection:
            connection.executescript(statement)

    return change


def overwrite(where, data):
    def change(file):
        old = file.read_bytes()
        at = where(old)
        file.write_bytes(old[:at] + data + old[at + len(data) :])

    return change


def beside_a_log(data):
    def change(file):
        with closing(sqlite3.connect(file)) as connection:
            connection.executescript("DELETE FROM topics")
            log = Path(f"{file}-wal").read_bytes()
            connection.execute("PRAGMA journal_mode = DELETE")
        file.write_bytes(file.read_bytes() if data is None else data)
        Path(f"{file}-wal").write_bytes(log)

    return change


REFUSALS = {
    "newer": (sql("PRAGMA user_version = 3"), "has format 3, and this version reads up to 2"),
    "another program's": (sql("PRAGMA application_id = 7"), "not a forecast-monitor database"),
    "text": (lambda file: file.write_text("not a database\n" * 500), "is damaged"),
    "empty": (lambda file: file.write_text(""), "is damaged"),
    "cut short": (lambda file: file.write_bytes(file.read_bytes()[:-5000]), "is damaged"),
    "a blank page": (overwrite(lambda _: 3 * 4096, bytes(4096)), "is damaged"),
    "a changed value": (overwrite(lambda old: old.index(b"pco!") + 20, b"\x55\xaa"), "checksum"),
    "a changed inbox": (
        lambda file: file.write_bytes(file.read_bytes().replace(b"s/lstm", b"S/lstm")),
        "checksum",
    ),
    "bad state": (sql("REPLACE INTO state VALUES ('session', '{')"), "is damaged"),
    "a lost table": (sql("DROP TABLE stamped"), "no such table"),
    "a backup beside an old log": (beside_a_log(None), "belongs to another database"),
    "empty beside its log": (beside_a_log(b""), "is damaged"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_file_that_cannot_be_trusted_is_refused_and_left_untouched(new_service, case):
    service, facts = new_service("mqtt://127.0.0.1:1"), history(ticks=100)
    with opened(service.data_dir, wall_time()) as loader:
        record(loader, facts[:300])
        record(loader, facts[300:], flush=False)
    damage, cause = REFUSALS[case]
    damage(service.data_dir / "monitor.db")
    before = contents(service.data_dir)
    result = command("run", "-c", service.config)
    assert result.returncode == 1
    assert re.fullmatch(rf"(.* INFO serving .*\n)?error: .*{cause}.*\n", result.stderr)
    assert contents(service.data_dir) == before


def test_a_damaged_database_gives_no_backup(tmp_path):
    with opened(tmp_path / "data", wall_time()) as loader:
        record(loader, history())
    REFUSALS["a changed value"][0](tmp_path / "data/monitor.db")
    result = command("backup", tmp_path / "copy.db", "--data-dir", tmp_path / "data")
    assert (result.returncode, "checksum" in result.stderr) == (1, True)
    assert not list(tmp_path.glob("*copy*"))


def test_a_second_process_is_refused(broker, service):
    service.start()
    result = command("run", "-c", service.config)
    assert result.returncode == 1
    assert result.stderr.startswith("error: another forecast-monitor is using")
    flood(broker, map(message, facts := history(ticks=4)))
    service.wait_for_messages(len(facts))
    service.assert_scores(facts)


@pytest.mark.mosquitto
def test_a_backup_under_load_restores_elsewhere_with_a_session_of_its_own(
    broker, service, new_service, tmp_path
):
    service.start()
    flood(broker, map(message, facts := history()))
    service.wait_for_messages(len(facts))
    done = threading.Event()

    def load():
        while not done.wait(0.01):
            flood(broker, [("sensors/other", {"temperature": 20})] * 10)

    (loader := threading.Thread(target=load)).start()
    try:
        assert command("backup", tmp_path / "copy.db", "-c", service.config).returncode == 0
    finally:
        done.set()
        loader.join()
    assert command("backup", tmp_path / "copy.db", "-c", service.config).returncode == 2

    restored = new_service(broker.url, "restored")
    restored.data_dir.mkdir()
    shutil.copy(tmp_path / "copy.db", restored.data_dir / "monitor.db")
    restored.start().assert_scores(facts)
    flood(broker, map(message, news := history(["shed"], ticks=5)))
    for each in (service, restored):
        each.wait(lambda each=each: each.metric(MESSAGES, kind="forecast") % 96 == 5)
        each.assert_scores(facts + news)
    assert len(set(re.findall(r"as (forecastmon\w+)", broker.log.read_text()))) == 2


@pytest.mark.mosquitto
def test_a_folder_that_is_moved_or_restored_in_place_keeps_its_session(broker, service, tmp_path):
    facts = history(ticks=10)
    service.start().stop(signal.SIGKILL)
    flood(broker, map(message, facts[:20]))
    service.data_dir = service.data_dir.rename(tmp_path / "moved")
    service.configure()
    service.start().wait_for_messages(20)
    service.stop()
    flood(broker, map(message, facts[20:]))
    shutil.copytree(service.data_dir.rename(tmp_path / "old"), service.data_dir)
    service.start().wait_for_messages(20)
    service.assert_scores(facts)


def test_a_full_disk_gets_the_room_of_the_cache(tmp_path, monkeypatch):
    (tmp_path / "cache.db").write_bytes(bytes(1000))
    monkeypatch.setattr("pipeline.store.cache._SPARE_BYTES", 1 << 60)
    with opened(tmp_path, 1_800_000_000_000):
        assert not (tmp_path / "cache.db").exists()
