"""The PatchGAN discriminator of Isola et al. (2017). Needs MONAI."""

from __future__ import annotations

from monai.networks.nets import PatchDiscriminator
from torch import nn


def patch_discriminator(
    in_channels: int, width: int = 64, halvings: int = 3, axes: int = 2, norm: str = "BATCH"
) -> nn.Module:
    """Pictures to a map of logits, each of which sees 70 x 70 pixels with three halvings, and 34 x 34 with two."""
    layers = PatchDiscriminator(
        spatial_dims=axes, channels=width, in_channels=in_channels, num_layers_d=halvings, norm=norm
    )
    return nn.Sequential(*layers.children())  # MONAI's own forward pass lists every layer's output
