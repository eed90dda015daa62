"""Live, realistic ultrasound from an abdominal segmentation or CT. For research and teaching, not diagnosis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sonosynth.acoustics.settings import ScanSettings
    from sonosynth.anatomy.anatomy import Anatomy
    from sonosynth.anatomy.tissues import Tissue
    from sonosynth.errors import InputError
    from sonosynth.probe.geometry import Probe
    from sonosynth.scanning.frame import Frame
    from sonosynth.scanning.simulator import Simulator

__version__ = "0.1.0"
__all__ = ["Anatomy", "Frame", "InputError", "Probe", "ScanSettings", "Simulator", "Tissue"]

# Loaded on first use, so that `sonosynth --help` and Slicer's start-up import nothing heavy.
_MODULES = {
    "Anatomy": "anatomy.anatomy",
    "Frame": "scanning.frame",
    "InputError": "errors",
    "Probe": "probe.geometry",
    "ScanSettings": "acoustics.settings",
    "Simulator": "scanning.simulator",
    "Tissue": "anatomy.tissues",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
