"""Escapes names in CSV, so that a spreadsheet does not run one as a formula.

`unguard(guard(name))` gives back any name.
"""

import re
from functools import lru_cache

# A sign that starts a formula, or white space at either end, which CSV readers trim.
_NEEDS_GUARD = re.compile(r"\A'*[=+\-@\s]|\s\Z")


def guard(name: str) -> str:
    """
    >>> [guard(name) for name in ("attic", "=cmd", "'=cmd", "'t Hoekje")]
    ['attic', "'=cmd", "''=cmd", "'t Hoekje"]
    """
    return f"'{name}" if _NEEDS_GUARD.search(name) else name


@lru_cache(maxsize=1 << 16)
def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NEEDS_GUARD.search(cell[1:]) else cell.strip()
