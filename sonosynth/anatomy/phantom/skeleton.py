"""Spine, rib cage, pelvis and the muscles along the spine."""

from __future__ import annotations

import numpy as np
from scipy.interpolate import PchipInterpolator

from sonosynth.anatomy.phantom.canvas import SIDES, Canvas, Material, Shape, curve, ellipsoid, mirrored, rounded_min
from sonosynth.anatomy.phantom.trunk import MUSCLE_HU, wall_points
from sonosynth.anatomy.tissues import Tissue

_BONE = Material(Tissue.BONE, 190, 600, 1.8)
_CARTILAGE = Material(Tissue.CARTILAGE, 105)
_MUSCLE = Material(Tissue.MUSCLE, MUSCLE_HU)
_BONE_REACH_MM = 4.0  # organs lie behind the wall or well clear of thin bones, so they need no more

_VERTEBRA_LEVELS_MM = {
    "L5": -136,
    "L4": -102,
    "L3": -68,
    "L2": -34,
    "L1": 0,
    "T12": 32,
    "T11": 62,
    "T10": 90,
    "T9": 116,
    "T8": 141,
    "T7": 165,
}
_spine_a_mm = PchipInterpolator((-165, -136, -102, -68, 0, 90, 165, 260), (6, 19, 24, 23, 15, 4, -3, 4))

# Each rib's level at the spine, then angles around the wall and levels: where its bone ends, and along its cartilage.
_RIBS: dict[int, tuple] = {
    4: (239, (152, 140), (162, 140), (173, 148)),
    5: (217, (148, 108), (160, 110), (173, 126)),
    6: (194, (143, 76), (154, 74), (165, 88), (174, 108)),
    7: (171, (137, 46), (150, 43), (163, 60), (175, 94)),
    8: (147, (129, 22), (140, 17), (152, 28), (160, 50)),
    9: (122, (120, 0), (130, -5), (141, 4), (148, 20)),
    10: (95, (108, -20), (118, -24), (129, -16), (136, -3)),
    11: (66, (86, -30), (92, -35)),
    12: (36, (56, -18), (61, -24)),
}


def paint_skeleton(canvas: Canvas) -> None:
    _paint_spine(canvas)
    _paint_rib_cage(canvas)
    _paint_pelvis(canvas)


def paint_muscles(canvas: Canvas) -> None:
    psoas = [
        (24, 10, 14, 4),
        (32, 14, -30, 10),
        (41, 23, -85, 17),
        (50, 35, -135, 20),
        (66, 52, -180, 17),
        (80, 66, -220, 15),
    ]
    iliacus = [(72, 8, -132, 7), (86, 30, -160, 14), (88, 52, -205, 14)]
    quadratus = [(40, -22, 10, 4), (50, -16, -45, 8), (60, -6, -108, 9)]
    erector = [
        (17, -48, 185, 11),
        (20, -45, 90, 13),
        (22, -42, 10, 18),
        (23, -37, -80, 22),
        (20, -44, -150, 16),
        (12, -62, -200, 7),
    ]
    for side, sign in SIDES:
        for name, bellies in (
            ("iliopsoas", [psoas, iliacus]),
            ("quadratus_lumborum", [quadratus, np.add(quadratus, (9, 2, 0, -1)), np.add(quadratus, (17, 5, 0, -2))]),
            ("autochthon", [erector, np.add(erector, (13, -1, 0, -1)), np.add(erector, (27, 0, 0, -4))]),
        ):
            muscle = canvas.tubes(*(curve(mirrored(belly, sign), 20) for belly in bellies))
            canvas.paint(f"{name}_{side}", _MUSCLE, canvas.moulded(muscle, None, 0, 2))


def _paint_spine(canvas: Canvas) -> None:
    levels = np.linspace(-160, 185, 24)
    cord = np.column_stack([0 * levels, _spine_a_mm(levels) - 24, levels, 0 * levels + 7])
    canvas.paint("spinal_cord", Material(Tissue.SOFT_TISSUE, 30), canvas.tubes(cord))
    pitches_mm = np.gradient(list(_VERTEBRA_LEVELS_MM.values())).tolist()
    for (name, level), pitch_mm in zip(_VERTEBRA_LEVELS_MM.items(), pitches_mm, strict=True):
        centre = np.array([0, _spine_a_mm(level), level])
        size = float(np.interp(level, (-136, 0, 165), (1.15, 1, 0.76)))
        box = canvas.box(centre - (0, 22, 0), (45, 45, 32))
        up, forward, across = canvas.offsets(box, centre, (0, _spine_a_mm(level, 1), 1), (0, 1, 0))
        column = ellipsoid((across, forward), (22 * size, 14.5 + 2.5 * size))
        waist_mm = 2 * np.cos(np.pi * up / pitch_mm) ** 2
        body = rounded_min(column - waist_mm, 0.38 * pitch_mm - np.abs(up), 2)
        arch = canvas.tubes(*_arch(centre, size, lumbar=name[0] == "L"), box=box, reach_mm=_BONE_REACH_MM)
        canvas.paint(f"vertebrae_{name}", _BONE, Shape(box, np.maximum(body, arch.depth_mm)))
        disc = np.minimum(column, 0.17 * pitch_mm - np.abs(up + pitch_mm / 2))
        canvas.paint("intervertebral_discs", _CARTILAGE, Shape(box, np.where(body < 0, disc, -body)))


