"""The engine's shards and models, and how a batch is added to them.

A batch is screened, corrected, checked against the limits, and stripped of repeats. The shards get what is
left in its corrected form. The history gets it uncorrected, so that the corrections can change later.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.core.arrays import Bools, Floats, Ints, groups, has_value
from pipeline.core.batches import Batch, Forecasts, Names, Readings
from pipeline.core.clock import BEGINNING
from pipeline.core.drops import Reason
from pipeline.core.shards import SLOTS, TableKind
from pipeline.engine.admission import Receipt, by_column, count_by_row, out_of_range, screen, too_long
from pipeline.engine.context import Context
from pipeline.engine.forecast_shard import Pairer
from pipeline.engine.model_state import ModelState
from pipeline.engine.sensor_shard import Sensors
from pipeline.engine.steps import horizon_of
from pipeline.engine.timeline import take


class Shards:
    def __init__(self, context: Context, clock_limit: int) -> None:
        self.sensors: dict[int, Sensors] = {}
        self.models: dict[str, ModelState] = {}
        self._context, self._settings = context, context.settings
        for table in context.sources.tables() if context.sources else ():
            shard = self._shard(table.shard)
            if table.kind == "forecasts" and not context.corrections.removes(table.model):
                self._model(table.model).shard(shard)
        last = (shard.readings.last(BEGINNING, clock_limit) for shard in self.sensors.values())
        self.newest_reading = max((time for time in last if time is not None), default=None)

    def numbers(self, sensors: Collection[str] | None) -> list[int]:
        """The numbers of all shards, or of those that hold any of these sensors."""
        if sensors is None:
            return sorted(self.sensors)
        known = self._context.sensors.numbers
        return sorted({known[name] // SLOTS for name in sensors if name in known} & self.sensors.keys())

    def pairers(self, model: str, sensors: Collection[str] | None) -> list[tuple[Pairer, Bools | None]]:
        """A model's shards, each with the slots of these sensors (None: all)."""
        shards = self.models[model].shards if model in self.models else {}
        return [
            (shards[number], None if sensors is None else shards[number].sensors.slots_of(list(sensors)))
            for number in self.numbers(sensors)
            if number in shards
        ]

    def pairers_of(self, shard: int) -> list[Pairer]:
        return [state.shards[shard] for state in self.models.values() if shard in state.shards]

    def active(self, shard: Sensors) -> Bools:
        """The slots that count against the limit."""
        return np.asarray(
            np.any([shard.heard(), *(one.active() for one in self.pairers_of(shard.number))], axis=0)
        )

    def release_memory(self) -> None:
        for number, shard in self.sensors.items():
            shard.indexes.release()
            for log in shard.logs:
                log.rows.release()
            for pairer in self.pairers_of(number):
                pairer.points.release()
                pairer.issues.release()

    def follow_clock(self) -> None:
        for shard in self.sensors.values():
            for log in shard.logs:
                log.summary.set_range(*self._context.summary_range())
        for state in self.models.values():
            state.follow_clock()

    def forget(self, start: int, end: int) -> None:
        for shard in self.sensors.values():
            for log in shard.logs:
                log.rows.forget(start, end)
                log.summary.reset()
        for state in self.models.values():
            state.forget(start, end, self._context.cutoff + self._settings.active_period)

    def add_readings(self, batch: Readings, wall: int | Ints, oldest: int) -> Receipt[Readings]:
        receipt = screen(batch, self._settings, wall, oldest)
        for part in self._corrected("readings", receipt):
            is_given, outside = ~np.isnan(part.values), out_of_range(part.values, self._settings)
            receipt.drop(Reason.OUT_OF_RANGE, outside, stored=True)
            number = self._admit_sensors(part.sensor, has_value(part.values))
            receipt.drop(Reason.TOO_MANY_SENSORS, is_given & (number < 0))
            duplicate, conflict = np.zeros((2, *is_given.shape), bool)
            for shard, slot, rows in self._by_shard(number):
                if marks := self._add_to_shard(shard, slot, *take((part.time, part.values, outside), rows)):
                    duplicate[:, rows], conflict[:, rows] = marks
            self._drop_repeats(receipt, part, duplicate, conflict)
        return receipt

    def add_forecasts(self, batch: Forecasts, wall: int | Ints, oldest: int) -> Receipt[Forecasts]:
        receipt = screen(batch, self._settings, wall, oldest)
        for part in self._corrected("forecasts", receipt):
            self._add_forecasts(receipt, part)
        return receipt

    def add_clock_offsets(self, batch: Readings) -> Readings:
        is_new = ~too_long(batch.sensor, self._settings)
        for part in self._context.corrections.apply_to_clock_offsets(batch):
            wanted = is_new & has_value(part.values)
            is_new &= ~wanted
            for shard, slot, rows in self._by_shard(self._admit_sensors(part.sensor, wanted)):
                marks = shard.clock_offsets.add(slot, part.time[rows], part.values[:, rows])
                is_new[rows] = ~np.logical_or(*marks)[0]
        if self._context.history:
            self._context.history.append("clock_offsets", batch.select(is_new))
        return batch.select(is_new)

    def _add_to_shard(
        self, shard: Sensors, slot: Ints, time: Ints, values: Floats, outside: Bools
    ) -> tuple[Bools, Bools] | None:
        """Add readings. Returns masks of the duplicates and of the conflicts; None if there are none."""
        duplicate, conflict = np.zeros((2, *values.shape), bool)
        for log, belongs in ((shard.readings, ~outside), (shard.outliers, outside)):
            if belongs.any():
                marks = log.add(slot, time, np.where(belongs, values, np.nan))
                duplicate |= marks[0]
                conflict |= marks[1]
        is_new = ~(np.isnan(values) | outside | duplicate | conflict).all(axis=0)
        self._readings_changed(shard, slot[is_new], time[is_new])
        return (duplicate, conflict) if duplicate.any() or conflict.any() else None

    def _add_forecasts(self, receipt: Receipt[Forecasts], part: Forecasts) -> None:
        is_given = ~np.isnan(part.values)
        wanted = count_by_row(part, is_given) > 0
        known = self._admit_models(part.model, wanted)
        number = self._admit_sensors(part.sensor, wanted & known)
        for reason, refused in ((Reason.TOO_MANY_MODELS, ~known), (Reason.TOO_MANY_SENSORS, number < 0)):
            if (refused & wanted).any():
                receipt.drop(reason, is_given & by_column(part, refused))
        if not (within_limit := self._admit_levels(receipt, part, number >= 0)).all():
            # Blank the entries instead of removing them, because all parts share one numbering of entries.
            for quantiles in (part.quantiles, receipt.batch.quantiles):
                quantiles.values[:, ~within_limit] = np.nan
        duplicate, conflict = np.zeros((2, *is_given.shape), bool)
        for code, runs in groups(np.where(number >= 0, part.model.codes, -1)):
            for shard, slot, rows in self._by_shard(number[runs]) if code >= 0 else ():
                state = self.models[part.model.texts[code]]
                pairer = state.shard(shard)
                own = part if len(rows) == len(part) else part.select(runs[rows])
                own = replace(own, sensor=Names(shard.names, slot))
                values = own.values
                if marks := pairer.held.repeats(own):
                    points = part.points_of(runs[rows])
                    duplicate[:, points], conflict[:, points] = marks
                    values = np.where(marks[0] | marks[1], np.nan, values)
                if len(own := own.with_values(values)):
                    state.add(pairer, own)
        self._drop_repeats(receipt, part, duplicate, conflict)
        self._note_far_horizons(receipt, part, is_given)

    def _note_far_horizons(self, receipt: Receipt[Forecasts], part: Forecasts, is_given: Bools) -> None:
        """Report the points beyond `limits.horizons`. They are stored, and left out only when pairing."""
        settings = self._settings
        set_steps = np.array([int(settings.model(name).step or 0) for name in part.model.texts], np.int64)
        step = np.where(set_steps[part.model.codes] > 0, set_steps[part.model.codes], part.step)
        if (
            step.any()
            and (lead := part.lead()).max(initial=0) > step[step > 0].min() * settings.limits.horizons
        ):
            step = step.repeat(part.size)
            beyond = (step > 0) & (horizon_of(lead, np.maximum(step, 1)) > settings.limits.horizons)
            receipt.drop(Reason.TOO_MANY_HORIZONS, is_given & beyond, stored=True)
        elif not step.all() and part.size.max(initial=0) > settings.limits.horizons:
            # With no step to go by, a point's position in its run stands in for its horizon.
            place_in_run = np.arange(len(part.valid)) - part.first_points().repeat(part.size)
            beyond = (step == 0).repeat(part.size) & (place_in_run >= settings.limits.horizons)
            receipt.drop(Reason.TOO_MANY_HORIZONS, is_given & beyond, stored=True)

    def _drop_repeats(
        self, receipt: Receipt[Any], part: Readings | Forecasts, duplicate: Bools, conflict: Bools
    ) -> None:
        if not (duplicate.any() or conflict.any()):
            return
        # A rename can merge two series. Their repeats are stored, in case the rename is removed later.
        joined = by_column(part, self._context.corrections.are_joined(part))
        receipt.drop(Reason.DUPLICATE, duplicate, stored=joined)
        receipt.drop(Reason.CONFLICT, conflict, stored=joined)

    def _corrected(self, kind: TableKind, receipt: Receipt[Batch]) -> Iterator[Batch]:
        """Yield each corrected part of a batch. When the caller is done with one, store what it kept.

        Values that a correction excludes are in no part, and are stored at the end.
        """
        history, screened = self._context.history, receipt.batch
        parts = self._context.corrections.apply(screened)
        is_corrected = parts[0] is not screened
        excluded = np.all([np.isnan(part.values) for part in parts], axis=0) if is_corrected else None
        for part in parts:
            yield part
            if history:
                history.append(kind, receipt.kept(~np.isnan(part.values) if is_corrected else None))
        if history and excluded is not None:
            history.append(kind, receipt.kept(excluded))

    def _readings_changed(self, shard: Sensors, slots: Ints, times: Ints) -> None:
        if len(times):
            so_far = BEGINNING if self.newest_reading is None else self.newest_reading
            self.newest_reading = max(so_far, int(times.max()))
            for state in self.models.values():
                state.readings_changed(shard.number, slots, times)

    def _admit_sensors(self, sensors: Names, wanted: Bools) -> Ints:
        """Each row's sensor number, or -1 if the row is not wanted or its sensor is over the limit."""
        index, limit = self._context.sensors, self._settings.limits.sensors
        numbers = index.numbers_of(sensors.texts)
        room = len(numbers)
        if len(index.numbers) + np.count_nonzero(numbers < 0) > limit:
            # Only active sensors count against the limit. An inactive one must be admitted like a new one.
            active = [
                shard.number * SLOTS + np.flatnonzero(self.active(shard)) for shard in self.sensors.values()
            ]
            taken = np.concatenate([np.empty(0, np.int64), *active])
            numbers[~np.isin(numbers, taken)] = -1
            room = max(limit - len(taken), 0)
        if (numbers < 0).any():
            for code in sensors[wanted & (numbers[sensors.codes] < 0)].used()[:room]:
                numbers[code] = index.number(sensors.texts[code])
        return np.where(wanted, numbers[sensors.codes], -1)

    def _admit_models(self, models: Names, wanted: Bools) -> Bools:
        """A mask of the rows whose model is within the limit. Retired models do not count against it."""
        settings = self._settings
        names = [models.texts[code] for code in models[wanted].used()]
        if len(self.models.keys() | names) > settings.limits.models:
            taken = {
                name
                for name, state in self.models.items()
                if state.is_active and not settings.model(name).retired
            }
            new = [name for name in names if name not in taken and not settings.model(name).retired]
            refused = set(new[max(settings.limits.models - len(taken), 0) :])
            names = [name for name in names if name not in refused]
        for name in names:
            self._model(name)
        admitted = set(names)
        return np.array([name in admitted for name in models.texts], bool)[models.codes]

    def _admit_levels(self, receipt: Receipt[Forecasts], part: Forecasts, admitted: Bools) -> Bools:
        """A mask of the quantile entries whose level is within the limit. The points count either way."""
        quantiles = part.quantiles
        within_limit = np.ones(len(quantiles), bool)
        if len(quantiles):
            run = part.run_of_point()[quantiles.point]
            counts = admitted[run] & has_value(part.values)[quantiles.point]
            for code, entries in groups(np.where(counts, part.model.codes[run], -1)):
                if code >= 0:
                    within_limit[entries] = self.models[part.model.texts[code]].admit_levels(
                        quantiles.level[entries]
                    )
            if not within_limit.all():
                lost = (~np.isnan(quantiles.values)).sum(axis=0) * ~within_limit
                receipt.note(Reason.TOO_MANY_QUANTILES, np.bincount(run, lost, len(part)).astype(np.int64))
        return within_limit

    def _by_shard(self, number: Ints) -> Iterator[tuple[Sensors, Ints, Ints]]:
        """Group rows by their sensors' numbers: yield each shard, its rows' slots and their indexes.

        Rows with the number -1 are skipped.
        """
        for shard, rows in groups(number // SLOTS):
            if shard >= 0:
                yield self._shard(shard), number[rows] % SLOTS, rows

    def _shard(self, number: int) -> Sensors:
        if number not in self.sensors:
            self.sensors[number] = Sensors(self._context, number)
            for log in self.sensors[number].logs:
                log.summary.set_range(*self._context.summary_range())
        return self.sensors[number]

    def _model(self, name: str) -> ModelState:
        if name not in self.models:
            self.models[name] = ModelState(self._context, name)
        return self.models[name]
