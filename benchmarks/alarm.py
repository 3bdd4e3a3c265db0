"""False alarms and detections of the degradation alarm beside four peers: python -m benchmarks.alarm

docs/insights.md gives the protocol. Nothing is random: a fault is tried at every start on a fixed grid.
"""

import copy
import sys
from collections.abc import Sequence

import numpy as np
from river import drift

from benchmarks.alarm_cases import DATA, WEEK, Series, biased, central_park, house, tripled
from pipeline.core.batches import Forecasts, Names, Readings
from pipeline.core.clock import DAY, HOUR
from pipeline.engine import Engine
from pipeline.insight import Insights
from pipeline.settings import Settings

GRID = 7 * HOUR
"""Seven and 24 share no factor, so faults start at every hour of the day."""
MONTH = 30 * DAY


def ours(runs: Sequence[Series], variable: str = "temperature") -> list[list[tuple[int, float]]]:
    """The episodes of each run, through the engine as a user's data would go."""
    engine = Engine(Settings())
    row = engine.variables.index(variable)

    def column(values):
        table = np.full((len(engine.variables), len(values)), np.nan)
        table[row] = values
        return table

    for number, run in enumerate(runs):
        order = run.issued.argsort(kind="stable")
        issued, valid, values = run.issued[order], run.valid[order], column(run.forecast[order])[None]
        names = (Names([name], np.zeros_like(valid)) for name in ("model", str(number)))
        engine.add_forecasts(Forecasts.of_points(*names, issued, valid, values))
        engine.add_readings(
            Readings(Names([str(number)], np.zeros_like(run.time)), run.time, column(run.value))
        )
    found = [[] for _ in runs]
    for episode in Insights(engine).findings(engine.newest_reading).episodes:
        found[int(episode.sensor)].append((episode.start, episode.end or np.inf))
    return found


