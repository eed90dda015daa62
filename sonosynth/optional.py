"""The packages that only the networks and metrics need: a missing one is reported with what to install."""

from __future__ import annotations

import sys
from importlib import import_module

from sonosynth.errors import InputError

_EXTRA_OF_PACKAGE = {
    "torch": "networks",
    "safetensors": "networks",
    "accelerate": "train",
    "einops": "train",
    "monai": "train",
    "lpips": "evaluate",
    "timm": "evaluate",
}
_SAFE_INSIDE_SLICER = ("torch", "safetensors")
"""The others can load Triton, which crashes a Linux process that has already rendered with OpenGL."""


def require(*packages: str, purpose: str) -> None:
    """Import the packages, or say why `purpose` ("Training", "The SDM engine") cannot have them."""
    for package in packages:
        if package not in _SAFE_INSIDE_SLICER and _inside_slicer():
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
            extras = ",".join(dict.fromkeys(_EXTRA_OF_PACKAGE[name] for name in packages))
            raise InputError(
                f"{purpose} cannot run because {package} {state}: run pip install '.[{extras}]' in SonoSynth's folder."
            ) from error


def _inside_slicer() -> bool:
    """PythonSlicer can import `slicer` too, but only the application gives it an `app`."""
    return getattr(sys.modules.get("slicer"), "app", None) is not None
