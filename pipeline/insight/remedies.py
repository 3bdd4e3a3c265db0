"""Writes corrections as the text that a user pastes into the settings."""

import re
from collections.abc import Sequence
from typing import Any

from pipeline.core.clock import END, SECOND, format_time
from pipeline.core.text import printable

Rule = dict[str, Any]
"""The keys of one correction. Names are literal, `from` and `to` are times, and None leaves a key out."""

APPLY_TO_SERVICE = (
    "add the following as a new last line of the settings file, and restart the monitor (with no settings "
    "file: save it as monitor.yml, stop the monitor, and start it as before with -c monitor.yml added)"
)
APPLY_TO_COMMAND = "add the following as a new last line of a settings file, and give that file after -c"


def corrections_block(rules: Sequence[Rule]) -> str | None:
    r"""On one line, so that it survives a log and needs no indentation.

    >>> print(corrections_block([{"sensor": "a*  `b`", "of": "readings", "to": 0, "exclude": True}]))
    corrections: [{sensor: "a[*]\x20 \x60b\x60", of: readings, to: "1970-01-01T00:00:00Z", exclude: true}]
    """
    written = [
        ", ".join(f"{key}: {_value(key, value)}" for key, value in rule.items() if value is not None)
        for rule in rules
    ]
    return f"corrections: [{', '.join(f'{{{rule}}}' for rule in written)}]" if rules else None


def just_after(time: int, next_time: int = END) -> int:
    """A round `to` that takes in one time and leaves out the next."""
    return min(time // SECOND * SECOND + SECOND, next_time)


def yaml_text(name: str) -> str:
    """A page or a terminal would lose a repeated space, and would take a backtick for the end of code."""
    escaped = printable(name.replace("\\", "\\\\").replace('"', '\\"'))
    return '"' + re.sub(r"`| (?= )", lambda sign: f"\\x{ord(sign[0]):02x}", escaped) + '"'


def _value(key: str, value: Any) -> str:
    if key in ("model", "version", "sensor"):
        return yaml_text(re.sub(r"[*?[]", r"[\g<0>]", value))
    if key in ("from", "to"):
        return yaml_text(format_time(value))
    if key in ("rename", "note"):
        return yaml_text(value)
    return "true" if value is True else str(value)
