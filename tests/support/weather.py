"""A tidy, made-up history: a reading and a forecast for each sensor at each step."""

import math
import random

from pipeline.core.clock import DAY, MINUTE, wall_time
from pipeline.core.facts import Forecast, Reading


def history(
    sensors=("attic", "cellar"), ticks=48, *, step=5 * MINUTE, steps=3, end=None, model="lstm", seed=0
):
    """Facts in order of time, up to `end` or the present."""
    rng, facts = random.Random(seed), []
    start = (wall_time() if end is None else end) - ticks * step

    def truth(time, base, swing, noise):
        return round(base + swing * math.sin(2 * math.pi * time / DAY) + rng.gauss(0, noise), 2)

    for tick in range(ticks):
        for sensor in sensors:
            time = start + tick * step + rng.randrange(max(step // 100, 1))
            times = [time + number * step for number in range(1, steps + 1)]
            values = {"temperature": truth(time, 18, 4, 0.2), "humidity": truth(time, 55, -15, 1)}
            lists = {
                "temperature": [truth(valid, 18.2, 4, 0.6) for valid in times],
                "humidity": [truth(valid, 54, -15, 6) for valid in times],
            }
            facts += [Reading(sensor, time, values), Forecast(model, sensor, time, lists, step)]
    return facts
