import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import cdist

from sonosynth.anatomy.vessel_trees import Tubes, grow_tree, tubes_field
from sonosynth.images.resampling import ras_grid

ROOT = np.array([-50.0, 0.0, -20.0])
GRID = ras_grid([[-30, -25, -20], [30, 25, 20]], (1.0, 1.25, 2.0))


def a_tree(seed=0, count=100):
    rng = np.random.default_rng(seed)
    targets = rng.uniform(-55, 55, (count, 3))
    return targets, grow_tree(targets, ROOT, 6.0, rng)


def one_tube(start, end, start_radius, end_radius):
    return Tubes(np.array([start], float), np.array([end], float), np.array([start_radius]), np.array([end_radius]))


def parent_pieces(tree):
    """Pairs of (child, parent) piece numbers."""
    return np.nonzero(cdist(tree.starts_ras, tree.ends_ras) < 1e-9)


@given(st.integers(0, 10_000), st.integers(1, 60))
def test_a_tree_reaches_every_target_and_narrows_from_root_to_tips(seed, count):
    targets, tree = a_tree(seed, count)
    children, parents = parent_pieces(tree)
    trunks = np.setdiff1d(np.arange(len(tree.starts_ras)), children)
    assert cdist(targets, tree.ends_ras).min(axis=1).max() <= 0.9
    assert np.allclose(tree.starts_ras[trunks], ROOT)
    assert tree.start_radii_mm[trunks].max() == pytest.approx(6.0)
    assert tree.end_radii_mm.min() == pytest.approx(0.9)
    assert (tree.end_radii_mm < tree.start_radii_mm).all()
    assert (tree.start_radii_mm[children] <= tree.end_radii_mm[parents] + 1e-9).all()


def test_branches_leave_at_acute_angles():
    _, tree = a_tree()
    children, parents = parent_pieces(tree)
    steps = tree.ends_ras - tree.starts_ras
    steps /= np.linalg.norm(steps, axis=1, keepdims=True)
    turns_deg = np.degrees(np.arccos((steps[children] * steps[parents]).sum(axis=1)))
    assert np.median(turns_deg) < 15
    assert np.percentile(turns_deg, 98) < 70


def test_the_seed_decides_the_tree():
    targets, tree = a_tree()
    assert np.array_equal(tree.ends_ras, a_tree()[1].ends_ras)
    assert not np.array_equal(tree.ends_ras, grow_tree(targets, ROOT, 6.0, np.random.default_rng(1)).ends_ras)


def test_no_targets_give_an_empty_field():
    assert (tubes_field(a_tree(count=0)[1], GRID, 3.0) == -3).all()


points = st.tuples(*[st.floats(-45, 45)] * 3)


@given(points, points, st.floats(0.5, 8))
def test_the_field_is_the_distance_to_the_surface(start, end, radius):
    field = tubes_field(one_tube(start, end, radius, radius), GRID, 4.0)
    centres = GRID.with_array(np.ones(GRID.array.shape)).points_ras()[::37]
    expected = np.maximum(radius - cdist(centres, np.linspace(start, end, 2000)).min(axis=1), -4)
    assert field.dtype == np.float32
    assert np.abs(field.ravel()[::37] - expected).max() < 0.1


def test_a_tapering_tube_has_the_volume_of_its_cone_and_caps():
    grid = ras_grid([[-30, -10, -10], [30, 10, 10]], 0.4)
    inside = tubes_field(one_tube((-20, 0.1, 0.1), (20, 0.1, 0.1), 6.0, 2.0), grid, 1.0) > 0
    expected_mm3 = np.pi * 40 * (36 + 12 + 4) / 3 + 2 / 3 * np.pi * (216 + 8)
    assert inside.sum() * grid.voxel_mm3 == pytest.approx(expected_mm3, rel=0.02)


def test_a_tree_is_one_piece_on_a_fine_grid():
    field = tubes_field(a_tree()[1], ras_grid([[-80] * 3, [80] * 3], 1.0), 1.0)
    assert ndimage.label(field > 0, np.ones((3, 3, 3)))[1] == 1


def test_named_courses_are_followed_and_carry_the_branches():
    trunk = np.linspace(ROOT, ROOT + np.array([100, 0, 0]), 21)
    side = np.linspace(trunk[10] + 0.5, trunk[10] + np.array([0, 50, 0]), 11)
    target = side[-1] + (0, 10, 10)
    tree = grow_tree([target], ROOT, 6.0, np.random.default_rng(0), courses_ras=[trunk, side])
    assert np.allclose(tree.ends_ras[:30], np.vstack([trunk[1:], side[1:]]))
    assert np.allclose(tree.starts_ras[20], trunk[10])
    assert cdist(tree.starts_ras[30:31], side).min() < 1e-9
    assert np.allclose(tree.ends_ras[-1], target)
