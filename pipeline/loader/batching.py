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
    """Each batch, with the index of the entry that each of its rows came from."""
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
    """Times are cut to the minute, so the engine keeps one offset a minute and drops the rest as repeats."""
    rows = [(*note, delivery.arrived) for delivery in deliveries for note in delivery.clock_offsets]
    sensors = Names.of([sensor for sensor, _, _ in rows])
    minutes = np.array([arrived - arrived % MINUTE for _, _, arrived in rows], np.int64)
    return Readings(sensors, minutes, np.array([[offset for _, offset, _ in rows]], float))
