"""The service's metrics about itself."""

import platform
from collections.abc import Iterator
from importlib.metadata import version
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from pipeline.core.drops import Reason
from pipeline.core.facts import Kind
from pipeline.service.ingest_stats import OUTCOMES
from pipeline.service.monitor import Monitor

_PREFIX = "forecast_monitor_"
_BUILD = {"version": version("forecast-monitor"), "python": platform.python_version()}


def health_text(monitor: Monitor) -> str:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Health(monitor))
    return generate_latest(registry).decode()


class _Health:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    def collect(self) -> Iterator[Metric]:
        monitor, subscriber = self._monitor, self._monitor.subscriber
        build = GaugeMetricFamily(
            f"{_PREFIX}build_info", "Always 1; the labels tell the versions.", labels=list(_BUILD)
        )
        build.add_metric(list(_BUILD.values()), 1)
        yield build
        gauges = {
            "ready": (not monitor.why_not_ready(), "1 if restored, subscribed and able to store."),
            "store_writable": (monitor.can_store, "0 while the data folder cannot be written."),
            "store_bytes": (monitor.store_size(), "Size of the database and its cache on disk."),
            "mqtt_connected": (subscriber.is_connected, "1 while connected to the broker."),
            "mqtt_refused_subscriptions": (len(subscriber.refused), "Topic filters refused."),
        }
        for name, (value, text) in gauges.items():
            yield GaugeMetricFamily(_PREFIX + name, text, value)
        yield CounterMetricFamily(
            f"{_PREFIX}mqtt_sessions_lost",
            "Times that the broker had forgotten us.",
            subscriber.sessions_lost,
        )
        if subscriber.session_length is not None:
            name, text = (
                f"{_PREFIX}mqtt_session_expiry_seconds",
                "The longest stop that the broker queues for.",
            )
            yield GaugeMetricFamily(name, text, subscriber.session_length / 1000)
        if subscriber.broker_dropped is not None:
            text = "Messages that the broker says it has dropped, for any client."
            yield CounterMetricFamily(f"{_PREFIX}broker_dropped_messages", text, subscriber.broker_dropped)
        yield from self._counts()
        if monitor.fetcher.statuses:
            yield from self._fetches()

    def _fetches(self) -> Iterator[Metric]:
        failures = CounterMetricFamily(f"{_PREFIX}fetch_failures", "Failed fetches.", labels=["source"])
        name = f"{_PREFIX}fetch_last_success_timestamp_seconds"
        successes = GaugeMetricFamily(name, "When a URL last gave a forecast.", labels=["source"])
        for status in self._monitor.fetcher.statuses:
            failures.add_metric([status.label], status.failures)
            if status.last_success is not None:
                successes.add_metric([status.label], status.last_success / 1000)
        yield from (failures, successes)

    def _counts(self) -> Iterator[Metric]:
        """Every series starts at 0, or `increase` would miss its first event."""
        counted = self._monitor.stats.messages()
        lost = {(dropped.kind, dropped.reason): dropped.count for dropped in self._monitor.stats.dropped()}
        messages = CounterMetricFamily(
            f"{_PREFIX}messages", "Messages, each counted once.", labels=["kind", "outcome"]
        )
        values = CounterMetricFamily(
            f"{_PREFIX}dropped_values", "Values not scored.", labels=["kind", "reason"]
        )
        for kind in get_args(Kind):
            for outcome in OUTCOMES:
                messages.add_metric([kind, outcome], counted[kind, outcome])
            for reason in Reason:
                values.add_metric([kind, reason.value], lost.get((kind, reason), 0))
        yield from (messages, values)
