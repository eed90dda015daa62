"""What lies at each sample before any sound is sent: the nearest surface, and the noise that is fixed to the tissue."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sonosynth.acoustics.beam import Beam
from sonosynth.acoustics.speckle import Speckle
from sonosynth.acoustics.textures import Textures
from sonosynth.anatomy.surface_map import SurfaceMap, SurfaceSamples
from sonosynth.editing.pressure import Contact
from sonosynth.probe.geometry import Probe
from sonosynth.probe.lattice import Lattice


@dataclass(frozen=True, eq=False)
class NoiseSamples:
    """On the grid of samples by beams. `entries` are for the methods of `Speckle`."""

    entries: np.ndarray
    mottle: np.ndarray
    streaks: np.ndarray


class Sampler:
    def __init__(self, probe: Probe, seed: int) -> None:
        self.beam = Beam(probe)
        self.lattice = Lattice(probe, self.beam.count)
        self.speckle = Speckle(probe, self.beam, seed)
        self._textures = Textures(seed)

    def surfaces(self, surfaces: SurfaceMap, contact: Contact) -> SurfaceSamples:
        return surfaces.sample(self.lattice.spread(surfaces.to_voxels(contact.rest_ras)))

    def noise(self, contact: Contact, probe_to_ras: np.ndarray) -> NoiseSamples:
        speckle_coordinates, first_patch = self.speckle.coordinates(contact.rest_ras)
        on_nodes = (
            speckle_coordinates,
            self._textures.coordinates(contact.rest_ras, contact.skin_depth_mm),
            self._facing_the_skin(contact)[..., None],
        )
        smooth = self.lattice.spread(np.concatenate(on_nodes, axis=-1))
        entries = self.speckle.entries(smooth[:3], first_patch, probe_to_ras[:3, :3].astype(np.float32))
        mottle, streaks = self._textures.values(smooth[3:9])
        streaks *= smooth[9]
        return NoiseSamples(entries, mottle, streaks)

    def _facing_the_skin(self, contact: Contact) -> np.ndarray:
        """Sheets that run parallel to the skin echo where the beam crosses them squarely."""
        cosines = np.minimum(np.abs(self.lattice.slopes_along_rays @ contact.skin_depth_mm) * np.float32(1.1), 1)
        return cosines * cosines * cosines
