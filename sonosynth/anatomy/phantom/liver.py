"""The liver with its veins, and the gallbladder."""

from __future__ import annotations

import numpy as np
from scipy.interpolate import RBFInterpolator

from sonosynth.anatomy.phantom.canvas import REACH_MM, Canvas, Material, Shape, curve, largest_piece, rounded_min
from sonosynth.anatomy.phantom.vessels import (
    CAVA_AT_HEPATIC_VEINS,
    PORTA_HEPATIS,
    PORTAL_BLOOD,
    PORTAL_NAME,
    VENOUS_BLOOD,
)
from sonosynth.anatomy.tissues import Tissue
from sonosynth.anatomy.vessel_trees import grow_tree, tubes_field

# Points of the visceral surface. The liver is what lies between it and the diaphragm.
_UNDERSIDE_RAS = (
    *((136, 50, -74), (126, 15, -58), (120, 95, -56), (102, 48, -46), (108, -15, -18), (80, -28, 14), (75, 25, -14)),
    *((48, -15, 42), (90, 126, -40), (75, 92, -14), (62, 55, -8), (48, 136, -30), (44, 100, -6), (40, 40, 14)),
    *((14, 62, 24), (0, 140, -20), (0, 102, 10), (-8, 72, 42), (-35, 135, 8), (-35, 96, 42), (-72, 116, 58)),
    *((-60, 58, 105), (-10, 36, 90), (14, 5, 85), (-25, -5, 150), (-100, 110, 105)),
)
_RIGHT_PORTAL_VEIN = (PORTA_HEPATIS, (63, 74, 28, 5.6), (76, 66, 29, 5.2))
_LEFT_PORTAL_VEIN = (PORTA_HEPATIS, (38, 86, 33, 5), (26, 96, 38, 4.6), (23, 110, 35, 4.2))
_ROUND_LIGAMENT = ((23, 114, 28, 2), (23, 124, 4, 3.5), (22, 138, -26, 6))
# Each hepatic vein's first stretch from the cava, and the angles around the cava that it drains (0 right, 90 front).
_HEPATIC_VEINS = (
    (((52, 46, 67, 5.4), (74, 38, 56, 5)), (-180, 22)),
    (((42, 72, 66, 5), (54, 92, 55, 4.5)), (22, 88)),
    (((22, 74, 66, 4.4), (8, 94, 59, 3.8)), (88, 180)),
)
_TARGET_COUNT = 130


def paint_gallbladder(canvas: Canvas, abdomen_mm: np.ndarray) -> None:
    """A pear whose neck curls towards the porta hepatis and whose fundus reaches the liver's edge."""
    size = canvas.build.gallbladder_size
    course = canvas.swayed(
        [(48, 82, 4, 3.5), (59, 82, 3, 6.5), (66, 92, -7, 11), (73, 103, -19, 14.5), (79, 112, -30, 14)]
    )
    course[:, 2] -= canvas.build.liver_drop_mm * np.linspace(0, 1, len(course))
    course[:, 3] *= size
    gallbladder = largest_piece(canvas.moulded(canvas.tubes(curve(course, 4)), abdomen_mm, 1, 4))
    canvas.paint("gallbladder", Material(Tissue.GALLBLADDER, 10, 55, 1.5), gallbladder)


def paint_liver(canvas: Canvas, abdomen_mm: np.ndarray) -> None:
    box = canvas.box((26, 52, 14), (112, 92, 94))
    wedge_mm = _above_underside_mm(canvas, box) + 1.2 * canvas.waves(box, 75)
    ligament = canvas.tubes(curve(canvas.swayed(_ROUND_LIGAMENT)), box=box)
    wedge_mm = rounded_min(wedge_mm, -ligament.depth_mm, 5)
    liver = largest_piece(canvas.moulded(Shape(box, wedge_mm), abdomen_mm, 0.5, 5))

    deep_ras = canvas.grid.crop(box).with_array(liver.depth_mm > 4).points_ras()
    targets = canvas.rng.choice(deep_ras, _TARGET_COUNT)
    on_right = targets[:, 0] > 62 - 0.1 * targets[:, 1]
    portal_trunks = [canvas.swayed(_RIGHT_PORTAL_VEIN), canvas.swayed(_LEFT_PORTAL_VEIN)]
    portal = _veins(canvas, liver, portal_trunks, [targets[on_right], targets[~on_right]])
    canvas.paint(PORTAL_NAME, PORTAL_BLOOD, largest_piece(portal))

    targets = canvas.rng.choice(deep_ras, _TARGET_COUNT)
    r, a, _ = (targets - CAVA_AT_HEPATIC_VEINS[:3]).T
    angles_deg = np.degrees(np.arctan2(a, r))
    rise = np.array([0, 0, canvas.build.diaphragm_rise_mm, 0])
    trunks = [np.array([(*CAVA_AT_HEPATIC_VEINS[:3], 6), *trunk]) + rise for trunk, _ in _HEPATIC_VEINS]
    territories = [targets[(angles_deg > low) & (angles_deg <= high)] for _, (low, high) in _HEPATIC_VEINS]
    hepatic = _veins(canvas, liver, trunks, territories)
    hepatic = Shape(box, np.minimum(hepatic.depth_mm, -portal.depth_mm - 1))
    canvas.paint("hepatic_veins", VENOUS_BLOOD, largest_piece(hepatic))
    canvas.paint("liver", Material(Tissue.LIVER, 108), liver)


def _above_underside_mm(canvas: Canvas, box: tuple[slice, ...]) -> np.ndarray:
    points = canvas.swayed(_UNDERSIDE_RAS)
    build = canvas.build
    points[:, 2] -= np.interp(points[:, 0], (0, 70), (build.left_lobe_drop_mm, build.liver_drop_mm))
    r, a, s = canvas.coordinates(box)
    plane = np.stack(np.broadcast_arrays(r[0], a[0]), axis=-1)
    level_mm = RBFInterpolator(points[:, :2], points[:, 2])(plane.reshape(-1, 2)).reshape(plane.shape[:2])
    slopes = np.gradient(level_mm, *canvas.grid.spacing_mm[1::-1])
    return (s - level_mm.astype(np.float32)) / np.sqrt(1 + slopes[0] ** 2 + slopes[1] ** 2, dtype=np.float32)


def _veins(canvas: Canvas, liver: Shape, trunks: list[np.ndarray], territories: list[np.ndarray]) -> Shape:
    """Trunks, each going on as a tree that stays under the capsule."""
    depth_mm = canvas.tubes(*(curve(trunk) for trunk in trunks), box=liver.box).depth_mm
    for trunk, targets in zip(trunks, territories, strict=True):
        heading = trunk[-1, :3] - trunk[-2, :3]
        tree = grow_tree(targets, trunk[-1, :3], trunk[-1, 3], canvas.rng, tip_radius_mm=1.0, heading_ras=heading)
        branches_mm = tubes_field(tree, canvas.grid.crop(liver.box), 2.0)
        inside = (branches_mm > -2) & (liver.depth_mm > 1.5)
        depth_mm = np.maximum(depth_mm, np.where(inside, branches_mm, -REACH_MM))
    return Shape(liver.box, depth_mm)
