"""How soft tissue gives way to the probe: the skin takes the face's shape, and bone stays where it is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.anatomy.fields import value_at
from sonosynth.errors import require_within

LARGEST_PRESSURE_MM = 30.0

_GEL_MM = (3.0, 6.0)  # the probe couples fully up to the first gap at its nearest point, and not beyond the second
_BULGE_MM = (15.0, 22.0)  # the same for each part of the face: skin rises around a probe that rests on it
_BURIED_MM = (40.0, 60.0)  # a probe placed this deep is not pressing on the skin, and scans from where it is
_REACH_MM = 40.0
_BONE_MARGIN_MM = 3.5
_BONE_HOLD_MM = 10.0
_THINNEST_OVER_BONE_MM = 7.5


@dataclass(frozen=True, eq=False)
class Contact:
    """Where the tissue at each node lies when the probe is off, and how well each ray couples, from 0 to 1."""

    rest_ras: np.ndarray
    skin_depth_mm: np.ndarray
    coupling: np.ndarray


def require_pressure(pressure_mm: float) -> None:
    require_within("pressure", pressure_mm, 0, LARGEST_PRESSURE_MM, "mm")


def pressed_pose(anatomy: Anatomy, probe_to_ras: np.ndarray, face_ras: np.ndarray, pressure_mm: float) -> np.ndarray:
    """The pose pushed into the body by `pressure_mm`, or until bone stops it."""
    require_pressure(pressure_mm)
    pushes_mm = np.linspace(0, pressure_mm, 9, dtype=np.float32)
    path_ras = face_ras + pushes_mm[:, None, None] * probe_to_ras[:3, 1]
    clearances_mm = np.minimum.accumulate(value_at(anatomy.bone_distance_mm, path_ras).min(axis=1))
    pressed = probe_to_ras.copy()
    pressed[:3, 3] += np.interp(-_THINNEST_OVER_BONE_MM, -clearances_mm, pushes_mm) * probe_to_ras[:3, 1]
    return pressed


def contact(anatomy: Anatomy, nodes_ras: np.ndarray, directions_ras: np.ndarray, depths_mm: np.ndarray) -> Contact:
    """Deform the tissue along rays, whose nodes (deep, across, 3) start on the face."""
    skin_mm = value_at(anatomy.wall.skin_depth_mm, nodes_ras)
    rise = np.maximum((skin_mm[2] - skin_mm[0]) / depths_mm[2], 0.5)
    dent_mm = skin_mm[0] / rise
    deepest_mm = float(skin_mm[0].max())
    coupling = _fade(-dent_mm, _BULGE_MM) * _fade(-deepest_mm, _GEL_MM)
    dent_mm = np.maximum(dent_mm, -_BULGE_MM[1]) * _fade(deepest_mm, _BURIED_MM)

    reach_mm = _REACH_MM + 2 * np.abs(dent_mm)
    rows = int(np.searchsorted(depths_mm, reach_mm.max())) + 1
    bone_mm = np.maximum(value_at(anatomy.bone_distance_mm, nodes_ras[:rows]) - _BONE_MARGIN_MM, 0)
    held = bone_mm / np.clip(bone_mm[0], 1e-3, _BONE_HOLD_MM + np.maximum(-dent_mm, 0))
    give = np.minimum.accumulate(np.minimum(held, _wall_bends_whole(depths_mm[:rows, None] / reach_mm)))
    shift_mm = give * np.minimum(dent_mm, 6 * bone_mm[0])
    rest_ras = nodes_ras.copy()
    rest_ras[:rows] -= shift_mm[..., None] * directions_ras
    skin_mm[:rows] -= shift_mm * rise
    return Contact(rest_ras, skin_mm, coupling)


def _wall_bends_whole(share_of_reach: np.ndarray) -> np.ndarray:
    return np.maximum(1 - share_of_reach**2, 0) ** 2


def _fade(value: np.ndarray | float, limits: tuple[float, float]) -> np.ndarray:
    return np.asarray(np.interp(value, limits, (1.0, 0.0)), np.float32)
