"""One picture, with what it shows and where it lies."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from sonosynth.anatomy.tissues import TISSUE_TO_PAPER_CLASS
from sonosynth.probe.geometry import Probe
from sonosynth.probe.scan_conversion import scan_converter
from sonosynth.scanning.overlay import overlay
from sonosynth.scanning.section import Section
from sonosynth.synthesis.conditioning import NetworkInputs


class Frame:
    """Polar arrays have a row for each depth and a column for each ray, starting at the marker's side."""

    def __init__(self, polar: np.ndarray, probe: Probe, section: Section | NetworkInputs) -> None:
        self.polar, self.probe, self.probe_to_ras, self._section = polar, probe, section.probe_to_ras, section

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
        return self._section.hits_tissue

    @property
    def tissues(self) -> np.ndarray:
        """The polar map of `Tissue` numbers."""
        return self._section.tissues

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
