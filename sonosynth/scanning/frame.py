"""One picture, with what it shows and where it lies."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from sonosynth.anatomy.linings import tissues_at_depth
from sonosynth.anatomy.surface_map import SurfaceSamples
from sonosynth.anatomy.tissues import TISSUE_TO_PAPER_CLASS, Tissue
from sonosynth.probe.geometry import Probe, centres
from sonosynth.probe.scan_conversion import scan_converter
from sonosynth.scanning.overlay import overlay


class Frame:
    """Polar arrays have a row for each depth and a column for each ray, starting at the marker's side."""

    def __init__(
        self,
        polar: np.ndarray,
        probe: Probe,
        probe_to_ras: np.ndarray,
        surfaces: SurfaceSamples,
        *,
        coupled: bool,
        walls: bool,
    ) -> None:
        self.polar, self.probe, self.probe_to_ras = polar, probe, probe_to_ras
        self._surfaces, self._coupled, self._walls = surfaces, coupled, walls

    @cached_property
    def image(self) -> np.ndarray:
        """The 640x480 fan."""
        return scan_converter(self.probe).picture(self.polar)

    @property
    def pixel_mm(self) -> float:
        return scan_converter(self.probe).pixel_mm

    @property
    def image_to_ras(self) -> np.ndarray:
        """From (column, row, 0) of `image` to the patient."""
        return self.probe_to_ras @ scan_converter(self.probe).image_to_probe

    @property
    def hits_tissue(self) -> bool:
        """False if the probe is off the skin, or sees nothing that the input holds."""
        return self._coupled and bool(self._surfaces.inner.max() > Tissue.UNSCANNED)

    @cached_property
    def tissues(self) -> np.ndarray:
        """The polar map of `Tissue` numbers."""
        samples = self._surfaces
        beams = samples.inner.shape[1]
        position = centres(self.probe.rays) * beams
        beam = position.astype(np.intp)
        # Rays lie between the beams, so each follows its beam's surface sideways to its own place.
        sines, cosines = self.probe.directions((beam + 0.5) / beams).T
        sideways_ras = (self.probe_to_ras[:3, :2] @ [-cosines, sines]).astype(np.float32)
        shift_mm = np.outer(self.probe.span_mm(self.probe.depths_mm) / beams, position - beam - 0.5).astype(np.float32)
        depth_mm = samples.depth_mm[:, beam] + shift_mm * (samples.slope_ras[..., beam] * sideways_ras[:, None]).sum(0)
        return tissues_at_depth(samples.inner[:, beam], samples.outer[:, beam], depth_mm, walls=self._walls)

    @cached_property
    def labels(self) -> np.ndarray:
        """The polar map of the paper's 16 classes."""
        return TISSUE_TO_PAPER_CLASS[self.tissues]

    @cached_property
    def fan_tissues(self) -> np.ndarray:
        """`tissues` on the pixels of `image`."""
        return scan_converter(self.probe).labels(self.tissues)

    def overlay(self) -> np.ndarray:
        """`image` in RGB, with the organs tinted and named."""
        return overlay(self.image, self.fan_tissues)
