"""Background work on daemon threads. An executor's threads would delay the exit of the process."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

Result = TypeVar("Result")


def in_background(work: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """
    >>> in_background(max, 1, 2).result()
    2
    """
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work(*arguments))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
