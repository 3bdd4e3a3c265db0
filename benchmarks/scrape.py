"""The processor time of a scrape as sensors and models multiply: python -m benchmarks.scrape [--small]

Each sensor has one model, and its own moment in the five minutes. The engine holds three hours in memory, and
is scraped every 15 seconds while the next messages come.
"""

import time
from dataclasses import replace
from statistics import median

import numpy as np

from benchmarks.fleet import Fleet, add_to
from benchmarks.measure import IS_SMALL, print_table
from pipeline.core.batches import Names
from pipeline.core.clock import SECOND
from pipeline.engine import Engine
from pipeline.report.scrape import Scrape

EVERY, SCRAPES, TICKS = 15 * SECOND, 8, 36


def staggered(fleet, ticks, models):
    offset = np.random.default_rng(0).integers(0, fleet.step, fleet.sensors)
    readings, forecasts = fleet.batches(ticks)
    shift = offset[forecasts.sensor.codes]
    names = Names([f"model-{number}" for number in range(models)], forecasts.sensor.codes % models)
    valid = forecasts.valid + shift.repeat(forecasts.size)
    return (
        replace(readings, time=readings.time + offset[readings.sensor.codes]),
        replace(forecasts, model=names, issued=forecasts.issued + shift, valid=valid),
    )


def measure(sensors, models):
    """The seconds of each scrape, and the series of the last."""
    fleet, engine, costs = Fleet(sensors), Engine(), []
    add, start = add_to(engine), fleet.origin + 2 * EVERY
    for first in range(-TICKS, 0, 6):
        for batch in staggered(fleet, range(first, first + 6), models):
            add(batch)
    readings, forecasts = staggered(fleet, [0], models)
    for now in range(start, start + SCRAPES * EVERY, EVERY):
        for batch, times in ((readings, readings.time), (forecasts, forecasts.issued)):
            add(batch.select(np.flatnonzero((times <= now) & ((times > now - EVERY) | (now == start)))))
        began = time.process_time()
        text, _ = Scrape.take(engine, now).text()
        costs.append(time.process_time() - began)
    return costs, sum(not line.startswith("#") for line in text.splitlines())


def main(small):
    rows, cases = [], [(1000, 1), (3000, 1), (3000, 200), (10_000, 1)]
    for sensors, models in cases[1:3] if small else cases:
        (first, *later), series = measure(sensors, models)
        rows.append([f"{sensors:,}", str(models), f"{series:,}", f"{first:.2f} s", f"{median(later):.2f} s"])
    print_table("Scrapes", ["sensors", "models", "series", "the first", "a later one"], rows)


if __name__ == "__main__":
    main(IS_SMALL)
