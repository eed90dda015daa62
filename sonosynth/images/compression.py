"""gzip through isal, which is several times faster than zlib. Slicer's Python has only zlib."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from typing import IO, Any

FAST_COMPRESSION = 1


def gzip_library() -> Any:
    return import_module("isal.igzip" if find_spec("isal") else "gzip")


def packing_into(file: IO[bytes]) -> Any:
    """A gzip stream with no name or date in its header, so that the same data gives the same bytes."""
    return gzip_library().GzipFile("", "wb", FAST_COMPRESSION, file, mtime=0)
