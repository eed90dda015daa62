"""Smooth fields on grids whose axes follow RAS: blurs, depths below a surface, and noise."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike
from scipy import ndimage, special

from sonosynth.images.resampling import axes_ras
from sonosynth.images.volume import Volume, span, transform_points

_NOISE_PERIOD_CELLS = 48
_BAND_ROWS = 16, 24, 48  # along k, j and i


def blur_onto(volume: Volume, grid: Volume, sigma_mm: ArrayLike, known_ras: np.ndarray | None = None) -> Volume:
    """Gaussian blur (sigma along R, A, S) and resampling in one step, with each voxel taken as a solid block.

    The volume counts as zero within `known_ras` (by default its own bounds) and as unknown beyond, so an organ that
    the scan cuts off is not rounded there.
    """
    known = volume.bounds_ras if known_ras is None else known_ras
    sigmas = np.broadcast_to(sigma_mm, 3)
    weights = []
    for axis, sources, targets in zip((2, 1, 0), axes_ras(volume), axes_ras(grid), strict=True):
        low, high = known[:, axis]
        half_mm = volume.ijk_to_ras[axis, axis] / 2
        faces = np.clip(np.append(sources - half_mm, sources[-1] + half_mm), low, high)
        below = special.ndtr(
            (np.r_[low, faces, high] - np.clip(targets, low, high)[:, None]) / sigmas[axis],
        )
        weights.append(np.diff(below[:, 1:-1]) / (below[:, -1:] - below[:, :1]))
    return grid.with_array(_along_each_axis(volume.array, weights))


def blur(volume: Volume, sigma_mm: ArrayLike) -> np.ndarray:
    return blur_onto(volume, volume, sigma_mm).array


def interpolate_onto(volume: Volume, grid: Volume) -> Volume:
    """Trilinear interpolation, holding the edge values beyond the volume."""
    weights = [linear_weights(*pair) for pair in zip(axes_ras(volume), axes_ras(grid), strict=True)]
    return grid.with_array(_along_each_axis(volume.array, weights))


def linear_weights(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The matrix that interpolates values at rising `sources` to `targets`."""
    position = np.interp(targets, sources, np.arange(len(sources)))
    return np.maximum(1 - np.abs(position[:, None] - np.arange(len(sources))), 0).astype(np.float32)


def value_at(field: Volume, points_ras: np.ndarray) -> np.ndarray:
    """Trilinear values at points (..., 3), holding the edge values beyond the field."""
    origin_ras, spacing_mm = field.ijk_to_ras[2::-1, 3:], field.ijk_to_ras.diagonal()[2::-1, None]
    points_kji = (points_ras.reshape(-1, 3).T[::-1].astype(float, order="C") - origin_ras) / spacing_mm
    values = ndimage.map_coordinates(field.array, points_kji, field.array.dtype, order=1, mode="nearest")
    return values.reshape(points_ras.shape[:-1])


def gradient_at(field: Volume, points_ras: np.ndarray, step_mm: float) -> np.ndarray:
    """The field's slope per millimetre along R, A and S at points (..., 3)."""
    steps, centres = np.eye(3) * step_mm, points_ras[..., None, :]
    return (value_at(field, centres + steps) - value_at(field, centres - steps)) / (2 * step_mm)


def depth_inside(mask: Volume) -> np.ndarray:
    """Millimetres to the mask's surface, positive inside. The edge of the array is not a surface."""
    if mask.array.all() or not mask.array.any():
        return np.full(mask.array.shape, 1000 if mask.array.any() else -1000, np.float32)
    image = sitk.GetImageFromArray(mask.array.astype(np.uint8))
    image.SetSpacing(mask.spacing_mm.tolist())
    distance = sitk.SignedMaurerDistanceMap(image, insideIsPositive=True, squaredDistance=False, useImageSpacing=True)
    # ITK measures from the centres of the outermost voxels, counting those that touch the outside by a corner.
    return sitk.GetArrayFromImage(distance) + np.float32(0.5 * mask.spacing_mm.min())


def distance_outside(mask: Volume | None, grid: Volume) -> Volume:
    """Millimetres to a mask, on a coarser grid that keeps its thin parts."""
    near = np.zeros(grid.array.shape, bool) if mask is None else blur_onto(mask, grid, 1.0, grid.bounds_ras).array > 0.3
    return grid.with_array(np.maximum(-depth_inside(grid.with_array(near)), 0))


