"""A challenger against the champion, on their shared cases: the same sensor, horizon and step of time.

Sensors and horizons err together, so only time counts as evidence: all cases of a stretch of time are
summed into one value before the test. Sums are cached by shard and stretch until a fact touches them.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints, groups, run_starts, stable_order
from pipeline.core.clock import BEGINNING, Duration
from pipeline.core.shards import SLOTS
from pipeline.core.work import Work
from pipeline.engine import Engine, ForecastShard, SensorShard, horizon_of, window_label
from pipeline.insight.results import Comparison, Verdict
from pipeline.insight.significance import p_value

LEVEL = 0.05
_MOST_STRETCHES = 128
_FEWEST_STRETCHES = 12
_NIL = 1e-9
"""A difference this small beside the errors is rounding noise."""


@dataclass(frozen=True, slots=True)
class _Sums:
    horizon: Ints
    values: Floats
    """Shaped (3, variables, horizons): cases, the challenger's absolute errors, the champion's."""


class PairedComparison:
    """One challenger in one window."""

    def __init__(
        self,
        engine: Engine,
        model: str,
        champion: str,
        window: Duration | None,
        sensors: Collection[str] | None = None,
    ) -> None:
        self._sensors = sensors
        self._engine, self._models, self._window = engine, (model, champion), window
        self._watcher = PairedComparison, model, window
        self._step = 0
        self._cache: dict[tuple[SensorShard, int, int], list[_Sums]] = {}

    def compare(self, now: int, start: int = BEGINNING) -> Work[list[Comparison]]:
        start = start if self._window is None else now - self._window
        rivals = self._rivals()
        spans = [span for both in rivals.values() if (span := _shared_span(both, start, now))]
        if not spans:
            return []
        # With the finer step, models of different steps meet only where their leads agree.
        step = min(map(self._engine.step, self._models))
        if step != self._step:
            self._cache = {}
        cached = self._still_valid(rivals)
        self._step, self._cache = step, {}
        first, last = min(span[0] for span in spans), max(span[1] for span in spans)
        length = step * steps_a_stretch((last - first) // step)
        # A step of time is centred on a multiple of the step, so that jitter around the grid stays in it.
        shift = step // 2
        stretches: list[list[_Sums]] = []
        for edge in range((first + shift - 1) // length * length - shift, last, length):
            stretches.append([])
            for shard, both in rivals.items():
                key = shard, max(edge, start), min(edge + length, now)
                self._cache[key] = cached[key] if key in cached else (yield from self._sum(both, *key[1:]))
                stretches[-1] += self._cache[key]
        return (yield from self._verdicts(stretches))

    def _rivals(self) -> dict[SensorShard, tuple[ForecastShard, ForecastShard]]:
        ours, theirs = (
            {side.sensors: side for side in self._engine.forecast_shards(model, self._sensors)}
            for model in self._models
        )
        return {shard: (side, theirs[shard]) for shard, side in ours.items() if shard in theirs}

    def _still_valid(
        self, rivals: dict[SensorShard, tuple[ForecastShard, ForecastShard]]
    ) -> dict[tuple[SensorShard, int, int], list[_Sums]]:
        changed = {
            shard: min(side.changed_from(self._watcher) for side in both) for shard, both in rivals.items()
        }
        return {
            (shard, low, high): sums
            for (shard, low, high), sums in self._cache.items()
            if high < changed.get(shard, BEGINNING)
        }

    def _sum(self, both: tuple[ForecastShard, ForecastShard], start: int, end: int) -> Work[list[_Sums]]:
        found, step = [], self._step
        slots = None if self._sensors is None else both[0].sensors.slots_of(list(self._sensors))
        while start < end:
            cut = min(next(side.points.pieces(start, end), (start, end))[1] for side in both)
            # A cut must not part a step of time.
            high = min(-(-(cut + step // 2) // step) * step - step // 2, end)
            if all(side.points.extent(start, high) for side in both):
                ours, theirs = (_cases(side, start, high, step, slots) for side in both)
                found.append(_shared(ours, theirs) if ours and theirs else None)
            start = high
            yield
        return [sums for sums in found if sums]

    def _verdicts(self, stretches: list[list[_Sums]]) -> Work[list[Comparison]]:
        parts = [(number, sums) for number, stretch in enumerate(stretches) for sums in stretch]
        if not parts:
            return []
        stretch = np.concatenate([np.full(len(sums.horizon), number) for number, sums in parts])
        horizon = np.concatenate([sums.horizon for _, sums in parts])
        values = np.concatenate([sums.values for _, sums in parts], axis=2)
        found: list[Comparison] = []
        for number, rows in [(None, np.arange(len(horizon))), *groups(horizon)]:
            series = np.add.reduceat(values[:, :, rows], run_starts(stretch[rows]), axis=2)
            found += self._test(number, series)
            yield
        return sorted(found, key=lambda comparison: self._engine.variables.index(comparison.variable))

    def _test(self, horizon: int | None, series: Floats) -> Iterator[Comparison]:
        for variable, sums in zip(self._engine.variables, series.swapaxes(0, 1), strict=True):
            cases, ours, theirs = sums[:, sums[0] > 0]
            if not len(cases):
                continue
            mae, champion_mae = float(ours.sum() / cases.sum()), float(theirs.sum() / cases.sum())
            p = None
            if len(cases) >= _FEWEST_STRETCHES:
                p = p_value(ours - theirs, cases) if abs(mae - champion_mae) > _NIL * mae else 1.0
            verdict: Verdict = "better" if mae < champion_mae else "worse"
            yield Comparison(
                *self._models,
                variable,
                window_label(self._window),
                horizon,
                horizon and horizon * self._step,
                int(cases.sum()),
                mae,
                champion_mae,
                mae - champion_mae,
                p,
                verdict if p is not None and p < LEVEL else "too_early",
            )


def steps_a_stretch(steps: int) -> int:
    """A power of two, so that the stretches stay as they are while the span grows or slides."""
    return 1 << (steps // _MOST_STRETCHES).bit_length()


def _shared_span(both: tuple[ForecastShard, ForecastShard], start: int, end: int) -> tuple[int, int] | None:
    ours, theirs = (side.points.extent(start, end) for side in both)
    if not ours or not theirs:
        return None
    first, last = max(ours[0], theirs[0]), min(ours[1], theirs[1])
    return min(first, last), max(first, last)


def _cases(
    side: ForecastShard, start: int, end: int, step: int, slots: Bools | None
) -> tuple[Ints, Ints, Floats] | None:
    """Each point's step of time and slot as one number, its horizon, and its absolute error."""
    parts = [
        (
            ((pairs.valid + step // 2 - 1) // step - start // step) * SLOTS + pairs.sensor.codes,
            horizon_of(pairs.valid - pairs.issued, step),
            np.abs(pairs.forecast - pairs.observed),
        )
        for pairs in side.pairs(start, end, slots)
    ]
    if not parts:
        return None
    place, horizon, error = (np.concatenate(column, axis=-1) for column in zip(*parts, strict=True))
    return place, horizon, error


def _shared(ours: tuple[Ints, Ints, Floats], theirs: tuple[Ints, Ints, Floats]) -> _Sums | None:
    """Where a model has several points in one case, their mean error stands for it."""
    place, horizon, error = (np.concatenate(column, axis=-1) for column in zip(ours, theirs, strict=True))
    order = stable_order(horizon * (int(place.max()) + 1) + place)
    horizon, error = horizon[order], error.take(order, axis=1)
    firsts = run_starts(horizon, place[order])
    side = np.repeat(np.arange(len(firsts)) * 2, np.diff(firsts, append=len(order))) + (order >= len(ours[0]))
    paired = np.isfinite(error)
    count, total = (
        np.stack([np.bincount(side, row, 2 * len(firsts)) for row in terms]).reshape(len(error), -1, 2)
        for terms in (paired, np.where(paired, error, 0))
    )
    both = (count[..., 0] > 0) & (count[..., 1] > 0)
    if not both.any():
        return None
    means = total / np.maximum(count, 1)
    starts = run_starts(horizon[firsts])
    values = np.stack([both, means[..., 0] * both, means[..., 1] * both])
    return _Sums(horizon[firsts[starts]], np.add.reduceat(values, starts, axis=2))
