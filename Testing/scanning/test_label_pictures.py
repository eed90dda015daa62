import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from sonosynth import InputError, Probe, Tissue
from sonosynth.anatomy.tissues import TISSUE_TO_PAPER_CLASS
from sonosynth.cli.main import main
from sonosynth.scanning.label_pictures import default_tissues, read_label_picture, render_labels


@pytest.fixture
def labels():
    """A wall, then liver with a rib above it, a gallbladder and a tumour."""
    labels = np.full((256, 256), 7, np.uint8)
    labels[:40] = 0
    labels[24:40, 30:70] = 1
    labels[80:130, 110:160] = 4
    labels[90:130, 190:225] = 15
    return labels


@given(arrays(np.uint8, st.sampled_from([(1, 1), (2, 8), (4, 4)]), elements=st.integers(0, 15)))
def test_default_tissues_keep_their_class_at_any_size(small):
    enlarged = np.kron(small, np.ones(np.floor_divide(256, small.shape), np.uint8))
    np.testing.assert_array_equal(TISSUE_TO_PAPER_CLASS[default_tissues(small, Probe())], enlarged)


def test_the_background_becomes_a_wall_and_hollow_organs_get_theirs(labels):
    assert list(dict.fromkeys(default_tissues(labels, Probe())[:110, 135])) == [
        *(Tissue.SKIN, Tissue.SUBCUTANEOUS_FAT, Tissue.MUSCLE),
        *(Tissue.LIVER, Tissue.GALLBLADDER_WALL, Tissue.GALLBLADDER),
    ]


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA", "LA", "I;16"])
def test_every_way_of_saving_class_numbers_reads_the_same(labels, mode, tmp_path):
    picture = Image.fromarray(labels.astype(np.uint16)) if mode == "I;16" else Image.fromarray(labels).convert(mode)
    if mode == "P":
        picture.putpalette(np.random.default_rng(0).integers(256, size=48).tolist())
    picture.save(tmp_path / "labels.png")
    np.testing.assert_array_equal(read_label_picture(tmp_path / "labels.png"), labels)


@pytest.mark.parametrize(
    ("name", "pixels", "words"),
    [
        ("scaled.png", np.full((8, 8), 119), "value 119"),
        ("colour.png", np.full((8, 8, 3), [1, 2, 3]), "in colour"),
        ("lossy.jpg", np.zeros((8, 8)), "JPEG"),
        ("wide.png", np.zeros((2, 5000)), "over 4096"),
        ("absent.png", None, "missing"),
    ],
)
def test_a_picture_that_is_not_class_numbers_is_refused(name, pixels, words, tmp_path):
    if pixels is not None:
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}.*{words}"):
        read_label_picture(tmp_path / name)


@pytest.mark.parametrize("engine", ["pix2pix", "sdm"])
def test_the_command_draws_a_label_picture(labels, engine, tmp_path):
    pytest.importorskip("torch")
    Image.fromarray(labels).save(tmp_path / "in.png")
    options = ["--polar-labels", tmp_path / "in.png", "--engine", engine, "--device", "CPU", "--polar"]
    assert main(["simulate", *options, "-o", tmp_path / "out.png"]) == 0
    polar = np.asarray(Image.open(tmp_path / "out.png"))
    np.testing.assert_array_equal(polar, render_labels(labels, engine, device="cpu").polar)
    liver = polar[95:125, 85:100].mean()
    assert polar[95:120, 122:148].mean() < 0.3 * liver
    assert polar[100:120, 200:215].mean() < 0.8 * liver
    assert polar[60:200, 42:58].mean() < 0.5 * liver


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--engine raycast -o out.png", "needs a network"),
        ("--probe linear -o out.png", "linear probe"),
        ("--ct ct.nii.gz -o out.png", "place of a patient"),
        ("--weights none.safetensors -o out.png", "none.safetensors"),
        ("-o in.png", "also an input"),
    ],
)
def test_the_command_refuses_in_one_line(labels, options, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(labels).save("in.png")
    assert main(["simulate", "--polar-labels", "in.png", *options.split()]) == 2
    assert words in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["in.png"]
