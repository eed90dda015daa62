"""The outlines of tumours, cysts, stones and polyps, in millimetres and independent of any grid."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

_LOBES = 14
_LOBE_SHARPNESS = 11.0
_DEEPEST_LOBES = 0.55


def sphere_directions(count: int) -> np.ndarray:
    """Unit vectors (count x 3) spread evenly, on a Fibonacci spiral."""
    height = 1 - (2 * np.arange(count) + 1) / count
    angle = np.arange(count) * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - height**2)
    return np.column_stack([ring * np.cos(angle), ring * np.sin(angle), height])


def longest_chord(points: np.ndarray) -> np.ndarray:
    """The vector between the two points (n x 3) that lie farthest apart."""
    extremes = points[np.unique((sphere_directions(300) @ points.T).argmax(axis=1))]
    chords = (extremes[:, None] - extremes).reshape(-1, 3)
    return chords[np.square(chords).sum(axis=1).argmax()]


class Blob:
    """A ball with seeded lobes around the origin, scaled so that its longest diameter is the one asked for."""

    def __init__(self, diameter_mm: float, lobulation: float, rng: np.random.Generator) -> None:
        lobes = sphere_directions(_LOBES) + rng.normal(0, 0.25, (_LOBES, 3))
        self._lobes = (lobes / np.linalg.norm(lobes, axis=1, keepdims=True)).astype(np.float32)
        self._heights = (_DEEPEST_LOBES * lobulation * rng.uniform(0.4, 1, _LOBES)).astype(np.float32)
        directions = sphere_directions(1500)
        radii = self._relative_radius(directions)
        self._scale_mm = diameter_mm / float(np.linalg.norm(longest_chord(directions * radii[:, None])))
        self.reach_mm = self._scale_mm * float(radii.max())

    def contains(self, offsets_mm: np.ndarray) -> np.ndarray:
        distance = np.linalg.norm(offsets_mm, axis=-1)
        inside = distance <= self._scale_mm
        rim = ~inside & (distance <= self.reach_mm)
        inside[rim] = distance[rim] <= self._scale_mm * self._relative_radius(offsets_mm[rim] / distance[rim, None])
        return inside

    def _relative_radius(self, directions: np.ndarray) -> np.ndarray:
        # The highest lobe wins, which leaves a crease between neighbours as on a real lobulated mass.
        return 1 + (self._heights * np.exp(_LOBE_SHARPNESS * (directions @ self._lobes.T - 1) / 2)).max(axis=-1)


@dataclass(frozen=True, eq=False)
class Nodule:
    """A blob at its place in the patient. A polyp's stalk runs from the centre to `root_ras`."""

    blob: Blob
    centre_ras: np.ndarray
    root_ras: np.ndarray | None = None

    @property
    def reach_mm(self) -> float:
        stalk_mm = 0.0 if self.root_ras is None else float(np.linalg.norm(self.root_ras - self.centre_ras))
        return self.blob.reach_mm + stalk_mm

    def contains(self, points_ras: np.ndarray, voxel_mm: np.ndarray) -> np.ndarray:
        offsets = points_ras - self.centre_ras.astype(np.float32)
        inside = self.blob.contains(offsets)
        if self.root_ras is not None:
            stalk = self.root_ras - self.centre_ras
            along = np.clip(offsets @ stalk / (stalk @ stalk), 0, 1)
            # Any thinner than this and the stalk could fall between voxel centres.
            radius_mm = max(0.3 * self.blob.reach_mm, 0.45 * float(np.linalg.norm(voxel_mm)))
            inside |= np.linalg.norm(offsets - along[..., None] * stalk, axis=-1) <= radius_mm
        return inside
