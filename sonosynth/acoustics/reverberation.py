"""What appears behind gas: the mirror image at the diaphragm, repeated lines and a dirty shadow."""

from __future__ import annotations

import numpy as np

from sonosynth.acoustics.beam import gaussian_weights
from sonosynth.acoustics.tissue_table import PER_DB
from sonosynth.acoustics.transmission import Crossings
from sonosynth.anatomy.tissues import Tissue, membership
from sonosynth.probe.geometry import Probe

_HOLDS_AIR = membership(Tissue.GAS, Tissue.LUNG)
# For bowel gas and for lung. The lung's smooth surface mirrors; bubbles ring.
_MIRROR_DB = np.array([-17.0, -6.0], np.float32)
_HAZE_DB = np.array([9.0, 1.0], np.float32)
_MIRROR_FADE_DB_PER_MM = 0.09
_HAZE_FADE_DB_PER_MM = 0.36


class Reverberation:
    def __init__(self, probe: Probe, beams: int) -> None:
        self._rows = np.arange(probe.samples, dtype=np.float32)[:, None]
        self._step_mm = probe.step_mm
        self._smoothing = gaussian_weights(np.arange(beams), np.arange(beams), 1.5)

    def add(self, echo: np.ndarray, loss: np.ndarray, crossings: Crossings, mottle: np.ndarray) -> None:
        """Add to the echo's power, behind the first air on each beam."""
        in_air = _HOLDS_AIR[crossings.entered]
        if not in_air.any():
            return
        rows, beams = np.divmod(crossings.flat_index[in_air], echo.shape[1])
        beams, first = np.unique(beams, return_index=True)
        rows, is_lung = rows[first], (crossings.entered[in_air][first] == Tissue.LUNG).astype(np.intp)
        top, left, right = rows.min(), beams[0], beams[-1] + 1

        surface = np.full(right - left, 2 * len(echo), np.float32)
        surface[beams - left] = rows
        log_mirror, log_haze = np.zeros((2, right - left), np.float32)
        log_mirror[beams - left] = _MIRROR_DB[is_lung] * PER_DB
        # Each bubble rings by its own strength, which draws streaks along the beams.
        log_haze[beams - left] = (_HAZE_DB[is_lung] + 2.5 * mottle[rows, beams]) * PER_DB - loss[rows - 1, beams]

        behind = self._rows[top:] - surface
        # Sound runs to and fro between the air and the probe, so the picture in front repeats, folded.
        trips = self._rows[top:] * (0.5 / surface)
        folded = np.abs(trips - np.rint(trips)) * (2 * surface)
        source = folded.astype(np.int32) * np.int32(echo.shape[1]) + np.arange(left, right, dtype=np.int32)
        ghosts = echo.take(source, mode="clip")
        ghosts *= np.exp(log_mirror - behind * np.float32(_MIRROR_FADE_DB_PER_MM * PER_DB * self._step_mm))
        ghosts += np.exp(log_haze - np.abs(behind) * np.float32(_HAZE_FADE_DB_PER_MM * PER_DB * self._step_mm))
        ghosts *= behind > 0
        echo[top:] += ghosts @ self._smoothing[left:right]
