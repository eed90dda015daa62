"""Where an ultrasound volume holds echoes."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from sonosynth.errors import InputError
from sonosynth.images.volume import Box, Volume

_SURVEY_MM = 1.5
_MOST_SURVEY_SAMPLES = 256
_THINNEST_MM = 6.0
"""Letters, scale bars and the lines that join them to the fan are thinner than this."""
_STROKE_MM = 1.2
_BY_OVERLAY, _RIM, _DEEP = 1, 2, 3


def field_of_view(us: Volume, box: Box | None = None) -> Volume:
    """The voxels above zero, less what is burned in outside the fan, with voids filled. Booleans on `us.crop(box)`.

    The fan is found in a coarse survey of the whole volume, since a crop can neither tell the fan from a thumbnail
    nor see that a void which it cuts is closed. Only the fan's rim is then decided voxel by voxel.
    """
    box = box or tuple(slice(0, size) for size in us.array.shape)
    spacing_mm, shape = us.spacing_mm[::-1], np.array(us.array.shape)
    strides = np.maximum(np.floor(_SURVEY_MM / spacing_mm + 0.501), np.ceil(shape / _MOST_SURVEY_SAMPLES))
    strides = np.clip(strides, 1, np.maximum(shape // 8, 1)).astype(int)
    zones = _zones(us.array[tuple(slice(stride // 2, None, stride) for stride in strides)] > 0, strides * spacing_mm)
    for axis, (side, stride) in enumerate(zip(box, strides, strict=True)):
        zones = zones.take(np.arange(side.start, side.stop) // stride, axis, mode="clip")
    crop = us.crop(box)
    seen = _filled((zones == _DEEP) | ((zones > 0) & (crop.array > 0)))
    # The survey is too coarse to part the fan from the strokes of a caption that comes close to it.
    widths = 2 * np.ceil(_STROKE_MM / 2 / spacing_mm - 0.01).clip(1, 4).astype(int) + 1
    return crop.with_array(seen & ((zones >= _RIM) | _opened(seen, widths)))


def largest_component(mask: np.ndarray) -> np.ndarray:
    labels, count = ndimage.label(mask)
    return mask if count < 2 else labels == np.bincount(labels[mask]).argmax()


def _zones(echoes: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """For each sample: 0 far from the fan, or else `_DEEP` in it, on its `_RIM`, or on its rim `_BY_OVERLAY`."""
    # Dark speckle is zero too, and would make the opening eat the fan.
    solid = _filled(echoes | ndimage.minimum_filter(ndimage.maximum_filter(echoes, 3), 3, mode="constant"))
    widths = 2 * np.clip(np.rint(_THINNEST_MM / 2 / spacing_mm), 1, 8).astype(int) + 1
    core = largest_component(ndimage.minimum_filter(solid, widths))
    if not core.any():
        raise InputError(
            f"The ultrasound has no field of view (no region above zero is {_THINNEST_MM:g} mm thick): give a 3D "
            "B-mode volume that is zero outside its fan, with its true spacing."
        )
    # Growing further than the erosion took gives the fan its sharp edges back.
    fan = solid & ndimage.maximum_filter(core, widths + 4)
    zones = np.where(ndimage.maximum_filter(echoes & ~fan, 11), np.uint8(_BY_OVERLAY), np.uint8(_RIM))
    zones *= ndimage.maximum_filter(fan, 5)
    zones[ndimage.minimum_filter(fan, 3) & ((zones == _RIM) | ndimage.maximum_filter(core, widths - 2))] = _DEEP
    return zones


def _opened(mask: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """By a box, with the faces continued outwards. Shifted views are many times quicker than scipy's filters."""
    mask = np.pad(mask, [(width - 1, width - 1) for width in widths], "edge")
    for combine in (np.logical_and, np.logical_or):
        for axis, width in enumerate(widths):
            rows = np.moveaxis(mask, axis, 0)
            for _ in range(width - 1):
                rows = combine(rows[1:], rows[:-1])
            mask = np.moveaxis(rows, 0, axis)
    return mask


def _filled(mask: np.ndarray) -> np.ndarray:
    """One labelling pass, where `binary_fill_holes` dilates until nothing changes."""
    if mask.all():
        return mask
    labels, count = ndimage.label(~mask)
    enclosed = np.ones(count + 1, bool)
    for axis in range(3):
        enclosed[labels.take([0, -1], axis)] = False
    enclosed[0] = True
    return mask if enclosed.sum() == 1 else np.stack([enclosed[plane] for plane in labels])
