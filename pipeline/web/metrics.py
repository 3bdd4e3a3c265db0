"""/metrics. Its job goes first, so it waits for a running query only until that query's next pause."""

import logging
from asyncio import wrap_future
from collections.abc import Sequence
from functools import partial

from pipeline.core.work import Work
from pipeline.engine import Engine
from pipeline.report.budget import Omissions
from pipeline.report.scrape import Scrape
from pipeline.service.engine_thread import NotReadyError
from pipeline.service.health import health_text
from pipeline.service.monitor import Monitor
from pipeline.web.replies import Query, Reply

log = logging.getLogger(__name__)

_EXPOSITION = "text/plain; version=0.0.4; charset=utf-8"
_FINDINGS_SECONDS = 0.5
"""If new findings take longer than this, the scrape uses the previous ones."""


class Metrics:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._omissions = Omissions()

    async def answer(self, query: Query) -> Reply:
        job = partial(self._scrape, query.all("sensor"))
        try:
            text = await wrap_future(self._monitor.engine.ask(job, urgent=True))
        except NotReadyError:
            text = health_text(self._monitor)
        return Reply(text.encode(), _EXPOSITION)

    def _scrape(self, sensors: Sequence[str] | None, engine: Engine, now: int) -> Work[str]:
        findings = yield from self._monitor.engine.analyst.findings(now, _FINDINGS_SECONDS)
        health = "" if sensors else health_text(self._monitor)
        scrape = Scrape.take(engine, now, sensors and set(sensors), findings, self._monitor.delivery_delays())
        text, omissions = scrape.text(sum(not line.startswith("#") for line in health.splitlines()))
        if not sensors and omissions != self._omissions:
            self._omissions = omissions
            _log(omissions)
        return health + text


def _log(omissions: Omissions) -> None:
    views = ", ".join(view.name.lower() for view in sorted(omissions.views)) or "nothing"
    log.info("to stay within export.max_series, /metrics leaves out %s; see /metrics?sensor=NAME", views)
    if omissions.models:
        log.warning(
            "/metrics has less about %s than about other models, for its many horizons or sensors; "
            "if its step is right, raise export.max_series",
            ", ".join(map(repr, sorted(omissions.models))),
        )
