"""The echo across a surface, tabulated for each pair of tissues, each blur by the pulse and each depth.

One look-up then gives smooth boundaries, walls thinner than a voxel, partial volume and the surface's reflection.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from sonosynth.acoustics.beam import gaussian_weights
from sonosynth.acoustics.tissue_table import PER_DB, column, reflected_share
from sonosynth.anatomy.linings import BLOOD, TISSUE_COUNT, pair_numbers, tissues_at_depth
from sonosynth.anatomy.tissues import BOWEL, Tissue

T = Tissue

ECHO_PER_REFLECTED_SHARE = 1500.0
"""A perfect mirror's echo against the liver's, at the pulse length of a 3.5 MHz probe."""

_BLUR_STEP_MM = 0.2
_BLUR_LEVELS = 8
_STEPS_PER_MM = 8
_DEPTHS_MM = (np.arange(-28, 44) + 0.5) / _STEPS_PER_MM
_REFERENCE_BLUR_MM = 0.5
_MOST_REFLECTED = 0.45  # gas and lung are rough, and send the rest of what they reflect elsewhere
_MIXING_POWER = 0.15  # mixing echoes by their power would let every bright tissue swell into its neighbour
_HALO_MM, _HALO_DB = 4.2, -7.0
_SUBMUCOSA_DB = 11.0
_SEAMLESS = (T.AIR, T.UNSCANNED)


@dataclass(frozen=True, eq=False)
class SurfaceProfiles:
    log_scatter: np.ndarray
    reflection: np.ndarray

    @staticmethod
    def index(inner: np.ndarray, outer: np.ndarray, blur_mm: np.ndarray, depth_mm: np.ndarray) -> np.ndarray:
        """Where to read both tables. `blur_mm` is overwritten."""
        blur_mm *= np.float32(1 / _BLUR_STEP_MM)
        blur_mm -= np.float32(1)
        index = np.rint(blur_mm.clip(0, _BLUR_LEVELS - 1, out=blur_mm), out=blur_mm)
        index += pair_numbers(inner, outer) * np.float32(_BLUR_LEVELS)
        index *= np.float32(len(_DEPTHS_MM))
        steps = depth_mm * np.float32(_STEPS_PER_MM)
        steps += np.float32(0.5 - _DEPTHS_MM[0] * _STEPS_PER_MM)
        index += steps.clip(0, len(_DEPTHS_MM) - 1, out=steps)
        return index.astype(np.int32).astype(np.intp)


@cache
def surface_profiles(walls: bool) -> SurfaceProfiles:
    inner, outer = np.indices((TISSUE_COUNT, TISSUE_COUNT), np.uint8).reshape(2, -1, 1)
    layers = tissues_at_depth(inner, outer, _DEPTHS_MM, walls=walls)
    scatter_db = column("scatter_db")[layers]
    halo = (inner == T.TUMOR_WITH_HALO) & (outer != inner) & (_DEPTHS_MM > 0) & (_DEPTHS_MM < _HALO_MM)
    scatter_db[halo] = _HALO_DB
    gut_wall = np.isin(inner, BOWEL) & (_DEPTHS_MM > 0) & (layers != inner)
    through_wall = gut_wall.cumsum(axis=1) / np.maximum(gut_wall.sum(axis=1, keepdims=True), 1)
    scatter_db[gut_wall & (np.abs(through_wall - 0.58) < 0.14)] += _SUBMUCOSA_DB

    impedances = column("impedance_mrayl")[layers]
    shares = np.zeros_like(impedances)
    shares[:, 1:] = reflected_share(impedances[:, 1:], impedances[:, :-1])
    capsules = column("capsule")
    shares[:, np.searchsorted(_DEPTHS_MM, 0)] += (
        np.maximum(capsules[inner], capsules[outer] / 2)
        * ((inner != outer) & ~(np.isin(inner, BLOOD) & np.isin(outer, BLOOD)))
    )[:, 0]
    shares = np.minimum(shares, _MOST_REFLECTED) * ~(np.isin(inner, _SEAMLESS) | np.isin(outer, _SEAMLESS))
    # The probe's gel takes the place of the air.
    scatter_db[(outer == T.AIR) & (inner != T.AIR) & (_DEPTHS_MM < 0)] = column("scatter_db")[T.SKIN]

    blurs = np.hstack(
        [gaussian_weights(_DEPTHS_MM, _DEPTHS_MM, _BLUR_STEP_MM * (level + 1)) for level in range(_BLUR_LEVELS)]
    )
    log_scatter = np.log(np.exp(scatter_db * np.float32(PER_DB * _MIXING_POWER)) @ blurs) / np.float32(_MIXING_POWER)
    to_peak = ECHO_PER_REFLECTED_SHARE * np.sqrt(2 * np.pi) * _REFERENCE_BLUR_MM * _STEPS_PER_MM
    reflection = (shares * np.float32(to_peak) @ blurs).reshape(-1, len(_DEPTHS_MM))
    reflection[:, [0, -1]] = 0  # the ends stand for everything farther away
    return SurfaceProfiles(log_scatter.ravel(), reflection.ravel())
