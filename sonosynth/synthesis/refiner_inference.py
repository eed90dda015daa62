"""Running a refiner's weights, of either preset, on one polar image."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn

from sonosynth.synthesis.compact import levels_of
from sonosynth.synthesis.devices import choose_device
from sonosynth.synthesis.paper import cyclegan
from sonosynth.synthesis.refiner_network import CompactRefiner, look_of
from sonosynth.synthesis.weights import load_network
from sonosynth.synthesis.weights_header import Json


def load_refining(path: Path, device_name: str | None) -> Callable[[np.ndarray, int], np.ndarray]:
    """A function from a uint8 polar image and a seed to levels: the square root of grey / 256."""
    device = choose_device(device_name)
    network = load_network(path, "refiner", _build)[0].to(device, memory_format=torch.channels_last)

    @torch.inference_mode()
    def refined_levels(polar: np.ndarray, seed: int) -> np.ndarray:
        image = torch.from_numpy(polar.copy())[None].to(device)
        if isinstance(network, CompactRefiner):
            levels = network.cautiously(levels_of(image), look_of(seed).to(device))
        else:
            levels = levels_of((network(image[:, None] / 127.5 - 1)[:, 0] + 1) * 127.5)
        return levels[0, 0].cpu().numpy()

    return refined_levels


def _build(settings: Json) -> nn.Module:
    return cyclegan.build(settings) if settings["preset"] == "paper" else CompactRefiner()
