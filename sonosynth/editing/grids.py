"""Looking at one part of a segmentation, at a cost that follows that part's size."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from sonosynth.anatomy.fields import interpolate_onto
from sonosynth.anatomy.label_map import union_bounds
from sonosynth.anatomy.naming import tissue_of
from sonosynth.anatomy.tissues import Tissue
from sonosynth.images.differences import note_edit
from sonosynth.images.resampling import aligned_view, ras_grid, resample_nearest
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume, bounding_box, transform_points

OVERVIEW_MM = 6.0
_LARGEST_WIDENED = 2_000_000  # take() widens its indices to eight bytes each


def segments_of(segmentation: Segmentation, tissues: Collection[Tissue]) -> list[Segment]:
    return [segment for segment in segmentation.segments if tissue_of(segment) in tissues]


def is_one_of(labels: np.ndarray, values: Collection[int]) -> np.ndarray:
    """np.isin for labels, several times faster."""
    if len(values) == 1:
        return labels == next(iter(values))
    table = np.zeros(max(values, default=0) + 2, bool)
    table[list(values)] = True
    return (
        table.take(labels, mode="clip")
        if labels.size < _LARGEST_WIDENED
        else np.stack([is_one_of(part, values) for part in labels])
    )


def segment_mask(segmentation: Segmentation, segments: Iterable[Segment], grid: Volume) -> np.ndarray:
    """Which voxels of the grid lie in any of the segments."""
    values: dict[int, list[int]] = {}
    for segment in segments:
        values.setdefault(segment.layer, []).append(segment.value)
    mask = np.zeros(grid.array.shape, bool)
    for index, wanted in values.items():
        layer = segmentation.layers[index]
        box = grid.box_around(layer.bounds_ras)
        if mask[box].size:
            mask[box] |= is_one_of(resample_nearest(layer, grid.crop(box)).array, wanted)
    return mask


def tissue_mask(segmentation: Segmentation, tissues: Collection[Tissue], grid: Volume) -> np.ndarray:
    return segment_mask(segmentation, segments_of(segmentation, tissues), grid)


def overview(
    segmentation: Segmentation, tissues: Collection[Tissue], within_ras: np.ndarray | None = None
) -> Volume | None:
    """A coarse mask of the tissues (inside an RAS box, if given), cropped to them. None if there are none."""
    segments = segments_of(segmentation, tissues)
    if not segments:
        return None
    if within_ras is None:
        within_ras = union_bounds(
            [segmentation.layers[index].bounds_ras for index in {each.layer for each in segments}]
        )
    grid = ras_grid(within_ras, OVERVIEW_MM)
    return cropped_to_content(grid.with_array(segment_mask(segmentation, segments, grid)))


def shared_bounds(first_ras: np.ndarray, second_ras: np.ndarray) -> np.ndarray | None:
    low, high = np.maximum(first_ras[0], second_ras[0]), np.minimum(first_ras[1], second_ras[1])
    return np.array([low, high]) if (low < high).all() else None


def around(centre_ras: np.ndarray, reach_mm: ArrayLike) -> np.ndarray:
    return np.array([centre_ras - reach_mm, centre_ras + reach_mm])


def widened(bounds_ras: np.ndarray, margin_mm: float | np.ndarray) -> np.ndarray:
    return bounds_ras + np.array([[-1], [1]]) * margin_mm


def finer(lattice: Volume, refinement: ArrayLike) -> np.ndarray:
    """The ijk_to_ras of the lattice's voxels cut `refinement` times along i, j, k."""
    fraction = 1 / np.broadcast_to(refinement, 3)
    fine_to_coarse = np.diag([*fraction, 1.0])
    fine_to_coarse[:3, 3] = (fraction - 1) / 2
    return lattice.ijk_to_ras @ fine_to_coarse


def lattice_over(lattice: Volume, bounds_ras: np.ndarray, refinement: ArrayLike = 1) -> Volume:
    """An empty grid over an RAS box, whose voxels are the lattice's, each cut `refinement` times along i, j, k.

    It may reach beyond the lattice's own array.
    """
    ijk_to_ras = finer(lattice, refinement)
    corners = transform_points(np.linalg.inv(ijk_to_ras), list(product(*bounds_ras.T)))
    block = ras_grid([corners.min(axis=0), corners.max(axis=0)], 1.0)
    return Volume(block.array, ijk_to_ras @ block.ijk_to_ras)


