"""Units: how people spell them, and how one becomes another."""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

Numbers = TypeVar("Numbers", float, np.ndarray[Any, Any])

Units = dict[str, str]
"""By variable, in the order of the rows of values."""

HOTTEST_AIR = 50
"""In Celsius. A higher air temperature in no stated unit is more likely in Fahrenheit."""
SCALE_OF_SYSTEM = {"1": "F", "1.0": "F", "imperial": "F"} | dict.fromkeys(
    ("16", "16.0", "17", "17.0", "metric"), "C"
)
"""The temperature scale of each system of units. The numbers are those of weewx's usUnits."""


class _Unit(NamedTuple):
    quantity: str
    size: Fraction
    """Of one unit, in the quantity's first unit."""
    zero: float
    """What this unit reads when the quantity's first unit reads 0."""
    spellings: str


_UNITS = {
    "celsius": _Unit("temperature", Fraction(1), 0, "c ℃ centigrade"),
    "fahrenheit": _Unit("temperature", Fraction(5, 9), 32, "f ℉ imperial"),
    "kelvin": _Unit("temperature", Fraction(1), 273.15, "k"),
    "percent": _Unit("share", Fraction(1), 0, "% %rh %rf %hr %h rh% pct percentage"),
    "ratio": _Unit("share", Fraction(100), 0, "fraction"),
    "pascals": _Unit("pressure", Fraction(1), 0, "pa pascal"),
    "hectopascals": _Unit("pressure", Fraction(100), 0, "hpa hectopascal mbar millibar millibars"),
    "kilopascals": _Unit("pressure", Fraction(1000), 0, "kpa kilopascal"),
}
_NAMES = {spelling: name for name, unit in _UNITS.items() for spelling in (name, *unit.spellings.split())}
_PREFIXES = ("wmounit:", "degrees", "degree", "deg", "°", "º", "_")
_SCALED = re.compile(r"(0[.,]\d{0,8}[1-9]|1/10{1,9}|10{1,9}) ?[*x]? ?(\D.*)")
# Far finer than any sensor, and far coarser than the error of binary fractions.
_DECIMALS = 1e10


def unit_named(spelling: str) -> str | None:
    """The name of a unit that can be converted, or None.

    >>> [unit_named(text) for text in ("°F", "deg C", "wmoUnit:degC", "% RH", "%H", "ppm")]
    ['fahrenheit', 'celsius', 'celsius', 'percent', 'percent', None]
    """
    text = spelling.lower().replace(" ", "")
    for prefix in _PREFIXES:
        text = text.removeprefix(prefix)
    return _NAMES.get(text)


def convert(values: Numbers, unit: str, wanted: str) -> Numbers:
    """A float or an array in another unit. Raises ValueError if the units measure different things.

    >>> convert(68.0, "°F", "celsius"), convert(np.array([276.55, np.nan]), "K", "celsius").tolist()
    (20.0, [3.4, nan])

    `unit` may start with a scale, for values in tenths or the like.

    >>> convert(215.0, "0.1 °C", "celsius"), convert(680.0, "1/10F", "celsius")
    (21.5, 20.0)
    """
    change = converter(unit, wanted)
    if change is None:
        return values
    with np.errstate(over="ignore", invalid="ignore"):
        changed: Numbers = change(values)
    return changed


@lru_cache(maxsize=256)
def converter(unit: str, wanted: str) -> Callable[[Any], Any] | None:
    """The function behind `convert`; None if the two are the same unit."""
    scaled = _SCALED.fullmatch(unit)
    scale, plain = (float(Fraction(scaled[1].replace(",", "."))), scaled[2]) if scaled else (1, unit)
    names = unit_named(plain) or plain.lower(), unit_named(wanted) or wanted.lower()
    if names[0] == names[1] and not scaled:
        return None
    # An unknown unit, such as ppm, is a quantity of its own.
    old, new = (_UNITS.get(name, _Unit(f"in {name}", Fraction(1), 0, "")) for name in names)
    if old.quantity != new.quantity:
        raise ValueError(f"{unit!r} cannot be converted to {wanted}")
    factor = float(old.size / new.size)

    def change(values: Any) -> Any:
        # Rounded, so that an error of exactly one degree is not counted as 0.99999999999997.
        large = ((values * scale - old.zero) * factor + new.zero) * _DECIMALS
        return (np.rint(large) if isinstance(large, np.ndarray) else round(large, 0)) / _DECIMALS

    return change


def is_convertible(unit: str, wanted: str) -> bool:
    try:
        converter(unit, wanted)
    except ValueError:
        return False
    return True
