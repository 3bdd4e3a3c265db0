"""Long work as a generator that pauses often. The engine may change during a pause, but at no other time."""

from collections.abc import Generator
from typing import TypeVar

Result = TypeVar("Result")
Work = Generator[None, None, Result]


def finish(work: Work[Result]) -> Result:
    """Do all of the work at once."""
    try:
        while True:
            next(work)
    except StopIteration as stop:
        result: Result = stop.value
        return result
