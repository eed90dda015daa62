from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
import SimpleITK as sitk
from editing.cases import ball_of, labels_of, phantom, points_of, reordered, values_of
from hypothesis import given, settings
from images.grid_strategies import affines, seeds
from scipy import ndimage

from sonosynth import Anatomy, InputError, Simulator, Tissue
from sonosynth.editing.breathing import DEFAULT_DEPTH_MM, MAX_DEPTH_MM, Breathing, excursion_mm
from sonosynth.editing.breathing_states import CaseMover, breathing_states
from sonosynth.editing.lesion_settings import Tumor
from sonosynth.editing.lesions import add_lesion
from sonosynth.editing.warping import Displacement, moved_ct, moved_labels
from sonosynth.images.label_reading import read_segmentation
from sonosynth.images.resampling import ras_grid, resample_nearest
from sonosynth.images.writing import write_segmentation

CASES = ["phantom", "totalseg_example", "labelonly_totalseg_s0327"]
DRIVEN = ("liver", "spleen", "kidney_left", "kidney_right")
ORGANS = (
    *DRIVEN,
    "gallbladder",
    "pancreas",
    "stomach",
    "duodenum",
    "adrenal_gland_left",
    "adrenal_gland_right",
    "aorta",
)

anatomy_of, mover_of = cache(Anatomy), cache(CaseMover)
breathing_of = cache(lambda labels, model="diaphragm": Breathing(anatomy_of(labels), model))


@cache
def moved(labels, phase, model="diaphragm", depth_mm=DEFAULT_DEPTH_MM):
    return mover_of(labels, None, keep_volumes=model != "paper").moved(
        breathing_of(labels, model).displacement(phase, depth_mm)
    )[0]


def shift_mm(before, after, name):
    return points_of(after, name).mean(axis=0) - points_of(before, name).mean(axis=0)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("phase", "depth_mm"), [(2 / 8, 15), (4 / 8, 15), (4 / 8, MAX_DEPTH_MM)])
def test_bone_stays_and_organs_keep_their_volume(case, phase, depth_mm, request):
    labels = labels_of(case, request)
    before, after = (
        labels.layers[0].array,
        resample_nearest(moved(labels, phase, depth_mm=depth_mm).layers[0], labels.layers[0]).array,
    )
    changed = before != after
    lost, gained = (np.bincount(side[changed], minlength=256) for side in (before, after))
    assert not (lost + gained)[values_of(labels, Tissue.BONE, Tissue.CARTILAGE)].any()
    for segment in (segment for segment in labels.segments if segment.name in ORGANS):
        change = gained[segment.value] - lost[segment.value]
        assert abs(change) <= 0.05 * np.count_nonzero(before == segment.value), segment.name


@pytest.mark.parametrize("case", ["phantom", "labelonly_totalseg_s0327"])
def test_liver_spleen_and_kidneys_move_towards_the_feet(case, request):
    labels = labels_of(case, request)
    for name in DRIVEN:
        assert shift_mm(labels, moved(labels, 0.5), name) == pytest.approx([0, 0, -12.5], abs=3.5), name


@pytest.mark.parametrize("case", CASES)
def test_moving_opens_no_holes(case, request):
    labels = labels_of(case, request)
    anatomy = anatomy_of(labels)
    tissues = moved_labels(anatomy.tissues, breathing_of(labels).displacement(0.5, MAX_DEPTH_MM))
    assert not (resample_nearest(anatomy.tissues, tissues).array[tissues.array == Tissue.AIR]).any()


@pytest.mark.parametrize(("case", "model"), [*product(CASES, ["diaphragm"]), ("totalseg_example", "paper")])
def test_nothing_folds_at_any_depth(case, model, request):
    labels = labels_of(case, request)
    low, high = anatomy_of(labels).mask(Tissue.LIVER, Tissue.KIDNEY, Tissue.SPLEEN, Tissue.COLON).bounds_ras
    points = np.random.default_rng(0).uniform(low, high, (50_000, 3)).astype(np.float32)
    for depth_mm in (DEFAULT_DEPTH_MM, 22.5, MAX_DEPTH_MM):
        motion = breathing_of(labels, model).motion(0.5, depth_mm)
        jacobians = np.stack([motion(points + step) - motion(points - step) for step in 0.05 * np.eye(3)], axis=1) / 0.1
        assert np.linalg.det(jacobians).min() > 0


@pytest.mark.parametrize("model", ["diaphragm", "paper"])
def test_the_live_motion_closes_its_cycle_and_leaves_bone_where_it_is(model):
    labels = phantom().labels
    breathing, liver = breathing_of(labels, model), points_of(labels, "liver")[::50].astype(np.float32)
    bone = anatomy_of(labels).mask(Tissue.BONE).points_ras().astype(np.float32)
    assert np.array_equal(breathing.motion(0.5)(bone), bone)
    for phase in (0, 1, -3):
        assert np.array_equal(breathing.motion(phase)(liver), liver)
    assert np.array_equal(breathing.motion(0.3)(liver), breathing.motion(1.7)(liver))
    assert np.array_equal(breathing.motion(0.5, 0)(liver), liver)
    assert breathing.motion(0.3)(liver.reshape(1, -1, 3)).dtype == np.float32


