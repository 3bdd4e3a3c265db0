"""When each active series was last heard, and how long its silence may last."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.core.arrays import Bools, Floats, Ints
from pipeline.core.clock import HOUR, MINUTE
from pipeline.engine import Engine, Series

_AFTER_ONE_GAP = 25 * HOUR
"""The least silence allowed after one gap, which may be short by chance, as after a first fetch."""


@dataclass(frozen=True)
class Presence:
    """The readings, or one model's forecasts, across all shards. Arrays have a column for each sensor."""

    sensors: list[str]
    newest: Ints
    usual_gap: Floats
    max_silence: Floats
    """The longest silence that is normal; NaN before a second message."""

    def overdue(self, now: int) -> Floats:
        """The age of the newest message where that is over `max_silence`, else NaN."""
        age = now - self.newest
        return np.where(age > self.max_silence, age, np.nan)

    def all_overdue(self, now: int) -> float:
        """The same for the newest message of all, against the median `max_silence`."""
        known = self.max_silence[~np.isnan(self.max_silence)]
        age = now - int(self.newest.max(initial=0))
        return age if len(known) and age > np.median(known) else np.nan


@dataclass(frozen=True)
class ForecastPresence(Presence):
    last_issued: Ints
    """Shaped (variables, sensors), like the next two."""
    last_valid: Ints
    variable_active: Bools


def max_forecast_silence(gap: Floats) -> Floats:
    return 2 * gap + 10 * MINUTE


def reading_presence(engine: Engine, now: int, sensors: Collection[str] | None = None) -> Presence:
    columns = _Columns([shard.series(now) for shard in engine.sensor_shards(sensors)], sensors)
    gap = columns["usual_gap"]
    max_silence = columns.with_allowance(np.maximum(3 * gap, 15 * MINUTE))
    return Presence(columns.sensors, columns["newest"], gap, max_silence)


def forecast_presence(
    engine: Engine, model: str, now: int, sensors: Collection[str] | None = None
) -> ForecastPresence:
    columns = _Columns([shard.series(now) for shard in engine.forecast_shards(model, sensors)], sensors)
    gap, shape = columns["usual_gap"], (len(engine.variables), len(columns.sensors))
    return ForecastPresence(
        columns.sensors,
        columns["newest"],
        gap,
        columns.with_allowance(max_forecast_silence(gap)),
        *(columns[name].reshape(shape) for name in ("last_issued", "last_valid", "variable_active")),
    )


class _Columns:
    """Joins the active slots of several shards."""

    def __init__(self, shards: Sequence[Series], wanted: Collection[str] | None) -> None:
        self.sensors: list[str] = []
        self._shards = []
        for series in shards:
            slots = np.flatnonzero(series.active)
            names = [series.names[slot] for slot in slots.tolist()]
            if wanted is not None:
                is_wanted = [name in wanted for name in names]
                slots, names = slots[is_wanted], list(compress(names, is_wanted))
            self.sensors += names
            self._shards.append((series, slots))

    def __getitem__(self, field: str) -> NDArray[Any]:
        parts = [getattr(series, field)[..., slots] for series, slots in self._shards]
        return np.concatenate(parts, axis=-1) if parts else np.empty(0, np.int64)

    def with_allowance(self, max_silence: Floats) -> Floats:
        return np.where(self["gaps"] == 1, np.maximum(max_silence, _AFTER_ONE_GAP), max_silence)
