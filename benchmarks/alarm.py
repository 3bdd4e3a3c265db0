"""False alarms and detections of the alarm on real data: python -m benchmarks.alarm [--peers] [--small]

docs/insights.md gives the protocol. Nothing is random: a fault is tried at every onset on a fixed grid.
`--small` tries few of the onsets, so its shares are rough.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchmarks import alarm_peers
from benchmarks.alarm_cases import (
    DATA,
    WEEK,
    Fault,
    Series,
    biased,
    central_park,
    central_park_daily,
    debiased,
    house,
    scaled,
)
from pipeline.core.batches import Forecasts, Names, Readings
from pipeline.core.clock import DAY, HOUR
from pipeline.engine import Engine
from pipeline.insight import Episode, Insights
from pipeline.settings import Settings

MONTH = 30 * DAY
WARM_UP, BEFORE_ONSET = 14 * DAY, 24 * DAY
RUNS_AT_ONCE = 128
SMALL_GRID = 29
"""`--small` takes every 29th onset."""

Spans = list[tuple[int, float]]
Detector = Callable[[Sequence[Series]], list[Spans]]


@dataclass(frozen=True)
class Trial:
    name: str
    fault: Fault
    within: int = DAY
    ramp: int = 0


@dataclass(frozen=True)
class Case:
    name: str
    load: Callable[..., list[Series]]
    grid: int
    """Between onsets. Its hours share no factor with 24, so faults start at every hour of the day."""
    trials: Sequence[Trial]


OUTDOORS = [
    Trial("tripled errors in 24 h", scaled(3)),
    Trial("bias of 2 MAE in 24 h", biased(2)),
    Trial("bias of 1 MAE in 24 h", biased(1)),
    Trial("errors that triple over 2 days, in 4", scaled(3), 4 * DAY, 2 * DAY),
]
INDOORS = [Trial("doubled errors in 24 h", scaled(2)), Trial("bias of 1 MAE in 6 h", biased(1), 6 * HOUR)]
OTHER_CHANGES = [
    Trial("bias of -1 MAE in 24 h", biased(-1)),
    Trial("no fault: errors halved", scaled(0.5)),
    Trial("no fault: bias removed", debiased),
]
HOUSE = Case("house", house, 19 * HOUR, INDOORS)
CENTRAL_PARK = Case("Central Park", central_park, 7 * HOUR, OUTDOORS + OTHER_CHANGES)
ONCE_A_DAY = Case("Central Park, once a day", central_park_daily, 29 * HOUR, OUTDOORS)


def episodes(runs: Sequence[Series]) -> list[list[Episode]]:
    """Each run goes through the engine as a sensor of its own."""
    engine = Engine(Settings())
    for number, run in enumerate(runs):
        points = run.points.where(run.points.issued.argsort(kind="stable"))
        model, sensor = (Names([name], np.zeros_like(points.valid)) for name in ("model", str(number)))
        forecast = _in_row(engine, run.variable, points.forecast)[None]
        engine.add_forecasts(Forecasts.of_points(model, sensor, points.issued, points.valid, forecast))
        sensor = Names([str(number)], np.zeros_like(run.time))
        engine.add_readings(Readings(sensor, run.time, _in_row(engine, run.variable, run.value)))
    found = [[] for _ in runs]
    for episode in Insights(engine).findings(engine.newest_reading).episodes:
        found[int(episode.sensor)].append(episode)
    return found


def _in_row(engine, variable, values):
    table = np.full((len(engine.variables), len(values)), np.nan)
    table[engine.variables.index(variable)] = values
    return table


def ours(runs: Sequence[Series]) -> list[Spans]:
    return [[(one.start, one.end or np.inf) for one in found] for found in episodes(runs)]


def _peer(detect) -> Detector:
    return lambda runs: [detect(run.points.where(np.isfinite(run.points.observed))) for run in runs]


PEERS = {
    "river ADWIN": _peer(alarm_peers.adwin),
    "river Page-Hinkley": _peer(alarm_peers.page_hinkley),
    "hourly MAE over mean + 3 sd": _peer(alarm_peers.three_sigma),
    "a day's MAE over twice the week's": _peer(alarm_peers.window_ratio),
}


def false_alarms(detector: Detector, series: Sequence[Series], only_unseen=False) -> tuple[int, float]:
    """The alarms that start after the warm-up with no fault, and the series-months that were watched."""
    count = months = 0
    for one, spans in zip(series, detector(series), strict=True):
        start = one.points.issued.min() + WARM_UP
        start = max(start, one.unseen_from) if only_unseen else start
        count += sum(began > start for began, _ in spans)
        months += max(one.time[-1] - start, 0) / MONTH
    return count, months


def onsets(series: Sequence[Series], grid: int, lasting=DAY) -> list[tuple[Series, int]]:
    return [
        (one, onset)
        for one in series
        for onset in range(one.points.issued.min() + BEFORE_ONSET, one.points.issued.max() - lasting, grid)
    ]


def alarms_around(detector: Detector, runs, trial: Trial, lasting: int, watched: int) -> Iterator[Spans]:
    """For each (series, onset), the alarms of a run with that one fault."""
    for first in range(0, len(runs), RUNS_AT_ONCE):
        yield from detector(
            [
                one.between(onset - BEFORE_ONSET, onset + watched).with_fault(
                    trial.fault, onset, onset + lasting, trial.ramp
                )
                for one, onset in runs[first : first + RUNS_AT_ONCE]
            ]
        )


def detections(detector: Detector, runs, trial: Trial) -> np.ndarray:
    """For each run, whether an alarm started in time. One that was on already does not count."""
    found = alarms_around(detector, runs, trial, trial.within, trial.within + HOUR)
    return np.array(
        [
            any(onset < began <= onset + trial.within for began, _ in spans)
            for (_, onset), spans in zip(runs, found, strict=True)
        ]
    )


def lowers_the_mae(series: Series, onset: int, trial: Trial) -> bool:
    """In the time allowed. A bias does so when it cancels the forecaster's own."""
    sound = series.between(onset, onset + trial.within)
    faulty = sound.with_fault(trial.fault, onset, ramp=trial.ramp)
    is_due = sound.points.valid <= onset + trial.within
    return np.nansum(np.abs(faulty.points.error[is_due]) - np.abs(sound.points.error[is_due])) < 0


