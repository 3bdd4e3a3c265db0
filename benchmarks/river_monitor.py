"""What a user would write today: paho, json, river's rolling metrics and prometheus-client.

It is given every advantage: one window, no storage, no garbage collection, and pairing by a plain
lookup of the step's slot. With `--idle` it only receives, which is the floor for any paho program.
"""

import gc
import json
import math
import sys
from collections import defaultdict
from datetime import datetime

from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import GaugeMetricFamily
from river import metrics, stats, utils

from benchmarks.fleet import Fleet
from pipeline.core.clock import DAY

STEP_SECONDS, WINDOW = 300, 288
THRESHOLDS = {"temperature": 1, "humidity": 10}
SCORES = ("mae", "mse", "r2", "rmsle", "accuracy", "rrmse")


def four_metrics():
    return [
        utils.Rolling(kind, window_size=WINDOW)
        for kind in (metrics.MAE, metrics.MSE, metrics.R2, metrics.RMSLE)
    ]


class Cell:
    def __init__(self):
        self.metrics = four_metrics()
        self.hits, self.squares = (utils.Rolling(stats.Mean, window_size=WINDOW) for _ in range(2))
        self.scores = ()

    def update(self, observed, forecast, threshold):
        for metric in self.metrics:
            metric.update(observed, forecast)
        self.hits.update(abs(forecast - observed) < threshold)
        self.squares.update(observed * observed)
        scores = [metric.get() for metric in self.metrics]
        self.scores = *scores, self.hits.get(), math.sqrt(scores[1] / self.squares.get())


class RiverMonitor:
    def __init__(self):
        self.pending = defaultdict(list)
        self.cells = defaultdict(Cell)

    def handle(self, topic, payload):
        message, (kind, *_, sensor) = json.loads(payload), topic.split("/")
        if kind == "sensors":
            for horizon, forecast in self.pending.pop((sensor, _slot(message["time"])), ()):
                for variable, threshold in THRESHOLDS.items():
                    value = forecast[variable][horizon - 1]
                    self.cells[sensor, horizon, variable].update(message[variable], value, threshold)
        else:
            slot = _slot(message["issued"])
            for horizon in range(1, len(message["temperature"]) + 1):
                self.pending[sensor, slot + horizon].append((horizon, message))

    def collect(self):
        for index, name in enumerate(SCORES):
            family = GaugeMetricFamily(name, name, labels=["sensor", "horizon", "variable"])
            for key, cell in list(self.cells.items()):
                family.add_metric(list(map(str, key)), cell.scores[index])
            yield family


def _slot(text):
    return round(datetime.fromisoformat(text).timestamp() / STEP_SECONDS)


def main(broker_port, http_port, sensors, origin, *flags):
    gc.disable()
    monitor, client = RiverMonitor(), Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
    if "--idle" in flags:
        client.on_message = lambda *_: None
    else:
        fleet = Fleet(int(sensors), origin=int(origin))
        for tick in fleet.ticks_in(DAY):
            for topic, payload in fleet.messages(tick):
                monitor.handle(topic, payload)
        client.on_message = lambda _, __, message: monitor.handle(message.topic, message.payload)
    registry = CollectorRegistry()
    registry.register(monitor)
    client.on_subscribe = lambda *_: start_http_server(int(http_port), "127.0.0.1", registry)
    properties = Properties(PacketTypes.CONNECT)
    properties.ReceiveMaximum = 65535
    client.connect("127.0.0.1", int(broker_port), properties=properties)
    client.subscribe([("sensors/+", 1), ("forecasts/+/+", 1)])
    client.loop_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
