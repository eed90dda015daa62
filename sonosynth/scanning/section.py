"""The tissues that one frame cuts through."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sonosynth.anatomy.linings import tissues_at_depth
from sonosynth.anatomy.surface_map import SurfaceSamples
from sonosynth.anatomy.tissues import Tissue
from sonosynth.probe.geometry import Probe, centres


@dataclass(frozen=True, eq=False)
class Section:
    """The label map is worked out only when asked for: the ray-caster does not need it."""

    probe: Probe
    probe_to_ras: np.ndarray
    surfaces: SurfaceSamples
    coupled: bool
    walls: bool

    @property
    def hits_tissue(self) -> bool:
        return self.coupled and bool(self.surfaces.inner.max() > Tissue.UNSCANNED)

    @cached_property
    def tissues(self) -> np.ndarray:
        samples = self.surfaces
        beams = samples.inner.shape[1]
        position = centres(self.probe.rays) * beams
        beam = position.astype(np.intp)
        # Rays lie between the beams, so each follows its beam's surface sideways to its own place.
        sines, cosines = self.probe.directions((beam + 0.5) / beams).T
        sideways_ras = (self.probe_to_ras[:3, :2] @ [-cosines, sines]).astype(np.float32)
        shift_mm = np.outer(self.probe.span_mm(self.probe.depths_mm) / beams, position - beam - 0.5).astype(np.float32)
        depth_mm = samples.depth_mm[:, beam] + shift_mm * (samples.slope_ras[..., beam] * sideways_ras[:, None]).sum(0)
        return tissues_at_depth(samples.inner[:, beam], samples.outer[:, beam], depth_mm, walls=self.walls)
