"""How much of the beam reaches each sample and returns: attenuation, losses at interfaces, and edge shadows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sonosynth.acoustics.beam import Beam, gaussian_weights
from sonosynth.acoustics.tissue_table import MEDIA, PER_DB, column, reflected_share
from sonosynth.anatomy.linings import pair_numbers
from sonosynth.anatomy.tissues import Tissue, membership
from sonosynth.probe.geometry import Probe

T = Tissue

_MOST_LOST_DB = 9.0  # at one interface; the medium beyond takes the rest, so that a speck of gas leaves a weak shadow
_EDGE_SHADOW_DB = 7.0
_REFRACTS = membership(T.GALLBLADDER, T.CYST, T.FLUID, T.ANEURYSM, T.THROMBUS)
_SURFACE_ECHO_WAVELENGTHS = 2.5
_NEAR_FIELD_WAVELENGTHS = 75.0
_APERTURE_BEAMS = 4.5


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


class Transmission:
    """Losses are natural logarithms of round-trip power, beyond what the same depth of liver would cost."""

    def __init__(self, probe: Probe, beam: Beam) -> None:
        per_step = 2 * probe.frequency_mhz * probe.step_mm / 10 * PER_DB
        self.liver_loss_per_step = MEDIA[T.LIVER].attenuation_db_cm_mhz * per_step
        self._step_loss = column("attenuation_db_cm_mhz", per_step) - np.float32(self.liver_loss_per_step)
        impedances = column("impedance_mrayl")
        crossing = np.minimum(-2 * np.log1p(-reflected_share(impedances[:, None], impedances)), _MOST_LOST_DB * PER_DB)
        crossing[T.AIR] = 0  # gel; `Contact.coupling` accounts for real gaps
        crossing[:, T.AIR] = 60 * PER_DB
        self._crossing_loss = crossing.ravel()
        self._edge_loss = ((_REFRACTS[:, None] ^ _REFRACTS) * np.float32(_EDGE_SHADOW_DB * PER_DB)).ravel()

        # A surface echoes before the beam is lost in it.
        self._lag = max(round(_SURFACE_ECHO_WAVELENGTHS * probe.wavelength_mm / probe.step_mm), 1)
        near_mm = _NEAR_FIELD_WAVELENGTHS * probe.wavelength_mm
        self._near_row = min(round(near_mm / probe.step_mm), probe.samples - 1)
        beyond_mm = probe.depths_mm[self._near_row :, None] - probe.depths_mm[self._near_row]
        self._softening = (1 - np.exp(-beyond_mm / (0.35 * near_mm))).astype(np.float32)
        beams = np.arange(beam.count)
        self._aperture = gaussian_weights(beams, beams, _APERTURE_BEAMS)

    def loss(self, tissues: np.ndarray, crossings: Crossings, sideways: np.ndarray) -> np.ndarray:
        """`sideways` is the squared share of each crossing's normal that points across the beams."""
        steps = np.zeros((len(tissues) + self._lag, tissues.shape[1]), np.float32)
        self._step_loss.take(tissues, mode="clip", out=steps[self._lag :])
        pairs = pair_numbers(crossings.left, crossings.entered)
        at_crossings = self._crossing_loss[pairs] + self._edge_loss[pairs] * np.minimum(sideways, 1) ** 5
        steps[self._lag :].reshape(-1)[crossings.flat_index] += at_crossings
        loss = np.cumsum(steps[: len(tissues)], axis=0)
        # The aperture sees around what lies close to it, so a rib's shadow has soft edges.
        near = loss[self._near_row]
        one_way = np.exp(-0.5 * np.minimum(near, 60)) @ self._aperture
        loss[self._near_row :] += self._softening * (-2 * np.log(one_way) - near)
        return loss
