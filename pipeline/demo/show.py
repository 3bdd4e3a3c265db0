"""The whole demo in one process: a broker, the real service on a temporary folder, and the replay.

The replay starts some weeks ago and runs fast until it meets the wall clock, which it never passes.
"""

import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count
from tempfile import TemporaryDirectory

from pipeline.core.clock import DAY, HOUR, wall_time
from pipeline.demo.broker import start_broker
from pipeline.demo.feed import HISTORY, open_client, publish
from pipeline.demo.forecasters import SIZES
from pipeline.demo.narrator import Narrator
from pipeline.demo.story import FIRST_RELEASE, Release, Story
from pipeline.service.engine_thread import NotReadyError
from pipeline.service.monitor import Monitor
from pipeline.settings import Settings, parse_settings

HOURS_A_SECOND = 2
OPENING = 55 * 24
"""Where the history ends and the replay begins. Twelve days of weather that raise no alarm follow."""
_BAD_HOUR = OPENING + 60 * HOURS_A_SECOND
RELEASES = (
    FIRST_RELEASE,
    Release(_BAD_HOUR, "1.1", 9, "ridge 1.1 is deployed. By mistake, it reads inputs that are 9 hours old."),
    Release(_BAD_HOUR + 60, "1.2", 0, "ridge 1.2 is deployed, with the mistake put right."),
)
_DAYS_TO_THE_PRESENT = 30
_DELIVERY_SECONDS = 60

Serve = Callable[[Settings, Callable[[Monitor, str], None]], None]
"""Runs the service until a signal, and tells the callback its monitor and URL."""


class _StoppedError(Exception):
    pass


def run_demo(serve: Serve, listen: str | None, hours_a_second: float = HOURS_A_SECOND) -> None:
    """Run until SIGINT or SIGTERM. No settings are read from files or the environment."""
    stopping = threading.Event()
    replays: list[Future[None]] = []
    # Until the service takes them over, signals are only noted: an exit here could orphan the new folder.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    with ExitStack() as stack:
        settings = parse_settings(
            {
                "mqtt": {"url": start_broker(), "protocol": "3.1.1"},
                "http": {"listen": listen} if listen else {},
                "data_dir": stack.enter_context(TemporaryDirectory(prefix="forecast-monitor-demo-")),
                "clock": "event",
                "models": SIZES,
                "champion": "seasonal",
                "events": {"heat": {"variable": "temperature", "above": 25}},
            }
        )
        thread = stack.enter_context(ThreadPoolExecutor(1, "replay"))
        stack.callback(stopping.set)

        def begin(monitor: Monitor, url: str) -> None:
            replays.append(thread.submit(_Replay(monitor, stopping).run, url, hours_a_second))
            replays[0].add_done_callback(lambda _: monitor.stop())

        serve(settings, begin)
    if (error := replays[0].exception()) and not isinstance(error, _StoppedError | NotReadyError):
        raise error


class _Replay:
    def __init__(self, monitor: Monitor, stopping: threading.Event) -> None:
        self._monitor, self._stopping = monitor, stopping
        origin = (wall_time() // DAY - _DAYS_TO_THE_PRESENT) * DAY - OPENING * HOUR
        self._story = Story(origin, RELEASES)
        self._client = open_client(monitor.settings.mqtt)
        self._sent = 0

    def run(self, url: str, hours_a_second: float) -> None:
        self._wait_for(lambda: not self._monitor.why_not_ready(), 0.01)
        self._deliver(range(OPENING - HISTORY, OPENING + 1))
        began = time.monotonic()
        with Narrator(self._monitor, self._story, url, hours_a_second) as narrator:
            for hour in count(OPENING + 1):
                self._stopping.wait(began + (hour - OPENING) / hours_a_second - time.monotonic())
                self._wait_for(lambda: self._story.hour_at(wall_time()) >= hour, 1)  # noqa: B023
                self._deliver(range(hour, hour + 1))
                narrator.tell(hour)

    def _deliver(self, hours: range) -> None:
        """Returns once the monitor has them, so that the narrator never speaks of half an hour."""
        self._sent += publish(self._client, self._story, hours)
        deadline = time.monotonic() + _DELIVERY_SECONDS

        def has_arrived() -> bool:
            counted = self._monitor.engine.ask(lambda *_: self._monitor.stats.messages().total())
            return counted.result() >= self._sent or time.monotonic() > deadline

        self._wait_for(has_arrived, 0.02)

    def _wait_for(self, condition: Callable[[], bool], pause: float) -> None:
        while not self._stopping.is_set():
            if condition():
                return
            self._stopping.wait(pause)
        raise _StoppedError
