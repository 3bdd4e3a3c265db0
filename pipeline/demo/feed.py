"""Sends the story to a broker."""

import logging
import time
from typing import Any

from paho.mqtt.client import Client, WebsocketConnectionError

from pipeline.core.clock import wall_time
from pipeline.core.errors import MonitorError
from pipeline.demo.story import Story
from pipeline.demo.weather import CREDIT
from pipeline.mqtt.client import V311, connect, new_client
from pipeline.settings import Mqtt

log = logging.getLogger(__name__)

HISTORY = 28 * 24
"""In hours: enough for the alarm to learn from, and within the default retention."""


def publish_to(broker: Mqtt) -> None:
    """Run until interrupted. The weather follows from the date alone, so a restart sends only repeats."""
    story = Story(origin=0)
    client = open_client(broker)
    log.info("%s Publishing %d days of them to %s, then one each hour", CREDIT, HISTORY // 24, broker.address)
    sent = story.hour_at(wall_time()) - HISTORY
    while True:
        # No hour is skipped, however long the machine slept.
        if (due := story.hour_at(wall_time()) + 1) > sent:
            publish(client, story, range(sent, due))
            sent = due
        time.sleep(1)


def publish(client: Client, story: Story, hours: range) -> int:
    """Returns the number of messages. While the broker is away, the client keeps them for its return."""
    return len([client.publish(topic, payload, qos=1) for topic, payload in story.messages(hours)])


def open_client(broker: Mqtt) -> Client:
    """Waits for a broker that is not up yet."""
    client, complaint = new_client(broker, protocol=V311), ""
    answers: list[Any] = []
    client.on_connect = lambda *details: answers.append(details[3])
    client.reconnect_delay_set(1, 5)
    while True:
        try:
            connect(client, broker)
            break
        except (OSError, WebsocketConnectionError, UnicodeError) as error:
            if complaint != (complaint := getattr(error, "strerror", None) or str(error)):
                log.warning("cannot reach the broker at %s: %s; retrying", broker.address, complaint)
            time.sleep(1)
    client.loop_start()
    deadline = time.monotonic() + 30
    while not answers and time.monotonic() < deadline:
        time.sleep(0.01)
    if not answers or answers[0].is_failure:
        raise MonitorError(f"the broker at {broker.address} said: {answers[0] if answers else 'nothing'}")
    return client
