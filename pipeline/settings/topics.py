"""A source's `topic`: how it is written, what it matches, and the MQTT filters that it needs."""

import re
from collections.abc import Iterable
from itertools import zip_longest

CAPTURE = re.compile(r"\{([A-Za-z_]\w*)(\.\.\.)?\}")
"""In a topic: {name} is one level or part of one, and {name...} is one level or more."""


def check_topic(topic: str) -> None:
    captures = CAPTURE.findall(topic)
    levels = topic.split("/")
    plain = [CAPTURE.sub("", level) for level in levels if level not in ("+", "#")]
    faults = {
        "write a topic, such as sensors/{sensor}": not topic or not topic.isprintable(),
        "write a capture as {name}, or {name...} for several levels": re.search("[{}]", "".join(plain)),
        "+ and # stand for whole levels; use {name} for part of one": re.search("[+#]", "".join(plain)),
        "# can only be the last level": "#" in levels[:-1],
        "give each capture a name of its own": len(dict(captures)) < len(captures),
        "use only one # or {name...}": levels.count("#") + sum(bool(dots) for _, dots in captures) > 1,
        "{name...} stands for whole levels": any("...}" in x and not CAPTURE.fullmatch(x) for x in levels),
        "put at most two captures in a level": any(level.count("{") > 2 for level in levels),
        "$share parts forecasts from their readings; split sensors by topic": levels[0] == "$share",
    }
    for remedy, found in faults.items():
        if found:
            raise ValueError(f"topic: {remedy}")


class Pattern:
    """
    >>> pattern = Pattern("home/{room...}/{probe}_state")
    >>> pattern.filter, pattern.match("home/up/attic/t1_state"), pattern.match("home/attic")
    ('home/#', {'room': 'up/attic', 'probe': 't1'}, None)
    """

    def __init__(self, text: str) -> None:
        levels = text.split("/")
        wild = ["#" if "...}" in level else "+" if "{" in level else level for level in levels]
        self.filter = "/".join(wild[: wild.index("#") + 1] if "#" in wild else wild)
        self.fixed_levels = sum(level not in ("+", "#") for level in wild)
        expression = "/".join(map(_expression, levels)).replace("/(?#rest)", "(?:/.*)?")
        # A wildcard does not match the broker's own topics.
        guard = "" if text.startswith("$") else r"(?!\$)"
        self._match = re.compile(guard + expression.replace("(?#rest)", ".*"), re.DOTALL).fullmatch

    def match(self, topic: str) -> dict[str, str] | None:
        found = self._match(topic)
        return found.groupdict() if found else None


def _expression(level: str) -> str:
    if level in ("+", "#"):
        return "[^/]*+" if level == "+" else "(?#rest)"
    if level.endswith("...}"):
        return f"(?P<{level[1:-4]}>.+)"
    pieces = CAPTURE.split(level)
    literals, names = pieces[::3], pieces[1::3]
    parts = (
        re.escape(text) + (name and f"(?P<{name}>[^/]+)")
        for text, name in zip(literals, [*names, ""], strict=True)
    )
    # Atomic, so that the ways to split one level are not tried again for each way to split the next.
    return f"(?>{''.join(parts)}(?![^/]))"


def fewest_filters(filters: Iterable[str]) -> list[str]:
    """Without those that another one covers. None is widened, or other traffic could fill the broker's queue.

    >>> fewest_filters(["a/b", "a/+", "+/c"])
    ['a/+', '+/c']
    """
    given = dict.fromkeys(filters)
    wild = [text for text in given if "+" in text or "#" in text]
    return [x for x in given if not any(x != other and intersection(x, other) == x for other in wild)]


def intersection(one: str, other: str) -> str | None:
    """The filter for the topics that both match, if there are any.

    >>> intersection("ha/#", "+/sensor/+"), intersection("a/+", "b/+")
    ('ha/sensor/+', None)
    """
    if one.startswith("$") != other.startswith("$"):
        return None
    left, right, common = one.split("/"), other.split("/"), list[str]()
    for index, (mine, theirs) in enumerate(zip_longest(left, right)):
        if "#" in (mine, theirs):
            return "/".join(common + (right if mine == "#" else left)[index:])
        if None in (mine, theirs) or (mine != theirs and "+" not in (mine, theirs)):
            return None
        common.append(theirs if mine == "+" else mine)
    return "/".join(common)
