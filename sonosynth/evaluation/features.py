"""The Inception features that FID and KID compare. They judge realism, so nothing may be fitted to them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from sonosynth.errors import InputError
from sonosynth.optional import require

BACKBONE = "inception_v3.tv_in1k"

_INPUT_SIZE = 299
_BATCH_SIZE = 8


def inception_features(images: np.ndarray | Sequence[np.ndarray]) -> np.ndarray:
    """The spatial mean of `Mixed_6e` (n x 768, float32) for grey uint8 images.

    The first call downloads timm's weights from Hugging Face, unless they are in its cache.
    """
    if not len(images) or any(image.ndim != 2 or image.dtype != np.uint8 for image in images):
        raise InputError(
            "Inception features need one or more grey 8-bit images: give an n x rows x columns uint8 array."
        )
    network = _network()
    import torch

    def network_input(image: np.ndarray) -> Any:
        scaled = torch.from_numpy(image.astype(np.float32) / 127.5 - 1)[None, None]
        return torch.nn.functional.interpolate(scaled, _INPUT_SIZE, mode="bilinear").expand(1, 3, -1, -1)

    features = []
    with torch.inference_mode():
        for start in range(0, len(images), _BATCH_SIZE):
            batch = torch.cat([network_input(image) for image in images[start : start + _BATCH_SIZE]])
            (maps,) = network(batch.contiguous(memory_format=torch.channels_last))
            features.append(maps.mean(dim=(2, 3)).numpy())
    return np.concatenate(features)


def pretrained(backbone: str, **options: object) -> Any:
    """One of timm's networks, ready to judge."""
    import timm
    import torch

    try:
        network = timm.create_model(backbone, pretrained=True, **options)
    except OSError as error:
        raise InputError(
            f"The weights timm/{backbone} could not be loaded: connect to huggingface.co once, "
            "or set HF_HOME to a cache that holds them."
        ) from error
    return network.eval().to(memory_format=torch.channels_last)


@cache
def _network() -> Any:
    require("torch", "timm", purpose="Measuring FID and KID")
    # The fourth of timm's feature maps is Mixed_6e, and asking for it alone drops the layers after it.
    return pretrained(BACKBONE, features_only=True, out_indices=(3,))
