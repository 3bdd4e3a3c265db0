import os
import signal
from collections import Counter
from contextlib import ExitStack

import pytest

from tests.support.broker import Embedded, Mosquitto, any_broker
from tests.support.service import Service

# Python sends even a request for loopback to a proxy that the environment names.
os.environ["no_proxy"] = ",".join(
    ["127.0.0.1", "localhost", os.getenv("no_proxy") or os.getenv("NO_PROXY", "")]
)


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path):
    """No test reads the developer's settings or writes to their data folder."""
    # Some CI systems force colour, which would put escape codes in the output that tests read.
    for name in [
        name for name in os.environ if name.startswith(("FORECAST_MONITOR_", "FORCE_COLOR", "TTY_"))
    ]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "xdg"))


@pytest.fixture
def broker(tmp_path, request, monkeypatch):
    """Any broker, unless the test is marked `mosquitto`."""
    kind = Mosquitto if request.node.get_closest_marker("mosquitto") else any_broker
    with kind(tmp_path / "broker") as running:
        if isinstance(running, Embedded):
            # It leaves an attempt at MQTT 5 unanswered, which would cost each start 3 s.
            monkeypatch.setenv("FORECAST_MONITOR_MQTT_PROTOCOL", "3.1.1")
        yield running


@pytest.fixture
def service(tmp_path, broker):
    """Not started yet, so that a test can configure it."""
    prepared = Service(tmp_path / "service", broker.url)
    yield prepared
    prepared.stop(signal.SIGKILL)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def new_broker(tmp_path, cleanup):
    """Starts a Mosquitto with these lines in its settings."""

    def start(*lines, program=None, **options):
        broker = Mosquitto(tmp_path / "broker", *lines, **options)
        broker.program = program or broker.program
        return cleanup.enter_context(broker)

    return start


@pytest.fixture
def new_service(tmp_path, cleanup):
    """Prepares a service for any URL, and kills it after the test."""

    def prepare(url, name="service", **settings):
        service = Service(tmp_path / name, url, **settings)
        cleanup.callback(service.stop, signal.SIGKILL)
        return service

    return prepare


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A skip fails where everything is meant to be installed."""
    report = yield
    if report.skipped and isinstance(report.longrepr, tuple) and os.environ.get("FAIL_ON_SKIP"):
        report.outcome, report.longrepr = "failed", report.longrepr[2]
    return report


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip. `-rs` shows where they are."""
    skipped = terminalreporter.stats.get("skipped", [])
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    for reason, count in reasons.most_common():
        terminalreporter.write_line(f"{count:4} skipped because {reason}", yellow=True)
