"""The least-squares similarity between paired points (Umeyama, IEEE TPAMI 13(4), 1991)."""

from __future__ import annotations

import numpy as np


def umeyama(source: np.ndarray, target: np.ndarray, rigid: bool = False) -> np.ndarray:
    """The 4x4 matrix of a rotation, one scale and a translation that brings `source` nearest to `target`.

    It is never a reflection. Points are n x 3; leading axes make a stack of fits.
    """
    source_mean, target_mean = source.mean(axis=-2, keepdims=True), target.mean(axis=-2, keepdims=True)
    centred = source - source_mean
    left, strengths, right = np.linalg.svd(np.swapaxes(target - target_mean, -1, -2) @ centred)
    signs = np.ones_like(strengths)
    signs[..., 2] = np.sign(np.linalg.det(left @ right))
    linear = left * signs[..., None, :] @ right
    if not rigid:
        linear *= ((strengths * signs).sum(axis=-1) / np.square(centred).sum(axis=(-1, -2)))[..., None, None]
    matrix = np.zeros((*linear.shape[:-2], 4, 4))
    matrix[..., :3, :3] = linear
    matrix[..., :3, 3] = (target_mean - source_mean @ np.swapaxes(linear, -1, -2))[..., 0, :]
    matrix[..., 3, 3] = 1
    return matrix


def moved(matrices: np.ndarray, points: np.ndarray) -> np.ndarray:
    """`transform_points` for a stack of matrices."""
    return points @ np.swapaxes(matrices[..., :3, :3], -1, -2) + matrices[..., None, :3, 3]


def distances_mm(matrices: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    return np.linalg.norm(moved(matrices, source) - target, axis=-1)


def scale_of(matrix: np.ndarray) -> float:
    return float(np.linalg.norm(matrix[:3, 0]))


def rms(lengths: np.ndarray) -> float:
    return float(np.sqrt(np.square(lengths).mean()))


def fit_rms_mm(source: np.ndarray, target: np.ndarray, rigid: bool) -> float:
    return rms(distances_mm(umeyama(source, target, rigid), source, target))


def spread_mm(points: np.ndarray) -> float:
    """The RMS distance from the centroid."""
    return rms(np.linalg.norm(points - points.mean(axis=0), axis=1))


def breadth(points: np.ndarray) -> np.ndarray:
    """The spread across the points' best line over the spread along it: 0 on a line, 1 at most."""
    strengths = np.linalg.svd(points - points.mean(axis=-2, keepdims=True), compute_uv=False)
    return strengths[..., 1] / np.maximum(strengths[..., 0], np.finfo(float).tiny)
