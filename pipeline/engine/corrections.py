"""Applies the settings' corrections to batches. Stored facts pass through here each time they are read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from pipeline.core.arrays import Bools, Floats
from pipeline.core.batches import Batch, Forecasts, Names, Readings
from pipeline.core.clock import BEGINNING, END
from pipeline.core.units import convert
from pipeline.settings import Correction


class Trace(NamedTuple):
    """What the rules may do to the facts that came under one model and sensor."""

    names: set[tuple[str, str]]
    """The models and sensors under which they may end up."""
    rules: list[Correction]


class Corrections:
    def __init__(self, rules: Sequence[Correction], units: Mapping[str, str]) -> None:
        self.rules = rules
        self._units = units

    def apply(self, batch: Batch) -> list[Batch]:
        """The batch, and a copy of it for each new name. Each value stands in one of them at most."""
        parts = [batch]
        for rule in self.rules:
            parts = [changed for part in parts for changed in self._apply(rule, part)]
        return parts

    def trace(self, model: str, sensor: str) -> Trace:
        """For readings, the model is empty."""
        trace = Trace({(model, sensor)}, [])
        for rule in self.rules:
            selected = {names for names in trace.names if _may_select(rule, *names)}
            if selected:
                trace.rules.append(rule)
            if rule.rename:
                trace.names.update(
                    (model, rule.rename) if rule.sensor else (rule.rename, sensor)
                    for model, sensor in selected
                )
        return trace

    def are_joined(self, batch: Readings | Forecasts) -> Bools:
        """The rows of a corrected batch whose name may stand for several that came."""
        joined = np.zeros(len(batch), bool)
        for rule in self.rules:
            names = batch.sensor if rule.sensor else getattr(batch, "model", None)
            if rule.rename and names:
                joined |= np.array([text == rule.rename for text in names.texts], bool)[names.codes]
        return joined

    def selection(self, rule: Correction, batch: Readings | Forecasts) -> Bools | None:
        """The values that a rule selects, shaped like the batch's; None if there are none."""
        if not _is_for(rule, isinstance(batch, Forecasts)):
            return None
        rows = _matching(rule.sensor, batch.sensor)
        if isinstance(batch, Forecasts):
            rows &= _matching(rule.model, batch.model) & _matching(rule.version, batch.version)
        if not rows.any():
            return None
        columns, time = (
            (rows.repeat(batch.size), batch.valid) if isinstance(batch, Forecasts) else (rows, batch.time)
        )
        columns &= time >= (BEGINNING if rule.start is None else int(rule.start))
        columns &= time < (END if rule.end is None else int(rule.end))
        variables = np.array([_matches(rule.variable, name) for name in self._units])
        selected: Bools = variables[:, None] & columns & ~np.isnan(batch.values)
        return selected if selected.any() else None

    def _apply(self, rule: Correction, batch: Batch) -> list[Batch]:
        selected = self.selection(rule, batch)
        if selected is None:
            return [batch]
        if rule.unit or rule.offset:
            batch = replace(batch, values=self._adjusted(rule, batch.values, selected))
            if isinstance(batch, Forecasts):
                quantiles = batch.quantiles
                values = self._adjusted(rule, quantiles.values, selected[:, quantiles.point])
                batch = replace(batch, quantiles=replace(quantiles, values=values))
        if not (rule.exclude or rule.rename):
            return [batch]
        parts = [replace(batch, values=np.where(selected, np.nan, batch.values))]
        if rule.rename and not rule.exclude:
            moved = replace(batch, values=np.where(selected, batch.values, np.nan))
            name = Names([rule.rename], np.zeros(len(batch), np.int64))
            if isinstance(moved, Forecasts) and not rule.sensor:
                parts.append(replace(moved, model=name))
            else:
                parts.append(replace(moved, sensor=name))
        return parts

    def _adjusted(self, rule: Correction, values: Floats, selected: Bools) -> Floats:
        values = values.copy()
        for row, chosen, unit in zip(values, selected, self._units.values(), strict=True):
            if chosen.any():
                converted = convert(row[chosen], rule.unit or unit, unit)
                # Rounded as a conversion is, so that 20.4 - 0.4 is the 20 that a sound sensor would send.
                row[chosen] = (converted + rule.offset).round(10) if rule.offset else converted
        return values


def _is_for(rule: Correction, forecasts: bool) -> bool:
    if forecasts:
        return rule.of != "readings"
    return rule.of != "forecasts" and rule.model is None and rule.version is None


def _may_select(rule: Correction, model: str, sensor: str) -> bool:
    return _is_for(rule, bool(model)) and _matches(rule.model, model) and _matches(rule.sensor, sensor)


def _matches(glob: str | None, name: str) -> bool:
    """A name that holds a glob's signs also matches itself."""
    return glob is None or glob == name or fnmatchcase(name, glob)


def _matching(glob: str | None, names: Names) -> Bools:
    return np.array([_matches(glob, text) for text in names.texts], bool)[names.codes]
