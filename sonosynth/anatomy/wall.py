"""The body wall, from a CT or derived from the organs and bones."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from sonosynth.anatomy.fields import (
    blur,
    blur_onto,
    depth_inside,
    fill_axial_holes,
    interpolate_onto,
    largest_component,
)
from sonosynth.anatomy.label_map import LabelMap
from sonosynth.anatomy.shapes import Shape
from sonosynth.anatomy.tissues import BOWEL, Tissue, membership
from sonosynth.images.resampling import axes_ras, ras_grid, resample_nearest
from sonosynth.images.volume import Volume

AIR_BELOW_HU = -400
FAT_BELOW_HU = -30

_SPACING_MM = 4.0
_DERIVED_FAT_MM = 11.0  # skin included
_THINNEST_FAT_MM = 4.0
_MUSCLE_MM = 10.0
_MUSCLE_OVER_BONE_MM = 3.0
_STEEPEST_TAPER = 0.35
_OUTLINE_DIRECTIONS = 48

_IS_VISCUS = membership(
    *BOWEL,
    *(Tissue.LIVER, Tissue.SPLEEN, Tissue.PANCREAS, Tissue.KIDNEY, Tissue.GALLBLADDER),
    *(Tissue.LUNG, Tissue.HEART, Tissue.FLUID, Tissue.AORTA, Tissue.VISCERAL_FAT),
)
_IS_OUTLINE = membership(Tissue.BODY, Tissue.SKIN, Tissue.SUBCUTANEOUS_FAT)


@dataclass(frozen=True, eq=False)
class Wall:
    """Smooth depths below the skin, the muscles' outer fascia and the peritoneum, on one coarse grid."""

    skin_depth_mm: Volume
    muscle_depth_mm: Volume
    cavity_depth_mm: Volume

    @cached_property
    def bounds_ras(self) -> np.ndarray:
        return self.skin_depth_mm.bounds_ras

    @cached_property
    def midline_r(self) -> float:
        body = self.skin_depth_mm.array > 0
        return float(np.average(axes_ras(self.skin_depth_mm)[2], weights=body.sum(axis=(0, 1))))

    def shapes(self, grid: Volume) -> list[Shape]:
        layers = {
            Tissue.SUBCUTANEOUS_FAT: self.skin_depth_mm,
            Tissue.MUSCLE: self.muscle_depth_mm,
            Tissue.VISCERAL_FAT: self.cavity_depth_mm,
        }
        return [Shape.from_depth(tissue, interpolate_onto(depth, grid)) for tissue, depth in layers.items()]


def find_wall(labels: LabelMap | None, hu: Volume | None, grid: Volume) -> Wall:
    coarse = ras_grid(np.add(grid.bounds_ras, [[2], [-2]]), _SPACING_MM)
    tissues = coarse.array if labels is None else resample_nearest(labels.trunk, coarse).array
    if hu is not None:
        depths_mm = _depths_from_ct(hu, coarse, tissues > 0)
    else:
        depths_mm = _depths_from_labels(coarse.with_array(tissues))
    skin_mm, muscle_mm, cavity_mm = depths_mm
    muscle_mm = np.minimum(muscle_mm, skin_mm - _THINNEST_FAT_MM)
    cavity_mm = np.minimum(cavity_mm, muscle_mm - _MUSCLE_OVER_BONE_MM)
    return Wall(*(coarse.with_array(depth_mm.astype(np.float32)) for depth_mm in (skin_mm, muscle_mm, cavity_mm)))


def _depths_from_ct(hu: Volume, coarse: Volume, labelled: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    solid = blur_onto(hu.with_array(hu.array > AIR_BELOW_HU), coarse, 1.5).array > 0.5
    # The couch, blankets and cables are thin, so they fall away from the body in a wide blur.
    thick = largest_component(blur(coarse.with_array(solid | labelled), 5.0) > 0.7)
    body = fill_axial_holes((solid & (blur(coarse.with_array(thick), 5.0) > 0.08)) | thick | labelled)
    skin_mm = _smooth_depth(coarse.with_array(body))
    not_fat = blur_onto(hu.with_array((hu.array > FAT_BELOW_HU - 25) | (hu.array < AIR_BELOW_HU)), coarse, 1.0).array
    inner = blur(coarse.with_array(((not_fat > 0.3) & (skin_mm > 7)) | labelled), 4.0) > 0.3
    # The outline bridges thin fascia such as the linea alba, and lies no deeper than a very thick layer of fat.
    muscle_mm = _depth_within_reach(_reach_mm(coarse.with_array(largest_component(inner | (skin_mm > 60)))), coarse) - 1
    return skin_mm, muscle_mm, muscle_mm - _MUSCLE_MM


def _depths_from_labels(tissues: Volume) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    outline = _IS_OUTLINE[tissues.array]
    inside = (tissues.array > 0) & ~outline
    skin_mm = None
    if outline.any():
        skin_mm = _smooth_depth(tissues.with_array(fill_axial_holes(tissues.array > 0)))
        if not inside.any():
            return skin_mm, skin_mm - _DERIVED_FAT_MM, skin_mm - _DERIVED_FAT_MM - _MUSCLE_MM
    frame_mm = _reach_mm(tissues.with_array(inside if inside.any() else np.ones_like(inside)))
    viscera = _IS_VISCUS[tissues.array]
    cavity_mm = np.minimum(_reach_mm(tissues.with_array(viscera)), frame_mm) if viscera.any() else frame_mm - _MUSCLE_MM
    muscle_mm = _depth_within_reach(np.maximum(cavity_mm + _MUSCLE_MM, frame_mm + _MUSCLE_OVER_BONE_MM), tissues)
    return (
        muscle_mm + _DERIVED_FAT_MM if skin_mm is None else skin_mm,
        muscle_mm,
        _depth_within_reach(cavity_mm, tissues),
    )


def _smooth_depth(mask: Volume) -> np.ndarray:
    return blur(mask.with_array(depth_inside(mask)), 4.0) + 1.0  # the blur moves a body-sized surface in by this much


def _directions() -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, _OUTLINE_DIRECTIONS, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)


def _reach_mm(mask: Volume) -> np.ndarray:
    """How far the mask's convex outline reaches in each axial slice and direction, smoothed from head to foot."""
    s, a, r = axes_ras(mask)
    row_ends = np.stack([r[mask.array.argmax(axis=2)], r[::-1][mask.array[..., ::-1].argmax(axis=2)]])
    along_r, along_a = _directions().T
    reaches = (row_ends[..., None] * along_r).max(axis=0) + a[:, None] * along_a
    reach = np.where(mask.array.any(axis=2, keepdims=True), reaches, -1e4).max(axis=1) + 1.0
    # A trunk tapers slowly, even where the labels end or pass from one rib to the next.
    reach = (reach - _STEEPEST_TAPER * np.abs(s[:, None] - s)[..., None]).max(axis=1)
    reach = ndimage.grey_closing(reach, (13, 1), mode="nearest")
    return ndimage.gaussian_filter(reach, (2.5, 0.8), mode=("nearest", "wrap"))


def _depth_within_reach(reach_mm: np.ndarray, grid: Volume) -> np.ndarray:
    _, a, r = (axis.astype(np.float32) for axis in axes_ras(grid))
    depth_mm = np.full(grid.array.shape, np.inf, np.float32)
    for (along_r, along_a), reach in zip(_directions(), reach_mm.T.astype(np.float32), strict=True):
        np.minimum(depth_mm, reach[:, None, None] - (r * along_r + a[:, None] * along_a), out=depth_mm)
    return blur(grid.with_array(depth_mm), 4.0)
