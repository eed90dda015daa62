"""What a view aims at: where an organ lies, and how it is oriented."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.anatomy.fields import blur
from sonosynth.anatomy.label_map import organ_segments
from sonosynth.anatomy.naming import named_side
from sonosynth.anatomy.tissues import LESIONS, TUMORS, Tissue
from sonosynth.images.resampling import axes_ras
from sonosynth.images.volume import Volume, bounding_box

T = Tissue
_KIDNEY = (T.KIDNEY, T.RENAL_PYRAMID, T.RENAL_SINUS)

ORGANS = {
    "liver": (T.LIVER,),
    "kidney": _KIDNEY,
    "right-kidney": _KIDNEY,
    "left-kidney": _KIDNEY,
    "spleen": (T.SPLEEN,),
    "gallbladder": (T.GALLBLADDER, T.POLYP),
    "pancreas": (T.PANCREAS,),
    "aorta": (T.AORTA, T.ANEURYSM, T.THROMBUS),
    "tumor": TUMORS,
    "cyst": (T.CYST,),
    "stone": (T.STONE,),
    "polyp": (T.POLYP,),
    "aneurysm": (T.ANEURYSM, T.THROMBUS),
    "lesion": LESIONS,
}
_SIDES = {"right-kidney": 1, "left-kidney": -1}
_WIDEST_KIDNEY_MM = 110.0
_UNSURE_OF_SIDE_MM = 10.0
_ABDOMINAL_AORTA_MM = 130.0
_MOST_POINTS = 20_000


@dataclass(frozen=True, eq=False)
class Target:
    tissues: tuple[Tissue, ...]
    inside_ras: np.ndarray  # points well within the organ
    core_ras: np.ndarray  # those that a standard view may centre on
    long_axis: np.ndarray  # pointing to the head


def holds(anatomy: Anatomy, organ: str) -> bool:
    """Quick enough to ask after every edit."""
    if organ in _SIDES:
        return _kidney_on_side(anatomy, _SIDES[organ]) is not None
    return any(anatomy.has(tissue) for tissue in ORGANS[organ])


def find_target(anatomy: Anatomy, organ: str) -> Target | None:
    """None if the case does not hold the organ."""
    mask = _kidney_on_side(anatomy, _SIDES[organ]) if organ in _SIDES else anatomy.mask(*ORGANS[organ])
    if mask is not None and organ == "aorta":
        mask = _abdominal_part(mask, anatomy)
    box = None if mask is None else bounding_box(mask.array)
    if mask is None or box is None:
        return None
    mask = mask.crop(box)
    padded = Volume(np.pad(mask.array, 1), mask.ijk_to_ras)
    depth = blur(padded, 4.0)[1:-1, 1:-1, 1:-1] * mask.array
    inside_ras = mask.with_array(depth >= (0.5 if organ in ("tumor", "lesion") else 0.8) * depth.max()).points_ras()
    inside_ras = inside_ras[:: len(inside_ras) // _MOST_POINTS + 1]
    offsets = inside_ras - inside_ras.mean(axis=0)
    long_axis = np.linalg.eigh(offsets.T @ offsets + np.diag([0, 0, 1e-3]))[1][:, -1]
    # The aorta may be met anywhere along its length; other organs are centred.
    if organ == "aorta":
        core_ras = _slice_centres(mask)
    else:
        core_ras = inside_ras[np.argsort(np.linalg.norm(offsets, axis=1))[: len(offsets) // 12 + 1]]
    return Target(ORGANS[organ], inside_ras, core_ras, np.copysign(1, long_axis[2]) * long_axis)


def _kidney_on_side(anatomy: Anatomy, side: int) -> Volume | None:
    kidneys = anatomy.mask(*_KIDNEY)
    if kidneys is None:
        return None
    r, counts = axes_ras(kidneys)[2], np.count_nonzero(kidneys.array, axis=(0, 1))
    first_r, last_r = r[counts > 0.05 * counts.max()][[0, -1]]  # stray specks aside
    if last_r - first_r > _WIDEST_KIDNEY_MM:
        return kidneys.with_array(kidneys.array & (side * (r - (first_r + last_r) / 2) > 0))
    # A body derived from a few labels is lopsided, so a lone kidney's name outranks its place.
    organs = [] if anatomy.segmentation is None else organ_segments(anatomy.segmentation)
    named = named_side(segment for segment, tissue in organs if tissue is T.KIDNEY)
    offset_mm = np.average(r, weights=counts) - anatomy.wall.midline_r
    return kidneys if (named == side if named else side * offset_mm > -_UNSURE_OF_SIDE_MM) else None


def _abdominal_part(aorta: Volume, anatomy: Anatomy) -> Volume:
    """From the bifurcation up to about the coeliac trunk, leaving the chest out."""
    s = axes_ras(aorta)[0]
    lowest_s = s[aorta.array.any(axis=(1, 2))][0]
    top_s = lowest_s + _ABDOMINAL_AORTA_MM
    if (landmarks := anatomy.mask(T.PANCREAS, T.KIDNEY)) is not None:
        top_s = max(landmarks.points_ras()[:, 2].max(), lowest_s + 30)
    return aorta.with_array(aorta.array & (s <= top_s)[:, None, None])


def _slice_centres(mask: Volume) -> np.ndarray:
    s, a, r = axes_ras(mask)
    counts = mask.array.sum(axis=(1, 2))
    sums = np.column_stack([mask.array.sum(axis=1) @ r, mask.array.sum(axis=2) @ a, s * counts])
    centres_ras = sums[counts > 0] / counts[counts > 0, None]
    return centres_ras[len(centres_ras) // 5 : len(centres_ras) - len(centres_ras) // 8]
