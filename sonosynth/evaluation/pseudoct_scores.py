"""PSNR and SSIM of a pseudo-CT against the real one, and what a method scores that knows no anatomy. Needs no torch."""

from __future__ import annotations

import math

import numpy as np
from scipy import ndimage

from sonosynth.errors import InputError
from sonosynth.evaluation.pair_metrics import ssim_map
from sonosynth.images.volume import Volume, bounding_box
from sonosynth.pseudoct.normalising import AIR_HU, CT_WINDOW_HU, normalise_ct, normalise_us

_WINDOW_VOXELS = 11
_SLAB_VOXELS = 4_000_000
_GREY_LEVELS = 256


def compare(pseudo_hu: Volume, ct_hu: Volume, field_of_view: np.ndarray | None = None) -> dict[str, float]:
    """`psnr_db` and `ssim` inside the field of view, which by default is where the pseudo-CT is not air.

    `crop_psnr_db` and `crop_ssim` are over the box around it, with both volumes zero outside it, as in the paper.
    Those zeros flatter. SSIM is NaN if no 11-voxel window fits.
    """
    seen = _seen(pseudo_hu, ct_hu, field_of_view)
    box = bounding_box(seen) or ()
    seen = seen[box]
    made, real = (normalise_ct(volume.array[box]) * seen for volume in (pseudo_hu, ct_hu))
    errors = made - real
    return {"psnr_db": _psnr_db(errors[seen]), "crop_psnr_db": _psnr_db(errors), **_ssims(made, real, seen)}


def baselines(us: Volume, ct_hu: Volume, field_of_view: np.ndarray) -> dict[str, float]:
    """The PSNR of the best constant, and of the best table from grey to HU, inside the field of view.

    Both are fitted to this very CT, so no constant and no voxel-wise mapping can do better.
    """
    real = normalise_ct(ct_hu.array[field_of_view]).astype(float)
    greys = us.array[field_of_view]
    if greys.dtype != np.uint8:
        greys = np.rint(normalise_us(us.array, field_of_view)[field_of_view] * (_GREY_LEVELS - 1)).astype(np.uint8)
    table = np.bincount(greys, real) / np.maximum(np.bincount(greys), 1)
    return {"constant_psnr_db": _psnr_db(real - real.mean()), "voxelwise_psnr_db": _psnr_db(real - table[greys])}


def difference(pseudo_hu: Volume, ct_hu: Volume) -> Volume:
    """The pseudo-CT less the real one, both within the window; 0 outside the field of view."""
    seen = _seen(pseudo_hu, ct_hu, None)
    array = np.zeros(seen.shape, np.int16)
    array[seen] = np.rint(pseudo_hu.array[seen].clip(*CT_WINDOW_HU) - ct_hu.array[seen].clip(*CT_WINDOW_HU))
    return pseudo_hu.with_array(array)


def _seen(pseudo_hu: Volume, ct_hu: Volume, field_of_view: np.ndarray | None) -> np.ndarray:
    if pseudo_hu.array.shape != ct_hu.array.shape or not np.allclose(pseudo_hu.ijk_to_ras, ct_hu.ijk_to_ras, atol=0.01):
        raise InputError("The pseudo-CT and the CT lie on different grids: prepare the pair first.")
    seen = pseudo_hu.array > AIR_HU if field_of_view is None else field_of_view
    if not seen.any():
        raise InputError("The pseudo-CT's field of view is empty: put the mask or ROI inside the fan.")
    return seen


def _psnr_db(errors: np.ndarray) -> float:
    """Identical volumes score as if one voxel were one HU off."""
    least = 1 / (errors.size * (CT_WINDOW_HU[1] - CT_WINDOW_HU[0]) ** 2)
    return -10 * math.log10(max(float(np.mean(errors**2, dtype=float)), least))


def _ssims(made: np.ndarray, real: np.ndarray, seen: np.ndarray) -> dict[str, float]:
    """A window that reaches outside the field of view would match by its edge alone, so `ssim` leaves those out."""
    if min(seen.shape) < _WINDOW_VOXELS:
        return {"ssim": math.nan, "crop_ssim": math.nan}
    rim = _WINDOW_VOXELS // 2
    inside = ndimage.minimum_filter(seen, _WINDOW_VOXELS)[(slice(rim, -rim),) * 3]
    total = total_inside = 0.0
    thickness = max(_SLAB_VOXELS // seen[0].size, 2 * _WINDOW_VOXELS)
    for start in range(0, len(inside), thickness):
        slab = slice(start, start + thickness + 2 * rim)
        values = ssim_map(255 * made[slab], 255 * real[slab])
        total += float(values.sum())
        total_inside += float(values[inside[start : start + thickness]].sum())
    count = int(np.count_nonzero(inside))
    return {"ssim": total_inside / count if count else math.nan, "crop_ssim": total / inside.size}
