"""Another number of voxels over the same block of the patient."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from sonosynth.errors import InputError
from sonosynth.images.volume import Volume
from sonosynth.pseudoct.normalising import AIR_HU
from sonosynth.pseudoct.preparation import MAX_CROP_VOXELS, PreparedPair

PAPER_SHAPE = (128, 128, 256)
"""k, j, i. In TRUSTED, i is the probe's lateral axis, along which the kidney lies."""


def shape_at(volume: Volume, spacing_mm: ArrayLike) -> tuple[int, ...]:
    """The k, j, i shape whose voxels come nearest to a spacing (one number, or i, j, k)."""
    sizes = np.rint(np.array(volume.array.shape[::-1]) * volume.spacing_mm / spacing_mm)
    return tuple(max(int(size), 1) for size in sizes[::-1])


def resize(volume: Volume, shape_kji: Sequence[int]) -> Volume:
    """Linear, averaging where it shrinks so that speckle does not alias. The type and the outer faces are kept."""
    if min(shape_kji) < 1 or math.prod(shape_kji) > max(MAX_CROP_VOXELS, volume.array.size):
        sizes = " x ".join(map(str, shape_kji[::-1]))
        raise InputError(f"A volume cannot be resized to {sizes} voxels: ask for 1 to {MAX_CROP_VOXELS:,} in all.")
    steps = np.divide(volume.array.shape, shape_kji)
    array = volume.array
    for axis in np.argsort(-steps, kind="stable").tolist():  # the axis that shrinks most leaves least to do
        if steps[axis] != 1:
            rows = np.moveaxis(array, axis, 0).astype(np.float32, order="C", copy=False)
            mixed = _weights(len(rows), shape_kji[axis]) @ rows.reshape(len(rows), -1)
            array = np.moveaxis(mixed.reshape(-1, *rows.shape[1:]), 0, axis)
    kind = volume.array.dtype.kind
    if array is not volume.array and kind != "f":
        array = array >= 0.5 if kind == "b" else np.rint(array)
    new_to_old = np.diag([*steps[::-1], 1.0])
    new_to_old[:3, 3] = (steps[::-1] - 1) / 2
    return Volume(np.ascontiguousarray(array, volume.array.dtype), volume.ijk_to_ras @ new_to_old)


def resize_pair(pair: PreparedPair, shape_kji: Sequence[int]) -> PreparedPair:
    """Only voxels in the field of view are averaged, so the air around it leaves no dark rim."""
    share = resize(pair.fov.with_array(pair.fov.array.astype(np.float32)), shape_kji)
    seen = share.array >= 0.5

    def inside(volume: Volume, outside: int) -> Volume:
        total = resize(volume.with_array(volume.array.astype(np.float32) * pair.fov.array), shape_kji).array
        mean = np.where(seen, total / np.maximum(share.array, 0.5), outside)
        return share.with_array((mean if volume.array.dtype.kind == "f" else np.rint(mean)).astype(volume.array.dtype))

    return replace(
        pair,
        us=inside(pair.us, 0),
        ct=inside(pair.ct, AIR_HU),
        fov=share.with_array(seen),
        us_mask=pair.us_mask and resize(pair.us_mask, shape_kji),
        ct_mask=pair.ct_mask and resize(pair.ct_mask, shape_kji),
    )


def _weights(old: int, new: int) -> sparse.csr_array:
    step = old / new
    distances = np.abs((np.arange(new)[:, None] + 0.5) * step - 0.5 - np.arange(old))
    weights = np.maximum(1 - distances / max(step, 1), 0)
    return sparse.csr_array((weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))
