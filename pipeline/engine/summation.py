"""Sums one shard's pairs over ranges of time. Windows, periods, slices and versions all come from here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from operator import call

import numpy as np

from pipeline.core.arrays import Bools, Ints, groups
from pipeline.core.batches import Names
from pipeline.core.spans import LENGTHS
from pipeline.core.work import Work, consume_in_thread, finish
from pipeline.engine.api import Deployment, Pairs, Slices
from pipeline.engine.cells import Cells
from pipeline.engine.forecast_shard import Pairer
from pipeline.engine.rollups import DueCells
from pipeline.engine.scores import Totals
from pipeline.engine.span_cache import SHORTEST_STORED, Arrays, SpanCache
from pipeline.engine.sums import Accumulator, Sums, count_due, merge

SliceLabel = str | int | None

SMALLEST_LEAF = 1024
"""Below this many points, summing a span costs only its overhead."""
_BASELINES = 2
_SAMPLE_POINTS = 50_000
_NO_GROUP = -1


class Summation:
    """Computes sums that can be merged with each other, because they share one numbering of cells.

    It keeps the step and the pairing rules that it was made with. If those change, a new one is needed.
    """

    def __init__(self, pairer: Pairer) -> None:
        self.pairer, self.rules, self.cells = pairer, pairer.rules, Cells()
        settings = pairer.context.settings
        self._thresholds = np.array([one.threshold for one in settings.variables.values()])
        self._events = [
            (list(settings.variables).index(one.variable), one) for one in settings.events.values()
        ]
        name = f"sums {pairer.sensors.number} {pairer.model}"
        self.spans = SpanCache[Sums | None](name, pairer.points, self, pairer.context.history)

    def sum(self, start: int, end: int, *bases: Sums | None) -> Sums | None:
        """The sums of a range, computed from its pairs and merged with the `bases`."""
        return finish(self.compute(start, end, None, bases))

    def ideal_leaf(self, first: int, last: int, points: int) -> float:
        """The length of time that holds about one point for each cell (a leaf; see `windows`)."""
        if not len(self.cells):
            # Nothing has been summed yet, so count the cells in a sample of the newest points.
            sample_start = max(last - (last - first) * _SAMPLE_POINTS // points, first) - 1
            for pairs in self.pairer.pairs(sample_start, last, rules=self.rules):
                self.cells.number(pairs.sensor.codes, pairs.horizon)
        rows = points + self.pairer.sensors.readings.count(first, last) // 4
        return max((last - first) * max(len(self.cells), SMALLEST_LEAF) / rows, 1)

    def over_period(
        self, start: int, end: int, by: Slices | Sequence[Deployment] | None, slots: Bools | None
    ) -> Work[dict[SliceLabel, Sums | None]]:
        """The sums of each slice. Slices that are long enough come from the history's cached spans."""
        if not isinstance(by, Slices | None):
            return (yield from self._grouped(start, end, range(len(by)), partial(_deployment_of, by), slots))
        points, has_stored_spans = self.pairer.points, bool(self.pairer.context.history)
        start, end = points.bounds(start, end) if has_stored_spans else (start, end)
        bounds = by.bounds if by else np.array([start, end])
        labels: Sequence[SliceLabel] = by.labels if by else [None]
        start, end = max(start, int(bounds[0])), min(end, int(bounds[-1]))
        if has_stored_spans and (extent := points.extent(start, end)):
            block = max(block_for(nearest_length(self.ideal_leaf(*extent))), SHORTEST_STORED)
            # For slices that are shorter than a block, one pass over the pairs is quicker.
            if np.median(np.diff(bounds)) >= block:
                return (yield from self._from_spans(bounds.clip(start, end), labels, block, slots))
        distinct = {label: code for code, label in enumerate(dict.fromkeys(labels))}
        codes = np.array([distinct[label] for label in labels], np.int64)
        return (
            yield from self._grouped(start, end, list(distinct), partial(_slice_of, bounds, codes), slots)
        )

    def due_cells(self, sums: Sums | None, slots: Bools | None) -> DueCells | None:
        """The totals of the cells that have points due, of these slots or all."""
        if sums is None:
            return None
        cells, pairer = self.cells, self.pairer
        wanted = np.zeros(len(cells), bool)
        wanted[: sums.shape[2]] = count_due(sums).any(axis=0)
        if slots is not None:
            wanted &= slots[cells.slot]
        if not len(order := cells.order[wanted[cells.order]]):
            return None
        if not np.array_equal(order, np.arange(sums.shape[2])):
            sums = sums.take(order, axis=2)
        settings = pairer.context.settings
        events = {name: row for name, (row, _) in zip(settings.events, self._events, strict=True)}
        totals = Totals.of(sums, settings.model(pairer.model), events)
        return DueCells(Names(list(pairer.sensors.names), cells.slot[order]), cells.horizon[order], totals)

    # The methods of an `Aggregate`, which the span cache calls.

    def compute(
        self, start: int, end: int, slots: Bools | None, bases: Sequence[Sums | None] = ()
    ) -> Work[Sums | None]:
        accumulator = Accumulator(self._thresholds, bases, self._events)
        for pairs in self._pairs(start, end, slots):
            self._addition(accumulator, pairs)()
            yield
        return accumulator.sums

    def merge(self, parts: Sequence[Sums | None]) -> Sums | None:
        return merge(*parts)

    def fingerprints(self, start: int, end: int) -> tuple[int, Ints]:
        return self.pairer.fingerprints(start, end, self.rules)

    def pack(self, total: Sums | None) -> Arrays:
        """The slot, the horizon and the sums of each cell. Cell numbers differ between summations."""
        if total is None:
            return []
        due = np.flatnonzero(count_due(total).any(axis=0))
        sums = total if len(due) == total.shape[2] else total.take(due, axis=2)
        return [self.cells.slot[due].astype(np.uint16), self.cells.horizon[due].astype(np.uint32), sums]

    def unpack(self, arrays: Arrays, slots: Bools) -> Sums | None:
        if not arrays or not (wanted := slots[arrays[0]]).any():
            return None
        slot, horizon, packed = arrays if wanted.all() else (array[..., wanted] for array in arrays)
        cell = self.cells.number(slot.astype(np.int64), horizon.astype(np.int64))
        if np.array_equal(cell, np.arange(len(cell))):
            return packed
        sums = np.zeros((*packed.shape[:2], len(self.cells)))
        sums[:, :, cell] = packed
        return sums

    def _from_spans(
        self, bounds: Ints, labels: Sequence[SliceLabel], block: int, slots: Bools | None
    ) -> Work[dict[SliceLabel, Sums | None]]:
        sums: dict[SliceLabel, Sums | None] = {}
        for label, (low, high) in zip(labels, pairwise(bounds.tolist()), strict=True):
            if low < high:
                sums[label] = merge(sums.get(label), (yield from self.spans.total(low, high, block, slots)))
        return sums

    def _grouped(
        self,
        start: int,
        end: int,
        labels: Sequence[SliceLabel],
        group_of: Callable[[Pairs], Ints],
        slots: Bools | None,
    ) -> Work[dict[SliceLabel, Sums | None]]:
        """The sums of each group, in one pass. `group_of` gives each point's index in `labels`.

        A second thread sums each piece while this one pairs the next. It takes the pieces in order, so the
        result is always the same.
        """
        accumulators = [Accumulator(self._thresholds, (), self._events) for _ in labels]

        def additions() -> Iterator[Callable[[], None]]:
            for pairs in self._pairs(start, end, slots):
                for group, rows in groups(group_of(pairs)):
                    if group != _NO_GROUP:
                        is_all = len(rows) == len(pairs.valid)
                        yield self._addition(accumulators[group], pairs if is_all else _select(pairs, rows))

        yield from consume_in_thread(call, additions())
        return {label: accumulator.sums for label, accumulator in zip(labels, accumulators, strict=True)}

    def _pairs(self, start: int, end: int, slots: Bools | None) -> Iterator[Pairs]:
        return self.pairer.pairs(start, end, slots, _BASELINES, self.rules, ordered=False)

    def _addition(self, accumulator: Accumulator, pairs: Pairs) -> Callable[[], None]:
        """A call that adds the pairs. It uses nothing of the engine, so any thread may make it."""
        cell = self.cells.number(pairs.sensor.codes, pairs.horizon)
        columns = pairs.forecast, pairs.observed, pairs.baselines, pairs.quantiles, pairs.late
        return partial(accumulator.add, cell, len(self.cells), *columns)


