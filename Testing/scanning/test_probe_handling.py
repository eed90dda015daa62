import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from sonosynth import Simulator
from sonosynth.anatomy.fields import value_at
from sonosynth.scanning.probe_handling import RESTING_DENT_MM, inward_normals, move_probe, place_on_skin


@pytest.fixture(scope="module")
def start(sample_anatomy):
    return place_on_skin(sample_anatomy, Simulator(sample_anatomy).standard_view("aorta-transverse"))


@given(st.tuples(*[st.floats(-400, 400)] * 3), st.tuples(*[st.floats(-3, 3)] * 3))
def test_any_pose_lands_on_the_skin_looking_in_and_stays_there(sample_anatomy, start, offset_mm, turn):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(turn).as_matrix(), start[:3, 3] + offset_mm
    placed = place_on_skin(sample_anatomy, pose)
    assert value_at(sample_anatomy.wall.skin_depth_mm, placed[:3, 3]) == pytest.approx(RESTING_DENT_MM, abs=0.2)
    assert inward_normals(sample_anatomy, placed[:3, 3]) @ placed[:3, 1] > 0.4
    np.testing.assert_allclose(place_on_skin(sample_anatomy, placed), placed, atol=1e-4)


@pytest.mark.parametrize(("motion", "kept_axis"), [("fan_deg", 0), ("rotate_deg", 1), ("rock_deg", 2)])
def test_each_turn_keeps_its_axis_and_the_point_of_contact(sample_anatomy, start, motion, kept_axis):
    turned = move_probe(sample_anatomy, start, **{motion: 20})
    expected = Rotation.from_rotvec(20 * np.eye(3)[kept_axis], degrees=True).as_matrix()
    np.testing.assert_allclose(start[:3, :3].T @ turned[:3, :3], expected, atol=1e-9)
    np.testing.assert_allclose(turned[:, 3], start[:, 3])


def test_a_sliding_probe_turns_with_the_body(sample_anatomy, start):
    flank = move_probe(sample_anatomy, start, slide_x_mm=200)
    assert flank[0, 3] > start[0, 3] + 100
    assert flank[0, 1] < -0.8
    free = move_probe(sample_anatomy, start, slide_x_mm=200, keep_on_skin=False)
    np.testing.assert_allclose(free[:3, 3], start[:3, 3] + 200 * start[:3, 0])
