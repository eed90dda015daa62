from functools import cache

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

from sonosynth.anatomy.naming import tissue_of
from sonosynth.anatomy.phantom import make_phantom
from sonosynth.anatomy.tissues import Tissue
from sonosynth.errors import InputError
from sonosynth.images.volume import transform_points

R, A, S = range(3)
PORTAL = "portal_vein_and_splenic_vein"
ADULT_VOLUMES_ML = {
    "liver": (1000, 2100),
    "spleen": (140, 380),
    "kidney_right": (80, 190),
    "kidney_left": (80, 190),
    "pancreas": (50, 110),
    "gallbladder": (18, 60),
    "adrenal_gland_right": (2, 8),
    "adrenal_gland_left": (2, 8),
    "stomach": (130, 500),
    "duodenum": (30, 80),
    "small_bowel": (400, 1100),
    "colon": (350, 1100),
    "heart": (380, 800),
}


class Case:
    """A phantom whose structures are looked up by name."""

    def __init__(self, seed, spacing_mm=2.0):
        phantom = make_phantom(seed, spacing_mm)
        self.ct, self.labels = phantom.ct, phantom.labels.layers[0]
        self.segments = {segment.name: segment for segment in phantom.labels.segments}
        self._boxes = ndimage.find_objects(self.labels.array)

    def mask(self, *beginnings):
        values = [segment.value for name, segment in self.segments.items() if name.startswith(beginnings)]
        return np.isin(self.labels.array, values, kind="table")

    def cropped(self, name):
        block = self.labels.crop(self._boxes[self.segments[name].value - 1])
        return block.with_array(block.array == self.segments[name].value)

    def points(self, name):
        return self.cropped(name).points_ras()

    def centre(self, name):
        return self.points(name).mean(axis=0)

    def volume_ml(self, name):
        return self.cropped(name).array.sum() * self.labels.voxel_mm3 / 1000

    def gap_mm(self, name, other):
        return KDTree(self.points(name)).query(self.points(other), distance_upper_bound=20)[0].min()

    def hu(self, name):
        return np.median(self.ct.array[self.mask(name)])

    def along_rays(self, array, origin_ras, directions):
        """Values every millimetre (rays x steps)."""
        points = origin_ras + np.arange(300)[:, None] * directions[:, None]
        kji = np.moveaxis(transform_points(self.labels.ras_to_ijk, points)[..., ::-1], -1, 0)
        return ndimage.map_coordinates(array, kji, order=0, mode="nearest")


case_of = cache(Case)


@pytest.fixture(params=range(4))
def a_case(request):
    return case_of(request.param)


def largest_share(mask):
    return np.bincount(ndimage.label(mask, np.ones((3, 3, 3)))[0][mask]).max() / mask.sum()


def test_organs_are_whole_and_of_adult_size(a_case):
    for name, (low, high) in ADULT_VOLUMES_ML.items():
        assert low < a_case.volume_ml(name) < high, name
        assert largest_share(a_case.cropped(name).array) > 0.98, name


def test_left_and_right_are_the_patients(a_case):
    for name in a_case.segments:
        if "right" in name or name in ("liver", "gallbladder", "inferior_vena_cava"):
            assert a_case.centre(name)[R] > 5, name
        if "left" in name or name in ("spleen", "stomach", "heart", "aorta"):
            assert a_case.centre(name)[R] < -5, name


def test_organs_lie_in_order(a_case):
    for axis, names in (
        (S, ["sacrum", "small_bowel", "kidney_right", "kidney_left", "adrenal_gland_left", "heart"]),
        (S, ["duodenum", "pancreas", "liver", "lung_right"]),
        (A, ["spinal_cord", "vertebrae_L2", "aorta", "pancreas", "sternum"]),
        (A, ["kidney_right", "inferior_vena_cava", "gallbladder"]),
    ):
        assert (np.diff([a_case.centre(name)[axis] for name in names]) > 0).all(), names


def test_neighbours_meet(a_case):
    for pair in (
        ("liver", "gallbladder"),
        ("liver", "kidney_right"),
        ("spleen", "kidney_left"),
        ("spleen", "pancreas"),
        ("pancreas", "duodenum"),
        ("pancreas", PORTAL),
        ("esophagus", "stomach"),
        ("stomach", "duodenum"),
        ("duodenum", "small_bowel"),
        ("heart", "inferior_vena_cava"),
    ):
        assert a_case.gap_mm(*pair) < 10, pair


def test_vessels_are_joined_to_their_trunks(a_case):
    assert largest_share(a_case.mask("aorta", "celiac", "superior_mesenteric", "renal_artery", "iliac_artery")) > 0.995
    # A portal branch may cut across a small hepatic vein.
    assert largest_share(a_case.mask("inferior_vena_cava", "hepatic_veins", "renal_vein", "iliac_vena")) > 0.96
    assert largest_share(a_case.mask(PORTAL)) > 0.98


def test_both_trees_supply_the_whole_liver(a_case):
    for name in (PORTAL, "hepatic_veins"):
        assert np.percentile(KDTree(a_case.points(name)).query(a_case.points("liver")[::50])[0], 90) < 30, name


def test_the_aorta_has_room_for_an_aneurysm_below_the_renal_arteries(a_case):
    aorta = a_case.points("aorta")
    renal_level = a_case.points("renal_artery_left")[np.argmax(a_case.points("renal_artery_left")[:, R]), S]
    assert renal_level - aorta[:, S].min() > 95
    area_mm2 = (np.abs(aorta[:, S] - (renal_level - 40)) < 9).sum() * a_case.labels.voxel_mm3 / 18
    assert 15 < 2 * np.sqrt(area_mm2 / np.pi) < 22


