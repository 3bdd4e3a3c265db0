"""Ninety days through the broker under the event clock, with the default windows and 30 days of retention."""

import sqlite3
from contextlib import closing

import pytest

from pipeline.core.clock import DAY, HOUR, MINUTE, wall_time
from tests.chaos.form import megabytes, report, size
from tests.support.faults import MESSAGES, flood, rigged
from tests.support.service import COMMAND, message
from tests.support.weather import history


def database_megabytes(service):
    """Without the log, which has a fixed cap."""
    with closing(sqlite3.connect(f"file:{service.data_dir}/monitor.db?mode=ro", uri=True)) as connection:
        return connection.execute(
            "SELECT page_count * page_size / 1e6 FROM pragma_page_count, pragma_page_size"
        ).fetchone()[0]


@pytest.mark.timeout(size(240, 1800))
def test_memory_and_disk_level_off_and_the_scores_stay_exact(broker, service):
    step, sensors = size(HOUR, 5 * MINUTE), [f"room{number}" for number in range(size(3, 20))]
    service.configure(clock="event", retention="30d")
    # The short form has too little data to reach the size at which the inbox is compacted.
    service.start(
        program=size(rigged("import pipeline.service.engine_thread as m; m._FLUSH_BYTES = 1 << 16"), COMMAND)
    )
    start, sent, days, memory, disk = wall_time() - 91 * DAY, 0, [], [], []
    for day in range(1, 91):
        # One sensor a day comes and falls silent.
        facts = history(
            [*sensors, f"visitor{day}"], DAY // step, step=step, steps=6, end=start + day * DAY, seed=day
        )
        days = [*days[-9:], facts]
        flood(broker, map(message, facts))
        sent += len(facts)
        # Each day: the file never shrinks, so it would keep the size of the longest backlog.
        service.wait_for_messages(sent)
        memory.append(megabytes(service))
        disk.append(database_megabytes(service))
        if day in size([90], [45, 90]):
            service.assert_scores([fact for facts in days for fact in facts])

    assert service.metric(MESSAGES, outcome="accepted") == sent
    assert service.get("/metrics")[1].count("\nforecast_last_reading_timestamp_seconds{") <= len(sensors) + 31
    with closing(sqlite3.connect(f"file:{service.data_dir}/monitor.db?mode=ro", uri=True)) as connection:
        (highest_number,) = connection.execute("SELECT max(number) FROM sensors").fetchone()
    assert highest_number < len(sensors) + 60, "the numbers of sensors that aged out are used again"
    third = len(disk) // 3
    memory, disk = (
        [round(max(series[part * third :][:third]), 1 + (series is disk)) for part in range(3)]
        for series in (memory, disk)
    )
    report("Ninety days", messages=sent, most_memory_MB_by_month=memory, most_disk_MB_by_month=disk)
    assert memory[2] < 1.15 * memory[1]
    assert disk[2] < 1.15 * disk[1]
