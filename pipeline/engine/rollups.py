"""Turns the totals of cells into the tables of a report.

The fleet pools the sums of all sensors. A summary combines the scores of all horizons. An average combines
the scores of the variables.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pipeline.core.arrays import Floats, Ints, run_starts
from pipeline.core.batches import Names
from pipeline.core.clock import Duration
from pipeline.engine.scores import AVERAGED, SCORES, EventCounts, Totals, count_events, finish
from pipeline.engine.sums import Field, count_due

_REDUCERS = {score.name: score.reducer for score in SCORES}
_FEW_CELLS = 1000
CLASSIC_VARIABLES = ("temperature", "humidity")


@dataclass(frozen=True)
class Table:
    """Scores in columns. NaN is undefined, and a score that is missing does not apply to the model."""

    sensor: Names | None
    """None for the fleet."""
    horizon: Ints | None
    """None for a summary."""
    scores: dict[str, Floats]
    """Each shaped (variables, columns). A variable has a row in the output only where `due` is over 0."""
    variables: Sequence[str]
    events: dict[str, EventCounts] = field(default_factory=dict)
    averages: dict[str, Floats] = field(init=False, default_factory=dict)
    """Each shaped (columns,): the mean over the variables that have points due.

    If temperature and humidity both do, it is the mean of just those two, so that adding a variable to the
    settings does not change it.
    """

    def __len__(self) -> int:
        return int(self.scores["due"].shape[1])

    def __post_init__(self) -> None:
        due = self.scores["due"] > 0
        is_classic = np.array([name in CLASSIC_VARIABLES for name in self.variables])
        has_both = due[is_classic].sum(axis=0) == len(CLASSIC_VARIABLES)
        included = (has_both & is_classic[:, None]) | (due & ~has_both)
        count = included.sum(axis=0, dtype=float)
        for name in AVERAGED:
            # Divided first, so that two finite scores cannot overflow.
            shares = self.scores[name] / count
            self.averages[name] = (shares if included.all() else np.where(included, shares, 0)).sum(axis=0)
        self.averages["error_rate"] = 1 - self.averages["accuracy"]


@dataclass(frozen=True)
class DueCells:
    """The totals of some sensors' cells that have points due, in order of sensor and horizon."""

    sensor: Names
    horizon: Ints
    totals: Totals

    @classmethod
    def join(cls, parts: Sequence["DueCells"]) -> "DueCells":
        totals = [part.totals for part in parts]
        ends = np.cumsum([len(part.horizon) for part in parts]).tolist()
        sums = np.zeros((max(len(own.sums) for own in totals), totals[0].sums.shape[1], ends[-1]))
        for own, start, end in zip(totals, [0, *ends], ends, strict=False):
            sums[: len(own.sums), :, start:end] = own.sums
        return cls(
            Names.join([part.sensor for part in parts]),
            np.concatenate([part.horizon for part in parts]),
            Totals.of(sums, totals[0].model, totals[0].events),
        )


@dataclass(frozen=True)
class Report:
    """One model over one window or period. The views are worked out when first read, and need no lock."""

    model: str
    window: str
    step: int
    variables: Sequence[str]
    shards: Sequence[DueCells]
    slice: str | int | None = None
    """The slice's label, if the period is sliced."""

    @cached_property
    def _parts(self) -> Sequence[DueCells]:
        """Thinly filled shards are joined, so that the cost follows the cells and not the shards."""
        cells = sum(len(own.horizon) for own in self.shards)
        is_thin = len(self.shards) > 1 and cells < _FEW_CELLS * len(self.shards)
        return [DueCells.join(self.shards)] if is_thin else self.shards

    @cached_property
    def by_sensor_and_horizon(self) -> list[Table]:
        return [_table(cells.sensor, cells.horizon, cells.totals, self.variables) for cells in self._parts]

    @cached_property
    def by_sensor(self) -> list[Table]:
        return [summarise(table) for table in self.by_sensor_and_horizon]

    @cached_property
    def fleet_by_horizon(self) -> Table:
        horizons = np.flatnonzero(np.bincount(np.concatenate([cells.horizon for cells in self._parts])))
        places = [horizons.searchsorted(cells.horizon) for cells in self._parts]

        totals = _pooled([cells.totals for cells in self._parts], places, len(horizons))
        return _table(None, horizons, totals, self.variables)

    @cached_property
    def fleet(self) -> Table:
        return summarise(self.fleet_by_horizon)

    def sensors_due(self, variable: int) -> set[str]:
        due = [cells.sensor[count_due(cells.totals.sums)[variable] > 0] for cells in self.shards]
        return {sensors.texts[code] for sensors in due for code in sensors.used()}

    def tables(self, *, fleet: bool = True, sensors: bool = True) -> list[Table]:
        own = [*self.by_sensor, *self.by_sensor_and_horizon] if sensors else []
        return [self.fleet, self.fleet_by_horizon, *own] if fleet else own


