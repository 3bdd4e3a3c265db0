"""Every path, and its lane: the queue in which its requests wait. No route changes any data."""

from collections.abc import Callable
from functools import partial

from pipeline.service.monitor import Monitor
from pipeline.web import api
from pipeline.web.metrics import Metrics
from pipeline.web.page_routes import file_routes, view_routes
from pipeline.web.replies import Reply, Route


class Routes:
    def __init__(self, monitor: Monitor) -> None:
        self.probes: dict[str, Callable[[], Reply]] = {
            "/healthz": lambda: _verdict(monitor.why_unhealthy()),
            "/readyz": lambda: _verdict(monitor.why_not_ready()),
        }
        """Answered at once and without a token."""
        self.lanes: list[dict[str, Route]] = [
            {"/metrics": Metrics(monitor).answer},
            # A query of the history may take long, and must not hold up the page.
            {"/api/scores": partial(api.scores, monitor)},
            {"/api/insights": partial(api.insights, monitor)} | view_routes(monitor),
            file_routes(monitor),
        ]
        """A request waits only for others in its own lane."""


def _verdict(problem: str) -> Reply:
    return Reply(f"{problem or 'ok'}\n".encode(), status=503 if problem else 200)
