"""The engine's front: takes batches, routes them to shards and model_shards, and answers queries.

Scores are a function of the set of facts and of `now`. Not thread-safe; a `Report` is, once returned.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints, groups, has_value
from pipeline.core.batches import Forecasts, Names, Readings
from pipeline.core.clock import BEGINNING, END, Duration
from pipeline.core.drops import Reason
from pipeline.core.facts import Fact, Forecast, Reading
from pipeline.engine.admission import Receipt, check_fact, screen_forecasts, screen_readings
from pipeline.engine.model_shard import ModelShard, Pairs
from pipeline.engine.model_state import ModelState
from pipeline.engine.rollups import DueCells, Report, window_label
from pipeline.engine.sensor_index import SensorIndex
from pipeline.engine.shard import Shard
from pipeline.engine.timeline import Put
from pipeline.settings import Pairing, Settings


class Engine:
    """Pairs and scores forecasts. Times are Unix milliseconds.

    >>> engine = Engine()
    >>> engine.add([
    ...     Forecast("lstm", "attic", issued=0, step=300_000, values={"temperature": [21.0, 22.0]}),
    ...     Reading("attic", 300_000, {"temperature": 21.5}),
    ... ])
    {}
    >>> day, week = engine.reports(now=400_000)
    >>> day.window, float(day.fleet.scores["mae"][0, 0])
    ('24h', 0.5)
    """

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self.variables = list(self.settings.variables)
        self.sensors = SensorIndex(self.settings)
        self.newest_reading: int | None = None
        self.cutoff = BEGINNING
        """Everything before this time has expired."""
        self.revision = 0
        """Rises whenever facts or pairings may have changed, other than by expiry."""
        self._models: dict[str, ModelState] = {}

    # Taking facts in. `wall` is when the rows arrived (or each did); `oldest` the earliest time wanted.

    def add(self, facts: Sequence[Fact]) -> dict[Reason, int]:
        """Add stamped facts, and tell how many values were dropped, by reason.

        A fact that is not well formed raises ValueError, and then nothing is added.
        """
        for fact in facts:
            check_fact(fact, self.settings)
        readings = Readings.of([fact for fact in facts if isinstance(fact, Reading)], self.variables)
        forecasts = Forecasts.of([fact for fact in facts if isinstance(fact, Forecast)], self.variables)
        return dict(
            Counter(self.add_readings(readings).totals()) + Counter(self.add_forecasts(forecasts).totals())
        )

    def add_readings(
        self, batch: Readings, wall: int | Ints = END, oldest: int = BEGINNING
    ) -> Receipt[Readings]:
        self.revision += 1
        receipt = screen_readings(batch, self.settings, wall, oldest)
        values, outliers = receipt.batch.values, receipt.outliers
        wanted = has_value(values if outliers is None else np.fmin(values, outliers))
        place = self.sensors.place(batch.sensor, wanted)
        receipt.drop(Reason.TOO_MANY_SENSORS, place < 0)
        duplicate, conflict = np.zeros((2, *values.shape), bool)
        for shard, slot, rows in self.sensors.by_shard(place, wanted):
            time = batch.time[rows]
            duplicate[:, rows], conflict[:, rows] = shard.readings.add(slot, time, values[:, rows])
            if outliers is not None:
                repeated = np.logical_or(*shard.outliers.add(slot, time, outliers[:, rows]))
                outliers[:, rows] = np.where(repeated, np.nan, outliers[:, rows])
        if outliers is not None:
            outliers[:, place < 0] = np.nan
        receipt.drop(Reason.DUPLICATE, duplicate)
        receipt.drop(Reason.CONFLICT, conflict)

        new = has_value(values)
        for shard, _, rows in self.sensors.by_shard(place, new):
            for model_shard in self._ledgers_of(shard):
                model_shard.readings_changed(batch.time[rows])
        if new.any():
            so_far = BEGINNING if self.newest_reading is None else self.newest_reading
            self.newest_reading = int(batch.time[new].max(initial=so_far))
        return receipt

    def add_forecasts(
        self, batch: Forecasts, wall: int | Ints = END, oldest: int = BEGINNING
    ) -> Receipt[Forecasts]:
        self.revision += 1
        receipt = screen_forecasts(batch, self.settings, wall, oldest)
        wanted = receipt.accepted() > 0
        known = self._admit_models(batch.model, wanted)
        receipt.drop_rows(Reason.TOO_MANY_MODELS, ~known)
        place = self.sensors.place(batch.sensor, wanted & known)
        receipt.drop_rows(Reason.TOO_MANY_SENSORS, place < 0)
        duplicate, conflict = np.zeros((2, *batch.values.shape[1:]), bool)
        for code, runs in groups(np.where(wanted & known & (place >= 0), batch.model.codes, -1)):
            if code >= 0:
                book = self._models[batch.model.texts[code]]
                book.limit_levels(receipt, runs)
                for shard, slot, rows in self.sensors.by_shard(place[runs]):
                    book.add(shard, slot, receipt.batch, runs[rows], duplicate, conflict)
        receipt.drop(Reason.DUPLICATE, duplicate)
        receipt.drop(Reason.CONFLICT, conflict)
        self._forget_empty_models()
        return receipt

    def add_clock_offsets(self, batch: Readings) -> Readings:
        """Note how far live readings' stamps were from their arrival, and return the notes that are new."""
        self.revision += 1
        short = np.array(
            [len(name) <= self.settings.limits.name_length for name in batch.sensor.tolist()], bool
        )
        place = self.sensors.place(batch.sensor, short)
        new = np.zeros(len(batch), bool)
        for shard, slot, rows in self.sensors.by_shard(place, short):
            marks = shard.clock_offsets.add(slot, batch.time[rows], batch.values[:, rows])
            new[rows] = ~np.logical_or(*marks)[0]
        return batch.select(new)

    def set_pairing(self, sensor: str, pairing: Pairing | None) -> None:
        """Give a known sensor the pairing of its source."""
        shard, slot = self.sensors.locate(sensor)
        if shard.pairings.get(slot) != pairing:
            self.revision += 1
            shard.pairings[slot] = pairing
            for model_shard in self._ledgers_of(shard):
                model_shard.reset()

    def expire(self, cutoff: int) -> list[str]:
        """Drop all that is older than the cutoff, and return the sensors of which nothing is left."""
        self.cutoff = cutoff
        for book in self._models.values():
            book.expire(cutoff)
        self._forget_empty_models()
        forgotten = []
        for shard in self.sensors.shards:
            last_valid = [model_shard.points.last_valid for model_shard in self._ledgers_of(shard)]
            heard = np.vstack([shard.expire(cutoff), *last_valid]).max(axis=0)
            for slot in np.flatnonzero(heard[: len(shard.names)] < cutoff).tolist():
                if name := shard.names[slot]:
                    self.set_pairing(name, None)
                    self.sensors.forget(name)
                    forgotten.append(name)
        return forgotten

    def shelve(self, before: int, put: Put) -> None:
        """Hand over the pages that are older than this. They are read back whenever they are needed."""
        for shard in self.sensors.shards:
            for log in shard.logs:
                log.rows.shelve(before, put)
        for book in self._models.values():
            book.shelve(before, put)

    # Queries.

    @property
    def models(self) -> list[str]:
        return sorted(self._models)

    def step(self, model: str) -> int:
        return self._models[model].step

    def versions(self, model: str) -> dict[str, tuple[int, int]]:
        """The first and last issue time of each version of a model."""
        return dict(self._models[model].versions)

    def model_shards(
        self, model: str, sensors: Collection[str] | None = None
    ) -> Iterator[tuple[ModelShard, list[int] | None]]:
        """A model's model_shards, ready to be read, each with the slots of these sensors (None: all)."""
        if model not in self._models:
            return
        places = [self.sensors.locate(name) for name in sensors or () if name in self.sensors]
        for model_shard in list(self._models[model].model_shards.values()):
            slots = (
                None if sensors is None else [slot for shard, slot in places if shard is model_shard.shard]
            )
            if slots != []:
                model_shard.use_step(self.step(model))
                yield model_shard, slots

    def reports(
        self,
        now: int = END,
        windows: Sequence[Duration | None] | None = None,
        models: Collection[str] | None = None,
        sensors: Collection[str] | None = None,
    ) -> list[Report]:
        """A report for each model and window that has points due. The window None holds all up to `now`.

        With `sensors`, the fleet of a report is just those sensors.
        """
        windows = self.settings.windows if windows is None else windows
        lengths = [END - BEGINNING if window is None else int(window) for window in windows]
        reports = []
        for model in self.models if models is None else sorted(self._models.keys() & models):
            shards: list[list[DueCells]] = [[] for _ in windows]
            for model_shard, slots in self.model_shards(model, sensors) if windows else ():
                for found, cells in zip(shards, model_shard.due_cells(now, lengths, slots), strict=True):
                    if cells is not None:
                        found.append(cells)
            reports += [
                Report(model, window_label(window), self.step(model), found)
                for window, found in zip(windows, shards, strict=True)
                if found
            ]
        return reports

    def pairs(
        self, model: str, start: int = BEGINNING, end: int = END, sensors: Collection[str] | None = None
    ) -> Iterator[Pairs]:
        """A model's points with start < valid <= end and their truths, shard by shard and in pieces."""
        for model_shard, slots in self.model_shards(model, sensors):
            yield from model_shard.pairs(start, end, slots)

    def readings(self, sensor: str, start: int = BEGINNING, end: int = END) -> tuple[Ints, Floats]:
        """The times and values of a known sensor's readings with start < time <= end."""
        shard, slot = self.sensors.locate(sensor)
        return shard.readings.of_slot(slot, start, end)

    def _admit_models(self, models: Names, wanted: Bools) -> Bools:
        for name in (models.texts[code] for code in models[wanted].used()):
            if name not in self._models and len(self._models) < self.settings.limits.models:
                self._models[name] = ModelState(name, self.settings)
        return np.array([name in self._models for name in models.texts], bool)[models.codes]

    def _forget_empty_models(self) -> None:
        self._models = {name: book for name, book in self._models.items() if book.model_shards}

    def _ledgers_of(self, shard: Shard) -> list[ModelShard]:
        return [book.model_shards[shard] for book in self._models.values() if shard in book.model_shards]
