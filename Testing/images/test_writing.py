import errno

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from images.grid_strategies import affines, seeds
from images.layered_case import SEGMENTS, assert_same_place, layered_case
from PIL import Image

from sonosynth.images.label_reading import read_segmentation
from sonosynth.images.outputs import SYNTHETIC_NOTE, atomic_path, refuse_replacing
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume
from sonosynth.images.writing import write_clip, write_picture, write_segmentation, write_volume


@pytest.fixture
def layered():
    return layered_case()


def test_layers_go_to_the_finest_grid_and_keep_their_place(tmp_path, layered):
    write_segmentation(layered, tmp_path / "a.seg.nrrd")
    found = read_segmentation(tmp_path / "a.seg.nrrd")
    assert found.segments == SEGMENTS
    assert found.layers[1].array.shape == (2, 3, 8)
    np.testing.assert_allclose(found.layers[0].spacing_mm, [0.75, 1, 1.5])
    for segment in SEGMENTS:
        assert_same_place(found.mask(segment), layered.mask(segment))


@given(affines(), seeds)
def test_cropped_layers_on_any_grid_survive(tmp_path_factory, ijk_to_ras, seed):
    whole = Volume(np.random.default_rng(seed).choice(np.uint8([0, 2, 5]), (6, 7, 8)), ijk_to_ras)
    lesion = whole.with_array(np.full((6, 7, 8), 300, np.uint16)).crop((slice(1, 2), slice(3, 7), slice(2, 5)))
    path = tmp_path_factory.mktemp("layers") / "a.seg.nrrd"
    write_segmentation(Segmentation((whole, lesion), SEGMENTS), path)
    for found, expected in zip(read_segmentation(path).layers, (whole, lesion), strict=True):
        np.testing.assert_array_equal(found.array, expected.array)
        np.testing.assert_allclose(found.ijk_to_ras, expected.ijk_to_ras, atol=1e-9)


@pytest.mark.parametrize("ending", [".nii", ".nii.gz", ".nrrd", ".1.NRRD"])
def test_itk_reads_our_volumes_which_repeat_exactly(tmp_path, a_ct, ending):
    paths = [tmp_path / "new folder é" / f"{name}{ending}" for name in "ab"]
    for path in paths:
        write_volume(a_ct, path)
    image = sitk.ReadImage(paths[0])
    np.testing.assert_array_equal(sitk.GetArrayViewFromImage(image), a_ct.array)
    assert image.TransformIndexToPhysicalPoint((2, 1, 1)) == pytest.approx((-8, 17, 33))
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_every_file_says_that_it_is_synthetic(tmp_path, a_ct, layered):
    write_volume(a_ct, tmp_path / "a.nrrd")
    write_volume(a_ct, tmp_path / "a.nii")
    write_segmentation(layered, tmp_path / "a.seg.nrrd")
    write_picture(np.zeros((4, 4), np.uint8), tmp_path / "a.png")
    write_clip([np.zeros((4, 4), np.uint8)], tmp_path / "a.gif", 10)
    assert [SYNTHETIC_NOTE.encode() in path.read_bytes() for path in tmp_path.iterdir()] == [True] * 5
    assert nibabel.load(tmp_path / "a.nii").header.get_xyzt_units()[0] == "mm"


@pytest.mark.parametrize("shape", [(20, 30), (20, 30, 3)])
def test_a_picture_keeps_its_pixels_and_their_size(tmp_path, shape):
    array = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    write_picture(array, tmp_path / "a.png", pixel_mm=0.25)
    with Image.open(tmp_path / "a.png") as picture:
        np.testing.assert_array_equal(picture, array)
        assert picture.info["dpi"] == pytest.approx((101.6, 101.6))


def test_a_clip_keeps_its_greys_and_its_length(tmp_path):
    arrays = np.random.default_rng(0).integers(0, 256, (15, 20, 30), np.uint8)
    write_clip(iter(arrays), tmp_path / "a.gif", 15)
    length_ms = 0
    with Image.open(tmp_path / "a.gif") as clip:
        for number, array in enumerate(arrays):
            clip.seek(number)
            np.testing.assert_array_equal(clip.convert("L"), array)
            length_ms += clip.info["duration"]
    assert length_ms == 1000


def test_what_cannot_be_written_is_refused_and_leaves_nothing(tmp_path, a_ct, refused):
    refused(lambda: write_volume(a_ct, tmp_path / "a.png"), ".nii.gz")
    refused(lambda: write_picture(np.zeros((4, 4)), tmp_path / "a.png"), "uint8")
    refused(lambda: write_clip([], tmp_path / "a.gif", 10), "no frames")
    refused(lambda: write_clip([], tmp_path / "a.gif", 0), "frame rate")
    barred = Segmentation((a_ct,), (Segment("liver", 1, tags={"note": "a|b"}),))
    refused(lambda: write_segmentation(barred, tmp_path / "a.seg.nrrd"), "'|'")
    specks = Segmentation((a_ct, Volume(a_ct.array, np.diag([0.01, 0.01, 0.01, 1]))), SEGMENTS)
    refused(lambda: write_segmentation(specks, tmp_path / "a.seg.nrrd"), "too large")
    assert not list(tmp_path.iterdir())


def test_a_full_disk_leaves_the_old_file(tmp_path, a_ct, refused):
    path = tmp_path / "a.nrrd"
    path.write_text("old")

    def fill_the_disk():
        with atomic_path(path) as partial:
            partial.write_text("half")
            raise OSError(errno.ENOSPC, "No space left on device")

    refused(fill_the_disk, path, "No space left")
    refused(lambda: write_volume(a_ct, path / "b.nrrd"), "cannot be written")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_an_input_is_never_an_output(tmp_path, refused):
    given_path = tmp_path / "ct.nrrd"
    given_path.touch()
    (tmp_path / "link.nrrd").symlink_to(given_path)
    refused(lambda: refuse_replacing(tmp_path / "link.nrrd", [None, given_path]), "also an input")
    refused(lambda: refuse_replacing(given_path, [tmp_path]), "also an input")
    (tmp_path / "segmentations").mkdir()
    (tmp_path / "segmentations/liver.nrrd").touch()
    refused(lambda: refuse_replacing(tmp_path / "segmentations/liver.nrrd", [tmp_path]), "also an input")
    refuse_replacing(tmp_path / "new.nrrd", [given_path, tmp_path, "paper"])
