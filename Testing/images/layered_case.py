"""A segmentation with two layers on different grids, and names that are hard to store."""

import numpy as np
import pytest

from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume

SEGMENTS = (
    Segment("Liver: côté 肝", 5, 0, (0.5, 0.25, 1.0), {"SonoSynth.Lesion": '{"path": "a\\nb"}', "Empty": ""}),
    Segment("back\\slash:=\nkidney", 2, 0, (1.0, 0.0, 0.0)),
    Segment("tumor", 300, 1, (0.0, 1.0, 0.0)),
)


def layered_case():
    """A lesion at half the voxel size, reaching past the organs' grid."""
    organs = Volume(
        np.zeros((9, 12, 14), np.uint8), np.array([[0, -2, 0, 10], [1.5, 0, 0, -20], [0, 0, 3, 30], [0, 0, 0, 1]])
    )
    organs.array[1:7, 2:9, 1:6] = 5
    organs.array[2:4, 3:5, 8:11] = 2
    to_coarse = np.diag([0.5, 0.5, 0.5, 1])
    to_coarse[:3, 3] = -1.25, 2.25, 3.75
    lesion = Volume(np.full((2, 3, 8), 300, np.uint16), organs.ijk_to_ras @ to_coarse)
    return Segmentation((organs, lesion), SEGMENTS)


def assert_same_place(found, expected):
    np.testing.assert_allclose(found.points_ras().mean(axis=0), expected.points_ras().mean(axis=0), atol=1e-3)
    assert found.array.sum() * found.voxel_mm3 == pytest.approx(expected.array.sum() * expected.voxel_mm3, rel=1e-4)