def _arch(centre_ras: np.ndarray, size: float, lumbar: bool) -> list[np.ndarray]:
    """Pedicles, laminae, facets, and transverse and spinous processes."""
    pedicle_and_lamina = [(11, -10, 4, 5), (12.5, -23, 3, 4.5), (8, -33, -2, 4.5), (0, -37, -5, 4.5)]
    facets = [(13, -29, 13, 4), (9, -33, -2, 4.5), (12, -33, -16, 4)]
    transverse = [(12, -22, 3, 4.5), (38 * size, -26, 4, 3.2) if lumbar else (28, -38, 4, 4.5)]
    spinous = [(0, -37, -3, 4), (0, -62, -8, 3.5) if lumbar else (0, -57, -20, 3.5)]
    parts = [mirrored(part, sign) for part in (pedicle_and_lamina, facets, transverse) for _, sign in SIDES]
    parts += [np.subtract(spinous, (0, 0, drop_mm, 0)) for drop_mm in (0, 3.5, 7)]
    return [part + np.append(centre_ras, 0) for part in parts]


def _paint_rib_cage(canvas: Canvas) -> None:
    def along_wall(angles_deg: np.ndarray, levels_mm: np.ndarray, radius_mm: float) -> np.ndarray:
        points = wall_points(canvas.build, angles_deg, levels_mm, radius_mm + 1.5)
        return np.column_stack([points, np.full(len(points), radius_mm)])

    def flat_bar(knots: np.ndarray, half_height_mm: float) -> Shape:
        rows = curve(knots, 12)
        edges = (rows + np.array([0, 0, lift_mm, 0]) for lift_mm in (-half_height_mm, 0, half_height_mm))
        return canvas.tubes(*edges, reach_mm=_BONE_REACH_MM)

    sternum = along_wall(np.full(4, 180), np.array([98, 125, 155, 190]), 5)
    xiphoid = along_wall(np.full(2, 180), np.array([72, 98]), 3.5)
    plate = [sternum + np.array([shift_mm, 0, 0, 0]) for shift_mm in (-10, -5, 0, 5, 10)]
    canvas.paint("sternum", _BONE, canvas.tubes(*plate, xiphoid))
    for number, (head_mm, *front) in _RIBS.items():
        angles_deg, levels_mm = np.transpose(front)
        way = np.linspace(0, 1, 7)
        shaft = along_wall(
            32 + (angles_deg[0] - 32) * way, np.interp(way, (0, 0.45, 1), _shaft_levels_mm(head_mm, levels_mm[0])), 3.6
        )
        spine_a_mm = float(_spine_a_mm(head_mm))
        neck = [(19, spine_a_mm - 11, head_mm, 4), (34, spine_a_mm - 33, head_mm - 3, 3.6)]
        for side, sign in SIDES:
            canvas.paint(f"rib_{side}_{number}", _BONE, flat_bar(mirrored(np.vstack([neck, shaft]), sign), 3.6))
            cartilage = mirrored(along_wall(angles_deg, levels_mm, 4), sign)
            canvas.paint("costal_cartilages", _CARTILAGE, flat_bar(cartilage, 3))


def _shaft_levels_mm(head_mm: float, end_mm: float) -> tuple[float, float, float]:
    """A rib falls fastest over the flank, where a degree around the wall is longest."""
    return head_mm - 13, 0.47 * (head_mm - 13) + 0.53 * end_mm, end_mm


def _paint_pelvis(canvas: Canvas) -> None:
    sacrum = np.array([(0, 4, -170, 17), (0, -18, -190, 13), (0, -44, -215, 10)])
    wings = [sacrum + np.array([r_mm, -abs(r_mm) / 5, 0, -abs(r_mm) / 10]) for r_mm in range(-40, 41, 10)]
    canvas.paint("sacrum", _BONE, canvas.tubes(*wings))
    crest = curve(
        [
            (42, -50, -168, 7),
            (54, -34, -134, 7),
            (84, -6, -114, 6),
            (116, 28, -116, 6),
            (130, 62, -134, 6),
            (122, 90, -162, 6),
        ],
        6,
    )
    way = np.linspace(0, 1, len(crest))[:, None]
    brim = (1 - way) * (54, -18, -204, 9) + way * (88, 56, -222, 10)
    hollow = (crest + brim) / 2 + np.sin(np.pi * way) * (6, -7, 0, -4.5)
    for side, sign in SIDES:
        spokes = [mirrored(spoke, sign) for spoke in np.stack([crest, hollow, brim], axis=1)]
        canvas.paint(f"hip_{side}", _BONE, canvas.tubes(mirrored(crest, sign), *spokes, reach_mm=_BONE_REACH_MM))
