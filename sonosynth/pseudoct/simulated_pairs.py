"""A registered pair from a CT alone: a simulated sweep through a kidney, and the CT that it was made from."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from sonosynth.acoustics.settings import ScanSettings
from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.errors import InputError
from sonosynth.images.volume import Box, Volume, grow_box, transform_points
from sonosynth.probe.geometry import Probe
from sonosynth.pseudoct.cropping import MARGIN_VOXELS
from sonosynth.pseudoct.normalising import AIR_HU
from sonosynth.pseudoct.preparation import PreparedPair, prepare_pair
from sonosynth.scanning.simulator import Simulator
from sonosynth.scanning.windows import Aims, try_aims, unit

_AIMS_PER_VIEW = 32
_TRANSVERSE_SHARE = 0.2
_LEVER_MM = 40.0  # how far from the centre a typical voxel of a kidney's crop lies


def ellipsoid_points(bounds_ras: ArrayLike) -> np.ndarray:
    """Points on the ellipsoid in a box (2x3), which stands in for a kidney that has no mask."""
    low, high = np.asarray(bounds_ras, float)
    return (low + high) / 2 + unit(np.random.default_rng(0).normal(size=(500, 3))) * (high - low) / 2


def random_view_of(anatomy: Anatomy, point_ras: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A good window on a point, but seldom the best: ribs and gas often cast their shadows."""
    for _ in range(8):
        angles = rng.uniform(0, 2 * np.pi, _AIMS_PER_VIEW)
        outwards = np.column_stack([np.cos(angles), np.sin(angles), rng.normal(-0.1, 0.3, _AIMS_PER_VIEW)])
        marker = np.array([0, 0, rng.random() > _TRANSVERSE_SHARE]) + rng.uniform(-0.4, 0.4, 3)
        aims = Aims(np.tile(point_ras, (_AIMS_PER_VIEW, 1)), outwards, np.tile(marker, (_AIMS_PER_VIEW, 1)))
        windows = try_aims(anatomy, aims, ())
        clarity = windows.quality * windows.reach
        if clarity.max() > 0.005:
            return windows.poses[(clarity * rng.lognormal(0, 0.6, _AIMS_PER_VIEW)).argmax()]
    raise InputError("There is no skin from which the kidney can be seen: check its box, or leave the case out.")


def random_scanner(anatomy: Anatomy, rng: np.random.Generator) -> Simulator:
    probe = Probe(
        radius_mm=rng.uniform(40, 65),
        fan_deg=rng.uniform(58, 75),
        depth_mm=rng.uniform(140, 180),
        frequency_mhz=rng.uniform(2.8, 4.5),
        focus_mm=rng.uniform(50, 110),
    )
    settings = ScanSettings(rng.uniform(-6, 6), tuple(rng.uniform(-3, 3, 4)), rng.uniform(48, 75))
    return Simulator(anatomy, seed=int(rng.integers(2**31)), probe=probe, settings=settings)


def misregistration(centre_ras: np.ndarray, error_mm: float, rng: np.random.Generator) -> np.ndarray:
    """A rigid motion that moves the points of a kidney by `error_mm`, as a root mean square over many draws."""
    motion = np.eye(4)
    motion[:3, :3] = Rotation.from_rotvec(rng.normal(0, error_mm / 8**0.5 / _LEVER_MM, 3)).as_matrix()
    motion[:3, 3] = centre_ras - motion[:3, :3] @ centre_ras + rng.normal(0, error_mm / 2, 3)
    return motion


def box_of_points(us: Volume, points_ras: np.ndarray) -> Box:
    """The paper's crop, for a kidney that is given as points."""
    points_ijk = transform_points(us.ras_to_ijk, points_ras)
    box = Volume(us.array, np.eye(4)).box_around([points_ijk.min(axis=0), points_ijk.max(axis=0)])
    return grow_box(box, MARGIN_VOXELS, us.array.shape)


def simulated_pair(sweep: Volume, ct: Volume, box: Box, us_to_ct: np.ndarray) -> PreparedPair:
    """One block of a sweep with its CT. What lies beyond the CT's ends is left out of the field of view."""
    us = sweep.crop(box)
    near = ct.crop(ct.box_around(us.bounds_ras + np.array([[-30], [30]])))
    # Lifted off the value of air, which then marks where the CT ends.
    near = near.with_array(np.maximum(near.array, AIR_HU + 1))
    pair = prepare_pair(sweep, near, us_to_ct, box=box, fov=us.with_array(us.array > 0))
    seen = pair.ct.array != AIR_HU
    return replace(pair, us=us.with_array(us.array * seen), fov=us.with_array(seen), notes=())
