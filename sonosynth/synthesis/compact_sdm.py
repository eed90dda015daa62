"""The compact semantic diffusion model.

The label map is encoded once, by a `CompactGenerator`. Diffusion then draws how the picture departs from that
encoder's estimate, with a small denoiser whose features the encoder scales and shifts pixel by pixel, as in SPADE.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from sonosynth.synthesis.compact import CompactGenerator, Convolution, folded, unfolded
from sonosynth.synthesis.diffusion import Diffusion

SAMPLING_STEPS = 8
LARGEST_DEPARTURE = 0.25
"""In levels: what diffusion sees as 1."""

_BLOCK = (4, 4)  # samples and rays
_CELL = _BLOCK[0] * _BLOCK[1]
_USUAL_DEPARTURE = 0.1  # of the largest


class CompactSdm(nn.Module):
    def __init__(self, widths: tuple[int, int, int] = (32, 48, 64), blocks: int = 2) -> None:
        super().__init__()
        width = 48
        self.diffusion = Diffusion(predicts="image")
        self.encoder = CompactGenerator(widths)
        self.stem = nn.Linear(2 * _CELL, width)
        self.time = nn.Sequential(nn.Linear(2, 64), nn.SiLU(), nn.Linear(64, 2 * width * blocks))
        self.modulations = nn.ModuleList(nn.Linear(2 * widths[0], 2 * width) for _ in range(blocks))
        self.blocks = nn.ModuleList(Convolution(width, width) for _ in range(blocks))
        self.head = nn.Linear(width, 2 * _CELL)
        for layer in (*self.modulations, self.head):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(
        self,
        tissues: Tensor,
        fields: Tensor,
        generator: torch.Generator | None = None,
        steps: int = SAMPLING_STEPS,
        on_step: Callable[[int, int], None] | None = None,
    ) -> Tensor:
        """Sampled levels (n, 1, samples, rays)."""
        estimate, features = self.encoder.with_features(tissues, fields)
        start = torch.randn(estimate.shape, generator=generator).to(estimate.device)
        denoiser = self.denoiser(estimate, features)
        departure = self.diffusion.sample(denoiser, start, steps, generator, stochastic=False, on_step=on_step)
        return estimate + LARGEST_DEPARTURE * departure

    def denoiser(self, estimate: Tensor, features: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
        """For `Diffusion`: predicts the clean departure and the variance value."""
        return partial(self._denoise, estimate, [modulation(features) for modulation in self.modulations])

    def _denoise(self, estimate: Tensor, modulations: list[Tensor], noisy: Tensor, timesteps: Tensor) -> Tensor:
        signal = self.diffusion.chain.signal.float().to(noisy.device)[timesteps].view(-1, 1, 1, 1)
        spread = (signal * _USUAL_DEPARTURE**2 + 1 - signal).sqrt()
        # The best linear guess is built in, so the layers learn only what is left of it, at unit scale.
        kept, left = signal.sqrt() * _USUAL_DEPARTURE / spread, (1 - signal).sqrt() / spread
        scaled = noisy / spread
        by_time = self.time(torch.cat([kept, left], dim=1).flatten(1))[:, None, None].chunk(len(self.blocks), dim=3)
        inputs = torch.cat([scaled * kept.sqrt(), 4 * estimate - 2], dim=1)
        features = self.stem(folded(inputs, _BLOCK))
        for block, by_labels, by_step in zip(self.blocks, modulations, by_time, strict=True):
            scale, shift = (by_labels + by_step).chunk(2, dim=3)
            features = features + block(functional.silu(features * (1 + scale) + shift))
        rest, variance_value = unfolded(self.head(features).float(), _BLOCK).chunk(2, dim=1)
        return torch.cat([_USUAL_DEPARTURE * (kept * scaled + left * rest), variance_value], dim=1)
