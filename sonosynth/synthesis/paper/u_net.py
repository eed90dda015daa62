"""What the paper's Pix2Pix and CycleGAN generators share."""

from __future__ import annotations

import torch
from torch import Tensor, nn


class UNet(nn.Module):
    encoder: nn.ModuleList
    decoder: nn.ModuleList
    output: nn.Module

    def forward(self, pictures: Tensor) -> Tensor:
        features, skips = pictures, []
        for block in self.encoder:
            features = block(features)
            skips.append(features)
        for block, skip in zip(self.decoder, skips[-2::-1], strict=True):
            features = torch.cat([block(features), skip], dim=1)
        return self.output(features)


def start_as_published(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.normal_(layer.weight, std=0.02)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
