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
_PACKAGES = {
    "mosquitto_pub": "mosquitto-clients",
    "mosquitto_sub": "mosquitto-clients",
    "mosquitto_passwd": "mosquitto",
    "promtool": "prometheus",
    "alertmanager": "prometheus-alertmanager",
    "systemd-analyze": "systemd",
}
"""Debian's package for a program, where its name differs."""
_CONDA_FOLDERS = {"docker-compose": ".tools", "rabbitmq-server": ".rabbitmq"}
"""Where the packages that come from conda-forge are installed."""


def find_program(*names):
    """The path of the first of these programs that is installed, or None."""
    folders = [ROOT / folder for folder in (".tools/sbin", ".tools/bin", ".rabbitmq/bin")]
    folders += [os.environ["PATH"], "/usr/sbin", "/usr/local/sbin"]
    paths = (shutil.which(name, path=os.pathsep.join(map(str, folders))) for name in names)
    return next(filter(None, paths), None)


def program(*names):
    """Like `find_program`, but without one the test is skipped."""
    package = _PACKAGES.get(names[0], names[0])
    return find_program(*names) or pytest.skip(f"{package} is not installed: {install_command(package)}")


def install_command(package):
    if not (folder := _CONDA_FOLDERS.get(package)):
        return f"sudo apt-get install {package}"
    verb = "install" if (ROOT / folder / "conda-meta").is_dir() else "create"
    return f"micromamba {verb} --prefix ./{folder} --channel conda-forge {package}"


def real_data(name):
    """A path in the real test data, which is kept outside the repository."""
    path = DATA / name
    if not path.exists():
        pytest.skip("the real test data is not here: set TEST_DATA to its folder")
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
