"""Simulated and real pictures for the refiner, and what must be hidden from whatever compares them."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from sonosynth.anatomy.tissues import TUMORS, Tissue
from sonosynth.errors import InputError
from sonosynth.evaluation.real_fans import MASS, OUTSIDE, load_real_fans
from sonosynth.synthesis.refiner_network import smoothed
from sonosynth.training.dataset import PairedFrames
from sonosynth.training.task import Batch

_BLACK_GREY = 4.0
_BLACK_PERCENTILE = 1
_CORNER_PIXELS = 56  # where scanners draw their body marker
_SCALE_ROWS = 6  # and the marks of their scale
_LIVER_AIMS = ("liver", "tumor")
_SMALL_LESION_AIMS = ("stone", "polyp")
_LIVER_DEPTHS_MM = (120, 200)
_FILL_SIGMA = 16.0
_RIM_SIGMA = 3.0


class UnpairedFrames(Dataset):
    """An item is a simulated frame of any kind, a simulated liver view and a real picture, each mirrored at random.

    Its keys are `image`, `tissues` and `labels`; `liver_image` and `liver_tissues`; `real` and `real_hidden`.
    `small_lesions` is the share of the first frames that give way to a view of a stone or polyp, if there are any.
    """

    def __init__(self, data: str | Path, real: str | Path, split: str, small_lesions: float = 0.0) -> None:
        self.frames = PairedFrames(data, split, mirror=True, with_fields=False)
        low_mm, high_mm = _LIVER_DEPTHS_MM
        self.liver_views = [
            number
            for number, record in enumerate(self.frames.records)
            if record["aim"] in _LIVER_AIMS and low_mm <= record["depth_mm"] <= high_mm
        ]
        self._small_lesions = small_lesions
        self._lesion_views = [
            number for number, record in enumerate(self.frames.records) if record["aim"] in _SMALL_LESION_AIMS
        ]
        if not self.liver_views:
            raise InputError(
                f"{data} has no {split} view of a liver: make the data set with labelled livers, or with more frames."
            )
        pictures, masks = load_real_fans(real, split)
        self.real_hidden = np.isin(masks, (OUTSIDE, MASS))
        self.real_hidden[:, -_SCALE_ROWS:] = True
        self.real_hidden[:, -_CORNER_PIXELS:, :_CORNER_PIXELS] = True
        self.real_hidden[:, -_CORNER_PIXELS:, -_CORNER_PIXELS:] = True
        self.real = np.stack([with_true_black(*pair) for pair in zip(pictures, self.real_hidden, strict=True)])

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, number: int) -> dict[str, np.ndarray]:
        if self._lesion_views and torch.rand(()) < self._small_lesions:
            number = self._lesion_views[int(torch.randint(len(self._lesion_views), ()))]
        return self.frames[number] | self.with_liver_view(int(torch.randint(len(self.real), ())))

    def with_liver_view(self, real_number: int) -> dict[str, np.ndarray]:
        """That real picture, and a random simulated view of the liver."""
        view = self.frames[self.liver_views[int(torch.randint(len(self.liver_views), ()))]]
        step = 2 * int(torch.randint(2, ())) - 1
        real, hidden = (array[real_number, :, ::step].copy() for array in (self.real, self.real_hidden))
        return {"liver_image": view["image"], "liver_tissues": view["tissues"], "real": real, "real_hidden": hidden}


def with_true_black(picture: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """A raised black level is taken out, and white stays white."""
    raised = 0.0 if hidden.all() else max(np.percentile(picture[~hidden], _BLACK_PERCENTILE) - _BLACK_GREY, 0.0)
    return np.rint((picture - raised) * (255 / (255 - raised))).clip(0, 255).astype(np.uint8)


def real_greys(batch: Batch) -> Tensor:
    """(n, 1, samples, rays) in [0, 1]."""
    return (batch["real"][:, None] + 0.5) / 256


def shown_of(batch: Batch, tissues: Tensor) -> Tensor:
    """From 0 where either picture of a pair has a tumour, a marker or nothing, to 1 a few pixels away.

    Both pictures get the same holes, so that the holes tell a critic nothing.
    """
    hidden = (batch["real_hidden"] | any_of(tissues, *TUMORS))[:, None]
    return (1 - 4 * smoothed(hidden, _RIM_SIGMA)).clamp(min=0).masked_fill(hidden, 0)


def patched(pictures: Tensor, shown: Tensor) -> Tensor:
    """What is not shown gives way to a blur of what is, which draws less of a critic's attention than black."""
    kept = pictures.float() * shown
    mean = kept.sum((2, 3), keepdim=True) / (shown.sum((2, 3), keepdim=True) + 1)
    fill = (smoothed(kept, _FILL_SIGMA) + 0.01 * mean) / (smoothed(shown, _FILL_SIGMA) + 0.01)
    return kept + (1 - shown) * fill


def any_of(tissues: Tensor, *kinds: Tissue) -> Tensor:
    return torch.stack([tissues == int(kind) for kind in kinds]).any(0)
