import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pseudoct.kidney_scans import OFFSETS_MM, ct_and_mask, scan, similarity
from skimage.transform import estimate_transform

from sonosynth.errors import InputError
from sonosynth.images.landmark_files import read_landmarks
from sonosynth.images.landmarks import Landmarks
from sonosynth.images.volume import Volume, transform_points
from sonosynth.pseudoct.landmark_checks import check_points, spacing_warning
from sonosynth.pseudoct.registration import register

NAMES = ("pelvis", "upper pole", "lower pole", "lateral", "hilum", "front", "back")
US = OFFSETS_MM * 1.5 + (40, -20, 70)
US_TO_CT = similarity([2.0, -0.7, 1.1], 1.0, (30, -80, 200))
CT = transform_points(US_TO_CT, US)
NOISY_CT = CT + np.random.default_rng(1).normal(0, 1, CT.shape)

seeds = st.integers(0, 10**6)


def fit(us, ct, **options):
    return register(Landmarks(us), Landmarks(ct), **options)


def by_scikit_image(source, target, rigid):
    return estimate_transform("euclidean" if rigid else "similarity", source, target)(source)


@pytest.mark.parametrize("rigid", [False, True])
def test_the_22_resect_fits_agree_with_scikit_image(real_data, rigid):
    paths = sorted((real_data / "us/resect/landmarks").glob("*.tag"))
    assert len(paths) == 22
    for path in paths:
        rows = np.loadtxt([line for line in path.read_text().splitlines() if '""' in line], usecols=range(6))
        mr, us = rows[:, :3], rows[:, 3:]
        ours = register(read_landmarks(path, tag_volume=2), read_landmarks(path, tag_volume=1), rigid=rigid)
        theirs = by_scikit_image(us, mr, rigid)
        assert np.abs(transform_points(ours.us_to_ct, us) - theirs).max() < 1e-6
        assert ours.residuals_mm == pytest.approx(np.linalg.norm(theirs - mr, axis=1), abs=1e-6)
        assert not ours.warnings


@given(seeds, st.integers(3, 12), st.floats(0.2, 5), st.booleans())
def test_a_known_transform_is_recovered(seed, count, scale, flat):
    rng = np.random.default_rng(seed)
    points = np.vstack([US[1:4], rng.uniform(-60, 60, (count - 3, 3))]) * (1, 0 if flat else 1, 1)
    known = similarity(rng.normal(0, 2, 3), scale, rng.normal(0, 200, 3))
    result = fit(points, transform_points(known, points))
    assert result.us_to_ct == pytest.approx(known, abs=1e-8)
    assert (result.scale, result.rms_mm) == pytest.approx((scale, 0), abs=1e-8)
    assert not any(pair.outlier for pair in result.pairs)


@given(seeds, st.booleans())
def test_unrelated_points_get_the_best_proper_fit(seed, rigid):
    source, target = np.random.default_rng(seed).normal(0, 30, (2, 5, 3))
    matrix = fit(source, target, rigid=rigid).us_to_ct
    assert np.linalg.det(matrix) > 0
    assert transform_points(matrix, source) == pytest.approx(by_scikit_image(source, target, rigid), abs=1e-6)


def test_mirrored_points_are_named_and_never_fitted_by_a_reflection():
    result = fit(US, CT * (-1, 1, 1), pairing="order")
    assert np.linalg.det(result.us_to_ct) > 0
    assert ["mirrored" in warning for warning in result.warnings] == [True]
    assert not any(pair.outlier for pair in result.pairs)


def test_leave_one_out_errors_are_those_of_separate_fits():
    result = fit(US, NOISY_CT)
    errors = []
    for index in range(len(US)):
        others = fit(np.delete(US, index, 0), np.delete(NOISY_CT, index, 0)).us_to_ct
        errors.append(np.linalg.norm(transform_points(others, US[index]) - NOISY_CT[index]))
    assert [pair.leave_one_out_mm for pair in result.pairs] == pytest.approx(errors)
    assert result.leave_one_out_rms_mm == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert result.rms_mm == pytest.approx(np.sqrt(np.mean(np.square(result.residuals_mm))))
    assert not result.warnings
    assert fit(US[1:4], NOISY_CT[1:4]).leave_one_out_rms_mm is None


@pytest.mark.parametrize("bad", [[0], [1], [2, 5]])
def test_misplaced_points_are_flagged_and_can_be_excluded(bad):
    us, moved = Landmarks(US, NAMES), NOISY_CT.copy()
    moved[bad] += [[14, -12, 9], [-16, 3, 15]][: len(bad)]
    result = register(us, Landmarks(moved))
    flagged = [pair.name for pair in result.pairs if pair.outlier]
    assert flagged == [NAMES[index] for index in bad]
    assert len(result.warnings) == len(bad)
    without = register(us, Landmarks(moved), exclude=flagged)
    expected = fit(np.delete(US, bad, 0), np.delete(moved, bad, 0))
    assert without.us_to_ct == pytest.approx(expected.us_to_ct)
    assert without.rms_mm == pytest.approx(expected.rms_mm)
    assert [pair.name for pair in without.pairs if pair.excluded and pair.residual_mm > 15] == flagged
    assert not without.warnings


@pytest.mark.parametrize("rigid", [False, True])
def test_wrong_spacing_is_warned_of(rigid):
    result = fit(US / 0.3, NOISY_CT, rigid=rigid)
    assert result.scale == pytest.approx(1 if rigid else 0.3, rel=0.03)
    assert ["spacing" in warning for warning in result.warnings] == [True]
    assert not fit(US / 1.05, NOISY_CT, rigid=rigid).warnings


