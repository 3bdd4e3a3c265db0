"""/api/insights: alarms, sensor faults, comparisons and diagnoses."""

from collections.abc import Callable

from pipeline.core.clock import BEGINNING, format_time
from pipeline.report.insight_rows import insight_document
from pipeline.service.monitor import Monitor
from pipeline.web.replies import Query, Reply


def insights_route(monitor: Monitor) -> Callable[[Query], Reply]:
    def route(query: Query) -> Reply:
        query.allow("model", "sensor", "variable", "window")
        variables = query.all("variable", monitor.settings.variables)
        windows = query.all("window", [window.text for window in monitor.settings.windows])
        if (findings := monitor.analyst.findings()) is None:
            return Reply.json({"error": "the stored history is still being read"}, 503)
        document = insight_document(
            findings, model=query.all("model"), sensor=query.all("sensor"), variable=variables, window=windows
        )
        return Reply.json(
            {"now": None if findings.now == BEGINNING else format_time(findings.now)} | document
        )

    return route
