"""Real brokers on loopback: Mosquitto, and for a machine without it the demo's embedded one."""

import getpass
import json
import os
import re
import subprocess
import sys
import threading
from subprocess import PIPE

from paho.mqtt.client import CallbackAPIVersion, Client

from tests.support.machine import ROOT, find_program, free_port, is_listening, program, wait_for


def any_broker(folder):
    """For a test that needs nothing of Mosquitto's own. TEST_BROKER=embedded passes over an installed one."""
    has_mosquitto = find_program("mosquitto") and os.environ.get("TEST_BROKER") != "embedded"
    return Mosquitto(folder) if has_mosquitto else Embedded()


class Broker:
    def publish(self, messages, *, qos=1, retain=False):
        """Send (topic, payload) pairs, and return once the broker has them. Dicts and lists go as JSON."""
        client = Client(CallbackAPIVersion.VERSION2)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        try:
            wait_for(client.is_connected, "the publisher to connect")
            sent = []
            for topic, payload in messages:
                body = json.dumps(payload) if isinstance(payload, dict | list) else payload
                sent.append(client.publish(topic, body, qos, retain))
                if len(sent) % 20_000 == 0:  # packet ids run out at 65,535
                    sent[-1].wait_for_publish(60)
            for message in sent:
                message.wait_for_publish(60)
                assert message.is_published()
            # QoS 0 has no acknowledgement, but a broker answers one connection's packets in order.
            answered = threading.Event()
            client.on_unsubscribe = lambda *_: answered.set()
            client.unsubscribe("unrelated")
            assert answered.wait(60)
        finally:
            client.disconnect()
            client.loop_stop()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class Embedded(Broker):
    """amqtt in a process of its own. It has no MQTT 5, persistence or redelivery."""

    def start(self):
        command = [sys.executable, "-m", "tests.support.embedded"]
        self._process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, cwd=ROOT)
        self.url = self._process.stdout.readline().strip()
        self.port = int(self.url.rpartition(":")[2])
        return self

    def stop(self):
        if self._process.poll() is None:
            with self._process:
                self._process.kill()


class Mosquitto(Broker):
    """Stock settings, plus any lines given. The lines follow the listener, so they may configure it."""

    def __init__(self, folder, *lines, anonymous=True):
        folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.log = folder / "mosquitto.log"
        self.config = folder / "mosquitto.conf"
        self.program = program("mosquitto")
        self.process = None
        base = [
            f"user {getpass.getuser()}",
            f"persistence_location {folder}/",
            f"allow_anonymous {str(anonymous).lower()}",
            f"listener {self.port} 127.0.0.1",
        ]
        self.config.write_text("\n".join([*base, *lines, ""]))

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen([self.program, "-c", self.config], stdout=log, stderr=log)
        wait_for(lambda: self.process.poll() is not None or is_listening(self.port), "Mosquitto")
        assert self.process.poll() is None, self.log.read_text()
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def wait_until_gone(self, client):
        """Until it has noticed a client leave, the broker sends to that client and queues nothing."""
        wait_for(lambda: re.search(f"[Cc]lient {client}", self.log.read_text()), f"{client} to be gone")
