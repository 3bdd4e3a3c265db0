"""Gathers the facts of many messages into few batches, remembering which message each row came from."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from pipeline.core.arrays import Ints
from pipeline.core.batches import Forecasts, Names, Readings
from pipeline.core.clock import MINUTE
from pipeline.core.facts import Forecast, Reading
from pipeline.store.records import Delivery, Entry, Units

_VALUES_PER_BATCH = 1 << 19


def batches_of(entries: Sequence[Entry], units: Units) -> Iterator[tuple[Readings | Forecasts, Ints]]:
    """Each batch with the number of the entry behind each of its rows."""
    facts = [fact for entry in entries for fact in entry.facts]
    origins = np.arange(len(entries)).repeat([len(entry.facts) for entry in entries])
    readings = [fact for fact in facts if type(fact) is Reading]
    is_reading = np.array([type(fact) is Reading for fact in facts], bool)
    if readings:
        yield Readings.of(readings, units), origins[is_reading]
    forecasts, origins = [fact for fact in facts if type(fact) is Forecast], origins[~is_reading]
    for rows in _alike(forecasts):
        yield Forecasts.of([forecasts[row] for row in rows], units), origins[rows]


def clock_offsets_of(deliveries: Sequence[Delivery]) -> Readings:
    """One a minute is kept of each sensor's."""
    rows = [(*note, delivery.arrived) for delivery in deliveries for note in delivery.clock_offsets]
    minutes = np.array([arrived - arrived % MINUTE for _, _, arrived in rows], np.int64)
    return Readings(Names.of([row[0] for row in rows]), minutes, np.array([[row[1] for row in rows]], float))


def _alike(forecasts: Sequence[Forecast]) -> Iterator[list[int]]:
    """Every point of a batch has room for all its quantile levels, so a model with quantiles goes alone.

    A model's forecasts keep their order, since the first value stands.
    """
    banded = {fact.model for fact in forecasts if fact.quantiles}
    if plain := [row for row, fact in enumerate(forecasts) if fact.model not in banded]:
        yield plain
    by_model = defaultdict(list)
    for row, fact in enumerate(forecasts if banded else ()):
        if fact.model in banded:
            by_model[fact.model].append(row)
    for rows in by_model.values():
        first, points, levels = 0, 0, set[float]()
        for index, fact in enumerate(forecasts[row] for row in rows):
            size = len(next(iter(fact.values.values())))
            own = set[float]().union(*(fact.quantiles or {}).values())
            if points and (points + size) * len(levels | own) > _VALUES_PER_BATCH:
                yield rows[first:index]
                first, points, levels = index, 0, set()
            points, levels = points + size, levels | own
        yield rows[first:]
