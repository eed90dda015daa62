"""The losses and schedules of the pseudo-CT networks. Needs MONAI."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sonosynth.errors import InputError
from sonosynth.optional import require
from sonosynth.pseudoct.model_description import KIND, PRESETS
from sonosynth.pseudoct.pair_files import list_pairs
from sonosynth.training.muon import Muon
from sonosynth.training.pseudoct_data import Pairs, geometry_of
from sonosynth.training.task import Batch, Plan, Recipe, Task, side_by_side

PIXEL_WEIGHT, ADVERSARIAL_WEIGHT = 50, 5
PAPER_EPOCHS = 50

_STAND_IN_VALIDATION_PAIRS = 4


def recipe(preset: str, data: str | Path, transformer: bool = True) -> Recipe:
    """A set with no validation pair is watched on a few training pairs. Test pairs are never read."""
    require("monai", purpose="Training pseudo-CT")
    records = list_pairs(data)
    training, validation = ([record for record in records if record.split == split] for split in ("train", "val"))
    if not training:
        raise InputError(f"{data} holds no training pair: add pairs whose split is train, or that have no split.")
    settings = {"preset": preset, **PRESETS[preset], **geometry_of(training, PRESETS[preset]["shape_kji"])}
    if not transformer:
        settings["transformer"] = None
    task: Task
    if preset == "paper":
        task, plan = (
            PaperTask(settings),
            Plan(PAPER_EPOCHS * len(training), 1, ema_decay=0, validate_every=len(training)),
        )
    else:
        task = CompactTask(settings)
        plan = Plan(1000, 4, schedule="cosine", warm_up=0.03, ema_decay=0.98, validate_every=200, clip_norm=1.0)
    simulated = sum(record.simulated for record in training)
    provenance = {
        "patients": sorted({record.patient for record in training}),
        "simulated_pairs": simulated,
        "real_pairs": len(training) - simulated,
        "validated_on": "val" if validation else "train",
    }
    watched = Pairs(validation or training[:_STAND_IN_VALIDATION_PAIRS], settings, augment=False)
    return Recipe(task, Pairs(training, settings, augment=preset != "paper"), watched, plan, provenance)


class _PseudoCtTask(Task):
    kind = KIND

    def __init__(self, settings: dict[str, Any]) -> None:
        from sonosynth.pseudoct.network import ResUNet3D

        self.settings, self.network = settings, ResUNet3D(settings)

    def score(self, network: nn.Module, batch: Batch) -> float:
        """Minus the mean PSNR inside the field of view."""
        greys, seen, wanted = _unpacked(batch)
        return 10 * _mean_inside((network(greys, seen) - wanted) ** 2, seen).clamp(min=1e-9).log10().mean().item()

    def picture(self, network: nn.Module, batch: Batch) -> np.ndarray:
        greys, seen, wanted = _unpacked(batch)
        middle = greys.shape[1] // 2
        return side_by_side(*(2 * each[:, middle, None] - 1 for each in (greys, network(greys, seen) * seen, wanted)))


class PaperTask(_PseudoCtTask):
    def __init__(self, settings: dict[str, Any]) -> None:
        from sonosynth.synthesis.patch_gan import patch_discriminator

        super().__init__(settings)
        self.helpers = {"discriminator": patch_discriminator(in_channels=2, width=settings["widths"][0], axes=3)}

    def optimisers(self) -> dict[str, torch.optim.Optimizer]:
        networks = {"discriminator": self.helpers["discriminator"], "generator": self.network}
        return {name: torch.optim.Adam(each.parameters(), 1e-4, (0.5, 0.999)) for name, each in networks.items()}

    def losses(self, optimiser: str, batch: Batch) -> dict[str, Tensor]:
        greys, seen, wanted = _unpacked(batch)
        if optimiser == "discriminator":
            self._made = self.network(greys, seen) * seen
            return {
                "real": self._judged(greys, wanted, real=True) / 2,
                "fake": self._judged(greys, self._made.detach(), real=False) / 2,
            }
        return {
            "gan": ADVERSARIAL_WEIGHT * self._judged(greys, self._made, real=True),
            "l1": PIXEL_WEIGHT * functional.l1_loss(2 * self._made - 1, 2 * wanted - 1),
        }

    def _judged(self, greys: Tensor, ct: Tensor, *, real: bool) -> Tensor:
        logits = self.helpers["discriminator"](2 * torch.stack([greys, ct], dim=1) - 1).float()
        return functional.binary_cross_entropy_with_logits(logits, torch.full_like(logits, real))


class CompactTask(_PseudoCtTask):
    """No adversary: where the echoes do not show what is there, a blur is more honest than an invention."""

    def optimisers(self) -> dict[str, torch.optim.Optimizer]:
        return {"generator": Muon(self.network, 4e-3, decay=0.1)}

    def losses(self, _optimiser: str, batch: Batch) -> dict[str, Tensor]:
        greys, seen, wanted = _unpacked(batch)
        errors = self.network(_as_another_scanner(greys), seen) - wanted
        return {"rmse": (_mean_inside(errors**2, seen) + 1e-6).sqrt().mean()}


def _unpacked(batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
    """The greys, the field of view and the CT."""
    us, ct = batch["volumes"].float().unbind(1)
    return (us - 1).clamp(min=0) / 254, us > 0, ct / 255


def _mean_inside(values: Tensor, seen: Tensor) -> Tensor:
    return (values * seen).sum((1, 2, 3)) / seen.sum((1, 2, 3)).clamp(min=1)


def _as_another_scanner(greys: Tensor) -> Tensor:
    """Another smoothing, grey map, uneven gain and noise for each volume."""
    count, device = len(greys), greys.device
    smoothing, gamma, gain, noise = torch.randn(4, count, 1, 1, 1, device=device)
    smooth = functional.avg_pool3d(greys[:, None], 3, 1, 1)[:, 0].float()
    greys = greys.lerp(smooth, (0.1 + 0.3 * smoothing).clamp(-0.3, 0.8)).clamp(min=0) ** (0.18 * gamma).exp()
    uneven = functional.interpolate(torch.randn(count, 1, 3, 3, 3, device=device), greys.shape[1:], mode="trilinear")
    grain = (0.06 * noise).clamp(min=0) * torch.randn_like(greys)
    return (greys * (0.12 * gain + 0.07 * uneven[:, 0].float() + grain).exp()).clamp(max=1)
