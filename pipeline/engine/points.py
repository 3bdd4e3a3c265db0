"""One model's forecasts for one shard's sensors, kept in two tables.

`rows` has a row for each point, by valid time. `issues` has the forecasts' outlines (see
`Forecasts.outline`), by issue time. It is far smaller, and answers the questions about whole forecasts:
whether one has been seen before, what its step is, and which version issued it.
`summary` condenses the outlines further, to a few rows for each sensor.

Each value is held only once. So ingest first asks `repeats` which values are held already, and then calls
`add` with the rest.
"""

import numpy as np

from pipeline.core.arrays import Bools, Ints, distinct, is_in, narrow, ranges, run_starts, stable_order
from pipeline.core.batches import Forecasts, Names
from pipeline.core.clock import BEGINNING
from pipeline.core.repeats import find_repeats, identity_of, may_repeat, without_repeats
from pipeline.core.shards import SLOTS, TableKey
from pipeline.engine.context import Context
from pipeline.engine.keys import key_of
from pipeline.engine.lazy_timeline import LazyTimeline
from pipeline.engine.steps import UNDECLARED, infer_steps
from pipeline.engine.summaries import RunningSummary, Summary
from pipeline.engine.timeline import Columns, join, open_timeline, take


class Points:
    def __init__(self, context: Context, model: str, shard: int) -> None:
        self.versions: list[str] = []
        """The rows hold a version as its code, which is its index in this list."""
        self._codes: dict[str, int] = {}
        self._context = context
        self.source = context.source(TableKey("forecasts", model, shard))
        issue_source = context.source(TableKey("issues", model, shard))
        nothing = Forecasts.of([], context.settings.variables)
        self.rows = open_timeline(self._point_rows(nothing), self.source, self._load_points, LazyTimeline)
        """Valid time, slot, lead, label (twice the version's code, plus 1 if late), values and quantiles."""
        self.issues = open_timeline(self._issue_rows(nothing), issue_source, self._load_issues)
        """Issue time, slot, first and last lead, step, version and variables of each run of an outline."""
        self.summary = RunningSummary(
            f"issues {shard} {model}",
            self.issues,
            issue_source,
            self._summarise,
            context.fingerprint,
            needs_order=True,
        )
        self.longest_lead = self.source.longest_lead() if self.source else 0
        self._last_valid: Ints | None = None

    @property
    def last_valid(self) -> Ints:
        """The latest valid time that has been forecast, shaped (variables, slots)."""
        if self._last_valid is None:
            slot, variable, time = self.summary.get().last_valid
            self._last_valid = np.full((len(self._context.settings.variables), SLOTS), BEGINNING)
            self._last_valid[variable, slot] = time
        return self._last_valid

    def follow_clock(self) -> bool:
        """Move the summary's range along with the active period. Returns whether it moved."""
        if has_moved := self.summary.set_range(*self._context.summary_range(self.longest_lead)):
            self._last_valid = None
        return has_moved

    def forget(self, start: int, end: int) -> None:
        self.rows.forget(start, end)
        self.issues.forget(start - self.longest_lead, end)
        self.summary.reset()
        self._last_valid = None

    def repeats(self, batch: Forecasts) -> tuple[Bools, Bools] | None:
        """Masks of a batch's duplicates and conflicts, shaped like its values; None if there are none.

        The batch's sensor codes must be slots.
        """
        known = self._known_runs(batch)
        # A shortcut: if most runs are new and the batch does not repeat itself, check only the known runs.
        is_mostly_new = known.mean() < 0.5 and not may_repeat(batch)
        if is_mostly_new and not (known.any() and self.repeats(batch.select(np.flatnonzero(known)))):
            return None
        # Fetch the held points of the same forecasts, and put them first so that theirs are the originals.
        valid, slot, lead, _, values, _ = self.rows.at(batch.valid[known.repeat(batch.size)])
        held_forecast, forecast = key_of(slot, valid - lead), key_of(batch.sensor.codes, batch.issued)
        held = np.flatnonzero(is_in(held_forecast, distinct(forecast[known])))
        identity = identity_of(
            np.concatenate([slot[held], batch.sensor.codes.repeat(batch.size)]),
            np.concatenate([valid[held], batch.valid]),
            np.concatenate([lead[held], batch.lead()]),
        )
        duplicate, conflict = find_repeats(identity, np.concatenate([values[:, held], batch.values], axis=1))
        marks = duplicate[:, len(held) :], conflict[:, len(held) :]
        return marks if duplicate.any() or conflict.any() else None

    def add(self, batch: Forecasts) -> int:
        """Add points that repeat none. Returns an upper bound on the forecasts whose step may change."""
        issues = self._issue_rows(batch.outline())
        issued, slot, _, last_lead, _, _, has_variable = issues
        if self._last_valid is not None:
            for last_valid, has in zip(self._last_valid, has_variable, strict=True):
                np.maximum.at(last_valid, slot[has], (issued + last_lead)[has])
        self.longest_lead = max(self.longest_lead, int(last_lead.max()))
        self.summary.add(issues)
        self.issues.add(issues)
        self.rows.add(self._point_rows(batch))
        return len(issued)

    def _known_runs(self, batch: Forecasts) -> Bools:
        """A mask of the runs that may belong to a forecast of which some points are already held."""
        if self.source and self.source.is_corrected:
            # An exclusion can take away a forecast's outline and leave some of its points.
            return np.ones(len(batch), bool)
        slot = batch.sensor.codes
        known = self.summary.may_hold(slot, batch.issued)
        # Look up the outlines to rule out more runs. That would save nothing for a run of a single point, as
        # in a shuffled file, since the point itself is as quick to look up.
        if len(runs := np.flatnonzero(known & (batch.size > 1))):
            issued, held_slot, _, last_lead, *_ = self.issues.at(batch.issued[runs])
            # A forecast's next part repeats nothing, as when it straddles two chunks of a file.
            held = key_of(held_slot, issued)[last_lead >= batch.select(runs).lead().min()]
            known[runs] = is_in(key_of(slot[runs], batch.issued[runs]), np.sort(held))
        return known

    def _load_points(self, batches: list[Forecasts]) -> Columns:
        return self._point_rows(without_repeats(Forecasts.join(batches)))

    def _load_issues(self, batches: list[Forecasts]) -> Columns:
        return join([self._issue_rows(batch) for batch in batches])

    def _point_rows(self, batch: Forecasts) -> Columns:
        label = narrow(2 * self._version_codes(batch.version)).repeat(batch.size) + batch.late()
        slot = narrow(batch.sensor.codes).repeat(batch.size)
        return batch.valid, slot, narrow(batch.lead()), label, batch.values, batch.quantiles

    def _issue_rows(self, outline: Forecasts) -> Columns:
        first, lead = outline.first_points(), outline.lead()
        last = first + outline.size - 1
        has_variable = ~np.isnan(outline.values[:, first]) | ~np.isnan(outline.values[:, last])
        version = self._version_codes(outline.version)
        slot = narrow(outline.sensor.codes)
        return outline.issued, slot, lead[first], lead[last], outline.step, version, has_variable

    def _version_codes(self, versions: Names) -> Ints:
        codes = np.zeros(len(versions.texts), np.int64)
        for used in versions.used():
            if (text := versions.texts[used]) not in self._codes:
                self._codes[text] = len(self.versions)
                self.versions.append(text)
            codes[used] = self._codes[text]
        return codes[versions.codes]

    def _summarise(self, issues: Columns) -> Summary:
        issued, slot, *_ = issues
        issues = take(issues, stable_order(identity_of(slot, issued)))
        issued, slot, first_lead, last_lead, step, version, has_variable = issues
        slot = slot.astype(np.int64)
        forecasts = run_starts(slot, issued)
        steps = _steps_of(forecasts, first_lead, last_lead, step)
        deployments = run_starts(slot, version)
        names = np.array(Names(self.versions, version[deployments]).tolist(), str)
        variable, row = np.nonzero(has_variable)
        return Summary(
            recent=(slot[forecasts], issued[forecasts]),
            last_valid=(slot[row], variable, (issued + last_lead)[row]),
            last_issued=(slot[row], variable, issued[row]),
            steps=(slot[forecasts], steps, np.ones_like(steps)),
            deployments=(
                slot[deployments],
                names,
                issued[deployments],
                np.maximum.reduceat(issued, deployments),
            ),
        )


def _steps_of(firsts: Ints, first_lead: Ints, last_lead: Ints, step: Ints) -> Ints:
    """The step of each forecast, from the rows of its outline. `firsts` says where each forecast begins.

    It rebuilds enough of each forecast's leads for `infer_steps` to find the smallest gap.
    """
    declared = np.minimum.reduceat(np.where(step > 0, step, UNDECLARED), firsts)
    if (declared < UNDECLARED).all():
        return declared
    runs = np.diff(firsts, append=len(step))
    forecast = np.arange(len(firsts)).repeat(runs)
    # Where no step was declared, an outline holds minus the spacing of its points.
    spacing = np.maximum(-step, 0)
    points = np.where(spacing > 0, (last_lead - first_lead) // np.maximum(spacing, 1), 0) + 1
    # Two points show the spacing of a single run. Several runs may interleave, so all their points count.
    points = np.where(runs[forecast] > 1, points, np.minimum(points, 2))
    place_in_run = ranges(np.zeros_like(points), points)
    lead = np.asarray(first_lead.repeat(points) + spacing.repeat(points) * place_in_run, np.int64)
    forecast = forecast.repeat(points)
    order = stable_order(identity_of(forecast, lead))
    return infer_steps(run_starts(forecast), lead[order], declared)
