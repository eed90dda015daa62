"""A tissue's extent as a smooth depth below its surface, which does not show the voxels it was drawn in."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from sonosynth.anatomy.fields import blur_onto
from sonosynth.anatomy.tissues import Tissue
from sonosynth.images.resampling import resample_nearest
from sonosynth.images.volume import Volume, bounding_box

SPACING_MM = 2.0
"""Of the grid that shapes lie on. Surfaces are placed far more finely than this."""

REACH_MM = 6.0
"""Depths are known this far to either side of a surface."""

STEPS_PER_MM = 16
FAR_OUTSIDE = -int(REACH_MM * STEPS_PER_MM)

_SHARE_LEVELS = 4096
# Blurring a flat surface gives the normal distribution function of the depth, so its inverse gives the depth in sigmas.
_DEPTH_OF_SHARE = special.ndtri(np.linspace(0, 1, _SHARE_LEVELS))


@dataclass(frozen=True, eq=False)
class Shape:
    """`depth` is int8 in 1/STEPS_PER_MM millimetres, positive inside, on a block of the anatomy's grid."""

    tissue: Tissue
    depth: Volume

    @classmethod
    def from_depth(cls, tissue: Tissue, depth_mm: Volume) -> Shape:
        steps = np.clip(depth_mm.array * np.float32(STEPS_PER_MM), FAR_OUTSIDE, -FAR_OUTSIDE)
        return cls(tissue, depth_mm.with_array(np.rint(steps, out=steps).astype(np.int8)))

    def depth_on(self, grid: Volume) -> np.ndarray:
        return resample_nearest(self.depth, grid, FAR_OUTSIDE).array

    def within(self, host: Shape, margin_mm: float = 0.0) -> Shape:
        """The part that lies at least `margin_mm` inside the host."""
        limit = np.maximum(host.depth_on(self.depth).astype(np.int16) - round(margin_mm * STEPS_PER_MM), FAR_OUTSIDE)
        return Shape(self.tissue, self.depth.with_array(np.minimum(self.depth.array, limit.astype(np.int8))))


def block_around(bounds_ras: ArrayLike, grid: Volume, margin_mm: float = REACH_MM + SPACING_MM) -> Volume:
    """The block of the grid that covers an RAS box and a margin."""
    return grid.crop(grid.box_around(np.add(bounds_ras, [[-margin_mm], [margin_mm]])))


def shape_of_mask(
    tissue: Tissue,
    mask: Volume,
    grid: Volume,
    sigma_mm: ArrayLike,
    *,
    keep_volume: bool = False,
    part: Volume | None = None,
) -> Shape | None:
    """Smooth a mask whose axes follow RAS into a shape, or None if none of it lies on the grid.

    Smoothing shrinks what is small; `keep_volume` moves the surface back out until the volume is the mask's.
    With `part`, a block of the grid, nothing beyond that is drawn.
    """
    box = bounding_box(mask.array)
    if box is None:
        return None
    mask = mask.crop(box)
    block = block_around(mask.bounds_ras, part or grid)
    if not block.array.size:
        return None
    share = blur_onto(mask, block, sigma_mm, grid.bounds_ras).array
    levels = np.multiply(share, _SHARE_LEVELS - 1, out=share).astype(np.int16)
    depths_mm = float(np.asarray(sigma_mm).mean()) * _DEPTH_OF_SHARE
    depths_mm[-2:] = REACH_MM
    if keep_volume:
        depths_mm += _growth_mm(depths_mm.take(levels), np.count_nonzero(mask.array) * mask.voxel_mm3)
    steps = Shape.from_depth(tissue, block.with_array(depths_mm)).depth.array
    return Shape(tissue, block.with_array(steps.take(levels)))


def _growth_mm(depth_mm: np.ndarray, volume_mm3: float) -> float:
    growths_mm = np.linspace(-0.5, 2.0, 11)
    near_mm = depth_mm[depth_mm > -4]
    volumes_mm3 = [np.clip(0.5 + (near_mm + growth) / SPACING_MM, 0, 1).sum() * SPACING_MM**3 for growth in growths_mm]
    return float(np.interp(volume_mm3, volumes_mm3, growths_mm))