def test_names_pair_points_in_any_order_spelling_and_number():
    order = [4, 0, 6, 2, 1]
    ct = Landmarks(CT[order], tuple(f"{NAMES[index].upper().replace(' ', '_')} (CT)" for index in order))
    result = register(Landmarks(US, tuple(f"US {name}" for name in NAMES)), ct)
    assert result.paired_by == "name"
    assert result.us_to_ct == pytest.approx(US_TO_CT)
    assert "US lateral, US front" in result.warnings[0]


def test_slicers_own_numbers_do_not_pair_points():
    us = Landmarks(US[:5], ("US-1", "US-2", "US-4", "US-5", "US-6"))
    result = register(us, Landmarks(CT[:5], tuple(f"CT-{number}" for number in range(1, 6))))
    assert (result.paired_by, result.warnings) == ("order", ())
    assert result.us_to_ct == pytest.approx(US_TO_CT)


def test_a_skipped_point_keeps_its_place_in_the_order():
    skipped = US.copy()
    skipped[2] = np.nan
    result = fit(skipped, CT)
    assert [pair.name for pair in result.pairs] == ["1", "2", "4", "5", "6", "7"]
    assert result.us_to_ct == pytest.approx(US_TO_CT)


@given(st.permutations(range(7)).filter(lambda order: order != sorted(order)))
def test_a_shuffled_order_is_noticed_and_repaired(order):
    assert fit(US, NOISY_CT[order]).suggested_order == tuple(np.argsort(order))
    repaired = fit(US, NOISY_CT[order], pairing="geometry")
    assert repaired.us_to_ct == pytest.approx(fit(US, NOISY_CT).us_to_ct)
    assert not repaired.warnings


def test_geometry_finds_a_subset_and_reports_a_symmetric_pattern():
    for us, ct in ((US[[5, 1, 3, 2, 6]], CT), (US, CT[[5, 1, 3, 2, 6]])):
        assert fit(us, ct, pairing="geometry").us_to_ct == pytest.approx(US_TO_CT)
    rectangle = np.array([[0, 0, 0], [60, 0, 0], [60, 30, 0], [0, 30, 0.0]])
    assert "nearly as well" in fit(rectangle, rectangle[[1, 3, 0, 2]], pairing="geometry").warnings[0]


LINE = np.outer(range(5), (10, 5, 3))


@pytest.mark.parametrize(
    ("us", "ct", "options", "words"),
    [
        (US[:2], CT[:2], {}, "needs 3 pairs"),
        ([], CT, {}, "needs 3 pairs"),
        (US[:4], CT[:4], {"exclude": ("1", "2")}, "needs 3 pairs"),
        (US, CT, {"pairing": "name"}, "needs 3 pairs"),
        (US[:5], CT, {}, "5 points .* and 7"),
        (US[[0, 1, 2, 1]], CT[:4], {}, "2 and 4 .* same place"),
        (US[:3], np.ones((3, 3)), {"pairing": "geometry"}, "same place"),
        (LINE, CT[:5], {}, "on a line"),
        (US[:5], LINE + np.eye(5, 3) * 0.05, {}, "on a line"),
        (US * [np.inf, 1, 1], CT, {}, "infinity"),
    ],
)
def test_points_that_do_not_determine_a_fit_are_refused(us, ct, options, words):
    with pytest.raises(InputError, match=words):
        fit(us, ct, **options)


def test_points_nearly_on_a_line_are_warned_of():
    points = LINE + np.eye(5, 3) * 2
    assert "nearly on a line" in fit(points, points).warnings[0]


def test_the_wrong_frame_fits_as_well_and_only_the_image_shows_it():
    made, (ct, ct_mask) = scan(), ct_and_mask()
    assert fit(made.us_points * (-1, -1, 1), made.ct_points).rms_mm < 1e-9
    for points, image, mask in ((made.us_points, made.us, made.us_mask), (made.ct_points, ct, ct_mask)):
        for given_image, given_mask in ((image, None), (None, mask), (image, mask)):
            assert check_points(Landmarks(points, frame_declared=False), given_image, given_mask) == []
            with pytest.raises(InputError, match="RAS or LPS"):
                check_points(Landmarks(points * (-1, -1, 1)), given_image, given_mask)
        with pytest.raises(InputError, match=r"outside their image\. Give"):
            check_points(Landmarks(points + 500), image)
        assert "(8)" in check_points(Landmarks(np.vstack([points, [900, 0, 0]])), image)[0]


def test_an_image_centred_on_the_origin_needs_its_mask_to_confirm_the_frame():
    ijk_to_ras = similarity([0, 0, 0], 4, (-100, -100, -100))
    image, mask = Volume(np.ones((50, 50, 50), np.uint8), ijk_to_ras), np.zeros((50, 50, 50), bool)
    mask[15:35, 33:43, 33:43] = True
    points = Landmarks(OFFSETS_MM + np.array([50, 50, 0]), frame_declared=False)
    assert "cannot confirm" in check_points(points, image)[0]
    assert check_points(points, image, image.with_array(mask)) == []
    with pytest.raises(InputError, match="RAS or LPS"):
        check_points(Landmarks(points.points_ras * (-1, -1, 1)), image, image.with_array(mask))


def test_spacing_of_exactly_one_millimetre_is_suspect():
    assert "1 mm" in spacing_warning(Volume(np.zeros((2, 2, 2)), np.eye(4)))
    assert spacing_warning(scan().us) is None
