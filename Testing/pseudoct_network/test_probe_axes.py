from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from sonosynth.images.reading import read_volume
from sonosynth.images.volume import Volume
from sonosynth.pseudoct.cropping import mask_box
from sonosynth.pseudoct.probe_axes import along_probe_axes, find_depth_axis


def stored_otherwise(volume, order, flips):
    """The same voxels in the same places, and the new name of the +j axis."""
    array, matrix = volume.array.T.transpose(order), volume.ijk_to_ras[:, [*order, 3]]
    for axis in np.flatnonzero(flips):
        array = np.flip(array, axis)
        matrix[:, 3] += matrix[:, axis] * (array.shape[axis] - 1)
        matrix[:, axis] *= -1
    depth = order.index(1)
    return Volume(array.T, matrix), "+-"[flips[depth]] + "ijk"[depth]


@given(
    st.permutations(range(3)), st.tuples(*[st.booleans()] * 3), st.tuples(*[st.integers(2, 4)] * 3), st.integers(0, 99)
)
def test_the_probe_s_view_does_not_depend_on_how_a_volume_is_stored(order, flips, shape, seed):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(np.random.default_rng(seed).normal(size=3)).as_matrix() * [1, 0.7, 1.1]
    volume = Volume(np.arange(np.prod(shape)).reshape(shape), matrix)
    wanted, found = along_probe_axes(volume, "+j"), along_probe_axes(*stored_otherwise(volume, order, flips))
    assert np.array_equal(found.array, wanted.array)
    assert np.allclose(found.ijk_to_ras, wanted.ijk_to_ras)
    assert np.allclose(
        found.with_array(found.array == 5).points_ras(), volume.with_array(volume.array == 5).points_ras()
    )


@pytest.mark.parametrize(("number", "order"), list(enumerate(permutations(range(3)))))
def test_the_depth_axis_is_found_in_a_whole_fan_and_in_a_crop(a_sweep, a_kidney_mask, number, order):
    for volume, evidence in ((a_sweep, "fan"), (a_sweep.crop(mask_box(a_sweep, a_kidney_mask)), "speckle")):
        turned, name = stored_otherwise(volume, order, (number % 2, number // 3, number % 2))
        found = find_depth_axis(turned)
        assert (found.name, evidence in found.evidence) == (name, True)


def test_a_volume_that_shows_no_direction_says_that_it_is_assumed():
    noise = np.random.default_rng(0).integers(1, 255, (40, 40, 40), np.uint8)
    assert find_depth_axis(Volume(noise, np.eye(4))).evidence.startswith("assumed")


def test_the_real_sweep_s_depth_axis_agrees_with_its_tracked_poses(real_data):
    folder = real_data / "us" / "imfusion_liver_sweep"
    volume = read_volume(folder / "volume_1mm.nrrd")
    # The poses are in the file's own LPS frame, along which its axes run.
    down_the_rows = np.loadtxt(folder / "poses.csv", delimiter=",", skiprows=1)[:, [2, 6, 10]].mean(axis=0)
    assert (np.abs(down_the_rows).argmax(), down_the_rows[1] > 0) == (1, True)
    assert find_depth_axis(volume).name == "+j"
