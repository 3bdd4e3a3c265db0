"""/api/scores and /api/insights."""

from asyncio import wrap_future
from collections.abc import Iterator
from itertools import chain, islice
from operator import attrgetter

import msgspec

from pipeline.core.clock import BEGINNING, format_time
from pipeline.core.errors import InputError
from pipeline.core.work import Work
from pipeline.engine import Engine, Report
from pipeline.report.insight_rows import insight_document
from pipeline.report.query import ScoreQuery
from pipeline.report.rows import Row, Rows
from pipeline.report.versions import deployment_rows, score_deployments
from pipeline.service.monitor import Monitor
from pipeline.web.replies import BadRequestError, Query, Reply

_PAGE_ROWS, _MOST_ROWS = 20_000, 200_000
_ROWS_PER_STEP = 1000
_OF_HISTORY = ("from", "to", "by")


async def scores(monitor: Monitor, query: Query) -> Reply:
    """The rolling windows, unless a period or slices are asked for."""
    query.allow("model", "sensor", "window", "variable", "scope", "limit", "offset", *_OF_HISTORY, "timezone")
    settings = monitor.settings
    wanted = query.all("window", [window.text for window in settings.windows])
    windows = [window for window in settings.windows if not wanted or window.text in wanted]
    models, sensors = query.all("model"), query.all("sensor")
    start, end, by = map(query.one, _OF_HISTORY)
    if wanted and (start or end):
        raise BadRequestError("give either window or a period, not both")
    page = _Page(query.number("offset", 0), query.number("limit", _PAGE_ROWS, _MOST_ROWS))
    variables, is_fleet = query.all("variable", settings.variables), query.one("scope", ["fleet"]) is not None
    # With `sensor`, the rows are of those sensors alone, unless their fleet is asked for.
    fleet = is_fleet or not sensors

    def take(report: Report) -> None:
        page.add(
            Rows(
                [report],
                list(settings.variables),
                by=by,
                fleet=fleet,
                sensors=not is_fleet,
                only_variables=variables,
            )
        )

    def answer(engine: Engine, now: int) -> Work[Reply]:
        rest = {}
        if start is end is by is None:
            for report in engine.reports(now, windows, models, sensors):
                yield
                take(report)
        else:
            periods = [history.last(window, now) for window in windows] if wanted else [history.until(now)]
            versions = {}
            for period in periods:
                versions[period.start] = yield from period.stream(engine, take)
            if by == "version":
                longest = min(periods, key=attrgetter("start"))
                scored = yield from score_deployments(engine, longest, versions=versions[longest.start])
                rows = deployment_rows(scored, engine.variables)
                rest["deployments"] = [row for row in rows if not variables or row["variable"] in variables]
        counts = {"total": page.total, "offset": page.offset, "limit": page.limit}
        return Reply.json({"now": _time_text(now), **counts, "scores": (yield from page.encoded()), **rest})

    try:
        history = ScoreQuery.parse(settings, start, end, by, query.one("timezone"), models, sensors)
        return await wrap_future(monitor.engine.ask(answer))
    except InputError as error:
        raise BadRequestError(str(error)) from None


class _Page:
    """Counts the rows of all reports, and keeps only the reports that reach into the page."""

    def __init__(self, offset: int, limit: int) -> None:
        self.offset, self.limit, self.total = offset, limit, 0
        self._parts: list[Iterator[Row]] = []

    def add(self, rows: Rows) -> None:
        if self.offset < self.total + len(rows) and self.total < self.offset + self.limit:
            self._parts.append(rows.page(self.offset - self.total, self.limit))
        self.total += len(rows)

    def encoded(self) -> Work[list[msgspec.Raw]]:
        """Each item is many rows with commas between, so the list encodes as one flat JSON array."""
        rows, pieces = chain(*self._parts), []
        while piece := list(islice(rows, _ROWS_PER_STEP)):
            pieces.append(msgspec.Raw(msgspec.json.encode(piece)[1:-1]))
            yield
        return pieces


async def insights(monitor: Monitor, query: Query) -> Reply:
    query.allow("model", "sensor", "variable", "window")
    variables = query.all("variable", monitor.settings.variables)
    windows = query.all("window", [window.text for window in monitor.settings.windows])

    def answer(_: Engine, now: int) -> Work[Reply]:
        findings = yield from monitor.engine.analyst.findings(now)
        if findings is None:
            return Reply.json({"error": "the stored history is still being read"}, 503)
        document = insight_document(
            findings, model=query.all("model"), sensor=query.all("sensor"), variable=variables, window=windows
        )
        return Reply.json({"now": _time_text(findings.now)} | document)

    return await wrap_future(monitor.engine.ask(answer))


def _time_text(now: int) -> str | None:
    return None if now == BEGINNING else format_time(now)
