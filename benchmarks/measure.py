"""Instruments: processor time and memory of other processes (Linux), a fast publisher, and result tables."""

import socket
import sys
import time
from statistics import median

import psutil

from tests.support.oracle import assert_same, expected_rows

IS_SMALL = "--small" in sys.argv


def cpu_seconds(process):
    """Of all its threads, to the nanosecond: this is the clock that clock_getcpuclockid(3) names."""
    return time.clock_gettime(~process.pid << 3 | 2)


def resident_bytes(process):
    return psutil.Process(process.pid).memory_info().rss


def wait_until_idle(process, quiet=0.03):
    """Without asking it anything, since an answer would cost it time."""
    while True:
        before = cpu_seconds(process)
        time.sleep(quiet)
        if cpu_seconds(process) - before < quiet / 50:
            return


def seconds(action, repeats=3, clock=time.perf_counter):
    def once():
        began = clock()
        action()
        return clock() - began

    return median(once() for _ in range(repeats))


def typical(costs, rounds=4):
    """The median over rounds of each round's mean, so that work which comes only every few ticks counts."""
    size = len(costs) // rounds
    return median(sum(costs[first : first + size]) / size for first in range(0, size * rounds, size))


def check_first_sensor(rows, fleet, ticks, settings, now):
    facts = [fact for tick in ticks for fact in fleet.facts(tick, sensors=1)]
    expected = expected_rows(facts, settings, now)
    assert_same(rows, {key: scores for key, scores in expected.items() if key[1]})


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(row) + " |", flush=True)


class Firehose:
    """Publishes at QoS 1 for next to no processor time, which leaves the two cores to the measured side."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.answers, self.owed = self.socket.makefile("rb"), 0
        self.socket.sendall(b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00")
        assert self.answers.read(4) == b"\x20\x02\x00\x00"

    @staticmethod
    def packets(messages):
        packets = []
        for number, (topic, payload) in enumerate(messages):
            body = len(topic).to_bytes(2) + topic.encode() + (number % 65535 + 1).to_bytes(2) + payload
            assert len(body) < 1 << 14
            length = [len(body)] if len(body) < 128 else [len(body) & 127 | 128, len(body) >> 7]
            packets.append(bytes([0x32, *length]) + body)
        return packets

    def send(self, packets, wait=True):
        """With `wait`, returns once the broker has acknowledged all so far, which TCP may delay by 40 ms."""
        self.socket.sendall(b"".join(packets))
        self.owed += 4 * len(packets)
        if wait:
            assert len(self.answers.read(self.owed)) == self.owed
            self.owed = 0
