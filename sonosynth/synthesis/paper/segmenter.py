"""The paper's 16-class segmenter. Its authors say only that it is a U-Net, so this is MONAI's basic one."""

from __future__ import annotations

from typing import Any

from monai.networks.nets import BasicUNet
from torch import nn

from sonosynth.images.label_schemes import PAPER_CLASSES

SETTINGS = {"preset": "paper", "widths": [32, 64, 128, 256, 512]}


def build(settings: dict[str, Any]) -> nn.Module:
    """From grey pictures (n x 1 x rows x columns, in [-1, 1]) to a logit for each class."""
    widths = settings["widths"]
    return BasicUNet(spatial_dims=2, in_channels=1, out_channels=len(PAPER_CLASSES), features=[*widths, widths[0]])
