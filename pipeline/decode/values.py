"""Numbers and names in messages."""

import math
from typing import Any

from msgspec import UNSET, convert

from pipeline.core.drops import Reason
from pipeline.decode.outcome import Decoded, UnusableError, abbreviate

_LONGEST_NUMBER = 400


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
    """A forecast's values. A null or text is NaN, which is due; UNSET is None, which is no point at all."""
    try:
        return convert(values, list[float])
    except ValueError:
        numbers = [math.nan if value is None else parse_number(value) for value in values]
    bad = [index for index, number in enumerate(numbers) if number is None and values[index] is not UNSET]
    if bad:
        decoded.drop(Reason.NOT_A_NUMBER, f"{variable} has {abbreviate(values[bad[0]])}", len(bad))
    if numbers.count(None) == len(numbers):
        return None
    for index in bad:
        numbers[index] = math.nan
    return numbers


def without_padding(values: list[Any]) -> list[Any]:
    """A weather service writes null before and after a model's range.

    >>> without_padding([None, 1, None, 2, None])
    [UNSET, 1, None, 2, UNSET]
    """
    if None not in values:
        return values
    filled = [index for index, value in enumerate(values) if value not in (None, UNSET)] or [-1]
    return [value if filled[0] <= index <= filled[-1] else UNSET for index, value in enumerate(values)]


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
