"""Moving an aneurysm's neighbours out of its way, and the record that lets them move back exactly."""

from __future__ import annotations

import base64
import json
import math
import zlib
from dataclasses import dataclass, replace

import numpy as np

from sonosynth.anatomy.naming import tissue_of
from sonosynth.anatomy.tissues import Tissue
from sonosynth.editing.grids import edited, is_one_of, lattice_over, segments_of
from sonosynth.editing.skeleton import SKELETON
from sonosynth.editing.warping import Displacement, moved_labels
from sonosynth.errors import InputError
from sonosynth.images.resampling import resample_nearest
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume, bounding_box, transform_points

PUSHED_TAG = "SonoSynth.Pushed"
"""On an aneurysm: the voxels that it changed in other segments. Its version is that of the lesion's tag."""

_UNMOVED = (*SKELETON, Tissue.AORTA, Tissue.ANEURYSM, Tissue.THROMBUS)
_LARGEST_RECORD_BYTES = 400_000_000


@dataclass(frozen=True, eq=False)
class _Change:
    """One layer's changed voxels, and their places in `segments` before and after (2 x n), counted from 1."""

    segments: list[tuple[str, int]]
    where: Volume
    places: np.ndarray
    extent_ras: list[list[float]]  # the layer's corner voxels, before it grew to hold what was pushed out of it

    def sides(self) -> list[Volume]:
        """The places before and after as volumes, which are 0 where nothing changed."""
        sides = np.zeros((2, *self.where.array.shape), np.uint16)
        for side, places in zip(sides, self.places, strict=True):
            side[self.where.array] = places
        return [self.where.with_array(side) for side in sides]


def push_aside(segmentation: Segmentation, push: Displacement, sac: Volume) -> tuple[Segmentation, str]:
    """The segmentation with its soft tissue displaced and none left in the sac, and the text of PUSHED_TAG."""
    layers, changes = list(segmentation.layers), []
    for number, layer in enumerate(layers):
        fixed, outlines = (
            [segment.value for segment in segments_of(segmentation, tissues) if segment.layer == number]
            for tissues in (_UNMOVED, [Tissue.BODY])
        )
        if (part := moved_labels(layer, push, fixed)) is None:
            continue
        box = part.box_around(sac.bounds_ras)
        if (block := part.crop(box)).array.size:
            in_sac = resample_nearest(sac, block).array > 0
            block.array[in_sac] *= is_one_of(block.array[in_sac], fixed + outlines)
        old = resample_nearest(layer, part).array
        differs = old != part.array
        if (changed := bounding_box(differs)) is None:
            continue
        part = part.crop(changed)
        layers[number] = edited(layer, part)
        where = part.with_array(differs[changed])
        values = np.stack([old[changed][where.array], part.array[where.array]])
        present = np.flatnonzero(np.bincount(values.ravel())).tolist()
        members = [segment for segment in segmentation.segments if segment.layer == number and segment.value in present]
        places = np.zeros(present[-1] + 1, "<u2")
        places[[segment.value for segment in members]] = np.arange(len(members)) + 1
        extent_ras = transform_points(
            layer.ijk_to_ras, np.outer([0, 1], np.subtract(layer.array.shape[::-1], 1))
        ).tolist()
        named = [(segment.name, segment.value) for segment in members]
        changes.append(_Change(named, where, places.take(values), extent_ras))
    return replace(segmentation, layers=tuple(layers)), _to_text(changes)


def pull_back(segmentation: Segmentation, aneurysm: Segment) -> Segmentation:
    """Undo an aneurysm's push. Voxels that have been edited since stay as they are."""
    layers = list(segmentation.layers)
    for change in _from_tag(aneurysm):
        found = [_present(segmentation, name, value) for name, value in change.segments]
        # Slicer may have regrouped the segments into other layers since.
        for number in {segment.layer for segment in found if segment is not None}:
            layer = layers[number]
            values = [segment.value if segment and segment.layer == number else 0 for segment in (None, *found)]
            part = resample_nearest(layer, lattice_over(layer, change.where.bounds_ras))
            before, after = (np.take(values, resample_nearest(side, part).array) for side in change.sides())
            np.copyto(part.array, before, casting="unsafe", where=(before != after) & (part.array == after))
            layers[number] = _shrunk(edited(layer, part), change.extent_ras)
    return replace(segmentation, layers=tuple(layers))


def _shrunk(layer: Volume, extent_ras: list[list[float]]) -> Volume:
    """The layer at its former extent, if that still holds all of its labels."""
    corners = transform_points(layer.ras_to_ijk, extent_ras)[:, ::-1]
    low, high = np.sort(np.rint(corners).astype(int), axis=0)
    if not np.allclose(corners, np.rint(corners), atol=0.01) or (low < 0).any():
        return layer
    former = layer.crop(tuple(map(slice, low, high + 1)))
    is_smaller = former.array.size < layer.array.size
    return former if is_smaller and np.count_nonzero(former.array) == np.count_nonzero(layer.array) else layer


def _present(segmentation: Segmentation, name: str, value: int) -> Segment | None:
    """The segment of that name or, if it was renamed, the one that still has its value and tissue."""
    named = [segment for segment in segmentation.segments if segment.name == name]
    tissue = tissue_of(Segment(name, value))
    alike = [
        segment
        for segment in named or segmentation.segments
        if segment.value == value and (named or tissue_of(segment) is tissue)
    ]
    return next(iter(alike or named), None)


def _to_text(changes: list[_Change]) -> str:
    header = [
        [change.segments, change.where.array.shape, change.where.ijk_to_ras.tolist(), change.extent_ras, "sparse"]
        for change in changes
    ]
    voxels = b"".join(np.packbits(change.where.array).tobytes() + change.places.tobytes() for change in changes)
    return base64.b64encode(zlib.compress(json.dumps(header).encode() + b"\n" + voxels, 1)).decode()


def _from_tag(aneurysm: Segment) -> list[_Change]:
    changes = []
    try:
        record = zlib.decompressobj().decompress(base64.b64decode(aneurysm.tags[PUSHED_TAG]), _LARGEST_RECORD_BYTES)
        header, _, voxels = record.partition(b"\n")
        offset = 0
        for segments, shape, matrix, extent_ras, *is_sparse in json.loads(header):
            size = listed = math.prod(shape)
            where = np.broadcast_to(True, size)
            if is_sparse:  # a bit for each voxel of the box says whether it is listed
                bits = np.frombuffer(voxels, np.uint8, (size + 7) // 8, offset)
                where = np.unpackbits(bits, count=size).view(bool)
                listed, offset = int(np.count_nonzero(where)), offset + bits.size
            places = np.frombuffer(voxels, "<u2", 2 * listed, offset).reshape(2, -1)
            offset += places.nbytes
            changed = Volume(where.reshape(shape), np.reshape(matrix, (4, 4)))
            changes.append(_Change(segments, changed, places, extent_ras))
    except (ValueError, TypeError, zlib.error) as error:
        raise InputError(
            f"The {PUSHED_TAG} tag of segment {aneurysm.name!r} is damaged: delete the segment."
        ) from error
    return changes
