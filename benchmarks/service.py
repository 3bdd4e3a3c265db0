"""The real service on a real Mosquitto, beside the river monitor and a subscriber that does nothing."""

import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from statistics import median, quantiles
from urllib.request import Request, urlopen

from benchmarks.fleet import Fleet, encode
from benchmarks.measure import (
    IS_SMALL,
    Firehose,
    check_first_sensor,
    cpu_seconds,
    print_table,
    seconds,
    typical,
    wait_until_idle,
)
from pipeline import Forecast, Reading, load_settings, parse_settings
from pipeline.core.clock import DAY, MINUTE, wall_time
from tests.support.broker import Mosquitto
from tests.support.machine import free_port, is_listening, wait_for
from tests.support.oracle import expected_rows
from tests.support.service import Service, command, samples

TICKS = 96
RATE = 2000


@contextmanager
def full_service(fleet, stored=None, **settings):
    """A broker, and the service restarted on a store that fills its windows, or holds `stored`."""
    with tempfile.TemporaryDirectory() as folder, Mosquitto(Path(folder)) as broker:
        service = Service(Path(folder), broker.url, **settings)
        service.settings = load_settings(service.config)
        service.history = fleet.ticks_in(stored or max(service.settings.windows))
        fleet.fill_store(service.settings, service.history)
        service.broker = broker
        try:
            service.start(ready=False).wait(lambda: service.get("/readyz")[0] == 200, "the restore", 600)
            service.get("/metrics")
            wait_until_idle(service.process, 1)
            yield service, Firehose(broker.port)
        finally:
            service.stop(signal.SIGKILL)


def cost_per_message(process, firehose, fleet, ticks, after_tick=lambda: None):
    """All the process's time counts, also what its other threads spend between ticks."""
    used = [cpu_seconds(process)]
    for tick in range(ticks):
        packets = firehose.packets(fleet.messages(tick))
        firehose.send(packets)
        wait_until_idle(process)
        after_tick()
        used.append(cpu_seconds(process))
    return typical([(after - before) / len(packets) for before, after in pairwise(used)])


def our_cost(service, firehose, fleet, ticks=TICKS):
    """An empty page of /api/scores brings every score up to date and renders none."""
    cost = cost_per_message(service.process, firehose, fleet, ticks, lambda: service.scores(limit=0))
    assert service.metric("forecast_monitor_messages_total", outcome="accepted") == 2 * fleet.sensors * ticks
    answer = service.scores(sensor=fleet.names[0])
    now = round(datetime.fromisoformat(answer["now"]).timestamp() * 1000)
    check_first_sensor(answer["scores"], fleet, range(service.history.start, ticks), service.settings, now)
    return cost


def peer_cost(fleet, ticks, *flags):
    port = free_port()
    with tempfile.TemporaryDirectory() as folder, Mosquitto(Path(folder)) as broker:
        arguments = map(str, (broker.port, port, fleet.sensors, fleet.origin, *flags))
        process = subprocess.Popen([sys.executable, "-m", "benchmarks.river_monitor", *arguments])
        try:
            wait_for(lambda: is_listening(port), "the peer", 120)
            cost = cost_per_message(process, Firehose(broker.port), fleet, ticks)
            if not flags:
                check_river(samples(urlopen(f"http://127.0.0.1:{port}").read().decode()), fleet, ticks)
        finally:
            process.kill()
            process.wait()
    return cost


def check_river(series, fleet, ticks):
    facts = [
        fact for tick in range(fleet.ticks_in(DAY).start, ticks) for fact in fleet.facts(tick, sensors=1)
    ]
    now = fleet.origin + (ticks - 1) * fleet.step + MINUTE
    expected = expected_rows(facts, parse_settings({"windows": ["24h"]}), now)
    own = [entry for entry in series if entry[1]["sensor"] == fleet.names[0]]
    assert len(own) == 6 * 2 * fleet.steps
    for name, labels, value in own:
        key = fleet.model, labels["sensor"], int(labels["horizon"]), "24h", labels["variable"]
        assert abs(value - expected[key][name]) < 1e-6, (name, key)


def latencies(service, firehose, fleet, ticks):
    """Under a steady stream, from publishing a reading to seeing the pair that it completes."""
    packets = [packet for tick in ticks for packet in firehose.packets(fleet.messages(tick))]
    probe, found = Firehose(firehose.socket.getpeername()[1]), []
    time_of_probes = fleet.origin + ticks.start * fleet.step - 60 * MINUTE

    def stream():
        began = time.perf_counter()
        for first in range(0, len(packets), 10):
            time.sleep(max(began + first / RATE - time.perf_counter(), 0))
            firehose.send(packets[first : first + 10], wait=False)

    streaming = threading.Thread(target=stream)
    streaming.start()
    started = time.perf_counter()
    while streaming.is_alive():
        # The probes pair among the fleet's newest points, in a group of sensors that is full of them.
        valid = round(datetime.fromisoformat(service.scores(model="none")["now"]).timestamp() * 1000)
        valid = time_of_probes = max(valid, time_of_probes + 1)
        sensor = f"probe-{len(found) % 20}"
        issue = Forecast(fleet.model, sensor, valid - fleet.step, {"temperature": [21.0]}, fleet.step)
        began = time.perf_counter()
        probe.send(
            probe.packets([encode(issue), encode(Reading(sensor, valid, {"temperature": 20.0}))]), wait=False
        )
        while (
            max((row["pairs"] or 0 for row in service.scores(sensor=sensor)["scores"]), default=0)
            <= len(found) // 20
        ):
            time.sleep(0.002)
        found.append(time.perf_counter() - began)
        time.sleep(0.03)
    assert len(packets) / (time.perf_counter() - started) > 0.97 * RATE, "the stream fell behind"
    return found


