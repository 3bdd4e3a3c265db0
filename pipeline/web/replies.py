"""What a route is given and what it returns."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import msgspec


class BadRequestError(Exception):
    pass


@dataclass(frozen=True)
class Reply:
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: int = 200
    cache_control: str = "no-store"
    is_compressed: bool = False

    @classmethod
    def json(cls, value: object, status: int = 200) -> "Reply":
        return cls(msgspec.json.encode(value), "application/json", status)


@dataclass(frozen=True)
class Query:
    """The parameters of a URL. Each may be given several times."""

    values: Mapping[str, Sequence[str]]

    def allow(self, *names: str) -> None:
        if unknown := sorted(self.values.keys() - set(names)):
            raise BadRequestError(f"unknown parameter {unknown[0]!r}; there are {', '.join(names)}")

    def all(self, name: str, choices: Collection[str] | None = None) -> Sequence[str] | None:
        given = self.values.get(name)
        if choices is not None and not set(given or ()) <= set(choices):
            raise BadRequestError(f"{name} must be one of {', '.join(choices)}")
        return given

    def one(self, name: str, choices: Collection[str] | None = None) -> str | None:
        given = self.all(name, choices)
        return given[-1] if given else None

    def number(self, name: str, default: int, most: int = 10**15) -> int:
        text = self.one(name) or str(default)
        if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) <= most):
            raise BadRequestError(f"{name} must be a whole number from 0 to {most}")
        return int(text)


Route = Callable[[Query], Awaitable[Reply]]
