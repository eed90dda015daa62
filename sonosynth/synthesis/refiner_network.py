"""The compact refiner: a scanner's post-processing, learned, in a form that leaves little room to invent.

It works on levels, the square root of grey / 256, in three steps: new grain, a grey curve and shading. A look, which
is a few numbers in [-1, 1], picks one scanner's way of doing each out of those that it was trained on.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sonosynth.acoustics.beam import gaussian_weights
from sonosynth.probe.geometry import centres

LOOK_SIZE = 8
LARGEST_GRAIN = 0.15
"""In levels: 9 dB."""
DARK_LEVEL = 0.28
"""Grey 20. The curve and the shading brighten nothing below it."""

_FILTERS = 16
_CONTEXT = 32
_CELL = 4  # samples, and pairs of rays, that share their filters' gains
_MARGIN = 4  # pixels of features around the picture, so that no filter meets a border
_GRAIN_SIGMA = 3.0  # pixels: what is coarser is taken out of the grain's change
_MOTTLE_SIGMA = 10.0
_EVENED_MOTTLE = 0.1  # or the liver's own mottle would stand out of a quieter grain as spots
_CAUTIOUS_SHARE = 0.85
_FAINT_LEVEL, _FAINT_SIGMA, _EVENED_FAINT = 0.025, 14.0, 0.25
_SPECKLE = 1 / 16  # about twice the deviation of the liver's levels
_KNOTS = (0.0, DARK_LEVEL, 0.42, 0.56, 0.70, 0.84)
_LEAST_SLOPE, _MOST_SLOPE = 0.7, 1.7
_DEEPEST_SHADE = 0.6
_SHADES = 8


class CompactRefiner(nn.Module):
    """It filters pairs of rays, as wide as a beam, and enlarges only by interpolation, which draws no checkerboard."""

    def __init__(self) -> None:
        super().__init__()
        self.analysis = nn.Parameter(_first_filters())
        self.thresholds = nn.Parameter(torch.zeros(_FILTERS))
        self.mixing = nn.Conv2d(_FILTERS, _FILTERS, 3, padding=2, dilation=2)
        self.synthesis = nn.Parameter(torch.zeros(_FILTERS, 1, 5, 5))
        self.place = nn.Conv2d(3, _FILTERS, 1)
        self.down = nn.Conv2d(_FILTERS, _CONTEXT, 4, stride=2, padding=1)
        self.context = nn.ModuleList(nn.Conv2d(_CONTEXT, _CONTEXT, 3, padding=n, dilation=n) for n in (1, 2))
        self.wide_gains, self.near_gains = nn.Conv2d(_CONTEXT, _FILTERS, 1), nn.Conv2d(_FILTERS, _FILTERS, 1)
        self.look_to_context, self.look_to_gains = nn.Linear(LOOK_SIZE, _CONTEXT), nn.Linear(LOOK_SIZE, _FILTERS)
        self.look_to_slopes, self.look_to_shades = nn.Linear(LOOK_SIZE, len(_KNOTS)), nn.Linear(LOOK_SIZE, _SHADES)
        nn.init.constant_(self.look_to_slopes.bias, -0.85)  # a slope of 1
        nn.init.constant_(self.look_to_slopes.bias[0], 1.5)
        nn.init.constant_(self.look_to_shades.bias, -2.5)
        self.to(memory_format=torch.channels_last)

    def forward(self, levels: Tensor, looks: Tensor) -> Tensor:
        """Levels (n, 1, samples, rays), with a look (n, `LOOK_SIZE`) for each picture."""
        return self.displayed(self.regrained(levels, looks), looks)

    def cautiously(self, levels: Tensor, looks: Tensor) -> Tensor:
        """What a frame gets: less of the new grain, and faint patches evened further.

        Training spends any margin against spots and flicker that it sees on realism, so it does not see this one.
        """
        levels = levels.lerp(self.regrained(levels, looks), _CAUTIOUS_SHARE)
        faint = (smoothed(levels, _GRAIN_SIGMA) - smoothed(levels, _FAINT_SIGMA)).clamp(-_FAINT_LEVEL, _FAINT_LEVEL)
        return self.displayed(levels.sub(faint, alpha=_EVENED_FAINT), looks)

    def regrained(self, levels: Tensor, looks: Tensor) -> Tensor:
        """A bounded change, of which only the fine part is kept. Coarser patches are only evened, by a fixed share."""
        filters = self.analysis - self.analysis.mean((2, 3), keepdim=True)
        above, beside = (size // 2 for size in filters.shape[2:])
        pairs = (levels[..., 0::2] + levels[..., 1::2] - 1) / (2 * _SPECKLE)
        padded = functional.pad(pairs, (_MARGIN + beside,) * 2 + (_MARGIN + above,) * 2, mode="reflect")
        features = functional.conv2d(channels_last(padded), channels_last(filters), self.thresholds).relu_()
        brightness = functional.avg_pool2d(padded[..., above:-above, beside:-beside], _CELL) / 4
        gains = self._gains(functional.avg_pool2d(features, _CELL), brightness, looks)
        features = functional.interpolate(gains, scale_factor=_CELL, mode="bilinear").to(features.dtype).mul_(features)
        parts = functional.conv2d(self.mixing(features).add_(features).relu_(), self.synthesis, groups=_FILTERS)
        with torch.autocast(levels.device.type, enabled=False):
            summed = parts.permute(0, 2, 3, 1).float() @ levels.new_full((_FILTERS,), 0.15 * _SPECKLE / LARGEST_GRAIN)
            spare = _MARGIN - self.synthesis.shape[2] // 2
            change = summed[:, None, spare:-spare, spare:-spare].tanh() @ _to_rays(pairs.shape[3], levels.device)
            change = change.mul(LARGEST_GRAIN)
            coarse = smoothed(change.add(levels, alpha=_EVENED_MOTTLE), _GRAIN_SIGMA)
            return (levels + change).sub_(coarse).add_(smoothed(levels, _MOTTLE_SIGMA), alpha=_EVENED_MOTTLE)

    def displayed(self, levels: Tensor, looks: Tensor) -> Tensor:
        """A rising curve through black, then shading that has one broad peak and can only darken."""
        with torch.autocast(levels.device.type, enabled=False):
            shares = self.look_to_slopes(looks).sigmoid()
            slopes = _LEAST_SLOPE + torch.cat(
                [(1 - _LEAST_SLOPE) * shares[:, :1], (_MOST_SLOPE - _LEAST_SLOPE) * shares[:, 1:]], dim=1
            )
            bends = slopes.diff(dim=1, prepend=torch.zeros_like(slopes[:, :1]))[..., None, None, None].unbind(1)
            curved = torch.zeros_like(levels)
            for bend, knot in zip(bends, _KNOTS, strict=True):
                curved.addcmul_(bend, (levels - knot).relu_())
            by_depth, by_ray = functional.softplus(2 * self.look_to_shades(looks)).chunk(2, dim=1)
            down, across = (
                (-weights @ _slopes_to_the_ends(size, levels.device)).exp()
                for weights, size in zip((by_depth, by_ray), levels.shape[2:], strict=True)
            )
            lit = (1 - _DEEPEST_SHADE) * down[:, None, :, None] * across[:, None, None]
            return curved * lit.add_(_DEEPEST_SHADE)

    def _gains(self, activity: Tensor, brightness: Tensor, looks: Tensor) -> Tensor:
        """From 0 to 2 for each filter and cell, by the texture and brightness around it, its place and the look."""
        rows, columns = activity.shape[2:]
        depth = torch.linspace(-2, 2, rows, device=looks.device)[:, None].expand_as(brightness)
        edge = torch.linspace(-1.4, 1.4, columns, device=looks.device).square().expand_as(brightness)
        cells = 2 * activity.log1p() + self.place(channels_last(torch.cat([brightness, depth, edge], dim=1)))
        context = (self.down(cells) + self.look_to_context(looks)[..., None, None]).relu()
        for layer in self.context:
            context = context + layer(context).relu()
        wide = self.wide_gains(context) + 2 * self.look_to_gains(looks)[..., None, None]
        return 2 * (functional.interpolate(wide, scale_factor=2, mode="bilinear") + self.near_gains(cells)).sigmoid()


def look_of(seed: int) -> Tensor:
    """(1, `LOOK_SIZE`). Seed 0, the default, has the middle look."""
    if seed == 0:
        return torch.zeros(1, LOOK_SIZE)
    return torch.from_numpy(np.random.default_rng([seed, 6]).uniform(-1, 1, (1, LOOK_SIZE))).float()


def smoothed(planes: Tensor, sigma: float) -> Tensor:
    """A Gaussian blur of square planes, in pixels, by way of a smaller picture."""
    down, up = _blur_matrices(planes.shape[-1], sigma, planes.device)
    with torch.autocast(planes.device.type, enabled=False):
        return up.T @ (down.T @ (planes.float() @ down)) @ up


@lru_cache(maxsize=32)
@torch.inference_mode(False)  # training may use what a frame left in the cache
def _blur_matrices(size: int, sigma: float, device: torch.device) -> tuple[Tensor, Tensor]:
    fine, coarse = centres(size) * size, centres(min(round(size / sigma), size)) * size
    down, up = gaussian_weights(fine, coarse, sigma / 2**0.5), gaussian_weights(coarse, fine, sigma / 2**0.5)
    return torch.from_numpy(down).to(device), torch.from_numpy(up).to(device)


@lru_cache(maxsize=4)
@torch.inference_mode(False)
def _slopes_to_the_ends(size: int, device: torch.device) -> Tensor:
    """Convex curves, so that no sum of them has a dark band in its middle."""
    place = torch.linspace(0, 1, size, device=device)
    return torch.stack([place**2, 3 * place**10, (1 - place) ** 2, 3 * (1 - place) ** 10])


@lru_cache(maxsize=4)
@torch.inference_mode(False)
def _to_rays(pairs: int, device: torch.device) -> Tensor:
    identity = torch.eye(pairs, device=device)[None, None]
    return functional.interpolate(identity, (pairs, 2 * pairs), mode="bicubic")[0, 0]


def channels_last(planes: Tensor) -> Tensor:
    """Unlike `contiguous`, this also marks a single channel, which makes a convolution answer in the same order."""
    return torch.empty_like(planes, memory_format=torch.channels_last).copy_(planes)


def _first_filters() -> Tensor:
    """Pairs of opposite sign, which together pass a linear filter through the rectifier."""
    rows, columns = torch.arange(-3.0, 4)[:, None], torch.arange(-2.0, 3)
    widths = torch.linspace(0.4, 2.0, _FILTERS // 2)[:, None, None, None]
    windows = (-(rows**2 + (columns / 0.75) ** 2) / (2 * widths**2)).exp()
    filters = windows * torch.randn(windows.shape)
    filters[::2] = windows[::2]
    filters = 0.8 * filters / filters.square().sum((2, 3), keepdim=True).sqrt()
    return torch.cat([filters, -filters])
