"""The paper's semantic diffusion model: an ADM U-Net whose middle and decoder take the labels through SPADE.

The attention and the time embedding are MONAI's. Its SPADE U-Net is another network than the paper's: it adds the time
step where the paper scales and shifts by it, has no SPADE in the middle, and instance-normalises SPADE's scale and
shift, which erases them where one class fills the picture.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from monai.networks.blocks import SpatialAttentionBlock
from monai.networks.nets.diffusion_model_unet import get_timestep_embedding, zero_module
from torch import Tensor, nn
from torch.nn import functional

from sonosynth.images.label_schemes import PAPER_CLASSES
from sonosynth.synthesis.diffusion import Denoiser, Diffusion

SETTINGS = {
    "preset": "paper",
    "size": 128,
    "widths": [64, 64, 128, 192, 256],
    "attention": [False, False, True, True, True],
    "blocks": 2,
    "sampling_steps": 750,
}
IMAGE_CHANNELS = 3

_GROUPS = 32
_HEAD_CHANNELS = 64
_SPADE_CHANNELS = 128


class Norm(nn.Module):
    """Group normalisation. With `spade`, its scale and shift come from the labels at each pixel (Park et al. 2019)."""

    def __init__(self, width: int, spade: bool) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(_GROUPS, width, affine=not spade)
        self.spade = (
            nn.Sequential(
                _convolution(len(PAPER_CLASSES), _SPADE_CHANNELS), nn.ReLU(), _convolution(_SPADE_CHANNELS, 2 * width)
            )
            if spade
            else None
        )

    def forward(self, features: Tensor, one_hot: Tensor) -> Tensor:
        if self.spade is None:
            return self.norm(features)
        return _modulated(self.norm(features), self.spade(functional.interpolate(one_hot, features.shape[2:])))


class Block(nn.Module):
    """A residual block, which may halve or double the size, and may end in self-attention."""

    def __init__(
        self,
        before: int,
        after: int,
        time_width: int,
        *,
        spade: bool,
        attention: bool = False,
        resize: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.first_norm, self.first = Norm(before, spade), _convolution(before, after)
        self.second_norm, self.second = Norm(after, spade), zero_module(_convolution(after, after))
        self.time = nn.Sequential(nn.SiLU(), nn.Linear(time_width, 2 * after))
        self.resize = resize or nn.Identity()
        self.shortcut = nn.Identity() if before == after else nn.Conv2d(before, after, 1)
        self.attention = (
            SpatialAttentionBlock(2, after, _HEAD_CHANNELS, _GROUPS, use_flash_attention=True)
            if attention
            else nn.Identity()
        )

    def forward(self, features: Tensor, time: Tensor, one_hot: Tensor) -> Tensor:
        change = self.first(self.resize(functional.silu(self.first_norm(features, one_hot))))
        change = _modulated(self.second_norm(change, one_hot), self.time(time)[..., None, None])
        return self.attention(self.shortcut(self.resize(features)) + self.second(functional.silu(change)))


class SemanticDiffusionModel(nn.Module):
    def __init__(self, size: int, widths: list[int], attention: list[bool], blocks: int) -> None:
        super().__init__()
        self.size, self.diffusion = size, Diffusion()
        width, time_width = widths[0], 4 * widths[0]
        plain, labelled = (partial(Block, time_width=time_width, spade=spade) for spade in (False, True))
        self.time = nn.Sequential(nn.Linear(width, time_width), nn.SiLU(), nn.Linear(time_width, time_width))
        self.input = _convolution(IMAGE_CHANNELS, width)

        self.encoder, skips = nn.ModuleList(), [width]
        for level, (after, attends) in enumerate(zip(widths, attention, strict=True)):
            if level:
                self.encoder.append(plain(width, width, resize=nn.AvgPool2d(2)))
                skips.append(width)
            for _ in range(blocks):
                self.encoder.append(plain(width, after, attention=attends))
                skips.append(width := after)
        self.middle = nn.ModuleList([labelled(width, width, attention=True), labelled(width, width)])

        self.decoder = nn.ModuleList()
        """A list of blocks for each skip connection."""
        for level in reversed(range(len(widths))):
            for _ in range(blocks + 1):
                stage = [labelled(width + skips.pop(), widths[level], attention=attention[level])]
                self.decoder.append(nn.ModuleList(stage))
                width = widths[level]
            if level:
                self.decoder[-1].append(labelled(width, width, resize=nn.Upsample(scale_factor=2)))
        self.output = nn.Sequential(
            nn.GroupNorm(_GROUPS, width), nn.SiLU(), zero_module(_convolution(width, 2 * IMAGE_CHANNELS))
        )

    def forward(self, noisy: Tensor, timesteps: Tensor, one_hot: Tensor) -> Tensor:
        """The noise and the variance values."""
        time = self.time(get_timestep_embedding(timesteps, self.input.out_channels))
        skips = [features := self.input(noisy)]
        for block in self.encoder:
            skips.append(features := block(features, time, one_hot))
        for block in self.middle:
            features = block(features, time, one_hot)
        for stage in self.decoder:
            features = torch.cat([features, skips.pop()], dim=1)
            for block in stage:
                features = block(features, time, one_hot)
        return self.output(features)

    def denoiser(self, labels: Tensor) -> Denoiser:
        """For class numbers (n x rows x columns) of any size."""
        small = functional.interpolate(labels[:, None].float(), self.size, mode="nearest-exact")[:, 0].long()
        return partial(self.forward, one_hot=functional.one_hot(small, len(PAPER_CLASSES)).movedim(-1, 1).float())

    def sample(
        self,
        labels: Tensor,
        steps: int,
        generator: torch.Generator | None = None,
        on_step: Callable[[int, int], None] | None = None,
    ) -> Tensor:
        """Pictures in [-1, 1], drawn at the network's size and enlarged to that of the labels."""
        noise = torch.randn(len(labels), IMAGE_CHANNELS, self.size, self.size, generator=generator).to(labels.device)
        small = self.diffusion.sample(self.denoiser(labels), noise, steps, generator, on_step=on_step)
        return functional.interpolate(small, labels.shape[1:], mode="bilinear")


def build(settings: dict[str, Any]) -> SemanticDiffusionModel:
    return SemanticDiffusionModel(settings["size"], settings["widths"], settings["attention"], settings["blocks"])


def _convolution(before: int, after: int) -> nn.Conv2d:
    return nn.Conv2d(before, after, 3, padding=1)


def _modulated(features: Tensor, scale_and_shift: Tensor) -> Tensor:
    scale, shift = scale_and_shift.chunk(2, dim=1)
    return features * (1 + scale) + shift
