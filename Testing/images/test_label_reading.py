import gzip
import sys
import tracemalloc

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from images.grid_strategies import seeds, shapes

from sonosynth.images.label_reading import read_segmentation
from sonosynth.images.label_values import checked_labels
from sonosynth.images.reading import read_ct
from sonosynth.images.resampling import resample_nearest
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume
from sonosynth.images.writing import write_segmentation, write_volume


@pytest.fixture
def labels_path(tmp_path, a_label_map):
    write_volume(a_label_map, tmp_path / "labels.nii.gz")
    return tmp_path / "labels.nii.gz"


def voxel_counts(segmentation):
    return {segment.name: int(segmentation.mask(segment).array.sum()) for segment in segmentation.segments}


@given(shapes, seeds, st.sampled_from("BhHiqfd"), st.sampled_from([0.01, 0.3, 1]))
def test_every_value_is_found(shape, seed, value_type, share):
    random = np.random.default_rng(seed)
    array = (random.integers(0, 250, shape) * (random.random(shape) < share)).astype(value_type)
    labels, values = checked_labels(array, "")
    assert values == sorted(set(array.ravel().tolist()) - {0})
    assert labels.dtype == np.uint8
    np.testing.assert_array_equal(labels, array)


def test_single_voxels_are_found_in_a_large_map():
    array = np.zeros((50, 201, 203), np.uint16)
    array.flat[[0, 2**19 + 200, 2**20, array.size - 1]] = 1, 2, 300, 4
    assert checked_labels(array, "")[1] == [1, 2, 4, 300]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("totalsegmentator", {"kidney_right": 12, "liver": 210}),
        ("Paper", {"artery": 12, "kidney": 210}),
        ({2: "stone", 5: "spleen", 9: "absent"}, {"stone": 12, "spleen": 210}),
        ({5: "spleen"}, {"label 2": 12, "spleen": 210}),
    ],
)
def test_a_label_map_takes_the_names_given(labels_path, names, expected):
    assert voxel_counts(read_segmentation(labels_path, names)) == expected


def test_bare_numbers_are_never_guessed_at(labels_path, refused):
    refused(lambda: read_segmentation(labels_path), labels_path, "--names", "totalsegmentator")
    labels_path.with_name("labels.json").write_text('{"5": "liver"}')
    refused(lambda: read_segmentation(labels_path), "labels.json")


def test_names_that_do_not_fit_are_refused(labels_path, a_label_map, refused):
    refused(lambda: read_segmentation(labels_path, {7: "liver"}), "label 2")
    write_volume(a_label_map.with_array(a_label_map.array * 4), labels_path)
    refused(lambda: read_segmentation(labels_path, "paper"), "label 20", "paper")


def test_totalsegmentators_header_names_the_labels(labels_path):
    image = nibabel.load(labels_path)
    entries = "".join(
        f'<Label Key="{key}" Red="1.0" Green="0.0" Blue="0.0" Alpha="1"><![CDATA[{name}]]></Label>\n'
        for key, name in ((1, "spleen"), (2, "liver_tumor"), (5, "liver & côlon"))
    )
    xml = f'<?xml version="1.0"?> <CaretExtension><VolumeInformation Index="0"><LabelTable>\n{entries}</LabelTable>'
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, f"{xml}</VolumeInformation>".encode()))
    path = labels_path.with_name("named.nii.gz")
    image.to_filename(path)
    assert voxel_counts(read_segmentation(path)) == {"liver_tumor": 12, "liver & côlon": 210}
    assert list(voxel_counts(read_segmentation(path, "paper"))) == ["artery", "kidney"]


def test_labels_stored_as_floats(labels_path, a_label_map):
    write_volume(a_label_map.with_array(a_label_map.array * np.float32(0.9999)), labels_path)
    np.testing.assert_array_equal(read_segmentation(labels_path, "paper").layers[0].array, a_label_map.array)


def test_what_is_no_label_map_is_refused(labels_path, a_ct, a_label_map, refused):
    labels = a_label_map.array
    for array, cause in (
        (a_ct.array, "give it as the CT"),
        (a_ct.array + 1000, "over 1000 different values"),
        (labels / 2, "fractions"),
        (labels * 0, "only zeros"),
        (labels * 1e5, "renumber"),
        (np.where(labels, labels, np.nan), "NaN"),
        (labels[3:4], "2D"),
    ):
        write_volume(a_ct.with_array(array), labels_path)
        refused(lambda: read_segmentation(labels_path, "paper"), labels_path, cause)


def test_a_folder_of_masks_keeps_overlaps_and_other_grids(tmp_path, a_label_map):
    tumor = np.zeros_like(a_label_map.array)
    tumor[2:4, 3:5, 2:4] = 255
    masks = {"liver.nii.gz": a_label_map.array == 5, "spleen.nii": a_label_map.array == 2, "tumor.seg.nrrd": tumor}
    for name, mask in (masks | {"brain.nii.gz": tumor * 0}).items():
        write_volume(a_label_map.with_array(mask), tmp_path / "segmentations" / name)
    write_volume(Volume(np.ones((2, 2, 3), np.uint8), np.eye(4)), tmp_path / "segmentations/vein.nii.gz")
    for name in ("._liver.nii.gz", "statistics.json"):
        (tmp_path / "segmentations" / name).write_text("not a mask")
    found = read_segmentation(tmp_path)
    assert voxel_counts(found) == {"liver": 210, "spleen": 12, "tumor": 8, "vein": 12}
    assert [layer.array.shape for layer in found.layers] == [(9, 12, 14), (2, 2, 2), (2, 2, 3)]
    np.testing.assert_allclose(found.mask(found.segments[2]).points_ras(), a_label_map.with_array(tumor).points_ras())


