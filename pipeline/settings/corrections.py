"""One rule under `corrections`: which values it selects, and what it does to them."""

from typing import Literal

from msgspec import field

from pipeline.core.clock import Moment
from pipeline.settings.base import Section


class Correction(Section):
    # What it selects. Names may be globs; a point goes by its valid time.
    model: str | None = None
    version: str | None = None
    sensor: str | None = None
    variable: str | None = None
    of: Literal["readings", "forecasts"] | None = None
    start: Moment | None = field(default=None, name="from")
    end: Moment | None = field(default=None, name="to")
    # What it does.
    exclude: bool = False
    rename: str | None = None
    """The sensor's new name or, in a rule that selects no sensor, the model's."""
    unit: str | None = None
    offset: float | None = None
    note: str | None = None
