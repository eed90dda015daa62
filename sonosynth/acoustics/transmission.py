"""How much of the beam reaches each sample and returns: attenuation, losses at interfaces, and edge shadows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sonosynth.acoustics.beam import Beam
from sonosynth.acoustics.tissue_table import MEDIA, PER_DB, column, reflected_share
from sonosynth.anatomy.linings import pair_numbers
from sonosynth.anatomy.tissues import Tissue, membership
from sonosynth.probe.geometry import Probe

T = Tissue

_MOST_LOST_DB = 9.0  # at one interface; the medium beyond takes the rest, so that a speck of gas leaves a weak shadow
_EDGE_SHADOW_DB = 13.0
_REFRACTS = membership(T.GALLBLADDER, T.CYST, T.FLUID, T.ANEURYSM, T.THROMBUS)
_SURFACE_ECHO_WAVELENGTHS = 3.5
_NEAR_FIELD_WAVELENGTHS = 90.0
_CRISP_SHADOW_WAVELENGTHS = 20.0
_BLOCKED_APERTURE_EXTRA = 1.25  # what is left of a blocked aperture also focuses badly
_APERTURE_BEAMS = 6.0
_SHADOW_EDGE_BEAMS = 1.3
_ABERRATION_DB = 4.5
_ENHANCEMENT_KEPT = 0.6  # a beam that crosses fluid is also bent out of focus
_BLOCK_ROWS = 16
_SUMS_A_BLOCK = np.tri(_BLOCK_ROWS, dtype=np.float32)
_DEEPEST_LOSS = 30.0  # e to the power of much less would soon be a denormal number, and slow


@dataclass(frozen=True, eq=False)
class Crossings:
    """The samples at which a beam enters another tissue, from shallow to deep."""

    flat_index: np.ndarray
    left: np.ndarray
    entered: np.ndarray

    @classmethod
    def of(cls, tissues: np.ndarray) -> Crossings:
        before = np.flatnonzero(tissues[1:] != tissues[:-1])
        after = before + tissues.shape[1]
        return cls(after, tissues.take(before), tissues.take(after))


def liver_loss_per_step(probe: Probe) -> float:
    return MEDIA[T.LIVER].attenuation_db_cm_mhz * _loss_per_step_and_unit(probe)


def _loss_per_step_and_unit(probe: Probe) -> float:
    return 2 * probe.frequency_mhz * probe.step_mm / 10 * PER_DB


class Transmission:
    """Losses are natural logarithms of round-trip power, beyond what the same depth of liver would cost."""

    def __init__(self, probe: Probe, beam: Beam) -> None:
        self._step_loss = column("attenuation_db_cm_mhz", _loss_per_step_and_unit(probe)) - liver_loss_per_step(probe)
        impedances = column("impedance_mrayl")
        crossing = np.minimum(-2 * np.log1p(-reflected_share(impedances[:, None], impedances)), _MOST_LOST_DB * PER_DB)
        crossing[T.AIR] = 0  # gel; `Contact.coupling` accounts for real gaps
        crossing[:, T.AIR] = 60 * PER_DB
        self._crossing_loss = crossing.ravel()
        self._edge_loss = ((_REFRACTS[:, None] ^ _REFRACTS) * np.float32(_EDGE_SHADOW_DB * PER_DB)).ravel()

        # A surface echoes before the beam is lost in it.
        self._lag = max(round(_SURFACE_ECHO_WAVELENGTHS * probe.wavelength_mm / probe.step_mm), 1)
        near_mm = _NEAR_FIELD_WAVELENGTHS * probe.wavelength_mm
        self._near_rows = int(np.clip(near_mm / probe.step_mm, 1, probe.samples))
        crisp_rows = round(_CRISP_SHADOW_WAVELENGTHS * probe.wavelength_mm / probe.step_mm)
        self._row_above = np.clip(np.arange(probe.samples) - crisp_rows, 0, self._near_rows - 1)
        rise = np.clip((probe.depths_mm[:, None] - 0.4 * near_mm) / near_mm, 0, 1)
        self._softening = beam.on_every_beam(rise * (2 - rise))
        self._wall = slice(self._near_rows // 4, self._near_rows)
        rows = self._wall.stop - self._wall.start
        self._aberration = np.full(rows, _ABERRATION_DB * PER_DB / rows, np.float32)
        self._aperture = beam.blur_matrix(_APERTURE_BEAMS)
        self._beam_width = beam.blur_matrix(_SHADOW_EDGE_BEAMS)

    def one_way(
        self, tissues: np.ndarray, crossings: Crossings, sideways: np.ndarray, mottle: np.ndarray
    ) -> np.ndarray:
        """The share of the power that reaches each sample, against the liver's share.

        `sideways` is the square of the part of each crossing's normal that points across the beams.
        """
        samples, beams = tissues.shape
        steps = np.zeros((-(-(samples + self._lag) // _BLOCK_ROWS) * _BLOCK_ROWS, beams), np.float32)
        self._step_loss.take(tissues, mode="wrap", out=steps[self._lag : self._lag + samples])
        pairs = pair_numbers(crossings.left, crossings.entered)
        at_crossings = self._crossing_loss[pairs] + self._edge_loss[pairs] * sideways**3
        steps[self._lag :].reshape(-1)[crossings.flat_index] += at_crossings
        loss = _running_sum(steps)[:samples]

        self._soften_near_field(loss, mottle)
        np.maximum(loss, loss * np.float32(_ENHANCEMENT_KEPT), out=loss)
        loss.clip(-_DEEPEST_LOSS, _DEEPEST_LOSS, out=loss)
        loss *= np.float32(-0.5)
        return np.exp(loss, out=loss) @ self._beam_width

    def _soften_near_field(self, loss: np.ndarray, mottle: np.ndarray) -> None:
        """The aperture sees around what lies close to it, so a rib's shadow soon has soft edges.

        An uneven wall also bends the beams, which draws faint bands through everything below.
        """
        near = loss[: self._near_rows]
        softened = np.log(np.exp(np.float32(-0.5) * np.minimum(near, 60)) @ self._aperture)
        softened *= np.float32(-2 * _BLOCKED_APERTURE_EXTRA)
        softened += self._aberration @ mottle[self._wall] @ self._aperture
        softened -= near
        loss += self._softening * softened.take(self._row_above, axis=0)


def _running_sum(steps: np.ndarray) -> np.ndarray:
    """Down the rows, block by block, which is five times as fast as `np.cumsum`. `steps` is overwritten."""
    blocks = steps.reshape(-1, _BLOCK_ROWS, steps.shape[1])
    blocks[1:, 0] += np.cumsum(_SUMS_A_BLOCK[-1] @ blocks[:-1], axis=0)
    return (_SUMS_A_BLOCK @ blocks).reshape(steps.shape)
