"""How far a batch of pictures is from the real ones, in the features of a frozen ResNet-18.

A few hundred real pictures are too few for a large discriminator, which would learn them by heart. Fixed features
need no such care, and give a validation score. They are not the features that FID and KID are measured with.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torch.utils.data import default_collate

from sonosynth.evaluation.features import pretrained
from sonosynth.optional import require
from sonosynth.synthesis.refiner_network import channels_last
from sonosynth.training.refiner_data import UnpairedFrames, patched, real_greys, shown_of

BACKBONE = "resnet18.a1_in1k"

_IMAGENET_MEAN, _IMAGENET_DEVIATION = 0.45, 0.226
_DESCRIBED = (32, 512)  # the fewest and the most real pictures: a few are repeated with other holes
_DESCRIBED_AT_ONCE = 16
_EVENED_VARIANCE = 0.005  # of the whole: directions that vary by more are scaled down towards it


class Describer(nn.Module):
    """The mean of each rectifier's output in the first three stages, over the part of a picture that is shown."""

    def __init__(self) -> None:
        super().__init__()
        require("timm", purpose="Training the refiner")
        network = pretrained(BACKBONE)
        self.stem, self.pool = fuse_conv_bn_eval(network.conv1, network.bn1), network.maxpool
        self.stem.weight = nn.Parameter(self.stem.weight.sum(1, keepdim=True))  # the three colours are equal
        self.blocks = nn.ModuleList([*network.layer1, *network.layer2, *network.layer3])
        for block in self.blocks:
            block.conv1 = fuse_conv_bn_eval(block.conv1, block.bn1)
            block.conv2 = fuse_conv_bn_eval(block.conv2, block.bn2)
        self.eval().requires_grad_(False)

    def forward(self, greys: Tensor, shown: Tensor) -> Tensor:
        """(n, 1856) from greys (n, 1, rows, columns) in [0, 1]."""
        maps = [self.stem(channels_last((greys - _IMAGENET_MEAN) / _IMAGENET_DEVIATION)).relu_()]
        features = self.pool(maps[0])
        for block in self.blocks:
            inner = block.conv1(features).relu_()
            shortcut = features if block.downsample is None else block.downsample(features)
            features = block.conv2(inner).add_(shortcut).relu_()
            maps += [inner, features]
        shares = {size: functional.adaptive_avg_pool2d(shown, size) for size in {each.shape[2:] for each in maps}}
        return torch.cat([_mean_over(each, shares[each.shape[2:]]) for each in maps], dim=1)


class Realism:
    """The distance of pictures from one split's real ones, which are described when first needed."""

    def __init__(self, describer: Describer, frames: UnpairedFrames) -> None:
        self._describer, self._frames = describer, frames

    def distance(self, greys: Tensor, shown: Tensor) -> Tensor:
        return self._real.distance(self._describer(patched(greys, shown), shown))

    @cached_property
    @torch.no_grad()
    def _real(self) -> RealDescriptions:
        available, device = len(self._frames.real), next(self._describer.parameters()).device
        count = int(np.clip(available, *_DESCRIBED))
        with torch.random.fork_rng([]):  # a resumed run describes them at another step
            torch.default_generator.manual_seed(0)
            items = [self._frames.with_liver_view(number * available // count) for number in range(count)]
        descriptions = []
        for first in range(0, count, _DESCRIBED_AT_ONCE):
            batch = {
                name: each.to(device)
                for name, each in default_collate(items[first : first + _DESCRIBED_AT_ONCE]).items()
            }
            shown = shown_of(batch, batch["liver_tissues"])
            descriptions.append(self._describer(patched(real_greys(batch), shown), shown))
        return RealDescriptions(torch.cat(descriptions))


class RealDescriptions:
    """A difference counts against how much the real pictures vary in that direction.

    Most features follow a picture's brightness and sharpness together, which would otherwise drown all the rest.
    """

    def __init__(self, descriptions: Tensor) -> None:
        self._mean, deviation = descriptions.mean(0), descriptions.std(0, correction=0)
        scale = (deviation + 0.1 * self._mean + 1e-3) * descriptions.shape[1] ** 0.5
        with torch.autocast(descriptions.device.type, enabled=False):
            _, spreads, axes = torch.linalg.svd((descriptions - self._mean) / scale, full_matrices=False)
            kept = (1 + spreads.square() / (len(descriptions) * _EVENED_VARIANCE)).rsqrt()
            self._evening = (torch.eye(len(scale), device=scale.device) - axes.T * (1 - kept) @ axes) / scale[:, None]
            self._real = (descriptions - self._mean) @ self._evening
        self._spread = _mean_distance_within(self._real)

    def distance(self, descriptions: Tensor) -> Tensor:
        """The energy distance, which is about 0 only if the batch varies as the real pictures do."""
        with torch.autocast(descriptions.device.type, enabled=False):
            drawn = (descriptions - self._mean) @ self._evening
            return 2 * torch.cdist(drawn, self._real).mean() - _mean_distance_within(drawn) - self._spread


def _mean_over(maps: Tensor, shares: Tensor) -> Tensor:
    weights = shares.flatten(2) / (shares.sum((2, 3))[..., None] + 1)
    return (weights.to(maps.dtype) @ maps.flatten(2).transpose(1, 2))[:, 0].float()


def _mean_distance_within(points: Tensor) -> Tensor:
    with torch.autocast(points.device.type, enabled=False):
        return functional.pdist(points).sum() / max(len(points) * (len(points) - 1) // 2, 1)
