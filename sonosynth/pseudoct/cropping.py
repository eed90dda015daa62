"""The block of an ultrasound volume that a kidney mask or an ROI asks for."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from sonosynth.errors import InputError, require_within
from sonosynth.images.resampling import resample_nearest
from sonosynth.images.volume import Box, Volume, bounding_box, grow_box

MARGIN_VOXELS = 5


def binary(mask: Volume) -> Volume:
    """Masks stored as floats carry round-off, so "not zero" will not do."""
    return mask if mask.array.dtype == bool else mask.with_array(mask.array > 0.5)


def mask_box(grid: Volume, mask: Volume, margin_voxels: int = MARGIN_VOXELS) -> Box:
    """The box around a mask, with a margin, in the grid's voxels. The mask may lie on any grid."""
    require_within("margin", margin_voxels, 0, 1000, "voxels")
    mask = binary(mask)
    own_box = bounding_box(mask.array)
    if own_box is None:
        raise InputError("The kidney mask is empty: give a mask with the kidney in it, or an ROI.")
    mask = mask.crop(own_box)
    near = box_under(grid, mask)
    box = None
    if all(side.stop > side.start for side in near):
        box = bounding_box(resample_nearest(mask, grid.crop(near)).array)
    if box is None:
        raise InputError("The kidney mask lies outside the ultrasound volume: give the mask of this volume.")
    moved = tuple(slice(by.start + side.start, by.start + side.stop) for by, side in zip(near, box, strict=True))
    return grow_box(moved, margin_voxels, grid.array.shape)


def roi_box(grid: Volume, roi_to_ras: np.ndarray, size_mm: ArrayLike) -> Box:
    """The grid's voxels that an ROI spans. `roi_to_ras` places its centre and turns its axes."""
    box = box_under(grid, Volume(np.ones((1, 1, 1), bool), roi_to_ras @ np.diag([*np.asarray(size_mm, float), 1])))
    if any(side.stop - side.start < 2 for side in box):
        raise InputError("The ROI is flat or lies outside the ultrasound volume: put it around the kidney.")
    return box


def box_under(grid: Volume, block: Volume) -> Box:
    """The grid's voxels that another volume spans. Tighter than a box along R, A and S, when the grid is tilted."""
    return Volume(grid.array, np.eye(4)).box_around(Volume(block.array, grid.ras_to_ijk @ block.ijk_to_ras).bounds_ras)
