"""Arrays of label values."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sonosynth.errors import InputError
from sonosynth.images.volume import Box, Volume, bounding_box, relative_box, span
from sonosynth.images.volume_file import VolumeFile

MAX_LABEL_VALUE = 65535
MAX_LABELS = 1000
_BLOCK_WORDS = 2**17
_ONE_VOXEL = (slice(0, 1),) * 3
_SPARSE_BELOW_SHARE = 0.25
_WHOLE_WITHIN = 0.01  # NIfTI writers that scale to fit a type leave such errors


def checked_labels(array: np.ndarray, source: str) -> tuple[np.ndarray, list[int]]:
    """The array as uint8 or uint16, and its values but 0. `source` opens any message."""
    not_labels = f"{source} is not a label map"
    found = np.empty(0, array.dtype)
    for candidates in _changed_voxels(array):
        found = np.union1d(found, candidates)
        if found[0] < -_WHOLE_WITHIN:
            raise InputError(f"{not_labels} (it has negative values): if it is a CT, give it as the CT.")
        if len(found) > MAX_LABELS + 1:
            raise InputError(f"{not_labels} (it has over {MAX_LABELS} different values): give a segmentation.")
    whole = np.rint(found.astype(float))
    if not np.abs(found - whole).max() <= _WHOLE_WITHIN:
        raise InputError(f"{not_labels} (it has fractions): threshold it, or resample it by nearest neighbour.")
    if whole[-1] > MAX_LABEL_VALUE:
        raise InputError(f"{source} has the label {whole[-1]:.0f}: renumber its labels from 1 to {MAX_LABEL_VALUE}.")
    values = [int(value) for value in np.unique(whole) if value]
    narrow = np.min_scalar_type(int(whole[-1]))
    if array.dtype.kind == "f":
        return np.rint(array, out=np.empty(array.shape, narrow), casting="unsafe"), values
    return np.ascontiguousarray(array, narrow), values


def _changed_voxels(array: np.ndarray) -> Iterator[np.ndarray]:
    """A small part of the voxels that has every value: labels seldom change from one to the next."""
    flat = array.reshape(-1)
    whole_words = len(flat) - len(flat) % 8
    row_words = max(array.shape[2] * array.itemsize // 8, 1)
    words = flat[:whole_words].view(np.uint64)
    yield np.concatenate([words[:row_words].view(array.dtype), flat[whole_words:]])
    for start in range(row_words, len(words), _BLOCK_WORDS):
        block = words[start : start + _BLOCK_WORDS]
        changed = block[block != words[start - row_words :][: len(block)]].view(array.dtype)
        yield np.concatenate([changed[:1], changed[1:][changed[1:] != changed[:-1]]])


def cropped_if_sparse(layer: Volume) -> Volume:
    """A copy of the filled part where that is small, as with a lesion; otherwise the layer itself."""
    filled = layer.crop(bounding_box(layer.array) or _ONE_VOXEL)
    return filled.with_array(filled.array.copy()) if _is_sparse(filled, layer) else layer


def separate_layers(file: VolumeFile) -> Iterator[Volume]:
    """A file's layers. Of several, only the filled part of each slice is copied, and sparse layers are cropped."""
    if file.shape[3] == 1:
        yield Volume(file.read_array()[..., 0], file.ijk_to_ras)
        return
    patches: list[list[tuple[Box, np.ndarray]]] = [[] for _ in range(file.shape[3])]
    for k, plane in enumerate((file.stream_slices or file.read_array)()):
        # One pass in memory order finds every layer's columns; searching each layer alone would stride.
        filled = np.asarray(plane.max(axis=0) != 0 if plane.dtype.kind == "u" else plane.any(axis=0))
        for number in np.flatnonzero(filled.any(axis=0)).tolist():
            columns = span(filled[:, number])
            strip = np.ascontiguousarray(plane[:, columns, number])
            rows = span(strip.any(axis=1))
            patches[number].append(((slice(k, k + 1), rows, columns), strip[rows]))
    whole = Volume(np.broadcast_to(plane.dtype.type(0), file.shape[:3]), file.ijk_to_ras)
    while patches:
        yield _assembled(patches.pop(0), whole)


def _assembled(patches: list[tuple[Box, np.ndarray]], whole: Volume) -> Volume:
    sides = zip(*([box for box, _ in patches] or [_ONE_VOXEL]), strict=True)
    filled = tuple(slice(min(side.start for side in each), max(side.stop for side in each)) for each in sides)
    kept = filled if _is_sparse(whole.crop(filled), whole) else tuple(slice(0, size) for size in whole.array.shape)
    array = np.zeros(whole.array[kept].shape, whole.array.dtype)
    for box, values in patches:
        array[relative_box(box, kept)] = values
    return whole.crop(kept).with_array(array)


def _is_sparse(filled: Volume, layer: Volume) -> bool:
    return filled.array.size < _SPARSE_BELOW_SHARE * layer.array.size
