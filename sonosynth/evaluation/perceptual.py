"""LPIPS on VGG16."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from sonosynth.evaluation.features import pretrained
from sonosynth.optional import require

LPIPS_BACKBONE = "vgg16.tv_in1k"

_TAPS = (3, 8, 15, 22, 29)
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def lpips_distances(images: Sequence[np.ndarray], reference: np.ndarray) -> list[float]:
    """From each grey uint8 image to the reference, whose features are worked out once."""
    layers, channel_weights = _network()
    import torch

    mean, deviation = (torch.tensor(values).view(1, 3, 1, 1) for values in (_IMAGENET_MEAN, _IMAGENET_DEVIATION))

    def unit_features(image: np.ndarray) -> list[Any]:
        maps = ((torch.tensor(image) / 255 - mean) / deviation).contiguous(memory_format=torch.channels_last)
        tapped = []
        for number, layer in enumerate(layers):
            maps = layer(maps)
            if number in _TAPS:
                pixels = maps[0].permute(1, 2, 0).flatten(0, 1)
                tapped.append(pixels / (torch.linalg.vector_norm(pixels, dim=1, keepdim=True) + 1e-10))
        return tapped

    with torch.inference_mode():
        wanted = unit_features(reference)
        return [
            sum(
                float((found.sub_(target).square_() @ weights).mean())
                for found, target, weights in zip(unit_features(image), wanted, channel_weights, strict=True)
            )
            for image in images
        ]


@cache
def _network() -> tuple[Any, list[Any]]:
    require("torch", "timm", "lpips", purpose="Measuring LPIPS")
    import torch

    with (files("lpips") / "weights" / "v0.1" / "vgg.pth").open("rb") as file:
        linear = torch.load(file, map_location="cpu", weights_only=True)
    channel_weights = [linear[f"lin{tap}.model.1.weight"].flatten() for tap in range(len(_TAPS))]
    return pretrained(LPIPS_BACKBONE).features[: _TAPS[-1] + 1], channel_weights
