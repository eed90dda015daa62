"""A segmentation flattened to one tissue per voxel, with its lesions kept apart at their own resolution."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sonosynth.anatomy.fields import look_up
from sonosynth.anatomy.naming import is_limb, tissue_of
from sonosynth.anatomy.tissues import LESIONS, SEGMENT_TISSUES, Tissue
from sonosynth.errors import InputError
from sonosynth.images.resampling import aligned_view, ras_grid, ras_spacing_mm, resample_nearest
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume, bounding_box

DRAWN_VOXEL_TAG = "SonoSynth.DrawnVoxelMm"
"""The voxel size along R, A and S that a segment was drawn at, kept when its grid is refined."""

GENERATED_TAG = "SonoSynth.Generated"
"""Marks a segment that was filled in, so that it is not filled in a second time."""

LARGEST_EXTENT_MM = (1000, 1000, 2300)
SMALLEST_EXTENT_MM = 20

_FINEST_USEFUL_MM = 1.7
_RAS_AXES = Volume(np.zeros((1, 1, 1)), np.eye(4))
_RANK_TO_TISSUE = np.array([Tissue.AIR, *SEGMENT_TISSUES], np.uint8)


@dataclass(frozen=True, eq=False)
class LabelMap:
    """Tissue numbers on a grid that follows RAS; 0 is unlabelled."""

    tissues: Volume
    trunk: Volume  # the same without the limbs, which would pull a derived body outline out of shape
    drawn_voxel_mm: np.ndarray

    def mask(self, *tissues: Tissue) -> Volume:
        return self.tissues.with_array(mask_of(self.tissues.array, tissues))


def mask_of(numbers: np.ndarray, tissues: Sequence[Tissue]) -> np.ndarray:
    """Where a volume of tissue numbers is one of these. A few comparisons are far faster than a look-up table."""
    mask = numbers == np.uint8(tissues[0])
    for tissue in tissues[1:]:
        mask |= numbers == np.uint8(tissue)
    return mask


def organ_segments(segmentation: Segmentation) -> list[tuple[Segment, Tissue]]:
    """The segments of known tissue that are not lesions."""
    pairs = ((segment, tissue_of(segment)) for segment in segmentation.segments)
    return [(segment, tissue) for segment, tissue in pairs if tissue is not None and tissue not in LESIONS]


def lesion_segments(segmentation: Segmentation) -> list[tuple[Segment, Tissue]]:
    pairs = ((segment, tissue_of(segment)) for segment in segmentation.segments)
    return [(segment, tissue) for segment, tissue in pairs if tissue is not None and tissue in LESIONS]


def flatten(segmentation: Segmentation) -> LabelMap | None:
    """Flatten all but the lesions. None if no segment is a known organ."""
    organs = organ_segments(segmentation)
    if not organs:
        return None
    numbers = sorted({segment.layer for segment, _ in organs})
    layers = [segmentation.layers[number] for number in numbers]
    cover_ras = union_bounds([layer.bounds_ras for layer in layers])
    require_human_size(cover_ras, "segmentation")
    grid = _ras_lattice(layers[0], cover_ras, _FINEST_USEFUL_MM)
    drawn_mm = np.maximum(drawn_voxel_mm(organs[0][0], layers[0]), grid.spacing_mm)
    tissues = flatten_onto(grid, segmentation, organs)
    in_trunk = [organ for organ in organs if not is_limb(organ[0])]
    return LabelMap(tissues, tissues if in_trunk == organs else flatten_onto(grid, segmentation, in_trunk), drawn_mm)


def flatten_onto(grid: Volume, segmentation: Segmentation, organs: list[tuple[Segment, Tissue]]) -> Volume:
    """The most specific of the organs at each voxel of a grid."""
    ranks = np.zeros(grid.array.shape, np.uint8)
    for number in {segment.layer for segment, _ in organs}:
        layer = segmentation.layers[number]
        box = grid.box_around(layer.bounds_ras)
        if ranks[box].size:
            members = [(segment, tissue) for segment, tissue in organs if segment.layer == number]
            np.maximum(ranks[box], _ranks(resample_nearest(layer, grid.crop(box)).array, members), out=ranks[box])
    return grid.with_array(look_up(_RANK_TO_TISSUE, ranks))


def mask_along_ras(segmentation: Segmentation, segment: Segment) -> Volume | None:
    """One segment at its full resolution on axes that follow RAS, or None if it is empty."""
    mask = segmentation.mask(segment)
    return None if mask is None else resample_nearest(mask, _ras_lattice(mask, mask.bounds_ras, 0))


def drawn_voxel_mm(segment: Segment, layer: Volume) -> np.ndarray:
    if DRAWN_VOXEL_TAG in segment.tags:
        return np.array(segment.tags[DRAWN_VOXEL_TAG].split(), float)
    return ras_spacing_mm(layer)


def filled_bounds_ras(volume: Volume) -> np.ndarray | None:
    box = bounding_box(volume.array)
    return None if box is None else volume.crop(box).bounds_ras


def require_human_size(bounds_ras: np.ndarray, what: str) -> None:
    extent_mm = bounds_ras[1] - bounds_ras[0]
    if (extent_mm > LARGEST_EXTENT_MM).any() or extent_mm.max() < SMALLEST_EXTENT_MM:
        size = " x ".join(f"{length:.3g}" for length in extent_mm)
        raise InputError(f"The {what} measures {size} mm, which no patient does: correct its voxel spacing.")


def union_bounds(bounds_ras: list[np.ndarray]) -> np.ndarray:
    return np.array([np.min(bounds_ras, axis=(0, 1)), np.max(bounds_ras, axis=(0, 1))])


def _ras_lattice(layer: Volume, cover_ras: np.ndarray, finest_mm: float) -> Volume:
    """The layer's own lattice where it follows RAS, thinned where it is finer than needed."""
    view = aligned_view(layer, _RAS_AXES)
    if view is None:
        return ras_grid(cover_ras, np.clip(layer.spacing_mm.min() / 2, 0.7 * finest_mm, 1.5))
    strides = np.maximum(finest_mm // view.spacing_mm, 1)
    return ras_grid(cover_ras, view.spacing_mm * strides, (view.ijk_to_ras[:3, 3] + 1e-3) % view.spacing_mm - 1e-3)


def _ranks(values: np.ndarray, members: list[tuple[Segment, Tissue]]) -> np.ndarray:
    highest = max((segment.value for segment, _ in members), default=0)
    table = np.zeros(highest + 2, np.uint8)
    for segment, tissue in members:
        table[segment.value] = SEGMENT_TISSUES.index(tissue) + 1
    return look_up(table, values)