def nearest_length(ideal: float) -> int:
    """The aligned span length that is nearest by ratio."""
    return min(LENGTHS, key=lambda length: abs(np.log(length / ideal)))


def block_for(leaf: int) -> int:
    """The shortest span that is worth caching on its own: some dozens of points for each cell."""
    return LENGTHS[min(LENGTHS.index(leaf) + 2, len(LENGTHS) - 1)]


def _slice_of(bounds: Ints, codes: Ints, pairs: Pairs) -> Ints:
    """For each point, the code of the slice that holds its valid time."""
    first, last = bounds.searchsorted((pairs.valid.min(), pairs.valid.max())) - 1
    if first == last:
        return np.full(len(pairs.valid), codes[first])
    later: Ints = bounds[first + 1 : last + 1].searchsorted(pairs.valid)
    return codes[first:][later]


def _deployment_of(deployments: Sequence[Deployment], pairs: Pairs) -> Ints:
    """For each point, the index of the deployment that issued it, or _NO_GROUP."""
    found = np.full(len(pairs.issued), _NO_GROUP)
    used = {pairs.version.texts[code]: code for code in pairs.version.used()}
    for place, (version, first, last) in enumerate(deployments):
        if version in used:
            was_running = (first <= pairs.issued) & (pairs.issued <= last)
            found[was_running & (pairs.version.codes == used[version])] = place
    return found


def _select(pairs: Pairs, rows: Ints) -> Pairs:
    """These rows of the pairs, for summing only: the columns that sums do not use are left whole."""
    return replace(
        pairs,
        sensor=pairs.sensor[rows],
        horizon=pairs.horizon[rows],
        forecast=pairs.forecast.take(rows, axis=1),
        quantiles=pairs.quantiles.of_points(rows),
        late=pairs.late[rows],
        observed=pairs.observed.take(rows, axis=1),
        baselines=[baseline.take(rows, axis=1) for baseline in pairs.baselines],
    )
