"""Voxel grids as scanners and tools make them: any axis order and direction, oblique, slightly skewed."""

import numpy as np
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

seeds = st.integers(0, 2**32 - 1)
shapes = st.tuples(*[st.integers(2, 9)] * 3)


@st.composite
def affines(draw, oblique=True, skewed=True):
    random = np.random.default_rng(draw(seeds))
    axes = np.eye(3)[draw(st.permutations(range(3)))] * random.choice([-1, 1], 3)
    if oblique and draw(st.booleans()):
        axes = Rotation.from_rotvec(random.normal(size=3)).as_matrix() @ axes
    if skewed and draw(st.booleans()):
        axes = axes + random.uniform(-0.03, 0.03, (3, 3))
    ijk_to_ras = np.eye(4)
    ijk_to_ras[:3, :3] = axes * random.uniform(0.5, 4, 3)
    ijk_to_ras[:3, 3] = random.uniform(-300, 300, 3)
    return ijk_to_ras


def assert_same(volume, expected):
    np.testing.assert_array_equal(volume.array, expected.array)
    np.testing.assert_allclose(volume.ijk_to_ras, expected.ijk_to_ras, atol=1e-3)
