"""Splits `--sensor`, `--model` and `--timezone`, which both describe the files and choose what is scored."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

_FILE_PREFIXES = ("readings:", "forecasts:")


class Choice(NamedTuple):
    read_flags: Mapping[str, Sequence[str]]
    timezone: str | None
    models: list[str]
    sensors: list[str]


def split_flags(flags: Mapping[str, Sequence[str]], file_models: Collection[str]) -> Choice:
    """The flags for reading the files, and the time zone, models and sensors for the query.

    A value that starts with `readings:` or `forecasts:` only describes those files. Several plain names
    only choose what is scored, and so does a `--model` that is one of `file_models`, the names that the
    files already give their models. Any other value does both.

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
