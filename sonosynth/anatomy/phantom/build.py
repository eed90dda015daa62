"""What differs from one phantom to the next."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Build:
    """Sizes are factors on those of the layout, and shifts are from its places."""

    stretch_ras: tuple[float, float, float]
    fat_mm: float
    belly_mm: float
    diaphragm_rise_mm: float
    liver_drop_mm: float
    left_lobe_drop_mm: float
    gallbladder_size: float
    kidney_size: float
    kidney_rise_mm: float
    spleen_size: float
    stomach_size: float
    gas_share: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Build:
        stature, stoutness = rng.uniform(-1, 1, 2).tolist()
        return cls(
            stretch_ras=(
                0.96 + 0.04 * stature + 0.04 * stoutness,
                0.97 + 0.03 * stature + 0.06 * stoutness,
                1 + 0.06 * stature,
            ),
            fat_mm=15 + 8 * stoutness + rng.uniform(-2, 2),
            belly_mm=8 * stoutness + rng.uniform(-3, 3),
            diaphragm_rise_mm=rng.uniform(-7, 5),
            liver_drop_mm=rng.uniform(-5, 5),
            left_lobe_drop_mm=rng.uniform(-5, 10),
            gallbladder_size=rng.uniform(0.85, 1.15),
            kidney_size=rng.uniform(0.95, 1.05),
            kidney_rise_mm=rng.uniform(-5, 6),
            spleen_size=rng.uniform(0.9, 1.1),
            stomach_size=rng.uniform(0.85, 1.15),
            gas_share=rng.uniform(0.25, 0.5),
        )
