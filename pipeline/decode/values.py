"""Numbers and names in messages."""

import math
from typing import Any

from msgspec import UNSET, Struct, convert

from pipeline.core.drops import Reason
from pipeline.decode.outcome import Decoded, UnusableError, abbreviate

_LONGEST_NUMBER = 400


class _Floats(Struct, array_like=True, gc=False):
    """msgspec works out a struct's type once, but a bare list[float] at every call."""

    items: list[float]


def parse_number(value: object) -> float | None:
    """
    >>> [parse_number(value) for value in (2, " 2.5", "nan", -(10**400), True, "2,5", None)]
    [2.0, 2.5, nan, -inf, None, None, None]
    """
    if type(value) is float or type(value) is int:
        try:
            return float(value)
        except OverflowError:
            return math.inf if value > 0 else -math.inf
    if type(value) is str and len(value) < _LONGEST_NUMBER and "_" not in value:
        try:
            return float(value)
        except ValueError:
            return None
    return None


def parse_numbers(values: list[Any], variable: str, decoded: Decoded) -> list[Any] | None:
    """Floats, with None for each that is dropped; None if all are. UNSET marks a gap that is no fault."""
    try:
        return convert((values,), _Floats).items
    except ValueError:
        numbers = list(map(parse_number, values))
    bad = [
        value for value, number in zip(values, numbers, strict=True) if number is None and value is not UNSET
    ]
    if bad:
        decoded.drop(Reason.NOT_A_NUMBER, f"{variable} has {abbreviate(bad[0])}", len(bad))
    return numbers if numbers.count(None) < len(numbers) else None


def parse_name(value: object, key: str, longest: int) -> str:
    name = str(value) if type(value) is int or type(value) is float else value
    if type(name) is not str or not name:
        raise UnusableError(Reason.NO_NAME, f"no {key}" if value is None else f"{key} is {abbreviate(value)}")
    if len(name) > longest:
        raise UnusableError(Reason.NAME_TOO_LONG, f"{key} {abbreviate(name)}")
    try:
        name.encode()
    except UnicodeError:
        raise UnusableError(Reason.NO_NAME, f"{key} {abbreviate(name)} is not text") from None
    return name
