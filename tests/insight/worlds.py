"""Made-up sensors and forecasters, fed to an engine as columns."""

from dataclasses import replace

import numpy as np

from pipeline.core.batches import Forecasts, Names, Readings
from pipeline.core.clock import DAY, MINUTE
from pipeline.engine import Engine
from pipeline.settings import parse_settings

START = 20_000 * DAY


def engine_with(**settings):
    return Engine(parse_settings(settings))


def weather(time):
    return 18 + 4 * np.sin(2 * np.pi * (time % DAY) / DAY)


def grid(days, step=5 * MINUTE):
    return np.arange(START, START + days * DAY + 1, step).astype(np.int64)


def _names(name, like):
    return Names([name], np.zeros_like(like))


def _row(values, variable):
    table = np.full((2, len(values)), np.nan)
    table[("temperature", "humidity").index(variable)] = values
    return table


def read(engine, time, values, sensor="attic", variable="temperature"):
    engine.add_readings(Readings(_names(sensor, time), time, _row(values, variable)))


def predict(engine, issued, step, steps, forecast, model="lstm", sensor="attic", version=""):
    """`forecast` is given the issue times, the valid times and the horizons of all points."""
    horizon = np.tile(np.arange(1, steps + 1), len(issued))
    issued = issued.repeat(steps)
    valid = issued + horizon * step
    values = _row(forecast(issued, valid, horizon), "temperature")[None]
    batch = Forecasts.of_points(_names(model, valid), _names(sensor, valid), issued, valid, values)
    engine.add_forecasts(replace(batch, version=_names(version, batch.issued)))


def noisy(spread, seed=0):
    rng = np.random.default_rng(seed)
    return lambda _issued, valid, _horizon: weather(valid) + rng.normal(0, spread, len(valid))


def note_offsets(engine, arrival, offset, sensor="attic"):
    engine.add_clock_offsets(Readings(_names(sensor, arrival), arrival, (offset + 0.0 * arrival)[None]))
