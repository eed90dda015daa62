"""The scanner's own work: gain, noise, speckle reduction, log compression, smoothing and the grey map."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from sonosynth.acoustics.beam import Beam, blur_along_beams, gaussian_weights
from sonosynth.acoustics.settings import ScanSettings
from sonosynth.acoustics.tissue_table import PER_DB
from sonosynth.acoustics.transmission import liver_loss_per_step
from sonosynth.probe.geometry import Probe, centres

LIVER_LEVEL = 0.625  # of the dynamic range
LOG_POWER_PER_LEVEL = PER_DB * ScanSettings().dynamic_range_db  # at default settings
_NOISE_DB = -76.0  # against liver at the face
_CLOSE_NOISE_DB = -28.0  # what the converter leaves at every depth
_MOST_AMPLIFIED_NOISE_DB = -18.0
_EDGE_FALL_DB = 9.0  # the outermost beams have only part of an aperture
_SPECKLE_KEPT = 0.68  # speckle reduction mixes each echo with the mean of its surroundings
_AXIAL_SMOOTHING_PULSES = 0.6
_LATERAL_SMOOTHING_BEAMS = 0.44
_NOISE_OFFSETS = 1 << 14


class Display:
    def __init__(self, probe: Probe, beam: Beam, seed: int) -> None:
        # The automatic gain keeps uniform liver equally bright, until it would only be amplifying noise.
        liver_loss = liver_loss_per_step(probe) * (np.arange(probe.samples, dtype=np.float32)[:, None] + 0.5)
        gain = -np.logaddexp(-liver_loss, np.float32((_NOISE_DB - _MOST_AMPLIFIED_NOISE_DB) * PER_DB))
        across = centres(beam.count)
        edge_loss = _EDGE_FALL_DB * PER_DB * np.abs(2 * across - 1) ** 2.5
        self._response = (np.exp(gain - liver_loss - edge_loss) * _SPECKLE_KEPT).astype(np.float32)
        self._noise_power = beam.on_every_beam(np.exp(gain + _NOISE_DB * PER_DB) + 10 ** (_CLOSE_NOISE_DB / 10))
        count = probe.samples * beam.count + _NOISE_OFFSETS
        self._noise = np.random.default_rng([seed, 3]).standard_gamma(9, count, np.float32) / np.float32(9)
        self._axial_samples = _AXIAL_SMOOTHING_PULSES * beam.axial_mm / probe.step_mm
        sigma = max(_LATERAL_SMOOTHING_BEAMS / beam.count, 0.4 / probe.rays)
        self._to_rays = gaussian_weights(across, centres(probe.rays), sigma)

    def polar(self, mean_power: np.ndarray, speckle: np.ndarray, settings: ScanSettings, noise_key: int) -> np.ndarray:
        """Grey levels (samples, rays)."""
        power = speckle + np.float32(1 / _SPECKLE_KEPT - 1)
        power *= mean_power
        power *= self._response
        power += self._electronic_noise(noise_key)
        level = blur_along_beams(np.log(power, out=power), self._axial_samples)
        return (grey_levels(level, settings) @ self._to_rays).astype(np.uint8)

    def log_noises(self, speckle: np.ndarray, noise_key: int) -> tuple[np.ndarray, np.ndarray]:
        """The speckle and the electronic noise, each compressed and smoothed as if it were alone."""
        reduced = speckle * np.float32(_SPECKLE_KEPT) + np.float32(1 - _SPECKLE_KEPT)
        return (
            blur_along_beams(np.log(reduced), self._axial_samples),
            blur_along_beams(np.log(self._electronic_noise(noise_key)), self._axial_samples),
        )

    def _electronic_noise(self, noise_key: int) -> np.ndarray:
        power = self._noise_power
        return self._noise[noise_key % _NOISE_OFFSETS :][: power.size].reshape(power.shape) * power


def grey_levels(log_power: np.ndarray, settings: ScanSettings) -> np.ndarray:
    """From the natural logarithm of the power against the liver's, which is overwritten, to greys below 256."""
    level = log_power
    level *= np.float32(16 / (PER_DB * settings.dynamic_range_db))
    level += _liver_levels(settings, *level.shape)
    level.clip(0, 15.99, out=level)
    level *= level  # a gamma of 2, which keeps weak echoes dark; 16 squared is white
    return level


@lru_cache(maxsize=4)
def _liver_levels(settings: ScanSettings, samples: int, beams: int) -> np.ndarray:
    zones = np.linspace(0, samples - 1, len(settings.tgc_db))
    gain_db = settings.gain_db + np.interp(np.arange(samples), zones, settings.tgc_db)
    return np.outer(16 * (gain_db / settings.dynamic_range_db + LIVER_LEVEL), np.ones(beams)).astype(np.float32)
