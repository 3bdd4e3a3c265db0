"""/metrics. Its job is urgent, so it waits for no query beyond that query's next pause."""

import logging
from asyncio import wrap_future
from collections.abc import Iterator, Sequence
from functools import partial

from pipeline.core.clock import SECOND
from pipeline.core.work import Work
from pipeline.engine import Engine
from pipeline.report.exposition import Gauge, View
from pipeline.report.insight_gauges import insight_gauges
from pipeline.report.scrape import Scrape
from pipeline.service.engine_thread import NotReadyError
from pipeline.service.health import health_text
from pipeline.service.monitor import Monitor
from pipeline.web.replies import Query, Reply

log = logging.getLogger(__name__)

_EXPOSITION = "text/plain; version=0.0.4; charset=utf-8"
_FINDINGS_SECONDS = 0.5
"""If new findings take longer than this, the scrape has the previous ones."""


class Metrics:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._omitted: list[View] = []

    async def answer(self, query: Query) -> Reply:
        job = partial(self._scrape, query.all("sensor"))
        try:
            text = await wrap_future(self._monitor.engine.ask(job, urgent=True))
        except NotReadyError:
            text = health_text(self._monitor)
        return Reply(text.encode(), _EXPOSITION)

    def _scrape(self, sensors: Sequence[str] | None, engine: Engine, now: int) -> Work[str]:
        scrape = Scrape.take(engine, now, sensors and set(sensors))
        health = "" if sensors else health_text(self._monitor)
        findings = yield from self._monitor.engine.analyst.findings(now, _FINDINGS_SECONDS)
        scrape.gauges += insight_gauges(findings, scrape.settings, scrape.sensors)
        if not sensors:
            scrape.gauges += _delay_gauges(engine, self._monitor.delivery_delays())
        text, omitted = scrape.text(sum(not line.startswith("#") for line in health.splitlines()))
        if not sensors and omitted != self._omitted:
            self._omitted = omitted
            names = ", ".join(view.name.lower() for view in omitted) or "nothing"
            log.info(
                "to stay within export.max_series, /metrics leaves out %s; see /metrics?sensor=NAME", names
            )
        return health + text


def _delay_gauges(engine: Engine, delays: dict[str, int]) -> Iterator[Gauge]:
    text = "From the issue time of the model's latest live forecast to its arrival."
    for model in engine.models:
        if model in delays and not engine.settings.model(model).retired:
            yield Gauge.single("forecast_delivery_delay_seconds", text, delays[model] / SECOND, model=model)
