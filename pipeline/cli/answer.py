"""What `evaluate` and `report` do once they have an engine: score, check the requirements, and print."""

import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import msgspec

from pipeline.core.clock import BEGINNING, END, Duration, format_time
from pipeline.core.errors import InputError
from pipeline.core.work import finish
from pipeline.engine import Engine, Report, Table
from pipeline.insight import Diagnosis, Findings, Insights
from pipeline.report.gate import Requirement, RequirementError, failures
from pipeline.report.insight_rows import insight_document
from pipeline.report.progress import tell
from pipeline.report.query import ScoredDeployment, ScoreQuery, Take, valid_range
from pipeline.report.rows import Row, Rows
from pipeline.report.versions import deployment_rows, score_deployments
from pipeline.settings import Settings

if TYPE_CHECKING:
    from pipeline.cli.table_output import TableOutput

_MOST_BYTES_IN_MEMORY = 32 << 20
_ROWS_AT_ONCE = 10_000


@dataclass(frozen=True)
class Request:
    """The options of `query_options.scoring`."""

    start: str | None
    end: str | None
    window: Duration | None
    by: str | None
    require: Sequence[str]
    output: str
    alarms: bool
    html: Path | None

    @property
    def period(self) -> str:
        """As it was written; empty if none was."""
        return " ".join(f"{word} {time}" for word, time in (("from", self.start), ("to", self.end)) if time)

    def check_page_target(self, inputs: Sequence[Path | None]) -> None:
        if self.html:
            from pipeline.web.page.report_file import check_target  # slow to import

            check_target(self.html, inputs)


class Answer:
    """A command's output. Call `score`, `complete` and `show`, in that order.

    Nothing is printed before `show`, so a slow reader of the output never keeps the data folder open.
    """

    def __init__(
        self,
        request: Request,
        settings: Settings,
        timezone: str | None,
        models: Sequence[str],
        sensors: Sequence[str],
    ) -> None:
        """Refuses bad options before the long work."""
        if request.alarms and request.output == "csv":
            raise InputError("--alarms needs --format table or json")
        if request.window and (request.start or request.end):
            raise InputError("give either --window or a period, not both")
        self.query = ScoreQuery.parse(
            settings, request.start, request.end, request.by, timezone, models, sensors
        )
        self._request, self._settings = request, settings
        self._requirements = [Requirement.parse(text, settings) for text in request.require]
        # Closed by `show`.
        self._text = cast(BinaryIO, SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY))  # noqa: SIM115
        self._tables: TableOutput | None = None
        self._summaries: dict[str, Table | None] = {}
        self._versions: list[ScoredDeployment] = []
        self._failures: list[str] = []

    def score(self, engine: Engine, now: int, watch: Take = lambda _: None) -> None:
        """A window ends at `now`. `watch` sees each report."""
        if self._request.window:
            self.query = self.query.last(self._request.window, now)
        self.query.check_names(engine)
        query, output = self.query, self._request.output
        scored: set[str] = set()
        write: Callable[[Rows], None] | None = None
        # Each is slow to import, so only the one that is needed is.
        if output == "csv":
            from pipeline.report.score_frames import ScoreWriter

            write = ScoreWriter(self._text, query.by, self._settings.events).write
        elif output == "table":
            from pipeline.cli.table_output import TableOutput

            self._tables = TableOutput(query, self._settings, self._request.period)
        else:
            write = _JsonWriter(self._text).write

        def take(report: Report) -> None:
            watch(report)
            scored.add(report.model)
            if not query.by:
                self._summaries[report.model] = report.fleet
            if write:
                write(Rows([report], engine.variables, by=query.by))
            elif self._tables:
                self._tables.add(report)

        self._versions = finish(query.stream(engine, take))
        if not scored:
            tell(_why_nothing_is_due(engine, query))

    def complete(
        self,
        engine: Engine,
        now: int,
        diagnoses: list[Diagnosis] | None = None,
        remarks: Sequence[str] = (),
        warnings: Sequence[str] = (),
    ) -> None:
        """Add the comparisons, findings, deployments and page, and check the requirements.

        Without `diagnoses`, sensor faults are looked for only under --alarms or --html.
        """
        request, query, insights = self._request, self.query, Insights(engine)
        comparisons = []
        needs_verdicts = any(requirement.score == "verdict" for requirement in self._requirements)
        if needs_verdicts or request.html or (request.output != "csv" and not query.by):
            work = insights.compare(
                query.start, min(query.end, now), request.window, query.models, query.sensors
            )
            comparisons = finish(work)
        findings = None
        if request.alarms or request.html or (diagnoses is not None and request.output != "csv"):
            alarms = request.alarms or bool(request.html)
            findings = insights.findings(now, alarms=alarms, diagnoses=diagnoses, comparisons=comparisons)
            findings = query.with_older_findings(engine, findings) if alarms else findings
        findings = _within(query, findings) if findings else Findings(now, [], [], [], [], comparisons, [])
        if request.html:
            from pipeline.web.page.report_file import write_page  # slow to import

            write_page(request.html, engine, findings, request.window, remarks, query, warnings)

        deployments = []
        if query.by == "version" and request.output != "csv":
            scored = finish(score_deployments(engine, query, versions=self._versions))
            deployments = list(deployment_rows(scored, engine.variables))
        if self._tables:
            self._tables.complete(deployments, findings, request.alarms)
        elif request.output == "json":
            rest: dict[str, Any] = {"now": None if now == BEGINNING else format_time(now)}
            rest |= {"deployments": deployments} if query.by == "version" else {}
            rest |= insight_document(findings, request.alarms)
            # Close the list that `_JsonWriter` opened, and go on with the rest, less its opening brace.
            self._text.write(b"]," + msgspec.json.encode(rest)[1:] + b"\n")

        if self._requirements:
            summaries = self._summaries_to_check(engine)
            self._failures = list(failures(self._requirements, summaries, comparisons, self._settings))

    def show(self) -> None:
        with self._text as text:
            if self._tables:
                self._tables.print()
            else:
                text.seek(0)
                shutil.copyfileobj(text, sys.stdout.buffer, 1 << 20)
                sys.stdout.buffer.flush()
        for line in self._failures:
            tell(f"failed: {line}")
        if self._failures:
            raise RequirementError("not every requirement is met")

    def _summaries_to_check(self, engine: Engine) -> dict[str, Table | None]:
        """Each model's summary over the whole period, for the requirements.

        A model that was named, or that has fallen silent, is included with None, so that it fails.
        """
        query, summaries = replace(self.query, by=None), self._summaries
        if self.query.by:
            finish(query.stream(engine, lambda report: summaries.update({report.model: report.fleet})))
        return {
            model: summaries.get(model)
            for model in query.model_names(engine)
            if query.models
            or (
                not engine.settings.model(model).retired
                and (model in summaries or _is_expected(engine, model, query))
            )
        }


