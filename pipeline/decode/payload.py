"""Bytes to a document: JSON, or else the payload as bare text."""

import json
import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from pipeline.core.drops import Reason
from pipeline.decode.outcome import UnusableError
from pipeline.settings import Limits

_read_json = msgspec.json.Decoder().decode
_SMALLEST_RECORD = 20
# Strings are matched only so that what is in them is passed over. Arduino's Print writes `ovf`.
_STRING_OR_NAN = re.compile(r'("(?:[^"\\]|\\.)*+"?)|-?\b(?:(?i:nan)|inf|ovf)\b', re.DOTALL)
_DEPTH_CHANGE = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


def parse_payload(payload: bytes, limits: Limits) -> Any:
    """
    >>> [parse_payload(payload, Limits()) for payload in (b"[1, NaN, 1e999]", b"21.5", b"offline", b"")]
    [[1, nan, inf], 21.5, 'offline', '']
    """
    if len(payload) > limits.payload_bytes:
        raise UnusableError(Reason.TOO_LARGE, f"{len(payload)} bytes")
    if payload.count(b"{") + payload.count(b"[") > limits.nesting and _depth(payload) > limits.nesting:
        raise UnusableError(Reason.TOO_DEEP, f"over {limits.nesting} levels")
    try:
        return _read_json(payload)
    except ValueError:
        return _parse_beyond_json(payload)


def bounded_records(records: Iterable[Any], limits: Limits) -> list[Any]:
    """A record costs far more than its bytes, so a payload may not be packed with tiny ones."""
    most = max(1, limits.payload_bytes // _SMALLEST_RECORD)
    listed = list(islice(records, most + 1))
    if len(listed) > most:
        raise UnusableError(Reason.TOO_LARGE, f"over {most} records")
    return listed


def _parse_beyond_json(payload: bytes) -> Any:
    """NaN, Infinity and numbers past float64 are no JSON to msgspec, but Python and C write them."""
    try:
        text = payload.decode("utf-8-sig").strip(" \t\r\n\0")
        if not text.startswith(("{", "[", '"')):
            return text
        text = _STRING_OR_NAN.sub(lambda found: found[1] or "NaN", text)
        return json.loads(text, parse_int=lambda digits: int(digits) if len(digits) < 40 else float(digits))
    except UnicodeError:
        raise UnusableError(Reason.MALFORMED, "not UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise UnusableError(Reason.MALFORMED, f"not JSON at character {error.pos + 1}") from None


def _depth(payload: bytes) -> int:
    """How deep the brackets outside strings go."""
    unescaped = payload.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = unescaped.translate(_DEPTH_CHANGE, _NOT_STRUCTURE).replace(b'""', b"")
    changes = np.frombuffer(b"".join(structure.split(b'"')[::2]), np.int8)
    return int(changes.cumsum(dtype=np.int32).max(initial=0))