def print_figures(case: Case, peers: dict[str, Detector]) -> None:
    series = case.load()
    header = [case.name, "tuning part", "held out", "all", *peers]
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    whole, unseen = false_alarms(ours, series), false_alarms(ours, series, only_unseen=True)
    counts = [(whole[0] - unseen[0], whole[1] - unseen[1]), unseen, whole]
    counts += [false_alarms(peer, series) for peer in peers.values()]
    rates = (f"{count / months:.2f} ({count} in {months:.1f})" for count, months in counts)
    print(f"| false alarms a series-month | {' | '.join(rates)} |")
    for trial in case.trials:
        runs = onsets(series, case.grid, max(trial.within, DAY))
        is_unseen = np.array([onset >= one.unseen_from for one, onset in runs])
        found = detections(ours, runs, trial)
        cells = [f"{part.mean():.1%} of {len(part)}" for part in (found[~is_unseen], found[is_unseen], found)]
        lowered = [lowers_the_mae(*runs[number], trial) for number in np.flatnonzero(is_unseen & ~found)]
        cells[1] += f" ({sum(lowered)} of {len(lowered)} misses lower the MAE)"
        for peer in peers.values():
            by_peer = detections(peer, runs, trial)
            cells.append(f"{by_peer.mean():.1%} ({(by_peer & ~found).sum()} that the alarm missed)")
        print(f"| {trial.name} | {' | '.join(cells)} |", flush=True)


def print_week_of_fault(case: Case, trial: Trial) -> None:
    """How the alarm follows a fault that is mended after a week."""
    watched = WEEK + 5 * DAY
    runs = onsets(case.load(), 7 * case.grid, watched)
    shares, delays = [], []
    for (_, onset), spans in zip(runs, alarms_around(ours, runs, trial, WEEK, watched), strict=True):
        mended = onset + WEEK
        if spans := [(on, off) for on, off in spans if onset < on < mended]:
            shares.append(sum(min(off, mended) - on for on, off in spans) / (mended - spans[0][0]))
            delays.append((spans[-1][1] - mended) / HOUR)
    off_after = ", ".join(f"{hours:.0f} h" for hours in np.percentile(delays, [50, 90], method="higher"))
    name = f"{case.name}, {trial.name.partition(' in ')[0]}"
    print(f"| {name} | {len(shares)} of {len(runs)} | {np.mean(shares):.0%} | {off_after} |", flush=True)


def main(*flags: str) -> None:
    if not (DATA / "long").exists():
        sys.exit("the real test data is not here; set TEST_DATA")
    peers = PEERS if "--peers" in flags else {}
    if "--small" in flags:
        for case in (HOUSE, replace(CENTRAL_PARK, trials=OUTDOORS[:3])):
            print_figures(replace(case, grid=SMALL_GRID * case.grid), peers)
        return
    for case in (HOUSE, CENTRAL_PARK, ONCE_A_DAY):
        print_figures(case, peers)
    print("\n| a fault of a week | found | time on, once found | off after: median, 90% |\n|---|---|---|---|")
    for case, trials in ((HOUSE, INDOORS), (CENTRAL_PARK, OUTDOORS[:3]), (ONCE_A_DAY, OUTDOORS[:3])):
        for trial in trials:
            print_week_of_fault(case, trial)


if __name__ == "__main__":
    main(*sys.argv[1:])
