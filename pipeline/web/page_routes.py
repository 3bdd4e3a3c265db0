"""The routes of the built-in page. The paths under /page/ are not a public interface."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pipeline.core.work import Work
from pipeline.engine import Engine, window_label
from pipeline.report.query import ScoreQuery
from pipeline.service.monitor import Monitor
from pipeline.web.page import history, series
from pipeline.web.page.about import about
from pipeline.web.page.document import chart_library, live_document, scripts
from pipeline.web.page.episodes import episodes
from pipeline.web.page.overview import overview
from pipeline.web.page.sensors import detail, sensors
from pipeline.web.page.slow_queries import SlowQueries, UnfinishedError
from pipeline.web.page.source import PageSource, Period, View, presets
from pipeline.web.page.welcome import trial_commands
from pipeline.web.replies import BadRequestError, Query, Reply, Route

_SCRIPT = "text/javascript; charset=utf-8"
_FOR_EVER = "private, max-age=31536000, immutable"
_IDLE_SECONDS = 600
"""After this long without a request, the results of slow queries are dropped, unless marked to keep."""

_VIEWS: dict[str, tuple[Callable[..., Work[View]], tuple[str, ...]]] = {
    "overview": (overview, ("variable", "period")),
    "sensors": (sensors, ("model", "variable", "period")),
    "detail": (detail, ("model", "sensor", "variable", "period")),
    "readings": (series.readings, ("sensor", "variable", "period")),
    "forecasts": (series.forecasts, ("model", "sensor", "variable", "horizon", "period")),
    "days": (history.days, ("model", "sensor")),
    "hours": (history.hours, ("model", "sensor", "period")),
    "versions": (history.versions, ("model",)),
    "episodes": (episodes, ("period", "sensor")),
}


def view_routes(monitor: Monitor) -> dict[str, Route]:
    views = _Views(monitor)
    return {f"/page/{name}": partial(views.answer, name) for name in _VIEWS}


def file_routes(monitor: Monitor) -> dict[str, Route]:
    """These need no engine, so they are answered even while the stored data is being restored."""
    settings = monitor.settings
    facts = about(settings, presets(settings)) | {
        "broker": settings.mqtt.address,
        "topics": monitor.topics,
        "commands": trial_commands(settings),
    }
    library_name, library_file = chart_library()
    fixed = {f"/page/{name}": Reply(code, _SCRIPT) for name, code in scripts().items()}
    fixed["/"] = Reply(live_document(facts), "text/html; charset=utf-8")

    async def library(_: Query) -> Reply:
        return Reply(library_file.read_bytes(), _SCRIPT, cache_control=_FOR_EVER)

    async def service(_: Query) -> Reply:
        return Reply.json(_service(monitor) | {"about": facts})

    routes: dict[str, Route] = {path: partial(_same, reply) for path, reply in fixed.items()}
    return routes | {f"/page/{library_name}": library, "/page/service": service}


async def _same(reply: Reply, _: Query) -> Reply:
    return reply


class _Views:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._presets = {window_label(window): window for window in presets(monitor.settings)}
        self._queries = SlowQueries()
        self._idle_timer: asyncio.TimerHandle | None = None

    async def answer(self, name: str, query: Query) -> Reply:
        """The period is a preset `window`, or from `start` up to `end`. By default it is all data."""
        query.allow("model", "sensor", "variable", "horizon", "window", "start", "end", "zone")
        make, parameters = _VIEWS[name]
        engine_thread, variables = self._monitor.engine, list(self._monitor.settings.variables)
        arguments: dict[str, Any] = {
            "model": query.one("model") or "",
            "sensor": query.one("sensor") or "",
            "variable": query.one("variable", variables) or variables[0],
            "horizon": query.number("horizon", 1),
        }
        window = self._presets[query.one("window", self._presets) or window_label(None)]
        start, end = query.number("start", 0), query.number("end", 0)
        try:
            scope = ScoreQuery(zone=ZoneInfo(query.one("zone") or "UTC"))
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise BadRequestError("zone must be the name of a time zone") from None

        def job(engine: Engine, now: int) -> Work[Reply]:
            findings = yield from engine_thread.analyst.findings(now)
            source = PageSource(
                engine, now, findings, self._queries, scope, delays=self._monitor.delivery_delays()
            )
            arguments["period"] = Period(start - 1, end - 1) if end else Period.of_window(window, now)
            try:
                return Reply.json((yield from make(source, **{key: arguments[key] for key in parameters})))
            except UnfinishedError:
                return Reply.json({}, 202)

        if self._idle_timer:
            self._idle_timer.cancel()
        self._idle_timer = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._forget_queries)
        return await asyncio.wrap_future(engine_thread.ask(job))

    def _forget_queries(self) -> None:
        self._queries = self._queries.kept()


def _service(monitor: Monitor) -> View:
    return {
        "restoring": monitor.is_restoring,
        "problem": monitor.why_not_ready(),
        "problem_since": monitor.ready_at,
        "messages": monitor.stats.messages().total(),
        "dropped": [
            {key: getattr(one, key) for key in ("kind", "reason", "count", "topic", "detail", "time")}
            | {"remedy": one.reason.remedy}
            for one in sorted(monitor.stats.dropped(), key=lambda one: -one.count)
        ],
    }
