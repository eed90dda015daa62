"""FID and KID between two sets of features, with bootstrap intervals."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sonosynth.errors import InputError, require_within

MAX_IMAGES = 5000
FEWEST_IMAGES = 8  # fewer leave too little to resample
_KID_SCALE = 1000


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Realism:
    """Lower is closer. KID is x1000. FID grows as the sets shrink, so compare only values with the same counts."""

    fid: Estimate
    kid: Estimate
    counts: tuple[int, int]


def fid(features_a: ArrayLike, features_b: ArrayLike) -> float:
    """The Frechet distance between Gaussians fitted to two sets of features, one row an image."""
    a, b = _checked(features_a, features_b)
    return _fid(a, b, np.ones(len(a)), np.ones(len(b)))


def kid(features_a: ArrayLike, features_b: ArrayLike) -> float:
    """1000 times the unbiased squared MMD over the whole sets, with the kernel (x.y / length + 1)^3."""
    a, b = _checked(features_a, features_b)
    return float(_kids(a, b, np.ones((1, len(a))), np.ones((1, len(b))))[0])


def compare(features_a: ArrayLike, features_b: ArrayLike, *, resamples: int = 200, seed: int = 0) -> Realism:
    """FID and KID, with intervals that show how far they would move with other images, as many as these."""
    require_within("number of resamples", resamples, 20, 10_000)
    a, b = _checked(features_a, features_b)
    rng = np.random.default_rng(seed)
    draws_a, draws_b = (rng.multinomial(n, np.full(n, 1 / n), resamples) for n in (len(a), len(b)))
    fids = np.array([_fid(a, b, *draws) for draws in zip(draws_a, draws_b, strict=True)])
    return Realism(
        fid=_estimate(fid(a, b), fids, lowest=0.0),
        kid=_estimate(kid(a, b), _kids(a, b, draws_a, draws_b)),
        counts=(len(a), len(b)),
    )


def _estimate(value: float, resampled: np.ndarray, lowest: float = -np.inf) -> Estimate:
    """A resample has fewer distinct images, which raises its FID. So only the resamples' spread is kept."""
    low, high = (value + np.percentile(resampled - resampled.mean(), [2.5, 97.5])).tolist()
    return Estimate(value, max(low, lowest), high)


def _checked(features_a: ArrayLike, features_b: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    a, b = np.asarray(features_a, np.float64), np.asarray(features_b, np.float64)
    if a.ndim != 2 or a.shape[1:] != b.shape[1:]:
        raise InputError(f"The features have shapes {a.shape} and {b.shape}: give one row an image, from one network.")
    for features in (a, b):
        require_within("number of images in a set", len(features), FEWEST_IMAGES, MAX_IMAGES)
        if not np.isfinite(features).all():
            raise InputError("The features hold NaN or infinity: compute them again.")
    return a, b


def _fid(a: np.ndarray, b: np.ndarray, draws_a: np.ndarray, draws_b: np.ndarray) -> float:
    """With covariances F'F and G'G, the trace of their product's root is the sum of the singular values of FG'.

    That matrix is only as large as the sets, and stays exact where the covariances are singular.
    """
    (mean_a, factor_a), (mean_b, factor_b) = _gaussian(a, draws_a), _gaussian(b, draws_b)
    shared = np.linalg.norm(factor_a @ factor_b.T, "nuc")
    return max(float(np.sum((mean_a - mean_b) ** 2) + np.sum(factor_a**2) + np.sum(factor_b**2) - 2 * shared), 0.0)


def _gaussian(features: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and a factor F of the covariance F'F, of rows that are each drawn that many times."""
    mean = draws @ features / draws.sum()
    drawn = draws > 0
    factor = (features[drawn] - mean) * np.sqrt(draws[drawn, None] / (draws.sum() - 1))
    return mean, factor if len(factor) <= len(mean) else np.asarray(np.linalg.qr(factor, mode="r"))


def _kids(a: np.ndarray, b: np.ndarray, draws_a: np.ndarray, draws_b: np.ndarray) -> np.ndarray:
    """KID for each row of draws. An image is never paired with itself or its own copy, which would bias it."""

    def mean_kernel(x: np.ndarray, y: np.ndarray, draws_x: np.ndarray, draws_y: np.ndarray, within: bool) -> np.ndarray:
        kernel = (x @ y.T / x.shape[1] + 1) ** 3
        pairs = draws_x.sum(axis=1) * draws_y.sum(axis=1)
        if within:
            np.fill_diagonal(kernel, 0)
            pairs = pairs - (draws_x**2).sum(axis=1)
        return (draws_x @ kernel * draws_y).sum(axis=1) / pairs

    within = mean_kernel(a, a, draws_a, draws_a, True) + mean_kernel(b, b, draws_b, draws_b, True)
    return _KID_SCALE * (within - 2 * mean_kernel(a, b, draws_a, draws_b, False))
