import tracemalloc

import numpy as np
import pytest

from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.slicewise import read_mask, read_ultrasound
from sonosynth.images.volume import bounding_box
from sonosynth.images.writing import write_segmentation, write_volume


def assert_is_the_label(mask, label_map, value):
    wanted = label_map.with_array(label_map.array == value)
    wanted = wanted.crop(bounding_box(wanted.array))
    assert np.array_equal(mask.array, wanted.array)
    assert mask.ijk_to_ras == pytest.approx(wanted.ijk_to_ras, abs=1e-5)


@pytest.mark.parametrize("name", ["m.nii.gz", "m.nii", "m.nrrd"])
def test_a_float_mask_is_cut_at_one_half_and_cropped(a_label_map, tmp_path, name):
    a_label_map.array[3, 10, 12] = a_label_map.array[8, 0, 0] = 5
    write_volume(a_label_map.with_array(np.where(a_label_map.array == 5, 0.9999, 1e-6)), tmp_path / name)
    assert_is_the_label(read_mask(tmp_path / name), a_label_map, 5)


def test_one_of_several_labels_has_to_be_named(a_label_map, tmp_path, refused):
    plain, named = tmp_path / "m.nii.gz", tmp_path / "m.seg.nrrd"
    write_volume(a_label_map, plain)
    write_segmentation(Segmentation((a_label_map,), (Segment("Liver", 5), Segment("Left kidney", 2))), named)
    assert_is_the_label(read_mask(plain, "2"), a_label_map, 2)
    assert_is_the_label(read_mask(named, "left KIDNEY"), a_label_map, 2)
    refused(lambda: read_mask(plain), plain, "more than one label")
    refused(lambda: read_mask(plain, "7"), "no voxel with the label 7")
    refused(lambda: read_mask(plain, "kidney"), "no names")
    refused(lambda: read_mask(named), "Liver, Left kidney")
    refused(lambda: read_ultrasound(named), "is a segmentation")


def test_grey_levels_are_narrowed_only_without_loss(a_ct, tmp_path, refused):
    path, greys = tmp_path / "us.nii.gz", (a_ct.array % 256).astype(np.float32)
    for array, value_type in ((greys, np.uint8), (greys / 255, np.float32), (greys * 2, np.float32)):
        write_volume(a_ct.with_array(array), path)
        us = read_ultrasound(path)
        assert us.array.dtype == value_type
        assert np.array_equal(us.array, array)
    write_volume(a_ct, path)
    refused(lambda: read_ultrasound(path), "as a CT has")
    path.write_bytes(path.read_bytes()[:-300])
    refused(lambda: read_mask(path, "1"), "truncated")


def test_a_nifti_mask_is_never_whole_in_memory(a_ct, tmp_path):
    array = np.zeros((100, 128, 128))
    array[40:50, 30:60, 70:90] = 1
    write_volume(a_ct.with_array(array), tmp_path / "m.nii.gz")
    read_mask(tmp_path / "m.nii.gz")
    tracemalloc.start()
    assert read_mask(tmp_path / "m.nii.gz").array.shape == (10, 30, 20)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < array.nbytes / 4
