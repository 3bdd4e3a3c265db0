"""The workloads. By default the fleet: a reading and a 24-step forecast per sensor every 5 minutes.

Any tick can be made at any time, for all sensors or the first few, and is the same each time.
"""

import json
from dataclasses import dataclass, field

import numpy as np

from pipeline.core.batches import Forecasts, Names, Readings
from pipeline.core.clock import BEGINNING, DAY, MINUTE, format_time, wall_time
from pipeline.core.facts import Forecast, Reading
from pipeline.core.quantiles import Quantiles
from pipeline.loader import Loader
from pipeline.store import Store
from tests.support.service import message

VARIABLES = ("temperature", "humidity")


@dataclass
class Fleet:
    sensors: int = 1000
    steps: int = 24
    step: int = 5 * MINUTE
    model: str = "lstm"
    origin: int = field(default_factory=lambda: (wall_time() - 3 * DAY) // DAY * DAY)
    """The time of tick 0. History has negative ticks."""

    def __post_init__(self):
        self.names = [f"sensor-{number:05}" for number in range(self.sensors)]

    def ticks_in(self, duration):
        """Enough history to fill a window, its baselines and its longest horizon."""
        return range(-(duration // self.step) - self.steps, 0)

    def batches(self, ticks):
        parts = [self._tick(tick) for tick in ticks]
        time, observed, issued, predicted = (
            np.concatenate(column, axis=-1) for column in zip(*parts, strict=True)
        )
        sensor = Names(self.names, np.tile(np.arange(self.sensors), len(parts)))
        ones = np.ones_like(issued)
        valid = (issued[:, None] + self.step * np.arange(1, self.steps + 1)).ravel()
        runs = (
            Names([self.model], ones - 1),
            sensor,
            Names([""], ones - 1),
            issued,
            ones * self.step,
            ones * self.steps,
            ones * BEGINNING,
        )
        return Readings(sensor, time, observed), Forecasts(
            *runs, valid, predicted, Quantiles.none(*predicted.shape)
        )

    def facts(self, tick, sensors=None):
        time, observed, issued, predicted = self._tick(tick)
        predicted = predicted.reshape(2, self.sensors, self.steps)
        facts = []
        for number, name in enumerate(self.names[:sensors]):
            values, lists = (
                dict(zip(VARIABLES, rows[:, number].tolist(), strict=True)) for rows in (observed, predicted)
            )
            facts += [
                Reading(name, int(time[number]), values),
                Forecast(self.model, name, int(issued[number]), lists, self.step),
            ]
        return facts

    def messages(self, tick):
        """As a user's publishers would write them: ISO times, and in order of time."""
        facts = sorted(
            self.facts(tick), key=lambda fact: fact.time if isinstance(fact, Reading) else fact.issued
        )
        return [encode(fact) for fact in facts]

    def fill(self, add, ticks):
        """Give `add` the batches of these ticks, a few hundred thousand points at a time."""
        size = max(250_000 // (self.sensors * self.steps), 1)
        for first in range(0, len(ticks), size):
            for batch in self.batches(ticks[first : first + size]):
                add(batch)

    def fill_store(self, settings, ticks):
        """As `import` does."""
        with Store(settings) as store:
            (loader := Loader(store)).restore()
            self.fill(loader.add, ticks)
            loader.fill_caches(whole=True)

    def _tick(self, tick):
        rng = np.random.default_rng([tick + 10**7, sum(self.model.encode())])
        shared = np.random.default_rng(tick + 10**7)
        time = self.origin + tick * self.step + shared.integers(0, self.step // 15, self.sensors)
        issued = time + rng.integers(1, self.step // 100, self.sensors)
        valid = issued[:, None] + self.step * np.arange(1, self.steps + 1)
        observed = _weather(time) + shared.normal(0, [[0.2], [1]], (2, self.sensors))
        predicted = _weather(valid.ravel()) + rng.normal(0, [[0.7], [5]], (2, valid.size))
        return time, observed.round(2), issued, predicted.round(2)


def encode(fact):
    topic, body = message(fact)
    key = "time" if isinstance(fact, Reading) else "issued"
    body[key] = format_time(body[key])
    return topic, json.dumps(body).encode()


def add_to(engine):
    return lambda batch: (engine.add_readings if isinstance(batch, Readings) else engine.add_forecasts)(batch)


def _weather(time):
    return np.array([[18.0], [55.0]]) + np.array([[4], [-15]]) * np.sin(time % DAY * (2 * np.pi / DAY))
