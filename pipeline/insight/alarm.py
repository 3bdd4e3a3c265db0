"""The degradation alarm: one model's hourly errors on one shard, judged against their own past.

`baseline` says how far an hour's error exceeds the expected one, and `cusum` adds that up until it reaches
a limit. `jumps` notices a sudden change between successive forecasts, which lowers the limit for a day.
"""

from collections.abc import Hashable
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pipeline.core.arrays import Bools
from pipeline.core.clock import HOUR
from pipeline.core.work import Work
from pipeline.engine import ForecastShard, TimeTable
from pipeline.insight.baseline import REFERENCE_DAYS, Baseline, Usual
from pipeline.insight.cusum import Cusum
from pipeline.insight.explanation import BandErrors
from pipeline.insight.hourly_errors import (
    BANDS,
    MISSING,
    ErrorField,
    aggregate_errors,
    aggregate_revisions,
    errors_of,
    revisions_of,
)
from pipeline.insight.hourly_history import HOURS, LARGEST, Hourly, HourlyHistory, Selection, Switch
from pipeline.insight.jumps import JumpLimits, Jumps
from pipeline.settings import Settings

_LEAST_STEP_FOR_JUMPS = HOUR
"""Forecasts of shorter steps follow the readings, so their revisions are not worth finding."""


@dataclass(slots=True)
class _DayState:
    cusum: Cusum
    jumps: Jumps | None
    usual: Usual
    degraded: Bools
    """Shaped (hours, variables, sensors): the state at the end of each of the day's hours."""


class _Reference(NamedTuple):
    """What was normal in the weeks before a day."""

    day: int
    baseline: Baseline
    jump_limits: JumpLimits | None


