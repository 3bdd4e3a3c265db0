"""Aligned spans of time, by which history is stored and sums are cached.

A span is open at its start and closed at its end, like every range in the engine. Its bounds lie one
millisecond before a multiple of its length, so the span of a day holds midnight and not the next one.
"""

from collections.abc import Iterator
from typing import TypeVar

from pipeline.core.arrays import Ints
from pipeline.core.clock import DAY, HOUR, MINUTE, SECOND

Span = tuple[int, int]
Time = TypeVar("Time", int, Ints)

LENGTHS = (
    1,
    10,
    100,
    SECOND,
    5 * SECOND,
    30 * SECOND,
    5 * MINUTE,
    30 * MINUTE,
    3 * HOUR,
    DAY,
    8 * DAY,
    64 * DAY,
)
"""Each divides the next, so two aligned spans either nest or lie apart."""


def floor(time: Time, length: int) -> Time:
    """The last bound at or before a time.

    >>> floor(25, 10), floor(29, 10), ceil(25, 10), ceil(29, 10)
    (19, 29, 29, 29)
    """
    return (time + 1) // length * length - 1


def ceil(time: Time, length: int) -> Time:
    """The first bound at or after a time: the end of the span that holds it."""
    return time // length * length + length - 1


def longest_within(length: int) -> int:
    """The longest of the aligned lengths that is no longer than this."""
    return max((aligned for aligned in LENGTHS if aligned <= length), default=1)


def cover(start: int, end: int, longest: int = LENGTHS[-1]) -> Iterator[Span]:
    """The fewest aligned spans that make up a range, in order.

    >>> list(cover(79, 209))
    [(79, 89), (89, 99), (99, 199), (199, 209)]
    """
    while start < end:
        room = min(end - start, longest)
        length = max(length for length in LENGTHS if length <= room and floor(start, length) == start)
        yield start, start + length
        start += length
