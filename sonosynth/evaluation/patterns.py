"""Marks that a network leaves: a checkerboard, and seams or texture that stay where they are."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy import fft, ndimage

_LONGEST_PERIOD = 8
_PEAK = np.arange(-1, 2)
_BESIDE = (-5, -4, 4, 5)
_FINE_PIXELS = 4.0


def checkerboard_grey(images: Sequence[np.ndarray]) -> float:
    """The RMS grey of whatever repeats every 2, 4 or 8 pixels: the peaks of the mean spectrum above their sides."""
    height, width = images[0].shape
    window = np.outer(np.hanning(height), np.hanning(width)).astype(np.float32)
    power = np.zeros((height, width))
    for image in images:
        power += np.abs(fft.fft2((image - np.float32(image.mean())) * window)) ** 2
    power /= len(images) * power.size * np.sum(window**2)

    def around(row: int, column: int) -> float:
        return float(power[np.ix_((row + _PEAK) % height, (column + _PEAK) % width)].sum())

    excess = 0.0
    for row, column in product(range(0, height, height // _LONGEST_PERIOD), range(0, width, width // _LONGEST_PERIOD)):
        if row or column:
            # Layers and shadows put ridges along the axes, and a peak must stand out of those too.
            along = np.mean([around(row + step, column) for step in _BESIDE])
            across = np.mean([around(row, column + step) for step in _BESIDE])
            excess += around(row, column) - float(max(along, across))
    return float(np.sqrt(max(excess, 0.0)))


def fixed_pattern_grey(images: Sequence[np.ndarray]) -> float:
    """The RMS grey of the fine detail that different views share, but for what depends on depth alone.

    It is the covariance between the means of two halves of the views, to which speckle adds nothing.
    """
    halves = []
    for half in (images[::2], images[1::2]):
        mean = np.mean(half, axis=0)
        fine = mean - ndimage.gaussian_filter(mean, _FINE_PIXELS)
        halves.append(fine - fine.mean(axis=1, keepdims=True))
    return float(np.sqrt(max(np.mean(halves[0] * halves[1]), 0.0)))
