"""The compact segmenter: the paper's 16 classes from a polar picture."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from sonosynth.images.label_schemes import PAPER_CLASSES

COARSENESS = 4
"""Classes are found on blocks of this many pixels a side, which also averages the speckle away."""


class CompactSegmenter(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (32, 48, 64, 96)) -> None:
        super().__init__()
        self.stem = nn.Sequential(_layer(2, widths[0], kernel=4, stride=2), _layer(widths[0], widths[0]))
        steps = list(pairwise(widths))
        self.downs = nn.ModuleList(nn.Sequential(_layer(a, b, stride=2), _layer(b, b)) for a, b in steps)
        self.bottom = nn.Sequential(*(_layer(widths[-1], widths[-1], dilation=2) for _ in range(2)))
        self.narrowings = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in reversed(steps))
        self.ups = nn.ModuleList(_layer(a, a) for a, _ in reversed(steps))
        self.head = nn.Conv2d(widths[0], len(PAPER_CLASSES), 1)
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        """Logits (n, 16, samples, rays) from greys (n, 1, samples, rays) in [-1, 1]."""
        return functional.interpolate(self.coarse_logits(images), size=images.shape[2:], mode="bilinear")

    def coarse_logits(self, images: Tensor) -> Tensor:
        levels = functional.avg_pool2d(((images + 1) / 2).clamp(min=0).sqrt(), 2)
        rows = torch.linspace(-1, 1, levels.shape[2], device=images.device)[:, None].expand_as(levels)
        features = self.stem(torch.cat([4 * levels - 2, rows], dim=1).contiguous(memory_format=torch.channels_last))
        skips = []
        for down in self.downs:
            skips.append(features)
            features = down(features)
        features = features + self.bottom(features)
        for narrowing, up in zip(self.narrowings, self.ups, strict=True):
            features = up(skips.pop() + functional.interpolate(narrowing(features), scale_factor=2.0))
        return self.head(features).float()


def _layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding=dilation, dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
