"""An ultrasound crop as the network takes it, in training and in use alike."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sonosynth.images.volume import Volume
from sonosynth.pseudoct.normalising import normalise_us
from sonosynth.pseudoct.resizing import resize


def network_input(us: Volume, fov: Volume, shape_kji: Sequence[int]) -> tuple[Volume, np.ndarray]:
    """Greys of 0 to 1 and the field of view, from volumes that lie along the probe's axes."""
    greys, seen = resize(us.with_array((us.array * fov.array).astype(np.float32)), shape_kji), resize(fov, shape_kji)
    return greys.with_array(normalise_us(greys.array, seen.array)), seen.array
