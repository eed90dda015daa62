"""How large speckle is, and how fast it changes as the probe moves out of its plane."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, signal

_BACKGROUND_MM = 2.5
_LARGEST_SHIFT_PIXELS = 2
_FARTHEST_MM = 3.0


@dataclass(frozen=True)
class SpeckleSize:
    """Full widths of the correlation at half its height, and the grey level's deviation over its mean."""

    axial_mm: float
    lateral_mm: float
    out_of_plane_mm: float
    contrast: float


def speckle_size(patches: np.ndarray, pixel_mm: float, travel_mm: np.ndarray) -> SpeckleSize:
    """Medians over one patch (frames, rows, columns) of even tissue, which has moved `travel_mm` out of its plane."""
    background = ndimage.gaussian_filter(patches.astype(float), _BACKGROUND_MM / pixel_mm, axes=(1, 2))
    grain = patches - background
    contrast = float(np.median(grain.std(axis=(1, 2)) / background.mean(axis=(1, 2))))
    grain /= np.linalg.norm(grain, axis=(1, 2), keepdims=True)
    row, column = np.subtract(grain.shape[1:], 1)
    itself = np.median([signal.correlate(patch, patch) for patch in grain], axis=0)
    near = np.s_[
        row - _LARGEST_SHIFT_PIXELS : row + _LARGEST_SHIFT_PIXELS + 1,
        column - _LARGEST_SHIFT_PIXELS : column + _LARGEST_SHIFT_PIXELS + 1,
    ]
    apart_mm, alike = [0.0], [1.0]
    for lag in range(1, len(grain) // 2):
        apart_mm.append(float(np.median(np.abs(travel_mm[lag:] - travel_mm[:-lag]))))
        # The best of a few shifts, because a hand also moves within the plane.
        alike.append(
            float(np.median([signal.correlate(*pair)[near].max() for pair in zip(grain, grain[lag:], strict=False)]))
        )
        if apart_mm[-1] > _FARTHEST_MM:
            break
    lags_mm = pixel_mm * np.arange(max(grain.shape))
    return SpeckleSize(
        _full_width(lags_mm, itself[row:, column]),
        _full_width(lags_mm, itself[row, column:]),
        _full_width(np.array(apart_mm), np.array(alike)),
        contrast,
    )


def _full_width(lags_mm: np.ndarray, correlation: np.ndarray) -> float:
    falling = np.minimum.accumulate(correlation)
    return 2 * float(np.interp(-0.5, -falling, lags_mm[: len(falling)], right=np.nan))
