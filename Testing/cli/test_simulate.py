import json

import numpy as np
import pytest
from blocks import ball, block_labels
from PIL import Image

from sonosynth import Anatomy, Probe, ScanSettings, Simulator, Tissue
from sonosynth.cli.main import main
from sonosynth.images.poses import read_poses
from sonosynth.images.writing import write_segmentation, write_volume


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("case")
    labels = block_labels((Tissue.SPLEEN, ball(60, 40)), spacing_mm=4.0)
    write_segmentation(labels, folder / "labels.seg.nrrd")
    write_volume(labels.layers[0], folder / "bare.nii.gz")
    (folder / "names.json").write_text(json.dumps({1: "Liver", 2: "blob"}))
    (folder / "empty.nii.gz").touch()
    (folder / "cut.nii.gz").write_bytes((folder / "bare.nii.gz").read_bytes()[:200])
    return folder


def simulate(case, *options):
    return main(["simulate", "--labels", case / "labels.seg.nrrd", *options])


def picture(path):
    return np.asarray(Image.open(path))


def test_one_picture_is_the_frame_that_python_gives(case, tmp_path):
    options = ("--depth", 120, "--frequency", 5, "--gain", -3, "--tgc", "-2,0,4", "--dynamic-range", 50, "--seed", 2)
    assert simulate(case, "--view", "Spleen", "-o", tmp_path / "a.png", *options) == 0
    probe, settings = Probe(depth_mm=120, frequency_mhz=5, focus_mm=60), ScanSettings(-3, (-2, 0, 4), 50)
    simulator = Simulator(Anatomy.load(case / "labels.seg.nrrd", seed=2), seed=2, probe=probe, settings=settings)
    np.testing.assert_array_equal(
        picture(tmp_path / "a.png"), simulator.render(simulator.standard_view("spleen")).image
    )


def test_a_folder_holds_images_labels_and_poses_that_repeat_it(case, tmp_path):
    first, again = tmp_path / "first", tmp_path / "again"
    assert simulate(case, "--random-views", 3, "--through", "spleen", "--polar", "-o", first) == 0
    assert len(read_poses(first / "poses.csv")) == 3
    assert {7, 8} <= set(np.unique(picture(first / "labels" / "0002.png")))
    assert simulate(case, "--pose", first / "poses.csv", "--polar", "-o", again) == 0
    np.testing.assert_array_equal(picture(again / "images" / "0002.png"), picture(first / "images" / "0002.png"))


def test_an_input_is_never_replaced_and_old_frames_are_never_mixed_in(case, tmp_path, capsys):
    assert simulate(case, "--random-views", 2, "-o", tmp_path) == 0
    poses = (tmp_path / "poses.csv").read_bytes()
    assert simulate(case, "--pose", tmp_path / "poses.csv", "-o", tmp_path) == 2
    assert simulate(case, "--view", "liver", "-o", tmp_path) == 2
    assert (tmp_path / "poses.csv").read_bytes() == poses
    assert "would be mixed in" in capsys.readouterr().err


def test_unknown_segments_are_listed_and_can_be_given_a_tissue(case, tmp_path, capsys):
    inputs = ["--labels", case / "bare.nii.gz", "--names", case / "names.json"]
    assert main(["tissues", *inputs]) == 0
    assert "'blob' UNKNOWN" in " ".join(capsys.readouterr().out.split())
    assert main(["simulate", *inputs, "--view", "liver", "-o", tmp_path / "a.png"]) == 0
    assert "unknown segments 'blob'" in capsys.readouterr().err
    assert main(["simulate", *inputs, "--tissue", "blob=spleen", "--view", "spleen", "-o", tmp_path / "b.png"]) == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--labels bare.nii.gz --view liver", "--names"),
        ("--labels empty.nii.gz --view liver", "empty.nii.gz"),
        ("--ct cut.nii.gz --view liver", "cut.nii.gz"),
        ("--ct labels.seg.nrrd --view liver", "labels.seg.nrrd"),
        ("--labels labels.seg.nrrd --view pancreas", "No pancreas"),
        ("--labels labels.seg.nrrd --pose names.json", "names.json"),
        ("--labels labels.seg.nrrd --random-views 0", "number of views"),
        ("--labels labels.seg.nrrd --random-views 2", "one picture"),
        ("--labels labels.seg.nrrd --view liver --through liver", "--random-views"),
        ("--labels labels.seg.nrrd --view liver --depth deep", "--depth"),
        ("--labels labels.seg.nrrd --view liver --engine magic", "magic"),
        ("--view liver", "--labels"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(case, tmp_path, capfd, monkeypatch, options, cause):
    monkeypatch.chdir(case)
    assert main(["simulate", *options.split(), "-o", tmp_path / "out.png"]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


def test_the_phantom_is_written_once_and_can_be_scanned(tmp_path):
    assert main(["phantom", "--spacing", 4, "-o", tmp_path]) == 0
    assert main(["phantom", "-o", tmp_path]) == 2
    assert (
        simulate(tmp_path, "--ct", tmp_path / "ct.nii.gz", "--view", "liver", "--overlay", "-o", tmp_path / "a.png")
        == 0
    )
    assert picture(tmp_path / "a.png").shape == (480, 640, 3)
