import numpy as np
import pytest

from sonosynth import Tissue
from sonosynth.errors import InputError
from sonosynth.evaluation.engine_table import mean_of, score_views, wilcoxon_p
from sonosynth.evaluation.paired_views import REFERENCE, PairedView

pytestmark = pytest.mark.usefixtures("stand_in_judges")


def views(far_offset=40):
    rng, tissues = np.random.default_rng(0), np.full((32, 32), Tissue.LIVER, np.uint8)
    tissues[16:] = Tissue.GALLBLADDER
    for _ in range(10):
        reference = (np.where(tissues == Tissue.LIVER, 90, 20) + rng.integers(0, 10, (32, 32))).astype(np.uint8)
        yield PairedView("", tissues, {REFERENCE: reference, "near": reference + 2, "far": reference + far_offset})


def by_threshold(images):
    return np.where(images > 50, 7, 4).astype(np.uint8)


def test_rows_have_the_known_scores_and_the_better_one_is_significant():
    table = score_views(views(), by_threshold)
    near, far = ({metric: score.value for metric, score in table.rows[row].items()} for row in ("near", "far"))
    assert (near["mae"], far["mae"], near["miou"], far["miou"]) == (2, 40, 1, 0.25)
    assert near["fid"] < far["fid"]
    assert near["kid"] < far["kid"]
    assert len(table.wilcoxon) == 14
    assert all((test.p < 0.01) if test.row == "near" else (test.p > 0.99) for test in table.wilcoxon)


def test_a_segmenter_that_says_one_class_agrees_with_itself_but_not_with_the_labels():
    table = score_views(views(), lambda images: np.full_like(images, 7))
    assert (table.rows["far"]["miou"].value, table.rows["far"]["miou_true"].value) == (1, 0.25)
    assert (table.segmenter.miou.value, table.segmenter.iou_by_class) == (0.25, {"gallbladder": 0, "liver": 0.5})


def test_wilcoxon_gives_the_exact_tail_and_no_verdict_on_a_tie():
    assert wilcoxon_p(np.arange(1.0, 9), np.zeros(8), "ssim") == pytest.approx(1 / 2**8)
    assert wilcoxon_p(np.zeros(8), np.arange(1.0, 9), "lpips") == pytest.approx(1 / 2**8)
    assert wilcoxon_p(np.ones(8), np.ones(8), "mae") == 1


def test_a_means_interval_is_about_two_standard_errors():
    mean = mean_of(np.random.default_rng(1).normal(5, 2, 400).tolist())
    assert (mean.value - mean.low, mean.high - mean.value) == pytest.approx([1.96 * mean.deviation / 20] * 2, rel=0.15)


def test_the_cache_judges_only_new_images_and_changes_no_score(stand_in_judges, tmp_path):
    score_views(views(), by_threshold, cache=tmp_path)
    stand_in_judges.clear()
    cached = score_views(views(far_offset=30), by_threshold, cache=tmp_path)
    assert stand_in_judges == {"inception": 10, "lpips": 10}
    assert cached == score_views(views(far_offset=30), by_threshold)

    for path in tmp_path.iterdir():
        path.write_bytes(b"")
    with pytest.raises(InputError, match="cache is damaged"):
        score_views(views(), by_threshold, cache=tmp_path)
