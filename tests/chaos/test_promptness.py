"""Reconnecting and stopping. The times are reported, not asserted: they depend on the machine."""

import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest

from pipeline.core.clock import MINUTE
from tests.chaos.form import report, size
from tests.support.faults import flood
from tests.support.service import message
from tests.support.weather import history


@pytest.mark.timeout(size(240, 1800))
def test_it_reconnects_and_stops_whatever_it_is_doing(new_broker, new_service, cleanup):
    broker, rng = new_broker("persistence true", "max_queued_messages 0"), random.Random(0)
    service, longest = new_service(broker.url), defaultdict(float)
    clients = cleanup.enter_context(ThreadPoolExecutor(8))

    def timed(name, action):
        began = time.monotonic()
        assert not action()
        longest[name] = max(longest[name], time.monotonic() - began)

    for number in range(size(1, 5)):
        service.start()
        broker.stop()
        time.sleep(rng.uniform(0, size(0.1, 5)))
        broker.start()
        timed("reconnect", service.wait_until_ready)
        sensors = [f"room{number}-{index}" for index in range(size(2, 200))]
        flood(broker, map(message, history(sensors, ticks=50, step=MINUTE, steps=24)))
        timed("SIGTERM_in_a_burst", service.stop)

        service.start(ready=False)
        timed("SIGTERM_in_a_restore", service.stop)

        service.start()
        for _ in range(8):
            clients.submit(service.scores, limit=200_000)
        broker.stop()
        time.sleep(size(0.1, 0.5))
        timed("SIGTERM_with_eight_queries_and_no_broker", service.stop)
        broker.start()
    assert "Traceback" not in service.log.read_text()
    report("Longest of five, in seconds", **longest)
