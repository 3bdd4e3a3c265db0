"""The page's answers to HTTP requests. The paths under /page/ are no public interface."""

from asyncio import wrap_future
from collections.abc import Generator
from functools import partial
from typing import Any

from pipeline.core.clock import BEGINNING, END
from pipeline.core.work import Work
from pipeline.engine import Engine
from pipeline.service.monitor import Monitor
from pipeline.web.page.document import chart_library, live_document, scripts
from pipeline.web.page.views import View, Views
from pipeline.web.page.welcome import trial_commands
from pipeline.web.replies import Query, Reply, Route

_SCRIPT = "text/javascript; charset=utf-8"
_FOR_EVER = "private, max-age=31536000, immutable"

_PARAMETERS = {
    "overview": ("window", "variable"),
    "sensors": ("model", "window", "variable"),
    "detail": ("model", "sensor", "window", "variable"),
    "readings": ("sensor", "variable", "start", "end"),
    "forecasts": ("model", "sensor", "variable", "horizon", "start", "end"),
}


def view_routes(monitor: Monitor) -> dict[str, Route]:
    return {f"/page/{name}": partial(_view, monitor, name) for name in _PARAMETERS}


def file_routes(monitor: Monitor) -> dict[str, Route]:
    """These need no engine, so they are answered even while the stored data is being restored."""
    settings = monitor.settings
    about = Views.about(settings, settings.windows) | {
        "broker": settings.mqtt.address,
        "topics": monitor.topics,
        "commands": trial_commands(settings),
    }
    library_name, library_file = chart_library()
    fixed = {f"/page/{name}": Reply(code, _SCRIPT) for name, code in scripts().items()}
    fixed["/"] = Reply(live_document(about), "text/html; charset=utf-8")

    async def library(_: Query) -> Reply:
        return Reply(library_file.read_bytes(), _SCRIPT, cache_control=_FOR_EVER)

    async def service(_: Query) -> Reply:
        return Reply.json(_service(monitor) | {"about": about})

    routes: dict[str, Route] = {path: partial(_same, reply) for path, reply in fixed.items()}
    return routes | {f"/page/{library_name}": library, "/page/service": service}


async def _same(reply: Reply, _: Query) -> Reply:
    return reply


async def _view(monitor: Monitor, name: str, query: Query) -> Reply:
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

    def answer(engine: Engine, now: int) -> Work[Reply]:
        findings = yield from monitor.engine.analyst.findings(now)
        views = Views(settings, engine, now, findings, settings.windows)
        view = getattr(views, name)(**{key: values[key] for key in _PARAMETERS[name]})
        return Reply.json((yield from view) if isinstance(view, Generator) else view)

    return await wrap_future(monitor.engine.ask(answer))


def _service(monitor: Monitor) -> View:
    return {
        "restoring": monitor.is_restoring,
        "problem": monitor.why_not_ready(),
        "messages": monitor.stats.messages().total(),
        "dropped": [
            {key: getattr(one, key) for key in ("kind", "reason", "count", "topic", "detail", "time")}
            | {"remedy": one.reason.remedy}
            for one in sorted(monitor.stats.dropped(), key=lambda one: -one.count)
        ],
    }
