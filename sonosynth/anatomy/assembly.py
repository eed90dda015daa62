"""Turning labels and a CT into the shapes of one patient, in the order that they are painted."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sonosynth.anatomy.bowel_gas import bowel_gas
from sonosynth.anatomy.ct_tissues import CtTissues
from sonosynth.anatomy.kidneys import kidney_interiors
from sonosynth.anatomy.label_map import LabelMap, drawn_voxel_mm, mask_along_ras
from sonosynth.anatomy.liver_vessels import liver_vessels
from sonosynth.anatomy.shapes import Shape, shape_of_mask
from sonosynth.anatomy.tissues import BOWEL, LESIONS, SEGMENT_TISSUES, Tissue
from sonosynth.images.resampling import ras_spacing_mm
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume

# Large, smooth organs bear a wider blur, which they need to lose the long terraces of thick slices.
_SMOOTH_ORGANS = (
    Tissue.LIVER,
    Tissue.SPLEEN,
    Tissue.LUNG,
    Tissue.HEART,
    Tissue.KIDNEY,
    Tissue.GALLBLADDER,
    Tissue.AORTA,
)
_PART_OF_THE_WALL = (Tissue.BODY, Tissue.SKIN)
_UNDER_THE_SKIN_MM = 3.0


def smoothing_mm(tissue: Tissue, voxel_mm: np.ndarray) -> np.ndarray:
    if tissue in _SMOOTH_ORGANS:
        return np.maximum(0.9 * voxel_mm, 2.4)
    return np.maximum(0.6 * voxel_mm, 1.4)


def labelled_shapes(
    labels: LabelMap, grid: Volume, tissues: Iterable[Tissue] = SEGMENT_TISSUES, part: Volume | None = None
) -> dict[Tissue, Shape]:
    shapes = (
        shape_of_mask(tissue, labels.mask(tissue), grid, smoothing_mm(tissue, labels.drawn_voxel_mm), part=part)
        for tissue in tissues
        if tissue not in (*_PART_OF_THE_WALL, *LESIONS)
    )
    return {shape.tissue: shape for shape in shapes if shape is not None}


def ct_shapes(found: CtTissues, ct: Volume, grid: Volume) -> list[Shape]:
    voxel_mm = np.clip(ras_spacing_mm(ct), 2.5, 4.0)
    shapes = (shape_of_mask(tissue, mask, grid, smoothing_mm(tissue, voxel_mm)) for tissue, mask in found.masks.items())
    return [shape for shape in shapes if shape is not None]


def lesion_shape(segmentation: Segmentation, segment: Segment, tissue: Tissue, grid: Volume) -> Shape | None:
    mask = mask_along_ras(segmentation, segment)
    if mask is None:
        return None
    sigma_mm = smoothing_mm(tissue, drawn_voxel_mm(segment, segmentation.layers[segment.layer]))
    return shape_of_mask(tissue, mask, grid, sigma_mm, keep_volume=True)


@dataclass(frozen=True, eq=False)
class Detail:
    """A generated structure, which exists only as far as its host organ does."""

    shape: Shape
    host: Tissue


def generate_details(
    organs: dict[Tissue, Shape], labelled: Volume, enhancement_hu: Volume | None, grid: Volume, seed: int
) -> list[Detail]:
    details: list[Detail] = []
    if Tissue.LIVER in organs:
        vessels = liver_vessels(organs[Tissue.LIVER], labelled, enhancement_hu, grid, seed)
        details += (Detail(shape, Tissue.LIVER) for shape in vessels)
    if Tissue.KIDNEY in organs:
        depth = organs[Tissue.KIDNEY].depth
        interiors = kidney_interiors(depth.with_array(depth.array > 0), grid, seed)
        details += (Detail(shape, Tissue.KIDNEY) for shape in interiors if shape.tissue not in organs)
    if enhancement_hu is None and Tissue.GAS not in organs:
        details += (Detail(bowel_gas(organs[tissue], seed), tissue) for tissue in BOWEL if tissue in organs)
    return details


def painting_order(wall: list[Shape], others: Iterable[Shape]) -> list[Shape]:
    """The wall, then the rest from general to specific."""
    ordered: list[Shape] = []
    for shape in sorted(others, key=lambda shape: SEGMENT_TISSUES.index(shape.tissue)):
        if shape.tissue is Tissue.SUBCUTANEOUS_FAT:
            shape = shape.within(wall[0], _UNDER_THE_SKIN_MM)
        ordered.append(shape)
    return [*wall, *ordered]
