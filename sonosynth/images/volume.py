"""A voxel array and its place in the patient."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

Box = tuple[slice, ...]
"""A block of voxels as k, j, i slices with explicit, non-negative ends."""


def transform_points(matrix: np.ndarray, points: ArrayLike) -> np.ndarray:
    """Apply a 4x4 matrix to points whose last axis holds the three coordinates."""
    return np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3]


def bounding_box(mask: np.ndarray) -> Box | None:
    """The smallest box around the non-zero voxels, or None if there are none."""
    box: list[slice] = []
    for axis in range(3):
        others = tuple(other for other in range(3) if other != axis)
        filled = np.flatnonzero(mask[tuple(box)].any(axis=others))
        if not filled.size:
            return None
        box.append(slice(int(filled[0]), int(filled[-1]) + 1))
    return tuple(box)


def span(marked: np.ndarray | np.bool_) -> slice:
    """From the first marked place to the last."""
    places = np.asarray(marked).nonzero()[0]
    return slice(int(places[0]), int(places[-1]) + 1) if places.size else slice(0, 0)


def relative_box(box: Box, parent: Box) -> Box:
    """The box as indices into the block that `parent` cuts out."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, parent, strict=True))


def grow_box(box: Box, margin_voxels: ArrayLike, shape: tuple[int, ...]) -> Box:
    """The box with a margin (one number, or k, j, i) on every side, kept inside an array of `shape`."""
    margins = np.broadcast_to(np.ceil(margin_voxels).astype(int), 3).tolist()
    return tuple(
        slice(max(side.start - margin, 0), min(side.stop + margin, size))
        for side, margin, size in zip(box, margins, shape, strict=True)
    )


@dataclass(frozen=True, eq=False)
class Volume:
    """An array indexed k, j, i, and the 4x4 matrix from voxel centres (i, j, k) to RAS millimetres."""

    array: np.ndarray
    ijk_to_ras: np.ndarray

    @property
    def ras_to_ijk(self) -> np.ndarray:
        return np.linalg.inv(self.ijk_to_ras)

    @property
    def spacing_mm(self) -> np.ndarray:
        """Voxel size along i, j, k."""
        return np.linalg.norm(self.ijk_to_ras[:3, :3], axis=0)

    @property
    def voxel_mm3(self) -> float:
        return abs(float(np.linalg.det(self.ijk_to_ras[:3, :3])))

    @property
    def bounds_ras(self) -> np.ndarray:
        """Lowest and highest R, A, S (2x3) that the voxels cover, out to their faces."""
        corners_ijk = list(product(*((-0.5, size - 0.5) for size in self.array.shape[::-1])))
        corners_ras = transform_points(self.ijk_to_ras, corners_ijk)
        return np.array([corners_ras.min(axis=0), corners_ras.max(axis=0)])

    def with_array(self, array: np.ndarray) -> Volume:
        return Volume(array, self.ijk_to_ras)

    def crop(self, box: Box) -> Volume:
        """A view of one block, at the same place in the patient."""
        ijk_to_ras = self.ijk_to_ras.copy()
        ijk_to_ras[:3, 3] = transform_points(self.ijk_to_ras, [side.start for side in box[::-1]])
        return Volume(self.array[box], ijk_to_ras)

    def box_around(self, bounds_ras: ArrayLike) -> Box:
        """The voxels that an RAS box (2x3) touches. The slices are empty where it misses the volume."""
        corners_kji = transform_points(self.ras_to_ijk, list(product(*np.transpose(bounds_ras))))[:, ::-1]
        starts = np.clip(np.floor(corners_kji.min(axis=0) + 0.5001), 0, self.array.shape).astype(int)
        stops = np.clip(np.ceil(corners_kji.max(axis=0) + 0.4999), starts, self.array.shape).astype(int)
        return tuple(slice(start, stop) for start, stop in zip(starts.tolist(), stops.tolist(), strict=True))

    def points_ras(self) -> np.ndarray:
        """Centres (n x 3) of the non-zero voxels."""
        return transform_points(self.ijk_to_ras, np.argwhere(self.array)[:, ::-1])
