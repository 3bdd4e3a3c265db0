"""What every view is made from: the engine at one moment, its findings, and a period."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

from pipeline.core.clock import BEGINNING, Duration
from pipeline.core.work import Work
from pipeline.engine import Engine, Report, window_label
from pipeline.insight import Findings, Status, assess
from pipeline.report.query import ScoreQuery, valid_range
from pipeline.settings import Settings

View = dict[str, Any]
Result = TypeVar("Result")

_LONGER_PRESETS = Duration("7d"), Duration("30d")


class Queries(Protocol):
    def answer(self, key: Hashable, start: Callable[[], Work[Result]], *, keep: bool = False) -> Work[Result]:
        """The result of the work that `start` begins, or an earlier result for the same key."""

    def latest(self, key: Hashable) -> Any:
        """The result that is at hand, or None."""


@dataclass(frozen=True)
class Period:
    """The valid times with start < time <= end."""

    start: int
    end: int
    name: str = ""
    """That of a preset, whose ends move with the present."""

    @classmethod
    def of_window(cls, window: Duration | None, now: int) -> "Period":
        return cls(BEGINNING if window is None else now - window, now, window_label(window))

    @property
    def key(self) -> Hashable:
        return self.name or (self.start, self.end)


def presets(settings: Settings) -> list[Duration | None]:
    """The settings' windows, then longer ones, then all data."""
    longer = [length for length in _LONGER_PRESETS if length > max(settings.windows)]
    return [*settings.windows, *longer, None]


@dataclass(frozen=True)
class PageSource:
    engine: Engine
    now: int
    findings: Findings | None
    queries: Queries
    scope: ScoreQuery = field(default_factory=ScoreQuery)
    """The time zone and, in a saved report, the period, the models and the sensors."""
    is_live: bool = True
    delays: Mapping[str, int] = field(default_factory=dict)
    """The models' delivery delays."""

    @property
    def whole(self) -> Period:
        """All the history that may be shown."""
        return Period.of_window(None, self.now) if self.is_live else Period(self.scope.start, self.scope.end)

    @property
    def has_older_history(self) -> bool:
        """Whether some of it is older than the active period, which is all that the findings cover."""
        whole = self.whole
        return self.extent(Period(whole.start, min(whole.end, self.engine.cutoff))) is not None

    def query(self, period: Period, model: str = "", sensor: str = "", by: str | None = None) -> ScoreQuery:
        """No model or sensor stands for all."""
        return replace(
            self.scope,
            start=period.start,
            end=min(period.end, self.whole.end),
            by=by,
            models=[model] if model else self.scope.models,
            sensors=[sensor] if sensor else self.scope.sensors,
        )

    def row(self, variable: str) -> int:
        return self.engine.variables.index(variable)

    def reports(self, period: Period) -> Work[dict[str, Report]]:
        """By model. The engine keeps the settings' own windows up to date; any other is a slow query."""
        engine, query = self.engine, self.query(period)
        rolling = [window for window in engine.settings.windows if window.text == period.name]
        if rolling and self.is_live:
            reports = engine.reports(self.now, rolling)
        else:
            reports = yield from self.queries.answer(
                ("reports", period.key),
                lambda: engine.period_reports(query.start, query.end, None, query.models, query.sensors),
            )
        return {report.model: report for report in reports}

    def status(self) -> Work[Status]:
        """That of the present, whichever period is on show. In a saved report, that of its whole period."""
        engine, now, findings, whole = self.engine, self.now, self.findings, self.whole
        if self.is_live:
            return assess(engine, now, findings, delays=self.delays)

        def of_period() -> Work[Status]:
            reports = (yield from self.reports(whole)).values()
            return assess(
                engine, now, findings, reports, sensors=self.scope.sensors, period_start=whole.start
            )

        return (yield from self.queries.answer("status", of_period))

    def extent(self, period: Period, model: str | None = None) -> tuple[int, int] | None:
        """The first and last valid time in a period, of one model or all."""
        models = self.scope.model_names(self.engine) if model is None else [model]
        return valid_range(self.engine, models, period.start, period.end)
