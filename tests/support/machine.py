"""What the tests need of the machine: programs, ports, the real data and patience."""

import itertools
import os
import random
import shutil
import socket
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("TEST_DATA", ROOT.parent / "shared/data"))


def program(*names):
    """The path of the first of these programs that is installed; without one, the test is skipped."""
    folders = [
        ROOT / ".tools/sbin",
        ROOT / ".tools/bin",
        ROOT / ".rabbitmq/bin",
        os.environ["PATH"],
        "/usr/sbin",
        "/usr/local/sbin",
    ]
    for name in names:
        if found := shutil.which(name, path=os.pathsep.join(map(str, folders))):
            return found
    return pytest.skip(f"{names[0]} is not installed")


def real_data(name):
    """A path in the real test data, which is kept outside the repository."""
    path = DATA / name
    if not path.exists():
        pytest.skip(f"the real test data ({name}) is not here; set TEST_DATA")
    return path


def _own_ports():
    """Below the range that the system hands out, and shared with no other worker of this test run.

    A port lies unused until its server starts, and again during a restart: nobody may take it then.
    """
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = list(range(20_000 + worker, 32_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))))
    random.Random().shuffle(ports)  # two runs on one machine
    return itertools.cycle(ports)


_PORTS = _own_ports()


def free_port():
    return next(port for port in _PORTS if not is_listening(port))


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, what="the condition", seconds=60):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result
