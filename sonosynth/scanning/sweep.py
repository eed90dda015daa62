"""A 3D ultrasound volume, as a probe makes it whose array a motor swings from side to side."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from sonosynth.acoustics.beam import gaussian_weights
from sonosynth.errors import InputError, require_within
from sonosynth.images.poses import checked_pose
from sonosynth.images.resampling import axes_ras, ras_grid
from sonosynth.images.volume import Volume
from sonosynth.probe.geometry import Probe, centres
from sonosynth.scanning.simulator import Motion, Simulator

PIVOT_MM = 18.0
"""How far behind the face the array's axis lies, as in the probe of the TRUSTED data set."""

_VOXEL_SIGMAS = 0.33  # with the interpolation, what averaging a finer volume down would leave of the speckle
_VOXELS_PER_FRAME = 1.3  # at half the depth; a slice is some 3 mm thick, so closer frames would add little


def require_sweep(sweep_deg: float, spacing_mm: float) -> None:
    require_within("sweep's angle", sweep_deg, 5, 90, "degrees")
    require_within("sweep's voxel size", spacing_mm, 0.3, 4, "mm")


def sweep_volume(
    simulator: Simulator,
    probe_to_ras: ArrayLike,
    *,
    sweep_deg: float = 60.0,
    spacing_mm: float = 1.0,
    motion: Motion | None = None,
    pressure_mm: float = 0.0,
    progress: Callable[[int, int], None] = lambda _done, _all: None,
) -> Volume:
    """Greys that are 0 outside the fan and at least 1 inside, with i, j, k along the probe's x, y (depth) and z."""
    require_sweep(sweep_deg, spacing_mm)
    pose, probe, half = checked_pose(probe_to_ras), simulator.probe, math.radians(sweep_deg) / 2
    grid = _grid(probe, half, spacing_mm)
    z_mm, y_mm, x_mm = axes_ras(grid)
    radii_mm, angles = np.hypot(z_mm[:, None], y_mm + PIVOT_MM), np.arctan2(z_mm[:, None], y_mm + PIVOT_MM)
    swept = np.abs(angles) <= half

    steps = math.ceil(2 * half * (PIVOT_MM + probe.depth_mm / 2) / (_VOXELS_PER_FRAME * max(spacing_mm, 0.6)))
    poses = [pose @ _swung(angle) for angle in np.linspace(-half, half, steps + 1)]
    polars, hits_tissue = [], False
    for each in poses:
        frame = simulator.render(each, motion=motion, pressure_mm=pressure_mm)
        polars.append(frame.polar)
        hits_tissue |= frame.hits_tissue
        progress(len(polars), len(poses))
    if not hits_tissue:
        raise InputError("The sweep hits nothing: put the probe on the skin, facing the body.")

    # Every frame is scan-converted alike, and then every x is, so two small matrices do the whole volume.
    rows_mm = np.arange(radii_mm[swept].min(), radii_mm[swept].max() + spacing_mm, spacing_mm / 2)
    planes = _planes(polars, probe, x_mm, rows_mm - PIVOT_MM, spacing_mm)
    rows = (radii_mm[swept] - rows_mm[0]) / (spacing_mm / 2)
    greys = _bilinear(rows, (angles[swept] + half) / (2 * half) * steps, (len(rows_mm), len(polars))) @ planes
    depth_mm, across = probe.depth_and_across(*np.broadcast_arrays(x_mm, rows_mm[:, None] - PIVOT_MM))
    inside = (np.abs(across - 0.5) <= 0.5) & (depth_mm >= 0) & (depth_mm <= probe.depth_mm)
    array = np.zeros(grid.array.shape, np.uint8)
    array[swept] = np.rint(greys.clip(1, 255, greys), greys).astype(np.uint8) * inside[np.rint(rows).astype(np.intp)]
    return Volume(array, pose @ grid.ijk_to_ras)


def _grid(probe: Probe, half: float, spacing_mm: float) -> Volume:
    (left_mm, top_mm), (right_mm, _) = probe.outline_mm().min(axis=0), probe.outline_mm().max(axis=0)
    side_mm = (PIVOT_MM + probe.depth_mm) * math.sin(half)
    top_mm = max(top_mm + PIVOT_MM, 0) * math.cos(half) - PIVOT_MM
    return ras_grid([[left_mm, top_mm, -side_mm], [right_mm, probe.depth_mm, side_mm]], spacing_mm)


def _swung(angle: float) -> np.ndarray:
    cosine, sine = math.cos(angle), math.sin(angle)
    return np.array(
        [[1, 0, 0, 0], [0, cosine, -sine, PIVOT_MM * (cosine - 1)], [0, sine, cosine, PIVOT_MM * sine], [0, 0, 0, 1]]
    )


def _planes(polars: list[np.ndarray], probe: Probe, x_mm: np.ndarray, y_mm: np.ndarray, voxel_mm: float) -> np.ndarray:
    """The frames on a square grid, as (y and frame, x), smoothed so that voxels do not alias the speckle."""
    sizes_mm = probe.depth_mm, float(probe.span_mm(probe.depth_mm / 2))
    along, sideways = (
        gaussian_weights(
            centres(count),
            centres(min(count, math.ceil(2 * size_mm / voxel_mm))),
            max(_VOXEL_SIGMAS * voxel_mm / size_mm, 0.2 / count),
        )
        for count, size_mm in zip((probe.samples, probe.rays), sizes_mm, strict=True)
    )
    smooth = np.stack([along.T @ polar.astype(np.float32) @ sideways for polar in polars], axis=-1)
    samples, rays, count = smooth.shape
    depth_mm, across = probe.depth_and_across(*np.broadcast_arrays(x_mm, y_mm[:, None]))
    to_plane = _bilinear(
        depth_mm.ravel() / probe.depth_mm * samples - 0.5, across.ravel() * rays - 0.5, (samples, rays)
    )
    planes = (to_plane @ smooth.reshape(-1, count)).reshape(len(y_mm), len(x_mm), count)
    return planes.transpose(0, 2, 1).reshape(-1, len(x_mm))


def _bilinear(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """The matrix that reads a flattened picture at fractional places, holding its edge values."""
    down, above = np.modf(rows.clip(0, shape[0] - 1.001))
    right, left = np.modf(columns.clip(0, shape[1] - 1.001))
    weights = np.column_stack([(1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right])
    corners = (above * shape[1] + left).astype(np.intp)[:, None] + [0, 1, shape[1], shape[1] + 1]
    starts = np.arange(0, weights.size + 1, 4)
    return sparse.csr_array(
        (weights.astype(np.float32).ravel(), corners.ravel(), starts), (len(rows), math.prod(shape))
    )