def pasted(layer: Volume, part: Volume, *, copy: bool = True) -> Volume:
    """The layer with a block of its lattice written over it, grown only if labels lie beyond it.

    Without `copy`, a layer that need not grow is written to in place.
    """
    ends = [np.zeros(3, int), np.array(layer.array.shape)]
    if (filled := cropped_to_content(part)) is not None:
        start = _start_in(layer, filled)
        ends += [start, start + filled.array.shape]
    first, last = np.min(ends, axis=0), np.max(ends, axis=0)
    ijk_to_ras = layer.ijk_to_ras.copy()
    ijk_to_ras[:3, 3] = transform_points(layer.ijk_to_ras, first[::-1])
    padding = np.column_stack([-first, last - layer.array.shape])
    grown = Volume(np.pad(layer.array, padding) if copy or padding.any() else layer.array, ijk_to_ras)
    start = _start_in(grown, part)
    low, high = np.clip([start, start + part.array.shape], 0, grown.array.shape)
    if (low < high).all():
        grown.array[tuple(map(slice, low, high))] = part.array[tuple(map(slice, low - start, high - start))]
    return grown


def edited(layer: Volume, part: Volume) -> Volume:
    """`pasted`, for a layer that is final: what follows the edit then need not search the whole for it."""
    result = pasted(layer, part)
    if result.array.shape == layer.array.shape:
        start = _start_in(layer, part)
        low, high = np.clip([start, start + part.array.shape], 0, layer.array.shape).tolist()
        note_edit(result.array, layer.array, tuple(map(slice, low, high)))
    return result


def _start_in(layer: Volume, part: Volume) -> np.ndarray:
    """The k, j, i at which a block of the layer's lattice starts."""
    return np.rint(transform_points(layer.ras_to_ijk, part.ijk_to_ras[:3, 3])).astype(int)[::-1]


def cropped_to_content(volume: Volume) -> Volume | None:
    box = bounding_box(volume.array)
    return None if box is None else volume.crop(box)


def voxel_centres(grid: Volume) -> np.ndarray:
    """The RAS position of every voxel, as k, j, i, 3."""
    k, j, i = (np.arange(size, dtype=np.float32)[:, None] for size in grid.array.shape)
    along_i, along_j, along_k, origin = grid.ijk_to_ras[:3].T.astype(np.float32)
    return (k * along_k + origin)[:, None, None] + (j * along_j)[:, None] + i * along_i


def interpolated(field: Volume, grid: Volume) -> np.ndarray:
    """A float field whose axes follow RAS on any grid, holding its edge values beyond it."""
    view = aligned_view(grid, field)
    if view is None:
        return values_at(field, voxel_centres(grid), order=1, mode="nearest")
    return resample_nearest(interpolate_onto(field, view), grid).array


def values_at(volume: Volume, points_ras: np.ndarray, order: int = 0, mode: str = "grid-constant") -> np.ndarray:
    """The volume at points (..., 3): nearest neighbour and zero outside, unless told otherwise."""
    kji = transform_points(volume.ras_to_ijk, points_ras.reshape(-1, 3))[:, ::-1].T
    return ndimage.map_coordinates(volume.array, kji, order=order, mode=mode).reshape(points_ras.shape[:-1])


def depth_mm(mask: Volume) -> np.ndarray:
    """How far each voxel's centre lies inside the mask's surface. Negative outside."""
    spacing = mask.spacing_mm
    return ndimage.distance_transform_edt(mask.array, sampling=spacing[::-1]) - spacing.min() / 2


def spoken(point_ras: np.ndarray) -> str:
    """A point as messages show it."""
    return "RAS ({:.0f}, {:.0f}, {:.0f})".format(*point_ras)


def smooth_step(value: np.ndarray) -> np.ndarray:
    """0 below 0 and 1 above 1, joined with no kink."""
    clipped = np.clip(value, 0, 1)
    return clipped * clipped * (3 - 2 * clipped)
