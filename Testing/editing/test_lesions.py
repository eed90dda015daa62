from dataclasses import replace

import numpy as np
import pytest
from editing.cases import ball_of, labels_of, on_all_cases, phantom, points_of, same_voxels, values_of, values_under
from hypothesis import given, settings
from hypothesis import strategies as st
from images.grid_strategies import affines
from scipy import ndimage
from scipy.spatial import ConvexHull, Delaunay, KDTree
from scipy.spatial.distance import pdist

from sonosynth.anatomy.label_map import DRAWN_VOXEL_TAG
from sonosynth.anatomy.tissues import PAPER_CLASSES, Tissue
from sonosynth.editing.lesion_records import LESION_TAG, list_lesions
from sonosynth.editing.lesion_settings import Aneurysm, Cyst, Polyp, Stone, Tumor
from sonosynth.editing.lesions import add_lesion, add_lesions, change_lesion, remove_lesion, set_appearance
from sonosynth.editing.measuring import measure_lesion
from sonosynth.editing.packing import with_lesions_packed
from sonosynth.errors import InputError
from sonosynth.images.label_reading import read_segmentation
from sonosynth.images.segmentation import Segment, Segmentation
from sonosynth.images.volume import Volume
from sonosynth.images.writing import write_segmentation

LIVER = ball_of("liver")


def longest_mm(points):
    return pdist(points[ConvexHull(points, qhull_options="QJ").vertices]).max()


@on_all_cases
@pytest.mark.parametrize(
    ("lesion", "host"),
    [
        (Tumor(10), Tissue.LIVER),
        (Tumor(45, "halo", 1), Tissue.LIVER),
        (Cyst(20), Tissue.LIVER),
        (Stone(6, "gallbladder"), Tissue.GALLBLADDER),
        (Polyp(6), Tissue.GALLBLADDER),
    ],
    ids=str,
)
def test_a_lesion_has_its_size_stays_in_its_organ_and_changes_nothing_else(case, lesion, host, request):
    labels = labels_of(case, request)
    edit = add_lesion(labels, lesion, seed=1)
    points, voxel_mm = points_of(edit.segmentation, edit.lesion.name), labels.layers[0].spacing_mm.max()
    assert longest_mm(points) == pytest.approx(lesion.diameter_mm, abs=voxel_mm)
    assert measure_lesion(edit.segmentation, edit.lesion).diameter_mm == pytest.approx(lesion.diameter_mm, abs=voxel_mm)
    vessels = (Tissue.VEIN, Tissue.PORTAL_VEIN) if lesion.diameter_mm > 30 else ()
    assert np.isin(values_under(labels.layers[0], points), values_of(labels, host, *vessels)).all()
    assert edit.segmentation.layers[:-1] == labels.layers
    assert remove_lesion(edit.segmentation, edit.lesion).layers == labels.layers


@on_all_cases
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_kidney_stone_lies_deep_in_the_kidney_asked_for(case, side, request):
    labels = labels_of(case, request)
    edit = add_lesion(labels, Stone(6, f"{side}-kidney"))
    stone, kidney = points_of(edit.segmentation, "Kidney stone 1"), points_of(labels, f"kidney_{side}")
    assert (Delaunay(kidney[ConvexHull(kidney).vertices]).find_simplex(stone) >= 0).all()
    assert np.linalg.norm(stone.mean(axis=0) - kidney.mean(axis=0)) < 30
    assert longest_mm(stone) == pytest.approx(6, abs=labels.layers[0].spacing_mm.max())


def test_the_unlabelled_sinus_counts_as_kidney():
    kidney = ball_of("kidney")
    kidney.layers[0].array[19:30, 19:30, 19:] = 0
    edit = add_lesion(kidney, Stone(6), (0, 0, 0))
    assert not values_under(kidney.layers[0], points_of(edit.segmentation, "Kidney stone 1")).any()


def test_a_gallstone_rests_on_the_back_wall():
    edit = add_lesion(ball_of("gallbladder", 18), Stone(8))
    stone = points_of(edit.segmentation, "Gallstone 1")
    assert stone[:, 1].mean() < -7
    assert np.linalg.norm(stone, axis=1).max() > 18 - 2.5