def at_most(service, firehose, fleet, ticks):
    """Messages a second from a backlog to the engine, with the broker on the same two cores."""
    bursts = [firehose.packets(fleet.messages(tick)) for tick in ticks]
    accepted = service.metric("forecast_monitor_messages_total", outcome="accepted")
    began = time.perf_counter()
    for packets in bursts:
        firehose.send(packets)
    wait_until_idle(service.process)
    service.scores(limit=0)
    rate = sum(map(len, bursts)) / (time.perf_counter() - began)
    assert service.metric("forecast_monitor_messages_total", outcome="accepted") - accepted == sum(
        map(len, bursts)
    )
    return rate


def in_real_time(duration=60):
    """The fleet on the wall clock and default settings, scraped every 15 s."""
    fleet = Fleet(origin=wall_time() - MINUTE)
    with full_service(fleet) as (service, firehose):
        scrapes = []
        scrape = Request(f"{service.url}/metrics", headers={"Accept-Encoding": "gzip"})
        messages = fleet.messages(0)[: 2 * fleet.sensors * duration // 300]
        began, before = time.perf_counter(), cpu_seconds(service.process)
        for number, packet in enumerate(firehose.packets(messages), 1):
            time.sleep(max(began + number * duration / len(messages) - time.perf_counter(), 0))
            firehose.send([packet])
            if number % (len(messages) * 15 // duration) == 0:
                scrapes.append(seconds(lambda: urlopen(scrape).read(), 1))
        load = (cpu_seconds(service.process) - before) / (time.perf_counter() - began)
        series = service.metric("forecast_monitor_export_series")
        view = {"window": "7d", "variable": "temperature"}
        paths = {
            "/api/scores (20,000 rows)": lambda: service.get("/api/scores"),
            "/api/scores?sensor=": lambda: service.get("/api/scores", sensor=fleet.names[5]),
            "/metrics?sensor=": lambda: service.get("/metrics", sensor=fleet.names[5]),
            "/page/overview": lambda: service.get("/page/overview", **view),
            "/page/sensors": lambda: service.get("/page/sensors", model=fleet.model, **view),
        }
        assert all(get()[0] == 200 for get in paths.values())
        answers = [[f"`{path}`", f"{seconds(get) * 1000:.0f} ms", ""] for path, get in paths.items()]
    return [
        [f"A scrape of {series:,.0f} series", f"{median(scrapes):.2f} s", "1 s"],
        ["In real time, scraped every 15 s", f"{load:.1%} of a core", "5%"],
        *answers,
    ]


def when_small():
    with full_service(Fleet(10, origin=wall_time() - MINUTE)) as (service, _):
        before = cpu_seconds(service.process)
        time.sleep(10)
        load = (cpu_seconds(service.process) - before) / 10
    return [
        ["An idle service", f"{load:.2%} of a core", "1%"],
        ["`--help`", f"{seconds(lambda: command('--help'), 5):.2f} s", "0.3 s"],
    ]


def growth():
    def cost(sensors, window, ticks):
        fleet = Fleet(sensors)
        with full_service(fleet, clock="event", windows=[window]) as running:
            return our_cost(*running, fleet, ticks)

    week, month = cost(100, "7d", TICKS), cost(100, "30d", TICKS)
    # The insights wake every few seconds, so a run must last several times that to pay its share.
    small, large = cost(1000, "6h", 192), cost(10_000, "6h", 32)
    return [
        ["CPU per message, 30d window against 7d (100 sensors)", f"{month / week:.2f}x", "1.3x"],
        ["CPU per message, 10,000 sensors against 1,000 (6h window)", f"{large / small:.2f}x", "1.3x"],
    ]


def main():
    fleet = Fleet()
    river, floor = peer_cost(Fleet(50), TICKS), peer_cost(fleet, 32, "--idle")
    with full_service(fleet, clock="event") as running:
        ours = our_cost(*running, fleet)
        waits = latencies(*running, fleet, range(TICKS, TICKS + 20))
        ceiling = at_most(*running, fleet, range(TICKS + 20, TICKS + 45))
    rows = [
        [
            "paho + river, one window, nothing stored (50 sensors)",
            f"{river * 1e6:.0f} us",
            f"{river / ours:.1f}x",
        ],
        ["forecast-monitor, default windows, durable", f"{ours * 1e6:.1f} us", "1x"],
        ["a paho subscriber that does nothing", f"{floor * 1e6:.1f} us", f"1/{ours / floor:.1f}"],
    ]
    print_table("Through Mosquitto", ["program", "CPU per message", "against ours"], rows)
    slow, usual = quantiles(waits, n=100)[-1] * 1000, median(waits) * 1000
    p99 = f"{slow:.0f} ms (median {usual:.0f}, {len(waits)} probes)"
    rows = [[f"Publish to visible at {RATE:,} messages a second, 99%", p99, "250 ms"]]
    rows.append(["Working off a backlog of 50,000 messages", f"{ceiling:,.0f} a second", ""])
    rows += when_small() + ([] if IS_SMALL else growth() + in_real_time())
    print_table("The fleet", ["what", "measured", "at most"], rows)


if __name__ == "__main__":
    main()
