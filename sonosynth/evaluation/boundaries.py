"""How far the edges of organs lie apart in two pictures of the same view."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from sonosynth.anatomy.tissues import Tissue, membership
from sonosynth.evaluation.paired_views import PROBE

T = Tissue

REACH_MM = 2.5
"""A larger shift reads as this much."""

_ORGANS = (
    membership(T.LIVER),
    membership(T.KIDNEY, T.RENAL_PYRAMID, T.RENAL_SINUS),
    membership(T.GALLBLADDER, T.POLYP),
    membership(T.SPLEEN),
)
_STEP_MM, _HALF_WINDOW_MM = 0.125, 3.0
_OFFSETS_MM = np.arange(-_HALF_WINDOW_MM - REACH_MM, _HALF_WINDOW_MM + REACH_MM + _STEP_MM / 2, _STEP_MM)
_REACH = round(REACH_MM / _STEP_MM)
_STRETCH_PIXELS, _FEWEST_POINTS, _BORDER_PIXELS = 32, 20, 12
_VISIBLE_GREY = 20.0
_SMOOTHING_MM = 0.5


class Boundaries:
    """The organs' outlines in a polar map of tissues, in stretches about 20 mm long."""

    def __init__(self, tissues: np.ndarray) -> None:
        self._stretches = [stretch for organ in _ORGANS for stretch in _stretches(organ[tissues])]

    def shifts_mm(self, before: np.ndarray, after: np.ndarray) -> list[float]:
        """For each stretch that `before` shows, the shift along its normals that best aligns the greys' slopes."""
        shifts_mm = []
        for points in self._stretches:
            profile = _profile(before, points)
            if np.ptp(profile[_REACH:-_REACH]) >= _VISIBLE_GREY:
                wanted = np.gradient(profile)[_REACH:-_REACH]
                found = np.lib.stride_tricks.sliding_window_view(np.gradient(_profile(after, points)), len(wanted))
                likeness = found @ wanted / np.maximum(np.linalg.norm(found, axis=1), 1e-9)
                shifts_mm.append(abs(int(likeness.argmax()) - _REACH) * _STEP_MM)
        return shifts_mm


def _profile(polar: np.ndarray, points: np.ndarray) -> np.ndarray:
    greys = ndimage.map_coordinates(polar, points, np.float32, order=1, mode="nearest").mean(axis=0)
    return ndimage.gaussian_filter1d(greys, _SMOOTHING_MM / _STEP_MM, mode="nearest")


def _stretches(organ: np.ndarray) -> list[np.ndarray]:
    """Rows and columns (2 x points x offsets) along the outline's normals."""
    if not organ.any():
        return []
    organ = ndimage.binary_fill_holes(organ)
    inner = np.s_[_BORDER_PIXELS:-_BORDER_PIXELS, _BORDER_PIXELS:-_BORDER_PIXELS]
    outline = np.argwhere((organ & ~ndimage.binary_erosion(organ))[inner]).T + _BORDER_PIXELS
    widths_mm = PROBE.span_mm(PROBE.depths_mm[outline[0]]) / PROBE.rays
    pixel_mm = np.stack([np.full_like(widths_mm, PROBE.step_mm), widths_mm])
    slopes = np.stack(np.gradient(ndimage.gaussian_filter(organ.astype(np.float32), 2)))[:, *outline] / pixel_mm
    normals = slopes / np.maximum(np.hypot(*slopes), 1e-9)
    points = outline[..., None] + (normals / pixel_mm)[..., None] * _OFFSETS_MM
    tiles = outline[0] // _STRETCH_PIXELS * PROBE.rays + outline[1] // _STRETCH_PIXELS
    numbers, counts = np.unique(tiles, return_counts=True)
    return [points[:, tiles == number] for number in numbers[counts >= _FEWEST_POINTS]]
