"""Keeping the volume of what is only a few voxels across when it moves.

Nearest-neighbour labels move by whole voxels, so a gallbladder in 3 mm voxels can lose a whole slice to rounding.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from sonosynth.editing.grids import is_one_of, lattice_over, pasted, widened
from sonosynth.editing.warping import Cells, Displacement
from sonosynth.images.resampling import resample_nearest
from sonosynth.images.volume import Volume, bounding_box, grow_box, transform_points

_LARGEST_BOX_VOXELS = 300_000
_TOLERATED_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class SmallOrgan:
    value: int
    mask: Volume  # at rest, with an empty rim

    @cached_property
    def voxels_ras(self) -> np.ndarray:
        return self.mask.points_ras()

    def evened_out(self, moved: Volume, displacement: Displacement, fixed: Collection[int]) -> Volume:
        """The moved layer, changed in place, in which the organ has the voxels it fills most, as many as at rest."""
        reach_mm = 1.5 * np.abs(displacement.at(self.voxels_ras[::23])).max(axis=0) + 2 * moved.spacing_mm.max()
        block = resample_nearest(moved, lattice_over(moved, widened(self.mask.bounds_ras, reach_mm)))
        inside = block.array == self.value
        if abs(np.count_nonzero(inside) / len(self.voxels_ras) - 1) <= _TOLERATED_SHARE:
            return moved
        box = grow_box(bounding_box(inside) or tuple(slice(0, size) for size in inside.shape), 1, inside.shape)
        block, inside = block.crop(box), inside[box]
        near = ndimage.maximum_filter(inside, 3) & ~is_one_of(block.array, fixed)
        points_ras = block.with_array(near).points_ras()
        rest_ijk = transform_points(self.mask.ras_to_ijk, points_ras + displacement.at(points_ras))
        shares = Cells(rest_ijk.T.astype(np.float32), self.mask.array.shape).interpolate(self.mask.array.ravel())
        chosen = np.zeros_like(near)
        chosen.flat[
            np.flatnonzero(near)[
                np.argsort(-shares, kind="stable")[: min(len(self.voxels_ras), np.count_nonzero(shares))]
            ]
        ] = True
        given_up = inside & ~chosen
        neighbours = ndimage.distance_transform_edt(~near | inside, return_distances=False, return_indices=True)
        block.array[given_up] = block.array[tuple(neighbours[:, given_up])]
        block.array[chosen] = self.value
        return pasted(moved, block, copy=False)


def small_organs(layer: Volume, values: Collection[int]) -> list[SmallOrgan]:
    """Those of the layer's values that are small enough for rounding to matter."""
    organs = []
    boxes = ndimage.find_objects(layer.array, max(values)) if values else []
    for value in values:
        if (box := boxes[value - 1]) is not None and layer.array[box].size <= _LARGEST_BOX_VOXELS:
            rimmed = lattice_over(layer, widened(layer.crop(box).bounds_ras, layer.spacing_mm.max()))
            organs.append(SmallOrgan(value, rimmed.with_array(resample_nearest(layer, rimmed).array == value)))
    return organs
