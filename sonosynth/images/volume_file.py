"""What every volume format gives: a checked header first, the voxels on request."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sonosynth.errors import InputError

MAX_VOXELS = 2**31
MAX_VOXEL_BYTES = 8 * 2**30

MASKS_SUBFOLDER = "segmentations"
"""Where a case of TotalSegmentator's data set keeps its masks."""

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""Its own inverse."""


@dataclass(frozen=True, eq=False)
class VolumeFile:
    """`shape` is k, j, i, and the values per voxel; `read_array` gives an array of that shape."""

    path: Path
    shape: tuple[int, int, int, int]
    value_bytes: int
    ijk_to_ras: np.ndarray
    read_array: Callable[[], np.ndarray]
    fields: Mapping[str, str] = field(default_factory=dict)
    stream_slices: Callable[[], Iterable[np.ndarray]] | None = None  # the same array, never held whole

    def __post_init__(self) -> None:
        require_within_limit(self.path, self.shape, self.value_bytes)
        if min(self.shape) < 1:
            raise InputError(f"{self.path} has no voxels: export it again.")
        axes = self.ijk_to_ras[:3, :3]
        if not np.isfinite(self.ijk_to_ras).all() or (
            abs(np.linalg.det(axes)) <= 0.1 * np.linalg.norm(axes, axis=0).prod()
        ):
            raise InputError(f"{self.path} has a zero, flat or undefined voxel size: correct its spacing and axes.")


def shape_of(sizes: Sequence[int], components: int = 1) -> tuple[int, int, int, int]:
    """A header's sizes along i, j, k and any further axes, as a `VolumeFile` shape."""
    columns, rows, slices = [*sizes, 1, 1][:3]
    return slices, rows, columns, components * math.prod(sizes[3:])


def require_within_limit(path: Path, shape: tuple[int, ...], value_bytes: int) -> None:
    count = math.prod(shape)
    if count > MAX_VOXELS or count * value_bytes > MAX_VOXEL_BYTES:
        sizes = " x ".join(str(size) for size in (*shape[2::-1], *(size for size in shape[3:] if size > 1)))
        raise InputError(
            f"{path} is too large: {sizes} voxels pass the limit of {MAX_VOXELS:,} voxels or "
            f"{MAX_VOXEL_BYTES >> 30} GB. Crop it or make its voxels coarser."
        )


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is truncated or damaged: copy or export it again.")


def unoriented(path: Path) -> InputError:
    return InputError(f"{path} does not say which way the patient lies: export it with its orientation.")


def visible_files(folder: Path) -> list[Path]:
    """A folder's files by name, without the hidden ones that macOS and unfinished writes leave."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith(".") and path.is_file())
    except OSError as error:
        raise unreadable(folder, error) from error


def is_dicom_file(path: Path) -> bool:
    return opening_bytes(path)[128:132] == b"DICM"


def opening_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(512)
    except OSError as error:
        raise unreadable(path, error) from error


def unreadable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path} cannot be read ({error.strerror}): check the path.")