def _by_time(run: Series, length: int):
    """The end of each stretch of this length, and its mean absolute error."""
    ends, stretch = np.unique(-(-run.valid // length) * length, return_inverse=True)
    return ends, np.bincount(stretch, np.abs(run.error)) / np.bincount(stretch)


def _spells(times, on):
    edges = np.flatnonzero(np.diff(on, prepend=False, append=False))
    times = np.append(times, np.inf)
    return list(zip(times[edges[::2]], times[edges[1::2]], strict=True))


def _river(detector):
    """With its default settings, on the mean absolute error of each valid time."""

    def detect(run):
        own, found = copy.deepcopy(detector), []
        for time, error in zip(*(column.tolist() for column in _by_time(run, 1)), strict=True):
            own.update(error)
            found += [(time, time)] * own.drift_detected
        return found

    return detect


def three_sigma(run):
    """Against the first week."""
    ends, errors = _by_time(run, HOUR)
    usual = errors[ends <= run.valid[0] + WEEK]
    return _spells(ends, errors > usual.mean() + 3 * usual.std())


def weekly_maximum(run):
    """Each hour, and at any horizon; the week ends where the three hours begin."""
    times, row = np.unique(run.valid, return_inverse=True)
    errors = np.full((len(times), run.horizon.max()), np.nan)
    errors[row, run.horizon - 1] = np.abs(run.error)
    ends = np.arange(-(-times[0] // HOUR) * HOUR + 3 * HOUR, times[-1] + 1, HOUR)
    low, high = times.searchsorted(ends - 3 * HOUR, "right"), times.searchsorted(ends, "right")
    rows = low[:, None] + np.arange((high - low).max())
    errors = errors.take(rows, axis=0, mode="clip")
    medians = np.ma.median(
        np.ma.masked_invalid(np.where((rows < high[:, None])[..., None], errors, np.nan)), 1
    )
    medians, week = medians.filled(0), WEEK // HOUR
    padded = np.pad(medians, ((week + 2, 0), (0, 0)))
    maxima = np.lib.stride_tricks.sliding_window_view(padded, week, axis=0)[: len(ends)].max(axis=2)
    return _spells(ends, (medians > 1.5 * maxima).any(axis=1))


def _each(detect):
    return lambda runs, _: [detect(run) for run in runs]


DETECTORS = {
    "river ADWIN": _each(_river(drift.ADWIN())),
    "river Page-Hinkley": _each(_river(drift.PageHinkley())),
    "hourly MAE over mean + 3 sd": _each(three_sigma),
    "3-hour median over 1.5x its past week's maximum": _each(weekly_maximum),
    "**forecast-monitor**": ours,
}


def false_alarms(detector, series: Sequence[Series], variable: str) -> tuple[int, float]:
    """Alarms that start after the first week of sound forecasts, and the sensor-months watched."""
    starts = [run.issued.min() + WEEK for run in series]
    found = detector(series, variable)
    count = sum(began > start for start, spells in zip(starts, found, strict=True) for began, _ in spells)
    return count, sum(run.valid[-1] - start for run, start in zip(series, starts, strict=True)) / MONTH


def detections(
    detector, series: Sequence[Series], variable: str, fault, within: int, grid=GRID
) -> list[bool]:
    """For each trial, whether an alarm started in time. One that was on already does not count."""
    found = []
    for run in series:
        starts = range(run.issued.min() + WEEK, min(run.issued.max(), run.valid[-1] - DAY), grid)
        trials = detector([run.spoilt(fault, start, start + within) for start in starts], variable)
        found += [
            any(start < began <= start + within for began, _ in spells)
            for start, spells in zip(starts, trials, strict=True)
        ]
    return found


def weeks_of_fault(series: Sequence[Series], variable: str, fault) -> list[str]:
    """How the alarm follows faults of a week that start in the five days after the warm-up."""
    starts = [
        (run, run.issued.min() + WEEK + late) for run in series for late in range(0, 5 * DAY, 19 * HOUR)
    ]
    found = ours([run.spoilt(fault, start, start + WEEK) for run, start in starts], variable)
    shares, unbroken, delays = [], [], []
    for (_, start), spells in zip(starts, found, strict=True):
        cure = start + WEEK
        spells = [(on, off) for on, off in spells if start < on < cure]
        unbroken.append(len(spells) == 1 and spells[0][1] >= cure)
        if spells:
            shares.append(sum(min(off, cure) - on for on, off in spells) / (cure - spells[0][0]))
            delays.append((spells[-1][1] - cure) / HOUR)
    if not shares:
        return [f"0 of {len(starts)}", "", "", ""]
    late = " / ".join(f"{hours:.0f} h" for hours in np.percentile(delays, [50, 90], method="higher"))
    return [f"{len(shares)} of {len(starts)}", f"{np.mean(shares):.1%}", f"{np.mean(unbroken):.0%}", late]


def main() -> None:
    if not (DATA / "house").exists():
        sys.exit("the real test data is not here; set TEST_DATA")
    cases = [(data, variable) for data in (house, central_park) for variable in ("temperature", "humidity")]
    for data, variable in cases:
        series = list(data(variable).values())
        print(f"\n{data.__name__}, {variable}\n")
        print("| detector | false alarms per sensor-month | +1 found in 6 h | tripled error found in 24 h |")
        print("|---|---|---|---|")
        for name, detector in DETECTORS.items():
            count, months = false_alarms(detector, series, variable)
            cells = [f"{count / months:.2f} ({count})"]
            for fault, within in ((biased, 6 * HOUR), (tripled, DAY)):
                found = detections(detector, series, variable, fault, within)
                cells.append(f"{np.mean(found):.1%} of {len(found)}")
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
        print("\n| fault of a week | found | time on, once found | on throughout | off after: median / 90% |")
        print("|---|---|---|---|---|")
        for fault in (biased, tripled):
            print(f"| {fault.__name__} | {' | '.join(weeks_of_fault(series, variable, fault))} |", flush=True)


if __name__ == "__main__":
    main()
