import json
import zlib
from base64 import b64encode
from dataclasses import replace

import numpy as np
import pytest
from editing.cases import labels_of, on_all_cases, phantom, points_of, reordered, same_voxels, values_of, values_under
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from sonosynth.anatomy.tissues import Tissue
from sonosynth.editing.lesion_ct import matching_ct
from sonosynth.editing.lesion_settings import Aneurysm, Cyst, Stone, Tumor
from sonosynth.editing.lesions import add_lesion, change_lesion, remove_lesion
from sonosynth.editing.measuring import measure_lesion
from sonosynth.editing.pushing import PUSHED_TAG
from sonosynth.errors import InputError
from sonosynth.images.label_reading import read_segmentation
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume
from sonosynth.images.writing import write_segmentation

NAME = "Aortic aneurysm 1"
TILT = np.radians(30)
ALONG = np.array([np.sin(TILT), 0, np.cos(TILT)])


@pytest.fixture(scope="module")
def slanted():
    """An aorta of 18 mm through the origin, 30 degrees off upright, with a vein 25 mm to its side."""
    ijk_to_ras = np.diag([1.5, 1.5, 1.5, 1])
    ijk_to_ras[:3, 3] = -90
    points = np.moveaxis(np.indices((121,) * 3)[::-1], 0, -1) * 1.5 - 90

    def tube(through, radius_mm):
        return np.linalg.norm(np.cross(points - through, ALONG), axis=-1) <= radius_mm

    array = (tube((0, 0, 0), 9) + 2 * tube((0, 25, 0), 8)).astype(np.uint8)
    return Segmentation((Volume(array, ijk_to_ras),), (Segment("aorta", 1), Segment("vein", 2)))


@pytest.mark.parametrize("shape", ["fusiform", "saccular"])
def test_diameter_and_length_follow_a_slanted_aorta(slanted, shape):
    edit = add_lesion(slanted, Aneurysm(50, shape, 70), (0, 0, 0))
    sac, size = points_of(edit.segmentation, NAME), measure_lesion(edit.segmentation, NAME)
    assert pdist(sac[np.abs(sac @ ALONG) < 1]).max() == pytest.approx(50, abs=1.5)
    assert np.ptp(sac @ ALONG) == pytest.approx(70, abs=2)
    assert (size.diameter_mm, size.length_mm) == pytest.approx((50, 70), abs=2)


def test_a_neighbour_is_pushed_aside_and_not_eaten(slanted):
    before, after = (
        points_of(slanted, "vein"),
        points_of(add_lesion(slanted, Aneurysm(50), (0, 0, 0)).segmentation, "vein"),
    )
    assert len(after) > 0.85 * len(before)
    assert after[np.abs(after @ ALONG) < 2, 1].mean() > 38


def test_thrombus_narrows_the_lumen_and_not_the_aneurysm(slanted):
    edit = add_lesion(slanted, Aneurysm(50, thrombus=1), (0, 0, 0))
    lumen = points_of(edit.segmentation, NAME)
    assert [segment.name for segment in edit.lesion.segments] == [NAME, "Aortic thrombus 1"]
    assert pdist(lumen[np.abs(lumen @ ALONG) < 1]).max() == pytest.approx(18, abs=1.5)
    assert measure_lesion(edit.segmentation, NAME).diameter_mm == pytest.approx(50, abs=1.5)
    assert remove_lesion(edit.segmentation, "Aortic thrombus 1").segments == slanted.segments


@on_all_cases
@pytest.mark.parametrize("aneurysm", [Aneurysm(50), Aneurysm(65), Aneurysm(40, "saccular")], ids=str)
def test_an_aneurysm_lies_below_the_kidneys_spares_the_spine_and_is_undone_exactly(case, aneurysm, request):
    labels = labels_of(case, request)
    edit = add_lesion(labels, aneurysm)
    before, after, sac = labels.layers[0], edit.segmentation.layers[0], points_of(edit.segmentation, NAME)
    size = measure_lesion(edit.segmentation, NAME)
    assert size.diameter_mm == pytest.approx(aneurysm.diameter_mm, abs=before.spacing_mm.max())
    assert size.centre_ras[2] < min(points_of(labels, f"kidney_{side}")[:, 2].mean() for side in ("left", "right")) - 15

    still = values_of(labels, Tissue.BONE, Tissue.CARTILAGE, Tissue.AORTA)
    assert np.isin(values_under(after, sac), [0, *values_of(labels, Tissue.AORTA, Tissue.BODY)]).all()
    changed = before.array != after.array
    assert not np.isin(np.r_[before.array[changed], after.array[changed]], still).any()
    assert KDTree(sac).query(before.with_array(changed).points_ras()[::10])[0].max() < 40
    assert same_voxels(remove_lesion(edit.segmentation, NAME), labels)