@pytest.mark.parametrize(("name", "inward"), [("kidney_right", -1), ("kidney_left", 1)])
def test_a_kidney_encloses_a_sinus_that_opens_inwards(a_case, name, inward):
    points = a_case.points(name)
    centre = points.mean(axis=0)
    long_axis = np.linalg.eigh(np.cov(points.T))[1][:, -1]
    assert 95 < np.ptp(points @ long_axis) < 125
    directions = np.random.default_rng(0).normal(size=(300, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    kidney = a_case.along_rays(a_case.mask(name), centre + np.array([4 * inward, 3, 0]), directions)
    open_rays = ~kidney.any(axis=1)
    assert not kidney[:, 0].any()
    assert 0.01 < open_rays.mean() < 0.2
    assert directions[open_rays].mean(axis=0)[R] * inward > 0.5


@pytest.mark.parametrize(
    "name", ["liver", "kidney_right", "kidney_left", "spleen", "gallbladder", "pancreas", "renal_artery_left"]
)
def test_sound_reaches_each_organ_past_bone_and_gas(a_case, name):
    """Of the straight ways from the skin at the front or flank, within 140 mm, a good share are clear."""
    directions = np.random.default_rng(0).normal(size=(600, 3)) * (1, 1, 0.4)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    hu = a_case.along_rays(a_case.ct.array, a_case.centre(name), directions[directions[:, A] > -0.5])
    skin_mm = hu.shape[1] - (hu[:, ::-1] > -500).argmax(axis=1)
    blocked = ((hu > 300) | (hu < -300)) & (np.arange(hu.shape[1]) < skin_mm[:, None] - 4)
    assert (~blocked.any(axis=1))[skin_mm < 140].mean() > 0.2


def test_the_liver_shows_below_the_ribs_and_between_them(a_case):
    liver, cage = a_case.mask("liver"), a_case.mask("rib", "costal", "sternum", "lung")
    pixel_cm2 = a_case.labels.spacing_mm[0] ** 2 / 100
    middle_a, middle_r = (size // 2 for size in liver.shape[1:])
    assert (liver.any(axis=1) & ~cage[:, middle_a:].any(axis=1)).sum() * pixel_cm2 > 35
    flank = (slice(None), middle_a, slice(middle_r + 40, None))
    between_ribs = liver[flank].any(axis=1) & ~cage[flank].any(axis=1)
    spaces_mm = np.bincount(ndimage.label(between_ribs)[0])[1:] * a_case.labels.spacing_mm[2]
    assert (spaces_mm >= 10).sum() >= 2


def test_the_ct_matches_the_labels(a_case):
    assert a_case.ct.array.dtype == np.int16
    assert np.array_equal(a_case.ct.ijk_to_ras, a_case.labels.ijk_to_ras)
    names = ["lung", "gallbladder", "autochthon", "liver", "hepatic_veins", "aorta", "rib"]
    assert (np.diff([a_case.hu(name) for name in names]) > 20).all()
    gas = (a_case.ct.array < -500) & (a_case.labels.array > 0) & ~a_case.mask("lung")
    assert gas.sum() * a_case.labels.voxel_mm3 > 20_000
    assert a_case.mask("stomach", "small_bowel", "colon")[gas].all()


def test_skin_and_air_surround_every_label(a_case):
    hu = a_case.ct.array
    assert max(hu[:, [0, -1]].max(), hu[:, :, [0, -1]].max()) < -900
    air, _ = ndimage.label(hu < -500)
    assert not a_case.labels.array[ndimage.binary_dilation(air == air[0, 0, 0], iterations=2)].any()


def test_every_name_gives_the_tissue_that_it_was_painted_as():
    for segment in case_of(0).segments.values():
        tissue = tissue_of(segment)
        assert isinstance(tissue, Tissue), segment.name
        assert np.allclose(np.multiply(segment.color, 255), tissue.color), segment.name


def test_the_seed_decides_everything_and_builds_differ():
    first, again = Case(7, 4.0), Case(7, 4.0)
    assert np.array_equal(first.ct.array, again.ct.array)
    assert np.array_equal(first.labels.array, again.labels.array)
    bodies = [(case_of(seed).ct.array > -500).sum() for seed in range(4)]
    assert max(bodies) > 1.25 * min(bodies)


@pytest.mark.parametrize("spacing_mm", [3.0, 5.0])
def test_the_voxel_size_does_not_change_the_patient(spacing_mm):
    coarse, fine = Case(0, spacing_mm), case_of(0)
    assert np.allclose(coarse.ct.spacing_mm, spacing_mm)
    assert set(ADULT_VOLUMES_ML) <= set(coarse.segments)
    for name in ("liver", "spleen", "kidney_left", "gallbladder"):
        assert coarse.volume_ml(name) == pytest.approx(fine.volume_ml(name), rel=0.08), name
        assert np.linalg.norm(coarse.centre(name) - fine.centre(name)) < 2, name


@pytest.mark.parametrize("arguments", [{"seed": -1}, {"spacing_mm": 0.1}, {"spacing_mm": float("nan")}])
def test_bad_settings_are_refused(arguments):
    with pytest.raises(InputError, match="phantom's"):
        make_phantom(**arguments)
