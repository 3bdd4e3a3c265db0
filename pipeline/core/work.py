"""Long work as a generator that pauses often, so that one thread can take turns between several jobs.

A function that returns `Work[X]` pauses with a bare `yield`, and returns its X at the end. Other work calls
it with `x = yield from function()`, and plain code with `x = finish(function())`. The engine may change
during a pause, but at no other time.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Work = Generator[None, None, Result]

_MOST_WAITING = 2


def finish(work: Work[Result]) -> Result:
    """Do all of the work at once."""
    try:
        while True:
            next(work)
    except StopIteration as stop:
        result: Result = stop.value
        return result


def consume_in_thread(consume: Callable[[Item], None], items: Iterable[Item]) -> Work[None]:
    """Pass each item to `consume` on a second thread, in order, while this one makes the next.

    `consume` may run during a pause, so it must not use the engine.
    """
    waiting = deque[Future[None]]()
    with ThreadPoolExecutor(1) as thread:
        for item in items:
            waiting.append(thread.submit(consume, item))
            if len(waiting) > _MOST_WAITING:
                waiting.popleft().result()
            yield
        for call in waiting:
            call.result()


def produce_in_thread(items: Generator[Item, None, None]) -> Generator[Item, None, None]:
    """The items, none of which may be None. A second thread makes each while the caller uses the last."""
    with closing(items), ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
