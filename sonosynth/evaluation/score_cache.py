"""Keeps what the judging networks have said, so that new weights cost only their own images."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sonosynth.errors import InputError
from sonosynth.images.outputs import atomic_path

_VERSION = 1


def remembered(
    folder: Path | None,
    question: bytes,
    images: Sequence[np.ndarray],
    compute: Callable[[list[np.ndarray]], ArrayLike],
) -> np.ndarray:
    """`compute`'s answer for each image. Files are named by the question and the pixels, so none can go stale."""
    if folder is None:
        return np.asarray(compute(list(images)))
    paths = [folder / f"v{_VERSION}-{hashlib.sha256(question + image.tobytes()).hexdigest()}.npy" for image in images]
    missing = {path: image for path, image in zip(paths, images, strict=True) if not path.exists()}
    if missing:
        for path, answer in zip(missing, np.asarray(compute(list(missing.values()))), strict=True):
            with atomic_path(path) as partial:
                np.save(partial, answer)
    return np.stack([_read(path) for path in paths])


def _read(path: Path) -> np.ndarray:
    try:
        return np.load(path)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path} in the cache is damaged: delete it.") from error
