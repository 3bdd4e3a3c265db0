"""`--sensor`, `--model` and `--timezone` both describe files and choose what is scored."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

_FILE_PREFIXES = ("readings:", "forecasts:")


class Choice(NamedTuple):
    read_flags: Mapping[str, Sequence[str]]
    timezone: str | None
    models: list[str]
    sensors: list[str]


def split_flags(flags: Mapping[str, Sequence[str]], file_models: Collection[str]) -> Choice:
    """A value that is aimed at one kind of file only describes it, and several names only choose.

    `file_models` are the names that files give their models, which `--model` chooses among.

    >>> tuple(split_flags({"sensor": ["a", "b"], "timezone": ["readings:UTC"]}, []))
    ({'sensor': [], 'timezone': ['readings:UTC']}, None, [], ['a', 'b'])
    """
    plain = {
        flag: [text for text in flags.get(flag, ()) if not text.startswith(_FILE_PREFIXES)]
        for flag in ("sensor", "model", "timezone", "alias")
    }
    read_flags = dict(flags)
    for flag, taken in (("sensor", ()), ("model", file_models)):
        if len(plain[flag]) > 1 or set(plain[flag]).intersection(taken):
            read_flags[flag] = [text for text in flags[flag] if text.startswith(_FILE_PREFIXES)]
    new_names = dict(text.partition("=")[::2] for text in plain["alias"])
    sensors = [new_names.get(name, name) for name in plain["sensor"]]
    return Choice(read_flags, next(iter(plain["timezone"]), None), plain["model"], sensors)
