"""The README's example: Zigbee2MQTT beside a forecast URL, here on loopback."""

import json
import re
import signal
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import yaml

from pipeline.core.clock import HOUR, SECOND, wall_time
from tests.support.faults import ShiftedClock
from tests.support.machine import ROOT


def test_a_fetched_forecast_survives_a_kill_and_is_scored(broker, service, tmp_path):
    settings = yaml.load(
        re.search(r"```yaml\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1], yaml.BaseLoader
    )
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    settings["forecasts"][0]["url"] = f"http://127.0.0.1:{server.server_port}/forecast.json?apikey=hunter2"
    settings["forecasts"][0]["every"] = "1h"
    service.configure(**settings | {"mqtt": {}})
    now = wall_time()
    clock, valid = ShiftedClock(tmp_path, now), now + 15 * SECOND
    hourly = {"time": [valid // SECOND, (valid + HOUR) // SECOND], "temperature_2m": [3.5, 4]}
    (tmp_path / "forecast.json").write_text(json.dumps({"utc_offset_seconds": 0, "hourly": hourly}))

    service.start(program=clock.program)
    service.wait(lambda: service.metric("forecast_monitor_fetch_last_success_timestamp_seconds"))
    service.stop(signal.SIGKILL)
    server.shutdown()
    server.server_close()
    clock.shift(5 * SECOND)
    service.start(program=clock.program)
    broker.publish([(f"zigbee2mqtt/{next(iter(settings['readings'][0]['aliases']))}", {"temperature": 3})])
    service.wait_for_messages(1)
    clock.shift(valid - now)
    service.wait(lambda: service.metric("forecast_mae_celsius", sensor="garden", window="24h") == 0.5)
    assert "hunter2" not in service.log.read_text() + service.get("/metrics")[1]
