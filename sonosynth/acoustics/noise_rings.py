"""Smooth noise of several dimensions, wound into one ring so that a single look-up reads it anywhere."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

SKEW = np.array([[0.78, -0.53, 0.33], [0.61, 0.76, -0.22], [-0.14, 0.37, 0.92]], np.float32)
"""Nearly a rotation. It keeps the faces of noise cells out of the anatomical planes, where probes often lie."""


def smooth_ring(
    rng: np.random.Generator, size: int, strides: np.ndarray, scales: Iterable[tuple[ArrayLike, float]]
) -> np.ndarray:
    """Unit-variance noise, in which one step along an axis is that axis's stride.

    Each scale is a blur (one sigma, or one for each axis) and its weight.
    """
    cycles = np.outer(np.arange(size // 2 + 1), strides) % size / size
    squared_frequencies = np.minimum(cycles, 1 - cycles) ** 2
    gains = 0.0
    for sigma, weight in scales:
        sigmas = np.broadcast_to(sigma, len(strides))
        gains += weight**2 * sigmas.prod() * np.exp(-4 * np.pi**2 * squared_frequencies @ sigmas**2)
    ring = fft.irfft(fft.rfft(rng.standard_normal(size, np.float32)) * np.sqrt(gains).astype(np.float32))
    return (ring - ring.mean()) / ring.std()


def ring_index(positions: np.ndarray, size: int) -> np.ndarray:
    """Whole-numbered float32 positions as indices into a ring whose size is a power of two."""
    index = positions.astype(np.int32)
    index &= size - 1
    return index.astype(np.intp)
