"""The patient as the ray-caster reads it: each voxel holds the nearest surface as a small plane.

One look-up then gives a sample's tissue, its depth below the surface and that surface's normal, all finer than a voxel.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sonosynth.anatomy.shapes import FAR_OUTSIDE, SPACING_MM, STEPS_PER_MM, Shape
from sonosynth.anatomy.tissues import Tissue
from sonosynth.images.volume import Box, Volume, grow_box, relative_box

_INNER, _OUTER, _DEPTH, _SLOPE, _CT_DETAIL = 0, 1, 2, slice(3, 6), 6
_TISSUE = 6  # the plane that follows the slopes while painting
_SLOPE_STEPS = SPACING_MM * STEPS_PER_MM  # a slope of 1, as the rise of the stored depth over one voxel
_OUTER_BAND = int(3.5 * STEPS_PER_MM)
_INNER_BAND = int(5.0 * STEPS_PER_MM)
_SEAM = int(1.2 * STEPS_PER_MM)  # surfaces this close are one, with nothing between them
_SLAB_VOXELS = 2_000_000


@dataclass(frozen=True, eq=False)
class SurfaceSamples:
    """The nearest surface at each sample: `inner` lies where `depth_mm` is positive, `outer` elsewhere."""

    inner: np.ndarray
    outer: np.ndarray
    depth_mm: np.ndarray
    slope_ras: np.ndarray  # (3, ...), pointing inwards; about unit length near a surface and zero far from any
    ct_detail_hu: np.ndarray | None

    def tissues(self) -> np.ndarray:
        return self.outer + (self.depth_mm > 0).view(np.int8) * (self.inner - self.outer)


class SurfaceMap:
    """Shapes painted over each other on a grid. A rim of one voxel stands for everything beyond the grid."""

    def __init__(self, grid: Volume, ct_detail_hu: np.ndarray | None = None) -> None:
        self.grid = grid
        self.tissues = grid.with_array(np.zeros(grid.array.shape, np.uint8))
        self._records = np.zeros((*np.add(grid.array.shape, 2), 8), np.int8)
        self._has_ct = ct_detail_hu is not None
        if ct_detail_hu is not None:
            self._records[1:-1, 1:-1, 1:-1, _CT_DETAIL] = ct_detail_hu
        self._flat = self._records.view(np.int64).ravel()
        slices, rows, columns = self._records.shape[:3]
        self._last_ijk = np.array([columns - 1, rows - 1, slices - 1], np.float32)
        self._strides = np.array([1, columns, columns * rows], np.int32)

    def paint(self, shapes: Iterable[Shape], box: Box | None = None) -> None:
        """Paint the shapes, later over earlier, on a box of the grid or on all of it."""
        box = box or tuple(slice(0, size) for size in self.grid.array.shape)
        placed = [(shape, self.grid.box_around(shape.depth.bounds_ras)) for shape in shapes]
        slices_per_slab = max(_SLAB_VOXELS // max(self.grid.array[box][:1].size, 1), 8)
        for start in range(box[0].start, box[0].stop, slices_per_slab):
            self._paint_slab(placed, (slice(start, min(start + slices_per_slab, box[0].stop)), *box[1:]))
        if any(side.start == 0 or side.stop == size for side, size in zip(box, self.grid.array.shape, strict=True)):
            self._paint_rim()

    def to_voxels(self, points_ras: np.ndarray) -> np.ndarray:
        """Points (..., 3) in the coordinates that `sample` takes."""
        return points_ras / SPACING_MM + (1 - self.grid.ijk_to_ras[:3, 3] / SPACING_MM).astype(np.float32)

    def sample(self, points_voxels: np.ndarray) -> SurfaceSamples:
        """Look up float32 points (3, rows, columns), which are overwritten."""
        nearest = np.rint(points_voxels)
        offsets = np.subtract(points_voxels, nearest, out=points_voxels)
        for coordinate, last in zip(nearest, self._last_ijk.tolist(), strict=True):
            coordinate.clip(0, last, out=coordinate)
        in_slice, index = (
            (nearest[0] + nearest[1] * int(self._strides[1])).astype(np.int32),
            nearest[2].astype(np.int32),
        )
        index *= self._strides[2]
        index += in_slice
        records = self._flat.take(index, mode="wrap")
        planes = np.ascontiguousarray(np.moveaxis(records[..., None].view(np.int8)[..., :7], -1, 0))
        slope = planes[_SLOPE] * np.float32(1 / _SLOPE_STEPS)
        offsets *= slope
        depth_mm = (offsets[0] + offsets[1] + offsets[2]) * np.float32(SPACING_MM)
        depth_mm += planes[_DEPTH] * np.float32(1 / STEPS_PER_MM)
        return SurfaceSamples(
            planes[_INNER], planes[_OUTER], depth_mm, slope, planes[_CT_DETAIL] if self._has_ct else None
        )

    def tissue_at(self, points_ras: np.ndarray) -> np.ndarray:
        """The tissue of the voxel nearest to each point (..., 3)."""
        voxels = np.clip(np.rint(self.to_voxels(points_ras)), 0, self._last_ijk).astype(np.intp)
        records = self._flat.take(voxels @ self._strides)[..., None].view(np.int8)
        return np.where(records[..., _DEPTH] > 0, records[..., _INNER], records[..., _OUTER]).view(np.uint8)

    def _paint_slab(self, placed: list[tuple[Shape, Box]], slab: Box) -> None:
        planes = np.zeros((7, *self.grid.array[slab].shape), np.int8)
        planes[_DEPTH] = FAR_OUTSIDE
        for shape, extent in placed:
            shared = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(slab, extent, strict=True))
            if all(side.start < side.stop for side in shared):
                here = relative_box(shared, slab)
                _paint_shape(shape, relative_box(shared, extent), planes[(slice(None), *here)])
        self.tissues.array[slab] = planes[_TISSUE]
        records = self._records[1:-1, 1:-1, 1:-1][slab]
        for number, plane in enumerate(planes[:_TISSUE]):
            records[..., number] = plane

    def _paint_rim(self) -> None:
        for axis in range(3):
            records = np.moveaxis(self._records, axis, 0)
            for rim, edge in ((0, 1), (-1, -2)):
                is_body = np.where(
                    records[edge, ..., _DEPTH] > 0, records[edge, ..., _INNER], records[edge, ..., _OUTER]
                )
                records[rim, ..., _INNER] = records[rim, ..., _OUTER] = np.where(is_body, Tissue.UNSCANNED, Tissue.AIR)
                records[rim, ..., _DEPTH] = FAR_OUTSIDE


def _paint_shape(shape: Shape, part: Box, target: np.ndarray) -> None:
    # Contiguous, as the rows of a small block are too short for numpy to be quick on each.
    depth = np.ascontiguousarray(shape.depth.array[part])
    if depth.max() <= -_OUTER_BAND:
        return
    planes = np.ascontiguousarray(target)
    tissues = planes[_TISSUE]
    # A voxel takes this surface if it lies inside it, or nearer to it than to the one it holds.
    takes = (depth > -np.minimum(np.abs(planes[_DEPTH]) + _SEAM, _OUTER_BAND)).view(np.int8)
    # Arithmetic on whole int8 blocks is several times faster than masked assignment.
    touching = ((planes[_DEPTH] <= 0) & (planes[_DEPTH] + _SEAM > -depth)).view(np.int8)
    planes[_OUTER] += takes * (tissues + touching * (planes[_INNER] - tissues) - planes[_OUTER])
    planes[_INNER] += takes * (np.int8(shape.tissue) - planes[_INNER])
    planes[_DEPTH] += takes * (depth - planes[_DEPTH])
    tissues += (depth > 0).view(np.int8) * (np.int8(shape.tissue) - tissues)
    near = (depth < _INNER_BAND).view(np.int8)
    grown = grow_box(part, 1, shape.depth.array.shape)
    padding = [(1 - a.start + b.start, 1 - b.stop + a.stop) for a, b in zip(part, grown, strict=True)]
    halved = shape.depth.array[grown] >> 1
    if any(map(any, padding)):
        halved = np.pad(halved, padding, mode="edge")
    rises = (
        halved[1:-1, 1:-1, 2:] - halved[1:-1, 1:-1, :-2],
        halved[1:-1, 2:, 1:-1] - halved[1:-1, :-2, 1:-1],
        halved[2:, 1:-1, 1:-1] - halved[:-2, 1:-1, 1:-1],
    )
    for plane, rise in zip(planes[_SLOPE], rises, strict=True):
        plane += takes * (rise * near - plane)
    target[:] = planes
