"""Metrics of one image against its reference. Greys run from 0 to 255."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from sonosynth.images.label_schemes import PAPER_CLASSES

_WHITE = 255.0
_SSIM_SIGMA, _SSIM_RADIUS = 1.5, 5


def pixel_metrics(image: np.ndarray, reference: np.ndarray) -> dict[str, float]:
    """MAE, MSE, PSNR and SSIM. The PSNR of identical images is that of one pixel that is one grey off."""
    errors = image.astype(float) - reference
    mse = float(np.mean(errors**2))
    psnr = float(10 * np.log10(_WHITE**2 / max(mse, 1 / errors.size)))
    return {"mae": float(np.abs(errors).mean()), "mse": mse, "psnr": psnr, "ssim": ssim(image, reference)}


def ssim(image: np.ndarray, reference: np.ndarray) -> float:
    """The mean over every 11x11 Gaussian window that lies wholly in the image."""
    return float(np.mean(ssim_map(image, reference)))


def ssim_map(image: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The SSIM of each such window, in any number of dimensions."""
    x, y = image.astype(float), reference.astype(float)
    whole = (slice(_SSIM_RADIUS, -_SSIM_RADIUS),) * x.ndim
    mean_x, mean_y, squares, product = (
        ndimage.gaussian_filter(values, _SSIM_SIGMA, radius=_SSIM_RADIUS)[whole]
        for values in (x, y, x * x + y * y, x * y)
    )
    c1, c2 = (0.01 * _WHITE) ** 2, (0.03 * _WHITE) ** 2
    squared_means, product_of_means = mean_x**2 + mean_y**2, mean_x * mean_y
    luminance = (2 * product_of_means + c1) / (squared_means + c1)
    return luminance * (2 * (product - product_of_means) + c2) / (squares - squared_means + c2)


def confusion(labels: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Counts of pixels, with a row for each class of the reference."""
    classes = len(PAPER_CLASSES)
    return np.bincount((reference.astype(np.intp) * classes + labels).ravel(), minlength=classes**2).reshape(
        -1, classes
    )


def class_ious(counts: np.ndarray) -> dict[str, float]:
    """A class that neither map holds is left out. One that only one of them holds scores 0."""
    shared = np.diag(counts)
    unions = counts.sum(axis=0) + counts.sum(axis=1) - shared
    return {name: float(both / union) for name, both, union in zip(PAPER_CLASSES, shared, unions, strict=True) if union}


def mean_iou(labels: np.ndarray, reference: np.ndarray) -> float:
    return float(np.mean(list(class_ious(confusion(labels, reference)).values())))