class ErrorHistory(HourlyHistory[_DayState, int]):
    """A switch is the alarm going on or off. Its `note` is the hour in which the change likely began."""

    def __init__(self, shard: ForecastShard, selection: Selection, settings: Settings) -> None:
        super().__init__(selection)
        self.shard = shard
        self.delay = 0
        """How long after its end an hour is judged: until then, a reading may still pair with its points."""
        thresholds = [variable.threshold for variable in settings.variables.values()]
        self._thresholds = np.clip(thresholds, 1 / LARGEST, LARGEST).astype(np.float32)
        self._has_revisions = False
        self._reference: _Reference | None = None

    def changed_from(self, watcher: Hashable) -> int:
        changed, issues_changed = self.shard.changed_from(watcher), self.shard.issues.changed_from(watcher)
        return min(changed, issues_changed) if self._has_revisions else changed

    def rewind(self, changed: int, origin: int, until: int, selection: Selection) -> None:
        # These change only with the pairing rules, and then the engine says that everything has changed.
        _, self.delay = self.shard.reach()
        self._has_revisions = self.shard.step >= _LEAST_STEP_FOR_JUMPS
        super().rewind(changed, origin, until - self.delay, selection)

    def known(self) -> list[tuple[int, int]]:
        """The row and column of each series that has enough past to be judged."""
        last = self.last_state()
        places = np.argwhere(np.isfinite(last.usual.mae).any(axis=0)).tolist() if last else []
        return [(row, column) for row, column in places]

    def errors_in(self, hours: range, row: int, column: int, usual_on: int) -> BandErrors | None:
        """One series' errors in these hours, beside those that were usual on a day."""
        days = range(hours.start // HOURS, -(-hours.stop // HOURS))
        parts = [
            self.hourly[day][max(hours.start - day * HOURS, 0) : hours.stop - day * HOURS, :, row, column]
            for day in days
            if day in self.hourly
        ]
        if not parts or usual_on not in self.states:
            return None
        hourly = np.concatenate(parts)[..., None, None]
        pairs, mae, bias = (
            errors_of(hourly, field)[..., 0, 0].astype(float)
            for field in (ErrorField.PAIRS, ErrorField.MAE, ErrorField.BIAS)
        )
        usual_mae, usual_bias = (figure[:, row, column] for figure in self.states[usual_on].usual)
        count = np.nansum(pairs, axis=0) * np.isfinite(usual_mae)
        mae, bias = (np.nansum(figure * pairs, axis=0) / np.maximum(count, 1) for figure in (mae, bias))
        return BandErrors(count, np.stack([mae, usual_mae, bias, usual_bias])) if count.any() else None

    def _sources(self) -> list[TimeTable]:
        return [self.shard.points]

    def _aggregate(self, start: int, end: int) -> Work[Hourly]:
        arguments = self.shard, self.selection, len(self._thresholds), start, end
        errors = yield from aggregate_errors(*arguments)
        if not self._has_revisions:
            return errors
        return np.concatenate([errors, (yield from aggregate_revisions(*arguments))], axis=1)

    def _judge(self, day: int, first_hour: int) -> tuple[_DayState, list[Switch[int]]]:
        hourly, (_, baseline, jump_limits) = self.hourly[day], self._reference_for(day)
        cusum, jumps = self._resume()
        excess = baseline.excess(
            errors_of(hourly, ErrorField.MAE), errors_of(hourly, ErrorField.PERSISTENCE_MAE)
        )
        bias, revisions = errors_of(hourly, ErrorField.BIAS), revisions_of(hourly)
        degraded = self.states[day].degraded if first_hour else np.zeros((HOURS, *cusum.degraded.shape), bool)
        switches = []
        for index in range(first_hour, len(hourly)):
            hour, before = day * HOURS + index, cusum.degraded
            after_jump = jumps.excess(hour, excess[index], bias[index], baseline.usual) if jumps else None
            cusum.step(hour, excess[index], baseline.variance, after_jump)
            if jumps and jump_limits:
                size, shift = revisions.size[index], revisions.shift[index]
                jumps.add_revisions(hour, size, shift, jump_limits, cusum.degraded)
            degraded[index] = cusum.degraded
            # The CUSUM keeps the same array for as long as no series is degraded.
            if cusum.degraded is not before:
                for row, column in np.argwhere(cusum.degraded != before).tolist():
                    switches.append(
                        Switch((row, column), (hour + 1) * HOUR, int(cusum.change_began[row, column]))
                    )
        return _DayState(cusum, jumps, baseline.usual, degraded), switches

    def _judge_again_from(self, first_day: int) -> None:
        super()._judge_again_from(first_day)
        if self._reference and first_day < self._reference.day:
            self._reference = None

    def _resume(self) -> tuple[Cusum, Jumps | None]:
        if last := self.last_state():
            return deepcopy((last.cusum, last.jumps))
        shape = BANDS, len(self._thresholds), self.selection.width
        return Cusum(shape), Jumps(shape[1:]) if self._has_revisions else None

    def _reference_for(self, day: int) -> _Reference:
        """Learnt from the days before, without the hours under alarm, and cached for the day."""
        if self._reference is None or self._reference.day != day:
            days = [earlier for earlier in range(day - REFERENCE_DAYS, day) if earlier in self.states]
            past = np.full((max(len(days), 1), HOURS, *self.hourly[day].shape[1:]), MISSING)
            for normal_hours, earlier in zip(past, days, strict=False):
                normal_hours[:] = self.hourly[earlier]
                if (degraded := self.states[earlier].degraded).any():
                    np.copyto(normal_hours, MISSING, where=degraded[:, None])
            fields = ErrorField.MAE, ErrorField.BIAS, ErrorField.PERSISTENCE_MAE
            mae, bias, persistence_mae = (errors_of(past, field) for field in fields)
            baseline = Baseline(mae, bias, persistence_mae, self._thresholds)
            jump_limits = None
            if self._has_revisions:
                jump_limits = JumpLimits.fit(revisions_of(np.concatenate(past)), baseline.usual)
            self._reference = _Reference(day, baseline, jump_limits)
        return self._reference
