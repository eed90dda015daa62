"""Holding a displacement back where interpolating between its nodes would fold tissue over."""

from __future__ import annotations

import numpy as np

from sonosynth.editing.warping import Displacement

_LEAST_JACOBIAN = 0.05
_HELD_BACK_SHARES = np.array([0, 0.2, 0.4, 0.6, 0.8, 1], np.float32)


def hold_back(displacement: Displacement, earlier: Displacement, moving: np.ndarray) -> None:
    """Wherever a cell's corner is nearly turned inside out, go back towards an earlier, sound displacement, in place.

    The cells are cubes, and no `moving` node lies in the grid's two outer layers.
    """
    flat, sound = displacement.vectors_mm.reshape(-1, 3), earlier.vectors_mm.reshape(-1, 3)
    wanted, is_moving = flat.copy(), moving.ravel()
    node_mm = float(displacement.grid.spacing_mm[0])
    strides = np.array([1, moving.shape[2], moving.shape[2] * moving.shape[1]])
    star = np.concatenate([[0], strides, -strides])[:, None]
    suspects = np.flatnonzero(np.any([np.roll(is_moving, offset) for offset in star[:, 0]], axis=0))
    times_held = np.zeros(len(flat), np.uint8)
    while suspects.size:
        held = np.unique(suspects[_least_jacobian(flat, suspects, strides, node_mm) < _LEAST_JACOBIAN] + star)
        held = held[is_moving[held] & (times_held[held] < len(_HELD_BACK_SHARES) - 1)]
        times_held[held] += 1
        flat[held] = wanted[held] + _HELD_BACK_SHARES[times_held[held], None] * (sound[held] - wanted[held])
        suspects = np.unique(held + star)


def _least_jacobian(flat: np.ndarray, nodes: np.ndarray, strides: np.ndarray, node_mm: float) -> np.ndarray:
    """The smallest determinant among the eight cell corners that meet at each node."""
    here = flat.take(nodes, axis=0)
    edges = []
    for axis, stride in enumerate(strides):
        pair = [flat.take(nodes + stride, axis=0) - here, here - flat.take(nodes - stride, axis=0)]
        edges.append(np.ascontiguousarray(np.transpose(pair, (2, 0, 1))))
        edges[-1][axis] += node_mm
    (a, b, c), (d, e, f), (g, h, i) = edges[0][:, :, None, None], edges[1][:, None, :, None], edges[2][:, None, None]
    return (a * (e * i - f * h) + b * (f * g - d * i) + c * (d * h - e * g)).min(axis=(0, 1, 2)) / node_mm**3
