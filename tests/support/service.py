"""The service as a real process, and facts as the messages that it reads."""

import json
import re
import signal
import subprocess
import sys
from datetime import datetime
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import yaml
from prometheus_client.parser import text_string_to_metric_families

from pipeline.core.facts import Reading
from pipeline.settings import load_settings
from tests.support.machine import free_port, is_listening, wait_for
from tests.support.oracle import assert_same, expected_rows

COMMAND = (sys.executable, "-m", "pipeline")


def command(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options
    )


def message(fact):
    if isinstance(fact, Reading):
        body, topic = {"time": fact.time}, f"sensors/{fact.sensor}"
    else:
        body = {"issued": fact.issued, "time": fact.times, "step": fact.step / 1000 or None}
        body |= {"quantiles": fact.quantiles, "version": fact.version or None}
        topic = f"forecasts/{fact.model}/{fact.sensor}"
    return topic, {key: value for key, value in body.items() if value is not None} | fact.values


def samples(text):
    """(name, labels, value) for each series of an exposition."""
    return [sample[:3] for family in text_string_to_metric_families(text) for sample in family.samples]


class Service:
    def __init__(self, folder, broker_url, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.data_dir, self.config, self.log = (
            folder / "data",
            folder / "settings.yml",
            folder / "service.log",
        )
        self.process = None
        self._broker_url = broker_url
        self.configure(**settings)

    def configure(self, **settings):
        settings["mqtt"] = {"url": self._broker_url} | settings.get("mqtt", {})
        settings["http"] = {"listen": f"127.0.0.1:{self.port}"} | settings.get("http", {})
        self.config.write_text(yaml.safe_dump({"data_dir": str(self.data_dir)} | settings))

    def start(self, *, ready=True, program=COMMAND, **options):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*program, "run", "-c", self.config], stdout=log, stderr=log, **options
            )
        self.wait(lambda: is_listening(self.port), "the service to listen")
        if ready:
            self.wait_until_ready()
        return self

    def stop(self, how=signal.SIGTERM):
        if self.process and self.process.poll() is None:
            self.process.send_signal(how)
        return self.process and self.process.wait(60)

    def wait(self, condition, what="the condition", seconds=60):
        def checked():
            assert self.process.poll() is None, self.log.read_text()
            return condition()

        return wait_for(checked, what, seconds)

    def wait_until_ready(self):
        self.wait(lambda: self.get("/readyz")[0] == 200, "the service to be ready")

    def wait_for_messages(self, count):
        """Since this process started, whatever their outcome."""
        self.wait(lambda: self.metric("forecast_monitor_messages_total") >= count, f"{count} messages")

    def get(self, path, headers=(), **query):
        request = Request(self.url + path + "?" * bool(query) + urlencode(query, True), headers=dict(headers))
        try:
            with urlopen(request, timeout=60) as response:
                return response.status, response.read().decode()
        except HTTPError as error:
            return error.code, error.read().decode()

    def scores(self, **query):
        status, body = self.get("/api/scores", **query)
        assert status == 200, body
        return json.loads(body)

    def metric(self, name, **labels):
        """The sum of a metric's series that have these labels; 0 if there is none."""
        lines = "".join(re.findall(rf"^{name}[{{ ].*\n", self.get("/metrics")[1], re.MULTILINE))
        return sum(value for _, own, value in samples(lines) if labels.items() <= own.items())

    def assert_scores(self, facts):
        """Every score equals a from-scratch calculation over these facts."""
        answer = self.scores(limit=200_000)
        now = round(datetime.fromisoformat(answer["now"]).timestamp() * 1000)
        assert answer["scores"]
        assert_same(answer["scores"], expected_rows(facts, load_settings(self.config), now))

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)
