"""What all the parts of one engine share."""

import zlib

from pipeline.core.arrays import Bools, Ints
from pipeline.core.clock import BEGINNING, END
from pipeline.core.shards import SensorIndex, TableKey
from pipeline.core.spans import Span, ceil, floor, longest_within
from pipeline.engine.corrections import Corrections
from pipeline.engine.history import History, TableSource, TableSources
from pipeline.engine.sums import Field
from pipeline.settings import Settings


class Context:
    def __init__(self, settings: Settings, history: History | None) -> None:
        self.settings, self.history = settings, history
        self.sensors = history.sensors if history else SensorIndex()
        self.corrections = Corrections(settings.corrections, settings.units)
        self.sources = TableSources(history, self.corrections) if history else None
        variables = [(name, one.unit, one.threshold, one.range) for name, one in settings.variables.items()]
        events = list(settings.events.values())
        self.fingerprint = fingerprint_of(variables, settings.limits.horizons, list(Field), events)
        """A hash of the settings that every cached total depends on."""
        self.cutoff = BEGINNING
        """A series that has been silent since before this time is no longer active."""
        self.clock_limit = END
        """Facts stamped after this time came from a clock that was wrong."""

    def source(self, table: TableKey) -> TableSource | None:
        return TableSource(self.sources, table) if self.sources else None

    def is_active(self, times: Ints) -> Bools:
        return times >= max(self.cutoff, BEGINNING + 1)

    def summary_range(self, look_back: int = 0) -> Span:
        """The range that the running summaries cover: the active period, and `look_back` before it.

        Its bounds are rounded outwards so that they seldom move, since each move rebuilds the summaries.
        """
        stride = longest_within(self.settings.active_period // 16)
        start, end = floor(self.cutoff - 1 - look_back, stride), ceil(self.clock_limit, stride)
        return max(start, BEGINNING), min(end, END)


def fingerprint_of(*values: object) -> int:
    return zlib.crc32(repr(values).encode())
