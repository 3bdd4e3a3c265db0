"""The degradation alarm: one model's hourly errors on one shard, judged against their own past."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from pipeline.core.clock import HOUR
from pipeline.core.work import Work
from pipeline.engine import Engine, ForecastShard, TimeTable
from pipeline.insight.baseline import REFERENCE_DAYS, Baseline
from pipeline.insight.cusum import Cusum
from pipeline.insight.faults import SensorHistory
from pipeline.insight.hourly_history import HOURS, Day, HourlyHistory, HourlyValues, hour_of
from pipeline.insight.hourly_readings import Hourly
from pipeline.insight.results import Alarm, Episode

_BAND_OF_HORIZON = np.array([0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 2])
"""Horizons 1, 2 to 9 and the rest are judged apart, or the large errors of the last would hide the first."""
_BANDS = 3
_LARGEST = 1e30


@dataclass(slots=True)
class Judgement:
    baseline: Baseline
    cusum: Cusum
    volatility: HourlyValues


class ErrorHistory(HourlyHistory[Judgement]):
    """Its hourly value is the mean absolute error of each band of horizons."""

    def __init__(self, engine: Engine, shard: ForecastShard, sensors: SensorHistory) -> None:
        super().__init__()
        self._engine, self._shard, self._sensors = engine, shard, sensors
        thresholds = [variable.threshold for variable in engine.settings.variables.values()]
        self._thresholds = np.clip(thresholds, 1 / _LARGEST, _LARGEST).astype(np.float32)
        self._baseline: tuple[int, Baseline] | None = None
        self._delay = 0
        self._answers: tuple[list[Alarm], list[Episode]] = [], []

    def answers(self, delay: int) -> Work[tuple[list[Alarm], list[Episode]]]:
        """The present states, and all episodes. An hour's verdict holds from `delay` after its end."""
        if (yield from self.catch_up()) or delay != self._delay:
            self._delay, self._answers = delay, self._answer(delay)
            yield
        return self._answers

    def _answer(self, delay: int) -> tuple[list[Alarm], list[Episode]]:
        model, names, variables = (
            self._shard.model,
            self._shard.sensors.names,
            self._engine.variables,
        )
        episodes, since = [], {}
        for interval in self.intervals():
            row, slot = interval.place
            start, end = interval.start + delay, None if interval.end is None else interval.end + delay
            episodes.append(Episode(model, names[slot], variables[row], start, end))
            if end is None:
                since[row, slot] = start
        last = next(reversed(self.days.values()), None)
        alarms = [
            Alarm(model, names[slot], variables[row], (row, slot) in since, since.get((row, slot)))
            for row, slot in (np.argwhere(last.state.baseline.known.any(axis=0)).tolist() if last else ())
        ]
        return alarms, episodes

    def _sources(self) -> list[TimeTable]:
        return [self._shard.points]

    def _aggregate(self, start: int, end: int) -> Work[HourlyValues]:
        shape = (end - start) // HOUR, _BANDS, self.width
        spare = shape[0] * _BANDS * self.width
        count, total = np.zeros((2, len(self._thresholds), spare + 1))
        for low, high in self._shard.points.pieces(start, end):
            for pairs in self._shard.pairs(low, high):
                band, slot = _BAND_OF_HORIZON.take(pairs.horizon, mode="clip"), pairs.sensor.codes
                cell = (hour_of(pairs.valid - start) * _BANDS + band) * self.width + slot
                cell[slot >= self.width] = spare
                for variable, error in enumerate(np.abs(pairs.forecast - pairs.observed)):
                    index = np.where(error < np.inf, cell, spare)
                    count[variable] += np.bincount(index, minlength=spare + 1)
                    total[variable] += np.bincount(index, error, spare + 1)
            yield
        mean = np.minimum(total / np.where(count, count, np.nan), _LARGEST)[:, :-1]
        return np.moveaxis(mean.reshape(-1, *shape), 0, 2).astype(np.float32)

    def _judge(self, number: int, hourly: HourlyValues) -> Day[Judgement]:
        last = next(reversed(self.days.values()), None)
        baseline = self._baseline_of(number, hourly.shape[1:])
        cusum = deepcopy(last.state.cusum) if last else Cusum(hourly.shape[1:])
        volatility = self._volatility(number, hourly)
        degraded = np.stack(
            [cusum.step(excess, baseline.enough) for excess in baseline.excess(hourly, volatility)]
        )
        return Day(hourly, degraded, Judgement(baseline, cusum, volatility))

    def _baseline_of(self, number: int, shape: tuple[int, ...]) -> Baseline:
        """Learnt from the sound hours of the days before, and kept while the day is judged anew each hour."""
        if self._baseline is None or self._baseline[0] != number or not self.days:
            past = [self.days[day] for day in range(number - REFERENCE_DAYS, number) if day in self.days]
            errors = np.full((len(past), HOURS, *shape), np.nan, np.float32)
            volatility = np.empty((len(past), HOURS, 1, *shape[1:]), np.float32)
            for row, day in enumerate(past):
                np.copyto(errors[row], day.hourly, where=~day.flags[:, None])
                volatility[row] = day.state.volatility
            self._baseline = number, Baseline(errors, volatility, self._thresholds)
        return self._baseline[1]

    def _volatility(self, number: int, errors: HourlyValues) -> HourlyValues:
        """The mean step from reading to reading in each hour."""
        if number not in self._sensors.days:
            return np.full_like(errors[:, :1], np.nan)
        hours = self._sensors.days[number].hourly[: len(errors)]
        steps = hours[:, [Hourly.STEPS]]
        return np.minimum(hours[:, [Hourly.TRAVEL]] / np.where(steps > 0, steps, np.nan), _LARGEST)
