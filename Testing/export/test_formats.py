import imageio_ffmpeg
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageSequence
from scipy.spatial.transform import Rotation

from sonosynth import InputError, Simulator
from sonosynth.batch.previews import preview
from sonosynth.cli.main import main
from sonosynth.export.clips import Breaths, poses_along, scan_clip
from sonosynth.export.destination import ENDINGS, Destination, export_frames
from sonosynth.export.pictures import Picture
from sonosynth.images.poses import read_poses, write_poses
from sonosynth.images.writing import write_segmentation

CLIPS = [ending for ending in ENDINGS if ending != ".png"]


def test_a_gif_holds_every_grey_level_and_the_rate(frames, tmp_path):
    export_frames(frames, tmp_path / "a.gif", frames_per_second=10)
    with Image.open(tmp_path / "a.gif") as clip:
        shown = [(np.array(each.convert("L")), each.info["duration"]) for each in ImageSequence.Iterator(clip)]
    np.testing.assert_array_equal([pixels for pixels, _ in shown], [frame.image for frame in frames])
    assert [duration for _, duration in shown] == [100] * 3


@pytest.mark.parametrize("overlay", [False, True])
def test_an_mp4_plays_the_frames_at_their_rate_and_brightness(frames, tmp_path, overlay):
    path = tmp_path / "-clip é 100%.mp4"
    export_frames(frames, path, frames_per_second=12.5, overlay=overlay)
    header, *played = imageio_ffmpeg.read_frames(str(path))
    assert (header["fps"], header["size"]) == (12.5, (640, 480))
    for frame, content in zip(frames, played, strict=True):
        expected = frame.overlay() if overlay else frame.image[..., None]
        assert np.abs(np.frombuffer(content, np.uint8).reshape(480, 640, 3) - expected.astype(int)).mean() < 2.5
    assert b"Synthetic" in path.read_bytes()


def test_a_volume_sequence_is_true_to_scale(frames, tmp_path):
    export_frames(frames, tmp_path / "a.seq.nrrd", frames_per_second=4)
    image = sitk.ReadImage(tmp_path / "a.seq.nrrd")
    np.testing.assert_array_equal(sitk.GetArrayFromImage(image)[0], np.dstack([frame.image for frame in frames]))
    assert image.GetSpacing()[:2] == pytest.approx([frames[0].pixel_mm] * 2)
    assert image.GetMetaData("axis 3 index values") == "0.000 0.250 0.500"


@pytest.mark.parametrize("ending", CLIPS)
def test_a_clip_is_repeatable_and_an_interrupted_one_leaves_the_old_file(frames, tmp_path, ending):
    def interrupted():
        yield from frames[:2]
        raise KeyboardInterrupt

    first, second = tmp_path / f"first{ending}", tmp_path / f"second{ending.upper()}"
    export_frames(frames, first)
    export_frames([Picture.of(frame) for frame in frames], second)
    with pytest.raises(KeyboardInterrupt):
        Destination(first, 3).write(interrupted())
    assert first.read_bytes() == second.read_bytes()
    assert set(tmp_path.iterdir()) == {first, second}


@pytest.mark.parametrize("ending", CLIPS)
def test_a_folder_that_cannot_be_made_is_reported(frames, tmp_path, ending):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"):
        export_frames(frames, tmp_path / "file" / f"a{ending}")


