"""Telling bone from contrast agent in a CT without labels. Both are dense, so the place decides."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sonosynth.anatomy.fields import blur, components
from sonosynth.anatomy.wall import Wall
from sonosynth.images.resampling import axes_ras
from sonosynth.images.volume import Volume

_BODY_RADIUS_MM = 21.0
_CANAL_TO_BODY_MM = 25.0
_LIVER_TO_PELVIS_MM = 60.0
_SMALLEST_HIP_MM3 = 25_000
_IN_THE_WALL_MM = 9.0


@dataclass(frozen=True, eq=False)
class Spine:
    """How far each voxel of a grid lies in front of and beside the line through the vertebral bodies."""

    grid: Volume
    ahead_mm: np.ndarray
    aside_mm: np.ndarray

    def bodies(self, margin_mm: float = 0.0) -> Volume:
        return self.grid.with_array(np.hypot(self.ahead_mm, 0.85 * self.aside_mm) < _BODY_RADIUS_MM - 4 + margin_mm)

    def vertebrae(self) -> np.ndarray:
        arches = (self.ahead_mm < 0) & (self.aside_mm < np.minimum(25 - 1.2 * self.ahead_mm, 50))
        return self.bodies(6.0).array | arches

    def great_vessels(self) -> Volume:
        return self.grid.with_array((np.hypot(self.ahead_mm - 28, 0.8 * self.aside_mm) < 34) & ~self.vertebrae())


def find_spine(hu: Volume, wall: Wall) -> Spine:
    """By the spinal canal: near the midline at the back, the one soft place with bone on all sides."""
    _, a, r = axes_ras(hu)
    body = wall.skin_depth_mm.array > 0
    near_midline = np.abs(r - wall.midline_r) < 40
    back_a = a[body[..., near_midline].any(axis=2).argmax(axis=1)]
    column = near_midline & (a[:, None] < back_a[:, None, None] + 130) & body
    dense = blur(hu.with_array(np.clip(hu.array - 70, 0, 200) * body), (2.0, 2.0, 16.0))
    front, back, right, left = (np.roll(dense, shift, axis) for axis in (1, 2) for shift in (-4, 4))
    around = blur(hu.with_array(dense), (11.0, 11.0, 1.0)) + np.minimum(
        np.minimum(front, back), np.minimum(right, left)
    )
    canal = ((around - 1.3 * dense) * column).reshape(len(dense), -1).argmax(axis=1)
    rows, columns = np.unravel_index(canal, dense.shape[1:])
    centre_a, centre_r = _smooth_path(a[rows]) + _CANAL_TO_BODY_MM, _smooth_path(r[columns])
    return Spine(hu, a[:, None] - centre_a[:, None, None], np.abs(r - centre_r[:, None, None]))


def skeleton_zone(hu: Volume, wall: Wall, spine: Spine, dense_hu: float, liver: np.ndarray) -> Volume:
    """Where dense voxels are bone: in the wall, along the spine, or in the hips."""
    zone = (wall.cavity_depth_mm.array < _IN_THE_WALL_MM) | spine.vertebrae()
    dense = (hu.array > dense_hu - 20) & ~spine.great_vessels().array & ~spine.vertebrae()
    numbers, sizes = components(dense)
    # A dense mass that only touches the wall is bowel, unless it is large and lies far back in the pelvis.
    is_bone = np.bincount(numbers[dense & zone], minlength=len(sizes)) > 0.6 * sizes
    s = axes_ras(hu)[0]
    pelvis = (s < s[liver.any(axis=(1, 2)).argmax()] - _LIVER_TO_PELVIS_MM)[:, None, None] & (spine.ahead_mm < 60)
    is_bone |= np.bincount(numbers[dense & pelvis], minlength=len(sizes)) * hu.voxel_mm3 > _SMALLEST_HIP_MM3
    near_bone, near_other = (blur(hu.with_array(dense & kind[numbers]), 4.0) > 0.08 for kind in (is_bone, ~is_bone))
    return hu.with_array(near_bone | (zone & ~near_other) | spine.vertebrae())


def _smooth_path(positions_mm: np.ndarray) -> np.ndarray:
    return ndimage.gaussian_filter1d(ndimage.median_filter(positions_mm, 13, mode="nearest"), 3, mode="nearest")
