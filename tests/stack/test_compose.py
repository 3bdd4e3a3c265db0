"""The compose file, as Compose 2 or later reads it. No container is run."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.cli import commands
from pipeline.demo.forecasters import SIZES
from pipeline.settings import load_settings, parse_settings
from pipeline.web.hosts import HostCheck
from tests.stack import native
from tests.support.machine import ROOT, install_command, program

DOCKERFILE = (ROOT / "Dockerfile").read_text()


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


def read_services(*overlays):
    compose = program("docker-compose")
    if run(compose, "version", "--short").stdout.startswith("1."):
        pytest.skip(f"docker-compose is too old: {install_command('docker-compose')}")
    files = [f"--file={file}" for file in (ROOT / "docker-compose.yml", *overlays)]
    result = run(compose, *files, "--profile", "demo", "config", "--format", "json")
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


@pytest.fixture(scope="module")
def services():
    return read_services()


def test_the_stack_is_pinned_checked_kept_and_on_loopback(services):
    assert services.keys() == {"mosquitto", "monitor", "prometheus", "alertmanager", "grafana", "demo"}
    for name in services.keys() - {"demo"}:
        service = services[name]
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"])
        assert service["healthcheck"]["test"]
        assert [port["host_ip"] for port in service["ports"]] == ["127.0.0.1"]
        assert [volume["type"] for volume in service["volumes"]].count("volume") == 1
        for volume in service["volumes"]:
            assert volume["type"] == "volume" or (volume["read_only"] and Path(volume["source"]).exists())
    assert re.search(r"^USER [1-9]\d*$", DOCKERFILE, re.MULTILINE)


def test_the_services_find_each_other(services):
    texts = [file.read_text() for file in native.CONFIG.rglob("*.yml")] + [json.dumps(services)]
    addresses = set(re.findall(rf"(?<=[/\[])({'|'.join(services)}):(\d{{4,}})", "".join(texts)))
    assert addresses == {
        (name, str(services[name]["ports"][0]["target"])) for name in services.keys() - {"demo", "grafana"}
    }


def test_the_containers_commands_are_understood(services, monkeypatch):
    for name in ("monitor", "demo"):
        command, *arguments = services[name]["command"]
        commands.commands[command].make_context(command, arguments)
    variables = (
        dict(re.findall(r"(FORECAST_MONITOR_\w+)=(\S+)", DOCKERFILE)) | services["monitor"]["environment"]
    )
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    settings = load_settings(native.CONFIG / "monitor.yml")
    assert (settings.mqtt.url, settings.http.listen) == ("mqtt://mosquitto:1883", "0.0.0.0:19883")
    check = HostCheck(settings.http, [settings.http.host])
    assert [check.allows(name) for name in ("monitor", "127.0.0.1", "site.example")] == [True, True, False]
    assert str(settings.data_dir) == services["monitor"]["volumes"][-1]["target"]


def test_the_demos_settings_reach_the_monitor(monkeypatch):
    for name, value in read_services(native.CONFIG / "compose.demo.yml")["monitor"]["environment"].items():
        monkeypatch.setenv(name, value)
    settings = load_settings(native.CONFIG / "monitor.yml")
    assert (settings.champion, settings.models) == ("seasonal", parse_settings({"models": SIZES}).models)
    assert settings.mqtt.url == "mqtt://mosquitto:1883"


def test_the_health_checks_tell_up_from_down(services, tmp_path):
    broker = native.mosquitto(tmp_path / "broker")
    service = native.monitor(tmp_path / "service", broker)
    in_image = ["CMD", *json.loads(re.search(r'CMD (\["python".*)', DOCKERFILE)[1])]
    checks = [
        services["mosquitto"]["healthcheck"]["test"],
        services["monitor"]["healthcheck"]["test"],
        in_image,
    ]

    def passed():
        ports = {"1883": broker.port, "19883": service.port}
        for _, name, *words in checks:
            words = [re.sub(r"\b1883|19883", lambda found: str(ports[found[0]]), word) for word in words]
            yield run(sys.executable if name == "python" else program(name), *words).returncode == 0

    with broker, service:
        assert list(passed()) == [True, True, True]
        broker.stop()
        service.wait(lambda: service.get("/readyz")[0] == 503)
        assert list(passed()) == [False, False, True]
