"""The engine alone, against the update and read of river's rolling MAE, MSE, R2 and RMSLE."""

import gc
import time

from benchmarks.fleet import Fleet, add_to
from benchmarks.measure import check_first_sensor, print_table, typical
from benchmarks.river_monitor import WINDOW, four_metrics
from pipeline import Engine, parse_settings
from pipeline.report.rows import Rows

TICKS = 256


def engine_seconds_per_pair(sensors, windows):
    """Takes a tick's columns, then works out every score of every sensor, horizon, window and roll-up."""
    fleet, settings = Fleet(sensors), parse_settings({"windows": windows})
    engine, history = Engine(settings), fleet.ticks_in(max(settings.windows))
    fleet.fill(add_to(engine), history)
    engine.reports(engine.newest_reading)
    costs = []
    for tick in range(TICKS):
        readings, forecasts = fleet.batches([tick])
        began = time.process_time()
        engine.add_readings(readings)
        engine.add_forecasts(forecasts)
        for report in engine.reports(engine.newest_reading):
            report.tables()
        costs.append((time.process_time() - began) / forecasts.values.size)
    now = engine.newest_reading
    rows = Rows(engine.reports(now, sensors=fleet.names[:1]), engine.variables, fleet=False)
    check_first_sensor(rows, fleet, range(history.start, TICKS), settings, now)
    return typical(costs)


def river_seconds_per_pair(sensors):
    fleet = Fleet(sensors)
    cells, costs = [four_metrics() for _ in range(sensors * fleet.steps * 2)], []
    gc.disable()
    for tick in range(WINDOW + 32):
        readings, forecasts = fleet.batches([tick])
        observed, predicted = readings.values.repeat(fleet.steps).tolist(), forecasts.values.ravel().tolist()
        began = time.process_time()
        for metrics, observation, forecast in zip(cells, observed, predicted, strict=True):
            for metric in metrics:
                metric.update(observation, forecast)
                metric.get()
        costs.append((time.process_time() - began) / len(cells))
    gc.enable()
    return typical(costs[WINDOW:])


def main():
    ours = engine_seconds_per_pair(1000, ["24h", "7d"])
    rows = [["forecast-monitor: all scores, 24h and 7d, 1,000 sensors", f"{ours * 1e6:.2f} us", "1x"]]
    # river slows down as its objects outgrow the processor's cache.
    for sensors in (10, 100):
        river = river_seconds_per_pair(sensors)
        rows.append(
            [f"river: four metrics, 24h, {sensors} sensors", f"{river * 1e6:.1f} us", f"{river / ours:.1f}x"]
        )
    print_table("Engine alone", ["program", "CPU per pair", "against ours"], rows)


if __name__ == "__main__":
    main()
