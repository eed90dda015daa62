import numpy as np
import pytest
import torch
from monai.metrics import SSIMMetric

from sonosynth.errors import InputError
from sonosynth.evaluation.pseudoct_scores import baselines, compare, difference
from sonosynth.images.volume import Volume

CT = Volume(np.random.default_rng(0).integers(-150, 250, (30, 24, 26)).astype(np.int16), np.eye(4))


def test_a_tenth_of_the_window_is_twenty_decibels_and_air_flatters_only_the_crop():
    seen = np.ones(CT.array.shape, bool)
    seen[15:, 12:] = False
    pseudo = CT.with_array(np.where(seen, CT.array + 50, -1000))
    scores = compare(pseudo, CT)
    assert scores["psnr_db"] == pytest.approx(20, abs=1e-4)
    assert scores["crop_psnr_db"] == pytest.approx(20 - 10 * np.log10(0.75), abs=1e-4)
    assert scores["ssim"] == pytest.approx(compare(CT.with_array(CT.array + 50), CT)["ssim"], abs=0.001)
    assert np.array_equal(difference(pseudo, CT).array, 50 * seen)


def test_ssim_agrees_with_monai():
    pseudo = CT.with_array(CT.array // 2 + np.roll(CT.array, 1) // 3)
    made, real = (torch.tensor((each.array + 200) / 500)[None, None] for each in (pseudo, CT))
    assert compare(pseudo, CT)["ssim"] == pytest.approx(SSIMMetric(3)(made, real).item(), abs=1e-4)


def test_the_baselines_are_the_best_of_their_kind():
    greys = np.random.default_rng(1).integers(1, 5, CT.array.shape).astype(np.uint8)
    noise = np.resize([-5, 5], CT.array.shape)
    ct = CT.with_array(np.array([0, 100, -100, 200, 0])[greys] + noise)
    scores = baselines(CT.with_array(greys), ct, greys > 0)
    assert scores["constant_psnr_db"] == pytest.approx(20 * np.log10(500 / ct.array.std()), abs=1e-3)
    assert scores["voxelwise_psnr_db"] == pytest.approx(40, abs=0.01)


def test_volumes_on_different_grids_are_refused():
    with pytest.raises(InputError, match="different grids"):
        compare(Volume(CT.array, np.diag([2.0, 1, 1, 1])), CT)
