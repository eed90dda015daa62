"""A smooth displacement on a coarse grid, and labels and CTs moved by it without a field at their own resolution."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sonosynth.anatomy.fields import linear_weights
from sonosynth.editing.grids import is_one_of, lattice_over, shared_bounds, voxel_centres, widened
from sonosynth.images.resampling import aligned_view, axes_ras, resample_nearest
from sonosynth.images.volume import Box, Volume, bounding_box, grow_box, span

_NEGLIGIBLE_VOXELS = 0.02
_ROUNDED_AWAY_VOXELS = 0.499
_OBLIQUE_NODE_MM = 3.1
_PART_VOXELS = 40_000


class Cells:
    """The grid cells that points (3 x n, in voxels along i, j, k) lie in. Beyond the grid its edge values hold."""

    def __init__(self, points_ijk: np.ndarray, shape: tuple[int, ...]) -> None:
        last = np.array(shape[2::-1], np.float32)[:, None] - 1
        self._shares = np.maximum(points_ijk, 0)
        low = np.floor(np.minimum(self._shares, last, out=self._shares))
        self._shares -= low
        i, j, k = low.astype(np.int32)
        self._first = ((k * shape[1] + j) * shape[2] + i).astype(np.intp)
        # Where all points lie on the grid's planes, as in a motion along one axis, there is nothing to blend.
        strides = enumerate((1, shape[2], shape[1] * shape[2]))
        self._blends = [(self._shares[axis], stride) for axis, stride in strides if self._shares[axis].max(initial=0)]

    def interpolate(self, flat: np.ndarray, done: int = 0) -> np.ndarray:
        """Trilinear float32 values from a flattened grid of numbers, or of vectors in rows."""
        if done == len(self._blends):
            return flat.take(self._first, axis=0, mode="clip").astype(np.float32, copy=False)
        shares, stride = self._blends[done]
        low, high = self.interpolate(flat, done + 1), self.interpolate(flat[stride:], done + 1)
        high -= low
        high *= shares.reshape(-1, *(1,) * (flat.ndim - 1))
        return np.add(high, low, out=high)


@dataclass(frozen=True, eq=False)
class Displacement:
    """From where tissue is to where it came from: float32 RAS vectors (k, j, i, 3), zero on the grid's faces.

    The grid's axes follow RAS. Between its nodes the vectors are trilinear.
    """

    grid: Volume
    vectors_mm: np.ndarray

    def at(self, points_ras: np.ndarray) -> np.ndarray:
        """The vectors at points (..., 3)."""
        return self.cells(points_ras).interpolate(self.vectors_mm.reshape(-1, 3)).reshape(points_ras.shape)

    def cells(self, points_ras: np.ndarray) -> Cells:
        origin, spacing = self.grid.ijk_to_ras[:3, 3:], self.grid.ijk_to_ras.diagonal()[:3, None]
        points_ijk = points_ras.reshape(-1, 3).T.astype(np.float32, order="C")
        points_ijk -= origin.astype(np.float32)
        return Cells(np.divide(points_ijk, spacing.astype(np.float32), out=points_ijk), self.grid.array.shape)

    def cropped(self) -> Displacement:
        """The same on a grid that reaches only two nodes beyond what moves."""
        if self.moving_ras is None:
            return self
        box = grow_box(self.grid.box_around(self.moving_ras), 1, self.grid.array.shape)
        return Displacement(self.grid.crop(box), np.ascontiguousarray(self.vectors_mm[box]))

    @cached_property
    def longest_mm(self) -> float:
        return float(np.sqrt(np.einsum("...i,...i", self.vectors_mm, self.vectors_mm).max()))

    @property
    def moving(self) -> np.ndarray:
        """Which nodes move."""
        return (self.vectors_mm[..., 0] != 0) | (self.vectors_mm[..., 1] != 0) | (self.vectors_mm[..., 2] != 0)

    @cached_property
    def moving_ras(self) -> np.ndarray | None:
        """The RAS box outside which nothing moves, or None if nothing does."""
        box = bounding_box(self.moving)
        return None if box is None else self.grid.crop(grow_box(box, 1, self.grid.array.shape)).bounds_ras


def moved_labels(layer: Volume, displacement: Displacement, fixed: Collection[int] = ()) -> Volume | None:
    """The block of a layer's lattice in which labels may have moved, by nearest neighbour; None if there is none.

    It reaches beyond the layer where labels may have. The `fixed` values neither lose nor gain a voxel.
    """
    reach_ras = widened(layer.bounds_ras, displacement.longest_mm)
    bounds_ras = None if displacement.moving_ras is None else shared_bounds(displacement.moving_ras, reach_ras)
    if bounds_ras is None:
        return None
    # One more voxel than tissue can come from, and zero where that is beyond the layer.
    margin_mm = displacement.longest_mm + layer.spacing_mm.max()
    source = resample_nearest(layer, lattice_over(layer, widened(bounds_ras, margin_mm)))
    box = source.box_around(bounds_ras)
    moved = source.array.copy()
    rows, columns = moved.shape[1:]
    # float32 holds a step between voxels exactly up to 2**24, and numpy is quickest with it.
    exact = np.float32 if (displacement.longest_mm / source.spacing_mm.min() + 2) * rows * columns < 2**24 else float
    strides = np.array([1, columns, rows * columns], exact)
    in_slice = np.arange(rows * columns).reshape(rows, columns)
    is_free = ~is_one_of(np.arange(max(fixed, default=0) + 2), fixed)
    for part, steps in _steps_by_slab(source, box, displacement, _ROUNDED_AWAY_VOXELS):
        index = (strides @ np.rint(steps, out=steps).reshape(3, -1)).astype(np.intp).reshape(steps.shape[1:])
        index += in_slice[part[1:]]
        index += rows * columns * np.arange(part[0].start, part[0].stop)[:, None, None]
        new, old = source.array.take(index, mode="clip"), moved[part]
        differs = new != old
        before, after = old[differs], new[differs]
        old[differs] = np.where(is_free.take(before, mode="clip") & is_free.take(after, mode="clip"), after, before)
    return source.with_array(moved).crop(box)


def moved_ct(ct: Volume, displacement: Displacement, fixed: np.ndarray | None = None) -> Volume:
    """The CT on its own grid and of its own type, by trilinear interpolation. Voxels marked in `fixed` stay."""
    if displacement.moving_ras is None:
        return ct
    moved, flat = ct.array.copy(), ct.array.ravel()
    for part, steps in _steps_by_slab(ct, ct.box_around(displacement.moving_ras), displacement, _NEGLIGIBLE_VOXELS):
        for along, indices in zip(steps, np.ogrid[part][::-1], strict=True):
            along += indices.astype(np.float32)
        hu = Cells(steps.reshape(3, -1), moved.shape).interpolate(flat).reshape(steps.shape[1:])
        moved[part] = hu if moved.dtype.kind == "f" else np.rint(hu, out=hu)
    if fixed is not None:
        np.copyto(moved, ct.array, where=fixed)
    return ct.with_array(moved)


def _steps_by_slab(
    volume: Volume, box: Box, displacement: Displacement, least_voxels: float
) -> Iterator[tuple[Box, np.ndarray]]:
    """The parts of a box in which something moves by `least_voxels`, each with its steps (3, k, j, i) in voxels.

    A part is small enough to stay in the processor's cache, and needs only three small matrix products.
    """
    block = volume.crop(box)
    if not block.array.size:
        return
    nodes, steps = _nodes_along(block, displacement)
    positions = axes_ras(Volume(nodes.array, block.ras_to_ijk @ nodes.ijk_to_ras))
    along_k, along_j, along_i = map(linear_weights, positions, map(np.arange, block.array.shape))
    moving = np.abs(steps).max(axis=0) > least_voxels
    slices = max(_PART_VOXELS // block.array[0].size, 1)
    for k in range(0, len(along_k), slices):
        used = span(along_k[k : k + slices].any(axis=0))
        plane = moving[used].any(axis=0)
        rows, columns = span(plane.any(axis=1)), span(plane.any(axis=0))
        j, i = span(along_j[:, rows].any(axis=1)), span(along_i[:, columns].any(axis=1))
        if j.stop == 0 or i.stop == 0:
            continue
        rows, columns = span(along_j[j].any(axis=0)), span(along_i[i].any(axis=0))  # with their still neighbours
        near = steps[:, used, rows, columns]
        coarse = (along_k[k : k + slices, used] @ near.reshape(*near.shape[:2], -1)).reshape(3, -1, *near.shape[2:])
        half_fine = coarse @ along_i[i, columns].T
        height = max(_PART_VOXELS // (coarse.shape[1] * (i.stop - i.start)), 1)
        for top in range(j.start, j.stop, height):
            fine = along_j[top : min(top + height, j.stop), rows] @ half_fine
            corner = np.add([side.start for side in box], [k, top, i.start])
            yield tuple(map(slice, corner, corner + fine.shape[1:])), fine


def _nodes_along(block: Volume, displacement: Displacement) -> tuple[Volume, np.ndarray]:
    """A coarse grid with the block's axes, and on it the displacement (3, k, j, i) in the block's voxels."""
    views = [aligned_view(displacement.grid.with_array(displacement.vectors_mm[..., axis]), block) for axis in range(3)]
    aligned = [view for view in views if view is not None]
    if aligned:
        box = grow_box(aligned[0].box_around(block.bounds_ras), 1, aligned[0].array.shape)
        nodes, vectors = aligned[0].crop(box), np.stack([view.array[box] for view in aligned])
    else:
        strides = np.maximum(_OBLIQUE_NODE_MM // block.spacing_mm, 1)
        shape = np.ceil((np.array(block.array.shape) - 1) / strides[::-1]).astype(int) + 1
        nodes = Volume(np.broadcast_to(np.uint8(0), tuple(shape)), block.ijk_to_ras * [*strides, 1])
        vectors = np.stack([displacement.at(centres).transpose(2, 0, 1) for centres in voxel_centres(nodes)], axis=1)
    return nodes, np.tensordot(block.ras_to_ijk[:3, :3].astype(np.float32), vectors, 1)
