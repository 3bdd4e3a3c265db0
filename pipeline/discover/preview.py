"""What the service would keep of one message: decoded, then put through the engine's own checks."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from msgspec.structs import replace

from pipeline.core.batches import Batch, Forecasts, Readings
from pipeline.core.clock import BEGINNING, format_time
from pipeline.core.drops import Reason
from pipeline.core.facts import NO_VALUE, Forecast, Reading
from pipeline.core.timestamps import LATEST
from pipeline.decode import Decoded
from pipeline.engine import Corrections, out_of_range, screen
from pipeline.settings import Settings


@dataclass
class Preview:
    readings: list[dict[str, Any]] = field(default_factory=list)
    forecasts: list[dict[str, Any]] = field(default_factory=list)
    dropped: dict[Reason, str] = field(default_factory=dict)
    """With what was seen, where that is known."""
    unavailable: list[str] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    corrected_by: list[int] = field(default_factory=list)
    """The places of those rules in the settings."""

    def as_json(self) -> dict[str, Any]:
        usual = {"readings": self.readings, "forecasts": self.forecasts, "dropped": list(self.dropped)}
        return usual | {key: items for key, items in vars(self).items() if items and key not in usual}

    def lines(self) -> list[str]:
        """In words. They hold the user's text, so escape them on output."""
        lines = []
        for reading in self.readings:
            values = [
                f"{x} {y:g}" for x, y in reading.items() if x not in ("sensor", "time") and y is not None
            ]
            lines.append(f"reading of {reading['sensor']} {_when(reading['time'])}: {', '.join(values)}")
        for forecast in self.forecasts:
            times = [point["time"] for point in forecast["points"]]
            first, last = times[0], times[-1]
            span = f"{len(times)} points from {first} to {last}" if times[1:] else f"1 point, {first}"
            issued = _when(forecast["issued"])
            lines.append(f"forecast by {forecast['model']} for {forecast['sensor']}, issued {issued}: {span}")
        for reason, detail in self.dropped.items():
            lines.append(f"dropped as {reason}{detail and f' ({detail})'}: {reason.remedy}")
        lines += [f"{series} is unavailable, which ends a held value" for series in self.unavailable]
        lines += [f"corrections[{place}] has been applied" for place in self.corrected_by]
        return lines + [f"passed over: {', '.join(self.passed_over)}"] * bool(self.passed_over)


def preview_of(decoded: Decoded, settings: Settings, received: int, oldest: int = BEGINNING) -> Preview:
    preview = Preview(dropped={drop.reason: drop.detail for drop in decoded.drops})
    preview.passed_over = sorted(decoded.passed_over)
    if readings := [fact for fact in decoded.facts if isinstance(fact, Reading)]:
        _preview_readings(readings, settings, received, oldest, preview)
    for fact in decoded.facts:
        if isinstance(fact, Forecast):
            _preview_forecast(fact, settings, received, oldest, preview)
    return preview


def _preview_readings(
    facts: list[Reading], settings: Settings, wall: int, oldest: int, preview: Preview
) -> None:
    stamped = [replace(fact, time=wall) if fact.time is None else fact for fact in facts]
    for fact in facts:
        preview.unavailable += [f"{x} of {fact.sensor}" for x, y in fact.values.items() if y == NO_VALUE]
    for part in _admitted(Readings.of(stamped, settings.variables), settings, wall, oldest, preview):
        if (is_outside := out_of_range(part.values, settings)).any():
            preview.dropped.setdefault(Reason.OUT_OF_RANGE, "")
        columns = np.where(is_outside, np.nan, part.values).T.tolist()
        for fact, sensor, column in zip(facts, part.sensor.tolist(), columns, strict=True):
            if any(map(math.isfinite, column)):
                preview.readings.append(
                    {"sensor": sensor, "time": _iso(fact.time)} | _named(settings, column)
                )


def _preview_forecast(fact: Forecast, settings: Settings, wall: int, oldest: int, preview: Preview) -> None:
    # Without an issue time, what is past depends on when the document comes, so every point is listed.
    issued = min(wall, min(fact.times or [LATEST]) - 1) if fact.issued is None else fact.issued
    batch = Forecasts.of([replace(fact, issued=issued)], settings.variables)
    version = {"version": fact.version} if fact.version else {}
    for part in _admitted(batch, settings, wall, oldest, preview):
        if points := _points(part.with_values(part.values), settings):
            heading = {
                "model": part.model.texts[0],
                "sensor": part.sensor.texts[0],
                "issued": _iso(fact.issued),
            }
            preview.forecasts.append(heading | version | {"points": points})


def _admitted(batch: Batch, settings: Settings, wall: int, oldest: int, preview: Preview) -> list[Batch]:
    """Screened and corrected, with a part for each name."""
    receipt = screen(batch, settings, wall, oldest)
    preview.dropped = dict.fromkeys(receipt.dropped, "") | preview.dropped
    corrections: Corrections = Corrections(settings.corrections, settings.units)
    parts = corrections.apply(receipt.batch)
    preview.corrected_by = sorted({*preview.corrected_by, *corrections.matched})
    return parts


def _points(kept: Forecasts, settings: Settings) -> list[dict[str, Any]]:
    points = []
    levels, layers = kept.quantiles.layers()
    by_point = kept.values.T.tolist(), layers.transpose(2, 0, 1).tolist()
    for time, values, bands in zip(kept.valid.tolist(), *by_point, strict=True):
        point: dict[str, Any] = {"time": _iso(min(time, LATEST)), **_named(settings, values)}
        if bands:
            point["quantiles"] = {str(x): _named(settings, y) for x, y in zip(levels, bands, strict=True)}
        points.append(point)
    return points


def _named(settings: Settings, values: list[float]) -> dict[str, float | None]:
    return {x: y if math.isfinite(y) else None for x, y in zip(settings.variables, values, strict=True)}


def _iso(time: int | None) -> str | None:
    return None if time is None else format_time(time)


def _when(time: str | None) -> str:
    return f"at {time}" if time else "on arrival"