@pytest.mark.parametrize("stalk_mm", [0, 6])
def test_a_polyp_is_one_piece_on_the_wall_nearest_to_the_point(stalk_mm):
    edit = add_lesion(ball_of("gallbladder", 20), Polyp(8, stalk_mm), (12, 0, 0))
    polyp, size = points_of(edit.segmentation, edit.lesion.name), measure_lesion(edit.segmentation, edit.lesion)
    assert np.linalg.norm(polyp, axis=1).max() > 20 - 1.5
    assert polyp[:, 0].min() == pytest.approx(20 - 8 - stalk_mm, abs=2)
    assert ndimage.label(edit.segmentation.layers[-1].array, np.ones((3, 3, 3)))[1] == 1
    assert (size.diameter_mm, size.length_mm) == pytest.approx((8, 8 + stalk_mm), abs=1.5)


@settings(max_examples=15)
@given(affines(), st.floats(3, 30))
def test_a_round_lesion_is_a_ball_at_the_point_on_any_grid(ijk_to_ras, diameter_mm):
    edit = add_lesion(ball_of("liver", 26, ijk_to_ras), Cyst(diameter_mm), (3, -2, 1))
    size, voxel_mm = measure_lesion(edit.segmentation, edit.lesion), edit.segmentation.layers[-1].spacing_mm.max()
    assert np.linalg.norm(points_of(edit.segmentation, "Liver cyst 1") - (3, -2, 1), axis=1).max() <= diameter_mm / 1.99
    assert size.diameter_mm == pytest.approx(diameter_mm, abs=voxel_mm)
    assert size.volume_ml == pytest.approx(np.pi / 6 * diameter_mm**3 / 1000, rel=0.25)


def test_lobes_make_a_tumor_less_round():
    def roundness(lobulation):
        points = points_of(add_lesion(LIVER, Tumor(36, lobulation=lobulation), (0, 0, 0)).segmentation, "Liver tumor 1")
        return len(points) * 1.5**3 / (np.pi / 6 * 36**3)

    assert roundness(0) == pytest.approx(1, abs=0.03)
    assert roundness(1) < 0.75


def test_the_seed_decides_spot_and_shape():
    first, again, other = (add_lesion(LIVER, Tumor(15), seed=seed).segmentation for seed in (4, 4, 5))
    assert same_voxels(first, again)
    assert not same_voxels(first, other)


def test_a_lesion_near_the_capsule_moves_inwards_and_says_so():
    edit = add_lesion(LIVER, Cyst(20), (26, 0, 0))
    assert measure_lesion(edit.segmentation, edit.lesion).diameter_mm == pytest.approx(20, abs=1.5)
    assert "to stay inside the organ" in edit.notes[0]


def test_coarse_voxels_are_refined_for_the_lesion_alone():
    liver = ball_of("liver", 30, np.diag([1.0, 1, 5, 1]))
    edit = add_lesion(liver, Tumor(6), (0, 0, 0))
    assert edit.segmentation.layers[0] is liver.layers[0]
    assert edit.segmentation.layers[1].spacing_mm == pytest.approx([1, 1, 1.25])
    assert edit.segmentation.segments[0].tags[DRAWN_VOXEL_TAG] == "1 1 5"
    assert "too coarse" in edit.notes[0]


def test_a_later_refinement_changes_no_measurement(tmp_path):
    coarse = add_lesion(ball_of("liver", 30, np.diag([1.0, 3, 5, 1])), Tumor(21), (-10, 0, 0)).segmentation
    write_segmentation(add_lesion(coarse, Cyst(5), (15, 0, 0)).segmentation, tmp_path / "fine.seg.nrrd")
    before, after = (
        measure_lesion(each, "Liver tumor 1") for each in (coarse, read_segmentation(tmp_path / "fine.seg.nrrd"))
    )
    assert (after.diameter_mm, after.volume_ml) == pytest.approx((before.diameter_mm, before.volume_ml))


def test_a_grid_that_would_grow_too_large_is_refused_with_the_smallest_size():
    body = Volume(np.broadcast_to(np.uint8(1), (200, 200, 200)), np.diag([3.0, 3, 3, 1]))
    with pytest.raises(InputError, match=r"too coarse.*6 mm or more"):
        add_lesion(Segmentation((body,), (Segment("liver", 1),)), Tumor(2), (300, 300, 300))


