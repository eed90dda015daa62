"""The ray-caster: from the surfaces along the beams to a polar image."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sonosynth.acoustics.beam import Beam, add_neighbour_beams, gaussian_weights
from sonosynth.acoustics.display import Display
from sonosynth.acoustics.reverberation import Reverberation
from sonosynth.acoustics.speckle import Speckle
from sonosynth.acoustics.surface_profiles import ECHO_PER_REFLECTED_SHARE, surface_profiles
from sonosynth.acoustics.textures import Textures
from sonosynth.acoustics.tissue_table import PER_DB, column
from sonosynth.acoustics.transmission import Crossings, Transmission
from sonosynth.anatomy.surface_map import SurfaceMap, SurfaceSamples
from sonosynth.editing.pressure import Contact
from sonosynth.probe.geometry import Probe, centres
from sonosynth.probe.lattice import Lattice

_MOTTLE = column("mottle_db", PER_DB)
_STREAKS = column("streak_db", PER_DB)
_GLINTS = column("glints")
_PER_HU = column("db_per_hu", PER_DB)
_FOLLOWS_CT = (_PER_HU != 0).astype(np.float32)
_SURFACE_MOTTLE = np.float32(2.2 * PER_DB)
_SURFACE_ROUGHNESS = np.float32(0.12)  # the share of a reflection that spreads widely
_SIDE_LOBES_DB = -22.0
_SIDE_LOBE_NODES = 12
_DEEPEST_SHADOW = np.float32(-40.0)  # e to the power of much less would be a denormal number, and slow


@dataclass(frozen=True, eq=False)
class Echoes:
    """On the grid of samples by beams. Powers are against uniform liver's."""

    surfaces: SurfaceSamples
    mean_power: np.ndarray
    power: np.ndarray  # the same with speckle


class RayCaster:
    def __init__(self, probe: Probe, seed: int) -> None:
        self.beam = beam = Beam(probe)
        self.lattice = Lattice(probe, beam.count)
        self.speckle = Speckle(probe, beam, seed)
        self._textures = Textures(seed)
        self._transmission = Transmission(probe, beam)
        self._reverberation = Reverberation(probe, beam.count)
        self.display = Display(probe, beam, self._transmission.liver_loss_per_step, seed)
        # A surface must be at least a sample thick, or the samples would hit and miss it by turns.
        self._axial_mm2 = np.float32(beam.axial_mm**2 + (0.5 * probe.step_mm) ** 2)
        self._lateral_mm2 = (0.55 * beam.spacing_mm) ** 2 - self._axial_mm2
        self._slice_mm2 = beam.slice_mm**2 - self._axial_mm2
        self._row_response = self.display.depth_response / (1 + 2 * beam.neighbour_weight)
        self._speckle_scale = 1 / self.speckle.mean_power
        across, nodes = centres(beam.count), centres(_SIDE_LOBE_NODES)
        self._to_side_lobes = gaussian_weights(across, nodes, 0.07) * np.float32(10 ** (_SIDE_LOBES_DB / 10))
        self._from_side_lobes = gaussian_weights(nodes, across, 0.07)

    def cast(self, surfaces: SurfaceMap, contact: Contact, probe_to_ras: np.ndarray, *, walls: bool) -> Echoes:
        axes = probe_to_ras[:3, :3].astype(np.float32)
        points_mm = contact.rest_ras
        smooth = self.lattice.spread(
            np.concatenate(
                [
                    surfaces.to_voxels(points_mm),
                    self.speckle.coordinates(points_mm),
                    self._textures.coordinates(points_mm, contact.skin_depth_mm),
                ],
                axis=-1,
            )
        )
        samples = surfaces.sample(smooth[:3])
        slabs = self.speckle.slabs(smooth[3:6], self.beam.directions @ axes[:, :2].T)
        mottle, streaks = self._textures.values(smooth[6:])
        facing, sideways, upright = self._squared_normal(samples.slope_ras, axes)

        tissues = samples.tissues()
        crossings = Crossings.of(tissues)
        tissues = tissues.astype(np.intp)
        loss = self._transmission.loss(tissues, crossings, sideways.take(crossings.flat_index))

        sideways *= self._lateral_mm2
        upright *= self._slice_mm2
        sideways += upright
        sideways += self._axial_mm2
        profiles = surface_profiles(walls)
        index = profiles.index(samples.inner, samples.outer, np.sqrt(np.abs(sideways)), samples.depth_mm)

        streaks *= _STREAKS.take(tissues, mode="clip")
        streaks += _MOTTLE.take(tissues, mode="clip") * mottle
        streaks += profiles.log_scatter.take(index, mode="clip")
        if samples.ct_detail_hu is not None:
            streaks += _PER_HU.take(tissues, mode="clip") * samples.ct_detail_hu
        echo = np.exp(streaks, out=streaks)
        echo += echo * _GLINTS.take(tissues, mode="clip") * self.speckle.glints(slabs)
        reflection = profiles.reflection.take(index, mode="clip")
        reflection *= np.exp(mottle * _SURFACE_MOTTLE)
        reflection *= facing * (facing * facing * (1 - _SURFACE_ROUGHNESS) + _SURFACE_ROUGHNESS)
        echo += reflection
        if samples.ct_detail_hu is not None:
            echo[1:-1] += _ct_reflection(samples.ct_detail_hu) * _FOLLOWS_CT.take(tissues[1:-1], mode="clip")

        echo *= np.exp(np.maximum(-loss, _DEEPEST_SHADOW))
        self._reverberation.add(echo, loss, crossings, mottle)
        echo *= (contact.coupling @ self.lattice.to_beams) ** 4 * self.display.beam_response
        echo = add_neighbour_beams(echo, self.beam.neighbour_weight)
        echo *= self._row_response
        echo += echo @ self._to_side_lobes @ self._from_side_lobes
        power = self.speckle.power(slabs)
        power *= self._speckle_scale
        power *= echo
        return Echoes(samples, echo, power)

    def _squared_normal(self, slope_ras: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The squares of a surface normal's parts along the beam, across the beams and across the slice."""
        x, y, z = (axes.T @ slope_ras.reshape(3, -1)).reshape(slope_ras.shape)
        sines, cosines = self.beam.directions.T.copy()
        along = x * sines
        along += y * cosines
        along *= along
        x *= x
        y *= y
        z *= z
        x += y
        # Smoothing steepens or flattens the slope where a surface curves; a flat slope means that none is near.
        scale = x + z
        scale += np.float32(0.02)
        np.reciprocal(scale, out=scale)
        x -= along
        return np.multiply(along, scale, out=along), np.multiply(x, scale, out=x), np.multiply(z, scale, out=z)


def _ct_reflection(detail_hu: np.ndarray) -> np.ndarray:
    """Impedance follows 1000 + HU, so a small step in HU reflects (step / 2000) squared."""
    steps = np.subtract(detail_hu[2:], detail_hu[:-2], dtype=np.float32)
    steps *= steps
    steps *= np.float32(ECHO_PER_REFLECTED_SHARE / 2000**2)
    return steps
