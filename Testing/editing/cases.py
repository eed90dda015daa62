"""The phantom and the real training label maps, each read once, and plain whole-volume ways to look at them."""

from functools import cache

import numpy as np
import pytest

from sonosynth.anatomy.naming import tissue_of
from sonosynth.anatomy.phantom import make_phantom
from sonosynth.images.label_reading import read_segmentation
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume, transform_points

CASES = ["phantom", "totalseg_example", "labelonly_totalseg_s0327", "labelonly_totalseg_s0004"]
on_all_cases = pytest.mark.parametrize("case", CASES)

phantom = cache(make_phantom)


def labels_of(case, request):
    return phantom().labels if case == "phantom" else _read(request.getfixturevalue("real_data") / "ct" / case)


@cache
def _read(folder):
    return read_segmentation(folder / "labels.nii.gz", folder / "labels.json")


def points_of(segmentation, name):
    (segment,) = (segment for segment in segmentation.segments if segment.name == name)
    return segmentation.mask(segment).points_ras()


def values_of(segmentation, *tissues):
    return [segment.value for segment in segmentation.segments if segment.layer == 0 and tissue_of(segment) in tissues]


def values_under(volume, points_ras):
    i, j, k = np.rint(transform_points(volume.ras_to_ijk, points_ras)).astype(int).T
    return volume.array[k, j, i]


def same_voxels(first, second):
    return len(first.layers) == len(second.layers) and all(
        np.array_equal(a.array, b.array) and np.allclose(a.ijk_to_ras, b.ijk_to_ras, atol=1e-3)
        for a, b in zip(first.layers, second.layers, strict=True)
    )


def ball_of(name, radius_mm=30, ijk_to_ras=None):
    """One organ around the origin, in voxels of 1.5 mm unless the matrix's axes say otherwise."""
    axes = np.diag([1.5, 1.5, 1.5]) if ijk_to_ras is None else ijk_to_ras[:3, :3]
    half = np.ceil((radius_mm + 6) / np.linalg.norm(axes, axis=0)).astype(int)
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = axes, -axes @ half
    ijk = np.moveaxis(np.indices(2 * half[::-1] + 1)[::-1], 0, -1)
    inside = np.linalg.norm(transform_points(matrix, ijk), axis=-1) <= radius_mm
    return Segmentation((Volume(inside.astype(np.uint8), matrix),), (Segment(name, 1),))


def reordered(volume):
    """The same voxels, stored sagittally and mirrored."""
    ijk_to_ras = volume.ijk_to_ras[:, [2, 1, 0, 3]]
    array = volume.array.transpose(2, 1, 0)[:, ::-1, ::-1]
    ijk_to_ras[:, 3] += ijk_to_ras[:, :2] @ (np.array(array.shape[:0:-1]) - 1)
    return Volume(np.ascontiguousarray(array), ijk_to_ras * [-1, -1, 1, 1])
