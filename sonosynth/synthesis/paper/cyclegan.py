"""The generator of the paper's SG-CycleGAN. Plain torch, so that it can run inside Slicer."""

from __future__ import annotations

from typing import Any

from torch import nn

from sonosynth.synthesis.paper.u_net import UNet, start_as_published

SETTINGS = {"preset": "paper", "widths": [64, 128, 256, 512, 512, 512, 512, 512]}


class Generator(UNet):
    """A U-Net on grey pictures in [-1, 1], which enlarges by nearest neighbour and a 3 x 3 convolution."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        outer, *inner, innermost = (
            nn.Conv2d(before, width, 4, stride=2, padding=1)
            for before, width in zip([1, *widths[:-1]], widths, strict=True)
        )
        # The innermost features are one pixel, which has no deviation to normalise by.
        self.encoder = nn.ModuleList(
            [
                outer,
                *(nn.Sequential(nn.LeakyReLU(0.2), each, nn.InstanceNorm2d(each.out_channels)) for each in inner),
                nn.Sequential(nn.LeakyReLU(0.2), innermost),
            ]
        )
        skips = widths[-2::-1]
        self.decoder = nn.ModuleList(
            nn.Sequential(*_enlargement(before, width), nn.InstanceNorm2d(width))
            for before, width in zip([widths[-1], *(2 * skip for skip in skips[:-1])], skips, strict=True)
        )
        self.output = nn.Sequential(*_enlargement(2 * widths[0], 1), nn.Tanh())
        start_as_published(self)


def build(settings: dict[str, Any]) -> Generator:
    return Generator(settings["widths"])


def _enlargement(before: int, after: int) -> tuple[nn.Module, ...]:
    return nn.ReLU(), nn.Upsample(scale_factor=2), nn.Conv2d(before, after, 3, padding=1, padding_mode="reflect")
