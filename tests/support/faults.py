"""Ways to trouble the service: a network that fails, a clock that jumps, a full disk, rigged code."""

import json
import resource
import select
import shutil
import socket
import struct
import sys
import threading
import time
from collections import deque
from contextlib import suppress

import pytest

from pipeline.loader import open_history
from pipeline.settings import load_settings
from tests.support.machine import program

MESSAGES, DROPPED = "forecast_monitor_messages_total", "forecast_monitor_dropped_values_total"
needs_prlimit = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="prlimit needs Linux")


def rigged(code):
    """A `program` for `Service.start` that runs this code first."""
    return sys.executable, "-c", f"{code}\nfrom pipeline.cli import main\nmain()"


class ShiftedClock:
    """The wall clock of a service that is started with `program`, and that can be moved while it runs.

    With `stopped_at` only `shift` moves it. `code` runs first.
    """

    def __init__(self, folder, stopped_at=None, code=""):
        self._file = folder / "shift"
        self.shift(0)
        stopped = f"true = lambda: {stopped_at}\n"
        self.program = rigged(
            "import pathlib, pipeline.core.clock as clock\n"
            "true = clock.wall_time\n"
            f"clock.wall_time = lambda: true() + int(pathlib.Path({str(self._file)!r}).read_text())\n"
            + (stopped if stopped_at else "")
            + code
        )

    def shift(self, milliseconds):
        self._file.with_suffix(".new").write_text(str(milliseconds))
        self._file.with_suffix(".new").replace(self._file)


def limit_files(service, size=resource.RLIM_INFINITY):
    """A write past this offset of any file fails, as on a full disk."""
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def stored_temperatures(service, sensor):
    with open_history(load_settings(service.config)) as loader:
        return loader.engine.readings(sensor)[1][0].tolist()


def flood(broker, messages):
    """Publish at QoS 1 as fast as a socket allows, and return once the broker has acknowledged it all."""
    messages = list(messages)
    with socket.create_connection(("127.0.0.1", broker.port)) as link, link.makefile("rb") as answers:
        link.sendall(packet(0x10, b"\0\4MQTT\4\2\0\0\0\0"))
        assert answers.read(4) == b"\x20\2\0\0"
        # In rounds, or a broker that limits its queues could drop acknowledgements.
        for first in range(0, len(messages), 500):
            part = messages[first : first + 500]
            link.sendall(b"".join(publish(*message, number) for number, message in enumerate(part, 1)))
            assert answers.read(4 * len(part))[::4] == b"\x40" * len(part)
        link.sendall(packet(0xE0, b""))


def publish(topic, payload, packet_id, properties=b"", flags=0):
    body = json.dumps(payload).encode() if isinstance(payload, dict | list) else payload
    head = struct.pack(">H", len(topic.encode())) + topic.encode()
    head += struct.pack(">H", packet_id) if packet_id else b""
    return packet(0x30 | flags | 2 * bool(packet_id), head + properties + body)


def packet(command, body):
    return bytes([command]) + with_length(body)


def with_length(body):
    length, digits = len(body), bytearray()
    while length > 127:
        digits.append(length & 127 | 128)
        length >>= 7
    return bytes([*digits, length]) + body


class Link:
    """A TCP relay to a broker. While `is_down`, it accepts and hangs up, as a proxy does."""

    def __init__(self, broker):
        self.is_down = False
        self.loses_acknowledgements = False
        """Nothing that the client sends arrives, until the next cut."""
        self.connections = 0
        self._port = broker.port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._listener.getsockname()[1]}"
        self._open = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        for end in self._open.copy():
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                self.connections += 1
                self.loses_acknowledgements = False
                threading.Thread(target=self._relay, args=(client, self.is_down), daemon=True).start()

    def _relay(self, client, is_down):
        with suppress(OSError), client:
            if is_down:
                return
            with socket.create_connection(("127.0.0.1", self._port)) as broker:
                self._open.add(client)
                self._pass_on(client, broker)
        self._open.discard(client)

    def _pass_on(self, client, broker):
        while data := (source := select.select([client, broker], [], [])[0][0]).recv(1 << 16):
            if source is broker:
                client.sendall(data)
            elif not self.loses_acknowledgements:
                broker.sendall(data)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()


class SlowLink(Link):
    """Lets through so many short QoS 1 messages a second, and every other packet ahead of them."""

    def __init__(self, broker, rate):
        self._rate = rate
        super().__init__(broker)

    def _pass_on(self, client, broker):
        received, held, next_at = b"", deque(), 0
        while True:
            for source in select.select([client, broker], [], [], 0.005)[0]:
                if not (data := source.recv(1 << 16)):
                    return
                if source is client:
                    broker.sendall(data)
                else:
                    received += data
            while len(received) > 1 and len(received) >= (size := 2 + received[1]):
                assert received[1] < 128
                (held.append if received[0] & 0xF6 == 0x32 else client.sendall)(received[:size])
                received = received[size:]
            if held and time.monotonic() >= next_at:
                client.sendall(held.popleft())
                next_at = time.monotonic() + 1 / self._rate


def system_mosquitto():
    """The distribution's build. Debian's is older than the one in .tools, and has WebSockets."""
    return shutil.which("mosquitto", path="/usr/sbin:/usr/local/sbin") or program("mosquitto")
