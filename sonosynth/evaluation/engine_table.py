"""The paper's Table 1: each row's images against the ray-caster's, with intervals and paired tests."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np
from scipy import stats

from sonosynth.evaluation import features, perceptual
from sonosynth.evaluation.pair_metrics import class_ious, confusion, mean_iou, pixel_metrics
from sonosynth.evaluation.paired_views import REFERENCE, PairedView
from sonosynth.evaluation.realism import Estimate, compare
from sonosynth.evaluation.score_cache import remembered

RESAMPLES = 1000
PAIRED_METRICS = ("mae", "mse", "psnr", "ssim", "miou", "lpips", "miou_true")
"""`miou` is between the segmenter's maps of image and reference; `miou_true` between the former and the labels."""

_LOWER_IS_BETTER = ("mae", "mse", "lpips")

Segmenter = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Mean(Estimate):
    """A mean over the images with its 95% interval, their standard deviation, and each image's own value."""

    deviation: float
    by_image: list[float]


@dataclass(frozen=True)
class Comparison:
    """A one-tailed Wilcoxon signed-rank test: a small `p` says that `row` is better than `other`."""

    metric: str
    row: str
    other: str
    p: float


@dataclass(frozen=True)
class SegmenterScores:
    """On the ray-caster's images, against the true labels. The IoU of a class pools its pixels over all images."""

    miou: Mean
    iou_by_class: dict[str, float]


@dataclass(frozen=True)
class Table:
    rows: dict[str, dict[str, Estimate]]
    wilcoxon: list[Comparison]
    segmenter: SegmenterScores


def require_judges() -> None:
    """Load Inception and VGG16 now, so that a missing one is reported before any long work."""
    tiny = np.zeros((32, 32), np.uint8)
    features.inception_features([tiny])
    perceptual.lpips_distances([], tiny)


def score_views(paired: Iterable[PairedView], segmenter: Segmenter, *, cache: Path | None = None) -> Table:
    scores: dict[str, dict[str, list[float]]] = {}
    inception: dict[str, list[np.ndarray]] = {}
    segmenter_mious, confusions = [], []
    for view in paired:
        images, labels = list(view.images.values()), view.labels
        segmented = dict(zip(view.images, segmenter(np.stack(images)), strict=True))
        segmenter_mious.append(mean_iou(segmented[REFERENCE], labels))
        confusions.append(confusion(segmented[REFERENCE], labels))
        vectors = remembered(cache, features.BACKBONE.encode(), images, features.inception_features)
        for row, vector in zip(view.images, vectors, strict=True):
            inception.setdefault(row, []).append(vector)
        for row, found in _paired_scores(view, segmented, cache).items():
            for metric in PAIRED_METRICS:
                scores.setdefault(row, {}).setdefault(metric, []).append(found[metric])

    rows: dict[str, dict[str, Estimate]] = {}
    for row, by_metric in scores.items():
        realism = compare(inception[row], inception[REFERENCE], resamples=RESAMPLES)
        rows[row] = {metric: mean_of(values) for metric, values in by_metric.items()}
        rows[row] |= {"fid": realism.fid, "kid": realism.kid}
    tests = [
        Comparison(metric, row, other, wilcoxon_p(scores[row][metric], scores[other][metric], metric))
        for metric in PAIRED_METRICS
        for row, other in permutations(scores, 2)
    ]
    return Table(rows, tests, SegmenterScores(mean_of(segmenter_mious), class_ious(np.sum(confusions, axis=0))))


def mean_of(values: Sequence[float]) -> Mean:
    resampled = np.random.default_rng(0).choice(values, (RESAMPLES, len(values))).mean(axis=1)
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    return Mean(float(np.mean(values)), low, high, float(np.std(values, ddof=1)), list(values))


def wilcoxon_p(values: Sequence[float], others: Sequence[float], metric: str) -> float:
    differences = np.subtract(values, others)
    if not differences.any():
        return 1.0
    return float(stats.wilcoxon(differences, alternative="less" if metric in _LOWER_IS_BETTER else "greater").pvalue)


def _paired_scores(
    view: PairedView, segmented: dict[str, np.ndarray], cache: Path | None
) -> dict[str, dict[str, float]]:
    reference = view.images[REFERENCE]
    judged = {row: image for row, image in view.images.items() if row != REFERENCE}
    question = perceptual.LPIPS_BACKBONE.encode() + reference.tobytes()
    measure = partial(perceptual.lpips_distances, reference=reference)
    distances = remembered(cache, question, list(judged.values()), measure)
    return {
        row: {
            **pixel_metrics(image, reference),
            "miou": mean_iou(segmented[row], segmented[REFERENCE]),
            "miou_true": mean_iou(segmented[row], view.labels),
            "lpips": float(distance),
        }
        for (row, image), distance in zip(judged.items(), distances, strict=True)
    }