def test_the_amplitude_is_a_sinusoid():
    phases = np.arange(8) / 8
    assert [excursion_mm(phase, 20) for phase in phases] == pytest.approx(
        10 - 10 * np.cos(2 * np.pi * phases), abs=1e-5
    )


def test_the_papers_model_moves_the_front_forwards():
    labels = phantom().labels
    bowel, kidney = (shift_mm(labels, moved(labels, 0.5, "paper"), name) for name in ("small_bowel", "kidney_left"))
    assert bowel == pytest.approx([0, 11, 0], abs=3)
    assert 0 < kidney[1] < bowel[1] / 2


def test_directions_are_anatomical_whatever_the_voxel_order():
    labels = phantom().labels
    turned = replace(labels, layers=tuple(map(reordered, labels.layers)))
    straight = moved(labels, 0.5).layers[0]
    assert (resample_nearest(moved(turned, 0.5).layers[0], straight).array == straight.array).mean() > 0.999


def test_a_reloaded_state_matches_the_live_scan(tmp_path):
    case = phantom()
    anatomy = Anatomy(add_lesion(case.labels, Tumor(25, "halo")).segmentation, case.ct)
    states = list(breathing_states(anatomy, 4))
    assert [state.phase for state in states] == [0, 0.25, 0.5, 0.75]
    assert states[0].segmentation.layers[:-1] == anatomy.segmentation.layers
    assert states[3].ct is states[1].ct
    bone = np.isin(case.labels.layers[0].array, values_of(case.labels, Tissue.BONE))
    assert np.array_equal(states[2].ct.array[bone], case.ct.array[bone])

    write_segmentation(states[2].segmentation, tmp_path / "state.seg.nrrd")
    # Another seed: the vessels must come from the file.
    reloaded = Simulator(Anatomy(read_segmentation(tmp_path / "state.seg.nrrd"), states[2].ct, seed=9))
    live, motion = Simulator(anatomy), Breathing(anatomy).motion(0.5)
    tumor_ras = points_of(states[2].segmentation, "Liver tumor 1").mean(axis=0)
    for pose, tissue in (
        (live.view_of(tumor_ras), Tissue.TUMOR_WITH_HALO),
        (live.standard_view("right-kidney"), Tissue.RENAL_SINUS),
    ):
        at_rest, breathing, saved = live.render(pose), live.render(pose, motion=motion), reloaded.render(pose)
        assert (saved.labels != breathing.labels).mean() < min(0.06, (saved.labels != at_rest.labels).mean() / 2)
        here, there = saved.tissues == tissue, breathing.tissues == tissue
        assert 2 * (here & there).sum() > 0.8 * (here.sum() + there.sum())


@settings(max_examples=20)
@given(affines(skewed=False), seeds)
def test_volumes_move_as_simpleitk_moves_them(ijk_to_ras, seed):
    random = np.random.default_rng(seed)
    ball = ball_of("liver", 20, ijk_to_ras).layers[0]
    ct = ball.with_array(ndimage.gaussian_filter(ball.array * np.float32(100), 2 / ball.spacing_mm[::-1]))
    grid = ras_grid([[-40] * 3, [40] * 3], 4.0)
    bump = np.exp(-np.square(np.indices(grid.array.shape) - 10).sum(axis=0) / 30).clip(0.04) - 0.04
    vectors_mm = (bump[..., None] * random.uniform(-5, 5, 3)).astype(np.float32)

    def itk(volume, array):
        image = sitk.GetImageFromArray(array)
        image.SetOrigin(volume.ijk_to_ras[:3, 3])
        image.SetSpacing(volume.spacing_mm)
        image.SetDirection((volume.ijk_to_ras[:3, :3] / volume.spacing_mm).ravel())
        return image

    def reference(volume, kind):
        transform = sitk.DisplacementFieldTransform(itk(grid, vectors_mm.astype(float)))
        return sitk.GetArrayFromImage(sitk.Resample(itk(volume, volume.array), transform, kind))

    displacement = Displacement(grid, vectors_mm)
    labels = resample_nearest(moved_labels(ball, displacement), ball).array
    assert (labels != reference(ball, sitk.sitkNearestNeighbor)).sum() <= 0.005 * ball.array.sum()
    assert np.abs(moved_ct(ct, displacement).array - reference(ct, sitk.sitkLinear)).max() < 2


def test_bad_settings_and_a_case_with_nothing_to_move_are_refused():
    anatomy = Anatomy(ball_of("stomach"))
    with pytest.raises(InputError, match="no liver, spleen or kidney"):
        Breathing(anatomy)
    with pytest.raises(InputError, match="choose one of diaphragm, paper"):
        Breathing(anatomy, "lungs")
    with pytest.raises(InputError, match="number of breathing states"):
        breathing_states(anatomy, 1)
    for phase, depth_mm in ((np.nan, 10), (0.5, MAX_DEPTH_MM + 1), (0.5, -1)):
        with pytest.raises(InputError):
            Breathing(anatomy, "paper").motion(phase, depth_mm)


def test_a_case_too_thin_to_move_stays_as_it_is():
    ball = ball_of("liver")
    slab = replace(ball, layers=(ball.layers[0].crop((slice(22, 27), slice(0, 49), slice(0, 49))),))
    assert all(state.segmentation.layers[0] is slab.layers[0] for state in breathing_states(Anatomy(slab)))
