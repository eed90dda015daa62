import numpy as np
import pytest
from blocks import Block, ball

from sonosynth import Anatomy, InputError, Simulator, Tissue
from sonosynth.anatomy.fields import value_at
from sonosynth.images.segmentation import Segmentation
from sonosynth.scanning.targets import ORGANS
from sonosynth.scanning.views import STANDARD_VIEWS

T = Tissue
LEAST_CM2 = {"liver": 60, "spleen": 15, "gallbladder": 3, "pancreas": 3, "aorta-long": 7, "aorta-transverse": 0.8}


def check_view(anatomy, name):
    simulator, view = Simulator(anatomy), STANDARD_VIEWS[name]
    pose = simulator.standard_view(name)
    frame = simulator.render(pose)
    organ = np.isin(frame.fan_tissues, ORGANS[view.organ])
    assert organ.sum() * frame.pixel_mm**2 / 100 > LEAST_CM2.get(name, 20)
    assert value_at(anatomy.wall.skin_depth_mm, pose[:3, 3]) == pytest.approx(4, abs=1.5)
    assert pose[0 if view.transverse else 2, 0] > 0.5  # the marker is to the right, or to the head
    blocked = np.logical_or.accumulate(np.isin(frame.tissues, [T.BONE, T.GAS, T.LUNG]))
    assert blocked[np.isin(frame.tissues, ORGANS[view.organ])].mean() < 0.35
    if "kidney" in name:
        assert np.sign(pose[0, 3] - anatomy.wall.midline_r) == (1 if name == "right-kidney" else -1)


@pytest.mark.parametrize("name", STANDARD_VIEWS)
def test_each_view_shows_its_organ_in_the_phantom(sample_anatomy, name):
    check_view(sample_anatomy, name)


@pytest.mark.parametrize("name", STANDARD_VIEWS)
@pytest.mark.parametrize(
    ("case", "ct"), [("totalseg_example", True), ("totalseg_example", False), ("labelonly_totalseg_s0327", False)]
)
def test_each_view_shows_its_organ_in_real_cases(load_real_case, case, ct, name):
    check_view(load_real_case(case, ct=ct), name)


@pytest.mark.parametrize("case", ["totalseg_example", "hcc_tace_002", "kits_00001"])
def test_a_ct_alone_gives_the_liver_and_explains_the_rest(load_real_case, case):
    anatomy = load_real_case(case, labels=False)
    check_view(anatomy, "liver")
    with pytest.raises(InputError, match=r"No spleen is labelled.*liver"):
        Simulator(anatomy).standard_view("spleen")


def test_the_patients_right_is_on_the_left_of_a_transverse_picture(sample_anatomy):
    simulator = Simulator(sample_anatomy)
    tissues = simulator.render(simulator.standard_view("aorta-transverse")).fan_tissues
    assert np.nonzero(tissues == T.VEIN)[1].mean() < np.nonzero(tissues == T.AORTA)[1].mean()
    lopsided = Block((T.CYST, ball(60, 20, right_mm=30))).frame()
    assert np.nonzero(lopsided.fan_tissues == T.CYST)[1].max() < 320


def test_a_single_kidney_is_found_on_its_own_side(sample_case):
    segments = tuple(segment for segment in sample_case.labels.segments if segment.name != "kidney_right")
    simulator = Simulator(Anatomy(Segmentation(sample_case.labels.layers, segments), detail=False))
    assert set(STANDARD_VIEWS) - set(simulator.available_views()) == {"right-kidney"}


@pytest.mark.parametrize(("names", "views"), [({"kidney_left"}, []), ({"kidney_right", "liver"}, ["liver"])])
def test_a_kidney_with_few_other_labels_keeps_its_side(sample_case, names, views):
    segments = tuple(segment for segment in sample_case.labels.segments if segment.name in names)
    simulator = Simulator(Anatomy(Segmentation(sample_case.labels.layers, segments), detail=False))
    assert simulator.available_views() == [*views, "left-kidney" if "kidney_left" in names else "right-kidney"]


def test_view_names_are_read_as_people_type_them(sample_anatomy):
    simulator = Simulator(sample_anatomy)
    np.testing.assert_array_equal(simulator.standard_view(" Right Kidney"), simulator.standard_view("right-kidney"))
    with pytest.raises(InputError, match="choose from liver"):
        simulator.standard_view("heart")


def test_random_views_differ_show_the_organ_and_repeat_from_the_seed(sample_anatomy):
    poses = Simulator(sample_anatomy, seed=3).random_views(8)
    np.testing.assert_array_equal(Simulator(sample_anatomy, seed=3).random_views(2), poses[:2])
    assert np.std([pose[:3, 3] for pose in poses], axis=0).max() > 15
    for pose in poses:
        assert (Simulator(sample_anatomy).render(pose).tissues == T.LIVER).mean() > 0.1
    with pytest.raises(InputError, match="No tumor"):
        Simulator(sample_anatomy).random_views(1, "tumour")


def test_the_view_of_a_point_has_it_on_the_central_ray(sample_anatomy):
    point_ras = sample_anatomy.mask(T.SPLEEN).points_ras().mean(axis=0)
    x, y, z, _ = np.linalg.solve(Simulator(sample_anatomy).view_of(point_ras), [*point_ras, 1])
    assert (x, z) == pytest.approx((0, 0), abs=1e-3)
    assert 20 < y < 120
