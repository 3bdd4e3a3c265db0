"""Wires the service to its HTTP server, the log and signals, for `run` and `demo`."""

import logging
import signal
import sys
import time
from collections.abc import Callable

from pipeline.core.text import printable
from pipeline.service.monitor import Monitor
from pipeline.service.tuning import tune_process
from pipeline.settings import Settings
from pipeline.web.server import start_server

log = logging.getLogger(__name__)


class _LogFormat(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        return printable(super().formatMessage(record))


def start_logging(level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_LogFormat("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("pipeline").setLevel(level)


def serve(settings: Settings, started: Callable[[Monitor, str], None] | None = None) -> None:
    """Run until SIGINT or SIGTERM. `started` gets the monitor and its URL just before it runs."""
    tune_process()
    _on_signal(lambda: sys.exit(0))
    with Monitor(settings) as monitor:
        url = start_server(monitor)
        log.info("serving on %s", url)
        _on_signal(monitor.stop)
        if started:
            started(monitor, url)
        monitor.run()
    log.info("stopped")


def _on_signal(action: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: action())
