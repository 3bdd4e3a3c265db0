"""What comes of a message: facts, and what was dropped on the way."""

from msgspec import Struct

from pipeline.core.drops import Drop, Reason
from pipeline.core.facts import Fact, Kind


class Decoded(Struct, gc=False):
    """With neither facts nor drops, the message was not meant for us."""

    kind: Kind
    facts: list[Fact]
    drops: list[Drop]
    """At most one for each reason."""
    passed_over: frozenset[str] = frozenset()
    """The paths of numbers that nothing reads."""

    def drop(self, reason: Reason, detail: str = "", count: int = 1) -> None:
        for earlier in self.drops:
            if earlier.reason is reason:
                earlier.count += count
                return
        self.drops.append(Drop(reason, detail, count))


class UnusableError(Exception):
    """A message, or one record in it, gives no facts. The arguments are those of `Decoded.drop`."""


def abbreviate(value: object) -> str:
    """A few words for a JSON value of any size.

    >>> abbreviate(None), abbreviate([1] * 999), abbreviate("on"), abbreviate(True)
    ('null', 'a list', "'on'", 'true')
    """
    if isinstance(value, str):
        return repr(value[:40])
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    return "null" if value is None else str(value)[:40].lower()
