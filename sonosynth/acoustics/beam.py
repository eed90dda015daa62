"""The size of the pulse, and the blurs that stand for it."""

from __future__ import annotations

import numpy as np

from sonosynth.probe.geometry import Probe, centres

_SIGMA_PER_FWHM = 0.425
_BEAM_SPACING_WAVELENGTHS = 2.6
_APERTURE_WAVELENGTHS = 85.0
_LENS_FOCUS_WAVELENGTHS = 160.0
_SKIRTS = {2.4: 0.2, 5.5: 0.025, 14.0: 0.006}  # side lobes: their share of the power by their sigma in beams


class Beam:
    """A scanner fires fewer beams than it shows rays. Widths are Gaussian sigmas, as columns with a row per sample."""

    def __init__(self, probe: Probe) -> None:
        wavelength_mm, depths_mm = probe.wavelength_mm, probe.depths_mm[:, None].astype(np.float32)
        middle_span_mm = float(probe.span_mm(probe.depth_mm / 2))
        self.count = 8 * int(np.clip(middle_span_mm / (8 * _BEAM_SPACING_WAVELENGTHS * wavelength_mm), 2, 24))
        directions = probe.directions(centres(self.count)).T.astype(np.float32)
        self.sines, self.cosines = np.repeat(directions[:, None], probe.samples, axis=1)
        self.spacing_mm = (probe.span_mm(depths_mm) / self.count).astype(np.float32)

        self.axial_mm = _SIGMA_PER_FWHM * 1.5 * wavelength_mm
        defocus = (depths_mm - probe.focus_mm) / (probe.focus_mm + _APERTURE_WAVELENGTHS * wavelength_mm)
        focused_mm = 2.2 * wavelength_mm + depths_mm / _APERTURE_WAVELENGTHS
        self.lateral_mm = _SIGMA_PER_FWHM * focused_mm * np.hypot(1, 1.2 * defocus)
        lens_defocus = depths_mm / (_LENS_FOCUS_WAVELENGTHS * wavelength_mm) - 1
        self.slice_mm = _SIGMA_PER_FWHM * 7 * wavelength_mm * np.hypot(1, 0.8 * lens_defocus)

        neighbour = np.exp(-0.5 * (self.spacing_mm / self.lateral_mm) ** 2)
        self._neighbour_weight = self.on_every_beam(neighbour / (1 + 2 * neighbour))
        self._own_weight = 1 - 2 * self._neighbour_weight
        self._skirts = np.eye(self.count, dtype=np.float32) * np.float32(1 - sum(_SKIRTS.values()))
        for sigma, share in _SKIRTS.items():
            self._skirts += np.float32(share) * self.blur_matrix(sigma)

    def on_every_beam(self, by_depth: np.ndarray) -> np.ndarray:
        """A column repeated for each beam: numpy multiplies whole arrays twice as fast as it broadcasts."""
        return np.repeat(by_depth.astype(np.float32), self.count, axis=1)

    def blur_matrix(self, sigma_beams: float) -> np.ndarray:
        return gaussian_weights(np.arange(self.count), np.arange(self.count), sigma_beams)

    def blur_across(self, power: np.ndarray) -> np.ndarray:
        """Spread echoes by the beam's width at each depth, and by its side lobes. `power` is overwritten."""
        neighbours = np.empty_like(power)
        np.add(power.ravel()[:-2], power.ravel()[2:], out=neighbours.ravel()[1:-1])
        neighbours[:, 0], neighbours[:, -1] = power[:, 0] + power[:, 1], power[:, -1] + power[:, -2]
        neighbours *= self._neighbour_weight
        power *= self._own_weight
        power += neighbours
        return power @ self._skirts


def blur_along_beams(array: np.ndarray, sigma_samples: float) -> np.ndarray:
    """In place, by as many three-point passes as the width needs."""
    passes = int(np.ceil(sigma_samples**2 / 0.5))
    weight = sigma_samples**2 / (2 * passes)
    for _ in range(passes):
        neighbours = array[:-2] + array[2:]
        neighbours *= np.float32(weight)
        array[1:-1] *= np.float32(1 - 2 * weight)
        array[1:-1] += neighbours
    return array


def gaussian_weights(sources: np.ndarray, targets: np.ndarray, sigma: float) -> np.ndarray:
    """The matrix (sources, targets) that blurs and resamples rows."""
    weights = np.exp(-0.5 * ((sources[:, None] - targets) / sigma) ** 2)
    weights[weights < 1e-6] = 0  # denormal numbers would slow the product down
    return (weights / weights.sum(axis=0)).astype(np.float32)
