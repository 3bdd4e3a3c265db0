"""The real service's memory, disk and restarts, by the size of its history and under one greedy publisher."""

import json
import re
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from urllib.request import Request, urlopen

from msgspec.structs import replace

from benchmarks.fleet import Fleet, encode
from benchmarks.measure import IS_SMALL, print_table, resident_bytes, seconds, wait_until_idle
from benchmarks.service import full_service
from pipeline import Reading
from pipeline.core.clock import DAY, MINUTE, wall_time
from tests.support.faults import flood
from tests.support.service import message

LEVELS = [level / 100 for level in range(1, 100)]


def live_fleet(sensors):
    """Its ticks 0 and 1 have just passed."""
    return Fleet(sensors, origin=wall_time() - 11 * MINUTE)


def scrape(service):
    urlopen(Request(f"{service.url}/metrics", headers={"Accept-Encoding": "gzip"})).read()


def settle(service):
    """Until the alarms are known and all is scraped, since both take memory."""
    service.wait(lambda: service.get("/api/insights", model="none")[0] == 200, "the insights", 1200)
    scrape(service)
    wait_until_idle(service.process, 1)


def peak_bytes(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024


def memory(service):
    return f"{resident_bytes(service.process) / 1e6:.0f} MB; {peak_bytes(service.process) / 1e6:.0f} MB"


def restart(service, firehose, how=signal.SIGTERM, meanwhile=lambda: None):
    """The seconds from the start until a queued message is on disk, and until the scores are served."""
    service.stop(how)
    meanwhile()
    name = f"queued-{wall_time()}"
    firehose.send(firehose.packets([encode(Reading(name, wall_time(), {"temperature": 20.0}))]))

    def is_stored():
        query = """SELECT 1 FROM inbox WHERE instr(body, CAST(:name AS BLOB))
                   UNION SELECT 1 FROM sensors WHERE name = :name"""
        with closing(sqlite3.connect(f"file:{service.data_dir}/monitor.db?mode=ro", uri=True)) as connection:
            return connection.execute(query, {"name": name}).fetchall()

    began = time.perf_counter()
    service.start(ready=False).wait(is_stored, "the queued message", 600)
    storing = time.perf_counter() - began
    service.wait(lambda: service.get("/readyz")[0] == 200, "the restore", 600)
    assert service.scores(model=Fleet.model, scope="fleet")["scores"][0]["pairs"]
    return f"{storing:.2f} s; {time.perf_counter() - began:.2f} s"


def measure(sensors, days):
    fleet = live_fleet(sensors)
    rule = {"sensor": fleet.names[0], "variable": "temperature", "of": "readings", "offset": -0.4}
    with full_service(fleet, days * DAY) as (service, firehose):
        settle(service)
        # Ten minutes' messages, which is the most that waits in the inbox.
        for tick in range(2):
            firehose.send(firehose.packets(fleet.messages(tick)))
        service.wait_for_messages(4 * sensors)
        settle(service)
        return {
            "Memory; its peak": memory(service),
            "Disk": f"{service.metric('forecast_monitor_store_bytes') / 1e6:.0f} MB",
            "A scrape": f"{seconds(lambda: scrape(service)):.2f} s",
            "After kill -9: to storing; to scores": restart(service, firehose, signal.SIGKILL),
            "After a stop": restart(service, firehose),
            "With a new correction": restart(
                service, firehose, meanwhile=lambda: service.configure(corrections=[rule])
            ),
            "With no cache": restart(service, firehose, meanwhile=(service.data_dir / "cache.db").unlink),
        }


def with_levels(forecast):
    bands = {level: [value + level for value in forecast.values["temperature"]] for level in LEVELS}
    return replace(forecast, quantiles={"temperature": bands})


def one_publisher(days):
    """Beside 100 sensors: one of them gains 99 quantiles, or a single message is as large as is allowed."""
    fleet = live_fleet(100)
    first = fleet.facts(0, sensors=1)[1]
    banded = [
        with_levels(replace(fleet.facts(tick, sensors=1)[1], sensor="banded"))
        for tick in fleet.ticks_in(days * DAY)
    ]
    long = replace(first, step=1000, values={"temperature": [1] * 20_000})
    huge = [replace(long, issued=first.issued - number) for number in range(1, 48)]
    huge = json.dumps([message(fact)[1] for fact in (*huge, with_levels(first))], separators=",:").encode()
    cases = {
        "Nothing unusual": [],
        f"{days} days of 99 quantiles on one sensor": list(map(message, banded)),
        "A message of 940,000 points, some with 99 quantiles": [("forecasts/big/one", huge)],
    }
    for case, messages in cases.items():
        with full_service(fleet, days * DAY) as (service, firehose):
            flood(service.broker, messages)
            service.wait_for_messages(len(messages))
            assert service.metric("forecast_monitor_messages_total", outcome="accepted") == len(messages)
            settle(service)
            taking_in, restarting = memory(service), restart(service, firehose, signal.SIGKILL)
            settle(service)
            yield [case, taking_in, restarting, memory(service)]


def main():
    sizes = [(10, 30), (100, 7)] if IS_SMALL else [(10, 30), (10, 400), (1000, 30), (10_000, 7)]
    columns = [measure(*size) for size in sizes]
    header = ["", *(f"{sensors:,} sensors, {days} days" for sensors, days in sizes)]
    print_table("Sizing", header, [[what, *(column[what] for column in columns)] for what in columns[0]])
    header = ["beside 100 sensors", "memory; its peak", "kill -9: to storing; to scores", "memory then"]
    print_table("One publisher", header, list(one_publisher(1 if IS_SMALL else 7)))


if __name__ == "__main__":
    main()
