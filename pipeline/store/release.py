"""Tells one release of the package from another."""

import zlib
from functools import cache
from pathlib import Path


@cache
def release() -> int:
    """A checksum of the source, since installs from git can differ under one version number."""
    checksum = 0
    for file in sorted(Path(__file__).parents[1].glob("*/*.py")):
        checksum = zlib.crc32(file.read_bytes(), checksum)
    return checksum
