"""The ray-caster: from the surfaces along the beams to the power of their echoes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sonosynth.acoustics.reverberation import Reverberation
from sonosynth.acoustics.sampling import Sampler
from sonosynth.acoustics.surface_profiles import ECHO_PER_REFLECTED_SHARE, surface_profiles
from sonosynth.acoustics.tissue_table import PER_DB, column
from sonosynth.acoustics.transmission import Crossings, Transmission
from sonosynth.anatomy.surface_map import SurfaceMap, SurfaceSamples
from sonosynth.editing.pressure import Contact
from sonosynth.probe.geometry import Probe

_MOTTLE = column("mottle_db", PER_DB)
_STREAKS = column("streak_db", PER_DB)
_GLINTS = column("glints")
_PER_HU = column("db_per_hu", PER_DB)
_FOLLOWS_CT = (_PER_HU != 0).astype(np.float32)
_SURFACE_MOTTLE = np.float32(2.6 * PER_DB)
_UNEVEN_SURFACE_MM = np.float32(0.45)
_SURFACE_ROUGHNESS = np.float32(0.12)  # the share of a reflection that spreads widely


@dataclass(frozen=True, eq=False)
class Echoes:
    """On the grid of samples by beams. An echo's power is `mean_power`, against uniform liver's, times `speckle`."""

    surfaces: SurfaceSamples
    mean_power: np.ndarray
    speckle: np.ndarray


class RayCaster:
    def __init__(self, probe: Probe, seed: int) -> None:
        self.sampler = sampler = Sampler(probe, seed)
        self.beam = beam = sampler.beam
        self.lattice, self._speckle = sampler.lattice, sampler.speckle
        self._transmission = Transmission(probe, beam)
        self._reverberation = Reverberation(probe, beam)
        # A surface must be at least a sample thick, or the samples would hit and miss it by turns.
        self._axial_mm2 = np.float32(beam.axial_mm**2 + (0.5 * probe.step_mm) ** 2)
        self._lateral_mm2 = beam.on_every_beam((0.7 * beam.spacing_mm) ** 2 - self._axial_mm2)
        self._slice_mm2 = beam.on_every_beam(beam.slice_mm**2 - self._axial_mm2)

    def cast(self, surfaces: SurfaceMap, contact: Contact, probe_to_ras: np.ndarray, *, walls: bool) -> Echoes:
        axes = probe_to_ras[:3, :3].astype(np.float32)
        samples, noise = self.sampler.surfaces(surfaces, contact), self.sampler.noise(contact, probe_to_ras)
        entries, mottle, streaks = noise.entries, noise.mottle, noise.streaks
        facing, sideways, upright = self._squared_normal(samples.slope_ras, axes)

        tissues = samples.tissues()
        crossings = Crossings.of(tissues)
        tissues = tissues.astype(np.intp)
        one_way = self._transmission.one_way(tissues, crossings, sideways.take(crossings.flat_index), mottle)

        profiles = surface_profiles(walls)
        depth_mm = self._speckle.jitter_mm(entries)
        depth_mm += _UNEVEN_SURFACE_MM * mottle
        depth_mm += samples.depth_mm
        index = profiles.index(samples.inner, samples.outer, self._blur_mm(sideways, upright), depth_mm)
        echo = _scatter(profiles.log_scatter.take(index, mode="wrap"), tissues, samples, mottle, streaks)
        echo += echo * _GLINTS.take(tissues, mode="wrap") * self._speckle.glints(entries)
        echo += _reflection(profiles.reflection.take(index, mode="wrap"), tissues, samples, mottle, facing)

        # Side lobes bring echoes in from other beams, but cannot carry them through what blocks this one.
        echo *= one_way
        echo = self.beam.blur_across(echo)
        echo *= one_way
        self._reverberation.add(echo, one_way, crossings, mottle)
        if contact.coupling.min() < 1:
            echo *= (contact.coupling @ self.lattice.to_beams) ** 4
        return Echoes(samples, echo, self._speckle.power(entries))

    def _squared_normal(self, slope_ras: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The squares of a surface normal's parts along the beam, across the beams and across the slice."""
        x, y, z = (axes.T @ slope_ras.reshape(3, -1)).reshape(slope_ras.shape)
        along = x * self.beam.sines
        along += y * self.beam.cosines
        along *= along
        x *= x
        y *= y
        z *= z
        x += y
        # Smoothing steepens or flattens the slope where a surface curves; a flat slope means that none is near.
        scale = x + z
        scale += np.float32(0.02)
        np.divide(1, scale, out=scale)
        x -= along
        return np.multiply(along, scale, out=along), np.multiply(x, scale, out=x), np.multiply(z, scale, out=z)

    def _blur_mm(self, sideways: np.ndarray, upright: np.ndarray) -> np.ndarray:
        """The pulse's width along each surface's normal. Both arguments are overwritten."""
        sideways *= self._lateral_mm2
        upright *= self._slice_mm2
        sideways += upright
        sideways += self._axial_mm2
        return np.sqrt(sideways, out=sideways)


def _scatter(
    log_power: np.ndarray, tissues: np.ndarray, samples: SurfaceSamples, mottle: np.ndarray, streaks: np.ndarray
) -> np.ndarray:
    log_power += _STREAKS.take(tissues, mode="wrap") * streaks
    log_power += _MOTTLE.take(tissues, mode="wrap") * mottle
    if samples.ct_detail_hu is not None:
        log_power += _PER_HU.take(tissues, mode="wrap") * samples.ct_detail_hu
    return np.exp(log_power, out=log_power)


def _reflection(
    square_on: np.ndarray, tissues: np.ndarray, samples: SurfaceSamples, mottle: np.ndarray, facing: np.ndarray
) -> np.ndarray:
    square_on *= np.exp(mottle * _SURFACE_MOTTLE)
    square_on *= facing * (facing * facing * (1 - _SURFACE_ROUGHNESS) + _SURFACE_ROUGHNESS)
    if samples.ct_detail_hu is not None:
        # Impedance follows 1000 + HU, so a small step in HU reflects (step / 2000) squared.
        steps = np.subtract(samples.ct_detail_hu[2:], samples.ct_detail_hu[:-2], dtype=np.float32)
        steps *= steps
        steps *= (_FOLLOWS_CT * np.float32(ECHO_PER_REFLECTED_SHARE / 2000**2)).take(tissues[1:-1], mode="wrap")
        square_on[1:-1] += steps
    return square_on
