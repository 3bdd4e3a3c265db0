"""Gathers the facts of many messages into few batches, remembering which message each row came from."""

from collections.abc import Iterator, Sequence

import numpy as np

from pipeline.core.arrays import Ints
from pipeline.core.batches import Forecasts, Names, Readings
from pipeline.core.clock import MINUTE
from pipeline.core.facts import Forecast, Reading
from pipeline.core.units import Units
from pipeline.store import Delivery, Entry


def batches_of(entries: Sequence[Entry], units: Units) -> Iterator[tuple[Readings | Forecasts, Ints]]:
    """Each batch with the number of the entry behind each of its rows."""
    facts = [fact for entry in entries for fact in entry.facts]
    origins = np.arange(len(entries)).repeat([len(entry.facts) for entry in entries])
    readings = [fact for fact in facts if type(fact) is Reading]
    is_reading = np.array([type(fact) is Reading for fact in facts], bool)
    if readings:
        yield Readings.of(readings, units), origins[is_reading]
    forecasts, origins = [fact for fact in facts if type(fact) is Forecast], origins[~is_reading]
    if forecasts:
        yield Forecasts.of(forecasts, units), origins


def clock_offsets_of(deliveries: Sequence[Delivery]) -> Readings:
    """One a minute is kept of each sensor's."""
    rows = [(*note, delivery.arrived) for delivery in deliveries for note in delivery.clock_offsets]
    minutes = np.array([arrived - arrived % MINUTE for _, _, arrived in rows], np.int64)
    return Readings(Names.of([row[0] for row in rows]), minutes, np.array([[row[1] for row in rows]], float))
