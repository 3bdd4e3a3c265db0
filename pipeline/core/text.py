"""Users' text on its way to a terminal or a log."""

from collections.abc import Callable, Sequence


def printable(text: str) -> str:
    r"""Escape control characters, so that a name can neither forge a line nor steer a terminal.

    >>> print(printable("Küche\n\x1b[2J"))
    Küche\n\x1b[2J
    """
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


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
