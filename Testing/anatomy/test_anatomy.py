from dataclasses import replace

import numpy as np
import pytest
from blocks import ball, block_labels
from scipy.spatial.transform import Rotation

from sonosynth import Anatomy, InputError, Simulator, Tissue
from sonosynth.anatomy.tissues import LESIONS
from sonosynth.images.resampling import ras_grid, resample_nearest
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume

T = Tissue
GENERATED = {T.RENAL_PYRAMID, T.RENAL_SINUS, T.GAS, T.GALLBLADDER_WALL, T.PORTAL_WALL}


def dice(a, b):
    return 2 * np.count_nonzero(a & b) / (np.count_nonzero(a) + np.count_nonzero(b))


def on(anatomy, other):
    return resample_nearest(other.tissues, anatomy.tissues).array


def only(labels, *words):
    return Segmentation(labels.layers, tuple(s for s in labels.segments if any(word in s.name for word in words)))


def test_labels_alone_get_a_wall_close_to_the_cts(sample_case, sample_anatomy):
    organs = only(sample_case.labels, "liver", "spleen", "kidney", "rib", "vertebra", "colon", "bowel", "lung", "hip")
    derived = on(sample_anatomy, Anatomy(organs))
    assert {T.SUBCUTANEOUS_FAT, T.MUSCLE, T.VISCERAL_FAT, T.GAS} <= set(np.unique(derived))
    assert dice(derived > 0, sample_anatomy.tissues.array > 0) > 0.9


def test_a_ct_alone_loses_its_couch_and_shows_liver_lung_and_bone(sample_case, sample_anatomy):
    ct = resample_nearest(
        sample_case.ct, ras_grid(np.add(sample_case.ct.bounds_ras, [[0, -30, 0], [0, 0, 0]]), 2.5), -1000
    )
    ct.array[:, 2:5] = 300
    anatomy = Anatomy(ct=ct, detail=False)
    found, truth = on(sample_anatomy, anatomy), sample_anatomy.tissues.array
    assert anatomy.mask(T.SUBCUTANEOUS_FAT).points_ras()[:, 1].min() > ct.bounds_ras[0, 1] + 20
    assert dice(found > 0, truth > 0) > 0.98
    for tissue, least in {T.LIVER: 0.8, T.LUNG: 0.9, T.BONE: 0.65}.items():
        assert dice(found == tissue, truth == tissue) > least
    assert (found[truth == T.AORTA] == T.VEIN).mean() > 0.5
    assert (found[np.isin(truth, [T.KIDNEY, T.AORTA, T.SMALL_BOWEL])] == T.BONE).mean() < 0.03


def test_a_real_ct_alone_agrees_with_its_labels(load_real_case):
    labelled = load_real_case("totalseg_example")
    found, truth = on(labelled, load_real_case("totalseg_example", labels=False)), labelled.tissues.array
    assert dice(found == T.LIVER, truth == T.LIVER) > 0.8
    assert dice(found == T.BONE, truth == T.BONE) > 0.5
    assert (found[truth == T.KIDNEY] == T.FLUID).mean() < 0.05


def test_generated_structures_show_in_frames_and_can_be_switched_off(sample_case):
    labels = only(sample_case.labels, "liver", "kidney", "gallbladder", "colon", "stomach", "rib", "vertebra")

    def seen(detail):
        simulator = Simulator(Anatomy(labels, detail=detail))
        poses = [simulator.standard_view(name) for name in simulator.available_views()]
        return set(np.unique([simulator.render(pose).tissues for pose in poses]))

    detailed = seen(True)
    assert GENERATED | {T.PORTAL_VEIN, T.VEIN} <= detailed
    assert not detailed & set(LESIONS)
    assert not seen(False) & (GENERATED | {T.PORTAL_VEIN, T.VEIN})


def test_the_sinus_fills_the_hollow_of_a_real_kidney(load_real_case):
    anatomy = load_real_case("labelonly_totalseg_s0327", ct=False)
    sinus_ml, kidney_ml = (anatomy.mask(tissue).array.sum() * 0.008 for tissue in (T.RENAL_SINUS, T.KIDNEY))
    assert 0.1 < sinus_ml / kidney_ml < 0.5


