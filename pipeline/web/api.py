"""/api/scores and /api/insights."""

from asyncio import wrap_future
from collections.abc import Iterator
from itertools import islice

import msgspec

from pipeline.core.clock import BEGINNING, format_time
from pipeline.core.work import Work
from pipeline.engine import Engine
from pipeline.report.insight_rows import insight_document
from pipeline.report.rows import Row, Rows
from pipeline.service.monitor import Monitor
from pipeline.web.replies import Query, Reply

_PAGE_ROWS, _MOST_ROWS = 20_000, 200_000
_ROWS_PER_STEP = 1000


async def scores(monitor: Monitor, query: Query) -> Reply:
    query.allow("model", "sensor", "window", "variable", "scope", "limit", "offset")
    settings = monitor.settings
    wanted = query.all("window", [window.text for window in settings.windows])
    windows = [window for window in settings.windows if not wanted or window.text in wanted]
    sensors, variables = query.all("sensor"), query.all("variable", settings.variables)
    is_fleet = query.one("scope", ["fleet"]) is not None
    offset, limit = query.number("offset", 0), query.number("limit", _PAGE_ROWS, _MOST_ROWS)

    def answer(engine: Engine, now: int) -> Work[Reply]:
        reports = engine.reports(now, windows, query.all("model"), sensors)
        yield
        rows = Rows(
            reports, engine.variables, fleet=not sensors, sensors=not is_fleet, only_variables=variables
        )
        encoded = yield from _encode_in_steps(rows.page(offset, limit))
        return Reply.json(
            {"now": _time_text(now), "total": len(rows), "offset": offset, "limit": limit, "scores": encoded}
        )

    return await wrap_future(monitor.engine.ask(answer))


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


def _encode_in_steps(rows: Iterator[Row]) -> Work[list[msgspec.Raw]]:
    """Each item is many rows with commas between, so the list encodes as one flat JSON array."""
    pieces = []
    while piece := list(islice(rows, _ROWS_PER_STEP)):
        pieces.append(msgspec.Raw(msgspec.json.encode(piece)[1:-1]))
        yield
    return pieces
