"""What appears behind a strong reflector: the mirror image at the diaphragm, repeated lines and haze."""

from __future__ import annotations

import numpy as np

from sonosynth.acoustics.beam import Beam
from sonosynth.acoustics.tissue_table import PER_DB
from sonosynth.acoustics.transmission import Crossings
from sonosynth.anatomy.tissues import Tissue, membership
from sonosynth.probe.geometry import Probe

# The mirror image and the haze at the surface in dB, and how fast the haze fades in dB/mm. The lung's smooth surface
# mirrors, bubbles ring, and bone absorbs what it does not reflect.
_REFLECTORS = {Tissue.LUNG: (-4.5, -2.0, 0.3), Tissue.GAS: (-19.0, 11.0, 0.36), Tissue.BONE: (-26.0, 3.0, 1.3)}
_REFLECTS = membership(*_REFLECTORS)
_LOG_POWERS = np.array([_REFLECTORS.get(tissue, (0, 0, 0)) for tissue in Tissue], np.float32) * np.float32(PER_DB)
_MIRROR_FADE_DB_PER_MM = 0.08
_LOST_PER_TRIP_DB = 8.0
_FAINTEST = np.float32(-30.0)


class Reverberation:
    def __init__(self, probe: Probe, beam: Beam) -> None:
        self._rows = np.arange(probe.samples, dtype=np.float32)[:, None]
        self._step_mm = probe.step_mm
        self._line_rows = max(2 * beam.axial_mm / probe.step_mm, 1.2)
        self._smoothing = beam.blur_matrix(2.4)

    def add(self, echo: np.ndarray, one_way: np.ndarray, crossings: Crossings, mottle: np.ndarray) -> None:
        """Add to the echo's power, behind the first strong reflector on each beam."""
        reflects = _REFLECTS[crossings.entered]
        if not reflects.any():
            return
        rows, beams = np.divmod(crossings.flat_index[reflects], echo.shape[1])
        beams, first = np.unique(beams, return_index=True)
        rows, top, left, right = rows[first], rows.min(), beams[0], beams[-1] + 1

        surface = np.full(right - left, 2 * len(echo), np.float32)
        surface[beams - left] = rows
        log_mirror, log_haze, haze_fade = properties = np.zeros((3, right - left), np.float32)
        properties[:, beams - left] = _LOG_POWERS[crossings.entered[reflects][first]].T
        # Each bubble rings by its own strength, which draws streaks along the beams.
        log_haze[beams - left] += 3.0 * PER_DB * mottle[rows, beams] + 2 * np.log(one_way[rows - 1, beams])
        mirror_fade = np.float32(PER_DB) * (_MIRROR_FADE_DB_PER_MM * self._step_mm + _LOST_PER_TRIP_DB / surface)

        behind = np.maximum(self._rows[top:] - surface, 0)
        # Sound runs to and fro between the reflector and the probe, so the picture in front repeats, folded, and
        # the reflector repeats at each multiple of its depth.
        trips = self._rows[top:] * (0.5 / surface)
        folded = np.abs(trips - np.rint(trips)) * (2 * surface)
        source = folded.astype(np.int32) * np.int32(echo.shape[1]) + np.arange(left, right, dtype=np.int32)
        ghosts = echo.take(source, mode="wrap")
        ghosts += (folded < self._line_rows) * echo[
            np.minimum(surface, len(echo) - 1).astype(np.intp), np.arange(left, right)
        ]
        ghosts *= np.exp(np.maximum(log_mirror - behind * mirror_fade, _FAINTEST))
        ghosts += np.exp(np.maximum(log_haze - behind * (haze_fade * self._step_mm), _FAINTEST))
        ghosts *= behind > 0
        echo[top:] += ghosts @ self._smoothing[left:right]
