"""The compact Pix2Pix generator: fine tissues and noise in, a picture out, in a few milliseconds of one CPU core.

Pictures are handled as levels, the square root of grey / 256, which are linear in decibels.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sonosynth.acoustics.beam import gaussian_weights
from sonosynth.acoustics.display import LIVER_LEVEL, LOG_POWER_PER_LEVEL
from sonosynth.anatomy.tissues import Tissue

TRAITS = ("echo", "mottle", "streaks", "impedance", "glints", "loss")
"""What is learned for each tissue and reaches the picture directly."""
BLOCK = (4, 2)
"""The samples and pairs of rays that one cell of the U-Net stands for: about 2.5 mm each way."""

_CELL = BLOCK[0] * BLOCK[1]
_FINE_PLANES, _COARSE_PLANES, _HEAD_PLANES = 5, 3, 3
_SUMS = 8
_LOBE_COLUMNS = (0.3, 0.9, 2.4, 5.5, 14.0)  # the widths of the blurs across the rays, whose shares are learned
_LOSS_PER_SAMPLE = 0.01
_LAG_SAMPLES = 2  # a surface echoes before the beam is lost in it
_DEEPEST_LOSS = 16.0


class CompactGenerator(nn.Module):
    """A U-Net on blocks of 4 x 4 pixels, which corrects a direct path from the tissues and the noise to the picture.

    Each tissue's learned loss is summed along the ray, and so are features of the U-Net: no convolution could reach
    as deep as a shadow does. Features are held as (n, rows, columns, channels), which a CPU works on fastest.
    """

    def __init__(self, widths: tuple[int, int, int] = (32, 48, 64)) -> None:
        super().__init__()
        fine, middle, coarse = widths
        self.traits = nn.Parameter(torch.zeros(len(Tissue), len(TRAITS)))
        self.lobe_shares = nn.Parameter(-torch.arange(float(len(_LOBE_COLUMNS))))
        self.embeddings = nn.Parameter(0.3 * torch.randn(2, len(Tissue), fine))
        self.stem = Mixing(_FINE_PLANES * _CELL + _COARSE_PLANES, fine)
        self.to_rates, self.from_sums = Mixing(fine, _SUMS), Mixing(_SUMS, fine)
        self.down_middle = Convolution(fine, middle, stride=2)
        self.down_coarse = Convolution(middle, coarse, stride=2)
        self.coarse = Convolution(coarse, coarse)
        self.up_middle, self.middle = Mixing(coarse, middle), Convolution(middle, middle)
        self.up_fine, self.fine = Mixing(middle, fine), Convolution(fine, fine)
        self.widen, self.head = Mixing(fine, 2 * fine), Mixing(2 * fine, _HEAD_PLANES * _CELL)
        for layer in self.children():
            nn.init.kaiming_normal_(layer.weight, a=1.0)
            nn.init.zeros_(layer.bias)
        nn.init.zeros_(self.head.weight)

    def forward(self, tissues: Tensor, fields: Tensor) -> Tensor:
        """Levels (n, 1, samples, rays) from tissues (n, samples, rays) and `conditioning.FIELDS`."""
        return self.with_features(tissues, fields)[0]

    def with_features(self, tissues: Tensor, fields: Tensor) -> tuple[Tensor, Tensor]:
        """The levels, and the U-Net's last features."""
        speckle, noise, glints, jitter, mottle, streaks, coupling = fields[:, :-_COARSE_PLANES].unbind(1)
        place = fields[:, -_COARSE_PLANES:, :: BLOCK[0], :: BLOCK[1]].permute(0, 2, 3, 1)
        step = fields[:, -1, :1, :1]
        with torch.autocast(fields.device.type, enabled=False):
            echo, per_mottle, per_streak, impedance, per_glint, rate = self._traits_of(tissues)
            echo = echo.addcmul_(per_mottle, mottle).addcmul_(per_streak, streaks)
            above, below = _neighbours(echo)
            echo = (above + below).mul_(0.2).add_(echo, alpha=0.6).addcmul_(below - above, jitter, value=0.2)
            above, below = _neighbours(impedance)
            contrast = below - above
            loss = functional.pad(rate, (0, 0, _LAG_SAMPLES, -_LAG_SAMPLES)).cumsum(1).mul_(step)
            loss = _across(loss.clamp(max=_DEEPEST_LOSS), 1.2).sub_(4 * coupling[:, :1].clamp(min=0.01).log())
            planes = torch.stack([echo * 0.4, loss * 0.2, contrast, jitter, mottle], dim=1)
        features = self._u_net(tissues, planes, place, step)
        correction, glare, ghost = unfolded(self.head(features).float(), BLOCK).unbind(1)
        with torch.autocast(fields.device.type, enabled=False):
            power = _exp(echo.add(correction, alpha=3)) * (per_glint * glints).add_(1)
            one_way = loss.clamp(-10, 30).mul_(-0.5).exp_()
            power = power.addcmul_(_exp(3 * glare), contrast * contrast) * one_way
            power = _exp((4 * ghost).sub_(5)).addcmul(power @ self._side_lobes(power.shape[-1]), one_way)
            power = noise.exp().addcmul(power, speckle.exp())
            levels = _across(power.log().div_(LOG_POWER_PER_LEVEL).add_(LIVER_LEVEL), 0.45, 2)
        return levels[:, None], features

    def set_traits(self, table: Tensor) -> None:
        """Give each tissue its `TRAITS`: echoes and losses in natural logarithms of power, and glints as a share."""
        plain, glints, loss = table.split([4, 1, 1], dim=1)
        self.traits.data.copy_(torch.cat([plain, glints.logit(), (loss / _LOSS_PER_SAMPLE).asinh()], dim=1))

    def _traits_of(self, tissues: Tensor) -> tuple[Tensor, ...]:
        """The mean over each pair of rays, by one look-up in a table of pairs."""
        plain, glints, loss = self.traits.T.split([4, 1, 1])
        # Losses differ a hundredfold between liver and bone, so they are learned on a scale that is logarithmic.
        table = torch.cat([plain, glints.sigmoid(), loss.sinh() * _LOSS_PER_SAMPLE]) / 2
        pairs = _pair_numbers(tissues[..., 0::2], tissues[..., 1::2])
        by_pair = (table[:, :, None] + table[:, None]).flatten(1)
        return tuple(trait.index_select(0, pairs.flatten()).view(pairs.shape) for trait in by_pair)

    def _side_lobes(self, columns: int) -> Tensor:
        blurs = torch.from_numpy(_lobe_weights(columns)).to(self.lobe_shares.device)
        return (self.lobe_shares.softmax(0) @ blurs).view(columns, columns)

    def _u_net(self, tissues: Tensor, planes: Tensor, place: Tensor, step: Tensor) -> Tensor:
        pairs = _pair_numbers(tissues[:, 0::4, 1::4], tissues[:, 2::4, 2::4])
        embedded = functional.embedding(pairs, (self.embeddings[0, :, None] + self.embeddings[1]).flatten(0, 1))
        # A strided convolution folds the planes into cells without copying them.
        on_blocks, on_place = self.stem.weight.split([_FINE_PLANES * _CELL, _COARSE_PLANES], dim=1)
        fine = functional.conv2d(planes, on_blocks.unflatten(1, (-1, *BLOCK)), self.stem.bias, BLOCK)
        fine = embedded.add_(fine.permute(0, 2, 3, 1)).add_(functional.linear(place.contiguous(), on_place)).relu_()
        sums = _summed_along_rays(self.to_rates(fine)) * (0.1 * step[..., None])
        fine = self.from_sums(functional.softsign(sums)).add_(fine)
        middle = self.down_middle(fine).relu_()
        coarse = self.down_coarse(middle).relu_()
        coarse = coarse + self.coarse(coarse).relu_()
        middle = self.middle(_plus_doubled(middle, self.up_middle(coarse))).relu_()
        fine = self.fine(_plus_doubled(fine, self.up_fine(middle)))
        return self.widen(fine).relu_()


