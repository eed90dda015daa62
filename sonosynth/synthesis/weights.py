"""The weights format: safetensors, which run no code when opened, described by JSON in their metadata."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from sonosynth.errors import InputError
from sonosynth.images.outputs import atomic_path

FORMAT_VERSION = 1

_METADATA_KEY = "sonosynth"

Tensors = dict[str, torch.Tensor]
Json = dict[str, Any]


def save_weights(path: str | Path, network: torch.nn.Module, kind: str, settings: Json, provenance: Json) -> None:
    """`settings` is all that building the network again takes, and `provenance` says how it was trained."""
    save_tensors(path, network.state_dict(), kind, settings, provenance)


def save_tensors(
    path: str | Path, tensors: Mapping[str, torch.Tensor], kind: str, settings: Json, provenance: Json
) -> None:
    plain = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()
    }
    description = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "settings": settings,
        "provenance": provenance,
        "crc32": _checksum(plain, settings),
    }
    with atomic_path(path) as partial:
        partial.write_bytes(safetensors.torch.save(plain, {_METADATA_KEY: json.dumps(description)}))


def read_weights(path: str | Path, kind: str) -> tuple[Tensors, Json, Json]:
    """The tensors, settings and provenance of a file of that kind."""
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file: give a weights.safetensors that `sonosynth train` wrote.")
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            description = _checked_description(path, file.metadata() or {}, kind)
            # Copied out of the file's memory map, so that the file can be replaced while they are in use.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise InputError(
            f"{path} is cut short or is not a safetensors file: copy it again, or give one that "
            "`sonosynth train` wrote."
        ) from error
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error}): check its permissions.") from error
    if _checksum(tensors, description["settings"]) != description["crc32"]:
        raise InputError(f"{path} is damaged (its checksum is wrong): copy it again, or train again.")
    return tensors, description["settings"], description["provenance"]


def load_network(
    path: str | Path, kind: str, build: Callable[[Json], torch.nn.Module]
) -> tuple[torch.nn.Module, Json, Json]:
    """The network that `build` makes of the file's settings, filled and ready to run; its settings and provenance."""
    tensors, settings, provenance = read_weights(path, kind)
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{path} holds weights that are not finite numbers: train again.")
    try:
        network = build(settings)
        network.load_state_dict(tensors)
    except InputError:
        raise
    except (LookupError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} does not fit the {kind} network that its settings describe: train it again with this "
            "version of SonoSynth."
        ) from error
    return network.eval().requires_grad_(False), settings, provenance


def _checked_description(path: str | Path, metadata: Mapping[str, str], kind: str) -> Json:
    try:
        description = json.loads(metadata[_METADATA_KEY])
        if description["format_version"] != FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {description['format_version']}, and this SonoSynth reads version "
                f"{FORMAT_VERSION}: use the SonoSynth that wrote it, or train again."
            )
        if description["kind"] != kind:
            raise InputError(f"{path} is a {description['kind']} file: give a {kind} file.")
        return {
            "settings": dict(description["settings"]),
            "provenance": dict(description["provenance"]),
            "crc32": description["crc32"],
        }
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} has no readable SonoSynth description: give a file that `sonosynth train` wrote."
        ) from error


def _checksum(tensors: Mapping[str, torch.Tensor], settings: Json) -> int:
    """safetensors checks a file's length but not its contents."""
    checksum = zlib.crc32(json.dumps(settings).encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy(), checksum)
    return checksum
