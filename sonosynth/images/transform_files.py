"""Linear transforms as Slicer and ITK save them."""

from __future__ import annotations

import re
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk

from sonosynth.errors import InputError
from sonosynth.images.itk_files import itk_errors_as
from sonosynth.images.outputs import atomic_path
from sonosynth.images.tables import read_bytes, read_text
from sonosynth.images.volume_file import LPS_TO_RAS
from sonosynth.images.writing import require_ending

WRITTEN_ENDINGS = (".tfm", ".h5", ".txt")
_BINARY_ENDINGS = (".h5", ".hdf5", ".mat")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def is_transform_file(path: Path) -> bool:
    ending = path.suffix.lower()
    return ending in (".tfm", *_BINARY_ENDINGS) or (ending == ".txt" and "FixedParameters" in read_text(path))


def read_linear_transform(path: Path) -> np.ndarray:
    """The to-parent RAS matrix that Slicer shows. The file holds its inverse, in LPS."""
    failure = InputError(f"{path} is not a readable linear transform: save one from Slicer.")
    ending = path.suffix.lower()
    with TemporaryDirectory() as folder, itk_errors_as(failure):
        # ITK wants a lower-case ending, and text with plain line ends.
        tidy = Path(folder, f"transform{ending}")
        if ending in _BINARY_ENDINGS:
            tidy.write_bytes(read_bytes(path))
        else:
            tidy.write_text(_checked_text(path, failure), encoding="utf-8")
        transform = sitk.ReadTransform(str(tidy))
    if transform.GetDimension() != 3 or not transform.IsLinear():
        raise InputError(f"{path} is not a linear 3D transform: give a rigid or affine one.")
    origin, *ends = (np.array(transform.TransformPoint(point)) for point in np.eye(4, 3, -1).tolist())
    from_parent_lps = np.eye(4)
    from_parent_lps[:3] = np.transpose([*(end - origin for end in ends), origin])
    if not abs(np.linalg.det(from_parent_lps)) > 1e-12:
        raise failure
    return LPS_TO_RAS @ np.linalg.inv(from_parent_lps) @ LPS_TO_RAS


def write_linear_transform(to_parent_ras: np.ndarray, path: str | Path) -> None:
    """Slicer shows this matrix for the file. ITK reads its inverse, in LPS: what resampling the moved image takes."""
    require_ending(path, *WRITTEN_ENDINGS)
    from_parent_lps = LPS_TO_RAS @ np.linalg.inv(to_parent_ras) @ LPS_TO_RAS
    transform = sitk.AffineTransform(from_parent_lps[:3, :3].ravel().tolist(), from_parent_lps[:3, 3].tolist())
    with atomic_path(path) as partial, TemporaryDirectory() as folder:
        # ITK's errors do not say why a file could not be written; Python's do.
        plain = Path(folder, f"transform{partial.suffix}")
        sitk.WriteTransform(transform, str(plain))
        partial.write_bytes(plain.read_bytes())


def _checked_text(path: Path, failure: InputError) -> str:
    """ITK would use the first of several transforms, and fill in the numbers that a damaged file lacks."""
    text = read_text(path)
    kinds = re.findall(r"^\s*Transform:\s*(\w+)", text, re.MULTILINE)
    parts = [kind for kind in kinds if not kind.startswith("Composite")]
    if len(parts) > 1 and parts == kinds:
        raise InputError(f"{path} holds several transforms: save the one that you want alone.")
    lists = [line.split() for line in re.findall(r"^\s*(?:Fixed)?Parameters:(.*)", text, re.MULTILINE)]
    if not parts or len(lists) != 2 * len(parts):
        raise failure
    for kind, numbers, centre in zip(parts, lists[::2], lists[1::2], strict=True):
        is_short = kind.startswith("Affine") and kind.endswith("3_3") and (len(numbers), len(centre)) != (12, 3)
        if is_short or not all(map(_NUMBER.fullmatch, numbers + centre)):
            raise failure
    return text + "\n"