def test_the_order_of_the_voxels_makes_no_difference():
    labels = phantom().labels
    straight = add_lesion(labels, Aneurysm()).segmentation
    turned = add_lesion(replace(labels, layers=tuple(map(reordered, labels.layers))), Aneurysm()).segmentation
    assert points_of(turned, NAME).mean(axis=0) == pytest.approx(points_of(straight, NAME).mean(axis=0), abs=1)


def test_it_can_be_changed_and_removed_after_saving_and_renaming(slanted, tmp_path):
    write_segmentation(add_lesion(slanted, Aneurysm(60), (0, 0, 0)).segmentation, tmp_path / "case.seg.nrrd")
    reopened = read_segmentation(tmp_path / "case.seg.nrrd")
    renamed = replace(
        reopened, segments=tuple(replace(s, name=s.name.replace("vein", "IVC")) for s in reopened.segments)
    )
    smaller = change_lesion(renamed, NAME, Aneurysm(40)).segmentation
    assert same_voxels(smaller, add_lesion(slanted, Aneurysm(40), (0, 0, 0)).segmentation)
    assert same_voxels(remove_lesion(smaller, NAME), slanted)


def test_labels_pushed_out_of_a_tightly_cropped_layer_are_kept(slanted):
    tight = replace(slanted, layers=(slanted.layers[0].crop((slice(0, 121), slice(50, 84), slice(0, 121))),))
    pushed, roomy = (add_lesion(labels, Aneurysm(50), (0, 0, 0)).segmentation for labels in (tight, slanted))
    assert points_of(pushed, "vein") == pytest.approx(points_of(roomy, "vein"))
    assert same_voxels(remove_lesion(pushed, NAME), tight)


def test_a_damaged_record_is_refused(slanted):
    labels = add_lesion(slanted, Aneurysm(), (0, 0, 0)).segmentation
    damaged = replace(labels.segments[-1], tags={**labels.segments[-1].tags, PUSHED_TAG: "AAAA"})
    with pytest.raises(InputError, match="damaged"):
        remove_lesion(replace(labels, segments=(*labels.segments[:-1], damaged)), NAME)


@pytest.mark.parametrize(
    ("aneurysm", "at_ras", "message"),
    [
        (Aneurysm(), (0, 25, 0), "outside the abdominal or descending aorta"),
        (Aneurysm(15), (0, 0, 0), "already 18 mm wide"),
        (Aneurysm(), None, "no kidney"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_cause(slanted, aneurysm, at_ras, message):
    with pytest.raises(InputError, match=message):
        add_lesion(slanted, aneurysm, at_ras)


def test_a_second_one_at_the_same_place_is_refused(slanted):
    with pytest.raises(InputError, match="already has an aneurysm"):
        add_lesion(add_lesion(slanted, Aneurysm(), (0, 0, 0)).segmentation, Aneurysm(), (0, 0, 0))


def test_the_matching_ct_has_blood_where_there_was_gas_and_moves_the_neighbours(slanted):
    layer = slanted.layers[0]
    ct = layer.with_array(np.array([-1000, 200, 500], np.int16)[layer.array])
    labels = add_lesion(slanted, Aneurysm(50), (0, 0, 0)).segmentation
    matching = matching_ct(ct, labels)
    assert (values_under(matching, points_of(labels, NAME)) == 200).all()
    assert (values_under(matching, points_of(labels, "vein")) > -250).mean() > 0.97
    assert ct.array.min() == -1000 == matching.array[0, 0, 0]


@pytest.mark.parametrize(("lesion", "hu"), [(Cyst(20), (-5, 20)), (Stone(10), (600, 800)), (Tumor(20), (30, 90))])
def test_the_matching_ct_changes_only_at_the_lesion(lesion, hu):
    ct, edit = phantom().ct, add_lesion(phantom().labels, lesion)
    matching, points = matching_ct(ct, edit.segmentation), points_of(edit.segmentation, edit.lesion.name)
    assert hu[0] < np.median(values_under(matching, points)) < hu[1]
    assert KDTree(points).query(ct.with_array(matching.array != ct.array).points_ras())[0].max() < 1e-3


def test_a_record_that_lists_every_voxel_of_its_box_is_still_undone(slanted):
    pushed = add_lesion(slanted, Aneurysm(), (0, 0, 0)).segmentation
    (before,), after = slanted.layers, pushed.layers[0]
    by_value = sorted(slanted.segments, key=lambda segment: segment.value)
    places = np.searchsorted([0, *(segment.value for segment in by_value)], [before.array, after.array])
    header = [
        [
            [(segment.name, segment.value) for segment in by_value],
            before.array.shape,
            before.ijk_to_ras.tolist(),
            before.bounds_ras.tolist(),
        ]
    ]
    record = json.dumps(header).encode() + b"\n" + (places * (before.array != after.array)).astype("<u2").tobytes()
    dense = replace(
        pushed.segments[-1], tags={**pushed.segments[-1].tags, PUSHED_TAG: b64encode(zlib.compress(record)).decode()}
    )
    assert same_voxels(remove_lesion(replace(pushed, segments=(*pushed.segments[:-1], dense)), NAME), slanted)
