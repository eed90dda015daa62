"""The simulated side of the realism measure."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from sonosynth.errors import InputError
from sonosynth.evaluation.real_fans import POLAR_SIZE
from sonosynth.evaluation.realism import MAX_IMAGES


def load_simulated_polar(folders: Iterable[Path]) -> np.ndarray:
    """The PNG files in each folder's images/, or else in the folder itself."""
    paths = []
    for folder in folders:
        found = sorted(folder.glob("images/*.png")) or sorted(folder.glob("*.png"))
        if not found:
            raise InputError(f"{folder} holds no .png: write some with `sonosynth simulate --random-views N --polar`.")
        paths += found
    if len(paths) > MAX_IMAGES:
        raise InputError(f"There are {len(paths)} simulated images: give at most {MAX_IMAGES}.")
    return np.stack([_polar(path) for path in paths])


def _polar(path: Path) -> np.ndarray:
    try:
        with Image.open(path) as picture:
            if picture.size != (POLAR_SIZE, POLAR_SIZE):
                raise InputError(f"{path} is not a {POLAR_SIZE}x{POLAR_SIZE} polar image: simulate with --polar.")
            return np.asarray(picture.convert("L"))
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is not a whole picture: simulate it again.") from error