def smooth_noise(grid: Volume, scale_mm: float, seed: Sequence[int]) -> np.ndarray:
    """Unit-variance noise that depends on the position in the patient alone, not on the grid's extent."""
    period = _NOISE_PERIOD_CELLS
    cells = np.random.default_rng(seed).standard_normal((period,) * 3, np.float32)
    weights = []
    for targets in axes_ras(grid):
        apart = (targets[:, None] / scale_mm - np.arange(period) + period / 2) % period - period / 2
        bell = np.exp(-(apart**2))
        weights.append(bell / np.linalg.norm(bell, axis=1, keepdims=True))
    return _along_each_axis(cells, weights)


def components(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Connected parts as a map of numbers, and the voxel count of each number (0 for the background)."""
    numbers, count = ndimage.label(mask)
    return numbers, np.bincount(numbers[mask], minlength=count + 1)


def largest_component(mask: np.ndarray) -> np.ndarray:
    numbers, sizes = components(mask)
    return (numbers == sizes.argmax()) & mask


def fill_axial_holes(mask: np.ndarray) -> np.ndarray:
    """Fill what each axial slice encloses, such as lungs that are open at the top of the scan."""
    in_plane = np.zeros((3, 3, 3), bool)
    in_plane[1] = ndimage.generate_binary_structure(2, 1)
    numbers, count = ndimage.label(~mask, in_plane)
    enclosed = np.ones(count + 1, bool)
    enclosed[numbers[:, [0, -1]]] = enclosed[numbers[:, :, [0, -1]]] = False
    return enclosed[numbers] | mask


def look_up(table: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """`table[numbers]` for a volume; numbers beyond the table read its last entry."""
    values = np.empty(numbers.shape, table.dtype)
    for slice_numbers, slice_values in zip(numbers, values, strict=True):  # by slices: take() widens its indices
        table.take(slice_numbers, mode="clip", out=slice_values)
    return values


def voxel_centres_ras(grid: Volume, flat_indices: np.ndarray) -> np.ndarray:
    return transform_points(grid.ijk_to_ras, np.column_stack(np.unravel_index(flat_indices, grid.array.shape)[::-1]))


def _along_each_axis(array: np.ndarray, weights: Sequence[np.ndarray]) -> np.ndarray:
    """Apply one matrix along each of k, j and i. BLAS does this several times faster than a separable filter."""
    along_k, along_j, along_i = (np.where(matrix > 1e-5, matrix, 0).astype(np.float32) for matrix in weights)
    used_j, used_i = _used_columns(along_j), _used_columns(along_i)
    array, along_j, along_i = array[:, used_j, used_i], along_j[:, used_j], along_i[:, used_i]
    result = np.empty((len(along_k), len(along_j), len(along_i)), np.float32)
    bands_k, bands_j, bands_i = map(_bands, (along_k, along_j, along_i), _BAND_ROWS)
    for targets_k, sources_k, band_k in bands_k if result.size else ():  # in slabs, which stay in the cache
        slab = array[sources_k].astype(np.float32)
        slab = (band_k @ slab.reshape(len(slab), -1)).reshape(-1, *array.shape[1:])
        half_done = np.empty((len(slab), len(along_j), slab.shape[2]), np.float32)
        for targets, sources, band in bands_j:
            np.matmul(band, slab[:, sources], out=half_done[:, targets])
        rows, done = half_done.reshape(-1, slab.shape[2]), result[targets_k].reshape(-1, len(along_i))
        for targets, sources, band in bands_i:
            np.matmul(rows[:, sources], band.T, out=done[:, targets])
    return result


def _bands(matrix: np.ndarray, height: int) -> list[tuple[slice, slice, np.ndarray]]:
    """The matrix as blocks along its diagonal, with their rows and columns. It is zero elsewhere."""
    parts = [slice(start, start + height) for start in range(0, len(matrix), height)]
    return [(rows, columns := _used_columns(matrix[rows]), matrix[rows, columns]) for rows in parts]


def _used_columns(matrix: np.ndarray) -> slice:
    used = span(matrix.any(axis=0))
    return used if used.stop else slice(0, 1)