def test_a_lesion_reads_only_its_surroundings():
    # Eight terabytes, if anything were to go through all of them.
    endless = Volume(np.broadcast_to(np.uint8(1), (20_000,) * 3), np.eye(4))
    edit = add_lesion(Segmentation((endless,), (Segment("liver", 1),)), Tumor(12), (500, 500, 500))
    assert max(edit.segmentation.layers[1].array.shape) <= 13


def test_many_tumors_do_not_overlap_and_fit_one_layer():
    labels = add_lesions(LIVER, Tumor(12), 6)[-1].segmentation
    packed = with_lesions_packed(labels)
    assert len(packed.layers) == 2
    for number in range(1, 7):
        assert points_of(packed, f"Liver tumor {number}") == pytest.approx(points_of(labels, f"Liver tumor {number}"))
    with pytest.raises(InputError, match="room for only"):
        add_lesions(LIVER, Tumor(35), 6)


def test_lesions_that_overlap_keep_their_own_layers():
    first, second = (add_lesion(LIVER, Cyst(10), (r, 0, 0), name=f"cyst {r}") for r in (0, 4))
    labels = Segmentation(
        (*first.segmentation.layers, second.segmentation.layers[1]),
        (*first.segmentation.segments, replace(second.lesion.segments[0], layer=2)),
    )
    for name in ("cyst 0", "cyst 4"):
        assert points_of(with_lesions_packed(labels), name) == pytest.approx(points_of(labels, name))


def test_in_the_papers_classes_a_stone_is_bone_and_a_polyp_is_fat():
    tissues = [add_lesion(ball_of("gallbladder", 15), lesion).lesion.tissue for lesion in (Stone(), Polyp())]
    assert [PAPER_CLASSES[tissue.paper_class] for tissue in tissues] == ["bone", "torso fat"]


