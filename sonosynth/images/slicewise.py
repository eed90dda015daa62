"""Reading 3D ultrasounds and their masks slice by slice: stored as floats, one can take 5 GB."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from sonosynth.errors import InputError
from sonosynth.images.nifti_files import nifti_planes
from sonosynth.images.reading import NIFTI_ENDINGS, open_volume, read_scalars
from sonosynth.images.segment_fields import segments_in_fields
from sonosynth.images.volume import Volume, bounding_box
from sonosynth.images.volume_file import VolumeFile


def read_ultrasound(path: str | Path) -> Volume:
    """A 3D ultrasound. NIfTI that holds 8-bit grey levels in a wider type comes as uint8."""
    file = open_volume(path)
    if "Segment0_ID" in file.fields:
        raise InputError(f"{path} is a segmentation, not an ultrasound: give it as the mask.")
    us = (_as_eight_bit(file) if file.value_bytes > 1 and _is_streamed(file) else None) or read_scalars(file)
    if us.array.dtype.kind != "u" and us.array.min() < -0.25 * us.array.max():
        raise InputError(
            f"{path} has values down to {us.array.min():g}, as a CT has: give a B-mode volume, zero outside its fan."
        )
    return us


def read_mask(path: str | Path, segment: str | None = None) -> Volume:
    """One structure as booleans, cropped to its box. Values are rounded, so a float mask is cut at 0.5.

    If the file holds several, `segment` is the label value of one, or its name in a .seg.nrrd.
    """
    file = open_volume(path)
    value = None
    if segments := segments_in_fields(file.fields, file.shape[3], file.path):
        wanted = (segment or "").strip().casefold()
        chosen = [each for each in segments if wanted in ("", each.name.casefold(), str(each.value))]
        if len(chosen) != 1:
            names = ", ".join(each.name for each in segments[:12])
            raise InputError(f"{path} has the segments {names}: say which one is the kidney, by its name.")
        value, planes = chosen[0].value, iter(file.read_array()[..., chosen[0].layer])
    else:
        if segment is not None and not segment.strip().isdecimal():
            raise InputError(f"{path} has numbers but no names: give the label's value in place of {segment!r}.")
        value = None if segment is None else int(segment)
        planes = nifti_planes(file.path) if _is_streamed(file) else iter(read_scalars(file).array)
    return _gathered(file, planes, value)


def _is_streamed(file: VolumeFile) -> bool:
    return file.path.name.lower().endswith(NIFTI_ENDINGS) and file.shape[3] == 1 and min(file.shape[:3]) > 1


def _as_eight_bit(file: VolumeFile) -> Volume | None:
    array = np.empty(file.shape[:3], np.uint8)
    for index, plane in enumerate(nifti_planes(file.path)):
        with np.errstate(invalid="ignore"):
            array[index] = plane
        if not np.array_equal(array[index], plane):
            return None
    return Volume(array, file.ijk_to_ras)


def _gathered(file: VolumeFile, planes: Iterable[np.ndarray], value: int | None) -> Volume:
    pieces, only = [], value
    for index, plane in enumerate(planes):
        top = plane.max()
        if not np.isfinite(top):
            raise InputError(f"{file.path} holds NaN or infinity: set those voxels to 0.")
        if top <= 0.5:
            continue
        _, rows, columns = bounding_box(plane[None] > 0.5) or ()
        labels = np.rint(plane[rows, columns].astype(np.float32))
        only = int(labels.max()) if only is None else only
        inside = labels == only
        if value is None and np.count_nonzero(inside) != np.count_nonzero(labels):
            raise InputError(f"{file.path} holds more than one label: say which is the kidney, or give its mask alone.")
        if box := bounding_box(inside[None]):
            pieces.append(((index, rows.start + box[1].start, columns.start + box[2].start), inside[None][box].copy()))
    if not pieces:
        lacking = "is empty" if value is None else f"has no voxel with the label {value}"
        raise InputError(f"{file.path} {lacking}: give a mask with the kidney in it.")
    low = np.min([start for start, _ in pieces], axis=0)
    high = np.max([np.add(start, piece.shape) for start, piece in pieces], axis=0)
    array = np.zeros(high - low, bool)
    for start, piece in pieces:
        array[tuple(map(slice, start - low, start - low + piece.shape))] = piece
    whole = Volume(np.broadcast_to(False, file.shape[:3]), file.ijk_to_ras)
    return whole.crop(tuple(map(slice, low.tolist(), high.tolist()))).with_array(array)
