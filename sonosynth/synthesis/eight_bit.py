"""From a network's pictures to 8 bits."""

from __future__ import annotations

import numpy as np
from torch import Tensor


def eight_bit(pictures: Tensor) -> np.ndarray:
    """From n x channels x rows x columns in [-1, 1] to n x rows x columns of uint8."""
    return ((pictures.float().mean(1).clamp(-1, 1) + 1) * 127.5).round().byte().cpu().numpy()
