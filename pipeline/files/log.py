"""What the user is told of a file: how it was understood, and what was dropped, with its lines."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from pipeline.core.arrays import Ints
from pipeline.core.drops import Reason

_EXAMPLES = 3
_REMEDIES = {
    Reason.MALFORMED: "",
    Reason.NOT_A_NUMBER: "",
    Reason.BAD_TIME: "",
    Reason.NO_NAME: "",
    Reason.UNEQUAL_LISTS: "give one value for each valid time",
    Reason.FUTURE: "check the logger's clock, --timezone and --date-order",
    Reason.OUT_OF_RANGE: "check the sensor and --unit, or widen the variable's range",
    Reason.EXPIRED: "raise `retention` to keep them",
}
"""Where a reason's own remedy is for messages."""
_WHOLE_ROWS = (Reason.MALFORMED, Reason.BAD_TIME, Reason.NO_NAME, Reason.UNEQUAL_LISTS)


@dataclass
class _Loss:
    count: int = 0
    examples: dict[int, str] = field(default_factory=dict)
    """By line."""


class FileLog:
    def __init__(self) -> None:
        self.place = "line"
        """What the numbers of rows are called."""
        self.notes: dict[str, str] = {}
        """By subject, so that a later chunk of the file can revise one."""
        self.headings: set[str] = set()
        """Also the labels of a long table."""
        self.value_headings: set[str] = set()
        """Of the columns that were read whole as values."""
        self._losses: dict[Reason, _Loss] = {}

    def drop(
        self,
        reason: Reason,
        lines: Ints,
        detail: Callable[[int], str] | str = "",
        count: int | None = None,
    ) -> None:
        """`detail` is asked about a few places in `lines`. Each is one loss, unless there is a `count`."""
        if len(lines):
            loss = self._losses.setdefault(reason, _Loss())
            loss.count += len(lines) if count is None else count
            first = np.argsort(lines)[:_EXAMPLES].tolist()
            found = {int(lines[at]): detail(at) if callable(detail) else detail for at in first}
            loss.examples = dict(sorted((found | loss.examples).items())[:_EXAMPLES])

    def drop_line(self, reason: Reason, line: int, detail: str) -> None:
        self.drop(reason, np.array([line]), detail)

    def dropped(self) -> Iterator[str]:
        for reason, loss in sorted(self._losses.items()):
            what = counted(loss.count, "row" if reason in _WHOLE_ROWS else "value")
            places = [
                f"{self.place} {line}{detail and ': '}{detail}" for line, detail in loss.examples.items()
            ]
            places += ["..."] * (loss.count > len(places) == _EXAMPLES)
            remedy = _REMEDIES.get(reason, reason.remedy)
            yield f"dropped {what} as {reason} ({'; '.join(places)}){remedy and '; '}{remedy}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def quoted(cell: object) -> str:
    text = "" if cell is None else str(cell)
    return repr(text if len(text) <= 50 else f"{text[:47]}...")


def listing(items: Sequence[str], most: int = 4, show: Callable[[str], str] = quoted) -> str:
    """
    >>> listing("abcde", 2)
    "'a', 'b' and 3 more"
    """
    return ", ".join(map(show, items[:most])) + (f" and {len(items) - most:,} more" * (len(items) > most))
