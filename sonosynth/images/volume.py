"""A voxel array and its place in the patient."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

Box = tuple[slice, ...]
"""A block of voxels as k, j, i slices with explicit, non-negative ends."""


def transform_points(matrix: np.ndarray, points: ArrayLike) -> np.ndarray:
    """Apply a 4x4 matrix to points whose last axis holds the three coordinates."""
    return np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3]


def bounding_box(mask: np.ndarray) -> Box | None:
    """The smallest box around the non-zero voxels, or None if there are none."""
    slices = span(mask.any(axis=(1, 2)))
    if not slices.stop:
        return None
    shadow = np.asarray(mask[slices].any(axis=0))
    return slices, span(shadow.any(axis=1)), span(shadow.any(axis=0))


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
    def size_mm(self) -> np.ndarray:
        """The whole grid's length along i, j, k."""
        return self.spacing_mm * self.array.shape[::-1]

    @property
    def voxel_mm3(self) -> float:
        return abs(float(np.linalg.det(self.ijk_to_ras[:3, :3])))

    @property
    def bounds_ras(self) -> np.ndarray:
        """Lowest and highest R, A, S (2x3) that the voxels cover, out to their faces."""
        return np.array(_carried_box(self.ijk_to_ras, [-0.5] * 3, [size - 0.5 for size in self.array.shape[::-1]]))

    def with_array(self, array: np.ndarray) -> Volume:
        return Volume(array, self.ijk_to_ras)

    def crop(self, box: Box) -> Volume:
        """A view of one block, at the same place in the patient."""
        ijk_to_ras = self.ijk_to_ras.copy()
        ijk_to_ras[:3, 3] = transform_points(self.ijk_to_ras, [side.start for side in box[::-1]])
        return Volume(self.array[box], ijk_to_ras)

    def box_around(self, bounds_ras: ArrayLike) -> Box:
        """The voxels that an RAS box (2x3) touches. The slices are empty where it misses the volume."""
        lows, highs = _carried_box(self.ras_to_ijk, *np.asarray(bounds_ras).tolist())
        box = []
        for low, high, size in zip(lows[::-1], highs[::-1], self.array.shape, strict=True):
            start = math.floor(min(max(low + 0.5001, 0), size))
            box.append(slice(start, math.ceil(min(max(high + 0.4999, start), size))))
        return tuple(box)

    def points_ras(self) -> np.ndarray:
        """Centres (n x 3) of the non-zero voxels."""
        return transform_points(self.ijk_to_ras, np.argwhere(self.array)[:, ::-1])


def _carried_box(matrix: np.ndarray, low: list[float], high: list[float]) -> tuple[list[float], list[float]]:
    """The ends of the box around a transformed box. In plain numbers, as an edit asks for hundreds of these."""
    lows, highs = [], []
    for *steps, shift in matrix[:3].tolist():
        ends = [(step * first, step * last) for step, first, last in zip(steps, low, high, strict=True)]
        lows.append(sum(map(min, ends)) + shift)
        highs.append(sum(map(max, ends)) + shift)
    return lows, highs
