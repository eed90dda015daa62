"""What is exported of a frame, whether it was just scanned or comes from a recording."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sonosynth.anatomy.tissues import TISSUE_TO_PAPER_CLASS
from sonosynth.errors import InputError
from sonosynth.scanning.frame import Frame


@dataclass(frozen=True, eq=False)
class Picture:
    """`pixels` is uint8 rows x columns, grey or RGB, and `labels` holds the paper's class of each.

    `image_to_ras` leads from (column, row, 0) to the patient. A polar image has none.
    """

    pixels: np.ndarray
    probe_to_ras: np.ndarray
    image_to_ras: np.ndarray | None
    labels: np.ndarray | None = None

    def __post_init__(self) -> None:
        pixels = self.pixels
        if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)) or not pixels.size:
            raise InputError(f"A picture cannot be {pixels.dtype} of shape {pixels.shape}: give uint8, grey or RGB.")

    @classmethod
    def of(cls, frame: Frame, *, polar: bool = False, overlay: bool = False, labelled: bool = True) -> Picture:
        if polar:
            return cls(frame.polar, frame.probe_to_ras, None, frame.labels if labelled else None)
        labels = TISSUE_TO_PAPER_CLASS.take(frame.fan_tissues) if labelled else None
        return cls(frame.overlay() if overlay else frame.image, frame.probe_to_ras, frame.image_to_ras, labels)

    @property
    def pixel_mm(self) -> float | None:
        """Rounded, so that it does not vary with the pose."""
        return None if self.image_to_ras is None else round(float(np.linalg.norm(self.image_to_ras[:3, 0])), 9)

    def placed(self) -> tuple[np.ndarray, float]:
        """`image_to_ras` and `pixel_mm`, for the formats that need them."""
        if self.image_to_ras is None or self.pixel_mm is None:
            raise no_scale()
        return self.image_to_ras, self.pixel_mm


def no_scale() -> InputError:
    return InputError("A polar image has no scale in millimetres: write it as PNG, GIF or MP4, or export the fan.")


def of_one_size(pictures: Iterable[Picture], path: Path, *, and_scale: bool = False) -> Iterator[Picture]:
    """Passes the pictures on, for a file that states their size, and perhaps their scale, only once."""
    first = None
    for picture in pictures:
        first = first or picture
        if picture.pixels.shape != first.pixels.shape:
            raise InputError(f"{path} would have frames of different sizes: give frames of one size.")
        if and_scale and not np.isclose(picture.placed()[1], first.placed()[1], rtol=1e-5):
            raise InputError(f"{path} has one scale, but the depth or probe changes between frames: write a folder.")
        yield picture
