"""What lies above the diaphragm: gullet, heart and lungs."""

from __future__ import annotations

import numpy as np

from sonosynth.anatomy.phantom.canvas import (
    SIDES,
    Canvas,
    Material,
    Shape,
    bell,
    curve,
    ellipsoid,
    largest_piece,
    rounded_max,
)
from sonosynth.anatomy.phantom.trunk import DIAPHRAGM_MM, Cavities
from sonosynth.anatomy.tissues import Tissue

_GULLET = ((0, 22, 185, 6), (2, 34, 130, 6), (-6, 52, 84, 6.5), (-20, 58, 58, 7), (-32, 58, 51, 7))
_CHAMBER_HU = 165.0


def paint_chest(canvas: Canvas, cavities: Cavities) -> None:
    chest_mm = np.minimum(cavities.trunk_mm, -cavities.abdomen_mm - DIAPHRAGM_MM)
    canvas.paint("esophagus", Material(Tissue.SOFT_TISSUE, 45), canvas.tubes(curve(_GULLET)))
    _paint_heart(canvas, chest_mm)
    for side, sign in SIDES:
        box = canvas.box((sign * 72, 48, 100), (62, 90, 76))
        r, a, _ = canvas.coordinates(box)
        beside_mediastinum = np.broadcast_to(sign * r - 10 - 14 * bell(a - 45, 55), canvas.labels[box].shape)
        lung = canvas.moulded(Shape(box, beside_mediastinum), chest_mm, 1.5, 3)
        canvas.paint(f"lung_{side}", Material(Tissue.LUNG, -840), largest_piece(lung))


def _paint_heart(canvas: Canvas, chest_mm: np.ndarray) -> None:
    """The apex points left, forward and down. The left ventricle lies behind the septum and has the thicker wall."""
    box = canvas.box((-14, 86, 124), (82, 56, 56))
    centre = (-22, 94, 110 + canvas.build.diaphragm_rise_mm)
    to_apex, forward, across = offsets = canvas.offsets(box, centre, (-0.75, 0.5, -0.3), (0.55, 0.8, 0))
    atria = ellipsoid(canvas.offsets(box, (16, 72, 124), (0, 0, 1), (1, 0.5, 0)), (52, 42, 30))
    outline = rounded_max(ellipsoid(offsets, (62, 45, 42)), atria, 14)
    heart = largest_piece(canvas.moulded(Shape(box, outline), chest_mm, 0))
    canvas.paint("heart", Material(Tissue.HEART, 100), heart)
    left_ventricle = ellipsoid((to_apex - 8, forward + 12, across), (43, 20, 24))
    right_side = np.minimum(-left_ventricle - np.clip(12 + to_apex / 4, 2, 9), np.abs(to_apex + 24) - 0.5)
    chambers = np.minimum(np.maximum(left_ventricle, right_side), np.minimum(outline, chest_mm[box]) - 4)
    canvas.shade(Shape(box, np.minimum(chambers, heart.depth_mm + 2)), _CHAMBER_HU)
