"""BT-ResUNet3D (Sachan and Mahto, arXiv 2605.04856): a residual 3D U-Net with a transformer at its bottleneck.

The paper's text gives the base width and the transformer's size. The rest is ours. Needs MONAI.
"""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import torch
from monai.networks.blocks import UnetResBlock, UnetrUpBlock
from torch import Tensor, nn
from torch.nn import functional

_FLOOR = 0.2  # the darkest echo, so that a shadow differs from what lies outside the field of view


class BottleneckTransformer(nn.Module):
    """Attention between all voxels of a feature map, added back to it."""

    def __init__(self, channels: int, width: int, layers: int, heads: int, expansion: int) -> None:
        super().__init__()
        self.project = nn.Conv3d(channels, width, 1)
        # A depthwise convolution tells the tokens where they lie (Chu et al. 2021), in a volume of any size.
        self.position = nn.Conv3d(width, width, 3, padding=1, groups=width)
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    width, heads, expansion * width, 0.0, "gelu", batch_first=True, norm_first=True
                )
                for _ in range(layers)
            ),
            nn.LayerNorm(width),
        )
        self.restore = nn.Conv3d(width, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        projected = self.project(features)
        tokens = (projected + self.position(projected)).flatten(2).transpose(1, 2)
        return features + self.restore(self.layers(tokens).transpose(1, 2).reshape(projected.shape))


class ResUNet3D(nn.Module):
    """From greys of 0 to 1 to windowed CT of 0 to 1, as (batch, k, j, i) of any size."""

    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__()
        widths, self.stride = settings["widths"], settings["stride"]
        norm = (settings["norm"], {"affine": True})
        self.multiple = self.stride * 2 ** (len(widths) - 1)
        self.stem = UnetResBlock(3, 1, widths[0], 3, self.stride, norm)
        self.down = nn.ModuleList(UnetResBlock(3, fine, coarse, 3, 2, norm) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(
            UnetrUpBlock(3, coarse, fine, 3, 2, norm, res_block=True) for coarse, fine in pairwise(widths[::-1])
        )
        self.head = nn.Conv3d(widths[0], 1, 1)
        # Made last, so that with one seed the ablation starts from the same convolutions.
        transformer = settings["transformer"]
        self.bottleneck = BottleneckTransformer(widths[-1], **transformer) if transformer else nn.Identity()
        self.to(memory_format=torch.channels_last_3d)

    def forward(self, greys: Tensor, seen: Tensor) -> Tensor:
        slices, rows, columns = greys.shape[1:]
        padding = [amount for size in (columns, rows, slices) for amount in (0, -size % self.multiple)]
        skips = [self.stem(functional.pad((greys + _FLOOR) * seen, padding)[:, None])]
        for block in self.down:
            skips.append(block(skips[-1]))
        features = self.bottleneck(skips.pop())
        for block in self.up:
            features = block(features, skips.pop())
        logits = self.head(features).float()
        if self.stride > 1:
            logits = functional.interpolate(logits, scale_factor=self.stride, mode="trilinear")
        return torch.sigmoid(logits[:, 0, :slices, :rows, :columns])
