"""A plain detector of round spots in the liver, to count what a picture offers as a tumour."""

from __future__ import annotations

from functools import cache

import numpy as np
from scipy import ndimage

from sonosynth.anatomy.tissues import TUMORS, Tissue, membership
from sonosynth.evaluation.paired_views import PROBE
from sonosynth.evaluation.shadows import lit_tissue

THRESHOLD = 0.8
"""In deviations of the liver's speckle."""

_SEARCHED = membership(Tissue.LIVER, *TUMORS)
_PIXEL_MM = 1.5
_RADII_MM = (5.0, 8.0, 13.0, 20.0)
_AROUND = np.exp(2j * np.pi * np.arange(8) / 8)
_FEWEST_SIDES = 5
_EDGE_PIXELS = 2
_SPECKLE_PIXELS = 6.0
_FEWEST_PIXELS = 500


class BlobDetector:
    """Looks in liver and tumour alike, away from vessels, edges and shadows. It is not told which is which."""

    def __init__(self, tissues: np.ndarray) -> None:
        searched = _SEARCHED[tissues] & lit_tissue(tissues)
        self._searched = ndimage.binary_erosion(searched, iterations=_EDGE_PIXELS)
        self._mask = _square(self._searched.astype(np.float32)) > 0.5
        self._shares = [_blurred(self._mask.astype(np.float32), radius_mm) for radius_mm in _RADII_MM]

    def find(self, polar: np.ndarray, threshold: float = THRESHOLD) -> list[tuple[int, int]]:
        """The polar row and column of each spot that is brighter than all its sides, or darker than all."""
        if self._searched.sum() < _FEWEST_PIXELS:
            return []
        scores = self._contrasts(polar) / self._speckle(polar)
        spots, count = ndimage.label(scores > threshold, np.ones((3, 3)))
        peaks = ndimage.maximum_position(scores, spots, range(1, count + 1)) if count else []
        rows, columns = np.clip(np.rint(_polar_places()), 0, np.subtract(polar.shape, 1)[:, None, None]).astype(int)
        return [(int(rows[peak]), int(columns[peak])) for peak in peaks]

    def _speckle(self, polar: np.ndarray) -> float:
        greys = polar.astype(np.float32)
        fine = (greys - ndimage.gaussian_filter(greys, _SPECKLE_PIXELS))[self._searched]
        return max(1.4826 * float(np.median(np.abs(fine - np.median(fine)))), 1.0)

    def _contrasts(self, polar: np.ndarray) -> np.ndarray:
        """Against the side that differs least, so that edges, streaks and slopes score nothing."""
        greys, best = _square(polar.astype(np.float32)) * self._mask, np.zeros(self._mask.shape, np.float32)
        for radius_mm, share in zip(_RADII_MM, self._shares, strict=True):
            means = np.where(self._mask & (share > 0.5), _blurred(greys, radius_mm) / np.maximum(share, 0.5), np.nan)
            reach = round(2 * radius_mm / _PIXEL_MM)
            padded, (height, width) = np.pad(means, reach, constant_values=np.nan), means.shape
            corners = reach + np.rint(reach * np.column_stack([_AROUND.real, _AROUND.imag])).astype(int)
            steps = means - np.stack([padded[top : top + height, left : left + width] for top, left in corners])
            contrasts = np.fmax(np.fmin.reduce(steps), -np.fmax.reduce(steps))
            best = np.fmax(best, np.where(np.isfinite(steps).sum(axis=0) >= _FEWEST_SIDES, contrasts, 0))
        return best


def _blurred(values: np.ndarray, radius_mm: float) -> np.ndarray:
    return ndimage.gaussian_filter(values, radius_mm / 2 / _PIXEL_MM, mode="constant", truncate=2.5)


def _square(polar: np.ndarray) -> np.ndarray:
    """On square pixels, where a round spot is round."""
    return ndimage.map_coordinates(ndimage.uniform_filter(polar, 3), _polar_places(), order=1)


@cache
def _polar_places() -> np.ndarray:
    outline_mm = PROBE.outline_mm()
    axes_mm = (np.arange(low, high, _PIXEL_MM) for low, high in zip(outline_mm.min(0), outline_mm.max(0), strict=True))
    depth_mm, across = PROBE.depth_and_across(*np.meshgrid(*axes_mm))
    return np.stack([depth_mm / PROBE.step_mm, across * PROBE.rays]) - 0.5
