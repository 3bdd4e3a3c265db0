"""What the insights cost on the fleet workload: python -m benchmarks.insights [--small]"""

import gc
import time
import tracemalloc

from benchmarks.fleet import Fleet, add_to
from benchmarks.measure import IS_SMALL, print_table
from pipeline.core.clock import DAY, HOUR
from pipeline.engine import Engine
from pipeline.insight import Insights
from pipeline.settings import Settings


def timed(work):
    """The processor time of each piece."""
    pieces, began = [], time.process_time()
    for _ in work:
        pieces.append(time.process_time() - began)
        began = time.process_time()
    return [*pieces, time.process_time() - began]


def measure(models, sensors, days, days_onward):
    """The first pass over a full history, then some days at the service's pace, while old data expires."""
    fleets = [Fleet(sensors, model=model) for model in models]
    clock, engine = fleets[0], Engine(Settings(champion=models[0]))
    history, onward = clock.ticks_in(days * DAY), range(days_onward * DAY // clock.step)
    for fleet in fleets:
        fleet.fill(add_to(engine), history)
    pairs_a_tick = len(models) * sensors * clock.steps * len(engine.variables)
    insights = Insights(engine)
    first, later = timed(insights.compute(clock.origin)), []
    findings = insights.findings(clock.origin)
    for tick in onward:
        now = clock.origin + (tick + 1) * clock.step
        for fleet in fleets:
            fleet.fill(add_to(engine), range(tick, tick + 1))
        engine.set_active_period(now - days * DAY)
        is_hourly = (tick + 1) * clock.step % HOUR == 0
        later += timed(insights.compute(now) if is_hourly else insights.update(findings, now))
    return [
        f"{sum(first) / (pairs_a_tick * len(history)) * 1e6:.3f}",
        f"{sum(later) / (pairs_a_tick * len(onward)) * 1e6:.3f}",
        f"{max(first + later) * 1000:.0f}",
    ]


def bytes_held(sensors, days):
    """The insights keep figures by the hour, so one tick an hour takes as much memory as all of them."""
    fleet, engine = Fleet(sensors), Engine()
    fleet.fill(add_to(engine), fleet.ticks_in(days * DAY)[:: HOUR // fleet.step])
    tracemalloc.start()
    insights = Insights(engine)
    insights.findings(fleet.origin)
    held = tracemalloc.get_traced_memory()[0]
    del insights
    gc.collect()
    held -= tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held


def main(small):
    sensors, days, days_onward, many_sensors = (100, 7, 1, 100) if small else (100, 30, 4, 1000)
    header = ["models", "first pass, us a pair", "keeping up, us a pair", "longest piece, ms"]
    cases = {"one": ["lstm"], "a champion and a challenger": ["lstm", "ridge"]}
    rows = [[name, *measure(models, sensors, days, days_onward)] for name, models in cases.items()]
    print_table(f"Insights: {sensors} sensors, {days} days", header, rows)
    print(
        f"\nFor {many_sensors:,} sensors and 30 days they hold {bytes_held(many_sensors, 30) / 1e6:.1f} MB."
    )


if __name__ == "__main__":
    main(IS_SMALL)
