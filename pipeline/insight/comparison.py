"""A challenger against the champion, on their shared cases: the same sensor, horizon and step of time.

Errors are correlated across sensors and horizons, so only time counts as evidence: all cases of a block of
time are summed into one value before the test. Sums are cached by shard and block until a fact touches them.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints, groups, run_starts, stable_order
from pipeline.core.clock import BEGINNING, Duration
from pipeline.core.shards import SLOTS
from pipeline.core.work import Work
from pipeline.engine import Engine, ForecastShard, SensorShard, horizon_of, window_label
from pipeline.insight.results import Comparison, Verdict
from pipeline.insight.significance import p_value

LEVEL = 0.05
_Time = TypeVar("_Time", int, Ints)
_MOST_BLOCKS = 128
_FEWEST_BLOCKS = 12
_NEGLIGIBLE = 1e-9
"""A difference this small beside the errors is rounding noise."""


@dataclass(frozen=True, slots=True)
class _Sums:
    horizon: Ints
    values: Floats
    """Shaped (3, variables, horizons): cases, the challenger's absolute errors, the champion's."""


class _Points(NamedTuple):
    place: Ints
    """The step of time and the sensor's slot, as one number."""
    horizon: Ints
    error: Floats
    """Absolute, and shaped (variables, points)."""

    @staticmethod
    def join(parts: "list[_Points]") -> "_Points":
        return _Points(*(np.concatenate(column, axis=-1) for column in zip(*parts, strict=True)))


