"""Workloads unlike the fleet, each at two sizes, to show that the cost of a value does not grow."""

import time
from functools import partial
from statistics import median

import numpy as np

from benchmarks.fleet import Fleet, add_to
from benchmarks.measure import print_table, seconds
from pipeline import Engine, parse_settings
from pipeline.core.batches import Names, Readings
from pipeline.core.clock import HOUR, MINUTE


def ten_hertz(days):
    fleet, rng = Fleet(1), np.random.default_rng(0)
    for tick in range(days * 288):
        time = fleet.origin + tick * fleet.step + np.arange(0, 5 * MINUTE, 100)
        values = rng.normal([[18], [55]], 1, (2, len(time)))
        yield Readings(Names(fleet.names, np.zeros_like(time)), time, values), fleet.batches([tick])[1]


def long_forecasts_once_a_day(days):
    fleet = Fleet(100, steps=240, step=HOUR)
    for tick in range(days * 24):
        yield fleet.batches([tick])[: 1 if tick % 24 else 2]


def twenty_models(days):
    fleets = [Fleet(1, model=f"model-{'x' * number}") for number in range(20)]
    for hour in range(days * 24):
        batches = [fleet.batches(range(hour * 12, hour * 12 + 12)) for fleet in fleets]
        yield batches[0][0], *(forecasts for _, forecasts in batches)


def hours_late(days):
    fleet, rng = Fleet(50), np.random.default_rng(0)
    ticks = np.arange(days * 288)
    for tick in ticks[np.argsort(ticks + rng.integers(0, 6 * HOUR // fleet.step, len(ticks)))].tolist():
        yield fleet.batches([tick])


def shuffled(days):
    """Every message in random order."""
    readings, forecasts = Fleet(50).batches(range(days * 288))
    for rows in np.array_split(np.random.default_rng(0).permutation(len(readings)), days * 30):
        yield readings.select(rows), forecasts.select(rows)


SHAPES = [
    ("One sensor at 10 Hz", ten_hertz, 2, {}),
    ("The same, paired by `mean`", ten_hertz, 2, {"pairing": {"method": "mean"}}),
    ("240-step forecasts once a day, 100 sensors", long_forecasts_once_a_day, 14, {}),
    ("20 models on one sensor", twenty_models, 2, {}),
    ("Up to 6 hours late, 50 sensors", hours_late, 2, {}),
    ("Wholly shuffled, 50 sensors", shuffled, 2, {}),
]
SCORED_ROUNDS = 12


def run(rounds, settings):
    """Seconds for each value taken in, and for working out every score after one of the last rounds."""
    engine, rounds, taking, scoring = Engine(parse_settings(settings)), list(rounds), 0, []
    for number, batches in enumerate(rounds):
        taking += seconds(partial(take, engine, batches), 1, time.process_time)
        if number >= len(rounds) - SCORED_ROUNDS:
            scoring.append(seconds(partial(score, engine), 1, time.process_time))
    return taking / sum(batch.values.size for batches in rounds for batch in batches), median(scoring)


def take(engine, batches):
    for batch in batches:
        add_to(engine)(batch)


def score(engine):
    for report in engine.reports(engine.newest_reading):
        report.tables()


def main():
    rows = []
    for name, shape, days, settings in SHAPES:
        taking, scoring = zip(*(run(shape(size), settings) for size in (days, 4 * days)), strict=True)
        costs = (
            f"{taking[0] * 1e9:.0f}, {taking[1] * 1e9:.0f} ns",
            f"{scoring[0] * 1e3:.0f}, {scoring[1] * 1e3:.0f} ms",
        )
        rows.append([name, f"{days}, {4 * days}", *costs])
    print_table(
        "Other shapes", ["workload", "days of data", "to take in a value", "to update all scores"], rows
    )


if __name__ == "__main__":
    main()
