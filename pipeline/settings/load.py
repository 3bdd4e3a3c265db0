"""Reads the settings from a file, the environment and flags, and explains what is wrong with them."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import inspect as types

from pipeline.core.clock import Duration, Moment
from pipeline.core.errors import InputError
from pipeline.settings.base import Secret
from pipeline.settings.schema import Settings

PREFIX = "FORECAST_MONITOR_"
_FLAG_KEYS = {"broker": "mqtt.url", "listen": "http.listen"}
_BOOLEANS = {"yes": "true", "on": "true", "no": "false", "off": "false"}
# Kubernetes sets these for any service named forecast-monitor.
_FOREIGN_VARIABLE = re.compile(r"(\w+_)?(SERVICE_(HOST|PORT)|PORT)(_\w+)?|CONFIG")


def load_settings(file: Path | None = None, **flags: object) -> Settings:
    """Flags beat FORECAST_MONITOR_* variables, which beat the file. A flag that is None is not set."""
    tree = {}
    if file:
        from pipeline.settings.yaml_text import read_file  # slow to import

        tree = read_file(file)
    from_flags = {
        _FLAG_KEYS.get(flag, flag): str(value) for flag, value in flags.items() if value is not None
    }
    for key, value in (dict(_from_environment(os.environ)) | from_flags).items():
        *sections, leaf = key.split(".")
        branch = tree
        for section in sections:
            if not isinstance(branch.setdefault(section, {}), dict | None):
                raise InputError(f"{section}: expected keys and values, such as {{{leaf}: ...}}")
            branch[section] = branch = branch[section] or {}
        if leaf in ("password", "token", "password_file", "token_file"):
            # Either form of a secret replaces the other form from a weaker source.
            branch.pop(leaf.removesuffix("_file") if leaf.endswith("_file") else f"{leaf}_file", None)
        branch[leaf] = value
    return parse_settings(tree)


def parse_settings(tree: Mapping[str, Any]) -> Settings:
    """Settings from a mapping shaped like the file.

    >>> parse_settings({"windows": ["1h", "300d"]}).retention.text
    '600d'
    """
    settings: Settings = _build(tree, types.type_info(Settings), "")
    return settings


def describe_settings(settings: Settings) -> str:
    """The effective settings as YAML, without secrets."""
    from pipeline.settings.yaml_text import write  # slow to import

    return write(_plain(settings))


def _from_environment(environment: Mapping[str, str]) -> Iterator[tuple[str, Any]]:
    keys = {key.replace(".", "_").upper(): key for key in _leaf_keys(types.type_info(Settings))}
    keys |= {flag.upper(): key for flag, key in _FLAG_KEYS.items()}
    for variable, text in environment.items():
        name = variable.removeprefix(PREFIX).replace("__", "_")
        if not variable.startswith(PREFIX) or not text or _FOREIGN_VARIABLE.fullmatch(name):
            continue
        if name not in keys:
            raise InputError(f"{variable}: unknown variable; did you mean {PREFIX}{_nearest(name, keys)}?")
        if keys[name] in ("windows", "export.detail", "http.hosts") and text != "auto":
            yield keys[name], [item.strip() for item in text.strip("[]").split(",")]
        elif keys[name] in ("readings", "forecasts", "variables", "models", "corrections"):
            from pipeline.settings.yaml_text import read_variable  # slow to import

            yield keys[name], read_variable(variable, text)
        else:
            yield keys[name], text


def _leaf_keys(kind: types.Type, path: str = "") -> Iterator[str]:
    if isinstance(kind, types.StructType):
        for field in kind.fields:
            yield from _leaf_keys(field.type, _join(path, field.encode_name))
    else:
        yield path


def _build(value: Any, kind: types.Type, path: str) -> Any:
    """Convert one value. The walk is ours so that each error has its whole key and a remedy."""
    if isinstance(kind, types.UnionType):
        if value is None and kind.includes_none:
            return None
        options = [option for option in kind.types if not isinstance(option, types.NoneType)]
        kind = next((option for option in options if _shape(option) == _shape_of(value)), options[0])
    if value is None and _shape(kind) == "keys and values":
        value = {}
    if _shape(kind) != _shape_of(value):
        remedy = "; put it in [brackets], or after a dash" * (_shape(kind) == "a list" and value is not None)
        raise InputError(f"{path}: expected {_shape(kind)}, found {_shape_of(value)}{remedy}")
    match kind:
        case types.StructType():
            return _build_section(value, kind, path)
        case types.DictType():
            return {key: _build(item, kind.value_type, _join(path, key)) for key, item in value.items()}
        case types.ListType():
            return [_build(item, kind.item_type, f"{path}[{index}]") for index, item in enumerate(value)]
        case types.TupleType():
            if len(value) != len(kind.item_types):
                raise InputError(f"{path}: expected a list of {len(kind.item_types)} values")
            return tuple(_build(*item, path) for item in zip(value, kind.item_types, strict=True))
    try:
        return _build_scalar(str(value), kind)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _build_section(tree: Mapping[str, Any], kind: types.StructType, path: str) -> Any:
    fields = {field.encode_name: field for field in kind.fields}
    values = {}
    for key, value in tree.items():
        if key not in fields:
            if ":" in key:  # YAML reads {password:x} as one key, and its second half may be a secret
                raise InputError(f"{_join(path, key.partition(':')[0])}: put a space after the colon")
            near = get_close_matches(key.lower(), fields, n=1)
            remedy = f"did you mean {near[0]}?" if near else f"use one of {', '.join(fields)}"
            raise InputError(f"{_join(path, key)}: unknown key; {remedy}")
        field = fields[key]
        if value is not None or isinstance(field.type, types.UnionType) and field.type.includes_none:  # noqa: RUF021
            values[field.name] = _build(value, field.type, _join(path, key))
    for key, field in fields.items():
        if field.required and field.name not in values:
            raise InputError(f"{_join(path, key)}: is missing; add it")
    try:
        return kind.cls(**values)
    except ValueError as error:
        raise InputError(_join(path, str(error))) from None


def _build_scalar(text: str, kind: types.Type) -> Any:
    match kind:
        case types.CustomType():
            return Path(text).expanduser() if kind.cls is Path else kind.cls(text)
        case types.LiteralType():
            if text not in kind.values:
                raise ValueError(f"{text!r} is not one of {', '.join(map(str, kind.values))}")
        case types.BoolType():
            if (word := _BOOLEANS.get(text.lower(), text.lower())) not in ("true", "false"):
                raise ValueError(f"write true or false, not {text!r}")
            return word == "true"
        case types.IntType() | types.FloatType():
            return _build_number(text, kind)
    return text


def _build_number(text: str, kind: types.IntType | types.FloatType) -> float:
    whole = isinstance(kind, types.IntType)
    bounds = {"over": kind.gt, "at least": kind.ge, "at most": kind.le}
    limits: dict[str, Any] = {"gt": kind.gt, "ge": kind.ge, "le": kind.le}
    meta = msgspec.Meta(**limits)
    try:
        number: float = msgspec.convert(float(text), Annotated[int if whole else float, meta], strict=False)
    except ValueError:
        wanted = "".join(f", {word} {bound}" for word, bound in bounds.items() if bound is not None)
        example = "whole number" if whole else "number with a decimal point"
        raise ValueError(f"write a {example}{wanted}; found {text!r}") from None
    return number


def _shape(kind: types.Type) -> str:
    if isinstance(kind, types.StructType | types.DictType):
        return "keys and values"
    return "a list" if isinstance(kind, types.ListType | types.TupleType) else "a single value"


def _shape_of(value: Any) -> str:
    if isinstance(value, Mapping):
        return "keys and values"
    return "a list" if isinstance(value, list | tuple) else "nothing" if value is None else "a single value"


def _nearest(name: str, known: Iterable[str]) -> str:
    return get_close_matches(name, list(known), n=1, cutoff=0)[0]


def _join(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key


def _plain(value: Any) -> Any:
    match value:
        case Secret():
            return "***"
        case Duration() | Moment():
            return value.text
        case str() if "://" in value:
            return re.sub(r"(?<=://)[^/]*@|(?<=\?).*", "***", value)
        case msgspec.Struct():
            fields = {
                field.encode_name: getattr(value, field.name) for field in msgspec.structs.fields(value)
            }
            return {key: _plain(item) for key, item in fields.items() if item is not None or key == "range"}
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case str() | Path():
            return str(value)
    return value