class _JsonWriter:
    """Opens the document and its list of scores."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._comma = stream, b""
        stream.write(b'{"scores":[')

    def write(self, rows: Rows) -> None:
        remaining = iter(rows)
        some: list[Row]
        while some := list(islice(remaining, _ROWS_AT_ONCE)):
            self._stream.write(self._comma + msgspec.json.encode(some)[1:-1])
            self._comma = b","


def _is_expected(engine: Engine, model: str, query: ScoreQuery) -> bool:
    """Whether a model was still active at the chosen sensors when the period began."""
    return any(engine.pairs(model, query.start - engine.settings.active_period, query.start, query.sensors))


def _why_nothing_is_due(engine: Engine, query: ScoreQuery) -> str:
    if not (valid := valid_range(engine, query.model_names(engine), BEGINNING, END)):
        return "there are no forecasts"
    first, last = valid
    bounds = [("from", query.start + 1), ("to", query.end + 1)]
    period = "".join(f" {word} {format_time(time)}" for word, time in bounds if BEGINNING + 1 < time < END)
    return f"no point is due{period}; the forecasts are for {format_time(first)} to {format_time(last)}"


def _within(query: ScoreQuery, findings: Findings) -> Findings:
    """The alarms and faults of the chosen models and sensors that reach into the period."""

    def is_chosen(one: Any) -> bool:
        is_model = not query.models or not hasattr(one, "model") or one.model in query.models
        return is_model and (not query.sensors or one.sensor in query.sensors)

    def overlaps(one: Any) -> bool:
        return is_chosen(one) and one.start <= query.end and (one.end is None or one.end > query.start)

    return replace(
        findings,
        alarms=list(filter(is_chosen, findings.alarms)),
        episodes=list(filter(overlaps, findings.episodes)),
        fault_episodes=list(filter(overlaps, findings.fault_episodes)),
    )
