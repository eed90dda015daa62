import numpy as np
import pytest

from sonosynth.evaluation.pair_metrics import class_ious, confusion, mean_iou, pixel_metrics, ssim

RNG = np.random.default_rng(0)
REFERENCE = RNG.integers(20, 200, (24, 30), np.uint8)


def test_an_even_offset_has_known_errors():
    metrics = pixel_metrics(REFERENCE - 10, REFERENCE)
    assert (metrics["mae"], metrics["mse"]) == (10, 100)
    assert metrics["psnr"] == pytest.approx(20 * np.log10(25.5))


def test_identical_images_score_best_and_stay_finite():
    off_by_one = REFERENCE.copy()
    off_by_one[0, 0] += 1
    psnr = pixel_metrics(off_by_one, REFERENCE)["psnr"]
    assert pixel_metrics(REFERENCE, REFERENCE) == pytest.approx({"mae": 0, "mse": 0, "psnr": psnr, "ssim": 1})


def test_ssim_is_the_mean_of_wangs_formula_over_the_windows():
    image = (REFERENCE // 2 + RNG.integers(0, 60, REFERENCE.shape)).astype(np.uint8)
    bell = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.5**2))
    weights, values = np.outer(bell, bell).ravel(), []
    for row, column in np.ndindex(14, 20):
        pair = [picture[row : row + 11, column : column + 11].ravel() for picture in (image, REFERENCE)]
        x, y = np.average(pair, axis=1, weights=weights)
        (xx, xy), (_, yy) = np.cov(pair, aweights=weights, bias=True)
        values.append((2 * x * y + 6.5025) * (2 * xy + 58.5225) / ((x * x + y * y + 6.5025) * (xx + yy + 58.5225)))
    assert ssim(image, REFERENCE) == pytest.approx(np.mean(values))


def test_a_class_in_neither_map_is_left_out_and_one_in_either_counts():
    reference, labels = np.array([[7, 7, 7, 7, 0, 0], [7, 7, 7, 15, 0, 0]], np.uint8)
    assert class_ious(confusion(labels, reference)) == {"background": 1, "liver": 0.75, "tumor": 0}
    assert mean_iou(labels, reference) == mean_iou(reference, labels) == pytest.approx(1.75 / 3)
