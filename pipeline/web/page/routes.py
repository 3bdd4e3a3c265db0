"""The page's answers to HTTP requests. The paths under /page/ are no public interface."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pipeline.core.clock import BEGINNING, END
from pipeline.service.monitor import Monitor
from pipeline.web.page.document import chart_library, live_document, scripts
from pipeline.web.page.views import View, Views
from pipeline.web.page.welcome import trial_commands
from pipeline.web.replies import Query, Reply

_SCRIPT = "text/javascript; charset=utf-8"
_FOR_EVER = "private, max-age=31536000, immutable"

_PARAMETERS = {
    "overview": ("window", "variable"),
    "sensors": ("model", "window", "variable"),
    "detail": ("model", "sensor", "window", "variable"),
    "readings": ("sensor", "variable", "start", "end"),
    "forecasts": ("model", "sensor", "variable", "horizon", "start", "end"),
}


def page_routes(monitor: Monitor) -> dict[str, Callable[[Query], Reply]]:
    settings = monitor.settings
    about = Views.about(settings, settings.windows) | {
        "broker": settings.mqtt.address,
        "topics": monitor.archive.decoder.filters,
        "commands": trial_commands(settings),
    }
    library, file = chart_library()
    fixed = {f"/page/{name}": Reply(code, _SCRIPT) for name, code in scripts().items()}
    fixed["/"] = Reply(live_document(about), "text/html; charset=utf-8")
    return {
        **{path: partial(_same, reply) for path, reply in fixed.items()},
        **{f"/page/{name}": partial(_view, monitor, name) for name in _PARAMETERS},
        f"/page/{library}": lambda _: Reply(file.read_bytes(), _SCRIPT, cache_control=_FOR_EVER),
        "/page/service": lambda _: Reply.json(_service(monitor) | {"about": about}),
    }


def _same(reply: Reply, _: Query) -> Reply:
    return reply


def _view(monitor: Monitor, name: str, query: Query) -> Reply:
    query.allow(*_PARAMETERS[name])
    settings = monitor.settings
    windows, variables = [window.text for window in settings.windows], list(settings.variables)
    values: dict[str, Any] = {
        "model": query.one("model") or "",
        "sensor": query.one("sensor") or "",
        "window": query.one("window", windows) or windows[0],
        "variable": query.one("variable", variables) or variables[0],
        "horizon": query.number("horizon", 1),
        "start": query.number("start", 0) or BEGINNING,
        "end": query.number("end", 0) or END,
    }
    findings = monitor.analyst.findings()
    with monitor.engine() as (engine, now):
        views = Views(settings, engine, now, findings, settings.windows)
        return Reply.json(getattr(views, name)(**{key: values[key] for key in _PARAMETERS[name]}))


def _service(monitor: Monitor) -> View:
    """Answered even while the stored data is being restored."""
    return {
        "restoring": monitor.subscriber is None,
        "problem": monitor.why_not_ready(),
        "messages": monitor.stats.messages().total(),
        "dropped": [
            {key: getattr(one, key) for key in ("kind", "reason", "count", "topic", "detail", "time")}
            | {"remedy": one.reason.remedy}
            for one in sorted(monitor.stats.dropped(), key=lambda one: -one.count)
        ],
    }
