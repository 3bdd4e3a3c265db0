"""A question to the history, as the commands, the API and notebooks all ask it.

A slice of a large fleet takes megabytes, so the answer comes as a stream of reports, a few slices at a time.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo

from pipeline.core.arrays import groups
from pipeline.core.clock import BEGINNING, END
from pipeline.core.work import Work
from pipeline.engine import Deployment, Engine, Report, Slices
from pipeline.report.slices import WEEKDAYS, time_slices

Take = Callable[[Report], object]

_SLICES_AT_ONCE = 24
_CYCLES: dict[str, Sequence[str | int]] = {"hour": range(24), "weekday": WEEKDAYS}


@dataclass(frozen=True)
class ScoreQuery:
    """The points with start < valid <= end, of these models and sensors or all."""

    start: int = BEGINNING
    end: int = END
    by: str | None = None
    """`version`, or what `time_slices` takes."""
    zone: tzinfo = UTC
    models: Collection[str] | None = None
    sensors: Collection[str] | None = None
    window: str = "all"
    """What the rows call the period."""

    def model_names(self, engine: Engine) -> list[str]:
        return [model for model in engine.all_models if self.models is None or model in self.models]

    def reports(self, engine: Engine) -> Work[list[Report]]:
        """All of the answer at once, for queries that are known to be small."""
        reports: list[Report] = []
        yield from self.stream(engine, reports.append)
        return reports

    def stream(self, engine: Engine, take: Take) -> Work[None]:
        """Give `take` a report for each model and slice that has points due, in that order."""

        def labelled(report: Report, label: str | int | None) -> None:
            take(replace(report, window=self.window, slice=label))

        for model in self.model_names(engine):
            if self.by == "version":
                versions = yield from self._versions(engine, model)
                yield from self.by_deployment(
                    engine, model, versions, lambda one, report: labelled(report, one.version or None)
                )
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
        shards = engine.forecast_shards(model, self.sensors)
        extents = [extent for shard in shards if (extent := shard.points.extent(self.start, self.end))]
        if not extents:
            return
        start, end = min(extent.first for extent in extents) - 1, max(extent.last for extent in extents)
        bounds, labels = time_slices(self.by, self.zone, start, end)
        first = 0
        while first < len(labels):
            stop = len(labels) if self.by in _CYCLES else first + _SLICES_AT_ONCE
            # Where clocks go back across midnight, a date comes twice. Its parts must stay together.
            while not set(labels[stop : stop + 2]).isdisjoint(labels[stop - 2 : stop]):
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


def longest_lead(engine: Engine, model: str) -> int:
    return max((shard.longest_lead for shard in engine.forecast_shards(model)), default=0)
