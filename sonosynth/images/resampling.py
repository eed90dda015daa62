"""Moving voxels between grids."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from sonosynth.images.volume import Volume

_ALIGNED_WITHIN_VOXELS = 0.05


def ras_grid(bounds_ras: ArrayLike, spacing_mm: ArrayLike, through_ras: ArrayLike = 0.0) -> Volume:
    """An all-zero, read-only grid that takes no memory, with i, j, k along R, A, S, covering an RAS box (2x3).

    Its voxel centres lie on the lattice through `through_ras`, so grids over different boxes line up.
    """
    spacing = np.broadcast_to(np.asarray(spacing_mm, float), 3)
    low, high = (np.asarray(bounds_ras) - through_ras) / spacing
    first, last = np.floor(low + 0.501), np.ceil(high - 0.501)
    ijk_to_ras = np.diag([*spacing, 1.0])
    ijk_to_ras[:3, 3] = first * spacing + through_ras
    return Volume(np.broadcast_to(np.uint8(0), tuple(np.maximum(last - first + 1, 1).astype(int)[::-1])), ijk_to_ras)


def axes_ras(volume: Volume) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The S, A and R coordinates along k, j and i of a volume whose axes follow RAS."""
    s, a, r = (
        volume.ijk_to_ras[axis, 3] + volume.ijk_to_ras[axis, axis] * np.arange(volume.array.shape[2 - axis])
        for axis in (2, 1, 0)
    )
    return s, a, r


def ras_spacing_mm(volume: Volume) -> np.ndarray:
    """How coarse the voxels are along R, A and S, whatever their order or tilt."""
    return np.linalg.norm(volume.ijk_to_ras[:3, :3], axis=1)


def aligned_view(volume: Volume, grid: Volume) -> Volume | None:
    """The same voxels with axes reordered and flipped to follow the grid's, or None if they are oblique to it."""
    steps = (grid.ras_to_ijk @ volume.ijk_to_ras)[:3, :3]
    if np.count_nonzero(steps) == 3 and steps.diagonal().min() > 0:
        return volume
    order = np.abs(steps).argmax(axis=1)
    straight = np.zeros((3, 3))
    straight[range(3), order] = steps[range(3), order]
    drift = np.abs(steps - straight) @ volume.array.shape[::-1]
    if len(set(order)) < 3 or (drift > _ALIGNED_WITHIN_VOXELS * np.abs(straight).sum(axis=1)).any():
        return None
    array = volume.array.transpose(2 - order[::-1])
    ijk_to_ras = volume.ijk_to_ras[:, [*order, 3]].astype(float)
    for axis in np.flatnonzero(steps[range(3), order] < 0).tolist():
        array = np.flip(array, 2 - axis)
        ijk_to_ras[:, 3] += ijk_to_ras[:, axis] * (array.shape[2 - axis] - 1)
        ijk_to_ras[:, axis] *= -1
    return Volume(array, ijk_to_ras)


def resample_nearest(volume: Volume, grid: Volume, outside: float = 0) -> Volume:
    """The volume on another's grid, by nearest neighbour. Costs by the size of the grid, not of the volume."""
    view = aligned_view(volume, grid)
    if view is None:
        return _resample_oblique(volume, grid, 0, outside)
    to_source = view.ras_to_ijk @ grid.ijk_to_ras
    array = np.full(grid.array.shape, outside, volume.array.dtype)
    targets, sources = [], []
    for axis, size, source_size in zip((2, 1, 0), array.shape, view.array.shape, strict=True):
        index = np.floor(to_source[axis, 3] + to_source[axis, axis] * np.arange(size) + 0.5001).astype(np.intp)
        start, stop = np.searchsorted(index, [0, source_size])
        if start == stop:
            return grid.with_array(array)
        targets.append(slice(start, stop))
        sources.append(index[start:stop])
    steps = list(map(_even_step, sources))
    picked = view.array[tuple(slice(index[0], index[-1] + 1, step) for index, step in zip(sources, steps, strict=True))]
    # Picking along i goes voxel by voxel, and along k and j copies whole rows. So i goes when the array is smallest.
    shrinking = [axis for axis in (0, 1) if len(sources[axis]) <= picked.shape[axis]]
    for axis in dict.fromkeys([*shrinking, 2, 1, 0]):
        if steps[axis] is None:
            picked = picked[(slice(None),) * axis + (sources[axis] - sources[axis][0],)]
            picked = picked if axis < 2 else np.ascontiguousarray(picked)
    array[tuple(targets)] = picked
    return grid.with_array(array)


def resample_linear(volume: Volume, grid: Volume, outside: float = 0) -> Volume:
    """The volume on another's grid, by trilinear interpolation, keeping its type."""
    return _resample_oblique(volume, grid, 1, outside)


def _even_step(index: np.ndarray) -> int | None:
    """The step of a slice that gives the same indices, if one does."""
    steps = set((index[1:] - index[:-1]).tolist()) or {1}
    return (steps.pop() or None) if len(steps) == 1 else None


def _resample_oblique(volume: Volume, grid: Volume, order: int, outside: float) -> Volume:
    kji = [2, 1, 0, 3]
    to_source = (volume.ras_to_ijk @ grid.ijk_to_ras)[np.ix_(kji, kji)]
    array = ndimage.affine_transform(
        volume.array, to_source, output_shape=grid.array.shape, order=order, mode="grid-constant", cval=outside
    )
    return grid.with_array(array)
