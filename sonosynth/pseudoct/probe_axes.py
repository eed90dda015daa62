"""Which way a volume's beams run, and the volume turned so that i, j, k are the lateral, depth and sweep axes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from sonosynth.errors import InputError
from sonosynth.images.volume import Volume, bounding_box
from sonosynth.pseudoct.field_of_view import field_of_view

DEPTH_AXES = ("+i", "-i", "+j", "-j", "+k", "-k")
USUAL_DEPTH_AXIS = "+j"

_SURVEY_MM = 3.0
_MOST_FAN_ON_A_FACE = 0.35
_LEAST_SKEW = 0.18  # a convex probe's sweep has 0.4 to 0.7
_TEXTURE_VOXELS = 128
_LEAST_ANISOTROPY = 1.1


@dataclass(frozen=True)
class DepthAxis:
    """`name` is the array axis that runs away from the probe, and `evidence` says how that is known."""

    name: str
    evidence: str


def find_depth_axis(us: Volume) -> DepthAxis:
    if name := _from_fan(us):
        return DepthAxis(name, "from the fan's shape")
    if name := _from_speckle(us):
        return DepthAxis(name, "from the speckle")
    return DepthAxis(USUAL_DEPTH_AXIS, "assumed: neither the fan's shape nor the speckle shows it")


def depth_axis_of_pair(details: Mapping[str, Any], us: Volume) -> str:
    """What a pair's record says, which was found before the fan was cropped away; or else what its crop shows."""
    return str(details.get("depth_axis") or find_depth_axis(us).name)


def along_probe_axes(volume: Volume, depth_axis: str) -> Volume:
    """A view of the same voxels, which is the same however they were stored.

    A volume does not tell its lateral axis from its sweep axis. The longer is taken, as a kidney is scanned lengthwise.
    """
    if depth_axis not in DEPTH_AXES:
        raise InputError(f"The depth axis is {depth_axis!r}: give one of {', '.join(DEPTH_AXES)}.")
    depth, steps_ras = "ijk".index(depth_axis[1]), volume.ijk_to_ras[:3, :3].T
    leading = np.abs(steps_ras).round(4).argmax(axis=1)
    sizes_mm = volume.size_mm.round(2)
    sweep, lateral = sorted({0, 1, 2} - {depth}, key=lambda axis: (sizes_mm[axis], leading[axis]))
    backwards = steps_ras[range(3), leading] < 0
    backwards[depth] = depth_axis[0] == "-"
    order = [lateral, depth, sweep]
    new_to_old = np.eye(4)[:, [*order, 3]]
    for axis in np.flatnonzero(backwards):
        new_to_old[axis] *= -1
        new_to_old[axis, 3] = volume.array.shape[2 - axis] - 1
    array = np.flip(volume.array, tuple(2 - np.flatnonzero(backwards))).transpose([2 - axis for axis in order[::-1]])
    return Volume(array, volume.ijk_to_ras @ new_to_old)


def _from_fan(us: Volume) -> str | None:
    """A whole fan tapers towards the probe. One that a crop has cut may taper any way."""
    strides = np.maximum(np.rint(_SURVEY_MM / us.spacing_mm), 1).astype(int)
    survey = Volume(us.array[:: strides[2], :: strides[1], :: strides[0]], us.ijk_to_ras * [*strides, 1])
    fan = field_of_view(survey).array
    if sum(fan.take(end, axis).mean() > _MOST_FAN_ON_A_FACE for axis in range(3) for end in (0, -1)) > 1:
        return None
    offsets = np.argwhere(fan)[:, ::-1].astype(float)
    offsets -= offsets.mean(axis=0)
    skews = (offsets**3).mean(axis=0) / (offsets.var(axis=0) + 1e-9) ** 1.5
    axis = int(np.abs(skews).argmax())
    return "+-"[int(skews[axis] > 0)] + "ijk"[axis] if abs(skews[axis]) > _LEAST_SKEW else None


def _from_speckle(us: Volume) -> str | None:
    """Speckle is finest along the beams, and the beams spread out with depth."""
    filled = bounding_box(us.array > 0)
    if filled is None:
        return None
    reach = np.ceil(_TEXTURE_VOXELS / 2 * max(us.spacing_mm.min(), 0.6) / us.spacing_mm[::-1]).astype(int)
    middles = [(side.start + side.stop) // 2 for side in filled]
    block = us.crop(tuple(slice(max(mid - by, 0), mid + by) for mid, by in zip(middles, reach, strict=True)))
    inside = ndimage.minimum_filter(block.array > 0, 5, mode="constant")
    if np.count_nonzero(inside) < 1000:
        return None
    greys = block.array.astype(np.float32)
    greys -= ndimage.uniform_filter(greys, 3)
    slopes = np.array([slope[inside] for slope in np.gradient(greys, *block.spacing_mm[::-1])[::-1]])
    slopes /= np.linalg.norm(slopes, axis=0) + 1e-6
    shares = (slopes**2).mean(axis=1)
    axis = int(shares.argmax())
    if shares[axis] <= _LEAST_ANISOTROPY * np.sort(shares)[1]:
        return None
    offsets = (np.argwhere(inside)[:, ::-1] * block.spacing_mm).T
    offsets -= offsets.mean(axis=1, keepdims=True)
    spread = (slopes[axis] * np.delete(slopes * offsets, axis, axis=0)).sum(axis=0).mean()
    return "+-"[int(spread < 0)] + "ijk"[axis]
