"""Applies the settings' corrections to batches. Stored facts pass through here each time they are read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pipeline.core.arrays import Bools, Floats
from pipeline.core.batches import Batch, Forecasts, Names, Readings
from pipeline.core.units import convert
from pipeline.settings import Correction, matches


class Trace(NamedTuple):
    """What the rules may do to the facts that came under one model and sensor."""

    names: set[tuple[str, str]]
    """The models and sensors under which they may end up."""
    rules: dict[int, Correction]
    """The rules that may select them, by their index in the settings."""


class Corrections:
    def __init__(self, rules: Sequence[Correction], units: Mapping[str, str]) -> None:
        self.rules = rules
        self.matched: set[int] = set()
        """The indexes of the rules that have selected a value so far."""
        self._units = units
        self._variables = [np.isin(list(units), rule.variables(units)) for rule in rules]

    def apply(self, batch: Batch) -> list[Batch]:
        """The corrected batch, then a copy of it for each rename that applies.

        All parts have the same shape. Each value is in at most one of them, and is NaN in the others.
        """
        parts = [batch]
        for place in range(len(self.rules)):
            parts = [changed for part in parts for changed in self._apply(place, part)]
        return parts

    def apply_to_outline(self, outline: Forecasts) -> list[Forecasts]:
        """A run of an outline has only its two ends, so it is first split where a rule starts or stops."""
        for time in {time for rule in self.rules for time in rule.period}:
            outline = _split(outline, time)
        return self.apply(outline)

    def apply_to_clock_offsets(self, batch: Readings) -> list[Readings]:
        """An offset is excluded or renamed with the reading that it was measured on."""
        stamps = batch.time + batch.values[0].astype(np.int64)
        readings = Readings(batch.sensor, stamps, np.zeros((len(self._units), len(batch))))
        return [
            Readings(
                part.sensor, batch.time, np.where(np.isnan(part.values).all(axis=0), np.nan, batch.values)
            )
            for part in self.apply(readings)
        ]

    def trace(self, model: str, sensor: str) -> Trace:
        """Follow a series through the rules by its names alone. For readings, `model` is empty."""
        trace = Trace({(model, sensor)}, {})
        for place, rule in enumerate(self.rules):
            selected = {names for names in trace.names if _may_select(rule, *names)}
            if selected:
                trace.rules[place] = rule
            if rule.rename:
                trace.names.update(
                    (model, rule.rename) if rule.sensor else (rule.rename, sensor)
                    for model, sensor in selected
                )
        return trace

    def removes(self, model: str) -> bool:
        """Whether the rules leave nothing under a model's name, whatever was stored."""
        is_removed = False
        for rule in self.rules:
            limits = rule.version, rule.sensor, rule.variable, rule.unit, rule.start, rule.end
            if rule.rename == model and not rule.sensor:
                is_removed = False
            elif rule.model and matches(rule.model, model) and all(limit is None for limit in limits):
                is_removed |= rule.exclude or bool(rule.rename)
        return is_removed

    def may_affect(self, rule: Correction, model: str, sensor: str | None, variable: str) -> bool:
        """Whether a rule may select a model's forecasts or their readings, at one sensor or at any."""
        # The rule may know the sensor by a name that a later rule changes.
        renamed = [other.sensor for other in self.rules if other.sensor and other.rename == sensor]
        is_at_sensor = sensor is None or any(matches(rule.sensor, name) for name in (sensor, *renamed))
        return is_at_sensor and matches(rule.model, model) and matches(rule.variable, variable)

    def are_joined(self, batch: Readings | Forecasts) -> Bools:
        """A mask of a corrected batch's rows whose name is a rename's target, and so may merge series."""
        joined = np.zeros(len(batch), bool)
        for rule in self.rules:
            names = batch.sensor if rule.sensor else getattr(batch, "model", None)
            if rule.rename and names:
                joined |= np.array([text == rule.rename for text in names.texts], bool)[names.codes]
        return joined

    def _selection(self, place: int, batch: Readings | Forecasts) -> Bools | None:
        """The values that a rule selects, shaped like the batch's; None if there are none."""
        rule = self.rules[place]
        if not rule.is_for("forecasts" if isinstance(batch, Forecasts) else "readings"):
            return None
        rows = _matching(rule.sensor, batch.sensor)
        if isinstance(batch, Forecasts):
            rows &= _matching(rule.model, batch.model) & _matching(rule.version, batch.version)
        if not rows.any():
            return None
        if isinstance(batch, Forecasts):
            columns, time = rows.repeat(batch.size), batch.valid
        else:
            columns, time = rows, batch.time
        start, end = rule.period
        columns &= (time >= start) & (time < end)
        selected: Bools = self._variables[place][:, None] & columns & ~np.isnan(batch.values)
        return selected if selected.any() else None

    def _apply(self, place: int, batch: Batch) -> list[Batch]:
        rule, selected = self.rules[place], self._selection(place, batch)
        if selected is None:
            return [batch]
        self.matched.add(place)
        if rule.changes_values:
            batch = replace(batch, values=self._adjusted(rule, batch.values, selected))
            if isinstance(batch, Forecasts):
                quantiles = batch.quantiles
                values = self._adjusted(rule, quantiles.values, selected[:, quantiles.point])
                batch = replace(batch, quantiles=replace(quantiles, values=values))
        if not (rule.exclude or rule.rename):
            return [batch]
        parts = [replace(batch, values=np.where(selected, np.nan, batch.values))]
        if rule.rename:
            moved = replace(batch, values=np.where(selected, batch.values, np.nan))
            name = Names([rule.rename], np.zeros(len(batch), np.int64))
            if isinstance(moved, Forecasts) and not rule.sensor:
                parts.append(replace(moved, model=name))
            else:
                parts.append(replace(moved, sensor=name))
        return parts

    @np.errstate(over="ignore")
    def _adjusted(self, rule: Correction, values: Floats, selected: Bools) -> Floats:
        values = values.copy()
        for row, chosen, unit in zip(values, selected, self._units.values(), strict=True):
            if chosen.any():
                row[chosen] = convert(row[chosen], rule.unit or unit, unit)
                if rule.scale or rule.offset:
                    # Rounded, so that 20.4 - 0.4 is the 20 that a sound sensor would send. A scale
                    # magnifies the rounding of an earlier conversion, which costs a decimal.
                    changed = row[chosen] * (rule.scale or 1) + (rule.offset or 0)
                    row[chosen] = changed.round(9 if rule.scale else 10)
        return values


