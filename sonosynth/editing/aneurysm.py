"""The shape of an aortic aneurysm, and how it pushes its neighbours aside."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from sonosynth.anatomy.tissues import Tissue
from sonosynth.editing.centre_line import CentreLine, trace_centre_line
from sonosynth.editing.grids import (
    around,
    cropped_to_content,
    depth_mm,
    interpolated,
    lattice_over,
    overview,
    segments_of,
    smooth_step,
    spoken,
    tissue_mask,
    voxel_centres,
    widened,
)
from sonosynth.editing.hosts import missing_organ
from sonosynth.editing.lesion_settings import Aneurysm
from sonosynth.editing.skeleton import spine_mask
from sonosynth.editing.warping import Displacement
from sonosynth.errors import InputError
from sonosynth.images.resampling import ras_grid
from sonosynth.images.segmentation import Segmentation
from sonosynth.images.volume import Volume

_FIELD_MM = 2.5
_PUSH_NODE_MM = 4.0
_TRACING_MM = (1.5, 1.5, 3.0)
_PUSH_REACH_MM = 35.0
_NECK_MM = 5.0  # of normal aorta, left below the renal arteries
_LEAST_WIDENING_MM = 3.0


@dataclass(frozen=True, eq=False)
class Sac:
    """A widening of the aorta. At its widest the wall is a circle whose centre lies `offset_mm` off the aorta's."""

    segmentation: Segmentation
    settings: Aneurysm
    line: CentreLine
    middle_mm: float
    length_mm: float
    radius_mm: float
    offset_mm: np.ndarray

    @property
    def centre_ras(self) -> np.ndarray:
        """The point of the aorta's centre line where the sac is widest."""
        return self.line.at(self.middle_mm)[0]

    @property
    def bounds_ras(self) -> np.ndarray:
        return self._bounds_within(_FIELD_MM)

    def _bounds_within(self, margin_mm: float) -> np.ndarray:
        """The RAS box of the sac and a margin across the line."""
        arc_mm = self.middle_mm + np.linspace(-0.5, 0.5, 21) * self.length_mm
        axis, tangent = self.line.at(arc_mm)
        across = np.sqrt(np.maximum(1 - tangent**2, 0))
        old, new = (self.line.radius_at(arc_mm)[:, None] + margin_mm) * across, (self.radius_mm + margin_mm) * across
        ends = np.concatenate([axis - old, axis + old, axis + self.offset_mm - new, axis + self.offset_mm + new])
        return widened(np.array([ends.min(axis=0), ends.max(axis=0)]), _PUSH_NODE_MM)

    def radii_mm(self, arc_mm: np.ndarray, across_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For located points: their distance from the line, and that of the old wall and the new in their direction."""
        distance = np.sqrt(np.einsum("...i,...i", across_mm, across_mm))
        towards = across_mm @ self.offset_mm.astype(np.float32) / np.maximum(distance, 1e-6)
        circle = towards + np.sqrt(
            np.maximum(self.radius_mm**2 - float(self.offset_mm @ self.offset_mm) + towards**2, 0)
        )
        old = self.line.radius_at(arc_mm)
        along = np.minimum(np.abs(arc_mm - self.middle_mm) / (self.length_mm / 2), 1)
        profile = (1 - along**2.5) ** 1.5 if self.settings.shape == "fusiform" else (1 - along**2) ** 0.7
        return distance, old, old + np.maximum(circle - old, 0) * profile

    def draw(self, lattice: Volume, refinement: np.ndarray) -> Volume:
        """1 in the lumen and 2 in the thrombus, on the lattice."""
        coarse = ras_grid(self.bounds_ras, _FIELD_MM)
        arc_mm, across_mm = self.line.locate(voxel_centres(coarse))
        distance, old, new = self.radii_mm(arc_mm, across_mm)
        past_ends = np.abs(arc_mm - self.middle_mm) - self.length_mm / 2
        filled = cropped_to_content(coarse.with_array((distance < new) & (past_ends < 0))) or coarse
        grid = lattice_over(lattice, widened(filled.bounds_ras, _FIELD_MM / 2), refinement)

        def within(wall_mm: np.ndarray) -> np.ndarray:
            return interpolated(coarse.with_array(np.maximum(distance - wall_mm, past_ends)), grid) <= 0

        inside = within(new) & ~spine_mask(self.segmentation, grid)
        if (inside & tissue_mask(self.segmentation, [Tissue.ANEURYSM, Tissue.THROMBUS], grid)).any():
            raise InputError("The aorta already has an aneurysm there: change that one, or choose another point.")
        labels = inside.astype(np.uint8)
        if self.settings.thrombus:
            lumen = within(new - (new - old) * self.settings.thrombus)
            labels[inside & ~lumen & ~tissue_mask(self.segmentation, [Tissue.AORTA], grid)] = 2
        return grid.with_array(labels)

    def push(self) -> Displacement:
        """From where tissue ends up to where it came from. Rings around the aorta keep their area, then fade."""
        grid = ras_grid(self._bounds_within(_PUSH_REACH_MM + _PUSH_NODE_MM), _PUSH_NODE_MM)
        arc_mm, across_mm = self.line.locate(voxel_centres(grid))
        distance, old, new = self.radii_mm(arc_mm, across_mm)
        fade = 1 - smooth_step((distance - new) / _PUSH_REACH_MM)
        source = np.sqrt(np.maximum(distance**2 - (new**2 - old**2) * fade, 0))
        shrink = np.where(distance > new, source / np.maximum(distance, 1e-6), old / new) - 1
        spine = spine_mask(self.segmentation, grid)
        if spine.any():
            shrink *= smooth_step(depth_mm(grid.with_array(~spine)) / (2 * _PUSH_NODE_MM))
        return Displacement(grid, (shrink[..., None] * across_mm).astype(np.float32))


def plan_aneurysm(segmentation: Segmentation, settings: Aneurysm, at_ras: np.ndarray, seed: int) -> Sac:
    """The sac that is widest at the point's level. It depends on the aorta and the spine alone, which it leaves be."""
    if not segments_of(segmentation, [Tissue.AORTA]):
        raise missing_organ("aorta")
    fusiform = settings.shape == "fusiform"
    length_mm = _length_mm(settings)
    line, middle_mm = _at_point(segmentation, at_ras, length_mm)
    old_mm = float(line.radius_at(middle_mm))
    if settings.diameter_mm < 2 * old_mm + _LEAST_WIDENING_MM:
        raise InputError(
            f"The aorta is already {2 * old_mm:.0f} mm wide there: ask for an aneurysm of "
            f"{np.ceil(2 * old_mm + _LEAST_WIDENING_MM):.0f} mm or more."
        )
    radius_mm = settings.diameter_mm / 2 if fusiform else 0.51 * (settings.diameter_mm - old_mm)
    return _clear_of_spine(
        Sac(segmentation, settings, line, middle_mm, length_mm, radius_mm, np.zeros(3)), old_mm, seed
    )


def _length_mm(settings: Aneurysm) -> float:
    return settings.length_mm or max(settings.diameter_mm * (1.6 if settings.shape == "fusiform" else 0.85), 15)


def trace_aorta(segmentation: Segmentation, near_ras: np.ndarray, reach_mm: float) -> CentreLine | None:
    grid = ras_grid(around(near_ras, np.array([60, 60, reach_mm])), _TRACING_MM)
    return trace_centre_line(grid.with_array(tissue_mask(segmentation, [Tissue.AORTA], grid)), near_ras)


def _at_point(segmentation: Segmentation, at_ras: np.ndarray, length_mm: float) -> tuple[CentreLine, float]:
    line = trace_aorta(segmentation, at_ras, length_mm / 2 + 40)
    if line is not None:
        arc_mm, across_mm = line.locate(at_ras)
        if np.linalg.norm(across_mm) <= line.radius_at(arc_mm) + 3:
            return line, float(arc_mm)
    raise InputError(
        f"The point {spoken(at_ras)} is outside the abdominal or descending aorta: choose a point inside, or give none."
    )


def below_renal_arteries(segmentation: Segmentation, settings: Aneurysm) -> tuple[Aneurysm, np.ndarray]:
    """The usual place for an aneurysm, and its settings with a length if the usual one would not fit there."""
    length_mm = _length_mm(settings)
    aorta, kidneys = overview(segmentation, [Tissue.AORTA]), overview(segmentation, [Tissue.KIDNEY])
    if aorta is None:
        raise missing_organ("aorta")
    if kidneys is None:
        raise InputError("The labels have no kidney by which to find the renal arteries: give a point in the aorta.")
    aorta_points, kidney_points = aorta.points_ras(), kidneys.points_ras()
    # Labels seldom have the arteries themselves. They leave at about the level of the lower kidney's middle.
    right = kidney_points[:, 0] > np.median(aorta_points[:, 0])
    top = min(side[:, 2].mean() for side in (kidney_points[right], kidney_points[~right]) if len(side) > 15) - _NECK_MM
    line = trace_aorta(segmentation, aorta_points[np.abs(aorta_points[:, 2] - top).argmin()], length_mm + 60)
    room_mm = 0.0 if line is None else float(line.arc_at_level(top))
    if settings.length_mm is None and (shorter_mm := round(max(room_mm, 1.2 * settings.diameter_mm, 15))) < length_mm:
        settings, length_mm = replace(settings, length_mm=shorter_mm), shorter_mm
    if line is None or room_mm < length_mm / 2:
        raise InputError(
            f"The labels hold {room_mm:.0f} mm of aorta below the renal arteries, too little for an aneurysm "
            f"{length_mm:.0f} mm long: shorten it, or give a point in the aorta."
        )
    return settings, line.at(min(room_mm - length_mm / 2, max(room_mm / 2, length_mm / 2)))[0]


def _clear_of_spine(sac: Sac, old_mm: float, seed: int) -> Sac:
    """The sac grown forwards or sideways, as little as keeps it out of the spine."""
    tangent = sac.line.at(sac.middle_mm)[1]
    forwards = np.cross(tangent, [1, 0, 0])
    forwards /= np.linalg.norm(forwards)
    leftwards = np.cross(tangent, forwards)
    grid = ras_grid(widened(sac.bounds_ras, np.array([0.5, 0, 0]) * sac.radius_mm), 2.0)
    located = sac.line.locate(grid.with_array(spine_mask(sac.segmentation, grid)).points_ras())
    if sac.settings.shape == "saccular":
        offsets = [sac.settings.diameter_mm - old_mm - sac.radius_mm]
        preferred_deg = np.random.default_rng(seed).uniform(0, 60)
    else:
        # With no spine in the labels, the back wall stays where it is.
        offsets = list((sac.radius_mm - old_mm) * (np.linspace(0.5, 1, 6) if len(located[0]) else np.ones(1)))
        preferred_deg = 0.0
    distance, _, widest = replace(sac, radius_mm=sac.radius_mm + max(np.abs(offsets)) + 0.01).radii_mm(*located)
    within_reach = [part[distance < widest] for part in located]
    best, fewest = sac, np.inf
    for offset_mm in offsets:
        for angle in np.radians(preferred_deg + np.array([0, 15, -15, 30, -30, 45, -45, 60, -60])):
            candidate = replace(sac, offset_mm=offset_mm * (np.cos(angle) * forwards + np.sin(angle) * leftwards))
            distance, old, new = candidate.radii_mm(*within_reach)
            eaten = float(np.count_nonzero((distance < new) & (new > old + 0.5)))
            if not eaten:
                return candidate
            if eaten < fewest:
                best, fewest = candidate, eaten
    return best
