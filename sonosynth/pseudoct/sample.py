"""A case to try registration and pseudo-CT on: the phantom's CT, and a sweep through its right kidney."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sonosynth.anatomy.anatomy import Anatomy
from sonosynth.anatomy.kidneys import renal_sinus
from sonosynth.anatomy.phantom import make_phantom
from sonosynth.images.resampling import resample_nearest
from sonosynth.images.volume import Volume, transform_points
from sonosynth.scanning.simulator import Simulator
from sonosynth.scanning.sweep import sweep_volume

NAMES = ("centre", "upper pole", "lower pole", "lateral border", "medial border", "front", "back")
_SPACING_MM = 1.1  # exactly 1 is the sign of a lost spacing, and draws a warning
_PLACING_ERROR_MM = 0.6  # along each axis


@dataclass(frozen=True, eq=False)
class Sample:
    """The ultrasound lies in its probe's frame, as a scanner's does. `us_to_ct` is the true registration."""

    us: Volume
    ct: Volume
    us_mask: Volume
    ct_mask: Volume
    names: tuple[str, ...]
    us_points_ras: np.ndarray
    ct_points_ras: np.ndarray
    us_to_ct: np.ndarray


def make_sample(seed: int = 0) -> Sample:
    """The shipped model was trained on other phantoms than that of seed 0."""
    phantom = make_phantom(seed)
    simulator = Simulator(Anatomy(phantom.labels, phantom.ct, seed=seed), seed=seed)
    us_to_ct = simulator.standard_view("right-kidney")
    sweep, ct_to_us = sweep_volume(simulator, us_to_ct, spacing_mm=_SPACING_MM), np.linalg.inv(us_to_ct)
    segment = next(each for each in phantom.labels.segments if each.name == "kidney_right")
    layer = phantom.labels.layers[segment.layer]
    kidney = layer.with_array(layer.array == segment.value)
    ct_mask = kidney.with_array(kidney.array | renal_sinus(kidney).array)
    us = Volume(sweep.array, (ct_to_us @ sweep.ijk_to_ras).round(9))
    us_mask = us.with_array(resample_nearest(ct_mask, sweep).array & (us.array > 0))
    points_ras = _landmarks(sweep.with_array(us_mask.array).points_ras())
    errors_mm = np.random.default_rng(seed).normal(0, _PLACING_ERROR_MM, (2, *points_ras.shape))
    us_points_ras = transform_points(ct_to_us, points_ras) + errors_mm[0]
    return Sample(us, phantom.ct, us_mask, ct_mask, NAMES, us_points_ras, points_ras + errors_mm[1], us_to_ct)


def _landmarks(kidney_ras: np.ndarray) -> np.ndarray:
    """The centre, and the ends towards the head, the right and the front and their opposites."""
    centre_ras = kidney_ras.mean(axis=0)
    long_axis = np.linalg.eigh(np.cov(kidney_ras.T))[1][:, -1]
    axes, signs = np.linalg.qr(np.column_stack([long_axis * np.sign(long_axis[2]), [1, 0, 0], [0, 1, 0]]))
    reaches_mm = ((kidney_ras - centre_ras) @ (axes * np.sign(signs.diagonal()))).T
    ends = [kidney_ras[side > side.max() - 2].mean(axis=0) for reach in reaches_mm for side in (reach, -reach)]
    return np.array([centre_ras, *ends])
