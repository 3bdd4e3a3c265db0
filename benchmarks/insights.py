"""What the insights cost on the fleet workload: python -m benchmarks.insights [SENSORS [DAYS]]"""

import sys
import time
import tracemalloc

from benchmarks.fleet import Fleet, add_to
from benchmarks.measure import print_table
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


def measure(models, sensors, days):
    """The first survey of a full history, then four days at the service's pace, while old data expires."""
    fleets = [Fleet(sensors, model=model) for model in models]
    clock, engine = fleets[0], Engine(Settings(champion=models[0]))
    history, onward = clock.ticks_in(days * DAY), range(4 * DAY // clock.step)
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
    tracemalloc.start()
    afresh = Insights(engine)
    afresh.findings(now)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return [
        f"{sum(first) / (pairs_a_tick * len(history)) * 1e6:.3f}",
        f"{sum(later) / (pairs_a_tick * len(onward)) * 1e6:.3f}",
        f"{max(first + later) * 1000:.0f}",
        f"{held / (pairs_a_tick * len(history)):.2f}",
    ]


def main(sensors=100, days=30):
    header = [
        "models",
        "first survey, us a pair",
        "keeping up, us a pair",
        "longest piece, ms",
        "bytes a pair",
    ]
    cases = {"one": ["lstm"], "a champion and a challenger": ["lstm", "ridge"]}
    rows = [[name, *measure(models, sensors, days)] for name, models in cases.items()]
    print_table(f"Insights: {sensors} sensors, {days} days", header, rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
