"""The sums from which every score follows, for each variable and cell (a sensor at one horizon).

Sums are only ever merged, never subtracted, so a wild value leaves no trace once its span has gone.
Second moments are kept about the mean, and merged by Chan's formula. An error is forecast - observed.
"""

from collections.abc import Sequence
from enum import IntEnum, auto

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints, run_starts
from pipeline.core.quantiles import Quantiles
from pipeline.settings import Event

Sums = Floats
"""Shaped (fields, variables, cells). Fields and cells that are missing at the end are 0."""


class Field(IntEnum):
    LARGEST_ERROR = 0
    """The only field that merges as a maximum. All later ones are added."""
    PAIRS = auto()
    ERROR = auto()
    OBSERVED = auto()
    ERROR_SPREAD = auto()
    """A spread is a sum of squared deviations from the mean."""
    OBSERVED_SPREAD = auto()
    ABSOLUTE_ERROR = auto()
    SQUARED_LOG_ERROR = auto()
    WITHIN_THRESHOLD = auto()
    # Squared errors of the model and of a baseline, over the pairs that they share.
    MODEL_VS_PERSISTENCE = auto()
    PERSISTENCE = auto()
    MODEL_VS_DAILY = auto()
    DAILY = auto()
    # Held only where some points are due but not paired. Nonfinite and late points are among those.
    UNPAIRED = auto()
    NONFINITE = auto()
    LATE = auto()
    # Held only where points have quantiles.
    QUANTILE_PAIRS = auto()
    PINBALL = auto()
    INTERVALS = auto()
    COVERED = auto()
    WIDTH = auto()
    NOMINAL = auto()
    CROSSED = auto()


EVENT_COUNTS = ("hits", "misses", "false_alarms")
"""Each event has a field for each of these, after all the others."""


def event_fields(event: int) -> range:
    first = len(Field) + event * len(EVENT_COUNTS)
    return range(first, first + len(EVENT_COUNTS))


_TOTALS = slice(Field.ERROR, Field.OBSERVED + 1)
_SPREADS = slice(Field.ERROR_SPREAD, Field.OBSERVED_SPREAD + 1)
_BASELINES = (Field.MODEL_VS_PERSISTENCE, Field.PERSISTENCE), (Field.MODEL_VS_DAILY, Field.DAILY)


def field_of(sums: Sums, field: Field) -> Floats:
    return sums[field] if field < len(sums) else np.zeros(sums.shape[1:])


def count_due(sums: Sums) -> Floats:
    pairs: Floats = sums[Field.PAIRS]
    return pairs + sums[Field.UNPAIRED] if len(sums) > Field.UNPAIRED else pairs


