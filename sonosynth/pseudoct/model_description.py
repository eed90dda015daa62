"""The pseudo-CT presets, and what a weights file says about its training. Needs no torch."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sonosynth.errors import InputError
from sonosynth.pseudoct.resizing import PAPER_SHAPE
from sonosynth.synthesis.shipped import weights_or_shipped
from sonosynth.synthesis.weights_header import read_description

KIND = "pseudo-ct"
PACKAGES = ("torch", "safetensors", "monai")
PROBE_AXES = ["lateral", "depth", "sweep"]
"""What i, j and k of the network's input are."""

PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "widths": [32, 64, 128, 256, 512],
        "stride": 1,
        "norm": "instance",
        "transformer": {"width": 256, "layers": 4, "heads": 8, "expansion": 4},
        "shape_kji": list(PAPER_SHAPE),
    },
    "compact": {
        "widths": [16, 32, 48, 64],
        "stride": 2,
        "norm": "batch",  # unlike instance norm, it makes the same of a kidney whatever surrounds it
        "transformer": {"width": 64, "layers": 2, "heads": 4, "expansion": 2},
        "shape_kji": None,
        "spacing_mm": [2.5, 2.5, 2.5],
    },
}
"""With a `shape_kji`, every crop is resized to it. Without, crops keep their size and take the spacing."""


@dataclass(frozen=True)
class ModelDescription:
    """Triples are along the lateral, depth and sweep axes. `crops_mm` are the least and greatest sizes trained on."""

    path: Path
    simulated_only: bool
    patients: frozenset[str]
    shape_kji: tuple[int, ...] | None
    spacing_mm: tuple[float, ...]
    margin_mm: float
    crops_mm: tuple[tuple[float, ...], tuple[float, ...]]
    window_hu: tuple[float, float]

    @property
    def notice(self) -> str:
        seen = (
            "This model has seen only simulated ultrasound, which flatters its scores: on a real scan it may be wrong."
        )
        return f"{seen} " * self.simulated_only + "Values are CT-like, and not for measurement or diagnosis."

    @property
    def header_note(self) -> str:
        """Within NIfTI's 80 characters."""
        if self.simulated_only:
            return "Synthetic pseudo-CT, trained on simulated ultrasound only; not for diagnosis"
        return "Synthetic pseudo-CT made by SonoSynth; not for measurement or diagnosis"

    def output_name(self, us_name: str) -> str:
        return f"{us_name}_pseudo-CT" + "_trained-on-simulated-US-only" * self.simulated_only


def describe_model(weights: str | Path | None = None) -> ModelDescription:
    """Of the shipped weights, unless others are given."""
    path = weights_or_shipped(KIND, weights)
    settings, provenance = read_description(path, KIND)
    try:
        low_hu, high_hu = map(float, settings["window_hu"])
        smallest_mm, largest_mm = map(_triple, settings["crops_mm"])
        shape_kji = settings["shape_kji"] and tuple(map(int, _triple(settings["shape_kji"])))
        margin_mm = float(settings["margin_mm"])
        if settings["probe_axes"] != PROBE_AXES or not (0 <= margin_mm < 1000 and -1000 < low_hu < high_hu < 32000):
            raise ValueError
        return ModelDescription(
            path,
            not any(each.get("real_pairs") for each in _trainings(provenance)),
            frozenset(name for each in _trainings(provenance) for name in each.get("patients", ())),
            shape_kji,
            _triple(settings["spacing_mm"]),
            margin_mm,
            (smallest_mm, largest_mm),
            (low_hu, high_hu),
        )
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} does not record a usable spacing, margin, window and probe axes: train it again with this "
            "version of SonoSynth."
        ) from error


def _triple(values: list[float]) -> tuple[float, ...]:
    if len(values) != 3 or not all(0 < value < math.inf for value in values):
        raise ValueError
    return tuple(map(float, values))


def _trainings(provenance: dict[str, Any]) -> list[dict[str, Any]]:
    earlier = provenance.get("started_from")
    return [provenance, *(_trainings(earlier) if earlier else [])]
