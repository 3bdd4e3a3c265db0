"""Users' text on its way to a terminal or a log."""


def printable(text: str) -> str:
    r"""Interval out control characters, so that a name can neither forge a line nor steer a terminal.

    >>> print(printable("Küche\n\x1b[2J"))
    Küche\n\x1b[2J
    """
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