class PairedComparison:
    """One challenger in one window."""

    def __init__(
        self,
        engine: Engine,
        model: str,
        champion: str,
        window: Duration | None,
        sensors: Collection[str] | None = None,
        once: bool = False,
    ) -> None:
        """With `once`, it caches nothing, and leaves the engine's record of changes to one that does."""
        self._sensors, self._once = sensors, once
        self._engine, self._models, self._window = engine, (model, champion), window
        self._watcher = PairedComparison, model, window
        self._step = 0
        self._cache: dict[tuple[SensorShard, int, int], list[_Sums]] = {}

    def compare(self, now: int, start: int = BEGINNING) -> Work[list[Comparison]]:
        start = start if self._window is None else now - self._window
        shard_pairs = self._shard_pairs()
        spans = [span for both in shard_pairs.values() if (span := _shared_span(both, start, now))]
        if not spans:
            return []
        # With the finer step, models of different steps meet only where their leads agree.
        step = min(map(self._engine.step, self._models))
        if step != self._step:
            self._cache = {}
        cached = {} if self._once else self._still_valid(shard_pairs)
        self._step, self._cache = step, {}
        first, last = min(span[0] for span in spans), max(span[1] for span in spans)
        length = step * steps_per_block((last - first) // step)
        # A step of time is centred on a multiple of the step, so that jitter around the grid stays in it.
        half_step = step // 2
        first_edge = (first + half_step - 1) // length * length - half_step
        blocks: list[list[_Sums]] = []
        for edge in range(first_edge, last, length):
            blocks.append([])
            for shard, both in shard_pairs.items():
                key = shard, max(edge, start), min(edge + length, now)
                self._cache[key] = cached[key] if key in cached else (yield from self._sum(both, *key[1:]))
                blocks[-1] += self._cache[key]
        return (yield from self._verdicts(blocks))

    def _shard_pairs(self) -> dict[SensorShard, tuple[ForecastShard, ForecastShard]]:
        ours, theirs = (
            {side.sensors: side for side in self._engine.forecast_shards(model, self._sensors)}
            for model in self._models
        )
        return {shard: (side, theirs[shard]) for shard, side in ours.items() if shard in theirs}

    def _still_valid(
        self, shard_pairs: dict[SensorShard, tuple[ForecastShard, ForecastShard]]
    ) -> dict[tuple[SensorShard, int, int], list[_Sums]]:
        changed = {
            shard: min(side.changed_from(self._watcher) for side in both)
            for shard, both in shard_pairs.items()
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
            # A piece must end where a step of time does, or it would split a case.
            high = min((_step_number(cut, step) + 1) * step - step // 2, end)
            if all(side.points.extent(start, high) for side in both):
                ours, theirs = (_points(side, start, high, step, slots) for side in both)
                found.append(_shared(ours, theirs) if ours and theirs else None)
            start = high
            yield
        return [sums for sums in found if sums]

    def _verdicts(self, blocks: list[list[_Sums]]) -> Work[list[Comparison]]:
        parts = [(number, sums) for number, block in enumerate(blocks) for sums in block]
        if not parts:
            return []
        block = np.concatenate([np.full(len(sums.horizon), number) for number, sums in parts])
        horizon = np.concatenate([sums.horizon for _, sums in parts])
        values = np.concatenate([sums.values for _, sums in parts], axis=2)
        found: list[Comparison] = []
        all_horizons = None, np.arange(len(horizon))
        for number, rows in [all_horizons, *groups(horizon)]:
            by_block = np.add.reduceat(values[:, :, rows], run_starts(block[rows]), axis=2)
            found += self._test(number, by_block)
            yield
        return sorted(found, key=lambda comparison: self._engine.variables.index(comparison.variable))

    def _test(self, horizon: int | None, by_block: Floats) -> Iterator[Comparison]:
        for variable, sums in zip(self._engine.variables, by_block.swapaxes(0, 1), strict=True):
            has_cases = sums[0] > 0
            cases, ours, theirs = sums[:, has_cases]
            if not len(cases):
                continue
            mae, champion_mae = float(ours.sum() / cases.sum()), float(theirs.sum() / cases.sum())
            p = None
            if len(cases) >= _FEWEST_BLOCKS:
                p = p_value(ours - theirs, cases) if abs(mae - champion_mae) > _NEGLIGIBLE * mae else 1.0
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


def steps_per_block(steps: int) -> int:
    """A power of two, so that the blocks stay as they are while the span grows or slides."""
    return 1 << (steps // _MOST_BLOCKS).bit_length()


def _shared_span(both: tuple[ForecastShard, ForecastShard], start: int, end: int) -> tuple[int, int] | None:
    ours, theirs = (side.points.extent(start, end) for side in both)
    if not ours or not theirs:
        return None
    first, last = max(ours[0], theirs[0]), min(ours[1], theirs[1])
    return min(first, last), max(first, last)


def _step_number(time: _Time, step: int) -> _Time:
    """Of the multiple of the step that is nearest."""
    return (time + (step // 2 - 1)) // step


def _points(side: ForecastShard, start: int, end: int, step: int, slots: Bools | None) -> _Points | None:
    parts = [
        _Points(
            place=(_step_number(pairs.valid, step) - start // step) * SLOTS + pairs.sensor.codes,
            horizon=horizon_of(pairs.valid - pairs.issued, step),
            error=np.abs(pairs.forecast - pairs.observed),
        )
        for pairs in side.pairs(start, end, slots)
    ]
    return _Points.join(parts) if parts else None


def _shared(ours: _Points, theirs: _Points) -> _Sums | None:
    """Where a model has several points in one case, their mean error stands for it."""
    place, horizon, error = _Points.join([ours, theirs])
    order = stable_order(horizon * (int(place.max()) + 1) + place)
    place, horizon, error = place[order], horizon[order], error.take(order, axis=1)
    is_theirs = order >= len(ours.place)

    case_starts = run_starts(horizon, place)
    cases = len(case_starts)
    case = np.repeat(np.arange(cases), np.diff(case_starts, append=len(order)))
    cell = is_theirs * cases + case

    def sum_by_case(terms: Floats | Bools) -> Floats:
        """Shaped (the two models, variables, cases)."""
        sums = [np.bincount(cell, row, 2 * cases).reshape(2, cases) for row in terms]
        return np.stack(sums, axis=1, dtype=float)

    is_pair = np.isfinite(error)
    count, total = sum_by_case(is_pair), sum_by_case(np.where(is_pair, error, 0))
    is_shared = (count > 0).all(axis=0)
    if not is_shared.any():
        return None
    our_error, their_error = total / np.maximum(count, 1) * is_shared
    case_horizon = horizon[case_starts]
    horizon_starts = run_starts(case_horizon)
    by_horizon = np.add.reduceat(np.stack([is_shared, our_error, their_error]), horizon_starts, axis=2)
    return _Sums(case_horizon[horizon_starts], by_horizon)
