"""The Inception features that FID and KID compare. They judge realism, so nothing may be fitted to them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from sonosynth.errors import InputError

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


@cache
def _network() -> Any:
    try:
        import timm
        import torch
    except ImportError as error:
        raise InputError(
            f"FID and KID need torch and timm, and {error.name} is missing: run pip install '.[evaluate]' "
            "in SonoSynth's folder."
        ) from error
    try:
        # The fourth of timm's feature maps is Mixed_6e, and asking for it alone drops the layers after it.
        network = timm.create_model(BACKBONE, pretrained=True, features_only=True, out_indices=(3,))
    except OSError as error:
        raise InputError(
            f"The weights timm/{BACKBONE} could not be loaded: connect to huggingface.co once, "
            "or set HF_HOME to a cache that holds them."
        ) from error
    return network.eval().to(memory_format=torch.channels_last)
