"""kill -9 at random moments under load, with broker restarts and cut connections between."""

import random
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from pipeline.core.clock import MINUTE, wall_time
from tests.chaos.form import report, size
from tests.support.faults import Link, flood, rigged, stored_temperatures
from tests.support.service import message
from tests.support.weather import history

LOSSLESS = "persistence true", "max_queued_messages 0"
# So that kills also land in the middle of compactions, and a slow restart is no long outage.
BUSY = rigged(
    "import pipeline.service.engine_thread as m; m._FLUSH_SECONDS, m._LOAD_SECONDS = 0.05, 0.02\n"
    "import pipeline.mqtt.backlog as b; b.LONGEST_WAIT *= 10"
)


@pytest.mark.timeout(size(240, 1800))
@pytest.mark.parametrize("protocol", size(["5"], ["5", "3.1.1"]))
def test_nothing_is_lost_and_nothing_counted_twice(new_broker, new_service, cleanup, protocol):
    rng, kills, done = random.Random(protocol), size(3, 50), Counter()
    broker = new_broker(*LOSSLESS)
    link, publisher = cleanup.enter_context(Link(broker)), cleanup.enter_context(ThreadPoolExecutor(1))
    service = new_service(link.url, mqtt={"protocol": protocol}).start(program=BUSY)
    facts = history([f"room{number}" for number in range(10)], ticks=30 * kills, step=MINUTE)
    unstamped = []

    def load(stamped):
        for first in range(0, len(stamped), 10):
            # Only an unstamped reading can be counted twice, and each has a value of its own.
            unstamped.extend(news := [(len(unstamped) + number) / 1000 for number in range(3)])
            bare = [("sensors/bare", {"temperature": value}) for value in news]
            flood(broker, [*map(message, stamped[first : first + 10]), *bare])
            time.sleep(0.01)

    for number in range(kills):
        part = facts[number * 600 :][:600]
        loading = publisher.submit(load, part[:300])
        time.sleep(rng.uniform(0, 0.3))
        if number % 3 == 1:
            link.cut()
            done["cut_connections"] += 1
        loading.result()
        if number % 3 == 2:
            broker.stop()
            broker.start()
            done["broker_restarts"] += 1
        service.wait_until_ready()

        loading = publisher.submit(load, part[300:])
        time.sleep(rng.uniform(0, 0.3))
        assert service.stop(signal.SIGKILL) == -9
        if number % 5 == 4:
            with subprocess.Popen([*BUSY, "run", "-c", service.config], stderr=subprocess.PIPE) as starting:
                starting.stderr.readline()
                time.sleep(rng.uniform(0, 0.1))
                starting.kill()
            done["more_kills_while_starting"] += 1
        service.start(program=BUSY)
        loading.result()

    flood(broker, [("sensors/last", {"time": wall_time(), "temperature": 20})])
    service.wait(lambda: service.metric("forecast_last_reading_timestamp_seconds", sensor="last"))
    assert sorted(stored_temperatures(service, "bare")) == unstamped
    service.assert_scores(facts)
    assert "lost our session" not in service.log.read_text()
    report(f"Kills, MQTT {protocol}", kills=kills, **done, stamped=len(facts), unstamped=len(unstamped))
