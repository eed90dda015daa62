"""The weights format: safetensors, which run no code when opened, described by JSON in their metadata."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path

import safetensors
import safetensors.torch
import torch

from sonosynth.errors import InputError
from sonosynth.images.outputs import atomic_path
from sonosynth.synthesis.weights_header import FORMAT_VERSION, METADATA_KEY, Json, checked_description

Tensors = dict[str, torch.Tensor]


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
        partial.write_bytes(safetensors.torch.save(plain, {METADATA_KEY: json.dumps(description)}))


def read_weights(path: str | Path, kind: str) -> tuple[Tensors, Json, Json]:
    """The tensors, settings and provenance of a file of that kind."""
    description = checked_description(path, kind)
    try:
        # From bytes, not a memory map, so that the file can be replaced while the tensors are in use.
        tensors = safetensors.torch.load(Path(path).read_bytes())
    except (safetensors.SafetensorError, KeyError) as error:
        raise InputError(f"{path} is cut short or damaged: copy it again, or train again.") from error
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


def _checksum(tensors: Mapping[str, torch.Tensor], settings: Json) -> int:
    """safetensors checks a file's length but not its contents."""
    checksum = zlib.crc32(json.dumps(settings).encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy(), checksum)
    return checksum
