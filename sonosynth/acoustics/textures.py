"""Unevenness within tissues, fixed in the patient: mottle, and streaks that follow the skin."""

from __future__ import annotations

import numpy as np
from scipy import fft

_TABLE_SIZE = 1 << 18
_STRIDES = np.array([1, 67, 4099], np.float32)  # a 3D block wound into one ring, so that one mask wraps all three axes
_MOTTLE_CELL_MM = 1.0
_STREAK_LENGTH_MM = 5.0
_STREAK_THICKNESS_MM = 0.42
_ACROSS_STREAKS = np.array([0.48, 0.6, 0.64], np.float32)

SKEW = np.array([[0.78, -0.53, 0.33], [0.61, 0.76, -0.22], [-0.14, 0.37, 0.92]], np.float32)
"""Nearly a rotation. It keeps the faces of texture cells out of the anatomical planes, where probes often lie."""


class Textures:
    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng([seed, 1])
        self._mottle = _smooth_ring(rng, {1.3: 1.0, 3.5: 0.8})
        self._streaks = _smooth_ring(rng, {1.0: 1.0, 2.5: 0.4})

    @staticmethod
    def coordinates(points_mm: np.ndarray, skin_depth_mm: np.ndarray) -> np.ndarray:
        """Six smooth coordinates (..., 6) for `values`."""
        skewed = points_mm @ SKEW
        streaks = skewed / _STREAK_LENGTH_MM + skin_depth_mm[..., None] * (_ACROSS_STREAKS / _STREAK_THICKNESS_MM)
        return np.concatenate([skewed / _MOTTLE_CELL_MM, streaks], axis=-1)

    def values(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Mottle and streaks of unit variance, from coordinates (6, samples, beams), which are overwritten."""
        cells = np.floor(coordinates, out=coordinates)
        mottle, streaks = ring_index(_STRIDES @ cells.reshape(2, 3, -1), _TABLE_SIZE).reshape(2, *cells.shape[1:])
        return self._mottle.take(mottle, mode="clip"), self._streaks.take(streaks, mode="clip")


def ring_index(positions: np.ndarray, size: int) -> np.ndarray:
    """Whole-numbered float32 positions as indices into a table whose size is a power of two."""
    index = positions.astype(np.int32)
    index &= size - 1
    return index.astype(np.intp)


def _smooth_ring(rng: np.random.Generator, weights_by_sigma: dict[float, float]) -> np.ndarray:
    cycles = np.arange(_TABLE_SIZE // 2 + 1) * _STRIDES[:, None].astype(np.int64) / _TABLE_SIZE
    squared_frequency = (((cycles + 0.5) % 1 - 0.5) ** 2).sum(axis=0)
    gains = sum(
        weight * sigma**1.5 * np.exp(-2 * (np.pi * sigma) ** 2 * squared_frequency)
        for sigma, weight in weights_by_sigma.items()
    )
    ring = fft.irfft(fft.rfft(rng.standard_normal(_TABLE_SIZE)) * gains)
    return ((ring - ring.mean()) / ring.std()).astype(np.float32)