def _split(outline: Forecasts, time: int) -> Forecasts:
    """Split in two each run that has points both before this time and at or after it."""
    first, last = outline.valid.reshape(-1, 2).T
    is_cut = (first < time) & (time <= last)
    if not is_cut.any():
        return outline
    spacing = np.abs(outline.step[is_cut])
    last_before = first[is_cut] + (time - 1 - first[is_cut]) // spacing * spacing
    first_after = np.minimum(last_before + spacing, last[is_cut])
    runs = np.arange(len(outline)).repeat(1 + is_cut)
    second_halves = np.flatnonzero(np.diff(runs) == 0) + 1
    split = outline.select(runs)
    split.valid[2 * second_halves - 1] = last_before
    split.valid[2 * second_halves] = first_after
    return split


def _may_select(rule: Correction, model: str, sensor: str) -> bool:
    side_fits = rule.is_for("forecasts" if model else "readings")
    return side_fits and matches(rule.model, model) and matches(rule.sensor, sensor)


def _matching(glob: str | None, names: Names) -> Bools:
    """A mask of the rows whose name matches. A shard has many names, so only those in use are tried."""
    is_match = np.full(len(names.texts), glob is None)
    if glob is not None:
        used = np.flatnonzero(np.bincount(names.codes)).tolist()
        is_match[used] = [matches(glob, names.texts[code]) for code in used]
    return is_match[names.codes]
