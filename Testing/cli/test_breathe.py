import numpy as np
import pytest
from editing.cases import phantom, points_of, values_under

from sonosynth.cli.main import main
from sonosynth.images.label_reading import read_segmentation
from sonosynth.images.reading import read_ct
from sonosynth.images.resampling import resample_nearest
from sonosynth.images.writing import write_segmentation, write_volume


@pytest.fixture
def case(tmp_path):
    made = phantom(spacing_mm=3)
    write_segmentation(made.labels, tmp_path / "labels_0.seg.nrrd")
    write_volume(made.ct, tmp_path / "ct.nrrd")
    return ["--labels", tmp_path / "labels_0.seg.nrrd", "--ct", tmp_path / "ct.nrrd"]


def test_eight_states_with_their_cts_on_the_inputs_grid(case, tmp_path):
    folder, made = tmp_path / "states", phantom(spacing_mm=3)
    assert main(["breathe", *case, "-o", folder]) == 0
    assert len(list(folder.iterdir())) == 16
    states = [read_segmentation(folder / f"labels_{number}.seg.nrrd") for number in range(8)]
    assert np.array_equal(resample_nearest(states[0].layers[0], made.ct).array, made.labels.layers[0].array)
    assert states[4].layers[0].array.shape == made.ct.array.shape
    drops_mm = [
        points_of(made.labels, "spleen")[:, 2].mean() - points_of(each, "spleen")[:, 2].mean() for each in states
    ]
    assert drops_mm == pytest.approx(drops_mm[4] * np.sin(np.arange(8) * np.pi / 8) ** 2, abs=1.5)
    assert drops_mm[4] > 9
    spleen, ct = points_of(states[4], "spleen"), read_ct(folder / "ct_4.nii.gz")
    assert (values_under(ct, spleen) > 0).mean() > 0.98 > (values_under(made.ct, spleen) > 0).mean()


def test_the_papers_model_without_a_ct_names_what_an_earlier_run_left(case, tmp_path, capsys):
    folder = tmp_path / "states"
    folder.mkdir()
    (folder / "labels_7.seg.nrrd").touch()
    assert main(["breathe", *case[:2], "--model", "paper", "--states", "3", "--breath-depth", "8", "-o", folder]) == 0
    assert {path.name for path in folder.iterdir()} == {f"labels_{number}.seg.nrrd" for number in (0, 1, 2, 7)}
    assert "also holds labels_7.seg.nrrd" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "output", "message"),
    [
        (["--states", "1000"], "states", "number of breathing states"),
        (["--breath-depth", "80"], "states", "breath's depth"),
        (["--model", "lungs"], "states", "choose one of diaphragm, paper"),
        ([], "ct.nrrd", "is a file"),
        ([], ".", "is also an input"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(case, tmp_path, capsys, options, output, message):
    assert main(["breathe", *case, *options, "-o", tmp_path / output]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert len(list(tmp_path.iterdir())) == 2
