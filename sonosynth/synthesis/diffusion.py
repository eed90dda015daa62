"""The diffusion process of both SDM presets (Nichol and Dhariwal 2021): a cosine schedule and a learned variance.

MONAI's DDPM scheduler is not used: it has no variational loss, and with fewer steps it keeps the one-step variances.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from sonosynth.errors import require_within

KL_WEIGHT = 0.001

_COSINE_OFFSET = 0.008
_LARGEST_BETA = 0.999
_HALF_GREY_LEVEL = 1 / 255

Denoiser = Callable[[Tensor, Tensor], Tensor]
"""(noisy images, n timesteps) -> the prediction, followed by as many channels of variance values."""


@dataclass(frozen=True)
class Chain:
    """The coefficients of a chain of noising steps, an entry for each step."""

    signal: Tensor
    """The share of the variance that is still image: alpha-bar."""
    image_weight: Tensor
    noisy_weight: Tensor
    """With `image_weight`, the mean of the step back, given the clean image."""
    least_log_variance: Tensor
    """That of the step back, given the clean image."""
    most_log_variance: Tensor
    """log beta."""

    @classmethod
    def through(cls, signal: Tensor) -> Chain:
        before = torch.cat([signal.new_ones(1), signal[:-1]])
        beta = 1 - signal / before
        variance = beta * (1 - before) / (1 - signal)
        variance[0] = variance[1] if len(signal) > 1 else beta[0]  # it is 0, which has no logarithm
        image_weight = beta * before.sqrt() / (1 - signal)
        return cls(signal, image_weight, (1 - before) * (1 - beta).sqrt() / (1 - signal), variance.log(), beta.log())

    def mean(self, image: Tensor, noisy: Tensor, steps: Tensor) -> Tensor:
        return _at(self.image_weight, steps) * image + _at(self.noisy_weight, steps) * noisy

    def log_variance(self, value: Tensor, steps: Tensor) -> Tensor:
        """From the least at -1 to the most at 1."""
        share = (value + 1) / 2
        return share * _at(self.most_log_variance, steps) + (1 - share) * _at(self.least_log_variance, steps)


class Diffusion:
    """Noising and denoising of images in [-1, 1].

    The paper's network predicts the noise. That says almost nothing about the image at the noisiest steps, so
    a network that is sampled in a few steps predicts the image.
    """

    def __init__(self, steps: int = 1000, predicts: Literal["noise", "image"] = "noise") -> None:
        self.steps = steps
        self.predicts = predicts
        times = torch.linspace(0, 1, steps + 1, dtype=torch.float64)
        level = torch.cos((times + _COSINE_OFFSET) / (1 + _COSINE_OFFSET) * math.pi / 2) ** 2
        self.chain = Chain.through((level[1:] / level[:-1]).clamp(min=1 - _LARGEST_BETA).cumprod(0))

    def add_noise(self, image: Tensor, noise: Tensor, timesteps: Tensor) -> Tensor:
        return _at(self.chain.signal.sqrt(), timesteps) * image + _at((1 - self.chain.signal).sqrt(), timesteps) * noise

    def losses(self, denoiser: Denoiser, image: Tensor, timesteps: Tensor | None = None) -> dict[str, Tensor]:
        """The prediction's squared error and the weighted variational term, by default at random timesteps."""
        if timesteps is None:
            timesteps = torch.randint(self.steps, (len(image),), device=image.device)
        noise = torch.randn_like(image)
        noisy = self.add_noise(image, noise, timesteps)
        prediction, variance_value = denoiser(noisy, timesteps).float().chunk(2, dim=1)
        # Detached, so that the variational term trains the variance alone.
        estimate = self._image_of(prediction.detach(), noisy, timesteps)
        return {
            "mse": torch.nn.functional.mse_loss(prediction, noise if self.predicts == "noise" else image),
            "kl": KL_WEIGHT * self.variational_bits(image, noisy, timesteps, estimate, variance_value).mean(),
        }

    def variational_bits(
        self, image: Tensor, noisy: Tensor, timesteps: Tensor, estimate: Tensor, variance_value: Tensor
    ) -> Tensor:
        """For each pixel, the KL divergence from the true step back; at the last step, the cost of its grey level."""
        mean = self.chain.mean(estimate, noisy, timesteps)
        log_variance = self.chain.log_variance(variance_value, timesteps)
        log_ratio = log_variance - _at(self.chain.least_log_variance, timesteps)
        miss = self.chain.mean(image, noisy, timesteps) - mean
        divergence = (log_ratio + torch.expm1(-log_ratio) + miss**2 * torch.exp(-log_variance)) / 2
        is_last = timesteps.view(-1, 1, 1, 1) == 0
        return torch.where(is_last, -_log_likelihood(image, mean, log_variance), divergence) / math.log(2)

    def timesteps(self, count: int) -> Tensor:
        """`count` evenly spread timesteps, rising to the noisiest."""
        require_within("number of diffusion steps", count, 1, self.steps)
        return torch.linspace(self.steps - 1, 0, count, dtype=torch.float64).round().long().flip(0)

    @torch.no_grad()
    def sample(
        self,
        denoiser: Denoiser,
        start_noise: Tensor,
        steps: int,
        generator: torch.Generator | None = None,
        *,
        stochastic: bool = True,
        on_step: Callable[[int, int], None] | None = None,
    ) -> Tensor:
        """Denoise in `steps` steps, calling `on_step(done, steps)` after each.

        Fresh noise comes from `generator`, which is on the CPU so that a seed means the same on every device.
        Without `stochastic` none is added (DDIM), and the image depends on `start_noise` alone.
        """
        kept = self.timesteps(steps)
        chain = Chain.through(self.chain.signal[kept])
        noisy = start_noise
        for step in reversed(range(steps)):
            here = torch.full((len(noisy),), step, device=noisy.device)
            timesteps = torch.full_like(here, int(kept[step]))
            prediction, variance_value = denoiser(noisy, timesteps).float().chunk(2, dim=1)
            image = self._image_of(prediction, noisy, timesteps).clamp(-1, 1)
            if step == 0:
                noisy = image
            elif stochastic:
                fresh = torch.randn(noisy.shape, generator=generator).to(noisy.device)
                noisy = chain.mean(image, noisy, here) + (chain.log_variance(variance_value, here) / 2).exp() * fresh
            else:
                signal = float(chain.signal[step])
                noise = (noisy - math.sqrt(signal) * image) / math.sqrt(1 - signal)
                noisy = self.add_noise(image, noise, torch.full_like(here, int(kept[step - 1])))
            if on_step:
                on_step(steps - step, steps)
        return noisy

    def _image_of(self, prediction: Tensor, noisy: Tensor, timesteps: Tensor) -> Tensor:
        if self.predicts == "image":
            return prediction
        signal = self.chain.signal
        return _at(signal.rsqrt(), timesteps) * noisy - _at((1 / signal - 1).sqrt(), timesteps) * prediction


def _at(values: Tensor, steps: Tensor) -> Tensor:
    return values.float().to(steps.device)[steps].view(-1, 1, 1, 1)


def _log_likelihood(image: Tensor, mean: Tensor, log_variance: Tensor) -> Tensor:
    """Of each pixel's 8-bit level under a Gaussian. Black and white take in the tails."""
    precision = torch.exp(-log_variance / 2)
    upper = torch.special.ndtr((image - mean + _HALF_GREY_LEVEL) * precision)
    lower = torch.special.ndtr((image - mean - _HALF_GREY_LEVEL) * precision)
    is_white, is_black = image > 1 - _HALF_GREY_LEVEL, image < _HALF_GREY_LEVEL - 1
    return (upper.masked_fill(is_white, 1) - lower.masked_fill(is_black, 0)).clamp(min=1e-12).log()