class Convolution(nn.Conv2d):
    """3 x 3, on features (n, rows, columns, channels)."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__(inputs, outputs, 3, stride, padding=1)
        self.to(memory_format=torch.channels_last)

    def forward(self, features: Tensor) -> Tensor:
        return _convolved(features, self.weight, self.bias, self.stride[0])


class Mixing(nn.Linear):
    """On features (n, rows, columns, channels)."""

    def forward(self, features: Tensor) -> Tensor:
        if _draws_on_cpu(features):
            return _convolved(features, self.weight[..., None, None], self.bias, 1)
        return super().forward(features)


def _convolved(features: Tensor, weight: Tensor, bias: Tensor, stride: int) -> Tensor:
    planes, strides, padding = features.permute(0, 3, 1, 2), (stride, stride), (weight.shape[2] // 2,) * 2
    if _draws_on_cpu(features):
        return torch.mkldnn_convolution(planes, weight, bias, padding, strides, (1, 1), 1).permute(0, 2, 3, 1)
    return functional.conv2d(planes, weight, bias, strides, padding).permute(0, 2, 3, 1)


def _draws_on_cpu(features: Tensor) -> bool:
    """torch keeps one small picture from oneDNN, which is twice as fast on it."""
    return features.is_cpu and torch.is_inference_mode_enabled() and torch.backends.mkldnn.is_available()


def levels_of(image: Tensor) -> Tensor:
    """From uint8 greys (n, samples, rays), which were rounded down, to levels (n, 1, samples, rays)."""
    return ((image[:, None] + 0.5) / 256).sqrt()


def folded(planes: Tensor, block: tuple[int, int]) -> Tensor:
    """From planes (n, k, rows, columns) to a cell for each block, with the block's values as its channels."""
    blocks = planes.unflatten(3, (-1, block[1])).unflatten(2, (-1, block[0]))
    return blocks.permute(0, 2, 4, 1, 3, 5).flatten(3)


