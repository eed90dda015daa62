"""The checks, on drawn pictures whose answers are known."""

import numpy as np
import pytest

from sonosynth import Tissue
from sonosynth.evaluation.fidelity import TRIALS, gallbladder_check, lesion_check, shadow_check
from sonosynth.evaluation.paired_views import FLAT_GREY, PROBE, REFERENCE, PairedView, with_flat_grey
from sonosynth.evaluation.shadows import find_shadows
from sonosynth.probe.geometry import centres

POINTS_MM = PROBE.points_mm(PROBE.depths_mm[:, None], centres(PROBE.rays))
FROM_CENTRE_MM = np.linalg.norm(POINTS_MM - [0, 70], axis=-1)


def liver_with(mask, tissue):
    return np.where(mask, tissue, Tissue.LIVER).astype(np.uint8)


def block(rows, rays):
    mask = np.zeros((256, 256), bool)
    mask[slice(*rows), slice(*rays)] = True
    return mask


def painted(mask, grey):
    return np.where(mask, grey, 100).astype(np.uint8)


def rib_view(**images):
    tissues = liver_with(block((30, 40), (100, 130)), Tissue.BONE)
    return PairedView("liver", tissues, {REFERENCE: painted(block((40, 256), (100, 130)), 10), **images})


def lesion_view(name, reference_grey, **greys):
    inside = TRIALS[name].lesion.diameter_mm / 2 > FROM_CENTRE_MM
    images = {row: painted(inside, grey) for row, grey in {REFERENCE: reference_grey, **greys}.items()}
    return PairedView(name, liver_with(inside, TRIALS[name].tissue), images, FROM_CENTRE_MM)


def test_a_shadow_must_be_dark_reach_deep_and_have_bright_flanks():
    view = rib_view(
        dark=painted(block((40, 256), (100, 130)), 49),
        pale=painted(block((40, 256), (100, 130)), 51),
        short=painted(block((40, 100), (100, 130)), 0),
        black=np.zeros((256, 256), np.uint8),
    )
    assert shadow_check([view]).values == {REFERENCE: 1, "dark": 1, "pale": 0, "short": 0, "black": 0}


@pytest.mark.parametrize(("misses", "met"), [(1, True), (2, False)])
def test_19_of_20_views_must_have_the_shadow(misses, met):
    good, bad = (rib_view(engine=painted(block((40, 256), (100, 130)), grey)) for grey in (10, 100))
    unshadowed = PairedView("liver", bad.tissues, dict.fromkeys(bad.images, bad.images["engine"]))
    check = shadow_check([good] * (20 - misses) + [bad] * misses + [unshadowed])
    assert (check.views, check.met["engine"]) == (20, met)


def test_a_barely_drawn_shadow_is_not_a_clear_one():
    view = rib_view(**{REFERENCE: painted(block((40, 256), (100, 130)), 45)})
    assert (shadow_check([view]).views, shadow_check([view], reference_under=0.4).views) == (1, 0)


def test_rays_behind_another_rib_or_gas_are_no_flank():
    tissues = liver_with(block((30, 40), (100, 130)) | block((30, 40), (135, 145)), Tissue.BONE)
    tissues[block((100, 110), (60, 90))] = Tissue.GAS
    wide, narrow = find_shadows(tissues, PROBE.step_mm)
    assert (wide.rays, narrow.rays) == (30, 10)
    assert np.flatnonzero(wide.beside[200]).tolist() == [*range(90, 100), *range(130, 135), *range(145, 154)]


def test_a_small_lesion_must_keep_70_percent_of_its_contrast():
    name = "10 mm hypoechoic tumor"
    check = lesion_check(name, [lesion_view(name, 60, kept=71, faded=73, reversed=140)])
    assert check.values == {REFERENCE: -40, "kept": -29, "faded": -27, "reversed": 40}
    assert check.met == {REFERENCE: True, "kept": True, "faded": False, "reversed": False}


def test_one_view_with_the_wrong_sign_fails_an_appearance():
    name = "30 mm hyperechoic tumor"
    views = [
        lesion_view(name, 150, faint=105, once=150, gone=100),
        lesion_view(name, 150, faint=105, once=95, gone=100),
    ]
    assert lesion_check(name, views).met == {REFERENCE: True, "faint": True, "once": False, "gone": False}


def test_an_isoechoic_tumor_must_stay_faint():
    name = "30 mm isoechoic tumor"
    met = lesion_check(name, [lesion_view(name, 101, same=98, dark=85)]).met
    assert (met["same"], met["dark"]) == (True, False)


def test_the_patients_own_cyst_is_not_measured():
    view, own = lesion_view("15 mm cyst", 10), block((200, 240), (20, 60))
    view.tissues[own], view.images[REFERENCE][own] = Tissue.CYST, 250
    assert lesion_check("15 mm cyst", [view]).values == {REFERENCE: -90}


def test_bile_must_be_black_and_nothing_measured_is_no_pass():
    bile = FROM_CENTRE_MM < 15
    view = PairedView(
        "", liver_with(bile, Tissue.GALLBLADDER), {REFERENCE: painted(bile, 5), "grey": painted(bile, 30)}
    )
    assert gallbladder_check([view]).met == {REFERENCE: True, "grey": False}
    unmeasured = gallbladder_check([rib_view()])
    assert (unmeasured.views, unmeasured.met) == (0, {})


def test_flat_grey_is_each_classs_mean_over_all_the_views():
    first, second = with_flat_grey([lesion_view("15 mm cyst", 10), lesion_view("15 mm cyst", 30)])
    assert np.array_equal(first.images[FLAT_GREY], painted(first.tissues == Tissue.CYST, 20))
    assert np.array_equal(first.images[FLAT_GREY], second.images[FLAT_GREY])
