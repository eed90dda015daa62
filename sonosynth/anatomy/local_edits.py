"""A brush stroke's worth of change to the organs, redrawn where it happened."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sonosynth.anatomy.assembly import Detail, labelled_shapes
from sonosynth.anatomy.label_map import LabelMap, union_bounds
from sonosynth.anatomy.shapes import FAR_OUTSIDE, REACH_MM, Shape, block_around
from sonosynth.anatomy.tissues import Tissue
from sonosynth.images.resampling import ras_grid, resample_nearest
from sonosynth.images.volume import Volume, bounding_box

_LARGEST_MM3 = 100_000  # more than this moves the wall and the generated structures too
_BLUR_REACH_MM = 16.0
_WALL_TISSUES = {Tissue.BODY, Tissue.SKIN, Tissue.SUBCUTANEOUS_FAT}


@dataclass(frozen=True, eq=False)
class LocalEdit:
    before: LabelMap
    after: LabelMap
    tissues: list[Tissue]  # those that gained or lost voxels
    block: Volume  # the part of the anatomy's grid whose shapes change
    grid: Volume

    def redraw(self, organs: dict[Tissue, Shape]) -> dict[Tissue, Shape]:
        nearby = block_around(self.block.bounds_ras, self.after.tissues, _BLUR_REACH_MM)
        fresh = labelled_shapes(LabelMap(nearby, nearby, self.after.drawn_voxel_mm), self.grid, self.tissues)
        redrawn = dict(organs)
        for tissue in self.tissues:
            old = [organs[tissue]] if tissue in organs else []
            bounds_ras = union_bounds([self.block.bounds_ras, *(shape.depth.bounds_ras for shape in old)])
            extent = block_around(bounds_ras, self.grid, 0)
            depth = old[0].depth_on(extent) if old else np.full(extent.array.shape, FAR_OUTSIDE, np.int8)
            patch = fresh[tissue].depth_on(self.block) if tissue in fresh else FAR_OUTSIDE
            depth[extent.box_around(self.block.bounds_ras)] = patch
            redrawn[tissue] = Shape(tissue, extent.with_array(depth))
        return redrawn

    def trim(self, detail: Detail) -> Detail:
        """The structure without the part whose host was erased."""
        if detail.host not in self.tissues:
            return detail
        depth = detail.shape.depth
        box = depth.box_around(self.block.bounds_ras)
        was, now = (resample_nearest(labels.tissues, depth.crop(box)).array for labels in (self.before, self.after))
        trimmed = depth.array.copy()
        trimmed[box][ndimage.binary_dilation((was == detail.host) & (now != detail.host))] = FAR_OUTSIDE
        return Detail(Shape(detail.shape.tissue, depth.with_array(trimmed)), detail.host)


def find_local_edit(before: LabelMap, after: LabelMap, grid: Volume) -> LocalEdit | None:
    """The difference between two label maps, or None if it calls for building the anatomy again."""
    old, new = before.tissues, after.tissues
    if not np.allclose(before.drawn_voxel_mm, after.drawn_voxel_mm):
        return None
    if old.array.shape != new.array.shape or not np.allclose(old.ijk_to_ras, new.ijk_to_ras):
        both = ras_grid(union_bounds([old.bounds_ras, new.bounds_ras]), new.spacing_mm, new.ijk_to_ras[:3, 3])
        old, new = resample_nearest(old, both), resample_nearest(new, both)
    differs = old.array != new.array
    box = bounding_box(differs)
    if box is None:
        return LocalEdit(before, after, [], grid, grid)
    changed = differs[box]
    tissues = [Tissue(value) for value in np.union1d(old.array[box][changed], new.array[box][changed]) if value]
    low_ras, high_ras = bounds_ras = new.crop(box).bounds_ras
    beyond_grid = (low_ras < grid.bounds_ras[0] - 2).any() or (high_ras > grid.bounds_ras[1] + 2).any()
    if beyond_grid or np.count_nonzero(changed) * new.voxel_mm3 > _LARGEST_MM3 or _WALL_TISSUES & set(tissues):
        return None
    return LocalEdit(before, after, tissues, block_around(bounds_ras, grid, 2 * REACH_MM), grid)
