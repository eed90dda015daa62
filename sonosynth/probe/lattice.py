"""A coarse lattice over the field. What varies smoothly is worked out on its few nodes and spread to the samples."""

from __future__ import annotations

import numpy as np

from sonosynth.anatomy.fields import linear_weights
from sonosynth.probe.geometry import Probe, centres

_NODES_DEEP = 33
_NODES_ACROSS = 17


class Lattice:
    def __init__(self, probe: Probe, beams: int) -> None:
        # Closer together near the face, where the probe deforms the tissue.
        evenly = np.linspace(0, 1, _NODES_DEEP)
        self.depths_mm = (probe.depth_mm * evenly * (0.6 + 0.4 * evenly)).astype(np.float32)
        self.slopes_along_rays = np.gradient(np.eye(_NODES_DEEP, dtype=np.float32), self.depths_mm, axis=0)
        across = np.linspace(0, 1, _NODES_ACROSS)
        self._nodes_mm = probe.points_mm(self.depths_mm[:, None], across)
        self._directions = probe.directions(across)
        self._to_samples = linear_weights(self.depths_mm, probe.depths_mm)
        self.to_beams = np.ascontiguousarray(linear_weights(across, centres(beams)).T)

    def nodes_ras(self, probe_to_ras: np.ndarray) -> np.ndarray:
        """(deep, across, 3); the first row lies on the face."""
        return (self._nodes_mm @ probe_to_ras[:3, :2].T + probe_to_ras[:3, 3]).astype(np.float32)

    def directions_ras(self, probe_to_ras: np.ndarray) -> np.ndarray:
        return (self._directions @ probe_to_ras[:3, :2].T).astype(np.float32)

    def spread(self, vectors: np.ndarray) -> np.ndarray:
        """From (deep, across, n) on the nodes to float32 (n, samples, beams)."""
        planes = np.ascontiguousarray(vectors.transpose(2, 0, 1), np.float32)
        along_rays = (self._to_samples @ planes).reshape(-1, _NODES_ACROSS)
        return (along_rays @ self.to_beams).reshape(len(planes), len(self._to_samples), -1)
