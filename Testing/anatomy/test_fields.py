import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from sonosynth import Tissue
from sonosynth.anatomy.fields import blur, depth_inside, smooth_noise, value_at
from sonosynth.anatomy.shapes import SPACING_MM, Shape
from sonosynth.anatomy.surface_map import SurfaceMap
from sonosynth.images.resampling import axes_ras, ras_grid

GRID = ras_grid([[-30] * 3, [30] * 3], SPACING_MM)
POINTS_RAS = np.stack(np.meshgrid(*axes_ras(GRID), indexing="ij")[::-1], axis=-1)
directions = (
    st.tuples(*[st.floats(-1, 1)] * 3).filter(lambda v: np.linalg.norm(v) > 0.1).map(lambda v: v / np.linalg.norm(v))
)


def test_blur_matches_scipy_away_from_the_edges():
    array = np.random.default_rng(0).random(GRID.array.shape)
    expected = ndimage.gaussian_filter(array, np.sqrt(2**2 + 1 / 12))  # a solid voxel adds its own spread
    middle = (slice(10, -10),) * 3
    np.testing.assert_allclose(blur(GRID.with_array(array), 4.0)[middle], expected[middle], atol=1e-3)


def test_depth_inside_a_ball():
    true_mm = 20 - np.linalg.norm(POINTS_RAS, axis=-1)
    assert np.abs(depth_inside(GRID.with_array(true_mm > 0)) - true_mm).mean() < 1


def test_noise_depends_on_the_place_and_not_on_the_grid():
    box = np.s_[5:20, 3:11, 9:30]
    np.testing.assert_allclose(smooth_noise(GRID.crop(box), 5, [1]), smooth_noise(GRID, 5, [1])[box], atol=1e-4)


@given(directions, st.floats(-5, 5))
def test_a_plane_is_read_back_finer_than_a_voxel(normal, offset_mm):
    depth_mm = GRID.with_array(POINTS_RAS @ normal - offset_mm)
    surfaces = SurfaceMap(GRID)
    surfaces.paint([Shape.from_depth(Tissue.LIVER, depth_mm)])
    points_ras = np.random.default_rng(0).uniform(-12, 12, (20, 30, 3))
    samples = surfaces.sample(np.moveaxis(surfaces.to_voxels(points_ras), -1, 0).astype(np.float32, order="C"))
    true_mm = points_ras @ normal - offset_mm
    near = np.abs(true_mm) < 1.5
    assert value_at(depth_mm, points_ras) == pytest.approx(true_mm)
    assert samples.depth_mm[near] == pytest.approx(true_mm[near], abs=0.12)
    assert (normal @ samples.slope_ras[:, near]).min() > 0.93
    clear = np.abs(true_mm) > 0.12
    assert ((samples.tissues() == Tissue.LIVER) == (true_mm > 0))[clear].all()
