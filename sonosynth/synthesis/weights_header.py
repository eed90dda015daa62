"""What a weights file says about itself, read without torch."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from sonosynth.errors import InputError

FORMAT_VERSION = 1
METADATA_KEY = "sonosynth"

_LARGEST_HEADER_BYTES = 100_000_000
"""safetensors' own limit."""
_REMEDY = "give a weights.safetensors that `sonosynth train` wrote"

Json = dict[str, Any]


def read_description(path: str | Path, kind: str) -> tuple[Json, Json]:
    """The settings and provenance of a file of that kind."""
    description = checked_description(path, kind)
    return description["settings"], description["provenance"]


def checked_description(path: str | Path, kind: str) -> Json:
    header = _header(Path(path))
    try:
        description = json.loads(header["__metadata__"][METADATA_KEY])
        if (version := description["format_version"]) != FORMAT_VERSION:
            problem = f"has format version {version}, not {FORMAT_VERSION}: use the SonoSynth that wrote it"
        elif description["kind"] != kind:
            problem = f"is a {description['kind']} file: give a {kind} file"
        else:
            return {name: dict(description[name]) for name in ("settings", "provenance")} | {
                "crc32": description["crc32"]
            }
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} has no readable SonoSynth description: {_REMEDY}.") from error
    raise InputError(f"{path} {problem}.")


def _header(path: Path) -> Any:
    """A safetensors file starts with the length of its JSON header."""
    if not path.is_file():
        raise InputError(f"{path} is not a file: {_REMEDY}.")
    try:
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            return json.loads(file.read(length) if length <= _LARGEST_HEADER_BYTES else b"")
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}): check its permissions.") from error
    except ValueError as error:
        raise InputError(f"{path} is cut short or is not a safetensors file: copy it again, or {_REMEDY}.") from error