@pytest.mark.parametrize(
    ("name", "count", "options", "cause"),
    [
        ("a.dcm", 1, {"polar": True}, "no scale"),
        ("a", 1, {"polar": True, "dicom": True}, "no scale"),
        ("a.mrb", 1, {"overlay": True}, "grey"),
        ("a.gif", 1, {"dicom": True}, "cannot be DICOM"),
        ("a.gif", 1001, {}, "1000 frames"),
        ("a.gif", 2, {"frames_per_second": 60}, "frame rate"),
        ("a.mp4", 2, {"frames_per_second": float("nan")}, "frame rate"),
        ("a.avi", 2, {}, ".mp4"),
        ("a.nrrd", 2, {}, ".seq.nrrd"),
        ("a", 0, {}, "no frames"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_before_any_frame(tmp_path, name, count, options, cause):
    with pytest.raises(InputError, match=cause):
        Destination(tmp_path / name, count, **options)


def test_a_folder_never_mixes_two_runs(frames, tmp_path):
    export_frames(frames, tmp_path)
    with pytest.raises(InputError, match="mixed in"):
        export_frames(frames, tmp_path, dicom=True)
    with pytest.raises(InputError, match="mixed in"):
        export_frames([Picture.of(frame, labelled=False) for frame in frames], tmp_path)


@given(st.floats(-170, 170), st.integers(2, 9))
def test_the_probe_turns_and_moves_evenly_between_poses(angle_deg, count):
    last = np.eye(4)
    last[:3, :3], last[:3, 3] = Rotation.from_euler("z", angle_deg, degrees=True).as_matrix(), (8, 0, -4)
    for share, pose in zip(np.linspace(0, 1, count), poses_along([np.eye(4), last], count), strict=True):
        assert np.degrees(np.arctan2(pose[1, 0], pose[0, 0])) == pytest.approx(share * angle_deg, abs=1e-6)
        assert pose[:3, 3] == pytest.approx([8 * share, 0, -4 * share])


def test_a_breathing_clip_moves_and_returns_after_one_breath(sample_anatomy):
    simulator = Simulator(sample_anatomy)
    pose = simulator.standard_view("right-kidney")
    clip = list(scan_clip(simulator, [pose] * 5, breaths=Breaths(per_minute=30), frames_per_second=2))
    changed = [np.mean(frame.tissues != clip[0].tissues) for frame in clip]
    assert changed[4] == 0 < changed[1] == changed[3] < changed[2]
    assert np.mean(clip[0].tissues != simulator.render(pose).tissues) < 0.001


def test_the_command_moves_along_poses_and_holds_a_view_for_a_breath(block, sample_case, tmp_path, capsys):
    write_segmentation(block.anatomy.segmentation, tmp_path / "block.seg.nrrd")
    write_poses([block.moved(), block.moved(right_mm=20)], tmp_path / "path.csv")
    along = ["simulate", "--labels", tmp_path / "block.seg.nrrd", "--pose", tmp_path / "path.csv", "--no-detail"]
    assert main([*along, "--frames", 5, "--dicom", "-o", tmp_path / "along"]) == 0
    rights_mm = [pose[0, 3] - block.pose[0, 3] for pose in read_poses(tmp_path / "along" / "poses.csv")]
    assert rights_mm == pytest.approx([0, 5, 10, 15, 20])
    assert main([*along, "--breath-rate", 20, "-o", tmp_path / "a.gif"]) == 2
    assert "--breathing" in capsys.readouterr().err

    write_segmentation(sample_case.labels, tmp_path / "phantom.seg.nrrd")
    held = ["simulate", "--labels", tmp_path / "phantom.seg.nrrd", "--view", "spleen", "--no-detail", "--breathing"]
    assert main([*held, "--breath-rate", 20, "--fps", 1, "-o", tmp_path / "a.seq.nrrd"]) == 0
    pixels = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "a.seq.nrrd"))
    assert pixels.shape[-1] == 3
    assert (pixels[..., 0] != pixels[..., 1]).mean() > 0.1


@pytest.mark.parametrize("name", ["folder", *(f"a{ending}" for ending in ENDINGS)])
def test_a_batch_job_s_preview_is_the_first_frame(frames, tmp_path, name):
    export_frames(frames[: 1 if name == "a.png" else 2], tmp_path / name)
    expected = np.asarray(Image.fromarray(frames[0].image).resize((320, 240)), int)
    assert np.abs(preview("simulate", tmp_path / name)[..., 1] - expected).mean() < 1.5
