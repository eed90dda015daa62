"""Lesions in ray-cast frames. Contrast to noise is the difference of means over the root of summed variances."""

from functools import cache

import numpy as np
import pytest
from editing.cases import labels_of
from scipy import ndimage

from sonosynth import Anatomy, Simulator, Tissue
from sonosynth.editing.lesion_settings import Aneurysm, Polyp, Stone, Tumor
from sonosynth.editing.lesions import add_lesion
from sonosynth.editing.measuring import measure_lesion
from sonosynth.images.reading import read_ct

_simulator = cache(lambda labels, ct: Simulator(Anatomy(labels, ct)))
_read_ct = cache(read_ct)


@pytest.fixture(params=["phantom", "totalseg_example+ct", "labelonly_totalseg_s0327"])
def scan(request):
    """Adds a lesion to a case, and gives a frame through it with each pixel's offset across and along the beam."""
    case, _, with_ct = request.param.partition("+")
    labels = labels_of(case, request)
    ct = _read_ct(request.getfixturevalue("real_data") / "ct" / case / "ct.nii.gz") if with_ct else None
    simulator = _simulator(labels, ct)

    def scan(lesion, seed=0):
        edit = add_lesion(labels, lesion, seed=seed)
        simulator.anatomy.update(edit.segmentation)
        centre_ras = measure_lesion(edit.segmentation, edit.lesion).centre_ras
        frame = simulator.render(simulator.view_of(centre_ras))
        column, row = (np.linalg.inv(frame.image_to_ras) @ [*centre_ras, 1])[:2]
        rows, columns = np.indices(frame.image.shape)
        return frame, (columns - column) * frame.pixel_mm, (rows - row) * frame.pixel_mm

    return scan


def contrast_to_noise(frame, region, surroundings):
    inside, outside = frame.image[region], frame.image[surroundings]
    return (inside.mean() - outside.mean()) / np.sqrt(inside.var() + outside.var())


def with_ring(frame, tissue):
    inside = frame.fan_tissues == tissue
    distance_mm = ndimage.distance_transform_edt(~inside) * frame.pixel_mm
    return inside, (distance_mm > 1.5) & (distance_mm < 6)


def tumor_contrast(frame, tissue):
    """Both regions keep 1.5 mm from the edge, where the beam mixes the two."""
    inside, ring = with_ring(frame, tissue)
    core = ndimage.distance_transform_edt(inside) * frame.pixel_mm > 1.5
    return contrast_to_noise(frame, core, ring & (frame.fan_tissues == Tissue.LIVER))


def stone_contrasts(frame, across_mm, along_mm):
    """Of the half that faces the probe, and of the 20 mm of shadow behind the stone against its flanks."""
    inside, ring = with_ring(frame, Tissue.STONE)
    behind, aside_mm = (along_mm > 6) & (along_mm < 26), np.abs(across_mm)
    return (
        contrast_to_noise(frame, inside & (along_mm < 0), ring),
        contrast_to_noise(frame, behind & (aside_mm < 2), behind & (aside_mm > 5) & (aside_mm < 9)),
    )


def polyp_contrast(frame):
    inside, ring = with_ring(frame, Tissue.POLYP)
    return contrast_to_noise(frame, inside, ring & (frame.fan_tissues == Tissue.GALLBLADDER))


@pytest.mark.parametrize(("appearance", "sign"), [("hypoechoic", -1), ("hyperechoic", 1)])
def test_a_10_mm_tumor_stands_out(scan, appearance, sign):
    tissue = Tissue[f"TUMOR_{appearance.upper()}"]
    assert sign * np.median([tumor_contrast(scan(Tumor(10, appearance), seed)[0], tissue) for seed in range(3)]) >= 1


@pytest.mark.parametrize("organ", ["kidney", "gallbladder"])
def test_a_6_mm_stone_is_bright_and_casts_a_shadow(scan, organ):
    bright, shadow = np.median([stone_contrasts(*scan(Stone(6, organ), seed)) for seed in range(3)], axis=0)
    assert bright >= 1
    assert shadow <= -1


def test_a_6_mm_polyp_stands_out_from_the_bile(scan):
    assert np.median([polyp_contrast(scan(Polyp(6), seed)[0]) for seed in range(3)]) >= 1


def test_a_50_mm_aneurysm_is_dark_and_measures_50_mm(scan):
    frame, across_mm, along_mm = scan(Aneurysm(50))
    grey = ndimage.gaussian_filter(frame.image.astype(float), 1.5 / frame.pixel_mm)
    wall = (np.hypot(across_mm, along_mm) > 27) & (np.hypot(across_mm, along_mm) < 31)
    lumen = np.hypot(across_mm, along_mm) < 15
    assert np.median(grey[lumen]) < 0.4 * np.median(grey[wall])
    assert Tissue.GAS not in frame.fan_tissues[lumen]
    # Callipers on the central ray, from where the front wall's echo peaks to where the back wall's does.
    ray = np.abs(across_mm[0]) < 3
    profile, depth_mm = frame.image[:, ray].mean(axis=1), along_mm[:, 0]
    is_dark = profile < 0.8 * np.median(profile[(depth_mm > -45) & (depth_mm < -30)])
    runs = ndimage.label(is_dark)[0]
    blood = np.flatnonzero(runs == runs[np.abs(depth_mm).argmin()])
    reach = round(4 / frame.pixel_mm)
    front, back = (start + profile[start : start + reach].argmax() for start in (blood[0] - reach, blood[-1]))
    assert (back - front) * frame.pixel_mm == pytest.approx(50, abs=3)
