"""An event, such as frost: a variable beyond a limit."""

import math
import re
from collections.abc import Collection
from typing import TYPE_CHECKING

from pipeline.settings.base import Section

if TYPE_CHECKING:
    from pipeline.core.arrays import Bools, Floats


class Event(Section):
    variable: str
    below: float | None = None
    above: float | None = None

    def check(self, name: str, variables: Collection[str]) -> None:
        key = f"events.{name}"
        if not re.fullmatch(r"[^\W\d]\w*", name):
            raise ValueError(f"{key}: choose a name of letters, digits and _")
        if self.variable not in variables:
            raise ValueError(f"{key}.variable: write one of {', '.join(variables)}")
        limits = [limit for limit in (self.below, self.above) if limit is not None]
        if len(limits) != 1 or not math.isfinite(limits[0]):
            raise ValueError(f"{key}: set either below or above to a number")

    def occurs(self, values: "Floats") -> "Bools":
        """A value that equals the limit is no event."""
        if self.below is not None:
            return values < self.below
        assert self.above is not None
        return values > self.above
