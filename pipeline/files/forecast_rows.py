"""The steps that need all rows of forecasts: averaging an ensemble, and judging empty cells."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import compress

import numpy as np

from pipeline.core.arrays import Ints, any_from, groups, has_value, run_starts
from pipeline.core.batches import Forecasts
from pipeline.core.facts import NO_VALUE


def mean_of_members(members: Forecasts, lines: Ints) -> tuple[Forecasts, Ints]:
    """The ensemble's mean at each point, and its line. It is not finite if any member is not."""
    run = members.run_of_point()
    keys = members.valid, members.issued[run], members.sensor.codes[run], members.model.codes[run]
    order = np.lexsort(keys)
    starts = run_starts(*(key[order] for key in keys))
    is_given = ~np.isnan(values := members.values[:, order])
    count, means = np.add.reduceat(is_given, starts, axis=1), np.full_like(values, np.nan)
    with np.errstate(invalid="ignore"):
        mean = np.add.reduceat(np.where(is_given, values, 0), starts, axis=1) / count
    means[:, order[starts]] = np.where(np.isnan(mean) & (count > 0), np.inf, mean)
    return members.with_values(means), lines[has_value(means)]


class Blanks:
    """pandas saves NaN as an empty cell, so one counts as NaN if its series has that variable elsewhere."""

    def __init__(self) -> None:
        self._held: list[Forecasts] = []
        self._sent = defaultdict[tuple[str, int], set[str]](set)  # the sensors of each model and variable

    def take_from(self, batch: Forecasts, lines: Ints) -> tuple[Forecasts, Ints]:
        """The batch and its lines without the blanks, which are held back."""
        has_variable = any_from(batch.values > NO_VALUE, batch.first_points())
        for model, runs in groups(batch.model.codes):
            for variable, has in enumerate(has_variable[:, runs]):
                sensors = compress(batch.sensor.texts, np.bincount(batch.sensor.codes[runs], has).tolist())
                self._sent[batch.model.texts[model], variable].update(sensors)
        if not (is_blank := batch.values == NO_VALUE).any():
            return batch, lines
        self._held.append(batch.with_values(np.where(is_blank, np.inf, np.nan)))
        values = np.where(is_blank, np.nan, batch.values)
        return batch.with_values(values), lines[has_value(values)]

    def due(self) -> Iterator[Forecasts]:
        for batch in self._held:
            is_sent = np.zeros((len(batch.values), len(batch)), bool)
            for model, runs in groups(batch.model.codes):
                for variable, row in enumerate(is_sent):
                    sent = self._sent[batch.model.texts[model], variable]
                    row[runs] = np.array([x in sent for x in batch.sensor.texts])[batch.sensor.codes[runs]]
            yield batch.with_values(np.where(is_sent.repeat(batch.size, axis=1), batch.values, np.nan))
