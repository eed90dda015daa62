"""Stage II: giving any engine's picture the look of a real scanner. Importing this needs no torch; loading does."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from sonosynth.acoustics.settings import ScanSettings
from sonosynth.errors import InputError, require_seed
from sonosynth.optional import require
from sonosynth.probe.geometry import Probe
from sonosynth.synthesis.engines import file_version, greys_of, require_trained_for, trained_settings
from sonosynth.synthesis.shipped import weights_or_shipped
from sonosynth.synthesis.weights_header import Json

PACKAGES = ("torch", "safetensors")

_WORDS = "The refiner", "scan without refining"


@dataclass(frozen=True)
class Refiner:
    trained_probe: Json
    refined_levels: Callable[[np.ndarray, int], np.ndarray]

    def refine(
        self, polar: np.ndarray, probe: Probe, settings: ScanSettings | None = None, seed: int = 0
    ) -> np.ndarray:
        """`polar` is drawn at default settings, as the training pictures were, and `settings` act on the result.

        The seed picks one of the looks that the compact refiner has learned.
        """
        require_trained_for(self.trained_probe, probe, *_WORDS)
        require_seed(seed)
        if polar.dtype != np.uint8 or polar.shape != (probe.samples, probe.rays):
            raise InputError(
                f"The refiner was given {polar.dtype} of shape {polar.shape}: give a uint8 polar image of "
                f"{probe.samples}x{probe.rays}, such as a frame's `polar`."
            )
        return greys_of(self.refined_levels(polar, seed), settings or ScanSettings())


def load_refiner(weights: str | Path | None = None, device: str | None = None) -> Refiner:
    """With the shipped weights and on the best device, unless told otherwise. A file is read again once it changes."""
    path = weights_or_shipped("refiner", weights)
    trained_settings("refiner", path)
    require(*PACKAGES, purpose="The refiner")
    return _loaded(path, device, file_version(path))


def require_refiner_probe(probe: Probe, weights: str | Path | None = None) -> None:
    """Refuse a probe that the weights were not trained for. Only the file's header is read."""
    require_trained_for(trained_settings("refiner", weights)["probe"], probe, *_WORDS)


@lru_cache(maxsize=4)
def _loaded(path: Path, device: str | None, _version: object) -> Refiner:
    from sonosynth.synthesis.refiner_inference import load_refining

    return Refiner(trained_settings("refiner", path)["probe"], load_refining(path, device))
