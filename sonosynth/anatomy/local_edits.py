"""A brush stroke's worth of change to the organs, redrawn where it happened."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from sonosynth.anatomy.assembly import Detail, labelled_shapes
from sonosynth.anatomy.label_map import LabelMap, flatten, flatten_onto, mask_of, organ_segments, union_bounds
from sonosynth.anatomy.shapes import FAR_OUTSIDE, REACH_MM, Shape, block_around
from sonosynth.anatomy.tissues import Tissue
from sonosynth.anatomy.wall import Wall
from sonosynth.images.differences import differing_box
from sonosynth.images.resampling import ras_grid, resample_nearest
from sonosynth.images.segmentation import Segmentation
from sonosynth.images.volume import Volume, bounding_box

_LARGEST_MM3 = 100_000  # more than this moves the wall and the generated structures too
_LARGEST_PUSH_MM3 = 800_000  # where no solid organ grows, as when an aneurysm pushes the bowel aside
_BLUR_REACH_MM = 16.0
_HOSTS = (Tissue.LIVER, Tissue.KIDNEY)
_WALL_TISSUES = {Tissue.BODY, Tissue.SKIN, Tissue.SUBCUTANEOUS_FAT}


@dataclass(frozen=True, eq=False)
class LocalEdit:
    labels: LabelMap  # after the edit
    before: Volume  # the tissues of the changed block as they were
    tissues: dict[Tissue, np.ndarray]  # those that gained or lost voxels, and the RAS box in which they did
    block: Volume  # the part of the anatomy's grid whose shapes change
    grid: Volume

    def redraw(self, organs: dict[Tissue, Shape]) -> dict[Tissue, Shape]:
        redrawn = dict(organs)
        for tissue, changed_ras in self.tissues.items():
            block = block_around(changed_ras, self.grid, 2 * REACH_MM)
            nearby = block_around(block.bounds_ras, self.labels.tissues, _BLUR_REACH_MM)
            fresh = labelled_shapes(LabelMap(nearby, nearby, self.labels.drawn_voxel_mm), self.grid, [tissue], block)
            old = [organs[tissue]] if tissue in organs else []
            bounds_ras = union_bounds([block.bounds_ras, *(shape.depth.bounds_ras for shape in old)])
            extent = block_around(bounds_ras, self.grid, 0)
            depth = old[0].depth_on(extent) if old else np.full(extent.array.shape, FAR_OUTSIDE, np.int8)
            depth[extent.box_around(block.bounds_ras)] = fresh[tissue].depth_on(block) if fresh else FAR_OUTSIDE
            redrawn[tissue] = Shape(tissue, extent.with_array(depth))
        return redrawn

    def trim(self, detail: Detail) -> Detail:
        """The structure without the part whose host was erased."""
        if detail.host not in self.tissues:
            return detail
        depth = detail.shape.depth
        box = depth.box_around(self.block.bounds_ras)
        was, now = (resample_nearest(tissues, depth.crop(box)).array for tissues in (self.before, self.labels.tissues))
        if not was.size:
            return detail
        trimmed = depth.array.copy()
        trimmed[box][ndimage.binary_dilation((was == detail.host) & (now != detail.host))] = FAR_OUTSIDE
        return Detail(Shape(detail.shape.tissue, depth.with_array(trimmed)), detail.host)


def find_local_edit(
    labels: LabelMap, old: Segmentation, new: Segmentation, wall: Wall, grid: Volume
) -> LocalEdit | None:
    """What changed between two segmentations, or None if that calls for building the anatomy again.

    `labels` is the first of them, flattened.
    """
    suspect_ras = _changed_voxels_ras(old, new)
    if suspect_ras is not None:
        edited = _patched(labels, new, suspect_ras)
    else:
        flattened = flatten(new)
        if flattened is None or not np.allclose(labels.drawn_voxel_mm, flattened.drawn_voxel_mm):
            return None
        edited, suspect_ras = flattened, union_bounds([labels.tissues.bounds_ras, flattened.tissues.bounds_ras])
    both = ras_grid(suspect_ras, edited.tissues.spacing_mm, edited.tissues.ijk_to_ras[:3, 3])
    was, now = resample_nearest(labels.tissues, both), resample_nearest(edited.tissues, both)
    differs = was.array != now.array
    box = bounding_box(differs)
    if box is None:
        return LocalEdit(edited, was, {}, grid, grid)
    changed = was.with_array(differs).crop(box)
    tissues = _changes_by_tissue(was.array[box], now.array[box], changed)
    low_ras, high_ras = changed.bounds_ras
    if (low_ras < grid.bounds_ras[0] - 2).any() or (high_ras > grid.bounds_ras[1] + 2).any():
        return None
    changed_mm3 = np.count_nonzero(changed.array) * changed.voxel_mm3
    if _WALL_TISSUES & set(tissues) or changed_mm3 > _LARGEST_PUSH_MM3:
        return None
    if changed_mm3 > _LARGEST_MM3 and not _is_push(was.array[box], now.array[box], changed, wall):
        return None
    return LocalEdit(edited, was.crop(box), tissues, block_around(changed.bounds_ras, grid, 2 * REACH_MM), grid)


def _changes_by_tissue(was: np.ndarray, now: np.ndarray, changed: Volume) -> dict[Tissue, np.ndarray]:
    found: dict[Tissue, list[np.ndarray]] = {}
    for side in (was, now):
        for value, box in enumerate(ndimage.find_objects(side * changed.array), 1):
            if box is not None:
                found.setdefault(Tissue(value), []).append(changed.crop(box).bounds_ras)
    return {tissue: union_bounds(boxes_ras) for tissue, boxes_ras in found.items()}


def _is_push(was: np.ndarray, now: np.ndarray, changed: Volume, wall: Wall) -> bool:
    """Whether a large change hardly touches the wall, or the organs that hold generated structures."""
    hosts_mm3 = np.count_nonzero(mask_of(was, _HOSTS) ^ mask_of(now, _HOSTS)) * changed.voxel_mm3
    in_the_wall = resample_nearest(wall.cavity_depth_mm, changed).array < 0
    return bool(max(hosts_mm3, np.count_nonzero(in_the_wall & changed.array) * changed.voxel_mm3) < _LARGEST_MM3)


def _changed_voxels_ras(old: Segmentation, new: Segmentation) -> np.ndarray | None:
    """The box in which the organs' layers differ, or None if their segments or grids differ too, or nothing does."""
    before, after = organ_segments(old), organ_segments(new)
    if [(part.value, part.layer, tissue) for part, tissue in before] != [
        (part.value, part.layer, tissue) for part, tissue in after
    ]:
        return None
    boxes_ras = []
    for number in {part.layer for part, _ in after}:
        was, now = old.layers[number], new.layers[number]
        if was.array.shape != now.array.shape or not np.array_equal(was.ijk_to_ras, now.ijk_to_ras):
            return None
        if (box := differing_box(was.array, now.array)) is not None:
            boxes_ras.append(now.crop(box).bounds_ras)
    return union_bounds(boxes_ras) if boxes_ras else None


def _patched(labels: LabelMap, segmentation: Segmentation, changed_ras: np.ndarray) -> LabelMap:
    """The trunk is left as it was: only the wall is made from it, and a local edit keeps the wall."""
    box, tissues = labels.tissues.box_around(changed_ras), labels.tissues.with_array(labels.tissues.array.copy())
    tissues.array[box] = flatten_onto(tissues.crop(box), segmentation, organ_segments(segmentation)).array
    return replace(labels, tissues=tissues)
