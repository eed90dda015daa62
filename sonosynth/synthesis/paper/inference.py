"""Drawing with weights of a `paper` preset."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import numpy as np
import torch

from sonosynth.optional import require
from sonosynth.synthesis.eight_bit import eight_bit
from sonosynth.synthesis.weights import load_network


def load_paper_painter(
    path: str | Path, kind: str, device: torch.device | str, steps: int | None = None
) -> Callable[..., np.ndarray]:
    """`paint(labels, seed=0, on_step=None)`, from a polar map of the 16 classes to a uint8 polar image.

    `kind` is "pix2pix" or "sdm". Only SDM uses `steps` (by default the file's), the seed and `on_step(done, steps)`.
    """
    if kind == "sdm":
        require("monai", "einops", purpose="The paper's SDM")
    network, settings, _ = load_network(path, kind, import_module(f"sonosynth.synthesis.paper.{kind}").build)
    network.to(device, memory_format=torch.channels_last)

    @torch.no_grad()
    def paint(labels: np.ndarray, seed: int = 0, on_step: Callable[[int, int], None] | None = None) -> np.ndarray:
        batch = torch.tensor(np.ascontiguousarray(labels[None]), device=device)
        if kind == "pix2pix":
            return eight_bit(network(batch))[0]
        count = settings["sampling_steps"] if steps is None else steps
        return eight_bit(network.sample(batch, count, torch.Generator().manual_seed(seed % 2**63), on_step))[0]

    return paint
