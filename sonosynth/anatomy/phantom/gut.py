"""Stomach and bowel, with their walls, contents and gas."""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from sonosynth.anatomy.phantom.canvas import Canvas, Material, Shape, curve, largest_piece
from sonosynth.anatomy.tissues import Tissue
from sonosynth.anatomy.vessel_trees import grow_tree, tubes_field
from sonosynth.images.volume import transform_points

_WALL_HU = 85.0
_GAS_HU = -950.0
_PYLORUS = (30, 108, -26, 7.5)
_FLEXURE = (-36, 70, -30, 9.5)  # where the duodenum becomes the jejunum
_STOMACH = (
    *((-60, 42, 60, 27), (-62, 70, 38, 31), (-58, 98, 4, 27), (-34, 113, -30, 19), (4, 115, -38, 13)),
    _PYLORUS,
)
_DUODENUM = (
    _PYLORUS,
    (46, 97, -22, 10),
    (56, 76, -28, 9.5),
    (55, 69, -54, 10),
    (36, 72, -66, 10),
    (0, 70, -62, 8.5),
    (-27, 67, -50, 9),
    _FLEXURE,
)
_COLON = (
    *((74, 80, -162, 21), (88, 66, -128, 21), (94, 68, -92, 20), (78, 92, -70, 18), (44, 108, -82, 17)),
    *((0, 112, -92, 16), (-50, 110, -74, 16), (-88, 104, -34, 16), (-106, 84, 16, 17), (-115, 60, -26, 14)),
    *((-105, 46, -80, 13), (-90, 62, -128, 12), (-60, 86, -168, 12), (-22, 70, -194, 12), (0, 18, -210, 14)),
)
_MESENTERIC_ROOT_RAS = (13, 88, -58)
_LOOP_RADIUS_MM = 10.0
_LOOP_STEP_MM = 11.0
_LOOP_STEPS = 230


def paint_stomach(canvas: Canvas, abdomen_mm: np.ndarray) -> None:
    course = canvas.swayed(_STOMACH)
    course[:-1, 3] *= canvas.build.stomach_size
    stomach = largest_piece(canvas.moulded(canvas.tubes(curve(course)), abdomen_mm, 1.5))
    canvas.paint("stomach", Material(Tissue.STOMACH, 18, _WALL_HU, 4), stomach)
    # Lying on the back, the bubble floats to the front of the body of the stomach.
    r, a, _ = canvas.coordinates(stomach.box)
    lumen = (stomach.depth_mm > 4) & (r < -35)
    level_mm = np.quantile(np.broadcast_to(a, lumen.shape)[lumen], 1 - canvas.build.gas_share / 3)
    bubble_mm = np.minimum(stomach.depth_mm - 4, a - float(level_mm) - 0.02 * np.maximum(r + 55, 0) ** 2)
    canvas.shade(Shape(stomach.box, bubble_mm), _GAS_HU)


def paint_duodenum(canvas: Canvas, abdomen_mm: np.ndarray) -> None:
    duodenum = canvas.moulded(canvas.tubes(curve(canvas.swayed(_DUODENUM))), abdomen_mm, 0.5, 3)
    canvas.paint("duodenum", Material(Tissue.DUODENUM, 30, _WALL_HU, 3), largest_piece(duodenum))


def paint_colon(canvas: Canvas, abdomen_mm: np.ndarray) -> None:
    course = canvas.swayed(_COLON)
    course[4:7, 2] += canvas.rng.uniform(-14, 4)
    course[4:8, 1] += canvas.build.belly_mm
    rows = curve(course, 6)
    # Haustra are beads on a narrower tube.
    haustra = [np.array([row, row]) * (1, 1, 1, canvas.rng.uniform(0.95, 1.12)) for row in rows[::3]]
    colon = canvas.moulded(canvas.tubes(rows[::2] * (1, 1, 1, 0.75), *haustra), abdomen_mm, 1.5, 4)
    _paint_with_gas(canvas, "colon", Material(Tissue.COLON, 5, 60, 2.5), colon, 1.2 * canvas.build.gas_share)
    # Stool is mottled with small bubbles.
    canvas.shade(Shape(colon.box, np.minimum(colon.depth_mm - 4, 1.2 * canvas.noise(colon.box, 2.2) - 2)), _GAS_HU / 3)


