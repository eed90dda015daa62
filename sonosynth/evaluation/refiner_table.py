"""The paper's Table 2: each engine against real images, before and after refinement."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage, stats

from sonosynth.anatomy.tissues import VESSELS, Tissue, membership
from sonosynth.evaluation import features
from sonosynth.evaluation.real_fans import LIVER, MASS
from sonosynth.evaluation.realism import FEWEST_IMAGES, Estimate, Realism, compare
from sonosynth.evaluation.refiner_views import RefinerViews
from sonosynth.evaluation.score_cache import remembered

BINS = 50

_IN_LIVER = membership(Tissue.PORTAL_WALL, Tissue.ARTERY_WALL, *VESSELS)
_FEWEST_PIXELS = 500


@dataclass(frozen=True)
class Histograms:
    """The chi-squared distance over all pairs with a real image: its mean, and the range of 95% of the pairs.

    `p` is from a Mann-Whitney test that these images lie as far from the real ones as those do from each other.
    """

    distance: Estimate
    p: float | None


@dataclass(frozen=True)
class RowScores:
    """A row's healthy frames, if any, are set against all real images, and against those without a mass if enough."""

    realism: Realism
    healthy: Realism | None
    healthy_against_healthy: Realism | None
    liver: Histograms | None


@dataclass(frozen=True)
class RefinerTable:
    """`real_liver` is the real images against each other."""

    rows: dict[str, RowScores]
    real_liver: Histograms | None


def score_refinement(
    views: RefinerViews, real: np.ndarray, real_masks: np.ndarray, *, cache: Path | None = None
) -> RefinerTable:
    def described(images: Iterable[np.ndarray]) -> np.ndarray:
        return remembered(cache, features.BACKBONE.encode(), list(images), features.inception_features)

    real_features = described(real)
    real_healthy = real_features[(real_masks == LIVER).any(axis=(1, 2)) & ~(real_masks == MASS).any(axis=(1, 2))]
    real_histograms = histograms(real, real_masks == LIVER)
    has_livers = len(real_histograms) >= FEWEST_IMAGES
    mixed = [*views.healthy, *views.tumors]
    livers = [liver_as_outlined(view.tissues) for view in mixed]
    rows = {}
    for row in mixed[0].images:
        images = [view.images[row] for view in mixed]
        healthy = described(view.images[row] for view in views.livers) if row in views.livers[0].images else None
        rows[row] = RowScores(
            compare(described(images), real_features),
            None if healthy is None else compare(healthy, real_features),
            None if healthy is None or len(real_healthy) < FEWEST_IMAGES else compare(healthy, real_healthy),
            compare_histograms(histograms(images, livers), real_histograms) if has_livers else None,
        )
    return RefinerTable(rows, Histograms(_spread(_among(real_histograms)), None) if has_livers else None)


def liver_as_outlined(tissues: np.ndarray) -> np.ndarray:
    """With its vessels and without its tumours, as in the real masks."""
    liver = tissues == Tissue.LIVER
    return liver | (ndimage.binary_fill_holes(liver) & _IN_LIVER[tissues])


def histograms(images: Sequence[np.ndarray] | np.ndarray, masks: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """Shares of the greys under each mask, leaving out masks that are too small."""
    greys = [image[mask] for image, mask in zip(images, masks, strict=True) if mask.sum() >= _FEWEST_PIXELS]
    return np.array([np.histogram(values, BINS, (0, 256))[0] / len(values) for values in greys]).reshape(-1, BINS)


def chi_squared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between each pair of histograms: 0 if they are equal, and 1 if they share no grey."""
    return np.array([0.5 * np.sum((one - second) ** 2 / np.maximum(one + second, 1e-12), axis=1) for one in first])


def compare_histograms(simulated: np.ndarray, real: np.ndarray) -> Histograms | None:
    if not len(simulated):
        return None
    distances = chi_squared(simulated, real)
    test = stats.mannwhitneyu(distances.mean(axis=1), _among(real).mean(axis=1))
    return Histograms(_spread(distances), float(test.pvalue))


def _among(real: np.ndarray) -> np.ndarray:
    return chi_squared(real, real)[~np.eye(len(real), dtype=bool)].reshape(len(real), -1)


def _spread(distances: np.ndarray) -> Estimate:
    return Estimate(float(distances.mean()), *np.percentile(distances, [2.5, 97.5]).tolist())
