"""Kidneys, adrenals, spleen and pancreas."""

from __future__ import annotations

import numpy as np

from sonosynth.anatomy.phantom.canvas import (
    SIDES,
    Canvas,
    Material,
    Shape,
    curve,
    ellipsoid,
    largest_piece,
    mirrored,
    rounded_max,
    rounded_min,
)
from sonosynth.anatomy.tissues import Tissue

_MEDULLA_HU = 130.0


def kidney_centre_ras(canvas: Canvas, sign: int) -> np.ndarray:
    """The liver holds the right kidney lower than the left."""
    return canvas.swayed((73, 16, -33) if sign > 0 else (-71, 13, -19)) + np.array([0, 0, canvas.build.kidney_rise_mm])


def paint_kidneys(canvas: Canvas, abdomen_mm: np.ndarray) -> None:
    """The upper pole leans in and back along the psoas, and the hilum faces in and forward. The sinus has no label."""
    size = canvas.build.kidney_size
    for side, sign in SIDES:
        centre = kidney_centre_ras(canvas, sign)
        box = canvas.box(centre, (42, 42, 60))
        upward = np.array([-0.22 * sign, -0.27, 1]) + canvas.rng.uniform(-0.05, 0.05, 3)
        along, inward, across = (x / size for x in canvas.offsets(box, centre, upward, (-sign, 0.7, 0)))
        inward = inward + 3 - 0.0042 * along**2
        # Widening towards the ends blunts the poles.
        fullness = 1 + 0.16 * np.minimum((along / 55) ** 2, 1)
        outline = ellipsoid((along, inward / fullness, across / fullness), (55, 26.5, 23))
        outline += 0.5 * canvas.noise(box, 12)
        sinus = ellipsoid((along, inward - 5, across), (31, 12, 8.5)) + 1.2 * canvas.noise(box, 4.5)
        hilum = ellipsoid((along, inward - 26, across), (15, 20, 8))
        parenchyma = rounded_min(outline, -rounded_max(sinus, hilum, 5), 7)
        kidney = largest_piece(Shape(box, rounded_min(parenchyma, abdomen_mm[box], 6)))
        canvas.paint(f"kidney_{side}", Material(Tissue.KIDNEY, 190), kidney)
        pyramids = 2 * (np.cos(along / 3.2) + np.cos(5 * np.arctan2(across, inward - 5)) + 0.4)
        canvas.shade(Shape(box, np.minimum.reduce([kidney.depth_mm - 1, outline - 7, pyramids])), _MEDULLA_HU)
        canvas.reserve(Shape(box, outline))


def paint_adrenals(canvas: Canvas, abdomen_mm: np.ndarray) -> None:
    """Two thin limbs that open backwards from a ridge, like an upturned V in a transverse section."""
    for (side, sign), ridge in zip(SIDES, ((33, 32, 22, 3.2), (32, 42, 22, 3.5)), strict=True):
        limbs = [
            np.add(ridge, [(0, 0, lift, -abs(lift) / 16), (spread, -18 + abs(lift) / 2, lift - 3, -1)])
            for lift in range(-14, 15, 2)
            for spread in (-3, 13)
        ]
        gland = canvas.tubes(*(canvas.swayed(mirrored(limb, sign)) for limb in limbs))
        gland = largest_piece(canvas.moulded(gland, abdomen_mm, 1, 1))
        canvas.paint(f"adrenal_gland_{side}", Material(Tissue.ADRENAL, 75), gland)


def paint_pancreas(canvas: Canvas, abdomen_mm: np.ndarray) -> None:
    """The head fills the duodenum's loop, and the body arches over the splenic vein to the spleen's hilum."""
    course = [
        (33, 75, -36, 13),
        (29, 83, -20, 12),
        (13, 91, -9, 7.5),
        (-9, 91, -3, 9.5),
        (-36, 78, 1, 10.5),
        (-60, 60, 7, 10),
        (-85, 41, 15, 7.5),
    ]
    uncinate = [(31, 73, -38, 11), (12, 71, -38, 6)]
    body = curve(canvas.swayed(course))
    gland = canvas.tubes(body + np.array([0, 0, 4, 0]), body - np.array([0, 0, 4, 0]), canvas.swayed(uncinate))
    lobulated = Shape(gland.box, gland.depth_mm + 0.6 * canvas.noise(gland.box, 4))
    gland = largest_piece(canvas.moulded(lobulated, abdomen_mm, 0.3, 2))
    canvas.paint("pancreas", Material(Tissue.PANCREAS, 95), gland)


def paint_spleen(canvas: Canvas, abdomen_mm: np.ndarray) -> None:
    """Convex against the diaphragm, hollow towards the stomach and kidney, with its long axis under the tenth rib."""
    size = canvas.build.spleen_size
    centre = np.array([-101, 13, 27 + canvas.build.diaphragm_rise_mm])
    box = canvas.box(centre, (55, 62, 62))
    along, outward, across = canvas.offsets(box, centre, (-0.45, 0.65, -0.55), (-0.8, -0.5, 0.25))
    bulk = ellipsoid((along, outward + 0.005 * along**2, across), (62 * size, 29 * size, 47 * size))
    hilum = ellipsoid((along, outward + 40 * size, across), (42, 27, 36))
    spleen = Shape(box, rounded_min(bulk, -hilum, 10) + 1.1 * canvas.noise(box, 15))
    canvas.paint("spleen", Material(Tissue.SPLEEN, 120), largest_piece(canvas.moulded(spleen, abdomen_mm, 2)))