class Accumulator:
    """Adds points to a merged copy of the `bases`, which stay unchanged.

    The sums are held flat, with one spare column at the end. A term that must not count is added to that
    column, which saves filtering each array of terms.
    """

    def __init__(
        self, thresholds: Floats, bases: Sequence[Sums | None] = (), events: Sequence[tuple[int, Event]] = ()
    ) -> None:
        """Each event comes with the index of its variable."""
        self._thresholds, self._events = thresholds[:, None], events
        self._bases = [base for base in bases if base is not None]
        self._sums: Sums | None = None

    @property
    def sums(self) -> Sums | None:
        """None if there were neither points nor sums to begin with."""
        return merge(*self._bases) if self._sums is None else self._sums

    @np.errstate(all="ignore")
    def add(
        self,
        cell: Ints,
        cells: int,
        forecast: Floats,
        observed: Floats,
        baselines: Sequence[Floats] = (),
        quantiles: Quantiles | None = None,
        late: Bools | None = None,
    ) -> None:
        """`cell` is each point's cell, and `cells` is how many cells exist. Overwrites `baselines`."""
        error = forecast - observed
        paired = np.isfinite(error)
        unpaired = ~(paired | np.isnan(forecast))
        has_unpaired = unpaired.any()
        fields: int = Field.QUANTILE_PAIRS if has_unpaired else Field.UNPAIRED
        if quantiles or self._events:
            fields = len(Field) + len(self._events) * len(EVENT_COUNTS)
        self._make_room(fields, cells)
        self._index: Ints = cell + self._offsets
        if has_unpaired:
            self._add(Field.UNPAIRED, self._index[unpaired])
            self._add(Field.NONFINITE, self._index[forecast == np.inf])
            if late is not None:
                self._add(Field.LATE, self._index[unpaired & late])
        pairs = self._where(paired)
        self._add_moments(pairs, error, observed)
        absolute = np.abs(error)
        self._add(Field.ABSOLUTE_ERROR, pairs, absolute)
        np.maximum.at(self._flat[Field.LARGEST_ERROR], pairs, absolute.ravel())
        self._add(Field.WITHIN_THRESHOLD, pairs, (absolute < self._thresholds).astype(float))
        # A value of -1 or less makes this sum NaN or infinite, so any range that holds it has no RMSLE.
        self._add(Field.SQUARED_LOG_ERROR, pairs, _squared_difference(np.log1p(forecast), np.log1p(observed)))

        squared = np.square(error, out=absolute)
        for baseline, (ours, theirs) in zip(baselines, _BASELINES, strict=False):
            if (is_shared := paired & ~np.isnan(baseline)).any():
                self._add(ours, shared := self._where(is_shared), squared)
                self._add(theirs, shared, _squared_difference(baseline, observed))
        self._add_events(forecast, observed, paired)
        if quantiles:
            self._add_quantiles(quantiles, observed, paired)

    def _make_room(self, fields: int, cells: int) -> None:
        """Allocate the sums, or enlarge them, and merge in what has been summed so far."""
        if self._sums is not None:
            if fields <= len(self._sums) and cells <= self._sums.shape[2]:
                return
            self._bases = [self._sums]
        variables = len(self._thresholds)
        fields, _, cells = _largest([(fields, variables, cells), *(base.shape for base in self._bases)])
        self._offsets, self._spare = (np.arange(variables) * cells)[:, None], variables * cells
        self._flat = np.empty((fields, self._spare + 1))
        self._flat[:, -1] = 0
        self._sums = self._flat[:, :-1].reshape(fields, variables, cells)
        _merge_into(self._sums, self._bases)
        self._bases = []

    def _add_moments(self, pairs: Ints, error: Floats, observed: Floats) -> None:
        """Update the counts and totals, shift the spreads to the new means, then add the new deviations."""
        flat = self._flat
        old_count = flat[Field.PAIRS].copy()
        old_means = flat[_TOTALS] / np.maximum(old_count, 1)
        self._add(Field.PAIRS, pairs)
        self._add(Field.ERROR, pairs, error)
        self._add(Field.OBSERVED, pairs, observed)
        means = flat[_TOTALS] / np.maximum(flat[Field.PAIRS], 1)
        shift = _squared_difference(old_means, means)
        shift *= old_count
        flat[_SPREADS] += shift
        self._add(Field.ERROR_SPREAD, pairs, _squared_difference(means[0].take(pairs), error.ravel()))
        self._add(Field.OBSERVED_SPREAD, pairs, _squared_difference(means[1].take(pairs), observed.ravel()))

    def _add_events(self, forecast: Floats, observed: Floats, paired: Bools) -> None:
        for number, (row, event) in enumerate(self._events):
            predicted, happened = event.occurs(forecast[row]), event.occurs(observed[row])
            outcomes = predicted & happened, happened & ~predicted, predicted & ~happened
            for field, outcome in zip(event_fields(number), outcomes, strict=True):
                self._add(field, self._index[row, outcome & paired[row]])

    def _add_quantiles(self, quantiles: Quantiles, observed: Floats, paired: Bools) -> None:
        """A point's pinball loss is the mean over its levels; its interval spans the outermost two."""
        first = run_starts(quantiles.point)
        point, level, given = quantiles.point[first], quantiles.level, np.isfinite(quantiles.values)
        miss = observed.take(quantiles.point, axis=1) - quantiles.values
        loss = np.where(given, np.maximum(level * miss, (level - 1) * miss), 0)
        count = np.add.reduceat(given, first, axis=1, dtype=np.int64)
        self._index, observed, paired = self._index[:, point], observed[:, point], paired[:, point]
        scored = self._where(paired & (count > 0))
        self._add(Field.QUANTILE_PAIRS, scored)
        self._add(Field.PINBALL, scored, np.add.reduceat(loss, first, axis=1) / count)

        entry = np.arange(len(level))
        lowest = np.minimum.reduceat(np.where(given, entry, entry[-1]), first, axis=1)
        highest = np.maximum.reduceat(np.where(given, entry, 0), first, axis=1)
        low, high = (np.take_along_axis(quantiles.values, end, axis=1) for end in (lowest, highest))
        intervals = self._where(paired & (count > 1))
        self._add(Field.INTERVALS, intervals)
        self._add(Field.COVERED, intervals, ((low <= observed) & (observed <= high)).astype(float))
        self._add(Field.WIDTH, intervals, np.abs(high - low))
        self._add(Field.NOMINAL, intervals, level[highest] - level[lowest])
        crossed = np.logical_or.reduceat(quantiles.out_of_order(), first, axis=1)
        self._add(Field.CROSSED, intervals, crossed.astype(float))

    def _where(self, included: Bools) -> Ints:
        """The flat column for each term: its cell's if it is included, else the spare one."""
        return (self._index if included.all() else np.where(included, self._index, self._spare)).ravel()

    def _add(self, field: int, index: Ints, terms: Floats | float = 1.0) -> None:
        np.add.at(self._flat[field], index, terms if isinstance(terms, float) else terms.ravel())


def _squared_difference(scratch: Floats, other: Floats) -> Floats:
    """(scratch - other) squared, written over `scratch`."""
    scratch -= other
    scratch *= scratch
    return scratch


def merge(*parts: Sums | None) -> Sums | None:
    """The sums of several sets of points; None stands for no points. No argument is changed."""
    given = [part for part in parts if part is not None]
    if len(given) < 2:
        return given[0] if given else None
    merged = np.empty(_largest([part.shape for part in given]))
    _merge_into(merged, given)
    return merged


def _largest(shapes: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    return tuple(map(max, zip(*shapes, strict=True)))


def _merge_into(merged: Sums, parts: Sequence[Sums]) -> None:
    if len(parts) > 1 and parts[0].shape == parts[1].shape == merged.shape:
        so_far = parts[0]  # the first addition fills `merged`, which saves a copy
    else:
        fields, _, cells = parts[0].shape if parts else (0, 0, 0)
        so_far, merged[fields:], merged[:, :, cells:] = merged, 0, 0
        merged[:fields, :, :cells] = parts[0] if parts else 0
    for part in parts[1:]:
        old, new = (sums[: len(part), :, : part.shape[2]] for sums in (so_far, merged))
        count, added = old[Field.PAIRS], part[Field.PAIRS]
        # Chan's term: the spread that lies between the two means.
        between = _squared_difference(old[_TOTALS] * added, part[_TOTALS] * count)
        between /= np.maximum(count * added * (count + added), 1)
        np.maximum(old[Field.LARGEST_ERROR], part[Field.LARGEST_ERROR], out=new[Field.LARGEST_ERROR])
        np.add(old[Field.PAIRS :], part[Field.PAIRS :], out=new[Field.PAIRS :])
        new[_SPREADS] += between
        so_far = merged