def test_a_folder_of_masks_takes_the_memory_of_a_few(tmp_path):
    for number in range(30):
        mask = np.zeros((60, 200, 200), np.uint8)
        mask[2 * number, :50, :50] = 1
        write_volume(Volume(mask, np.eye(4)), tmp_path / f"rib_{number}.nii.gz")
    tracemalloc.start()
    found = read_segmentation(tmp_path)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(found.segments), len(found.layers)) == (30, 1)
    assert peak_bytes < 3 * mask.nbytes


def test_a_folder_of_other_things_is_refused(tmp_path, a_ct, refused):
    refused(lambda: read_segmentation(tmp_path), "no mask")
    write_volume(a_ct, tmp_path / "ct.nii.gz")
    refused(lambda: read_segmentation(tmp_path), "ct.nii.gz", "not a mask")


def write_seg_nrrd(path, fields, voxels="1 0 1 1 0 0 0 0  0 0 0 0 0 0 0 1"):
    path.write_text(
        "NRRD0004\ntype: uchar\ndimension: 4\nspace: right-anterior-superior\nsizes: 2 2 2 2\nencoding: ascii\n"
        "space directions: none (2,0,0) (0,3,0) (0,0,4)\nkinds: list domain domain domain\nspace origin: (10,20,30)\n"
        f"Segmentation_ReferenceImageExtentOffset:=5 6 7\n{fields}\n\n{voxels}\n"
    )
    return path


def test_an_old_seg_nrrd_has_a_layer_for_each_segment(tmp_path):
    found = read_segmentation(write_seg_nrrd(tmp_path / "a.seg.nrrd", "Segment0_Name:=liver\nSegment1_Name:=cyst"))
    liver, cyst = (found.mask(segment).points_ras().tolist() for segment in found.segments)
    assert liver == [[10, 20, 30], [12, 20, 30]]
    assert cyst == [[12, 20, 30], [12, 23, 34]]


def test_faulty_seg_nrrds_are_refused(tmp_path, refused):
    path = tmp_path / "a.seg.nrrd"
    for field, cause in (
        ("Segment0_Layer:=2", "damaged entry"),
        ("Segment0_LabelValue:=x", "damaged entry"),
        ("Segment0_Color:=1 0", "damaged entry"),
        ("SonoSynth_FormatVersion:=2", "update SonoSynth"),
    ):
        refused(lambda field=field: read_segmentation(write_seg_nrrd(path, f"Segment0_ID:=a\n{field}")), path, cause)
    refused(lambda: read_segmentation(write_seg_nrrd(path, "Segment0_ID:=a", "0 " * 16)), "only empty segments")
    refused(lambda: read_ct(path), "is a segmentation")


def write_layers(path, layers):
    segments = tuple(Segment(f"part {number}", 1, number) for number in range(len(layers)))
    write_segmentation(Segmentation(tuple(Volume(layer, np.eye(4)) for layer in layers), segments), path)
    header, _, packed = path.read_bytes().partition(b"\n\n")
    return header + b"\n\n", packed


@given(shapes, seeds, st.sampled_from([np.uint8, np.uint16]), st.booleans())
def test_layers_are_separated_whether_packed_or_not(tmp_path_factory, shape, seed, value_type, is_packed):
    rng, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / "layers.seg.nrrd"
    layers = [(rng.random(shape) < share).astype(value_type) for share in (0.7, 0, 0.02)]
    layers[0][0, 0, 0] = np.iinfo(value_type).max
    header, packed = write_layers(path, layers)
    if not is_packed:
        path.write_bytes(header.replace(b"encoding: gzip", b"encoding: raw") + gzip.decompress(packed))
    for found, layer in zip(read_segmentation(path).layers, layers, strict=True):
        np.testing.assert_array_equal(resample_nearest(found, Volume(layer, np.eye(4))).array, layer)


@pytest.mark.parametrize("has_isal", [True, False])
def test_packed_layers_that_are_cut_or_changed_are_refused(tmp_path, a_label_map, refused, monkeypatch, has_isal):
    if not has_isal:
        monkeypatch.setitem(sys.modules, "isal", None)
    path = tmp_path / "a.seg.nrrd"
    header, packed = write_layers(path, [a_label_map.array] * 2)
    np.testing.assert_array_equal(read_segmentation(path).layers[1].array.sum(), a_label_map.array.sum())
    for place in range(10, len(packed), 7):
        for damaged in (packed[:place], packed[:place] + bytes([packed[place] ^ 0xFF]) + packed[place + 1 :]):
            path.write_bytes(header + damaged)
            refused(lambda: read_segmentation(path), path, "damaged")


def test_names_fill_in_only_slicers_placeholders(tmp_path, a_label_map):
    path = tmp_path / "a.seg.nrrd"
    write_segmentation(Segmentation((a_label_map,), (Segment("cyst", 2), Segment("Segment_5", 5))), path)
    assert voxel_counts(read_segmentation(path, "totalsegmentator")) == {"cyst": 12, "liver": 210}


def test_slicers_own_files(real_data):
    plain, layered = (
        read_segmentation(real_data / f"formats/slicerio/Segmentation{kind}.seg.nrrd") for kind in ("", "Overlapping")
    )
    assert voxel_counts(plain).items() < voxel_counts(layered).items()
    assert layered.segments[0].name == "ribs"
    assert layered.segments[0].color == (0.992157, 0.909804, 0.619608)
    assert "SCT^113197003^Rib" in layered.segments[0].tags["TerminologyEntry"]
    assert layered.layers[1].array.size < layered.layers[0].array.size / 10
