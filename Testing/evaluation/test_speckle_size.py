import numpy as np
import pytest
from scipy import ndimage

from sonosynth.evaluation.speckle_size import speckle_size


def test_blurred_noise_has_the_widths_of_its_blur():
    sigmas_mm, pixel_mm = np.array([0.6, 0.25, 0.4]), 0.15
    noise = ndimage.gaussian_filter(
        np.random.default_rng(0).normal(size=(40, 120, 160)), sigmas_mm / pixel_mm, mode="wrap"
    )
    size = speckle_size(100 + 10 * noise / noise.std(), pixel_mm, pixel_mm * np.arange(40))
    # The correlation of noise is wider than its blur by the root of two.
    widths_mm = 2.355 * np.sqrt(2) * sigmas_mm
    assert (size.out_of_plane_mm, size.axial_mm, size.lateral_mm) == pytest.approx(widths_mm, rel=0.08)
    assert size.contrast == pytest.approx(0.1, rel=0.05)
