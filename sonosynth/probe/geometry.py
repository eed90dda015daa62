"""A probe's shape and the rays it casts. Points are (x, y) in the probe's frame: x to the marker, y into the body."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sonosynth.errors import InputError, require_within

SOUND_MM_PER_US = 1.54
_KINDS = ("convex", "phased", "linear")


@dataclass(frozen=True)
class Probe:
    """Convex and phased probes fan out from `radius_mm` behind the face; a linear probe is `width_mm` wide."""

    kind: str = "convex"
    radius_mm: float = 60.0
    fan_deg: float = 60.0
    width_mm: float = 40.0
    depth_mm: float = 160.0
    frequency_mhz: float = 3.5
    focus_mm: float = 80.0
    rays: int = 256
    samples: int = 256

    def __post_init__(self) -> None:
        if self.kind not in _KINDS:
            raise InputError(f"There is no {self.kind!r} probe: choose from {', '.join(_KINDS)}.")
        require_within("probe's radius", self.radius_mm, 5, 150, "mm")
        require_within("fan's angle", self.fan_deg, 10, 120, "degrees")
        require_within("probe's width", self.width_mm, 10, 120, "mm")
        require_within("depth", self.depth_mm, 20, 300, "mm")
        require_within("frequency", self.frequency_mhz, 1, 15, "MHz")
        require_within("focus", self.focus_mm, 5, 300, "mm")
        require_within("number of rays", self.rays, 32, 1024)
        require_within("number of samples", self.samples, 32, 1024)

    @property
    def wavelength_mm(self) -> float:
        return SOUND_MM_PER_US / self.frequency_mhz

    @property
    def step_mm(self) -> float:
        return self.depth_mm / self.samples

    @property
    def depths_mm(self) -> np.ndarray:
        """The depth of each row of a polar image."""
        return (np.arange(self.samples) + 0.5) * self.step_mm

    def span_mm(self, depth_mm: ArrayLike) -> np.ndarray:
        """The field's width at a depth, along the arc."""
        if self.kind == "linear":
            return np.full(np.shape(depth_mm), self.width_mm)
        return np.radians(self.fan_deg) * np.add(self.radius_mm, depth_mm)

    def directions(self, across: ArrayLike) -> np.ndarray:
        """Unit vectors (..., 2) of rays. `across` runs from 0 at the marker's edge of the field to 1 at the other."""
        angles = (0.5 - np.asarray(across)) * (0.0 if self.kind == "linear" else np.radians(self.fan_deg))
        return np.stack([np.sin(angles), np.cos(angles)], axis=-1)

    def points_mm(self, depth_mm: ArrayLike, across: ArrayLike) -> np.ndarray:
        """Points (..., 2) at depths along rays; the two arguments broadcast."""
        directions = self.directions(across)
        if self.kind == "linear":
            face = np.multiply.outer(0.5 - np.asarray(across), [self.width_mm, 0])
        else:
            face = self.radius_mm * (directions - [0, 1])
        return face + np.asarray(depth_mm)[..., None] * directions

    def depth_and_across(self, x_mm: np.ndarray, y_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `points_mm`."""
        if self.kind == "linear":
            return y_mm, 0.5 - x_mm / self.width_mm
        from_apex_mm = y_mm + self.radius_mm
        across = 0.5 - np.arctan2(x_mm, from_apex_mm) / np.radians(self.fan_deg)
        return np.hypot(x_mm, from_apex_mm) - self.radius_mm, across

    def face_mm(self) -> np.ndarray:
        return self.points_mm(0.0, np.linspace(0, 1, 33))

    def outline_mm(self) -> np.ndarray:
        """The field's border: along the face, then back along the far edge."""
        return np.concatenate([self.face_mm(), self.points_mm(self.depth_mm, np.linspace(1, 0, 33))])


PROBES = {
    "convex": Probe(),
    "phased": Probe("phased", radius_mm=12.0, fan_deg=80.0, frequency_mhz=3.0),
    "linear": Probe("linear", depth_mm=50.0, frequency_mhz=7.5, focus_mm=25.0),
}


def centres(count: int) -> np.ndarray:
    """The `across` value of each of `count` evenly spread rays."""
    return (np.arange(count) + 0.5) / count
