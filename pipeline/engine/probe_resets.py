"""A DS18B20 probe reads exactly 85 °C after it has lost power. Such a reading is not scored.

An 85 is taken for a reset if it is the sensor's first reading in three hours, or if the last other value in
that time was under 60 °C. Only earlier readings decide, so a new reading never changes an older one.
"""

from collections.abc import Sequence

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints
from pipeline.core.clock import HOUR
from pipeline.core.spans import Span
from pipeline.core.units import convert, is_convertible
from pipeline.engine.keys import key_of
from pipeline.engine.timeline import Columns, Timeline
from pipeline.settings import Settings

RESET_LOOK_BACK = 3 * HOUR
_RESET, _HOT = 85.0, 60.0


class Observations:
    """The readings that may be scored."""

    def __init__(self, readings: Timeline, settings: Settings) -> None:
        self._readings, self._row = readings, list(settings.variables).index("temperature")
        unit = settings.variables["temperature"].unit
        is_known = is_convertible("celsius", unit)
        self._reset, self._hot = (convert(x, "celsius", unit) if is_known else np.nan for x in (_RESET, _HOT))

    def within(self, spans: Sequence[Span]) -> Columns:
        """As `Timeline.within`, with NaN in place of the resets."""
        time, slot, values = self._readings.within(spans)
        if len(rows := np.flatnonzero(values[self._row] == self._reset)):
            values = values.copy()
            values[self._row, rows[self._are_resets(slot[rows], time[rows])]] = np.nan
        return time, slot, values

    def _are_resets(self, slot: Ints, time: Ints) -> Bools:
        past_time, past_slot, past = self._readings.within(self._readings.around(time, RESET_LOOK_BACK, 0))
        past_keys, temperature = key_of(past_slot, past_time), past[self._row]

        def previous(among: Bools) -> Floats:
            """The last of these temperatures within the look-back before each time; NaN if none."""
            order = np.flatnonzero(among)[np.argsort(past_keys[among])]
            last = past_keys[order].searchsorted(key_of(slot, time))
            first = past_keys[order].searchsorted(key_of(slot, time - RESET_LOOK_BACK))
            return np.where(last > first, np.append(np.nan, temperature[order])[last], np.nan)

        is_number = np.isfinite(temperature)
        is_first = np.isnan(previous(is_number))
        follows_cool = previous(is_number & (temperature != self._reset)) < self._hot
        return np.asarray(is_first | follows_cool)
