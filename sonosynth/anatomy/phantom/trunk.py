"""The body wall and the diaphragm."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator

from sonosynth.anatomy.phantom.build import Build
from sonosynth.anatomy.phantom.canvas import Canvas, Shape, bell, rounded_min

MUSCLE_HU = 52.0
DIAPHRAGM_MM = 3.0

_SKIN_MM = 2.2
_SQUARENESS = 2.45  # the exponent of the trunk's cross-section: 2 would be an ellipse
_LEVELS_MM = (-215, -170, -130, -90, -40, 10, 60, 115, 185, 260)
# Half-width, front and back at each level.
_CAVITY_MM = (
    (78, 102, 118, 127, 134, 138, 136, 129, 116, 85),
    (106, 118, 125, 130, 136, 141, 142, 137, 122, 85),
    (-34, -14, -8, -14, -26, -36, -42, -44, -45, -35),
)
_OUTSIDE_OF_MUSCLE_MM = (
    (160, 152, 141, 143, 148, 152, 151, 147, 142, 130),
    (119, 130, 137, 142, 148, 153, 155, 153, 144, 110),
    (-80, -64, -48, -46, -52, -58, -62, -65, -68, -62),
)


@dataclass(frozen=True, eq=False)
class Cavities:
    """Fields over the whole canvas: inside the wall, and inside both the wall and the diaphragm."""

    trunk_mm: np.ndarray
    abdomen_mm: np.ndarray


def wall_points(build: Build, angles_deg: np.ndarray, levels_mm: np.ndarray, outside_mm: float) -> np.ndarray:
    """Points (n x 3) just outside the cavity on the right, at angles from the spine (0) to the sternum (180)."""
    half_width, middle, half_depth = _section(_CAVITY_MM, build, levels_mm)
    across, forward = np.sin(np.radians(angles_deg)), -np.cos(np.radians(angles_deg))
    level = np.abs(across / (half_width + outside_mm)) ** _SQUARENESS
    level += np.abs(forward / (half_depth + outside_mm)) ** _SQUARENESS
    radius = level ** (-1 / _SQUARENESS)
    return np.column_stack([radius * across, middle + radius * forward, levels_mm])


def find_cavities(canvas: Canvas) -> Cavities:
    r, a, s = canvas.coordinates(canvas.whole)
    trunk_mm = _depth_mm(_CAVITY_MM, canvas)
    # The right dome is the higher, the heart rests between them, and the diaphragm falls to the crura at the back.
    diaphragm_mm = (
        (58 + canvas.build.diaphragm_rise_mm + 0.13 * (a - 50))
        + 46 * bell(r - 66, 60) * bell(a - 52, 85)
        + 36 * bell(r + 76, 52) * bell(a - 38, 78)
        + 5 * bell(r + 10, 40) * bell(a - 85, 50)
    )
    return Cavities(trunk_mm, np.minimum(trunk_mm, rounded_min(trunk_mm + 4, diaphragm_mm - s, 56)))


def paint_wall(canvas: Canvas, cavities: Cavities) -> None:
    """Skin, muscle and diaphragm, which only the CT shows, around all that has a label."""
    r, a, s = canvas.coordinates(canvas.whole)
    trunk_mm, abdomen_mm = cavities.trunk_mm, cavities.abdomen_mm
    outline_mm = _depth_mm(_OUTSIDE_OF_MUSCLE_MM, canvas)
    in_front, behind = np.clip(a / 40 - 1.5, 0, 1), np.clip(-a / 25, 0, 1)
    # The erectors bulge beside the furrow of the back.
    outline_mm += behind * (3 + 15 * bell(s + 85, 100)) * bell(np.abs(r) - 36, 58)
    # The two recti thin to a tendon in the midline and at their outer edges.
    tendons = in_front * np.clip((90 - s) / 30, 0, 1) * (8.5 * bell(r, 9) + 6.5 * bell(np.abs(r) - 72, 12))
    muscle_mm = outline_mm - tendons + 0.8 * canvas.noise(canvas.whole, 16)
    # Fat gathers around the waist and thins over the ribs and the spine.
    fat_mm = canvas.build.fat_mm * (0.7 + 0.55 * bell(s + 120, 110)) * (1 - 0.45 * bell(r, 45) * behind)
    skin_mm = outline_mm + fat_mm + _SKIN_MM + 0.8 * canvas.noise(canvas.whole, 45)

    behind_spine_mm = np.interp(s, (-160, -80, 0, 160), (-8, 4, -6, -24)).astype(np.float32) - a - 0.008 * r**2
    wall_mm = np.minimum(muscle_mm, np.maximum(-trunk_mm, behind_spine_mm))
    # Thin sheets of fat part the flank's muscles.
    canvas.fill(
        Shape(canvas.whole, np.minimum(wall_mm, np.abs(muscle_mm - 6) + 2 * np.maximum(in_front, behind))), MUSCLE_HU
    )
    diaphragm_mm = np.minimum(DIAPHRAGM_MM / 2 - np.abs(abdomen_mm + DIAPHRAGM_MM / 2), trunk_mm + 1)
    canvas.fill(Shape(canvas.whole, diaphragm_mm), MUSCLE_HU)
    canvas.fill(Shape(canvas.whole, _SKIN_MM - skin_mm), -1000, 40, _SKIN_MM)


def _section(outline_mm: tuple, build: Build, levels_mm: np.ndarray) -> np.ndarray:
    """Half-width, A of the middle and half-depth at each level."""
    half_width, front, back = PchipInterpolator(_LEVELS_MM, outline_mm, axis=1)(levels_mm)
    belly_mm = build.belly_mm * bell(levels_mm + 85, 85)
    return np.array(
        [half_width + belly_mm / 3, (front + belly_mm + back) / 2, (front + belly_mm - back) / 2], np.float32
    )


def _depth_mm(outline_mm: tuple, canvas: Canvas) -> np.ndarray:
    r, a, s = canvas.coordinates(canvas.whole)
    half_width, middle, half_depth = _section(outline_mm, canvas.build, s)
    across, forward = np.abs(r) / half_width + 1e-3, np.abs(a - middle) / half_depth
    level = across**_SQUARENESS + forward**_SQUARENESS
    slope = np.sqrt((across ** (_SQUARENESS - 1) / half_width) ** 2 + (forward ** (_SQUARENESS - 1) / half_depth) ** 2)
    return (level ** (1 - 1 / _SQUARENESS) - level) / slope