def _table(sensor: Names | None, horizon: Ints, totals: Totals, variables: Sequence[str]) -> Table:
    return Table(sensor, horizon, finish(totals), variables, count_events(totals))


def window_label(window: Duration | None) -> str:
    return "all" if window is None else window.text


@np.errstate(all="ignore")
def summarise(table: Table) -> Table:
    """Combine each score over the horizons where it is defined, by the score's reducer."""
    assert table.horizon is not None
    firsts = run_starts(table.sensor.codes) if table.sensor else np.array([0])
    sizes = np.diff(firsts, append=len(table))
    ones = np.ones(sizes[0]) if sizes.min() == sizes.max() else None

    def sum_by_sensor(values: Floats) -> Floats:
        # Sensors mostly have equally many horizons, and then a matrix product is four times as fast.
        if ones is None:
            return np.add.reduceat(values, firsts, axis=1)
        return values.reshape(len(values), len(firsts), -1) @ ones

    scores = {}
    for name, values in table.scores.items():
        if _REDUCERS[name] == "max":
            scores[name] = np.fmax.reduceat(values, firsts, axis=1)
        elif np.isfinite(total := sum_by_sensor(values)).all():
            scores[name] = total if _REDUCERS[name] == "sum" else total / sizes
        else:
            defined = ~np.isnan(values)
            total, count = sum_by_sensor(np.where(defined, values, 0)), sum_by_sensor(defined.astype(float))
            result = total if _REDUCERS[name] == "sum" else total / count
            scores[name] = np.where((count > 0) & np.isfinite(result), result, np.nan)
    skilful = np.where(table.scores["skill"] > 0, table.horizon, np.nan)
    scores["first_skilful_horizon"] = np.fmin.reduceat(skilful, firsts, axis=1)
    scores["last_skilful_horizon"] = np.fmax.reduceat(skilful, firsts, axis=1)
    events = {
        name: replace(event, counts=sum_by_sensor(event.counts)) for name, event in table.events.items()
    }
    return Table(table.sensor[firsts] if table.sensor else None, None, scores, table.variables, events)


def _pooled(parts: Sequence[Totals], places: Sequence[Ints], size: int) -> Totals:
    """Pool cells into `size` columns; `places` gives each cell's column.

    The parts may differ in their number of fields, since only some have quantiles.
    """
    fields, variables = max(len(part.sums) for part in parts), parts[0].sums.shape[1]
    sums = np.zeros((fields, variables, size))
    others = np.zeros((3, variables, size))
    for part, place in zip(parts, places, strict=True):
        for largest, values in zip(sums[Field.LARGEST_ERROR], part[Field.LARGEST_ERROR], strict=True):
            np.maximum.at(largest, place, values)
        _add_at(sums[Field.PAIRS : len(part.sums)], place, part.sums[Field.PAIRS :])
        _add_at(others, place, np.stack([part.squared_error, part.squared_observed, part.has_spread]))
    squared_error, squared_observed, has_spread = others
    return Totals(sums, squared_error, squared_observed, has_spread, parts[0].model, parts[0].events)


@np.errstate(all="ignore")
def _add_at(totals: Floats, place: Ints, values: Floats) -> None:
    """Add each column of the values to its place among the totals' columns."""
    size = totals.shape[-1]
    # Mostly every sensor has every horizon, and then a matrix product is eight times as fast.
    if len(place) % size == 0 and (place.reshape(-1, size) == np.arange(size)).all():
        totals += np.ones(len(place) // size) @ values.reshape(*values.shape[:-1], -1, size)
        return
    for row in np.ndindex(totals.shape[:-1]):
        np.add.at(totals[row], place, values[row])
