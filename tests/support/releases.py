"""A sound forecaster of 12 half-hourly steps, and releases that spoil its forecasts in place."""

import math
import random
from statistics import NormalDist

from pipeline.core.clock import DAY, MINUTE
from pipeline.core.facts import Forecast, Reading

STEP, STEPS = 30 * MINUTE, 12
ERROR = 0.2
"""The standard deviation of its errors."""


def truth(time):
    wave = math.sin(2 * math.pi * time / DAY) + random.Random(time).gauss(0, 0.05)
    return {"temperature": round(18 + 4 * wave, 2), "humidity": round(55 - 15 * wave, 2)}


def times(end, days):
    return range(end - round(days * DAY / STEP) * STEP, end + 1, STEP)


def readings(end, days, sensor="attic"):
    return [Reading(sensor, time, truth(time)) for time in times(end, days)]


def forecasts(model, end, days, release=None, since=0, sensor="attic"):
    rng, found = random.Random(sensor), []
    for issued in times(end, days):
        ahead = [truth(issued + step * STEP) for step in range(1, STEPS + 1)]
        values = {name: [one[name] + rng.gauss(0, ERROR) for one in ahead] for name in ahead[0]}
        found.append(Forecast(model, sensor, issued, values, STEP))
        if release and issued >= since:
            release(found[-1])
    return found


def keep_steps(forecast, steps):
    forecast.values = {name: values[:steps] for name, values in forecast.values.items()}


def two_steps(forecast):
    keep_steps(forecast, 2)


def no_humidity(forecast):
    del forecast.values["humidity"]


def intervals(factor):
    """80% intervals of temperature, this many times as wide as is right. Below 0, the quantiles cross."""

    def release(forecast):
        shifts = {level: factor * NormalDist(0, ERROR).inv_cdf(level) for level in (0.1, 0.9)}
        values = forecast.values["temperature"]
        bands = {level: [value + shift for value in values] for level, shift in shifts.items()}
        forecast.quantiles = {"temperature": bands}

    return release
