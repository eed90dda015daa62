"""Choosing where a network runs."""

from __future__ import annotations

import re

import torch

from sonosynth.errors import InputError


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or for None or "auto" the first that works of a CUDA GPU, an Apple GPU and the CPU."""
    name = (name or "auto").strip().lower()
    if name == "auto":
        return torch.device(next(filter(_works, ("cuda", "mps", "cpu"))))
    if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", name):
        raise InputError(f"The device is {name!r}: give auto, cpu, cuda, cuda:N or mps.")
    if not _works(name):
        raise InputError(f"The device {name} is absent, or this build of torch cannot use it: give cpu or auto.")
    return torch.device(name)


def _works(name: str) -> bool:
    """A GPU that is too old for the installed torch counts as available, and fails at its first calculation."""
    try:
        return bool(torch.ones(1, device=name).add(1).item())
    except (AssertionError, RuntimeError):
        return False
