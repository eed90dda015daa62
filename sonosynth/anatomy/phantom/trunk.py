"""The body wall, the diaphragm and what lies above it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator

from sonosynth.anatomy.phantom.build import Build
from sonosynth.anatomy.phantom.canvas import (
    SIDES,
    Canvas,
    Material,
    Shape,
    curve,
    ellipsoid,
    largest_piece,
    rounded_max,
    rounded_min,
)
from sonosynth.anatomy.tissues import Tissue

MUSCLE_HU = 52.0
FAT_HU = -100.0

_SKIN_MM = 2.2
_DIAPHRAGM_MM = 3.0
_SQUARENESS = 2.6  # the exponent of the trunk's cross-section: 2 would be an ellipse
_LEVELS_MM = (-215, -170, -130, -90, -40, 10, 60, 115, 185, 260)
# Half-width, front and back at each level.
_CAVITY_MM = (
    (76, 98, 113, 122, 131, 136, 134, 127, 114, 85),
    (106, 118, 125, 130, 136, 141, 142, 137, 122, 85),
    (-34, -14, -8, -14, -26, -36, -42, -44, -45, -35),
)
_OUTSIDE_OF_MUSCLE_MM = (
    (163, 157, 146, 141, 147, 152, 152, 148, 142, 130),
    (120, 131, 137, 142, 148, 154, 156, 154, 144, 110),
    (-84, -74, -66, -63, -65, -67, -68, -69, -70, -62),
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


def paint_wall(canvas: Canvas) -> Cavities:
    """Skin, fat, muscle and diaphragm, which only the CT shows."""
    r, a, s = canvas.coordinates(canvas.whole)
    trunk_mm = _depth_mm(_CAVITY_MM, canvas)
    muscle_mm = _depth_mm(_OUTSIDE_OF_MUSCLE_MM, canvas)
    # Fat gathers around the waist and thins over the ribs and in the furrow of the back.
    fat_mm = canvas.build.fat_mm * (0.7 + 0.55 * _bell(s + 120, 110)) * (1 - 0.45 * _bell(r, 25) * (a < 0))
    skin_mm = muscle_mm + fat_mm + _SKIN_MM
    domes_mm = 80 + canvas.build.diaphragm_rise_mm + 26 * _bell(r - 72, 52) + 15 * _bell(r + 82, 42)
    # The recess between diaphragm and wall is deepest at the back.
    recess_mm = np.interp(a, (-30, 60, 140), (105, 92, 50)).astype(np.float32)
    abdomen_mm = rounded_min(trunk_mm, domes_mm - s, recess_mm)
    canvas.shade(canvas.whole, skin_mm > 0, 40)
    canvas.shade(canvas.whole, skin_mm > _SKIN_MM, FAT_HU)
    canvas.shade(canvas.whole, (muscle_mm > 0) & (trunk_mm < 0), MUSCLE_HU)
    canvas.shade(canvas.whole, (trunk_mm >= 0) & (abdomen_mm < 0) & (abdomen_mm > -_DIAPHRAGM_MM), MUSCLE_HU)
    return Cavities(trunk_mm, abdomen_mm)


def paint_chest(canvas: Canvas, cavities: Cavities) -> None:
    chest_mm = np.minimum(cavities.trunk_mm, -cavities.abdomen_mm - _DIAPHRAGM_MM)
    gullet = curve([(0, 22, 185, 6), (2, 36, 130, 6), (-8, 56, 88, 6.5), (-22, 64, 62, 7), (-36, 66, 52, 8)])
    canvas.paint("esophagus", Material(Tissue.SOFT_TISSUE, 45), canvas.tubes(gullet))

    box = canvas.box((-12, 90, 130), (85, 60, 65))
    ventricles = ellipsoid(canvas.offsets(box, (-24, 94, 116), (-0.75, 0.5, -0.4), (0, 0, 1)), (62, 46, 42))
    atria = ellipsoid(canvas.offsets(box, (18, 76, 132), (0, 0, 1), (1, 0.4, 0)), (52, 40, 32))
    heart = canvas.moulded(Shape(box, rounded_max(ventricles, atria, 14)), chest_mm, 0)
    canvas.paint("heart", Material(Tissue.HEART, 150, 95, 9), heart)

    for side, sign in SIDES:
        box = canvas.box((sign * 72, 48, 95), (62, 90, 85))
        r, a, _ = canvas.coordinates(box)
        beside_mediastinum = np.broadcast_to(sign * r - 8 - 16 * _bell(a - 45, 55), canvas.labels[box].shape)
        lung = canvas.moulded(Shape(box, beside_mediastinum), chest_mm, 2.5, 3)
        canvas.paint(f"lung_{side}", Material(Tissue.LUNG, -840), largest_piece(lung))


def _bell(offset_mm: np.ndarray, width_mm: float) -> np.ndarray:
    return np.exp(-((offset_mm / width_mm) ** 2))


def _section(outline_mm: tuple, build: Build, levels_mm: np.ndarray) -> np.ndarray:
    """Half-width, A of the middle and half-depth at each level."""
    half_width, front, back = PchipInterpolator(_LEVELS_MM, outline_mm, axis=1)(levels_mm)
    belly_mm = build.belly_mm * _bell(levels_mm + 85, 85)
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
