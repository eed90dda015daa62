"""Acoustic windows: poses on the skin from which a target shows past ribs and gas."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.anatomy.fields import value_at
from sonosynth.anatomy.tissues import Tissue, membership
from sonosynth.probe.geometry import Probe, centres
from sonosynth.scanning.probe_handling import RESTING_DENT_MM, inward_normals

T = Tissue

# A coarse fan, which reaches beyond the usual depth so that a deep organ can still be aimed at.
_DEPTHS_MM = np.concatenate([np.arange(2, 44, 3.0), np.arange(44, 160, 5.0), np.arange(160, 260, 14.0)])
_ACROSS = centres(15)
_FAN_MM = Probe().points_mm(_DEPTHS_MM[:, None], _ACROSS).astype(np.float32)
_AREAS_MM2 = (np.gradient(_DEPTHS_MM) * Probe().span_mm(_DEPTHS_MM) / len(_ACROSS))[:, None]
_WORTH = np.interp(_DEPTHS_MM, [110, 150, 165], [1, 0.4, 0.02])[:, None] * (1.2 - np.abs(_ACROSS - 0.5))
_WALL_ROWS, _USUAL_ROWS = np.searchsorted(_DEPTHS_MM, [55, 150])
_OUTWARD_MM = np.arange(0, 300, 10, dtype=np.float32)

_PASSES = np.ones(len(Tissue), np.float32)
_PASSES[[T.BONE, T.LUNG, T.GAS, T.UNSCANNED, T.CARTILAGE]] = 0.1, 0.1, 0.25, 0.6, 0.9
_PASSES[[T.COLON, T.STOMACH, T.SMALL_BOWEL, T.MUSCLE]] = 0.9, 0.96, 0.97, 0.993
_IS_MISSING = membership(T.UNSCANNED)


@dataclass(frozen=True, eq=False)
class Aims:
    """Ways to look at targets, a row each: from which direction, and where the marker should point."""

    targets_ras: np.ndarray
    outwards: np.ndarray
    markers: np.ndarray

    def pick(self, rows: np.ndarray) -> Aims:
        return Aims(self.targets_ras[rows], self.outwards[rows], self.markers[rows])


@dataclass(frozen=True, eq=False)
class Windows:
    """For each aim: the pose, and from 0 to 1 how usable it is and how much of the beam reaches the target."""

    poses: np.ndarray
    quality: np.ndarray
    reach: np.ndarray
    seen_mm2: np.ndarray  # of the wanted tissues, out of shadow and well placed in the picture


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def try_aims(anatomy: Anatomy, aims: Aims, wanted: tuple[Tissue, ...]) -> Windows:
    poses, distances_mm = _poses_on_skin(anatomy, aims)
    rocking, squareness = np.einsum("nr,nra->an", inward_normals(anatomy, poses[:, :3, 3]), poses[:, :3, :2])
    # A rocked probe lifts one end off the skin; a fanned one does not.
    comfort = np.interp(squareness, [0.55, 0.95], [0, 1]) * np.exp(-((rocking / 0.3) ** 2)) * (distances_mm > 0)
    quality, reach, seen_mm2 = np.zeros((3, len(poses)))
    usable = np.flatnonzero(comfort > 0.002)
    axes = poses[usable, :3].astype(np.float32)
    points_ras = _FAN_MM.reshape(-1, 2) @ axes[..., :2].transpose(0, 2, 1) + axes[:, None, :, 3]
    tissues = anatomy.surfaces.tissue_at(points_ras).reshape(len(usable), *_FAN_MM.shape[:2])
    beam = np.cumprod(_PASSES[tissues], axis=1)
    missing = _IS_MISSING[tissues[:, :_USUAL_ROWS]].mean(axis=(1, 2))
    openness = beam[:, _WALL_ROWS] @ _WORTH[0] / _WORTH[0].sum()
    quality[usable] = comfort[usable] * (0.03 + 0.97 * openness**3) * np.exp(-5 * missing)
    before_target = np.clip(np.searchsorted(_DEPTHS_MM, distances_mm[usable]) - 2, 0, len(_DEPTHS_MM) - 1)
    middle = len(_ACROSS) // 2
    central = beam[np.arange(len(usable)), before_target, middle - 1 : middle + 2]
    reach[usable] = central @ [0.25, 0.5, 0.25] * _WORTH[before_target, middle] / _WORTH.max()
    seen_mm2[usable] = (beam * membership(*wanted)[tissues] * (_AREAS_MM2 * _WORTH)).sum(axis=(1, 2))
    return Windows(poses, quality, reach, seen_mm2)


def _poses_on_skin(anatomy: Anatomy, aims: Aims) -> tuple[np.ndarray, np.ndarray]:
    """The poses, and each target's distance from the face: 0 where the way out meets no skin."""
    outwards = unit(aims.outwards)
    paths_ras = aims.targets_ras[:, None] + _OUTWARD_MM[:, None] * outwards[:, None]
    depths_mm = value_at(anatomy.wall.skin_depth_mm, paths_ras) - RESTING_DENT_MM
    outside, rows = (depths_mm < 0).argmax(axis=1), np.arange(len(outwards))
    last_mm, first_mm = depths_mm[rows, outside - 1], depths_mm[rows, outside]
    share = last_mm / np.maximum(last_mm - first_mm, 1e-6)
    distances_mm = np.where(outside > 0, _OUTWARD_MM[1] * (outside - 1 + share), 0)
    poses = np.tile(np.eye(4), (len(outwards), 1, 1))
    poses[:, :3, 1] = -outwards
    poses[:, :3, 2] = unit(np.cross(aims.markers, -outwards))
    poses[:, :3, 0] = np.cross(poses[:, :3, 1], poses[:, :3, 2])
    poses[:, :3, 3] = aims.targets_ras + distances_mm[:, None] * outwards
    return poses, distances_mm