def test_the_more_specific_of_overlapping_segments_wins():
    shapes = {"tumor": ball(60, 12), "portal vein": ball(60, 30), "spleen": ball(60, 60), "body": ball(60, 200)}
    layers = tuple(block_labels((T.FLUID, shape)).layers[0] for shape in shapes.values())
    anatomy = Anatomy(Segmentation(layers, tuple(Segment(name, 2, n) for n, name in enumerate(shapes))), detail=False)
    found = anatomy.surfaces.tissue_at(np.array([[0, -60.0, 0], [11, -60, 0], [22, -60, 0]]))
    assert found.tolist() == [T.TUMOR_HYPOECHOIC, T.PORTAL_VEIN, T.SPLEEN]


@pytest.mark.parametrize(("order", "flipped"), [((2, 0, 1), 0), ((1, 0, 2), 2)])
def test_the_voxel_order_changes_nothing(order, flipped):
    labels = block_labels((T.KIDNEY, ball(60, 50, right_mm=30)))
    layer = labels.layers[0]
    array, matrix = layer.array.transpose(order), layer.ijk_to_ras[:, [*(2 - np.array(order[::-1])), 3]]
    matrix[:, 3] += matrix[:, 2 - flipped] * (array.shape[flipped] - 1)
    matrix[:, 2 - flipped] *= -1
    reordered = Anatomy(replace(labels, layers=(Volume(np.flip(array, flipped), matrix),)))
    np.testing.assert_array_equal(reordered.tissues.array, Anatomy(labels).tissues.array)


def test_an_oblique_and_skewed_grid_keeps_sizes_and_places():
    labels = block_labels((T.SPLEEN, ball(60, 50, right_mm=30)))
    tilt = np.eye(4)
    tilt[:3, :3] = Rotation.from_euler("xz", [15, 25], degrees=True).as_matrix() @ [[1, 0.03, 0], [0, 1, 0], [0, 0, 1]]
    tilted = replace(labels, layers=(Volume(labels.layers[0].array, tilt @ labels.layers[0].ijk_to_ras),))
    spleen_ras = Anatomy(tilted, detail=False).mask(T.SPLEEN).points_ras()
    assert spleen_ras.mean(axis=0) == pytest.approx((tilt @ [30, -60, 0, 1])[:3], abs=0.5)
    assert len(spleen_ras) * 8 == pytest.approx(np.pi / 6 * 50**3, rel=0.06)


@pytest.mark.parametrize(
    "edit",
    [(T.CYST, ball(60, 20)), (T.BONE, ball(60, 20)), (T.BONE, ball(80, 30, 20)), (T.SPLEEN, ball(90, 78))],
    ids=["new lesion", "same segments", "moved", "large"],
)
def test_an_update_gives_what_a_fresh_build_gives(edit):
    anatomy = Anatomy(block_labels((T.BONE, ball(60, 12))), detail=False)
    assert anatomy.bone_distance_mm.array.min() == 0
    anatomy.update(block_labels(edit))
    fresh = Anatomy(block_labels(edit), detail=False)
    assert np.count_nonzero(anatomy.tissues.array != fresh.tissues.array) <= 3
    np.testing.assert_allclose(anatomy.bone_distance_mm.array, fresh.bone_distance_mm.array, atol=0.5)


def test_unknown_segments_are_listed_and_left_out():
    labels = block_labels((T.BONE, ball(60, 30)))
    anatomy = Anatomy(replace(labels, segments=(labels.segments[0], Segment("thing", 2))))
    assert anatomy.unknown_segments == ["thing"]
    assert not anatomy.has(T.BONE)


def test_a_refused_update_leaves_the_anatomy_as_it_was():
    labels = block_labels()
    anatomy = Anatomy(labels, detail=False)
    with pytest.raises(InputError, match="No organ is among the segments 'thing'"):
        anatomy.update(replace(labels, segments=(Segment("thing", 1),)))
    assert anatomy.segmentation is labels
    assert anatomy.has(T.LIVER)


def test_inputs_that_cannot_be_a_patient_are_refused(sample_case):
    labels, ct = sample_case.labels, sample_case.ct
    elsewhere = ct.ijk_to_ras + np.outer([0, 0, 900, 0], [0, 0, 0, 1])
    in_metres = replace(labels, layers=(Volume(labels.layers[0].array, np.diag([1e-3, 1e-3, 1e-3, 1])),))
    for message, inputs in {
        "nothing to scan": (None, None),
        "do not overlap": (labels, Volume(ct.array, elsewhere)),
        "only air": (None, ct.with_array(np.full_like(ct.array, -1000))),
        "voxel spacing": (in_metres, None),
    }.items():
        with pytest.raises(InputError, match=message):
            Anatomy(*inputs)