def unfolded(cells: Tensor, block: tuple[int, int]) -> Tensor:
    """The inverse of `folded`: a pixel shuffle."""
    return cells.unflatten(3, (-1, *block)).permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)


def _summed_along_rays(cells: Tensor) -> Tensor:
    """As a product, which is three times as fast as `cumsum`."""
    with torch.autocast(cells.device.type, enabled=False):
        before = torch.ones(cells.shape[1], cells.shape[1], device=cells.device).tril_()
        return (before @ cells.float().flatten(2)).view(cells.shape)


def _plus_doubled(features: Tensor, coarser: Tensor) -> Tensor:
    blocks = features.unflatten(2, (-1, 2)).unflatten(1, (-1, 2))
    return (blocks + coarser[:, :, None, :, None]).view(features.shape)


def _pair_numbers(first: Tensor, second: Tensor) -> Tensor:
    return second.long().add_(first, alpha=len(Tissue))


def _neighbours(plane: Tensor) -> tuple[Tensor, Tensor]:
    """The samples above and below each."""
    padded = torch.cat([plane[:, :1], plane, plane[:, -1:]], dim=1)
    return padded[:, :-2], padded[:, 2:]


def _exp(log_power: Tensor) -> Tensor:
    return log_power.clamp_(-20, 12).exp_()


def _across(planes: Tensor, sigma_columns: float, enlargement: int = 1) -> Tensor:
    weights = _blur_weights(planes.shape[-1], sigma_columns, enlargement)
    return planes @ torch.from_numpy(weights).to(planes.device)


@lru_cache(maxsize=4)
def _lobe_weights(columns: int) -> np.ndarray:
    return np.stack([_blur_weights(columns, sigma, 1).ravel() for sigma in _LOBE_COLUMNS])


@lru_cache(maxsize=16)
def _blur_weights(columns: int, sigma_columns: float, enlargement: int) -> np.ndarray:
    targets = (np.arange(columns * enlargement) + 0.5) / enlargement
    return gaussian_weights(np.arange(columns) + 0.5, targets, sigma_columns)
