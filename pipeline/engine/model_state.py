"""What is known of one model across shards: its model_shards, step, quantile levels and versions."""

import numpy as np

from pipeline.core.arrays import Bools, Ints, groups, has_value
from pipeline.core.batches import Forecasts
from pipeline.core.clock import BEGINNING, END
from pipeline.core.drops import Reason
from pipeline.engine.admission import Receipt
from pipeline.engine.model_shard import ModelShard
from pipeline.engine.shard import Shard
from pipeline.engine.steps import StepVotes
from pipeline.engine.timeline import Put
from pipeline.settings import Settings

_VERSIONS_KEPT = 100


class ModelState:
    def __init__(self, name: str, settings: Settings) -> None:
        self.model_shards: dict[Shard, ModelShard] = {}
        self.versions: dict[str, tuple[int, int]] = {}
        """The first and last issue time of the newest versions."""
        self._name = name
        self._settings = settings
        self._census = StepVotes()
        self._levels: set[float] = set()

    @property
    def step(self) -> int:
        return int(self._settings.model(self._name).step or self._census.commonest())

    def add(
        self, shard: Shard, slot: Ints, batch: Forecasts, runs: Ints, duplicate: Bools, conflict: Bools
    ) -> None:
        """File these runs of a screened batch, and mark their repeated values in the two masks."""
        if shard not in self.model_shards:
            self.model_shards[shard] = ModelShard(self._name, shard, self._census, self._settings)
        part = batch.select(runs)
        alive = has_value(part.values[0])
        part = part.select_points(alive)
        marks = self.model_shards[shard].add(slot, part)
        if any(mark.any() for mark in marks):
            points = batch.points_of(runs)[alive]
            duplicate[:, points], conflict[:, points] = marks
        if any(part.version.texts):
            self._note_versions(part.select_points(has_value(part.values[0])))

    def limit_levels(self, receipt: Receipt[Forecasts], runs: Ints) -> None:
        """Past the limit, further quantile levels are dropped; the forecasts themselves still count."""
        batch = receipt.batch
        for layer, level in enumerate(batch.levels, 1):
            if level in self._levels:
                continue
            points = batch.points_of(runs)
            if not (given := (~np.isnan(batch.values[layer][:, points])).sum(axis=0)).any():
                continue
            if len(self._levels) < self._settings.limits.quantiles:
                self._levels.add(level)
            else:
                lost = np.bincount(batch.run_of_point()[points], given, len(batch))
                receipt.note(Reason.TOO_MANY_QUANTILES, lost.astype(np.int64))
                batch.values[layer][:, points] = np.nan

    def expire(self, cutoff: int) -> None:
        self._census.expire(cutoff)
        self.versions = {version: span for version, span in self.versions.items() if span[1] >= cutoff}
        for model_shard in self.model_shards.values():
            model_shard.expire(cutoff)
        self.model_shards = {
            shard: model_shard
            for shard, model_shard in self.model_shards.items()
            if len(model_shard.points.rows)
        }

    def shelve(self, before: int, put: Put) -> None:
        self._census.votes.shelve(before, put)
        for model_shard in self.model_shards.values():
            model_shard.points.shelve(before, put)

    def _note_versions(self, batch: Forecasts) -> None:
        for code, runs in groups(batch.version.codes):
            if version := batch.version.texts[code]:
                first, last = self.versions.get(version, (END, BEGINNING))
                issued = batch.issued[runs]
                self.versions[version] = min(first, int(issued.min())), max(last, int(issued.max()))
        if len(self.versions) > _VERSIONS_KEPT:
            self.versions = dict(sorted(self.versions.items(), key=lambda item: item[1][1])[-_VERSIONS_KEPT:])
