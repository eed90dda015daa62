"""Between stored values and the networks' range of 0 to 1."""

from __future__ import annotations

import numpy as np

from sonosynth.errors import InputError

AIR_HU = -1000
CT_WINDOW_HU = (-200.0, 300.0)
_WHITE_PERCENTILE = 99.5


def normalise_us(us: np.ndarray, fov: np.ndarray) -> np.ndarray:
    """Grey levels over their 99.5th percentile in the field of view, so that the stored range does not matter."""
    inside = us[fov]
    white = float(np.percentile(inside, _WHITE_PERCENTILE)) if inside.size else 0.0
    if white <= 0:
        raise InputError("The ultrasound is black in this region: put the mask or ROI inside the fan.")
    return np.clip(us.astype(np.float32) / np.float32(white), 0, 1) * fov


def normalise_ct(hu: np.ndarray, window_hu: tuple[float, float] = CT_WINDOW_HU) -> np.ndarray:
    low, high = map(float, window_hu)
    return np.clip((hu.astype(np.float32) - low) / (high - low), 0, 1)


def hounsfield(unit: np.ndarray, fov: np.ndarray, window_hu: tuple[float, float] = CT_WINDOW_HU) -> np.ndarray:
    """The inverse of `normalise_ct`, with air outside the field of view."""
    low, high = map(float, window_hu)
    return np.where(fov, np.rint(low + np.clip(unit, 0, 1) * (high - low)).astype(np.int16), np.int16(AIR_HU))
