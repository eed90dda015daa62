"""The losses and schedules of the `paper` presets. Needs MONAI."""

from __future__ import annotations

import math
from abc import abstractmethod
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from monai.metrics import compute_dice
from torch import Tensor, nn
from torch.nn import functional

from sonosynth.evaluation.perceptual import lpips_distances
from sonosynth.images.label_schemes import PAPER_CLASSES
from sonosynth.synthesis.eight_bit import eight_bit
from sonosynth.synthesis.paper import pix2pix, sdm, segmenter
from sonosynth.synthesis.patch_gan import patch_discriminator
from sonosynth.training.dataset import PairedFrames
from sonosynth.training.task import Batch, Plan, Recipe, Task, side_by_side

L1_WEIGHT = 100
VALIDATION_SAMPLING_STEPS = 250
"""The fewest that the paper tried."""


def recipe(model: str, data: str | Path) -> Recipe:
    training, validation = PairedFrames(data, "train", mirror=model == "pix2pix"), PairedFrames(data, "val")
    settings = {"probe": training.probe_settings}
    task: Task
    if model == "pix2pix":
        epoch = math.ceil(len(training) / 64)
        task, plan = Pix2PixTask(settings), Plan(2000 * epoch, 64, ema_decay=0, validate_every=20 * epoch)
    elif model == "sdm":
        task, plan = SdmTask(settings), Plan(460_000, 12, ema_decay=0.9999, validate_every=10_000)
    else:
        epoch = math.ceil(len(training) / 16)
        task = SegmenterTask(settings)
        plan = Plan(150 * epoch, 16, ema_decay=0, validate_every=epoch, schedule="plateau", patience=20)
    if isinstance(task, _PaintingTask):  # so that absent LPIPS weights stop the run now, not at its first validation
        lpips_distances([], validation[0]["image"])
    patients = sorted({record["patient"] for record in training.records})
    return Recipe(task, training, validation, plan, {"patients": patients, "frames": len(training)})


class _PaintingTask(Task):
    """The paper chooses the checkpoints of both its generators by LPIPS."""

    @abstractmethod
    def paint(self, network: nn.Module, labels: Tensor) -> Tensor: ...

    def score(self, network: nn.Module, batch: Batch) -> float:
        pairs = zip(eight_bit(self.paint(network, batch["labels"])), batch["image"].cpu().numpy(), strict=True)
        return fmean(lpips_distances([painted], wanted)[0] for painted, wanted in pairs)

    def picture(self, network: nn.Module, batch: Batch) -> np.ndarray:
        return side_by_side(_shown(batch["labels"]), _image(batch), self.paint(network, batch["labels"]))


class Pix2PixTask(_PaintingTask):
    kind = "pix2pix"

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = pix2pix.SETTINGS | settings
        self.network = pix2pix.build(self.settings)
        self.helpers = {"discriminator": patch_discriminator(in_channels=1 + 3)}

    def optimisers(self) -> dict[str, torch.optim.Optimizer]:
        networks = {"discriminator": self.helpers["discriminator"], "generator": self.network}
        return {name: torch.optim.Adam(each.parameters(), 2e-4, (0.9, 0.999)) for name, each in networks.items()}

    def losses(self, optimiser: str, batch: Batch) -> dict[str, Tensor]:
        labels, wanted = batch["labels"], _image(batch).expand(-1, 3, -1, -1)
        if optimiser == "discriminator":
            self._painted = self.network(labels)
            return {
                "real": self._judged(labels, wanted, real=True) / 2,
                "fake": self._judged(labels, self._painted.detach(), real=False) / 2,
            }
        return {
            "gan": self._judged(labels, self._painted, real=True),
            "l1": L1_WEIGHT * functional.l1_loss(self._painted.float(), wanted),
        }

    def paint(self, network: nn.Module, labels: Tensor) -> Tensor:
        return network(labels)

    def _judged(self, labels: Tensor, pictures: Tensor, *, real: bool) -> Tensor:
        logits = self.helpers["discriminator"](torch.cat([labels[:, None].float(), pictures.float()], dim=1)).float()
        return functional.binary_cross_entropy_with_logits(logits, torch.full_like(logits, real))


class SdmTask(_PaintingTask):
    kind = "sdm"

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = sdm.SETTINGS | settings
        self.network = sdm.build(self.settings)

    def optimisers(self) -> dict[str, torch.optim.Optimizer]:
        return {"denoiser": torch.optim.Adam(self.network.parameters(), 1e-4)}

    def losses(self, _optimiser: str, batch: Batch) -> dict[str, Tensor]:
        small = functional.interpolate(_image(batch), self.network.size, mode="area")
        denoiser = self.network.denoiser(batch["labels"])
        return self.network.diffusion.losses(denoiser, small.expand(-1, sdm.IMAGE_CHANNELS, -1, -1))

    def paint(self, network: nn.Module, labels: Tensor) -> Tensor:
        return network.sample(labels, VALIDATION_SAMPLING_STEPS)


class SegmenterTask(Task):
    kind = "segmenter"

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = segmenter.SETTINGS | settings
        self.network = segmenter.build(self.settings)

    def optimisers(self) -> dict[str, torch.optim.Optimizer]:
        return {"segmenter": torch.optim.Adam(self.network.parameters(), 1e-4)}

    def losses(self, _optimiser: str, batch: Batch) -> dict[str, Tensor]:
        return {"cross_entropy": functional.cross_entropy(self.network(_image(batch)), batch["labels"].long())}

    def score(self, network: nn.Module, batch: Batch) -> float:
        """One less the mean Dice coefficient of the classes that each picture's labels hold."""
        found, wanted = (
            functional.one_hot(classes.long(), len(PAPER_CLASSES)).movedim(-1, 1).bool()
            for classes in (network(_image(batch)).argmax(1), batch["labels"])
        )
        return 1 - compute_dice(found, wanted).nanmean(1).mean().item()

    def picture(self, network: nn.Module, batch: Batch) -> np.ndarray:
        return side_by_side(_image(batch), _shown(batch["labels"]), _shown(network(_image(batch)).argmax(1)))


def _image(batch: Batch) -> Tensor:
    return batch["image"][:, None] / 127.5 - 1


def _shown(classes: Tensor) -> Tensor:
    return classes[:, None] / (len(PAPER_CLASSES) - 1) * 2 - 1
