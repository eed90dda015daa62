import numpy as np
import pytest
from blocks import Block, ball
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from sonosynth import InputError, Probe, Simulator, Tissue

T = Tissue


@pytest.fixture(scope="module")
def block():
    return Block((T.STONE, ball(50, 14)), (T.SPLEEN, ball(60, 40, right_mm=-40)))


def test_a_frame_has_the_documented_arrays(block):
    frame = block.frame()
    assert (frame.image.shape, frame.image.dtype) == ((480, 640), np.uint8)
    assert {(a.shape, a.dtype.name) for a in (frame.polar, frame.tissues, frame.labels)} == {((256, 256), "uint8")}
    pairs = set(zip(frame.tissues.ravel().tolist(), frame.labels.ravel().tolist(), strict=True))
    assert {(T.STONE, 1), (T.LIVER, 7), (T.SPLEEN, 8), (T.MUSCLE, 0)} <= pairs
    assert frame.hits_tissue


def test_the_overlay_tints_organs_and_leaves_the_wall_grey(block):
    frame = block.frame()
    colourful = np.ptp(frame.overlay(), axis=-1) > 5
    assert colourful[frame.fan_tissues == T.SPLEEN].mean() > 0.9
    assert colourful[frame.fan_tissues == T.MUSCLE].mean() < 0.05
    assert (frame.overlay().min(axis=-1) > 180)[frame.fan_tissues == T.SPLEEN].sum() > 20  # its name


def test_motion_moves_tissue_and_speckle_together(block):
    moved = block.simulator.render(block.pose, motion=lambda points: points + np.float32([0, 0, 5]))
    assert np.abs(moved.polar.astype(int) - block.frame(up_mm=5).polar).mean() < 3


@settings(max_examples=25)
@given(
    st.builds(
        Probe,
        kind=st.sampled_from(["convex", "phased", "linear"]),
        radius_mm=st.sampled_from([5, 60, 150]),
        fan_deg=st.sampled_from([10, 60, 120]),
        depth_mm=st.sampled_from([20, 160, 300]),
        frequency_mhz=st.sampled_from([1, 3.5, 15]),
        focus_mm=st.sampled_from([5, 300]),
        samples=st.sampled_from([32, 255]),
        rays=st.sampled_from([32, 257]),
    ),
    st.tuples(*[st.sampled_from([0, -30, 4, 90_000])] * 3),
    st.tuples(*[st.floats(-2, 2)] * 3),
)
def test_any_probe_at_any_pose_renders_without_a_numerical_fault(block, probe, offset_mm, turn):
    pose = block.moved(*offset_mm)
    pose[:3, :3] = pose[:3, :3] @ Rotation.from_rotvec(turn).as_matrix()
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        frame = Simulator(block.anatomy, probe=probe).render(pose, pressure_mm=5)
    assert frame.polar.shape == frame.tissues.shape == (probe.samples, probe.rays)
    assert not (frame.hits_tissue and max(offset_mm) > 1000)


@pytest.mark.parametrize("pose", [np.eye(3), np.full((4, 4), np.nan), np.diag([2, 2, 2, 1]), np.diag([-1, 1, 1, 1])])
def test_an_invalid_pose_gets_one_line(block, pose):
    with pytest.raises(InputError, match=r"^The probe's pose [^\n]+$"):
        block.simulator.render(pose)


@pytest.mark.parametrize("options", [{"engine": "magic"}, {"refiner_weights": "unused.safetensors"}, {"seed": -1}])
def test_what_this_version_cannot_do_is_refused(block, options):
    with pytest.raises(InputError):
        Simulator(block.anatomy, **options)
