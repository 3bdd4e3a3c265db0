from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pipeline.insight.remedies import Rule
from pipeline.insight.results import Cause


class Clue(NamedTuple):
    """What is wrong at one sensor. The first five fields are those of a `Diagnosis`."""

    cause: Cause
    model: str | None
    sensor: str
    seen: str
    remedy: Mapping[str, str] = {}
    rules: Sequence[Rule] = ()
    """The corrections that mend it."""
