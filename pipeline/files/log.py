"""What the user is told of a file: how it was understood, and what was dropped, with its lines."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from pipeline.core.arrays import Ints
from pipeline.core.drops import Reason
from pipeline.core.text import counted

Detail = Callable[[int], str] | str
_EXAMPLES = 3
_WHOLE_ROWS = (Reason.MALFORMED, Reason.BAD_TIME, Reason.NO_NAME, Reason.UNEQUAL_LISTS)
_REMEDIES = dict.fromkeys((*_WHOLE_ROWS, Reason.NOT_A_NUMBER), "") | {
    Reason.UNEQUAL_LISTS: "give one value for each valid time",
    Reason.CONFLICT: "the first value stands; to change a stored one, use `import --replace`",
    Reason.FUTURE: "check the logger's clock, --timezone and --date-order",
    Reason.OUT_OF_RANGE: "check the sensor and --unit, or widen the variable's range",
    Reason.EXPIRED: "raise `retention` to keep them",
}
"""These replace the remedies that apply only to MQTT messages."""


class FileLog:
    def __init__(self) -> None:
        self.place = "line"  # what the numbers of rows are called
        self.notes: dict[str, str] = {}
        """By subject, so that a later chunk of the file can revise one."""
        self.headings: set[str] = set()
        """The headings that were seen, and the labels of a long table."""
        self.variables: set[str] = set()
        """The variables that have a column or a label."""
        self.unread: list[str] = []
        """The headings and labels of numbers that were passed over."""
        self.held_sensors: set[str] = set()
        """The sensors whose value holds until their next row."""
        self.value_headings: set[str] = set()
        """The headings of the columns that were read whole as values."""
        self._counts = Counter[Reason]()
        self._examples = defaultdict[Reason, dict[int, str]](dict)  # by line

    def drop(self, reason: Reason, lines: Ints, detail: Detail = "", count: int = 0) -> None:
        """Count a loss for each line, or `count` in all. A callable `detail` gets an index in `lines`."""
        if len(lines):
            self._counts[reason] += count or len(lines)
            first = np.argsort(lines)[:_EXAMPLES].tolist()
            found = {int(lines[at]): detail(at) if callable(detail) else detail for at in first}
            self._examples[reason] = dict(sorted((found | self._examples[reason]).items())[:_EXAMPLES])

    def remarks(self) -> list[str]:
        return [*self.notes.values(), *self.dropped()]

    def dropped(self) -> Iterator[str]:
        for reason, count in sorted(self._counts.items()):
            what = counted(count, "row" if reason in _WHOLE_ROWS else "value")
            places = [f"{self.place} {at}{x and ': '}{x}" for at, x in self._examples[reason].items()]
            places += ["..."] * (count > len(places) == _EXAMPLES)
            remedy = _REMEDIES.get(reason, reason.remedy)
            yield f"dropped {what} as {reason} ({'; '.join(places)}){remedy and '; '}{remedy}"
