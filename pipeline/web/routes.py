"""The answers to HTTP requests. They only read."""

import logging
from collections.abc import Callable

from pipeline.core.clock import BEGINNING, format_time
from pipeline.report.exposition import View
from pipeline.report.insight_gauges import insight_gauges
from pipeline.report.rows import Rows
from pipeline.report.scrape import Scrape
from pipeline.service.health import health_text
from pipeline.service.monitor import Monitor, NotReadyError
from pipeline.web.insights import insights_route
from pipeline.web.page.routes import page_routes
from pipeline.web.replies import Query, Reply

log = logging.getLogger(__name__)

Route = Callable[[Query], Reply]

_PAGE_ROWS, _MOST_ROWS = 20_000, 200_000
_EXPOSITION = "text/plain; version=0.0.4; charset=utf-8"


class Routes:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._omitted: list[View] = []
        self.probes: dict[str, Route] = {
            "/healthz": lambda _: _verdict(monitor.why_unhealthy()),
            "/readyz": lambda _: _verdict(monitor.why_not_ready()),
        }
        """Answered at once and without a token."""
        self.pages: dict[str, Route] = {"/metrics": self._metrics, "/api/scores": self._scores}
        self.pages["/api/insights"] = insights_route(monitor)
        self.pages |= page_routes(monitor)

    def _metrics(self, query: Query) -> Reply:
        sensors = query.all("sensor")
        try:
            with self._monitor.engine() as (engine, now):
                scrape = Scrape.take(engine, now, sensors and set(sensors))
            scrape.gauges += insight_gauges(self._monitor.analyst.findings(), scrape.settings, scrape.sensors)
        except NotReadyError:
            return Reply(health_text(self._monitor).encode(), _EXPOSITION)
        health = "" if sensors else health_text(self._monitor)
        text, omitted = scrape.text(sum(not line.startswith("#") for line in health.splitlines()))
        if not sensors and omitted != self._omitted:
            self._omitted = omitted
            names = ", ".join(view.name.lower() for view in omitted) or "nothing"
            log.info(
                "to stay within export.max_series, /metrics leaves out %s; see /metrics?sensor=NAME", names
            )
        return Reply((health + text).encode(), _EXPOSITION)

    def _scores(self, query: Query) -> Reply:
        query.allow("model", "sensor", "window", "variable", "scope", "limit", "offset")
        settings = self._monitor.settings
        windows = {window.text: window for window in settings.windows}
        wanted = query.all("window", windows) or windows
        sensors, variables = query.all("sensor"), query.all("variable", settings.variables)
        is_fleet = query.one("scope", ["fleet"]) is not None
        offset, limit = query.number("offset", 0), query.number("limit", _PAGE_ROWS, _MOST_ROWS)
        with self._monitor.engine() as (engine, now):
            chosen = [window for text, window in windows.items() if text in wanted]
            reports = engine.reports(now, chosen, query.all("model"), sensors)
        rows = Rows(
            reports, engine.variables, fleet=not sensors, sensors=not is_fleet, only_variables=variables
        )
        moment = None if now == BEGINNING else format_time(now)
        page = {
            "total": len(rows),
            "offset": offset,
            "limit": limit,
            "scores": list(rows.page(offset, limit)),
        }
        return Reply.json({"now": moment} | page)


def _verdict(problem: str) -> Reply:
    return Reply(f"{problem or 'ok'}\n".encode(), status=503 if problem else 200)
