"""A lesion's size as its voxels show it, whatever was asked for and whatever has been painted since."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sonosynth.anatomy.label_map import drawn_voxel_mm
from sonosynth.anatomy.tissues import Tissue
from sonosynth.editing.aneurysm import trace_aorta
from sonosynth.editing.centre_line import CentreLine
from sonosynth.editing.lesion_records import Lesion, find_lesion
from sonosynth.editing.lesion_settings import Polyp
from sonosynth.editing.shapes import longest_chord
from sonosynth.images.resampling import ras_spacing_mm
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume

_SAME_VOLUME_SHARE = 1e-4
# The farthest voxel centres of a round outline fall short of it by about this much, both sides together.
_SHORTFALL_VOXELS = 0.3


@dataclass(frozen=True, eq=False)
class LesionSize:
    """The diameter is the longest; but a stalked polyp's is its head's, and an aneurysm's lies across the aorta.

    `length_mm` then includes the stalk or runs along the aorta. `centre_ras` is a point inside the lesion, to aim at.
    `painted` says that the voxels are not as SonoSynth drew them.
    """

    centre_ras: np.ndarray
    diameter_mm: float
    length_mm: float
    volume_ml: float
    painted: bool


def measure_lesion(segmentation: Segmentation, lesion: Lesion | str) -> LesionSize | None:
    """None if the lesion's segments are empty."""
    lesion = find_lesion(segmentation, lesion)
    masks = lesion_masks(segmentation, lesion)
    if not masks:
        return None
    points = np.concatenate([mask.points_ras() for mask in masks])
    painted = is_painted(lesion, masks)
    blocks = np.ones(3, int) if painted else _voxels_per_drawn_voxel(lesion.segments[0], masks[0])
    rim = np.concatenate([_rim_ras(mask, blocks) for mask in masks])
    offsets = points - np.einsum("ij->j", points) / len(points)  # einsum is several times faster on rows of three
    centre_ras = points[np.einsum("ij,ij->i", offsets, offsets).argmin()]
    chord = longest_chord(rim)
    diameter_mm = length_mm = float(np.linalg.norm(chord))
    voxel_mm = masks[0].spacing_mm * blocks
    if lesion.tissue in (Tissue.ANEURYSM, Tissue.THROMBUS):
        if (line := trace_aorta(segmentation, centre_ras, length_mm / 2 + 60)) is not None:
            diameter_mm, length_mm = _across_and_along(line, rim, voxel_mm.max())
    elif (
        lesion.recipe is not None
        and isinstance(polyp := lesion.recipe.settings, Polyp)
        and polyp.stalk_mm
        and length_mm
    ):
        diameter_mm = float(np.linalg.norm(longest_chord(rim - np.outer(rim @ chord, chord) / length_mm**2)))
    diameter_mm, length_mm = np.maximum(
        np.add([diameter_mm, length_mm], _SHORTFALL_VOXELS * voxel_mm.min()), voxel_mm.min()
    )
    return LesionSize(centre_ras, float(diameter_mm), float(length_mm), volume_mm3(masks) / 1000, painted)


def lesion_masks(segmentation: Segmentation, lesion: Lesion) -> list[Volume]:
    return [mask for mask in map(segmentation.mask, lesion.segments) if mask is not None]


def volume_mm3(masks: list[Volume]) -> float:
    return float(sum(np.count_nonzero(mask.array) * mask.voxel_mm3 for mask in masks))


def is_painted(lesion: Lesion, masks: list[Volume]) -> bool:
    return (
        lesion.recipe is None
        or abs(volume_mm3(masks) - lesion.recipe.drawn_mm3) > _SAME_VOLUME_SHARE * lesion.recipe.drawn_mm3
    )


def _voxels_per_drawn_voxel(segment: Segment, mask: Volume) -> np.ndarray:
    """Along i, j, k: more than one where a smaller lesion has refined the grid since."""
    along_ras = np.rint(drawn_voxel_mm(segment, mask) / ras_spacing_mm(mask)).astype(int)
    return np.maximum(along_ras[np.abs(mask.ijk_to_ras[:3, :3]).argmax(axis=0)], 1)


def _rim_ras(mask: Volume, blocks: np.ndarray) -> np.ndarray:
    """The centres of the outermost whole blocks of voxels, so that refining a grid changes no measurement."""
    whole = ndimage.minimum_filter(mask.array, blocks[::-1], mode="constant")
    if not whole.any():
        whole, blocks = mask.array, np.ones(3)
    rim = mask.with_array(whole & ~ndimage.binary_erosion(whole))
    return rim.points_ras() - mask.ijk_to_ras[:3, :3] @ (1 - blocks % 2) / 2


def _across_and_along(line: CentreLine, rim_ras: np.ndarray, section_mm: float) -> tuple[float, float]:
    """The widest section across the line, and the length along it."""
    arc_mm, across_mm = line.locate(rim_ras)
    sections = np.floor(arc_mm / section_mm)
    order = sections.argsort(kind="stable")
    rings = np.split(across_mm[order], np.flatnonzero(np.diff(sections[order])) + 1)
    # No chord is longer than twice the ring's reach from its middle, which rules out most rings.
    bounds_mm = [2 * np.sqrt(np.square(ring - ring.mean(axis=0)).sum(axis=1).max()) for ring in rings]
    widest_mm = 0.0
    for number in np.argsort(bounds_mm)[::-1]:
        if bounds_mm[number] > widest_mm:
            widest_mm = max(widest_mm, float(np.linalg.norm(longest_chord(rings[number]))))
    return widest_mm, float(np.ptp(arc_mm))
