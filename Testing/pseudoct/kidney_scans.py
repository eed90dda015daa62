"""A CT of two ellipsoid kidneys and an ultrasound of either, related by a known transform."""

from dataclasses import dataclass
from functools import cache

import nibabel
import numpy as np
from scipy.spatial.transform import Rotation

from sonosynth.images.volume import Volume, transform_points

CENTRES_RAS = {"R": np.array([95.0, 40, -300]), "L": np.array([-5.0, 45, -290])}
RADII_MM = np.array([18.0, 15, 32])
OFFSETS_MM = np.array([[0, 0, 0], [2, 1, 28], [-3, 2, -27], [15, 0, 5], [-14, 3, -8], [1, 12, -12], [-2, -13, 14]])


@dataclass(frozen=True)
class Scan:
    us: Volume
    us_mask: Volume
    fan: np.ndarray
    us_to_ct: np.ndarray
    us_points: np.ndarray
    ct_points: np.ndarray


def similarity(rotation_vector, scale=1.0, shift_mm=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3] = scale * Rotation.from_rotvec(rotation_vector).as_matrix()
    matrix[:3, 3] = shift_mm
    return matrix


def centres_of(volume):
    return transform_points(volume.ijk_to_ras, np.moveaxis(np.indices(volume.array.shape)[::-1], 0, -1))


def in_kidney(points_ras, side):
    return np.linalg.norm((points_ras - CENTRES_RAS[side]) / RADII_MM, axis=-1) < 1


def ramp_hu(points_ras):
    """Linear, so that trilinear interpolation gives it exactly."""
    return (points_ras - (45, 40, -300)) @ (0.6, -0.9, 0.7) - 20


@cache
def ct_and_mask():
    """In LPS voxel order, far from the origin. Both kidneys share a label."""
    ijk_to_ras = np.array([[-2.5, 0, 0, 160], [0, -2.5, 0, 110], [0, 0, 3, -370], [0, 0, 0, 1]])
    grid = Volume(np.zeros((50, 56, 92)), ijk_to_ras)
    points = centres_of(grid)
    kidneys = in_kidney(points, "R") | in_kidney(points, "L")
    return grid.with_array(np.rint(ramp_hu(points) + 150 * kidneys).astype(np.int16)), grid.with_array(kidneys)


@cache
def scan(side="R", scale=1.0):
    """i is lateral, j depth and k the sweep. A caption and a thumbnail are burned in, and a cyst is black."""
    ijk_to_ras = np.diag([1.5, 1.5, 1.5, 1])
    ijk_to_ras[:3, 3] = 20, 10, -40
    grid = Volume(np.zeros((56, 72, 84)), ijk_to_ras)
    points = centres_of(grid)
    lateral, depth, sweep = np.moveaxis(points - (83, 0, 1), -1, 0)
    fan = (np.abs(lateral) < 0.6 * depth) & (np.abs(sweep) < 0.35 * depth) & (depth > 14)
    fan &= np.sqrt(lateral**2 + depth**2 + sweep**2) < 110
    us_to_ct = similarity([0.2, 1.4, 0.3] if side == "R" else [-1.9, 0.3, -2.0], scale)
    us_to_ct[:3, 3] = CENTRES_RAS[side] - us_to_ct[:3, :3] @ (83, 62, 1)
    kidney = in_kidney(transform_points(us_to_ct, points), side) & fan
    greys = (np.random.default_rng(0).integers(30, 90, fan.shape) * np.where(kidney, 1, 2) * fan).astype(np.uint8)
    greys[np.linalg.norm(points - (90, 62, 1), axis=-1) < 7] = 0
    greys[:, 2:14, 1:13] = 180
    greys[:, 20, 2:26] = greys[:, 14:24, 6] = greys[:, 3:8, 70:82:3] = 254
    ct_points = CENTRES_RAS[side] + OFFSETS_MM
    us_points = transform_points(np.linalg.inv(us_to_ct), ct_points)
    return Scan(grid.with_array(greys), grid.with_array(kidney), fan, us_to_ct, us_points, ct_points)


def save_nifti(volume, path, value_type=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(volume.array.T.astype(value_type or volume.array.dtype), volume.ijk_to_ras), path)


def with_round_off(mask):
    """As TRUSTED stores its masks: nothing is quite 0 or 1."""
    return mask.with_array(np.where(mask.array, 0.99999, 1e-7))
