"""Speckle that is fixed to the tissue.

Space is cut into cells about a beam wide. Each cell owns a stretch of complex noise that is already blurred by the
pulse, and a sample reads it at its own distance along the beam from the cell's centre.
"""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from sonosynth.acoustics.beam import Beam, add_neighbour_beams
from sonosynth.acoustics.textures import SKEW, ring_index
from sonosynth.probe.geometry import Probe

LOOKS = 2
"""Independent images that are averaged, as a scanner's compounding does."""

_TABLE_SIZE = 1 << 16
_CELL_WAVELENGTHS = 4.2
_SLABS_PER_CELL = 10
_STRIDES = np.array([29, 1171, 4703], np.float32)
_GLINT_POWER = 3


class Speckle:
    def __init__(self, probe: Probe, beam: Beam, seed: int) -> None:
        self._cell_mm = _CELL_WAVELENGTHS * probe.wavelength_mm
        noise = np.random.default_rng([seed, 2]).standard_normal((_TABLE_SIZE, 2 * LOOKS + 2), np.float32)
        noise = ndimage.gaussian_filter1d(noise, beam.axial_mm / self._cell_mm * _SLABS_PER_CELL, axis=0, mode="wrap")
        noise /= noise.std()
        # One 16-byte item for each slab, so that one look-up fetches both looks.
        self._amplitudes = np.ascontiguousarray(noise[:, : 2 * LOOKS]).view(np.complex128).ravel()
        glints = (noise[:, -2:] ** 2).sum(axis=1) ** _GLINT_POWER
        self._glints = glints / glints.mean() - 1
        self._weight = beam.neighbour_weight
        # Neighbouring beams often share a cell, and then add up coherently.
        next_to, next_but_one = (
            np.maximum(1 - beams * beam.spacing_mm / (1.73 * self._cell_mm), 0) ** 2.7 for beams in (1, 2)
        )
        self.mean_power = 2 * LOOKS * (1 + 2 * self._weight**2 * (1 + next_but_one) + 4 * self._weight * next_to)

    def coordinates(self, points_mm: np.ndarray) -> np.ndarray:
        return points_mm @ (SKEW / np.float32(self._cell_mm))

    def slabs(self, coordinates: np.ndarray, directions_ras: np.ndarray) -> np.ndarray:
        """Indices for `amplitudes` and `glints`, from coordinates (3, samples, beams), which are overwritten."""
        cells = np.rint(coordinates)
        coordinates -= cells
        coordinates *= (directions_ras @ (SKEW * _SLABS_PER_CELL)).T[:, None]
        positions = (_STRIDES @ cells.reshape(3, -1)).reshape(cells.shape[1:])
        along_beam = coordinates[0] + coordinates[1]
        along_beam += coordinates[2]
        positions += np.rint(along_beam, out=along_beam)
        return ring_index(positions, _TABLE_SIZE)

    def glints(self, slabs: np.ndarray) -> np.ndarray:
        """Sparse, strong scatterers: zero on average, and never below -1."""
        return self._glints.take(slabs, mode="clip")

    def amplitudes(self, slabs: np.ndarray) -> np.ndarray:
        """Real and imaginary parts of each look (samples, beams, 2 * LOOKS), blurred across the beams."""
        parts = self._amplitudes.take(slabs, mode="clip").view(np.float32)
        return add_neighbour_beams(parts, self._weight, 2 * LOOKS).reshape(*slabs.shape, -1)

    def power(self, slabs: np.ndarray) -> np.ndarray:
        """The looks' summed power, whose average is `mean_power`."""
        parts = self.amplitudes(slabs)
        parts *= parts
        return (parts.reshape(-1, 2 * LOOKS) @ np.ones(2 * LOOKS, np.float32)).reshape(slabs.shape)
