"""The inside of a kidney, which labels leave out: the sinus and the pyramids."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from sonosynth.anatomy.fields import components, depth_inside, gradient_at, largest_component, voxel_centres_ras
from sonosynth.anatomy.shapes import REACH_MM, Shape, block_around, shape_of_mask
from sonosynth.anatomy.tissues import Tissue
from sonosynth.anatomy.vessel_trees import Tubes, tubes_field
from sonosynth.images.volume import Volume, bounding_box, grow_box

_SURROUNDINGS_MM = 9.0
_ENCLOSED_SHARE = 0.44  # outside a convex surface, less than this share of the surroundings is kidney
_SMALLEST_HOLLOW_SHARE = 0.04
_CORE_SHARE = 0.13
_SMALLEST_KIDNEY_MM3 = 20_000
_CORTEX_MM = 6.0
_PYRAMID_SPACING_MM = 17.0


def renal_sinus(kidney_mask: Volume) -> Volume:
    """One kidney's sinus, on the mask's grid: the hollow that the label encloses or, if it is filled, its core."""
    sinus = np.zeros(kidney_mask.array.shape, bool)
    box = bounding_box(kidney_mask.array)
    if box is not None:
        kidney = kidney_mask.array[box].astype(bool)
        sigma_voxels = _SURROUNDINGS_MM / kidney_mask.spacing_mm[::-1]
        share = ndimage.gaussian_filter(kidney.astype(np.float32), sigma_voxels, mode="constant", truncate=3)
        hollow = largest_component((share > _ENCLOSED_SHARE) & ~kidney)
        if hollow.sum() < _SMALLEST_HOLLOW_SHARE * kidney.sum():
            hollow |= share > np.quantile(share[kidney], 1 - _CORE_SHARE)
        sinus[box] = hollow
    return kidney_mask.with_array(sinus)


def separate_kidneys(kidneys: Volume) -> Iterator[Volume]:
    """Each kidney of a mask, cropped with a margin. Stray specks are left out."""
    box = bounding_box(kidneys.array)
    if box is None:
        return
    kidneys = kidneys.crop(grow_box(box, 4, kidneys.array.shape))
    numbers, sizes = components(kidneys.array)
    for number in np.flatnonzero(sizes * kidneys.voxel_mm3 > _SMALLEST_KIDNEY_MM3):
        kidney = kidneys.with_array(numbers == number)
        yield kidney.crop(grow_box(bounding_box(kidney.array) or (), 4, kidney.array.shape))


def kidney_interiors(kidneys: Volume, grid: Volume, seed: int) -> Iterator[Shape]:
    """The pyramids and the sinus of each kidney in a mask that lies on the anatomy's grid."""
    for kidney in separate_kidneys(kidneys):
        sinus = renal_sinus(kidney)
        yield _pyramids(kidney, sinus, grid, np.random.default_rng(seed))
        # Grown a little, so that no sliver of other fat is left between the sinus and the cortex.
        grown = sinus.with_array(ndimage.binary_dilation(sinus.array))
        shape = shape_of_mask(Tissue.RENAL_SINUS, grown, grid, 1.8)
        if shape is not None:
            yield shape


def _pyramids(kidney: Volume, sinus: Volume, grid: Volume, rng: np.random.Generator) -> Shape:
    """Cones that stand on the sinus and widen towards the cortex."""
    under_capsule_mm = kidney.with_array(depth_inside(kidney.with_array(kidney.array | sinus.array)))
    into_sinus_mm = kidney.with_array(depth_inside(sinus))
    sites = (np.abs(under_capsule_mm.array - _CORTEX_MM - 4) < 1.5) & (into_sinus_mm.array < -2)
    candidates = rng.permutation(voxel_centres_ras(kidney, np.flatnonzero(sites)))
    chosen = []
    while len(candidates):
        chosen.append(candidates[0])
        candidates = candidates[np.linalg.norm(candidates - candidates[0], axis=1) > _PYRAMID_SPACING_MM]
    bases = np.reshape(chosen, (-1, 3))
    tips = bases + 8 * gradient_at(into_sinus_mm, bases, 3.0)
    cones = Tubes(bases, tips, rng.uniform(4.0, 5.2, len(bases)), np.full(len(bases), 2.0))
    block = block_around(kidney.bounds_ras, grid, 0)
    depth_mm = np.minimum(tubes_field(cones, block, REACH_MM), under_capsule_mm.array - _CORTEX_MM + 1)
    return Shape.from_depth(Tissue.RENAL_PYRAMID, block.with_array(depth_mm))
