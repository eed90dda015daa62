"""The paper's Pix2Pix generator. Plain torch, so that it can run inside Slicer."""

from __future__ import annotations

from typing import Any

from torch import Tensor, nn

from sonosynth.synthesis.paper.u_net import UNet, start_as_published

SETTINGS = {"preset": "paper", "widths": [64, 128, 256, 512, 512, 512, 512]}


class Generator(UNet):
    """A U-Net from class numbers (n x rows x columns), in one channel as the authors gave them, to three in [-1, 1]."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(
            nn.Sequential(_convolution(before, width, 4, stride=2), nn.BatchNorm2d(width), nn.LeakyReLU(0.2))
            for before, width in zip([1, *widths[:-1]], widths, strict=True)
        )
        skips = widths[-2::-1]
        self.decoder = nn.ModuleList(
            nn.Sequential(nn.Upsample(scale_factor=2), _convolution(before, width, 3), nn.BatchNorm2d(width), nn.ReLU())
            for before, width in zip([widths[-1], *(2 * skip for skip in skips[:-1])], skips, strict=True)
        )
        self.output = nn.Sequential(
            nn.Upsample(scale_factor=2), _convolution(2 * widths[0], 3, 3, bias=True), nn.Tanh()
        )
        start_as_published(self)

    def forward(self, labels: Tensor) -> Tensor:
        return super().forward(labels[:, None].float())


def build(settings: dict[str, Any]) -> Generator:
    return Generator(settings["widths"])


def _convolution(before: int, after: int, size: int, stride: int = 1, bias: bool = False) -> nn.Conv2d:
    return nn.Conv2d(before, after, size, stride, padding=1, padding_mode="reflect", bias=bias)
