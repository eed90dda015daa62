"""How the compact networks are trained."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import Subset

from sonosynth.acoustics.tissue_table import PER_DB, column
from sonosynth.anatomy.tissues import LESIONS, Tissue, membership
from sonosynth.images.label_schemes import PAPER_CLASSES
from sonosynth.optional import require
from sonosynth.probe.geometry import Probe
from sonosynth.synthesis.compact import CompactGenerator, levels_of
from sonosynth.synthesis.compact_sdm import LARGEST_DEPARTURE, CompactSdm
from sonosynth.synthesis.compact_segmenter import COARSENESS, CompactSegmenter
from sonosynth.synthesis.shipped import shipped_weights
from sonosynth.synthesis.weights import load_network
from sonosynth.training.dataset import PairedFrames
from sonosynth.training.muon import Muon
from sonosynth.training.task import Batch, Plan, Recipe, Task, side_by_side

T = Tissue

_STRIP_RAYS = 96
_VALIDATION_FRAMES = 192
_ADVERSARIAL_FROM = 0.88  # of the run
_ADVERSARIAL_WEIGHT = 0.001
_SHADOW_LEAN = 0.5  # too bright costs three times what too dark does
_PIXEL_WEIGHTS = 1 + 1.5 * membership(*LESIONS, T.GALLBLADDER) + 10 * membership(T.STONE, T.POLYP)


def recipe(model: str, data: Path) -> Recipe:
    is_segmenter = model == "segmenter"
    strip_rays = None if is_segmenter else _STRIP_RAYS
    training = PairedFrames(data, "train", strip_rays=strip_rays, mirror=True, with_fields=not is_segmenter)
    frames = PairedFrames(data, "val", with_fields=not is_segmenter)
    validation = Subset(frames, range(0, len(frames), max(len(frames) // _VALIDATION_FRAMES, 1)))
    task = SegmenterTask() if is_segmenter else SdmTask() if model == "sdm" else Pix2PixTask()
    task.settings = {"preset": "compact", "probe": training.probe_settings}
    provenance: dict[str, Any] = {
        "training_patients": sorted({record["patient"] for record in training.records}),
        "validation_patients": sorted({record["patient"] for record in frames.records}),
        "training_frames": len(training),
    }
    if isinstance(task, SdmTask):
        provenance["encoder_started_from"] = task.encoder_provenance
    plan = Plan(
        20_000, batch_size=8, schedule="cosine", warm_up=0.01, ema_decay=0.99, validate_every=1000, clip_norm=1.0
    )
    return Recipe(task, training, validation, plan, provenance)


class _Painting(Task):
    def score(self, network: nn.Module, batch: Batch) -> float:
        return float(_weighted_error(network(batch["tissues"], batch["fields"]), batch))

    def picture(self, network: nn.Module, batch: Batch) -> np.ndarray:
        levels = (network(batch["tissues"], batch["fields"]).clamp(0, 1), levels_of(batch["image"]))
        return side_by_side(_shaded(batch["labels"]), *(2 * each**2 - 1 for each in levels))


class Pix2PixTask(_Painting):
    """The noise inputs let L1 alone give a sharp picture, so the conditional PatchGAN joins only to finish it."""

    kind = "pix2pix"

    def __init__(self) -> None:
        require("monai", purpose="Training Pix2Pix")
        from sonosynth.synthesis.patch_gan import patch_discriminator

        self.network = CompactGenerator()
        self.network.set_traits(_first_traits())
        self.helpers = {"discriminator": patch_discriminator(2, width=16, halvings=2)}

    def optimisers(self) -> dict[str, torch.optim.Optimizer]:
        return {
            "generator": Muon(self.network, lr=4e-3, decay=0.02),
            "discriminator": torch.optim.Adam(self.helpers["discriminator"].parameters(), 1e-2, betas=(0.5, 0.99)),
        }

    def losses(self, optimiser: str, batch: Batch) -> dict[str, Tensor]:
        finishing = self.progress >= _ADVERSARIAL_FROM
        if optimiser == "generator":
            self._drawn = self.network(batch["tissues"], batch["fields"])
            terms = {"l1": _weighted_error(self._drawn, batch)}
            if finishing:
                terms["adversarial"] = (
                    _ADVERSARIAL_WEIGHT * functional.softplus(-self._judged(self._drawn, batch)).mean()
                )
            return terms
        if not finishing:
            return {}
        return {
            "real": functional.softplus(-self._judged(levels_of(batch["image"]), batch)).mean(),
            "drawn": functional.softplus(self._judged(self._drawn.detach(), batch)).mean(),
        }

    def _judged(self, levels: Tensor, batch: Batch) -> Tensor:
        echogenicity = _looked_up(column("scatter_db", 1 / 30), batch["tissues"])
        pair = torch.cat([4 * levels - 2, echogenicity], dim=1).contiguous(memory_format=torch.channels_last)
        return self.helpers["discriminator"](pair).float()


class SdmTask(_Painting):
    """The encoder starts from the shipped Pix2Pix, and goes on learning."""

    kind = "sdm"

    def __init__(self) -> None:
        self.network = CompactSdm()
        pix2pix, _, self.encoder_provenance = load_network(
            shipped_weights("pix2pix"), "pix2pix", lambda _: CompactGenerator()
        )
        self.network.encoder.load_state_dict(pix2pix.state_dict())

    def optimisers(self) -> dict[str, torch.optim.Optimizer]:
        return {"sdm": Muon(self.network, lr=2e-3, decay=0.02)}

    def losses(self, optimiser: str, batch: Batch) -> dict[str, Tensor]:  # noqa: ARG002
        return _sdm_losses(self.network, batch)

    def score(self, network: nn.Module, batch: Batch) -> float:
        """The training loss: a sample's error would favour a denoiser that has not yet learned to add anything."""
        return float(sum(_sdm_losses(network, batch).values()))