def paint_small_bowel(canvas: Canvas, abdomen_mm: np.ndarray) -> None:
    path = _winding_path(canvas, abdomen_mm)
    radii_mm = np.linspace(1.05, 0.85, len(path)) * _LOOP_RADIUS_MM + 0.8 * np.sin(np.arange(len(path)) / 1.7)
    loops = canvas.moulded(canvas.tubes(np.column_stack([path, radii_mm]), reach_mm=4), abdomen_mm, 1, 3)
    material = Material(Tissue.SMALL_BOWEL, 40, _WALL_HU, 3)
    _paint_with_gas(canvas, "small_bowel", material, loops, 0.3 * canvas.build.gas_share)
    _fill_mesenteric_vessels(canvas, path)


def _fill_mesenteric_vessels(canvas: Canvas, bowel_ras: np.ndarray) -> None:
    """They fan out through the fat to the loops, and are too fine for a label."""
    root_ras = canvas.swayed(_MESENTERIC_ROOT_RAS)
    tree = grow_tree(bowel_ras[::5], root_ras, 3.0, canvas.rng, tip_radius_mm=1.0, heading_ras=(0, 0, -1))
    box = canvas.grid.box_around([bowel_ras.min(axis=0), np.maximum(bowel_ras.max(axis=0), root_ras)])
    canvas.fill(Shape(box, tubes_field(tree, canvas.grid.crop(box), 3.0)), 110)


def _paint_with_gas(canvas: Canvas, name: str, material: Material, bowel: Shape, gas_share: float) -> None:
    """Pockets of gas lie against the front wall along about that share of the bowel."""
    bowel = largest_piece(bowel)
    canvas.paint(name, material, bowel)
    to_front_mm = 6 * (0.1 - np.gradient(bowel.depth_mm, canvas.grid.spacing_mm[1], axis=1))
    pockets_mm = 8 * (float(ndtri(gas_share)) - canvas.noise(bowel.box, 16))
    gas_mm = np.minimum.reduce([bowel.depth_mm - material.rim_mm, to_front_mm, pockets_mm])
    canvas.shade(Shape(bowel.box, gas_mm), _GAS_HU)


def _winding_path(canvas: Canvas, abdomen_mm: np.ndarray) -> np.ndarray:
    """A walk from the duodenum that looks two steps ahead for free room, clear of its own earlier loops."""
    ras_to_ijk = canvas.grid.ras_to_ijk
    last_ijk = np.array(abdomen_mm.shape[::-1]) - 1
    path = np.tile(canvas.swayed(_FLEXURE)[:3], (_LOOP_STEPS, 1))
    heading = np.array([-0.9, 0.3, -0.3])
    for step in range(1, _LOOP_STEPS):
        headings = heading + canvas.rng.normal(0, 0.6, (40, 3))
        headings /= np.linalg.norm(headings, axis=1, keepdims=True)
        ahead = (path[step - 1] + _LOOP_STEP_MM * np.array([1, 2])[:, None, None] * headings).reshape(-1, 3)
        i, j, k = np.clip(transform_points(ras_to_ijk, ahead).round().astype(int), 0, last_ijk).T
        r, a, s = ahead.T
        # The loops hang in front of the kidneys and great vessels, below the stomach.
        mesentery_mm = np.minimum.reduce([a - 42, np.interp(r, (-40, 20), (-15, -70)) - s, s + 210])
        room_mm = np.minimum.reduce([abdomen_mm[k, j, i], canvas.clearance_mm[k, j, i], mesentery_mm])
        apart_mm = cdist(ahead, path[: max(step - 3, 1)]).min(axis=1).clip(max=2.3 * _LOOP_RADIUS_MM)
        # Jejunum fills the upper left first, and the ileum ends at the lower right.
        drift_mm = np.linalg.norm(ahead - (-75, 80, -50) - np.array([140, 10, -120]) * step / _LOOP_STEPS, axis=1)
        near, far = (2.5 * room_mm + apart_mm - 0.12 * drift_mm).reshape(2, -1)
        heading = headings[(near + 0.5 * far).argmax()]
        path[step] = path[step - 1] + _LOOP_STEP_MM * heading
    return path
