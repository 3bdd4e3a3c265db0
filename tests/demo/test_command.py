"""The demo as a real process."""

import os
import pty
import re
import signal
import socket
import subprocess
import sys
from urllib.request import urlopen

import psutil
import pytest

from pipeline.engine import SCORE_NAMES
from tests.support.faults import DROPPED, rigged
from tests.support.machine import free_port, wait_for
from tests.support.service import COMMAND, command, samples

IN_A_HURRY = (
    sys.executable,
    "-c",
    "import sys; from pipeline.cli.serving import serve; from pipeline.demo.show import run_demo\n"
    "run_demo(serve, sys.argv[-1], hours_a_second=1000)",
)


class Demo:
    def __init__(self, folder):
        self.temp, self.log, self.port = folder / "temp", folder / "demo.log", free_port()
        self.temp.mkdir()
        self.process = None

    def start(self, program=(*COMMAND, "demo"), output=None, **variables):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*program, "--listen", f"127.0.0.1:{self.port}"],
                stdout=output or log,
                stderr=log,
                env=os.environ | {"TMPDIR": str(self.temp), "COLUMNS": "120"} | variables,
                # Under nohup the demo would inherit, and rightly keep, a deafness to SIGHUP.
                preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
            )

    def wait_for(self, text):
        wait_for(lambda: text in self.log.read_text() or self.process.poll() is not None, repr(text), 200)
        assert text in self.log.read_text()

    def assert_stops_cleanly(self, how):
        assert psutil.Process(self.process.pid).children() == []
        self.process.send_signal(how)
        assert self.process.wait(30) == 0
        assert list(self.temp.iterdir()) == []
        assert not re.search("Traceback|WARNING|ERROR", self.log.read_text())


@pytest.fixture
def demo(tmp_path):
    prepared = Demo(tmp_path)
    yield prepared
    if prepared.process:
        prepared.process.kill()
        prepared.process.wait()


def test_it_shows_every_score_and_ignores_the_users_settings(demo, tmp_path):
    demo.start(
        FORECAST_MONITOR_DATA_DIR=str(tmp_path / "mine"),
        FORECAST_MONITOR_WINDOWS="nonsense",
        FORECAST_MONITOR_CONFIG=str(tmp_path / "missing.yml"),
    )
    demo.wait_for("Ctrl-C")
    shown = demo.log.read_text()
    assert f"http://127.0.0.1:{demo.port}/metrics" in shown and "shifted to recent dates" in shown
    assert len(shown.splitlines()) <= 24, "the opening fits one screen"
    assert re.search(r"^ +12h +\d\.\d\d ", shown, re.MULTILINE) and "\x1b" not in shown
    with urlopen(f"http://127.0.0.1:{demo.port}/metrics") as response:
        names = {name for name, _, _ in samples(response.read().decode())}
    names = {re.sub("_(celsius|percent).*", "", name) for name in names}
    assert {f"forecast_{score}" for score in SCORE_NAMES} <= names
    listening = [one for one in psutil.Process(demo.process.pid).net_connections() if one.status == "LISTEN"]
    assert [one.laddr.ip for one in listening] == ["127.0.0.1"] * 2
    demo.assert_stops_cleanly(signal.SIGINT)
    assert not (tmp_path / "mine").exists() and not (tmp_path / "xdg").exists()


def test_the_alarm_finds_the_bad_release_and_the_recovery(demo):
    demo.start(IN_A_HURRY)
    demo.wait_for("A change is from")
    shown = " ".join(demo.log.read_text().split())
    assert "after version 1.1 was deployed, while no other model there worsened: MAE" in shown
    changes = re.findall(r" (1\.\d) (?:\S+ \d\d:00 ){2}\d\.\d\d ([-+])", shown)
    assert changes[:3] == [("1.0", "-"), ("1.1", "+"), ("1.2", "-")]
    news = re.findall(r"^\d{4}-\S+ \S+  (\S+ \S+)", demo.log.read_text(), re.MULTILINE)
    assert news[:4] == ["ridge 1.1", "Alarm: ridge", "ridge 1.2", "Recovered: ridge"]
    assert "degraded" not in demo.log.read_text().partition("ridge 1.1")[0]
    demo.assert_stops_cleanly(signal.SIGTERM)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_the_start_leaves_nothing(demo, how):
    demo.start()
    wait_for(lambda: list(demo.temp.glob("forecast-monitor-*")), "the data folder")
    demo.assert_stops_cleanly(how)


def test_a_signal_at_the_instant_that_the_folder_is_made_leaves_nothing(demo):
    code = (
        "import signal, tempfile\n"
        "make = tempfile.mkdtemp\n"
        "tempfile.mkdtemp = lambda *given: (make(*given), signal.raise_signal(signal.SIGTERM))[0]"
    )
    demo.start((*rigged(code), "demo"))
    assert demo.process.wait(60) == 0
    assert list(demo.temp.iterdir()) == []


def test_on_a_terminal_the_board_is_redrawn_and_the_cursor_comes_back(demo):
    ours, theirs = pty.openpty()
    demo.start(output=theirs, TERM="xterm")
    shown = b""
    while shown.count(b"Ctrl-C") < 2:
        shown += os.read(ours, 1 << 16)
    assert b"\x1b[2K" in shown
    demo.assert_stops_cleanly(signal.SIGHUP)
    os.close(theirs)
    while b"\x1b[?25h" not in shown:
        shown += os.read(ours, 1 << 16)
    os.close(ours)


def test_a_port_in_use_is_one_line(demo):
    with socket.create_server(("127.0.0.1", demo.port)):
        demo.start()
        assert demo.process.wait(60) == 1
    assert re.fullmatch("error: cannot listen on .* choose another --listen\n", demo.log.read_text())
    assert list(demo.temp.iterdir()) == []


def test_without_the_extra_it_says_what_to_install(demo):
    demo.start((*rigged("import sys; sys.modules['amqtt'] = None"), "demo"))
    assert demo.process.wait(60) == 2
    assert re.fullmatch(r"error: .*pip install '\.\[demo\]'\n", demo.log.read_text())


def test_a_bad_broker_url_is_one_line():
    result = command("demo", "--publish-to", "ftp://127.0.0.1")
    assert result.returncode == 2 and re.fullmatch("error: .*mqtt://HOST:PORT.*\n", result.stderr)


def test_publishing_fills_a_default_monitor_and_a_restart_only_repeats(service, broker):
    service.start()
    # Nine messages a day. If the hour turns meanwhile, the last day is not a pure repeat.
    for outcome, count in (("accepted", 28 * 9), ("duplicate", 27 * 9)):
        publisher = subprocess.Popen([*COMMAND, "demo", "--publish-to", broker.url])
        try:
            service.wait(
                lambda o=outcome, n=count: service.metric("forecast_monitor_messages_total", outcome=o) >= n
            )
        finally:
            publisher.terminate()
        assert publisher.wait(30) == 0
    # From one scrape, since repeats may still be arriving.
    counts = [row for row in samples(service.get("/metrics")[1]) if row[0] == DROPPED]
    assert {labels["reason"] for _, labels, count in counts if count} == {"duplicate"}
    for model in ("ridge", "seasonal"):
        due = service.metric("forecast_fleet_due", model=model, window="7d", variable="temperature")
        assert due >= 3 * 12 * 167
