"""Segmenting polar pictures into the paper's 16 classes, with weights of either preset."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sonosynth.errors import InputError
from sonosynth.optional import require
from sonosynth.synthesis.conditioning import POLAR_SIZE
from sonosynth.synthesis.shipped import weights_or_shipped
from sonosynth.synthesis.weights_header import Json

if TYPE_CHECKING:
    from torch import nn


def load_segmenter(weights: str | Path | None = None, device: str | None = None) -> Callable[[np.ndarray], np.ndarray]:
    """A function from uint8 polar images (..., 256, 256) to uint8 class maps of the same shape."""
    require("torch", "safetensors", purpose="The segmenter")
    import torch

    from sonosynth.synthesis.devices import choose_device

    place = choose_device(device)
    network = segmenter_network(weights).to(place)

    @torch.inference_mode()
    def segment(images: np.ndarray) -> np.ndarray:
        images = np.ascontiguousarray(images)
        if images.dtype != np.uint8 or images.shape[-2:] != (POLAR_SIZE, POLAR_SIZE):
            raise InputError(
                f"The segmenter was given {images.dtype} of shape {images.shape}: give uint8 polar images of "
                f"{POLAR_SIZE}x{POLAR_SIZE}."
            )
        classes = np.empty_like(images)
        for number in np.ndindex(images.shape[:-2]):
            logits = network(torch.tensor(images[number], device=place)[None, None] / 127.5 - 1)
            classes[number] = logits[0].argmax(0).cpu().numpy()
        return classes

    return segment


def segmenter_network(weights: str | Path | None = None) -> nn.Module:
    """Frozen. From greys (n, 1, samples, rays) in [-1, 1] to a logit for each class."""
    from sonosynth.synthesis.weights import load_network

    return load_network(weights_or_shipped("segmenter", weights), "segmenter", _build)[0]


def _build(settings: Json) -> nn.Module:
    if settings["preset"] == "paper":
        require("monai", purpose="The paper's segmenter")
        from sonosynth.synthesis.paper.segmenter import build

        return build(settings)
    from sonosynth.synthesis.compact_segmenter import CompactSegmenter

    return CompactSegmenter()
