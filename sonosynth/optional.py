"""The packages that only some features need: a missing one is reported with what to install."""

from __future__ import annotations

import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec

from sonosynth.errors import InputError

_LOAD_TRITON = ("accelerate", "einops", "lpips", "monai", "timm")
"""These can load Triton, which crashes a Linux process that has already rendered with OpenGL."""

TORCH_FOR_MONAI = "torch<2.16"
"""MONAI needs TorchScript at import, which torch 2.16 removed."""


def require(*packages: str, purpose: str) -> None:
    """Import the packages, or say why `purpose` ("Training", "The SDM engine") cannot have them."""
    for package in packages:
        if package in _LOAD_TRITON and _inside_slicer():
            raise InputError(
                f"{purpose} needs {package}, and importing it can crash Slicer: run the sonosynth command "
                "in a process of its own, such as PythonSlicer -m sonosynth."
            )
    for package in packages:
        try:
            import_module(package)
        except Exception as error:  # a broken binary package raises OSError, RuntimeError and more
            absent = isinstance(error, ModuleNotFoundError) and error.name == package
            state = "is missing" if absent else f"is broken ({' '.join(str(error).split())})"
            raise InputError(f"{purpose} cannot run because {package} {state}: run {_pip_line(packages)}") from error


def _pip_line(packages: tuple[str, ...]) -> str:
    """Names this very Python and the packages, not an extra, so that it works however SonoSynth was installed."""
    names = [package.replace("_", "-") for package in packages]
    if "monai" in names:
        names = [f'"{TORCH_FOR_MONAI}"', *(name for name in names if name != "torch")]
        if find_spec("torchvision"):  # each of its releases works with one release of torch
            names.append("torchvision")
    return " ".join([subprocess.list2cmdline([sys.executable]), "-m pip install", *names])


def _inside_slicer() -> bool:
    """PythonSlicer can import `slicer` too, but only the application gives it an `app`."""
    return getattr(sys.modules.get("slicer"), "app", None) is not None
