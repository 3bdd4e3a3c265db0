"""The example settings, the broker's settings and the systemd unit."""

import json
import re
import subprocess
import sys

from pipeline.cli import commands
from pipeline.core.clock import SECOND, wall_time
from pipeline.settings import Settings, load_settings
from tests.stack import native
from tests.support.machine import program, wait_for


def test_the_example_settings_are_the_defaults_and_their_comments_are_valid(tmp_path):
    example = native.CONFIG / "monitor.yml"
    assert load_settings(example) == Settings()
    (secret := tmp_path / "secret").write_text("x")
    text = re.sub(r"^( *)# (?= *(- )?\w+: )", r"\1", example.read_text(), flags=re.MULTILINE)
    (tmp_path / "all.yml").write_text(re.sub(r"/run/secrets/\S+", str(secret), text))
    assert load_settings(tmp_path / "all.yml").champion == "lstm"


def test_the_broker_keeps_a_long_queue_of_qos_0_messages_through_a_kill(tmp_path):
    count, start = 3000, wall_time() - 4000 * SECOND
    broker = native.mosquitto(tmp_path / "broker")
    with broker, native.monitor(tmp_path / "service", broker) as service:
        service.stop()
        readings = [{"time": start + number * SECOND, "temperature": 20} for number in range(count)]
        broker.publish([("sensors/attic", reading) for reading in readings], qos=0)
        saved, last = tmp_path / "broker/mosquitto.db", json.dumps(readings[-1]).encode()
        wait_for(lambda: saved.exists() and last in saved.read_bytes(), "the autosave")
        broker.process.kill()
        broker.process.wait()
        broker.start()
        service.start()
        service.wait_for_messages(count)
        assert service.metric("forecast_monitor_messages_total", outcome="accepted") == count


def test_systemd_accepts_the_unit(tmp_path):
    text = (native.CONFIG / "systemd/forecast-monitor.service").read_text()
    installed, command, *arguments = re.search(r"ExecStart=(.*)", text)[1].split()
    commands.commands[command].make_context(command, arguments)
    (unit := tmp_path / "forecast-monitor.service").write_text(text.replace(installed, sys.executable))
    result = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")
