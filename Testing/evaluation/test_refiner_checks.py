"""Each check passes a refiner that does no harm, and catches one that does the harm it is there for."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from sonosynth import Anatomy
from sonosynth.anatomy.tissues import TUMORS, Tissue
from sonosynth.evaluation import refiner_checks as checks
from sonosynth.evaluation.blobs import BlobDetector
from sonosynth.evaluation.boundaries import Boundaries
from sonosynth.evaluation.paired_views import PROBE
from sonosynth.evaluation.patterns import checkerboard_grey, fixed_pattern_grey
from sonosynth.evaluation.refiner_table import chi_squared, histograms, liver_as_outlined, score_refinement
from sonosynth.evaluation.refiner_views import SMALL_LESIONS, Scans
from sonosynth.probe.geometry import centres

ENGINES = ["raycast"]
ROWS, COLUMNS = np.indices((256, 256))
POINTS_MM = PROBE.points_mm(PROBE.depths_mm[:, None], centres(256))


def greys(values):
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def speckle(seed, deviation=8):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(256, 256)), 0.8)
    return deviation * field / field.std()


def disc(x_mm, y_mm, radius_mm):
    return np.linalg.norm(POINTS_MM - [x_mm, y_mm], axis=-1) < radius_mm


@pytest.fixture(scope="module")
def views(sample_case):
    return Scans([Anatomy(sample_case.labels)], {}).gather(10, 2, 7)


def test_the_views_are_as_many_as_asked_and_cut_their_lesions(views):
    assert (len(views.healthy), len(views.tumors), len(views.livers)) == (2, 7, 10)
    assert [view.subject for view in views.lesions] == [name for name in SMALL_LESIONS for _ in range(10)]
    assert all(view.from_lesion_mm.min() < 5 for view in views.lesions)
    assert not any(np.isin(view.tissues, TUMORS).any() for view in views.livers)


def test_no_change_passes_every_check_and_a_darker_display_keeps_the_cnr(views):
    found = checks.refiner_checks(views.refined(lambda polar, _: polar))
    assert [check.name for check in found if not check.outcomes["raycast"].met] == []
    for check in checks.cnr_checks(views.refined(lambda polar, _: greys(0.7 * polar)).lesions, ENGINES):
        assert check.outcomes["raycast"].figures["median kept"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("harm", "check"),
    [
        (lambda polar, _: greys(polar * 0.9 + 20), lambda views: checks.fluid_check(views.lesions, ENGINES)),
        (lambda polar, _: np.roll(polar, 2, axis=0), lambda views: checks.boundary_check(views.livers, ENGINES)),
        (lambda polar, _: greys(polar + speckle(polar.sum(), 3)), lambda v: checks.sweep_check(v.sweeps, ENGINES)),
        (lambda polar, _: greys(polar + 2.0 * (COLUMNS % 2)), lambda v: checks.checkerboard_check(v.livers, ENGINES)),
        (lambda polar, _: greys(polar + speckle(0, 2)), lambda v: checks.fixed_pattern_check(v.livers, ENGINES)),
        (
            lambda polar, _: greys(polar - 30.0 * (disc(0, 45, 6) | disc(20, 70, 8) | disc(-20, 80, 8))),
            lambda views: checks.blob_check(views.livers, views.lesions[:20], ENGINES),
        ),
    ],
    ids=["raised black", "moved", "flicker", "checkerboard", "dirty glass", "invented tumors"],
)
def test_each_harm_is_caught(views, harm, check):
    assert not check(views.refined(harm)).outcomes["raycast"].met


def test_noise_that_drowns_findings_misses_every_cnr_check(views):
    noisy = views.refined(lambda polar, seed: greys(polar + speckle(seed, 50)))
    assert [check.outcomes["raycast"].met for check in checks.cnr_checks(noisy.lesions, ENGINES)] == [False] * 6


def test_the_look_varies_over_the_checks_views_and_is_fixed_in_one_row(views):
    seeds = views.refined(lambda _, seed: np.array(seed))
    for checked in (seeds.livers, seeds.lesions):
        assert len({int(view.images["raycast, refined"]) for view in checked}) > 1
    assert all(view.images["raycast, refined"] == view.seed != 0 for view in seeds.tumors)
    assert {int(view.images["raycast, refined in one look"]) for view in seeds.tumors} == {0}


def test_a_check_without_views_has_no_outcome(views):
    found = checks.refiner_checks(replace(views, lesions=[]).refined(lambda polar, _: polar))
    assert all(not check.outcomes for check in found if " mm " in check.name or "blob" in check.name)


def test_cnr_is_signed_contrast_over_pooled_deviation():
    polar, inside = np.array([[37, 43, 96, 104]], np.uint8), np.array([[True, True, False, False]])
    assert checks.cnr(polar, inside, ~inside) == pytest.approx(-60 / 5, rel=0.01)


@pytest.mark.parametrize("grown_mm", [0.0, 0.6, 1.5])
def test_the_growth_of_a_round_organ_is_read_in_millimetres(grown_mm):
    def picture(radius_mm):
        return 80 + 40 * np.tanh(np.linalg.norm(POINTS_MM - [10, 90], axis=-1) - radius_mm)

    boundaries = Boundaries(np.where(disc(10, 90, 30), Tissue.SPLEEN, Tissue.MUSCLE))
    shifts_mm = boundaries.shifts_mm(greys(picture(30)), greys(0.8 * picture(30 + grown_mm) + 10))
    assert len(shifts_mm) > 5
    assert shifts_mm == pytest.approx([grown_mm] * len(shifts_mm), abs=0.15)


def test_the_detector_finds_spots_of_either_sign_but_not_edges_or_streaks():
    detector = BlobDetector(np.full((256, 256), Tissue.LIVER))
    dark, bright = disc(-20, 50, 5), disc(25, 110, 15)
    first, second = detector.find(greys(90 + speckle(0) - 20 * dark + 20 * bright))
    assert (dark[first] and bright[second]) or (dark[second] and bright[first])
    assert not detector.find(greys(60 + speckle(0) + 40 * (ROWS > 128)))
    assert not detector.find(greys(90 + speckle(0) - 30 * (abs(COLUMNS - 128) < 8)))


@pytest.mark.parametrize("pattern", [(-1.0) ** (ROWS + COLUMNS), 2**0.5 * np.cos(np.pi * COLUMNS / 2 + 1)])
def test_patterns_are_read_in_rms_greys_through_speckle(pattern):
    plain = [100 + speckle(seed) for seed in range(20)]
    assert max(checkerboard_grey(plain), fixed_pattern_grey(plain)) < 0.3
    assert checkerboard_grey([image + (-2) ** (n % 2) * pattern for n, image in enumerate(plain)]) == pytest.approx(
        2.5**0.5, rel=0.05
    )
    assert fixed_pattern_grey([image + 2 * pattern for image in plain]) == pytest.approx(2, rel=0.05)


def test_chi_squared_has_its_known_values():
    images = [np.full((40, 40), 10), np.full((40, 40), 200), np.repeat([10, 200], 800).reshape(40, 40)]
    shares = histograms(images, np.ones((3, 40, 40), bool))
    assert chi_squared(shares[:1], shares)[0] == pytest.approx([0, 1, 1 / 3])


def test_the_liver_takes_in_its_vessels_but_not_its_tumors():
    tissues = np.full((9, 9), Tissue.LIVER)
    tissues[2, 2], tissues[6, 6], tissues[0] = Tissue.VEIN, Tissue.TUMOR_ISOECHOIC, Tissue.VEIN
    assert liver_as_outlined(tissues)[[2, 6, 0], [2, 6, 0]].tolist() == [True, False, False]


@pytest.mark.usefixtures("stand_in_judges")
def test_a_refiner_that_gives_the_real_images_scores_zero(views):
    mixed = [*views.healthy, *views.tumors]
    real = np.stack([view.images["raycast"] // 2 for view in mixed])
    masks = np.stack([1 + liver_as_outlined(view.tissues) for view in mixed])
    table = score_refinement(views.refined(lambda polar, _: polar // 2), real, masks)
    before, after = table.rows["raycast"], table.rows["raycast, refined"]
    assert after.realism.fid.value == pytest.approx(0, abs=1e-9)
    assert before.realism.fid.value > 0.01
    assert after.liver.distance.value < table.real_liver.distance.value < before.liver.distance.value
    assert before.liver.p < 0.01 < after.liver.p
    assert (after.realism.counts, after.healthy_against_healthy.counts) == ((9, 9), (10, 9))
