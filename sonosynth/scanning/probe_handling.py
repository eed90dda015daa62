"""Moving a probe as a hand does: on the skin, by sliding, rocking, fanning and rotating."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.anatomy.fields import gradient_at, value_at
from sonosynth.images.poses import checked_pose

RESTING_DENT_MM = 4.0
"""How far a probe that rests on the skin sinks into it."""

_STEEPEST_TILT = np.radians(65)
_NORMAL_STEP_MM = 6.0
_STENCIL_MM = _NORMAL_STEP_MM * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
_SLIDE_STEP_MM = 15.0


def inward_normals(anatomy: Anatomy, points_ras: np.ndarray) -> np.ndarray:
    """Unit normals (..., 3) of the skin near points; zero where there is no skin."""
    slopes = gradient_at(anatomy.wall.skin_depth_mm, points_ras, _NORMAL_STEP_MM)
    return slopes / np.maximum(np.linalg.norm(slopes, axis=-1, keepdims=True), 1e-6)


def place_on_skin(anatomy: Anatomy, probe_to_ras: ArrayLike) -> np.ndarray:
    """The pose moved to the nearest skin, and turned only as far as it must be to look into the body."""
    pose = checked_pose(probe_to_ras)
    pose[:3, 3], normal = _nearest_skin(anatomy, pose[:3, 3])
    if pose[:3, 1] @ normal < math.cos(_STEEPEST_TILT) - 1e-6:
        pose[:3, :3] = _turn(pose[:3, 1], normal, _STEEPEST_TILT, pose[:3, 0]) @ pose[:3, :3]
    return pose


def move_probe(
    anatomy: Anatomy,
    probe_to_ras: ArrayLike,
    *,
    slide_x_mm: float = 0.0,
    slide_z_mm: float = 0.0,
    rock_deg: float = 0.0,
    fan_deg: float = 0.0,
    rotate_deg: float = 0.0,
    keep_on_skin: bool = True,
) -> np.ndarray:
    """Slide along the probe's x and z; rock about z (within the picture), fan about x and rotate about y.

    On the skin, a sliding probe turns with the body and keeps its tilt.
    """
    pose = checked_pose(probe_to_ras)
    slide_mm = np.array([slide_x_mm, 0.0, slide_z_mm])
    if keep_on_skin:
        pose[:3, 3], normal = _nearest_skin(anatomy, pose[:3, 3])
        steps = int(np.ceil(np.linalg.norm(slide_mm) / _SLIDE_STEP_MM))
        for _ in range(steps):
            before = normal
            pose[:3, 3], normal = _nearest_skin(anatomy, pose[:3, 3] + pose[:3, :3] @ slide_mm / steps)
            pose[:3, :3] = _turn(before, normal, 0.0, pose[:3, 0]) @ pose[:3, :3]
    else:
        pose[:3, 3] += pose[:3, :3] @ slide_mm
    pose[:3, :3] = pose[:3, :3] @ Rotation.from_euler("YXZ", [rotate_deg, fan_deg, rock_deg], degrees=True).as_matrix()
    return place_on_skin(anatomy, pose) if keep_on_skin else pose


def _nearest_skin(anatomy: Anatomy, point_ras: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The resting point and the inward normal there."""
    skin = anatomy.wall.skin_depth_mm
    low_ras, high_ras = anatomy.wall.bounds_ras
    for _ in range(30):
        point_ras = np.minimum(np.maximum(point_ras, low_ras), high_ras)
        depths_mm = value_at(skin, point_ras + _STENCIL_MM)
        slope = depths_mm[1:4] - depths_mm[4:]
        normal, too_deep_mm = slope / max(math.hypot(*slope), 1e-6), float(depths_mm[0]) - RESTING_DENT_MM
        if abs(too_deep_mm) < 0.1:
            break
        point_ras = point_ras - too_deep_mm * normal
    return np.minimum(np.maximum(point_ras, low_ras), high_ras), normal


def _turn(direction: np.ndarray, towards: np.ndarray, within: float, spare_axis: np.ndarray) -> np.ndarray:
    """The least rotation that brings a direction `within` radians of another."""
    axis = np.cross(direction, towards)
    sine = np.linalg.norm(axis)
    excess = max(np.arctan2(sine, direction @ towards) - within, 0.0)
    return Rotation.from_rotvec(excess * (axis / sine if sine > 1e-9 else spare_axis)).as_matrix()
