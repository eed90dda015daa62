"""Running the weights of either preset on one frame's inputs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch

from sonosynth.anatomy.tissues import TISSUE_TO_PAPER_CLASS
from sonosynth.synthesis.compact import CompactGenerator, levels_of
from sonosynth.synthesis.compact_sdm import CompactSdm
from sonosynth.synthesis.conditioning import NetworkInputs, with_geometry
from sonosynth.synthesis.devices import choose_device
from sonosynth.synthesis.paper.inference import load_paper_painter
from sonosynth.synthesis.weights import load_network

if TYPE_CHECKING:
    from sonosynth.synthesis.engines import OnStep, Painter


def load_painter(kind: str, preset: str, path: Path, device: str | None) -> Painter:
    return (_paper_painter if preset == "paper" else _compact_painter)(kind, path, choose_device(device))


def _compact_painter(kind: str, path: Path, device: torch.device) -> Painter:
    network = load_network(path, kind, lambda _: CompactSdm() if kind == "sdm" else CompactGenerator())[0].to(device)

    @torch.inference_mode()
    def paint(inputs: NetworkInputs, depth_mm: float, seed: int, on_step: OnStep | None) -> np.ndarray:
        arrays = inputs.tissues.copy(), with_geometry(inputs.noise, depth_mm)
        tissues, fields = (torch.from_numpy(array)[None].to(device) for array in arrays)
        if kind == "sdm":
            levels = network(tissues, fields, torch.Generator().manual_seed(seed % 2**63), on_step=on_step)
        else:
            levels = network(tissues, fields)
        return levels[0, 0].cpu().numpy()

    return paint


def _paper_painter(kind: str, path: Path, device: torch.device) -> Painter:
    paint_labels = load_paper_painter(path, kind, device)

    def paint(inputs: NetworkInputs, _depth_mm: float, seed: int, on_step: OnStep | None) -> np.ndarray:
        image = paint_labels(TISSUE_TO_PAPER_CLASS.take(inputs.tissues), seed, on_step)
        return levels_of(torch.from_numpy(image)[None])[0, 0].numpy()

    return paint
