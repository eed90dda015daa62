"""Probe poses: checking, reading and writing `probe_to_ras` matrices."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sonosynth.errors import InputError
from sonosynth.images.outputs import atomic_path
from sonosynth.images.tables import as_text, read_table

POSES_FORMAT = "sonosynth-synthetic-poses-1"
POSE_COLUMNS = (
    *("origin_r_mm", "origin_a_mm", "origin_s_mm"),
    *(f"{axis}_axis_{towards}" for axis in "xyz" for towards in "ras"),
)
_ROUNDING_ERROR = 0.02  # what axes typed with two decimals can reach, in squared length
_FARTHEST_MM = 1e6
_IDENTITY = np.eye(3)


def checked_pose(matrix: ArrayLike, source: str = "The probe's pose") -> np.ndarray:
    """A rigid 4x4 float64 copy of the matrix, cleared of rounding errors. `source` opens any message."""
    try:
        pose = np.array(matrix, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{source} is not a matrix of numbers: give a 4x4 probe_to_ras matrix.") from error
    if pose.shape != (4, 4):
        raise InputError(f"{source} has the shape {pose.shape}: give a 4x4 probe_to_ras matrix.")
    if not np.abs(pose).max() < _FARTHEST_MM:
        raise InputError(f"{source} holds NaN, infinity or a huge number: give a position in millimetres.")
    (xr, yr, zr, _), (xa, ya, za, _), (xs, ys, zs, _), last = pose.tolist()
    if abs(last[0]) + abs(last[1]) + abs(last[2]) + abs(last[3] - 1) > 1e-6:
        raise InputError(f"{source} does not end with the row 0 0 0 1: put the position in the last column.")
    axes = pose[:3, :3]
    excess = axes.T @ axes - _IDENTITY
    error_size = np.abs(excess).max()
    if error_size > _ROUNDING_ERROR:
        if np.abs(excess.diagonal()).max() > _ROUNDING_ERROR:
            lengths = ", ".join(f"{length:.3g}" for length in np.linalg.norm(axes, axis=0))
            raise InputError(f"{source} is scaled (its axes are {lengths} long): only turn and move the probe.")
        raise InputError(f"{source} is sheared (its axes are not at right angles): only turn and move the probe.")
    if xr * (ya * zs - za * ys) - yr * (xa * zs - za * xs) + zr * (xa * ys - ya * xs) < 0:
        raise InputError(f"{source} is mirrored (its axes are left-handed): reverse its z axis.")
    if error_size > 1e-12:
        left, _, right = np.linalg.svd(axes)
        pose[:3, :3] = left @ right
    pose[3] = 0, 0, 0, 1
    return pose


def read_poses(path: str | Path) -> list[np.ndarray]:
    """The poses of a table, or the one pose of a linear transform file as Slicer saves it."""
    from sonosynth.images.transform_files import is_transform_file, read_linear_transform  # loads SimpleITK

    path = Path(path)
    if is_transform_file(path):
        return [checked_pose(read_linear_transform(path), f"{path}: the transform")]
    poses = []
    for row in read_table(path, POSE_COLUMNS):
        if row.text("format").casefold() not in ("", POSES_FORMAT):
            raise row.error(f"the format is {row.text('format')!r}, not {POSES_FORMAT}: update SonoSynth")
        pose = np.eye(4)
        pose[:3, [3, 0, 1, 2]] = np.reshape([row.number(column) for column in POSE_COLUMNS], (4, 3)).T
        poses.append(checked_pose(pose, f"{path}, line {row.line}: the pose"))
    return poses


def write_poses(poses: Iterable[ArrayLike], path: str | Path, images: Sequence[str] | None = None) -> None:
    """Write a table with a row for each pose, led by its entry in `images`, or else by its number from 0."""
    matrices = [checked_pose(pose) for pose in poses]
    names = [str(number) for number in range(len(matrices))] if images is None else images
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["image", *POSE_COLUMNS, "format"])
        for name, pose in zip(names, matrices, strict=True):
            writer.writerow([as_text(name), *pose[:3, [3, 0, 1, 2]].T.ravel().tolist(), POSES_FORMAT])
