"""The centre line of the abdominal or descending aorta."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from sonosynth.images.resampling import axes_ras
from sonosynth.images.volume import Volume

_SMOOTHING_MM = 9.0
_TABLE_STEP_MM = 0.1
_LONGEST_STEP_MM = 12.0
_FARTHEST_START_MM = 60.0


@dataclass(frozen=True, eq=False)
class CentreLine:
    """Stations from foot to head. Beyond the first and the last, the line runs straight on."""

    points_ras: np.ndarray
    radius_mm: np.ndarray

    @cached_property
    def arc_mm(self) -> np.ndarray:
        return np.concatenate([[0], np.linalg.norm(np.diff(self.points_ras, axis=0), axis=1).cumsum()])

    def arc_at_level(self, s_mm: float | np.ndarray) -> np.ndarray:
        return np.interp(s_mm, self.points_ras[:, 2], self.arc_mm)

    def at(self, arc_mm: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Position and unit tangent, each (..., 3)."""
        rows = self._rows(arc_mm)
        tangent = rows[..., 4:7]
        return rows[..., 1:4] + (arc_mm - rows[..., 0])[..., None] * tangent, tangent

    def radius_at(self, arc_mm: float | np.ndarray) -> np.ndarray:
        return self._rows(arc_mm)[..., 7]

    def locate(self, points_ras: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far along the line each point lies, and its offset straight across from there."""
        arc_mm = self.arc_at_level(points_ras[..., 2]).astype(np.float32)
        for _ in range(3):
            rows = self._rows(arc_mm)
            offset, tangent = points_ras - rows[..., 1:4], rows[..., 4:7]
            along = np.einsum("...i,...i", offset, tangent)
            arc_mm = rows[..., 0] + along
        return arc_mm, offset - along[..., None] * tangent

    def _rows(self, arc_mm: float | np.ndarray) -> np.ndarray:
        return self._table.take(np.asarray(arc_mm / _TABLE_STEP_MM + 0.5).astype(np.intp), axis=0, mode="clip")

    @cached_property
    def _table(self) -> np.ndarray:
        """Arc, position, tangent and radius at steps so fine that a look-up needs no interpolation."""
        tangents = np.gradient(self.points_ras, self.arc_mm, axis=0)
        columns = (
            self.arc_mm,
            self.points_ras,
            tangents / np.linalg.norm(tangents, axis=1, keepdims=True),
            self.radius_mm,
        )
        steps_mm = np.arange(0, self.arc_mm[-1], _TABLE_STEP_MM)
        return np.array(
            [np.interp(steps_mm, self.arc_mm, each) for each in np.column_stack(columns).T], np.float32
        ).T.copy()


def trace_centre_line(vessel: Volume, near_ras: np.ndarray) -> CentreLine | None:
    """Follow a mask with RAS axes up and down from a point, slice by slice, so as never to jump to the ascending aorta.

    None if the vessel is not there, or is too short to have a direction.
    """
    s, a, r = axes_ras(vessel)
    start = int(np.abs(s - near_ras[2]).argmin())
    found: dict[int, tuple[np.ndarray, int]] = {}
    for slices in (range(start, len(s)), range(start - 1, -1, -1)):
        previous = found[start][0] if start in found else near_ras[:2]
        for k in slices:
            pieces, count = ndimage.label(vessel.array[k], np.ones((3, 3)))
            if not count:
                break
            rows, columns = np.nonzero(pieces)
            points = np.column_stack([r[columns], a[rows]])
            distance = np.linalg.norm(points - previous, axis=1)
            if distance.min() > (_LONGEST_STEP_MM if found else _FARTHEST_START_MM):
                break
            section = points[pieces[rows, columns] == pieces[rows, columns][distance.argmin()]]
            previous = section.mean(axis=0)
            found[k] = previous, len(section)
    if len(found) * vessel.spacing_mm[2] < 2 * _SMOOTHING_MM:
        return None
    levels = sorted(found)
    centres, counts = (np.array([found[k][part] for k in levels], float) for part in (0, 1))

    def smoothed(values: np.ndarray) -> np.ndarray:
        return ndimage.gaussian_filter1d(values, _SMOOTHING_MM / vessel.spacing_mm[2], axis=0, mode="reflect")

    # Weighted by area: a label's last slices are slivers off the axis.
    points_ras = np.column_stack([smoothed(centres * counts[:, None]) / smoothed(counts)[:, None], s[levels]])
    steps = np.gradient(points_ras, axis=0)
    area_mm2 = smoothed(counts) * vessel.spacing_mm[:2].prod() * steps[:, 2] / np.linalg.norm(steps, axis=1)
    return CentreLine(points_ras, np.sqrt(area_mm2 / np.pi))
