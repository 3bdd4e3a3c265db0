"""A query of the history, shared by the commands, the API and notebooks.

One slice of a large fleet takes megabytes, so the reports are streamed, a few slices at a time.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from difflib import get_close_matches
from typing import Self

from pipeline.core.arrays import groups
from pipeline.core.clock import BEGINNING, END, Duration, Moment
from pipeline.core.errors import InputError
from pipeline.core.work import Work, finish
from pipeline.core.zones import as_tzinfo, zone_named
from pipeline.engine import Deployment, Engine, Report, Slices, Table
from pipeline.insight import Findings, past_findings
from pipeline.report.slices import WEEKDAYS, time_slices
from pipeline.settings import Settings

Take = Callable[[Report], object]

SLICINGS = ("day", "week", "month", "hour", "weekday", "version")

_SLICES_AT_ONCE = 24
_CYCLES: dict[str, Sequence[str | int]] = {"hour": range(24), "weekday": WEEKDAYS}


@dataclass(frozen=True)
class ScoredDeployment:
    model: str
    deployment: Deployment
    summary: Table
    """Of the fleet, over the points that it issued and that are due in the period."""


@dataclass(frozen=True)
class ScoreQuery:
    """The points with start < valid <= end, of these models and sensors or all."""

    start: int = BEGINNING
    end: int = END
    by: str | None = None
    """One of SLICINGS."""
    zone: tzinfo = UTC
    models: Collection[str] | None = None
    sensors: Collection[str] | None = None
    window: str = "all"
    """What the rows call the period."""

    @classmethod
    def parse(
        cls,
        settings: Settings,
        start: str | None = None,
        end: str | None = None,
        by: str | None = None,
        timezone: str | None = None,
        models: Collection[str] | None = None,
        sensors: Collection[str] | None = None,
    ) -> Self:
        """From a user's options. A user's period includes its start and not its end, hence the - 1."""
        if by is not None and by not in SLICINGS:
            raise InputError(f"by must be one of {', '.join(SLICINGS)}, not {by[:40]!r}")
        if (named := settings.timezone if timezone is None else zone_named(timezone)) is None:
            raise InputError(
                f"the timezone {timezone!r} is unknown; write a name such as Europe/Berlin, or +01:00"
            )
        zone = as_tzinfo(named)
        try:
            low = BEGINNING if start is None else Moment(start, zone) - 1
            high = END if end is None else Moment(end, zone) - 1
        except ValueError as error:
            raise InputError(str(error)) from None
        if low >= high:
            raise InputError(
                f"the period from {start} to {end} is empty, as its end is left out; end it later"
            )
        return cls(low, high, by, zone, models or None, sensors or None)

    def until(self, now: int) -> Self:
        """The same query, limited to the points that are due by `now`."""
        return replace(self, end=min(self.end, now))

    def last(self, window: Duration, now: int) -> Self:
        return replace(self, start=now - window, end=now, window=window.text)

    def check_names(self, engine: Engine) -> None:
        """Refuse an unknown model or sensor, which would otherwise look like a period without data."""
        sensors = {name for shard in engine.sensor_shards() for name in shard.names if name}
        for role, wanted, known in (
            ("model", self.models, engine.all_models),
            ("sensor", self.sensors, sensors),
        ):
            if unknown := sorted(set(wanted or ()).difference(known)):
                nearest = get_close_matches(unknown[0], known, 1, cutoff=0)
                hint = f"; the nearest name is {nearest[0]!r}" if nearest else ""
                raise InputError(f"there is no {role} {unknown[0]!r}{hint}")

    def model_names(self, engine: Engine) -> list[str]:
        return [model for model in engine.all_models if self.models is None or model in self.models]

    def with_older_findings(self, engine: Engine, findings: Findings) -> Findings:
        """Findings cover only the active period, so recompute the alarms if the query reaches before it."""
        if not valid_range(engine, self.model_names(engine), self.start, min(engine.cutoff, self.end)):
            return findings
        end = min(findings.now, self.end)
        past = finish(past_findings(engine, self.start, end, self.models, self.sensors))
        return replace(past, now=findings.now, comparisons=findings.comparisons, diagnoses=findings.diagnoses)

    def stream(self, engine: Engine, take: Take) -> Work[list[ScoredDeployment]]:
        """Give `take` a report for each model and slice that has points due, in that order.

        Under `by version`, it returns each version's summary, which `score_deployments` can reuse.
        """
        summaries = []

        def labelled(report: Report, label: str | int | None) -> Report:
            take(report := replace(report, window=self.window, slice=label))
            return report

        def take_version(one: Deployment, report: Report) -> None:
            summaries.append(ScoredDeployment(report.model, one, labelled(report, one.version or None).fleet))

        for model in self.model_names(engine):
            if self.by == "version":
                versions = yield from self._versions(engine, model)
                yield from self.by_deployment(engine, model, versions, take_version)
                continue
            for slices in self._time_slices(engine, model):
                reports = yield from engine.period_reports(
                    self.start, self.end, slices, [model], self.sensors
                )
                if cycle := _CYCLES.get(self.by or ""):
                    reports.sort(key=lambda report: cycle.index(report.slice))
                while reports:
                    labelled(report := reports.pop(0), report.slice)
                    yield
        return summaries

    def by_deployment(
        self,
        engine: Engine,
        model: str,
        deployments: Sequence[Deployment],
        take: Callable[[Deployment, Report], object],
    ) -> Work[None]:
        """Give `take` each deployment that has points due, with the report on them."""
        lead = longest_lead(engine, model)
        for first in range(0, len(deployments), _SLICES_AT_ONCE):
            some = deployments[first : first + _SLICES_AT_ONCE]
            start = max(self.start, min(one.first_issued for one in some))
            end = min(self.end, max(one.last_issued for one in some) + lead)
            for report in (yield from engine.period_reports(start, end, some, [model], self.sensors)):
                assert isinstance(report.slice, int)
                take(some[report.slice], report)
                yield

    def _time_slices(self, engine: Engine, model: str) -> Iterator[Slices | None]:
        if self.by is None:
            yield None
            return
        if not (valid := valid_range(engine, [model], self.start, self.end, self.sensors)):
            return
        bounds, labels = time_slices(self.by, self.zone, valid[0] - 1, valid[1])
        first = 0
        while first < len(labels):
            stop = len(labels) if self.by in _CYCLES else first + _SLICES_AT_ONCE
            # Where clocks go back across midnight, a date comes twice. Its parts must stay together.
            while not set(labels[stop : stop + 2]).isdisjoint(labels[first:stop]):
                stop += 1
            yield Slices(bounds[first : stop + 1], labels[first:stop])
            first = stop

    def _versions(self, engine: Engine, model: str) -> Work[list[Deployment]]:
        """Each version in the period as one deployment, from its first issue to its last."""
        found: dict[str, Deployment] = {}
        for pairs in engine.pairs(model, self.start, self.end, self.sensors):
            for code, rows in groups(pairs.version.codes):
                version, issued = pairs.version.texts[code], pairs.issued[rows]
                _, first, last = found.get(version, (version, END, BEGINNING))
                found[version] = Deployment(
                    version, min(first, int(issued.min())), max(last, int(issued.max()))
                )
            yield
        return sorted(found.values(), key=lambda one: (one.first_issued, one.version))


def valid_range(
    engine: Engine, models: Collection[str], start: int, end: int, sensors: Collection[str] | None = None
) -> tuple[int, int] | None:
    """The first and last valid time in a range, in the shards that hold these sensors or in all."""
    shards = (shard for model in models for shard in engine.forecast_shards(model, sensors))
    extents = [extent for shard in shards if (extent := shard.points.extent(start, end))]
    return (min(one.first for one in extents), max(one.last for one in extents)) if extents else None


def longest_lead(engine: Engine, model: str) -> int:
    return max((shard.longest_lead for shard in engine.forecast_shards(model)), default=0)
