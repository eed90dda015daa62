"""Speckle that is fixed to the tissue.

Space is cut into cells as thick as the slice. Each cell owns a patch of complex noise that is already blurred by the
pulse, and a sample reads it at its own place in the cell, measured along and across the beam.
"""

from __future__ import annotations

import numpy as np

from sonosynth.acoustics.beam import Beam
from sonosynth.acoustics.noise_rings import SKEW, ring_index, smooth_ring
from sonosynth.probe.geometry import Probe

_RING_SIZE = 1 << 15
_CELL_WAVELENGTHS = 5.8
_CELL_STRIDES = np.array([1427, 9187, 23663])
_PATCH_STRIDES = np.array([1, 47])  # along and across the beam
_ENTRIES_PER_SIGMA = 1.4
_GLINT_POWER = 3.0
_JITTER_WAVELENGTHS = 1.3


class Speckle:
    def __init__(self, probe: Probe, beam: Beam, seed: int) -> None:
        self._cell_mm = _CELL_WAVELENGTHS * probe.wavelength_mm
        self._entries_along = np.float32(self._cell_mm / beam.axial_mm * _ENTRIES_PER_SIGMA)
        self._entries_across = beam.on_every_beam(self._cell_mm / beam.lateral_mm * _ENTRIES_PER_SIGMA)
        self._sines, self._cosines = beam.sines, beam.cosines
        rng = np.random.default_rng([seed, 2])
        self._power = _rayleigh_power(rng, _ENTRIES_PER_SIGMA, _ENTRIES_PER_SIGMA)
        glints = _rayleigh_power(rng, 1.3 * _ENTRIES_PER_SIGMA, 4 * _ENTRIES_PER_SIGMA) ** _GLINT_POWER
        self._glints = glints / glints.mean() - 1
        jitter = smooth_ring(rng, _RING_SIZE, _PATCH_STRIDES, [(1.2 * _ENTRIES_PER_SIGMA, 1.0)])
        self._jitter_mm = jitter * np.float32(_JITTER_WAVELENGTHS * probe.wavelength_mm)

    def coordinates(self, points_mm: np.ndarray) -> tuple[np.ndarray, int]:
        """Smooth coordinates counted from the first point's cell, so that float32 holds them, and that cell's patch."""
        cells = points_mm @ (SKEW / np.float32(self._cell_mm))
        first = np.rint(cells[0, 0])
        return cells - first, int(first.astype(np.int64) @ _CELL_STRIDES) % _RING_SIZE

    def entries(self, coordinates: np.ndarray, first_patch: int, probe_axes_ras: np.ndarray) -> np.ndarray:
        """Indices for the methods below, from coordinates (3, samples, beams), which are overwritten."""
        cells = np.rint(coordinates)
        coordinates -= cells
        x, y = (probe_axes_ras[:, :2].T @ SKEW @ coordinates.reshape(3, -1)).reshape(2, *cells.shape[1:])
        along, across = x * self._sines, y * self._sines
        along += np.multiply(y, self._cosines, out=y)
        across -= np.multiply(x, self._cosines, out=x)
        along *= self._entries_along
        across *= self._entries_across
        positions = np.rint(across, out=across)
        positions *= np.float32(_PATCH_STRIDES[1])
        positions += np.rint(along, out=along)
        positions += (_CELL_STRIDES.astype(np.float32) @ cells.reshape(3, -1)).reshape(positions.shape)
        positions += np.float32(first_patch)
        return ring_index(positions, _RING_SIZE)

    def power(self, entries: np.ndarray) -> np.ndarray:
        """The square of a Rayleigh envelope: 1 on average."""
        return self._power.take(entries, mode="wrap")

    def glints(self, entries: np.ndarray) -> np.ndarray:
        """Sparse, strong scatterers: 0 on average, and never below -1."""
        return self._glints.take(entries, mode="wrap")

    def jitter_mm(self, entries: np.ndarray) -> np.ndarray:
        """How far a boundary seems displaced: it is drawn by whichever scatterers happen to lie beside it."""
        return self._jitter_mm.take(entries, mode="wrap")


def _rayleigh_power(rng: np.random.Generator, sigma_along: float, sigma_across: float) -> np.ndarray:
    real, imaginary = (
        smooth_ring(rng, _RING_SIZE, _PATCH_STRIDES, [([sigma_along, sigma_across], 1.0)]) for _ in range(2)
    )
    return (real**2 + imaginary**2) / 2
