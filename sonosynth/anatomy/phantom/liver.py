"""The liver with its veins, and the gallbladder."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import RBFInterpolator

from sonosynth.anatomy.phantom.canvas import (
    REACH_MM,
    Canvas,
    Material,
    Shape,
    curve,
    ellipsoid,
    largest_piece,
    rounded_max,
    rounded_min,
)
from sonosynth.anatomy.phantom.vessels import (
    CAVA_AT_HEPATIC_VEINS,
    PORTA_HEPATIS,
    PORTAL_BLOOD,
    PORTAL_NAME,
    VENOUS_BLOOD,
)
from sonosynth.anatomy.tissues import Tissue
from sonosynth.anatomy.vessel_trees import grow_tree, tubes_field
from sonosynth.images.volume import Box

# Points of the visceral surface. The liver is what lies between it and the diaphragm.
_UNDERSIDE_RAS = (
    *((138, 50, -70), (128, 15, -56), (122, 95, -50), (104, 48, -42), (108, -15, -16), (80, -28, 12), (80, 28, -18)),
    *((50, -15, 44), (90, 126, -36), (75, 92, -12), (64, 55, -2), (48, 136, -28), (44, 104, -6), (44, 40, 22)),
    *((44, 76, 16), (16, 66, 44), (0, 140, -20), (0, 106, 6), (-6, 84, 24), (-35, 135, 4), (-32, 100, 30)),
    *((-70, 122, 48), (-24, 70, 74), (-66, 70, 110), (-4, 40, 104), (24, 12, 84), (-25, -5, 170), (-100, 110, 100)),
)
# The right portal vein with its anterior and posterior branches, and the left with its umbilical part and lateral ones.
_PORTAL_VEINS_RAS = (
    (PORTA_HEPATIS[:3], (64, 73, 28), (78, 68, 30), (92, 74, 42), (98, 76, 64)),
    ((76, 68, 30), (88, 50, 27), (98, 28, 30), (96, 8, 42)),
    (PORTA_HEPATIS[:3], (39, 85, 34), (27, 94, 39), (23, 110, 35)),
    ((27, 94, 39), (6, 96, 46), (-22, 100, 58)),
    ((23, 110, 35), (6, 118, 32), (-20, 122, 30)),
)
# Right, middle and left, which run between the portal branches.
_HEPATIC_VEINS_RAS = (
    ((52, 46, 65), (78, 42, 52), (104, 46, 22), (116, 50, -14)),
    ((42, 72, 64), (54, 92, 50), (66, 106, 28), (72, 114, 12)),
    ((22, 74, 66), (10, 96, 60), (-10, 112, 48), (-34, 118, 42)),
)
_TARGET_COUNT = 80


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
    liver = largest_piece(canvas.moulded(Shape(box, _lobes_mm(canvas, box)), abdomen_mm, 0, 6))

    deep_ras = canvas.grid.crop(box).with_array(liver.depth_mm > 4).points_ras()
    portal = _vein_tree(canvas, liver, deep_ras, PORTA_HEPATIS, _PORTAL_VEINS_RAS)
    canvas.paint(PORTAL_NAME, PORTAL_BLOOD, portal)
    outlet = (*CAVA_AT_HEPATIC_VEINS[:2], CAVA_AT_HEPATIC_VEINS[2] + canvas.build.diaphragm_rise_mm, 6.0)
    hepatic = _vein_tree(canvas, liver, deep_ras, outlet, [(outlet[:3], *vein) for vein in _HEPATIC_VEINS_RAS])
    canvas.paint("hepatic_veins", VENOUS_BLOOD, hepatic)
    canvas.paint("liver", Material(Tissue.LIVER, 108), liver)


def _lobes_mm(canvas: Canvas, box: Box) -> np.ndarray:
    """A wedge with the caudate lobe behind it, cut by the fissures for the venous and the round ligament."""
    r, a, s = canvas.coordinates(box)
    caudate = ellipsoid(canvas.offsets(box, canvas.swayed((15, 60, 42)), (0, 0, 1), (1, -0.2, 0)), (30, 22, 12))
    lobes_mm = rounded_max(_above_underside_mm(canvas, box), caudate, 4) + 1.4 * canvas.noise(box, 20)
    # Both fissures run from the left portal vein, and widen towards the surface.
    wobble_mm = 1.5 * canvas.noise(box, 14)
    (r0, a0, s0), (r1, a1, s1) = canvas.swayed([(28, 76, 58), (22, 112, 26)]).tolist()
    venous_mm = np.abs(a - a0 - 0.08 * (r - r0) + wobble_mm) - np.minimum(
        0.4 + 0.07 * (r0 - r), 0.3 * np.minimum(r0 - r, s0 - s)
    )
    round_mm = np.abs(r - r1 - 0.15 * (a - a1) + wobble_mm) - np.minimum(0.07 * (s1 - s), 0.4 * (a - a1 + 14))
    venous_mm = np.maximum(venous_mm, np.maximum(r - r0, s - s0))
    round_mm = np.maximum(round_mm, s - s1 + 0.6 * (a - a1))
    return rounded_min(lobes_mm, np.minimum(venous_mm, round_mm), 4)


def _above_underside_mm(canvas: Canvas, box: Box) -> np.ndarray:
    points = canvas.swayed(_UNDERSIDE_RAS)
    build = canvas.build
    points[:, 2] -= np.interp(points[:, 0], (0, 70), (build.left_lobe_drop_mm, build.liver_drop_mm))
    r, a, s = canvas.coordinates(box)
    plane = np.stack(np.broadcast_arrays(r[0], a[0]), axis=-1)
    level_mm = RBFInterpolator(points[:, :2], points[:, 2])(plane.reshape(-1, 2)).reshape(plane.shape[:2])
    slopes = np.gradient(level_mm, *canvas.grid.spacing_mm[1::-1])
    return (s - level_mm.astype(np.float32)) / np.sqrt(1 + slopes[0] ** 2 + slopes[1] ** 2, dtype=np.float32)


def _vein_tree(canvas: Canvas, liver: Shape, deep_ras: np.ndarray, root: tuple, courses: Sequence[tuple]) -> Shape:
    """Named veins from a root (R, A, S and radius), with random branches. Away from it they stay under the capsule."""
    tree = grow_tree(
        canvas.rng.choice(deep_ras, _TARGET_COUNT),
        canvas.swayed(root[:3]),
        root[3],
        canvas.rng,
        tip_radius_mm=1.4,
        branching_deg=62,
        courses_ras=[curve(canvas.swayed(course), 5) for course in courses],
    )
    depth_mm = tubes_field(tree, canvas.grid.crop(liver.box), 3.0)
    near_root = ellipsoid(canvas.offsets(liver.box, root[:3], (1, 0, 0), (0, 1, 0)), (28, 28, 28)) > 0
    kept = (depth_mm > -3) & (near_root | (liver.depth_mm > 1.5))
    return largest_piece(Shape(liver.box, np.where(kept, depth_mm, -REACH_MM)))