class SegmenterTask(Task):
    kind = "segmenter"

    def __init__(self) -> None:
        self.network = CompactSegmenter()

    def optimisers(self) -> dict[str, torch.optim.Optimizer]:
        return {"segmenter": Muon(self.network, lr=4e-3, decay=0.1)}

    def losses(self, optimiser: str, batch: Batch) -> dict[str, Tensor]:  # noqa: ARG002
        images, labels = _augmented(batch)
        logits = self.network.coarse_logits(images).contiguous()
        dice = _dice(logits.softmax(1), labels)
        return {"cross entropy": functional.cross_entropy(logits, labels), "dice": 0.5 * (1 - dice)}

    def score(self, network: nn.Module, batch: Batch) -> float:
        found = network.coarse_logits(_centred(batch["image"])).argmax(1)
        labels = batch["labels"][:, COARSENESS // 2 :: COARSENESS, COARSENESS // 2 :: COARSENESS].long()
        return 1 - float(_dice(_one_hot(found), labels))

    def picture(self, network: nn.Module, batch: Batch) -> np.ndarray:
        images = _centred(batch["image"])
        return side_by_side(images, _shaded(network(images).argmax(1)), _shaded(batch["labels"]))


def _first_traits() -> Tensor:
    """`TRAITS` as the ray-caster's table of tissues has them: a start from which even rare tissues are soon learned."""
    loss = column("attenuation_db_cm_mhz", 2 * Probe().frequency_mhz * Probe().step_mm / 10 * PER_DB)
    traits = [
        *(column(name, PER_DB) for name in ("scatter_db", "mottle_db", "streak_db")),
        np.clip(6 * np.log(column("impedance_mrayl") / 1.7), -5, 5),
        np.maximum(column("glints"), 0.01),
        loss - loss[T.LIVER],
    ]
    return torch.tensor(np.column_stack(traits), dtype=torch.float32)


def _sdm_losses(network: CompactSdm, batch: Batch) -> dict[str, Tensor]:
    estimate, features = network.encoder.with_features(batch["tissues"], batch["fields"])
    departure = ((levels_of(batch["image"]) - estimate.detach()) / LARGEST_DEPARTURE).clamp(-1, 1)
    # Or diffusion would learn to light up the shadows that the estimate leans to keep dark.
    departure = departure - _in_shadow(batch["tissues"]) * departure.relu()
    terms = network.diffusion.losses(network.denoiser(estimate.detach(), features), departure)
    return {"l1": _weighted_error(estimate, batch), **terms}


def _weighted_error(levels: Tensor, batch: Batch) -> Tensor:
    """L1, in which lesions and what lies behind stones count for more than their few pixels.

    One plane of labels does not say how much of the beam's thickness a rib stops. A missed shadow misleads more than
    a deep one, so behind bone it costs more to be too bright.
    """
    tissues, error = batch["tissues"], levels.clamp(max=1) - levels_of(batch["image"])
    weights = _looked_up(_PIXEL_WEIGHTS, tissues) + 2 * _behind(tissues == T.STONE)
    return (error.abs() * weights * (1 + _SHADOW_LEAN * _in_shadow(tissues) * error.detach().sign())).mean()


def _in_shadow(tissues: Tensor) -> Tensor:
    obstacles = (tissues == T.BONE) | (tissues == T.STONE)
    return _behind(obstacles) * ~obstacles[:, None]


def _behind(obstacles: Tensor) -> Tensor:
    return obstacles.cumsum(1, dtype=torch.float32).clamp(max=1)[:, None]


def _looked_up(table: np.ndarray, tissues: Tensor) -> Tensor:
    values = torch.as_tensor(table, dtype=torch.float32, device=tissues.device)
    return values.index_select(0, tissues.flatten().int()).view(tissues.shape)[:, None]


def _augmented(batch: Batch) -> tuple[Tensor, Tensor]:
    """Stretched, sheared and shifted, with another gain and contrast: there are few patients to learn from."""
    count, size, device = len(batch["image"]), batch["image"].shape[-1], batch["image"].device

    def uniform(*shape: int) -> Tensor:
        return 2 * torch.rand(count, *shape, device=device) - 1

    with torch.autocast(device.type, enabled=False):
        reach = torch.tensor([[0.25, 0.15, 0.2], [0.1, 0.2, 0.05]], device=device)
        maps = torch.eye(2, 3, device=device) + reach * uniform(2, 3)
        maps[:, 1, 2] += maps[:, 1, 1] - 1  # the skin stays near the top

        def warped(planes: Tensor, side: int) -> Tensor:
            grid = functional.affine_grid(maps, [count, 1, side, side], align_corners=False)
            return functional.grid_sample(planes, grid, "nearest", "reflection", align_corners=False)

        levels = warped(levels_of(batch["image"]), size)
        labels = warped(batch["labels"][:, None].float(), size // COARSENESS)[:, 0].long()
        shading = functional.interpolate(uniform(1, 8, 8), size=size, mode="bilinear")
        levels = 0.5 + (levels - 0.5) * (1 + 0.12 * uniform(1, 1, 1)) + 0.04 * uniform(1, 1, 1) + 0.03 * shading
    return 2 * levels.clamp(0, 1) ** 2 - 1, labels


def _dice(shares: Tensor, labels: Tensor) -> Tensor:
    """Pooled over the batch, and averaged over the classes that it holds."""
    truth = _one_hot(labels)
    areas = truth.sum((0, 2, 3))
    return (2 * (shares * truth).sum((0, 2, 3)) / (shares.sum((0, 2, 3)) + areas + 1))[areas > 0].mean()


def _one_hot(labels: Tensor) -> Tensor:
    return (labels[:, None] == torch.arange(len(PAPER_CLASSES), device=labels.device)[:, None, None]).float()


def _centred(images: Tensor) -> Tensor:
    return images[:, None] / 127.5 - 1


def _shaded(labels: Tensor) -> Tensor:
    return labels[:, None] * (2 / (len(PAPER_CLASSES) - 1)) - 1