@pytest.mark.parametrize(
    ("lesion", "at_ras", "message"),
    [
        (Tumor(), (60, 0, 0), r"RAS \(60, 0, 0\) is outside the liver"),
        (Tumor(), (np.nan, 0, 0), "no place in a patient"),
        (Tumor(), (1, 2), "no place in a patient"),
        (Tumor(90), None, r"does not fit in the liver: ask for about [56]\d mm or less"),
        (Tumor(90), (0, 0, 0), "does not fit in the liver at RAS"),
        (Polyp(), None, "no gallbladder"),
        (Stone(), None, "no kidney or gallbladder"),
        (Aneurysm(), None, "no aorta"),
        (Aneurysm(), (0, 0, 0), "no aorta"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_cause(lesion, at_ras, message):
    with pytest.raises(InputError, match=message):
        add_lesion(LIVER, lesion, at_ras)
    assert same_voxels(LIVER, ball_of("liver"))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Tumor(0),
        lambda: Tumor(np.nan),
        lambda: Tumor(10, "dark"),
        lambda: Stone(5, "liver"),
        lambda: Polyp(5, -1),
    ],
)
def test_bad_settings_are_refused(make):
    with pytest.raises(InputError):
        make()


def test_a_changed_lesion_keeps_its_name_and_place_and_can_be_changed_back():
    edit = add_lesion(LIVER, Tumor(12, lobulation=0.8), (5, 0, 0), seed=3, name="mass")
    larger = change_lesion(edit.segmentation, "mass", Tumor(24, lobulation=0.8))
    size = measure_lesion(larger.segmentation, "mass")
    assert (size.diameter_mm, *size.centre_ras) == pytest.approx((24, 5, 0, 0), abs=1.5)
    assert same_voxels(
        change_lesion(larger.segmentation, "mass", edit.lesion.recipe.settings).segmentation, edit.segmentation
    )


def test_lesions_are_the_same_after_saving_and_reopening(tmp_path):
    labels = phantom().labels
    for lesion in (Tumor(20, "halo"), Stone(9), Polyp(8, 3)):
        labels = add_lesion(labels, lesion).segmentation
    write_segmentation(with_lesions_packed(labels), tmp_path / "case.seg.nrrd")
    reopened = read_segmentation(tmp_path / "case.seg.nrrd")
    for before, after in zip(list_lesions(labels), list_lesions(reopened), strict=True):
        assert (after.name, after.tissue, after.recipe) == (before.name, before.tissue, before.recipe)
        assert KDTree(points_of(labels, before.name)).query(points_of(reopened, after.name))[0].max() < 1e-3
        assert not measure_lesion(reopened, after).painted
    assert [lesion.name for lesion in list_lesions(remove_lesion(reopened, "Kidney stone 1"))] == [
        "Liver tumor 1",
        "Gallbladder polyp 1",
    ]


@pytest.fixture
def painted_on():
    """A tumour that a brush has doubled, taking the new voxels from the liver."""
    edit = add_lesion(LIVER, Tumor(12), (0, 0, 0))
    liver = LIVER.layers[0]
    tumor = np.zeros_like(liver.array)
    tumor[liver.box_around(edit.segmentation.layers[1].bounds_ras)] = edit.segmentation.layers[1].array
    stroke = np.roll(tumor, 7, axis=2) & ~tumor
    layers = liver.with_array(liver.array & ~stroke), liver.with_array(tumor | stroke)
    return replace(edit.segmentation, layers=layers)


def test_a_painted_lesion_is_measured_as_it_is_now(painted_on):
    size = measure_lesion(painted_on, "Liver tumor 1")
    assert size.painted
    assert size.diameter_mm == pytest.approx(12 + 7 * 1.5, abs=1.5)


def test_painting_is_not_lost_unasked(painted_on):
    with pytest.raises(InputError, match="painted on"):
        change_lesion(painted_on, "Liver tumor 1", Tumor(20))
    brighter = change_lesion(painted_on, "Liver tumor 1", Tumor(12, "hyperechoic"))
    assert brighter.segmentation.layers == painted_on.layers
    assert list_lesions(brighter.segmentation)[0].tissue is Tissue.TUMOR_HYPERECHOIC
    redrawn = change_lesion(painted_on, "Liver tumor 1", Tumor(20), discard_painting=True)
    assert not measure_lesion(redrawn.segmentation, "Liver tumor 1").painted


def test_the_organ_closes_where_a_brush_cut_it(painted_on):
    assert same_voxels(remove_lesion(painted_on, "Liver tumor 1"), LIVER)


def test_lesions_that_came_with_the_labels_are_told_apart_though_they_share_a_name():
    array = LIVER.layers[0].array.copy()
    array[15:19, 22:26, 22:26], array[26:32, 22:28, 22:28] = 2, 3
    segments = Segment("liver", 1), Segment("tumor", 2), Segment("tumor", 3)
    labels = Segmentation((LIVER.layers[0].with_array(array),), segments)
    small, large = list_lesions(labels)
    assert measure_lesion(labels, large).volume_ml == pytest.approx(6**3 * 1.5**3 / 1000)
    assert [each.tissue for each in list_lesions(set_appearance(labels, large, "halo").segmentation)] == [
        Tissue.TUMOR_HYPOECHOIC,
        Tissue.TUMOR_WITH_HALO,
    ]
    assert same_voxels(remove_lesion(remove_lesion(labels, small), "tumor"), LIVER)
    with pytest.raises(InputError, match="2 lesions named 'tumor'"):
        remove_lesion(labels, "tumor")


def test_an_erased_lesion_has_no_size_and_can_be_removed():
    labels = add_lesion(LIVER, Cyst()).segmentation
    erased = replace(labels, layers=(labels.layers[0], labels.layers[1].with_array(labels.layers[1].array * 0)))
    assert measure_lesion(erased, "Liver cyst 1") is None
    assert same_voxels(remove_lesion(erased, "Liver cyst 1"), LIVER)


@pytest.mark.parametrize(("tag", "message"), [("{", "damaged"), ('{"version": 2}', "another version")])
def test_an_unreadable_recipe_is_refused(tag, message):
    with pytest.raises(InputError, match=message):
        list_lesions(Segmentation(LIVER.layers, (Segment("tumor", 1, tags={LESION_TAG: tag}),)))


@pytest.mark.parametrize(("side", "other"), [("left", "right"), ("right", "left")])
def test_a_lone_kidney_is_on_the_side_that_its_name_says(sample_case, side, other):
    labels = sample_case.labels
    lone = replace(labels, segments=tuple(segment for segment in labels.segments if segment.name == f"kidney_{side}"))
    assert add_lesion(lone, Stone(8, f"{side}-kidney")).lesion.tissue is Tissue.STONE
    with pytest.raises(InputError, match=f"no {other} kidney"):
        add_lesion(lone, Stone(8, f"{other}-kidney"))
