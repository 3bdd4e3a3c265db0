"""Writes to standard error: messages, and a progress bar if it is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pipeline.core.text import printable


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


@contextmanager
def progress(job: str) -> Iterator[Callable[[float], None]]:
    """Gives a function that takes the share done. Until that is called, the bar only pulses."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(printable(job)), total=None)
        yield lambda done: bar.update(task, total=1, completed=done)
