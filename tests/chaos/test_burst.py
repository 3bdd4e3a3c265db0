"""A burst on a Mosquitto with stock settings, which queues only 1,000 messages for a client."""

import signal
import time

import pytest

from pipeline.core.clock import MINUTE
from tests.chaos.form import report, size
from tests.support.faults import MESSAGES, flood
from tests.support.service import message
from tests.support.weather import history


@pytest.mark.mosquitto
@pytest.mark.parametrize("frozen", size([True], [False, True]))
def test_every_message_is_scored(broker, service, frozen):
    facts = history([f"room{number}" for number in range(20)], ticks=250, step=MINUTE, steps=size(1, 12))
    messages = list(map(message, facts))
    service.start()
    began = time.monotonic()
    if frozen:
        service.process.send_signal(signal.SIGSTOP)
    flood(broker, messages)
    service.process.send_signal(signal.SIGCONT)
    service.wait_for_messages(10_000)
    seconds = time.monotonic() - began
    assert service.metric(MESSAGES, outcome="accepted") == 10_000
    service.assert_scores(facts)
    report("Burst" + ", with the service frozen until its end" * frozen, scored=10_000, seconds=seconds)
