"""The sums from which every score follows, for each variable and cell (a sensor at one horizon).

Sums are only ever merged, never subtracted, so a wild value leaves no trace once its span has gone.
Second moments are kept about the mean, and merged by Chan's formula. An error is forecast - observed.
"""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints

Sums = Floats
"""Shaped (fields, variables, cells). Cells that are missing at the end are empty."""


class Field(IntEnum):
    DUE = 0
    NONFINITE = 1
    PAIRS = 2
    ERROR = 3
    OBSERVED = 4
    ERROR_SPREAD = 5
    OBSERVED_SPREAD = 6
    ABSOLUTE_ERROR = 7
    SQUARED_LOG_ERROR = 8
    HITS = 9
    # Squared errors of the model and of a baseline, over the pairs that they share.
    BESIDE_PERSISTENCE = 10
    PERSISTENCE = 11
    BESIDE_DAILY = 12
    DAILY = 13
    # Held only for a model that sends quantiles.
    QUANTILE_PAIRS = 14
    PINBALL = 15
    INTERVALS = 16
    COVERED = 17
    WIDTH = 18
    NOMINAL = 19


_TOTALS = slice(Field.ERROR, Field.OBSERVED + 1)
_SPREADS = slice(Field.ERROR_SPREAD, Field.OBSERVED_SPREAD + 1)


class Accumulator:
    """Adds points to a merged copy of some sums. A term that does not count goes to a spare cell."""

    def __init__(
        self, bases: Sequence[Sums | None], cells: int, thresholds: Floats, levels: Sequence[float] = ()
    ) -> None:
        fields, variables = len(Field) if levels else Field.QUANTILE_PAIRS, len(thresholds)
        self._thresholds, self._levels = thresholds[:, None], np.array(levels)[:, None, None]
        self._offsets, self._spare = (np.arange(variables) * cells)[:, None], variables * cells
        self._flat = np.empty((fields, self._spare + 1))
        self._flat[:, -1] = 0
        self.sums: Sums = self._flat[:, :-1].reshape(fields, variables, cells)
        _merge_into(self.sums, [base for base in bases if base is not None])

    @np.errstate(all="ignore")
    def add(self, cell: Ints, forecast: Floats, observed: Floats, baselines: Sequence[Floats] = ()) -> None:
        """`forecast` has a layer for itself, then for the first few levels. The baselines are used up."""
        self._index = cell + self._offsets
        value = forecast[0]
        error = value - observed
        paired = np.isfinite(error)
        pairs = self._where(paired)
        self._add(Field.DUE, self._where(value == value))
        if (nonfinite := value == np.inf).any():
            self._add(Field.NONFINITE, self._where(nonfinite))
        self._add_moments(pairs, error, observed)
        absolute = np.abs(error)
        self._add(Field.ABSOLUTE_ERROR, pairs, absolute)
        self._add(Field.HITS, pairs, (absolute < self._thresholds).astype(float))
        # A value of -1 or less makes this NaN or infinite, and so undefined, for just as long as it is held.
        self._add(Field.SQUARED_LOG_ERROR, pairs, _squared_gap(np.log1p(value), np.log1p(observed)))

        squared = np.square(error, out=absolute)
        fields = (Field.BESIDE_PERSISTENCE, Field.PERSISTENCE), (Field.BESIDE_DAILY, Field.DAILY)
        for baseline, (ours, theirs) in zip(baselines, fields, strict=False):
            shared = self._where(paired & (baseline == baseline))
            self._add(ours, shared, squared)
            self._add(theirs, shared, _squared_gap(baseline, observed))
        if len(forecast) > 1:
            self._add_quantiles(forecast[1:], observed, paired)

    def _add_moments(self, pairs: Ints, error: Floats, observed: Floats) -> None:
        """The spread so far moves to the new mean, and the new terms are taken about that."""
        flat = self._flat
        held = flat[Field.PAIRS].copy()
        old_means = flat[_TOTALS] / np.maximum(held, 1)
        self._add(Field.PAIRS, pairs)
        self._add(Field.ERROR, pairs, error)
        self._add(Field.OBSERVED, pairs, observed)
        means = flat[_TOTALS] / np.maximum(flat[Field.PAIRS], 1)
        shift = _squared_gap(old_means, means)
        shift *= held
        flat[_SPREADS] += shift
        self._add(Field.ERROR_SPREAD, pairs, _squared_gap(means[0].take(pairs), error.ravel()))
        self._add(Field.OBSERVED_SPREAD, pairs, _squared_gap(means[1].take(pairs), observed.ravel()))

    def _add_quantiles(self, quantiles: Floats, observed: Floats, paired: Bools) -> None:
        """A point's pinball loss is the mean over its levels; its interval spans the outermost two."""
        levels, given = self._levels[: len(quantiles)], np.isfinite(quantiles)
        count = given.sum(axis=0)
        miss = observed - quantiles
        loss = np.maximum(levels * miss, (levels - 1) * miss).sum(axis=0, where=given) / count
        scored = self._where(paired & (count > 0))
        self._add(Field.QUANTILE_PAIRS, scored)
        self._add(Field.PINBALL, scored, loss)

        outermost = np.stack(
            [np.where(given, levels, 1).argmin(axis=0), np.where(given, levels, 0).argmax(axis=0)]
        )
        low, high = np.take_along_axis(quantiles, outermost, axis=0)
        intervals = self._where(paired & (count > 1))
        self._add(Field.INTERVALS, intervals)
        self._add(Field.COVERED, intervals, ((low <= observed) & (observed <= high)).astype(float))
        self._add(Field.WIDTH, intervals, np.abs(high - low))
        self._add(Field.NOMINAL, intervals, np.diff(levels.ravel()[outermost], axis=0))

    def _where(self, counts: Bools) -> Ints:
        return (self._index if counts.all() else np.where(counts, self._index, self._spare)).ravel()

    def _add(self, field: Field, index: Ints, terms: Floats | float = 1.0) -> None:
        np.add.at(self._flat[field], index, terms if isinstance(terms, float) else terms.ravel())


def _squared_gap(scratch: Floats, other: Floats) -> Floats:
    """(scratch - other) squared, written over `scratch`."""
    scratch -= other
    scratch *= scratch
    return scratch


def merge(*parts: Sums | None) -> Sums | None:
    """The sums of several sets of points; None stands for no points. No argument is changed."""
    given = [part for part in parts if part is not None]
    if len(given) < 2:
        return given[0] if given else None
    merged = np.empty(max(part.shape for part in given))
    _merge_into(merged, given)
    return merged


def _merge_into(merged: Sums, parts: Sequence[Sums]) -> None:
    held = parts[0].shape[2] if parts else 0
    merged[:, :, :held], merged[:, :, held:] = parts[0] if parts else 0, 0
    for part in parts[1:]:
        total = merged[:, :, : part.shape[2]]
        count, added = total[Field.PAIRS], part[Field.PAIRS]
        apart = _squared_gap(total[_TOTALS] * added, part[_TOTALS] * count)
        apart /= np.maximum(count * added * (count + added), 1)
        total += part
        total[_SPREADS] += apart
