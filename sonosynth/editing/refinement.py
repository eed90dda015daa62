"""Finer voxels for a lesion that the labels' own are too coarse to draw."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from sonosynth.anatomy.label_map import DRAWN_VOXEL_TAG
from sonosynth.editing.lesion_settings import LesionSettings, kind_of
from sonosynth.errors import InputError
from sonosynth.images.resampling import ras_spacing_mm
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume

MIN_VOXELS_ACROSS = 4
MAX_REFINED_VOXELS = 300_000_000
"""A file, like Slicer, keeps all segments on one grid, so a refined lesion refines the whole case when it is saved."""


def refinement_for(segmentation: Segmentation, lattice: Volume, settings: LesionSettings) -> np.ndarray:
    """Into how many parts the lattice's voxels are cut along i, j, k: powers of two, so that all lesions nest."""
    refinement = _factors(lattice, settings.diameter_mm)
    if _is_affordable(segmentation, lattice, refinement):
        return refinement
    smallest_mm = math.ceil(settings.diameter_mm)
    while not _is_affordable(segmentation, lattice, _factors(lattice, smallest_mm)):
        smallest_mm += 1
    voxels = " x ".join(f"{size:.2g}" for size in lattice.spacing_mm)
    raise InputError(
        f"Voxels of {voxels} mm are too coarse for a {kind_of(settings)} of {settings.diameter_mm:g} mm, and finer "
        f"ones would pass {MAX_REFINED_VOXELS // 10**6} million: ask for {smallest_mm} mm or more, or crop the labels."
    )


def drawn_voxel_tag(layer: Volume) -> str:
    return " ".join(f"{size:.5g}" for size in ras_spacing_mm(layer))


def with_drawn_voxels(segmentation: Segmentation) -> Segmentation:
    """Each segment tagged with its present voxel size, so that it is still smoothed as coarse data on a finer grid."""

    def tagged(segment: Segment) -> Segment:
        sizes = drawn_voxel_tag(segmentation.layers[segment.layer])
        return replace(segment, tags={DRAWN_VOXEL_TAG: sizes, **segment.tags})

    return replace(segmentation, segments=tuple(map(tagged, segmentation.segments)))


def _factors(lattice: Volume, diameter_mm: float) -> np.ndarray:
    needed = lattice.spacing_mm * MIN_VOXELS_ACROSS / diameter_mm
    return 2 ** np.maximum(np.ceil(np.log2(needed) - 0.01), 0).astype(int)


def _is_affordable(segmentation: Segmentation, lattice: Volume, refinement: np.ndarray) -> bool:
    case_mm3 = max(layer.array.size * layer.voxel_mm3 for layer in segmentation.layers)
    return bool(refinement.max() == 1 or case_mm3 / lattice.voxel_mm3 * refinement.prod() <= MAX_REFINED_VOXELS)
