"""Unevenness within tissues, fixed in the patient: mottle, and bright sheets that follow the skin."""

from __future__ import annotations

import numpy as np

from sonosynth.acoustics.noise_rings import SKEW, ring_index, smooth_ring

_RING_SIZE = 1 << 17
_STRIDES = np.array([1, 53, 2557], np.float32)
_MOTTLE_CELL_MM = 1.2
_STREAK_LENGTH_MM = 6.0
_STREAK_THICKNESS_MM = 0.4
_STEPS = 24  # the rings hold bytes, so that they stay in the processor's cache
_ACROSS_STREAKS = np.array([0.48, 0.6, 0.64], np.float32)


class Textures:
    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng([seed, 1])
        self._mottle = _as_bytes(smooth_ring(rng, _RING_SIZE, _STRIDES, [(1.0, 0.8), (2.4, 1.0), (5.0, 0.9)]))
        sheets = smooth_ring(rng, _RING_SIZE, _STRIDES, [(0.9, 1.0), (2.5, 0.5)])
        # Thin, bright septa in an even ground.
        self._streaks = _as_bytes(0.3 * sheets + 3.6 / (1 + np.exp(-2.4 * (sheets - 1.4))) - 0.3)

    @staticmethod
    def coordinates(points_mm: np.ndarray, skin_depth_mm: np.ndarray) -> np.ndarray:
        """Six smooth coordinates (..., 6) for `values`."""
        skewed = points_mm @ SKEW
        streaks = skewed / _STREAK_LENGTH_MM + skin_depth_mm[..., None] * (_ACROSS_STREAKS / _STREAK_THICKNESS_MM)
        return np.concatenate([skewed / _MOTTLE_CELL_MM, streaks], axis=-1)

    def values(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Mottle and streaks of about unit variance, from coordinates (6, samples, beams), which are overwritten."""
        cells = np.floor(coordinates, out=coordinates)
        mottle, streaks = ring_index(_STRIDES @ cells.reshape(2, 3, -1), _RING_SIZE).reshape(2, *cells.shape[1:])
        scale = np.float32(1 / _STEPS)
        return self._mottle.take(mottle, mode="wrap") * scale, self._streaks.take(streaks, mode="wrap") * scale


def _as_bytes(values: np.ndarray) -> np.ndarray:
    return np.rint(np.clip(values * _STEPS, -127, 127)).astype(np.int8)
